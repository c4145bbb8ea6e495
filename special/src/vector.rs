//! Vectors of any width, for the kernels that must fit the processor's registers.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{Simd, f64x4, f64x8, u32x8, u32x16};

/// The arithmetic that an arcsine needs.
pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The proof that the processor has the instructions.
    type Token: Copy;
    /// The lanes in memory.
    type Array: Copy;
    /// How many there are.
    const LANES: usize;

    /// Compiles a function, and all that is inlined into it, for those instructions.
    fn vectorised(token: Self::Token, function: impl FnOnce());
    /// One number in all lanes.
    fn splat(token: Self::Token, number: f64) -> Self;
    /// The same, with the instructions of this vector.
    fn constant(self, number: f64) -> Self;
    /// From memory.
    fn load(token: Self::Token, lanes: Self::Array) -> Self;
    /// To memory.
    fn lanes(self) -> Self::Array;
    /// `self` × `factor` + `term`.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// Its reciprocal.
    fn inverse_sqrt(self) -> Self;
    /// `then` where `self` is below `other`, and `otherwise` elsewhere.
    fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// Whether all squares are those of numbers within a size, to six digits. The largest is found by the halves of
    /// their bits as integers, which leaves the multipliers free, and puts NaN above all.
    fn are_within(squares: &[Self], size: f64) -> bool;
}

macro_rules! portable {
    ($floats:ident, $halves:ident, $lanes:literal, $inverse_sqrt:ident) => {
        impl<S: Simd> Vector for $floats<S> {
            type Token = S;
            type Array = [f64; $lanes];
            const LANES: usize = $lanes;

            #[inline(always)]
            fn vectorised(token: S, function: impl FnOnce()) {
                token.vectorize(function);
            }

            #[inline(always)]
            fn splat(token: S, number: f64) -> Self {
                fearless_simd::SimdBase::splat(token, number)
            }

            #[inline(always)]
            fn constant(self, number: f64) -> Self {
                Self::splat(self.simd, number)
            }

            #[inline(always)]
            fn load(token: S, lanes: Self::Array) -> Self {
                fearless_simd::SimdFrom::simd_from(token, lanes)
            }

            #[inline(always)]
            fn lanes(self) -> Self::Array {
                self.into()
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                fearless_simd::SimdFloat::mul_add(self, factor, term)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                fearless_simd::SimdFloat::sqrt(self)
            }

            #[inline(always)]
            fn inverse_sqrt(self) -> Self {
                crate::inverse_sqrt::$inverse_sqrt(self)
            }

            #[inline(always)]
            fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self {
                use fearless_simd::prelude::*;
                self.simd_lt(other).select(then, otherwise)
            }

            #[inline(always)]
            fn are_within(squares: &[Self], size: f64) -> bool {
                use fearless_simd::prelude::*;
                let mut largest: $halves<S> = squares[0].bitcast();
                for square in &squares[1..] {
                    largest = largest.max(square.bitcast::<$halves<S>>());
                }
                !largest.bitcast::<Self>().simd_le(size * size).any_false()
            }
        }
    };
}

portable!(f64x4, u32x8, 4, inverse_sqrt_of_four);
portable!(f64x8, u32x16, 8, inverse_sqrt);
