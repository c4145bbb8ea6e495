//! The vector form of [`macrodyn_program::Function::Tetrachoric`].

use std::f64::consts::FRAC_1_PI;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::{
    ARCSINE_SLACK, gauss_legendre,
    tetrachoric::{LEAST, NEGLIGIBLE, NODES, PANEL},
};

use crate::exp::decay;

/// Past this, a threshold is as good as infinite.
const FAR: f64 = 40.0;

/// Φ₂(h, k; ρ) − Φ(h) Φ(k) of each lane. All lanes take the rule that the largest correlation needs.
#[inline(always)]
pub fn tetrachoric<S: Simd>(h: f64x8<S>, k: f64x8<S>, correlation: f64x8<S>) -> f64x8<S> {
    let (zero, one) = (f64x8::splat(h.simd, 0.0), f64x8::splat(h.simd, 1.0));
    let is_valid = correlation.abs().simd_le(1.0 + ARCSINE_SLACK) & h.simd_eq(h) & k.simd_eq(k);
    let size = (is_valid & h.abs().simd_lt(FAR) & k.abs().simd_lt(FAR)).select(correlation.abs().min(one), zero);
    let (h, k) = (size.simd_gt(0.0).select(h, zero), size.simd_gt(0.0).select(k * one.copysign(correlation), zero));
    let (gap, sum) = ((h - k) * (h - k) * -0.125, (h + k) * (h + k) * -0.125);
    let largest = size.reduce_max();
    let rule = gauss_legendre(NODES.iter().find(|own| largest <= own.0).map_or(0, |own| own.1));
    let least = ((h - k).abs() * (1.0 / NEGLIGIBLE)).max(LEAST);
    let (mut top, mut left, mut total) =
        (one, (size + size) / (size + 1.0 + ((one - size) * (size + 1.0)).sqrt()), zero);
    loop {
        let length = (gap.simd_eq(0.0) & top.simd_lt(1.0)).select(left, left.min(top * (1.0 - 1.0 / PANEL)));
        let mut panel = zero;
        for &(node, weight) in rule {
            let v = length.mul_add(-node, top);
            let (square, shifted) = (v * v, v.mul_add(v, 1.0));
            let reciprocal = one / (square * shifted);
            let exponent = (gap * shifted).mul_add(reciprocal, sum) * shifted;
            panel = decay(exponent).mul_add(square * reciprocal * weight, panel);
        }
        total = length.mul_add(panel, total);
        let is_open = left.simd_gt(length) & (top - length).simd_gt(least);
        if !is_open.any_true() {
            return is_valid.select((total * FRAC_1_PI).copysign(correlation), f64x8::splat(h.simd, f64::NAN));
        }
        (top, left) = (is_open.select(top - length, one), is_open.select(left - length, zero));
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::prelude::*;
    use macrodyn_program::Function;

    use crate::VectorLevel;

    /// The values are mpmath's, from the integral over one of the variables.
    #[test]
    fn both_forms_have_the_digits_of_a_float() {
        let cases: [[f64; 4]; 12] = [
            [0.3, -1.2, 0.1, 0.0072672085171542064],
            [2.5, 2.0, -0.1, -7.339560415411229e-05],
            [1.0, -1.5, 0.3, 0.007270768914963165],
            [2.5, 2.5, 0.3, 0.00022388634141273501],
            [-2.0, 1.0, 0.55, 0.0035324566795765476],
            [3.0, 2.0, 0.55, 0.0005211573422831428],
            [0.5, 0.7, 0.8, 0.11157170475683188],
            [0.2, 0.1, 0.99, 0.2192409485248797],
            [1.0, -1.001, -0.999999, -0.13323200214500333],
            [0.4, 0.4, 0.9999, 0.22376632591944504],
            [0.0, 0.0, -0.7, -0.1234083444466825],
            [0.3, 0.2, 1.0, 0.2213285185628274],
        ];
        for [h, k, correlation, exact] in cases {
            let scalar = Function::Tetrachoric.apply(&[h, k, correlation]);
            assert!((scalar - exact).abs() < 3e-16, "{scalar} at {h}, {k}, {correlation}, and not {exact}");
            for level in VectorLevel::available() {
                let [h, k, correlation] = [h, k, correlation].map(|own| [own, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, own]);
                let lanes: [f64; 8] = dispatch!(level, simd => {
                    super::tetrachoric(h.simd_into(simd), k.simd_into(simd), correlation.simd_into(simd)).into()
                });
                assert!((lanes[7] - exact).abs() < 3e-16 && lanes[1] == 0.0, "{level}: {lanes:?}, and not {exact}");
            }
        }
    }
}
