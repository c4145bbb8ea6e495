//! tanh of many fields at once. The system's is scalar, and would take longer than the matrix products beside it.

use std::f64::consts::LOG2_E;

use fearless_simd::{Level, dispatch};

/// Past this, tanh rounds to 1.
const SATURATED: f64 = 20.0;
/// Adding this rounds to a whole number, which is left in the lowest bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// ln 2, in a part whose multiples are exact and a rest.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// 1/n!, as far as eʳ needs for |r| ≤ ln 2 / 2.
const SERIES: [f64; 14] = {
    let (mut series, mut power) = ([1.0; 14], 1);
    while power < series.len() {
        series[power] = series[power - 1] / power as f64;
        power += 1;
    }
    series
};

/// 1 − 2 / (e²ˣ + 1), with e²ˣ = 2ⁿ eʳ. It has no branch, so the compiler makes vector code of a loop over it.
#[inline(always)]
fn tanh(field: f64) -> f64 {
    let doubled = 2.0 * field.clamp(-SATURATED, SATURATED);
    let rounded = doubled * LOG2_E + ROUNDER;
    let rest = doubled - (rounded - ROUNDER) * LN_2[0] - (rounded - ROUNDER) * LN_2[1];
    let square = rest * rest;
    let [even, odd] =
        SERIES.rchunks(2).fold([0.0; 2], |[even, odd], pair| [even * square + pair[0], odd * square + pair[1]]);
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    1.0 - 2.0 / (power * (even + rest * odd) + 1.0)
}

/// Replaces each field by its tanh, within 5e-16.
pub fn apply(level: Level, fields: &mut [f64]) {
    dispatch!(level, _simd => for field in fields {
        *field = tanh(*field);
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_the_systems_tanh() {
        let fields =
            (-250_000..250_000).map(|step| f64::from(step) * 1.01e-4).chain([1e-300, 1e300, f64::NEG_INFINITY]);
        let mut values: Vec<_> = fields.clone().chain([f64::NAN]).collect();
        super::apply(fearless_simd::Level::new(), &mut values);
        assert!(values.last().unwrap().is_nan());
        for (field, value) in fields.zip(values) {
            assert!((value - field.tanh()).abs() <= 5e-16, "{field}: {value}");
        }
    }
}
