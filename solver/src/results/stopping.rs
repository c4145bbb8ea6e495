//! When the runs of a simulation met their stop condition.

/// The distribution of those times.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoppingTimes {
    /// In rising order.
    times: Vec<f64>,
    runs: usize,
}

impl StoppingTimes {
    /// The chances whose quantiles are reported.
    pub const CHANCES: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];

    pub(crate) fn new(mut times: Vec<f64>, runs: usize) -> Self {
        times.sort_by(f64::total_cmp);
        Self { times, runs }
    }

    /// The times of the runs that have stopped, in rising order.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// How many runs had not stopped by the end.
    pub fn unstopped(&self) -> usize {
        self.runs - self.times.len()
    }

    /// The mean of the runs that have stopped, if any have.
    pub fn mean(&self) -> Option<f64> {
        (!self.times.is_empty()).then(|| self.times.iter().sum::<f64>() / self.times.len() as f64)
    }

    /// Their standard deviation, if there are two.
    pub fn sd(&self) -> Option<f64> {
        let (mean, count) = (self.mean()?, self.times.len() as f64);
        (count > 1.0).then(|| (self.times.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
    }

    /// The standard error of their mean.
    pub fn se(&self) -> Option<f64> {
        Some(self.sd()? / (self.times.len() as f64).sqrt())
    }

    /// The time by which this share of all runs had stopped, if so many have. It is linear between two runs.
    pub fn quantile(&self, chance: f64) -> Option<f64> {
        let place = chance.clamp(0.0, 1.0) * (self.runs - 1) as f64;
        let (low, high) = (self.times.get(place.floor() as usize)?, self.times.get(place.ceil() as usize)?);
        Some(low + (high - low) * place.fract())
    }

    /// The edges of about √n equal bins, and the count in each.
    pub fn histogram(&self) -> (Vec<f64>, Vec<usize>) {
        let (Some(&first), Some(&last)) = (self.times.first(), self.times.last()) else { return Default::default() };
        let bins = (self.times.len() as f64).sqrt().ceil() as usize;
        let width = if last > first { (last - first) / bins as f64 } else { 1e-3 * first.abs().max(1.0) };
        let mut counts = vec![0; bins];
        self.times.iter().for_each(|own| counts[(((own - first) / width) as usize).min(bins - 1)] += 1);
        ((0..=bins).map(|edge| first + width * edge as f64).collect(), counts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_go_on_count_in_the_quantiles_alone() {
        let times = StoppingTimes::new(vec![4.0, 1.0, 3.0, 8.0], 5);
        assert_eq!([times.mean(), times.quantile(0.375), times.quantile(0.9)], [Some(4.0), Some(3.5), None]);
        assert_eq!((times.unstopped(), times.histogram()), (1, (vec![1.0, 4.5, 8.0], vec![3, 1])));
    }
}
