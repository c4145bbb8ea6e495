//! 1 / √x. A root and a division keep the divider busy for as long as two arcsines take, so
//! with AVX-512 the processor's estimate is refined by multiplications instead.

use fearless_simd::{Simd, f64x8, prelude::*};

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn estimate(avx512: Avx512, x: std::arch::x86_64::__m512d) -> std::arch::x86_64::__m512d {
        std::arch::x86_64::_mm512_rsqrt14_pd(x)
    }
);

/// 1 / √x of each lane.
#[inline(always)]
pub fn inverse_sqrt<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = x.simd.level().as_avx512() {
        let own: f64x8<_> = <[f64; 8]>::from(x).simd_into(avx512);
        let root: f64x8<_> = estimate(avx512, own.into()).simd_into(avx512);
        // With e = 1 − x r², which is below 2⁻¹³, the result is r (1 + e/2 + 3e²/8 + 5e³/16) to 0.3 ulp.
        let error = (-(own * root)).mul_add(root, 1.0);
        let series = error.mul_add(5.0 / 16.0, 3.0 / 8.0).mul_add(error, 0.5);
        let refined = (root * error).mul_add(series, root);
        // At zero and at infinity the estimate is exact, and the error is NaN.
        return <[f64; 8]>::from(error.is_nan().select(root, refined)).simd_into(x.simd);
    }
    f64x8::splat(x.simd, 1.0) / x.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check, lanewise};

    #[test]
    fn it_is_the_reciprocal_of_the_root() {
        let arguments =
            [0.0, f64::INFINITY, -1.0, f64::NAN].into_iter().chain((-3000..3004).map(|step| 1.23_f64.powi(step)));
        check(arguments, |x| 1.0 / x.sqrt(), 2.0, lanewise!(inverse_sqrt));
    }
}
