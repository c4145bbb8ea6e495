//! A model's functions of u, at one place and at each time at which they differ.

use itertools::Itertools;
use macrodyn_program::{Function, Operation, Profile, Spectra};

use super::{Grid, Level, Settings};

/// Schedules are looked at every half decade of α in this range, and at zero. So many of the results are kept.
const HALF_DECADES: std::ops::RangeInclusive<i32> = -2..=16;
const TIMES: usize = 5;
/// Breaks are sought between so many even places, and at each power of ten towards the ends.
const SCANNED: usize = 512;
/// A break shows where to look for others, as in |u − ½| < 10⁻⁴. That is done so many times.
const SCANS: usize = 3;

pub struct Sampler<'a> {
    pub spectra: &'a Spectra,
    pub lists: &'a [&'a [f64]],
    /// The tape's inputs at each time, but for the listed eigenvalues.
    times: Vec<Vec<f64>>,
}

impl<'a> Sampler<'a> {
    pub fn new(spectra: &'a Spectra, settings: &'a Settings) -> Result<Self, String> {
        let inputs = |alpha: f64| {
            let parameters = (settings.parameters)(alpha);
            let values = parameters.iter().map(|own| own.unwrap_or_default());
            [0.0, alpha]
                .into_iter()
                .chain(values)
                .chain(parameters.iter().map(|own| f64::from(own.is_some())))
                .collect_vec()
        };
        if !settings.lists.iter().map(|list| list.len()).all_equal() {
            return Err(format!(
                "the lists of `{}` must have equally many eigenvalues",
                spectra.listed.join("` and `")
            ));
        }
        let mut sampler = Self { spectra, lists: &settings.lists, times: Vec::new() };
        let signature = |inputs: &Vec<f64>| {
            let values = [0.013, 0.31, 0.62, 0.97].map(|place| sampler.run(inputs, &sampler.level(place, 0.0)));
            values.concat().into_iter().map(f64::to_bits).collect_vec()
        };
        let alphas = [0.0].into_iter().chain(HALF_DECADES.map(|power| 10_f64.powf(f64::from(power) / 2.0)));
        // A run may end before its spectrum turns impossible, and fails there if it does not.
        let is_possible = |inputs: &Vec<f64>| {
            let places = (0..=64).map(|number| (f64::from(number) / 64.0).clamp(1e-12, 1.0 - 1e-12));
            inputs[1] == 0.0
                || places.into_iter().all(|place| sampler.checked(inputs, &sampler.level(place, 0.0)).is_ok())
        };
        let all = alphas.map(inputs).unique_by(signature).take_while(is_possible).collect_vec();
        let kept = (0..TIMES).map(|number| number * (all.len() - 1) / (TIMES - 1)).dedup();
        sampler.times = kept.map(|number| all[number].clone()).collect();
        Ok(sampler)
    }

    /// The level at a place, with the eigenvalues that the lists have there.
    pub fn level(&self, place: f64, width: f64) -> Level {
        let listed = self.lists.iter().map(|list| list[((place * list.len() as f64) as usize).min(list.len() - 1)]);
        Level { place, width, listed: listed.collect() }
    }

    fn run(&self, inputs: &[f64], level: &Level) -> Vec<f64> {
        let tape = &self.spectra.tape;
        let (mut values, mut arguments) =
            (Vec::<f64>::with_capacity(tape.operations.len()), [0.0; Function::ARGUMENTS]);
        for operation in &tape.operations {
            values.push(match *operation {
                Operation::Input(0) => level.place,
                Operation::Input(at) => inputs.get(at).copied().unwrap_or_else(|| level.listed[at - inputs.len()]),
                Operation::Number(bits, _) => f64::from_bits(bits),
                Operation::Add(left, right) => values[left] + values[right],
                Operation::Multiply(left, right) => values[left] * values[right],
                Operation::Call(function, ref places) => {
                    arguments.iter_mut().zip(places).for_each(|(argument, &place)| *argument = values[place]);
                    function.apply(&arguments[..places.len()])
                }
                Operation::Solve(_) => unreachable!("a function of u has no linear system"),
            });
        }
        tape.results.iter().map(|&place| values[place]).collect()
    }

