//! What the unit tests share.

/// The second difference −x″, with zeros beyond both ends.
pub fn laplacian(vector: &[f64], image: &mut [f64]) {
    let entry = |at: usize| vector.get(at).copied().unwrap_or(0.0);
    (0..vector.len()).for_each(|at| image[at] = 2.0 * entry(at) - entry(at.wrapping_sub(1)) - entry(at + 1));
}

/// An entry of the inverse of [`laplacian`].
pub fn green(side: usize, row: usize, column: usize) -> f64 {
    ((row.min(column) + 1) * (side - row.max(column))) as f64 / (side + 1) as f64
}

/// Holds each number to a relative tolerance.
#[track_caller]
pub fn assert_close(found: &[f64], exact: &[f64], tolerance: f64) {
    for (at, (found, exact)) in itertools::zip_eq(found, exact).enumerate() {
        assert!((found - exact).abs() <= tolerance * exact.abs(), "number {at} is {found}, and not {exact}");
    }
}
