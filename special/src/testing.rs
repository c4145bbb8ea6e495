//! What the unit tests share.

use crate::level::VectorLevel;

/// Holds a vector function to so many ulps of a scalar one, at each level. Zeros, infinities and NaN must be the same.
#[track_caller]
pub fn check(
    arguments: impl Iterator<Item = f64>,
    scalar: fn(f64) -> f64,
    ulps: f64,
    vector: fn(VectorLevel, &mut [f64]),
) {
    let arguments: Vec<_> = arguments.collect();
    for level in VectorLevel::available() {
        let mut values = arguments.clone();
        vector(level, &mut values);
        for (&x, value) in arguments.iter().zip(values) {
            let exact = scalar(x);
            let is_right = match exact.abs() {
                size if size.is_normal() => (value - exact).abs() <= ulps * (size.next_up() - size),
                _ => value.to_bits() == exact.to_bits() || value.is_nan() && exact.is_nan(),
            };
            assert!(is_right, "{level}: {value} at {x}, and not {exact}");
        }
    }
}

/// A function of one vector, as [`check`] takes it.
macro_rules! lanewise {
    ($function:path) => {
        |level, values| {
            for part in values.chunks_mut(8) {
                let padded: [f64; 8] = std::array::from_fn(|lane| part[lane % part.len()]);
                let lanes: [f64; 8] = dispatch!(level, simd => $function(fearless_simd::SimdInto::simd_into(padded, simd)).into());
                part.copy_from_slice(&lanes[..part.len()]);
            }
        }
    };
}
pub(crate) use lanewise;
