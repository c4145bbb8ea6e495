//! The values that options take.

use std::{fmt, str::FromStr, sync::Arc};

use itertools::Itertools;

use crate::error::{Error, refuse};

macro_rules! choice {
    ($(#[$about:meta])* $name:ident, $what:literal: $($(#[$each:meta])* $variant:ident = $word:literal,)*) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name { $($(#[$each])* $variant,)* }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self { $(Self::$variant => $word,)* })
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(word: &str) -> Result<Self, Error> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => refuse(format!("there is no {} `{word}`; choose {}", $what, [$($word),*].iter().join(" or "))),
                }
            }
        }
    };
}

choice! {
    /// The step of the weights, for N inputs, an example's gradient g, and the Fisher matrix G with its damping.
    Method, "method":
    /// −(η/N) g.
    Gd = "gd",
    /// −(η/N) G⁻¹ g.
    Ngd = "ngd",
    /// The last step less a friction in G, and a kick along −g. Its mean tends to that of [`Self::Ngd`].
    #[default]
    MmNgd = "mm_ngd",
}

choice! {
    /// Where η enters [`Method::MmNgd`].
    Scaling, "scaling":
    /// The thesis's (4.8): the step v becomes v − (k/N) G v − (kη/N²) g.
    #[default]
    Kick = "4.8",
    /// Its (4.9): v − (k/Nη) G v − (k/N²) g.
    Friction = "4.9",
}

choice! {
    /// The examples that the Fisher matrix is the mean over.
    Fisher, "Fisher matrix":
    /// All training rows.
    #[default]
    Full = "full",
    /// The current one, and others that are drawn for each step.
    Batch = "batch",
    /// The current one.
    Single = "single",
}

choice! {
    /// How classes are coded.
    Outputs, "coding":
    /// An output for each class, which is 1 for it and 0 for the others.
    #[default]
    Each = "each",
    /// One output, on which the classes are in order, one apart and centred on zero.
    Single = "single",
}

/// A number that may follow the time α, which is the step over the number of inputs.
#[derive(Clone)]
pub struct Rate(Arc<dyn Fn(f64) -> f64 + Send + Sync>);

impl Rate {
    /// From a function of α.
    pub fn function(value: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(value))
    }

    /// The value at a time.
    pub fn at(&self, alpha: f64) -> f64 {
        self.0(alpha)
    }
}

impl From<f64> for Rate {
    fn from(value: f64) -> Self {
        Self::function(move |_| value)
    }
}

impl fmt::Debug for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Rate").finish_non_exhaustive()
    }
}
