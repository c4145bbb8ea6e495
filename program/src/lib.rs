//! The compiled form of a model: what the compiler hands to the solver.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.
//!
//! A [`Program`] is plain data. Its routines are lists of steps over one workspace of `f64`,
//! and every `usize` that is called a slot is a position in that workspace.

mod adjoint;
mod double_double;
mod example;
mod function;
mod layout;
mod nest;
mod rectified;
mod rule;
mod step;
mod tape;

pub use adjoint::{Adjoint, Of, Transposed};
pub use double_double::DoubleDouble;
pub use example::{Batch, Covariance, ExampleLayout, InputLaw, Mean, NoiseLaw, Variable};
pub use function::{ARCSINE_SLACK, Function};
pub use layout::{Layout, Parameter, Size, Storage, Tensor, components, patterns, strides};
pub use nest::{Correlation, Instruction, LANES, Nest, Operand, Pass};
pub use rectified::Rectified;
pub use rule::{Along, Increment, Rule, Target};
pub use step::{Distribution, Draw, Exchange, Init, LinearSystem, Matrix, Program, Routine, Step, Watch, Watched};
pub use tape::{Operation, Tape, Tapes, eliminate};
