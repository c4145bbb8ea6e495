//! The vector executor, which both back ends share.
//!
//! All code works on logical vectors of eight lanes, whatever the width of the processor's, so
//! that one plan serves every level.

/// Evaluates an expression with `$simd` as the token of a level. The library's own `dispatch!`
/// would compile every kernel twice more, for processors that have no AVX2.
macro_rules! dispatch {
    ($level:expr, $simd:ident => $call:expr) => {
        match $level {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            fearless_simd::Level::Avx512($simd) => vectorised!($simd, $call),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            fearless_simd::Level::Avx2($simd) => vectorised!($simd, $call),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::Neon($simd) => vectorised!($simd, $call),
            _ => {
                let $simd = fearless_simd::Fallback::new();
                $call
            }
        }
    };
}

/// Compiles an expression, and all that is inlined into it, for the instructions of a token.
macro_rules! vectorised {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

mod arcsine;
mod arena;
mod basis;
mod homes;
mod inverse_sqrt;
mod kernels;
mod plan;
mod strips;
pub mod weights;
mod writer;

use std::fmt;

pub use arena::Arena;
pub use basis::Basis;
use fearless_simd::Level;
use itertools::Itertools;
pub use kernels::{Shared, run};
use macrodyn_program::LANES;
pub use plan::Plan;

/// One vector in memory, on a cache line of its own.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct Cell([f64; LANES]);

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct VectorLevel(Level);

impl VectorLevel {
    /// The widest.
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// All of them, the widest first and plain scalar code last.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        let mut levels = vec![best];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        levels.extend(best.as_avx2().map(Level::Avx2));
        levels.push(Level::fallback());
        levels.into_iter().map(Self).unique_by(Self::to_string).collect()
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "AVX-512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            _ => "scalar",
        })
    }
}

/// Replaces numbers by their arcsines, good to 2 ulp.
///
/// # Panics
/// If their count is not a multiple of 8.
pub fn arcsines(level: VectorLevel, values: &mut [f64]) {
    let (vectors, []) = values.as_chunks_mut() else { panic!("arcsines come in whole vectors") };
    dispatch!(level.0, simd => arcsine::in_place(simd, vectors));
}
