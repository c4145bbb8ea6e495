//! Eight lanes in the AVX-512 of Skylake. fearless_simd asks for the later instructions of Ice Lake too, and pulp does not.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::{cast, f64x8, x86::V4};

use crate::{inverse_sqrt::refined, vector::Vector};

/// One register.
#[derive(Clone, Copy)]
pub struct Avx512Vector(V4, f64x8);

macro_rules! operators {
    ($($operator:ident $method:ident $instruction:ident,)*) => {$(
        impl $operator for Avx512Vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, cast(self.0.avx512f.$instruction(cast(self.1), cast(other.1))))
            }
        }
    )*};
}

operators! {
    Add add _mm512_add_pd,
    Sub sub _mm512_sub_pd,
    Mul mul _mm512_mul_pd,
    Div div _mm512_div_pd,
}

impl Neg for Avx512Vector {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.constant(-0.0) - self
    }
}

impl Vector for Avx512Vector {
    type Token = V4;
    type Array = [f64; 8];
    const LANES: usize = 8;

    #[inline(always)]
    fn vectorised(token: V4, function: impl FnOnce()) {
        token.vectorize(function);
    }

    #[inline(always)]
    fn splat(token: V4, number: f64) -> Self {
        Self(token, token.splat_f64x8(number))
    }

    #[inline(always)]
    fn constant(self, number: f64) -> Self {
        Self::splat(self.0, number)
    }

    #[inline(always)]
    fn load(token: V4, lanes: [f64; 8]) -> Self {
        Self(token, cast(lanes))
    }

    #[inline(always)]
    fn lanes(self) -> [f64; 8] {
        cast(self.1)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_f64x8(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f64x8(self.1))
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        refined(self, Self(self.0, cast(self.0.avx512f._mm512_rsqrt14_pd(cast(self.1)))))
    }

    #[inline(always)]
    fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0, self.0.select_f64x8(self.0.cmp_lt_f64x8(self.1, other.1), then.1, otherwise.1))
    }

    #[inline(always)]
    fn are_within(squares: &[Self], size: f64) -> bool {
        let (token, mut largest) = (squares[0].0, squares[0].1);
        for square in &squares[1..] {
            largest = cast(token.avx512f._mm512_max_epu32(cast(largest), cast(square.1)));
        }
        token.cmp_le_f64x8(largest, token.splat_f64x8(size * size)).0 == u8::MAX
    }
}