    /// The tape's results at each time. An eigenvalue that no covariance could have is an error.
    pub fn values(&self, level: &Level) -> Result<Vec<Vec<f64>>, String> {
        self.times.iter().map(|inputs| self.checked(inputs, level)).collect()
    }

    fn checked(&self, inputs: &[f64], level: &Level) -> Result<Vec<f64>, String> {
        let values = self.run(inputs, level);
        let is_wrong = |(value, profile): (&f64, &Profile)| match profile {
            Profile::Variance | Profile::Eigenvalue => !(0.0..f64::INFINITY).contains(value),
            Profile::Density => !value.is_finite(),
            Profile::Weight | Profile::Gap => false,
        };
        let Some(wrong) = values.iter().zip(&self.spectra.profiles).position(is_wrong) else { return Ok(values) };
        let (name, value) = (&self.spectra.names[wrong], values[wrong]);
        let time = if inputs[1] > 0.0 { format!(" and alpha = {:.3}", inputs[1]) } else { String::new() };
        let place = if level.place < 1e-4 { format!("{:.1e}", level.place) } else { format!("{:.4}", level.place) };
        Err(match self.spectra.profiles[wrong] {
            Profile::Density => format!("the density `{name}` is {value} at u = {place}{time}"),
            _ if value.is_finite() => {
                format!("the spectrum `{name}` has the negative eigenvalue {value:.3e} at u = {place}{time}")
            }
            _ => format!(
                "the spectrum `{name}` has an eigenvalue that is not finite: it is {value} at u = {place}{time}"
            ),
        })
    }

    pub fn gap_count(&self) -> usize {
        self.spectra.profiles.iter().filter(|&&own| own == Profile::Gap).count()
    }

    /// The branch that each condition takes.
    pub fn branches(&self, level: &Level) -> Vec<bool> {
        let values = self.run(&self.times[0], level).into_iter().zip(&self.spectra.profiles);
        values.filter(|own| *own.1 == Profile::Gap).map(|own| own.0 < 0.0).collect()
    }

    /// The places at which a branch changes, in order, with 0 and 1.
    pub fn breaks(&self) -> Vec<f64> {
        let (mut breaks, branches) = (Vec::new(), |place: f64| self.branches(&self.level(place, 0.0)));
        let ends = (3..16).map(|power| 10_f64.powi(-power)).flat_map(|gap| [gap, 1.0 - gap]);
        let scanned = (0..SCANNED).map(|number| (number as f64 + 0.5) / SCANNED as f64).chain(ends).collect_vec();
        for _ in 0..if self.gap_count() == 0 { 0 } else { SCANS } {
            let places = scanned.iter().chain(&breaks).copied().sorted_by(f64::total_cmp).collect_vec();
            let known = std::mem::take(&mut breaks).len();
            let (mut low, mut before) = (places[0], branches(places[0]));
            for &place in &places[1..] {
                let after = branches(place);
                while before != after && breaks.len() <= super::LEVELS {
                    low = first_change(low, place, |own| branches(own) != before);
                    breaks.push(low);
                    before = branches(low);
                }
                low = place;
            }
            if breaks.len() == known {
                break;
            }
        }
        // A gap that only touches zero has two changes with nothing between them.
        let all = [0.0].into_iter().chain(breaks).chain([1.0]);
        all.coalesce(|low, high| if high - low <= 4.0 * f64::EPSILON * high { Ok(low) } else { Err((low, high)) })
            .collect()
    }

    pub fn grid(&self, levels: Vec<Level>, tolerance: f64, horizon: Option<f64>) -> Result<Grid, String> {
        let values: Vec<_> = levels.iter().map(|level| self.values(level)).try_collect()?;
        let spectra =
            self.spectra.profiles.iter().positions(|own| matches!(own, Profile::Variance | Profile::Eigenvalue));
        let eigenvalues =
            spectra.map(|at| (self.spectra.names[at].clone(), values.iter().map(|own| own[0][at]).collect()));
        Ok(Grid { eigenvalues: eigenvalues.collect(), levels, tolerance, horizon, is_exact: false })
    }
}

/// The least number above `low` at which something holds that does at `high`, by bisection.
pub fn first_change(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    loop {
        let middle = low.midpoint(high);
        if middle <= low || middle >= high {
            return high;
        }
        *if holds(middle) { &mut high } else { &mut low } = middle;
    }
}
