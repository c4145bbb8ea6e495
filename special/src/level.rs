//! The choice of vector instructions at run time.

use std::fmt;

use fearless_simd::Level;
use itertools::Itertools;

/// Evaluates an expression with `$simd` as the token of a [`VectorLevel`]. The library's own `dispatch!`
/// would compile every kernel twice more, for processors that have no AVX2.
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $call:expr) => {
        match $level.portable {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            fearless_simd::Level::Avx512($simd) => $crate::vectorised!($simd, $call),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            fearless_simd::Level::Avx2($simd) => $crate::vectorised!($simd, $call),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::Neon($simd) => $crate::vectorised!($simd, $call),
            _ => {
                let $simd = fearless_simd::Fallback::new();
                $call
            }
        }
    };
}

/// Compiles an expression, and all that is inlined into it, for the instructions of a token.
#[macro_export]
macro_rules! vectorised {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct VectorLevel {
    #[doc(hidden)]
    pub portable: Level,
    /// What the sums of arcsines use, also where `portable` goes no further than AVX2.
    #[cfg(target_arch = "x86_64")]
    #[doc(hidden)]
    pub avx512: Option<pulp::x86::V4>,
}

impl VectorLevel {
    fn of(portable: Level) -> Self {
        Self {
            portable,
            #[cfg(target_arch = "x86_64")]
            avx512: None,
        }
    }

    /// The widest.
    pub fn best() -> Self {
        Self {
            portable: Level::new(),
            #[cfg(target_arch = "x86_64")]
            avx512: pulp::x86::V4::try_new(),
        }
    }

    /// All of them, the widest first and plain scalar code last.
    pub fn available() -> Vec<Self> {
        let mut levels = vec![Self::best()];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        levels.extend(Level::new().as_avx2().map(Level::Avx2).map(Self::of));
        levels.push(Self::of(Level::fallback()));
        levels.into_iter().unique_by(Self::to_string).collect()
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.portable {
            #[cfg(target_arch = "x86_64")]
            _ if self.avx512.is_some() => "AVX-512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) | Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            _ => "scalar",
        })
    }
}
