//! The vector executor, which both back ends share.
//!
//! All code works on logical vectors of eight lanes, whatever the width of the processor's, so
//! that one plan serves every level.

mod arcsine;
mod inverse_sqrt;
mod kernels;
mod plan;
mod product;
mod strips;

use std::fmt;

use fearless_simd::{Level, dispatch};
pub use kernels::run_nest;
pub use plan::Plan;
pub use product::{Product, multiply};

const LANES: usize = 8;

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
        levels.extend(best.as_avx2().map(Level::Avx2).into_iter().chain(best.as_sse4_2().map(Level::Sse4_2)));
        levels.push(Level::fallback());
        levels.dedup_by_key(|level| std::mem::discriminant(level));
        levels.into_iter().map(Self).collect()
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "AVX-512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "AVX2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse4_2(_) | Level::Sse2(_) => "SSE",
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
