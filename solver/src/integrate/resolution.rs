//! What a curve shows of a mean square, such as ε_g, that has fallen below the errors of the run.

use crate::{Curve, short};

/// A mean square is a difference of terms of order one, so rounding leaves it no digit far below this.
const LEAST_RESOLVED: f64 = 1e-14;
/// Errors add up over the steps and the components, to so many tolerances.
const TOLERANCES: f64 = 100.0;

/// Makes the negative values of these outputs 0, and warns of what the tolerances do not explain or do not resolve.
pub fn settle(curve: &mut Curve, mean_squares: &[usize], rtol: f64, atol: f64) {
    let layout = curve.end.layout.clone();
    for output in mean_squares.iter().map(|&output| &layout.outputs[output]) {
        let (name, mut highest, mut lowest) = (&output.name, 0.0_f64, (0.0, 0.0));
        let at_end = curve.end.outputs[output.slots()].iter().fold(0.0_f64, |most, &value| most.max(value));
        let rows = curve.rows.iter_mut().map(|row| (row[0], &mut row[1..]));
        for (alpha, outputs) in rows.chain([(curve.end.alpha, &mut curve.end.outputs[..])]) {
            for value in &mut outputs[output.slots()] {
                highest = highest.max(*value);
                lowest = if *value < lowest.0 { (*value, alpha) } else { lowest };
                *value = if *value < 0.0 { 0.0 } else { *value };
            }
        }
        if -lowest.0 > TOLERANCES * (atol + rtol * highest.max(1.0)) {
            curve.warnings.push(format!(
                "`{name}` is a mean square, but comes out as {} at alpha = {}, and is given as 0; \
                 no vectors could have those overlaps",
                short(lowest.0),
                short(lowest.1)
            ));
        }
        // A stop at the tolerance itself lies a rounding below it.
        if curve.stopped && at_end < 0.9 * atol.max(LEAST_RESOLVED) {
            let cause = if atol > LEAST_RESOLVED {
                format!("atol is {}; lower rtol and atol", short(atol))
            } else {
                format!("rounding leaves it few digits below {LEAST_RESOLVED:e}")
            };
            curve.warnings.push(format!(
                "`{name}` is {} at the stop, so a time that depends on it may be far off: {cause}",
                short(at_end)
            ));
        }
    }
}
