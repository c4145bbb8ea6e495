//! The options of a training as its builder's methods, under the names that the command line has.

use crate::{
    choices::{Fisher, Method, Outputs, Rate, Scaling},
    options::Options,
    training::Training,
    weights::Weights,
};

macro_rules! setters {
    ($($(#[$about:meta])* $name:ident: $kind:ty => $value:expr,)*) => {$(
        $(#[$about])*
        pub fn $name(mut self, $name: $kind) -> Self {
            self.options.$name = $value;
            self
        }
    )*};
}

impl Training<'_> {
    setters! {
        /// The step, by default [`Method::MmNgd`].
        method: Method => method,
        /// The learning rate. The default rates suit the network's shape.
        eta: impl Into<Rate> => Some(eta.into()),
        /// How fast the momentum relaxes.
        k: impl Into<Rate> => Some(k.into()),
        /// What is added to the diagonal of the Fisher matrix.
        damping: impl Into<Rate> => Some(damping.into()),
        /// Where η enters the momentum.
        scaling: Scaling => Some(scaling),
        /// Which examples give the Fisher matrix.
        fisher: Fisher => Some(fisher),
        /// The examples of a batch, by default 32.
        batch: usize => Some(batch),
        /// The residual of the natural gradient's linear system, as a part of the gradient. The default is 1e-12.
        rtol: f64 => Some(rtol),
        /// The hidden units, by default 16.
        hidden: usize => Some(hidden),
        /// How classes are coded.
        outputs: Outputs => Some(outputs),
        /// Weights to go on from, which bring their shape, their scaling, their momentum and their count of steps.
        init: Weights => Some(init),
        /// The examples that are presented, by default 3,000.
        steps: u64 => steps,
        /// The part of the rows that is held out, by default 0.25.
        held_out: f64 => held_out,
        /// The repeats, each with its own split, weights and examples. The default is 1.
        runs: usize => runs,
        /// The most rows of the curve, by default 201.
        points: usize => points,
        /// Chooses the draws. The default is 0.
        seed: u64 => seed,
        /// Uses up to this many threads, which changes no number. The default is 1.
        threads: usize => threads,
    }

    /// Spaces the rows logarithmically.
    pub fn log(mut self) -> Self {
        self.options.log = true;
        self
    }

    /// Adds the column `seconds`: the time that a run's steps have taken.
    pub fn time(mut self) -> Self {
        self.options.time = true;
        self
    }

    #[doc(hidden)]
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }
}
