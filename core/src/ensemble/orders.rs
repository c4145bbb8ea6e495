//! What an example's contractions come to at large N. Fields are of order one.

use macrodyn_program::Function;

use crate::{
    language::{
        Span,
        tree::{Expr, Form, Kind},
    },
    rational::{Rational, integer},
};

/// ξ·ξ = N^`order` + N^`fluctuation_order` × `fluctuation`, where that is of order one and has no mean.
pub struct InputNorm {
    pub order: Rational,
    pub fluctuation_order: Rational,
    pub fluctuation: Expr,
}

impl InputNorm {
    /// That of one standard input.
    pub fn standard(span: Span) -> Self {
        let scalar = |form| Expr::scalar(form, span);
        let [input, dimension] = [Expr::new(Form::Input(0, Vec::new()), Kind::Vector, span), scalar(Form::Dimension)];
        let norm = scalar(Form::Dot(input.clone().into(), input.into()));
        let excess = scalar(Form::Sum(vec![(false, norm), (true, dimension.clone())]));
        let root = scalar(Form::Function(Function::Sqrt, vec![dimension]));
        let fluctuation = scalar(Form::Product(vec![(false, excess), (true, root)]));
        Self { order: integer(1), fluctuation_order: Rational::new(1.into(), 2.into()), fluctuation }
    }
}
