//! Golden-section search for an extremum. The caller compares the values, and decides when to stop.

/// (3 − √5) / 2.
const GOLDEN: f64 = 0.381_966;

/// Three points in either order, of which the middle one has the best value.
#[derive(Clone, Copy)]
pub struct Bracket {
    pub ends: [f64; 2],
    pub best: f64,
}

impl Bracket {
    pub fn width(self) -> f64 {
        (self.ends[1] - self.ends[0]).abs()
    }

    /// The ends, with the one that is further from the best point last.
    fn near_and_far(self) -> [f64; 2] {
        let [near, far] = self.ends;
        if (far - self.best).abs() < (near - self.best).abs() { [far, near] } else { [near, far] }
    }

    /// The point to try next, while there is a float left for it.
    pub fn trial(self) -> Option<f64> {
        let [_, far] = self.near_and_far();
        Some(self.best + GOLDEN * (far - self.best)).filter(|&trial| trial != self.best && trial != far)
    }

    /// Takes in whether the trial's value is better than the best.
    pub fn narrow(&mut self, trial: f64, is_better: bool) {
        let [near, far] = self.near_and_far();
        (self.ends, self.best) = if is_better { ([self.best, far], trial) } else { ([near, trial], self.best) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each trial leaves 0.618 of the bracket, so 53 bits take about 77.
    #[test]
    fn a_kink_is_found_to_the_last_place() {
        for ends in [[0.0, 3.0], [3.0, 0.0]] {
            let (mut bracket, distance, mut trials) = (Bracket { ends, best: 1.0 }, |x: f64| (x - 1.3).abs(), 0);
            while let Some(trial) = bracket.trial() {
                bracket.narrow(trial, distance(trial) < distance(bracket.best));
                trials += 1;
            }
            assert!(bracket.best == 1.3 && trials < 85, "{} after {trials}", bracket.best);
        }
    }
}
