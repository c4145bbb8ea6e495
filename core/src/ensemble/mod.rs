//! One example as the compiler sees it: its variables, their contractions, their moments and their orders in N.
//!
//! All of that follows from the model's [`macrodyn_program::InputLaw`] and the laws of its noises.

pub mod contraction;
pub mod leaves;
mod moments;
pub mod orders;

use macrodyn_program::{Batch, InputLaw, Variable};

pub use self::moments::Ensemble;
use crate::language::{
    Span,
    tree::{Head, Model},
};

/// What a program at finite N reads of an example, each with a name and its indices.
pub fn variables(model: &Model) -> Vec<(Variable, Head)> {
    let InputLaw { mean: _, covariance: _, batch: Batch::Single } = model.input;
    let field = |head: &Head| Head { name: format!("dot({}, xi)", head.name), ..head.clone() };
    let scalar = |name: &str| Head { name: name.to_owned(), span: Span::default(), indices: Vec::new() };
    (model.families.iter().enumerate().map(|(number, family)| (Variable::Field(number), field(&family.head))))
        .chain(model.noises.iter().enumerate().map(|(number, noise)| (Variable::Noise(number), noise.head.clone())))
        .chain([(Variable::InputNorm, scalar("dot(xi, xi)")), (Variable::Dimension, scalar("N"))])
        .collect()
}
