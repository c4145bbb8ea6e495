//! What a curve shows of an output, such as ε_g, that has fallen below the errors of the run.

use itertools::Itertools;
use macrodyn_program::Distribution;

use crate::{Curve, Evaluator, draw, short};

/// A mean square is a difference of terms of order one, so rounding leaves it no digit far below this.
const LEAST_RESOLVED: f64 = 1e-14;
/// Errors add up over the steps and the components, to so many tolerances.
const TOLERANCES: f64 = 100.0;

/// The states near the last at which the outputs are tried.
const NEIGHBOURS: usize = 6;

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

/// Warns if an error of one tolerance in the last state would swamp an output that takes its root, as an angle near zero does.
pub fn doubt(curve: &Curve, evaluator: &mut Evaluator, rtol: f64, atol: f64) -> Option<String> {
    let (end, mean_squares) = (&curve.end, evaluator.system().program().mean_squares.clone());
    let state = &end.stored[..end.layout.state_len()];
    let outputs = || end.layout.outputs.iter().enumerate().filter(|own| !mean_squares.contains(&own.0));
    outputs().next()?;
    (0..NEIGHBOURS).find_map(|neighbour| {
        let shift = |(at, value): (usize, &f64)| {
            draw(Distribution::Normal, 0, "a neighbour", neighbour, &[at]).signum() * (atol + rtol * value.abs())
        };
        let shifts = state.iter().enumerate().map(shift).collect_vec();
        let mut changes = |tolerances: f64| {
            let moved = state.iter().zip(&shifts).map(|(value, shift)| value + tolerances * shift).collect_vec();
            // Past the edge of an output's domain nothing can be told.
            let values = evaluator.outputs(end.alpha, &moved).ok()?;
            Some(values.iter().zip(&end.outputs).map(|(moved, own)| (moved - own).abs()).collect_vec())
        };
        let (near, far) = (changes(1.0)?, changes(100.0)?);
        // A hundred times the error makes ten times its root, a hundred times a smooth change, and the same jump.
        let is_swamped = |&at: &usize| {
            near[at] > (0.2 * end.outputs[at].abs()).max(TOLERANCES * rtol)
                && (5.0..50.0).contains(&(far[at] / near[at]))
        };
        let (name, at) = outputs().find_map(|(_, own)| Some((&own.name, own.slots().find(is_swamped)?)))?;
        Some(format!(
            "`{name}` ends at {}, and the tolerance leaves it uncertain by {:.0e}; lower rtol and atol to resolve more",
            short(end.outputs[at]),
            near[at]
        ))
    })
}
