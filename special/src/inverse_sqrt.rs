//! 1 / √x. A root and a division keep the divider busy for as long as two arcsines take, so where the processor
//! has an estimate r, that is refined by multiplications instead: with e = 1 − x r², the result is r / √(1 − e).

use fearless_simd::{Simd, f64x4, f64x8, prelude::*};

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn wide_estimate(avx512: Avx512, x: std::arch::x86_64::__m512d) -> std::arch::x86_64::__m512d {
        std::arch::x86_64::_mm512_rsqrt14_pd(x)
    }
);

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn single_estimate(avx2: Avx2, x: std::arch::x86_64::__m256d) -> std::arch::x86_64::__m256d {
        use std::arch::x86_64::{_mm_rsqrt_ps, _mm256_cvtpd_ps, _mm256_cvtps_pd};
        _mm256_cvtps_pd(_mm_rsqrt_ps(_mm256_cvtpd_ps(x)))
    }
);

/// From AVX-512's estimate. Its e is below 2⁻¹³, so three terms are good to 0.3 ulp.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn refined<V: crate::vector::Vector>(x: V, root: V) -> V {
    let (one, half) = (x.constant(1.0), x.constant(0.5));
    let error = (-(x * root)).mul_add(root, one);
    let series = error.mul_add(x.constant(5.0 / 16.0), x.constant(3.0 / 8.0)).mul_add(error, half);
    // At zero and at infinity the estimate is exact, and the error is NaN.
    error.if_below(one, (root * error).mul_add(series, root), root)
}

/// 1 / √x of each of four lanes.
#[inline(always)]
pub fn inverse_sqrt_of_four<S: Simd>(x: f64x4<S>) -> f64x4<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = x.simd.level().as_avx2() {
        let own: f64x4<_> = <[f64; 4]>::from(x).simd_into(avx2);
        let root: f64x4<_> = single_estimate(avx2, own.into()).simd_into(avx2);
        let error = (-(root * root)).mul_add(own, 1.0);
        let square = error * error;
        // So it is, unless x is out of the range of single floats. The series is then good to 1e-18.
        if square.simd_lt(1e-6).all_true() {
            let higher = square.mul_add(63.0 / 256.0, error.mul_add(35.0 / 128.0, 5.0 / 16.0));
            let series = higher.mul_add(square, error.mul_add(3.0 / 8.0, 0.5));
            return <[f64; 4]>::from((root * error).mul_add(series, root)).simd_into(x.simd);
        }
    }
    f64x4::splat(x.simd, 1.0) / x.sqrt()
}

/// 1 / √x of each lane.
#[inline(always)]
pub fn inverse_sqrt<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = x.simd.level().as_avx512() {
        let own: f64x8<_> = <[f64; 8]>::from(x).simd_into(avx512);
        let root: f64x8<_> = wide_estimate(avx512, own.into()).simd_into(avx512);
        return <[f64; 8]>::from(refined(own, root)).simd_into(x.simd);
    }
    let (low, high) = x.split();
    inverse_sqrt_of_four(low).combine(inverse_sqrt_of_four(high))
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
