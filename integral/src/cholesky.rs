//! Gaussian fields as combinations of independent standard ones.

/// A part of a field's variance that is below this is rounding.
const ROUNDING: f64 = 1e-14;

/// Cholesky's factor by columns, and the pivot of each. Entries are clamped, so that covariances that no fields could
/// have count as nearby ones that some could. The next pivot is the field that has the highest `priority`, which is
/// given the part of its variance that is left.
pub fn factor(
    count: usize,
    covariance: impl Fn(usize, usize) -> f64,
    priority: impl Fn(usize, f64) -> f64,
) -> (Vec<Vec<f64>>, Vec<usize>) {
    let variances: Vec<_> = (0..count).map(|field| covariance(field, field)).collect();
    let (mut left, mut columns, mut pivots) = (variances.clone(), Vec::<Vec<f64>>::new(), Vec::new());
    loop {
        let open = (0..count).filter(|&field| left[field] > ROUNDING * variances[field].abs());
        let ranked = open.map(|field| (priority(field, left[field] / variances[field]), field));
        let Some((_, pivot)) = ranked.rev().max_by(|left, right| left.0.total_cmp(&right.0)) else {
            return (columns, pivots);
        };
        let deviation = left[pivot].sqrt();
        let entry = |field: usize| {
            let rest = covariance(pivot, field) - columns.iter().map(|own| own[pivot] * own[field]).sum::<f64>();
            let most = if pivots.contains(&field) {
                0.0
            } else {
                (left[field].max(0.0) + ROUNDING * variances[field].abs()).sqrt()
            };
            (rest / deviation).min(most).max(-most)
        };
        let column: Vec<_> = (0..count).map(entry).collect();
        left.iter_mut().zip(&column).for_each(|(left, entry)| *left -= entry * entry);
        left[pivot] = 0.0;
        columns.push(column);
        pivots.push(pivot);
    }
}
