//! Models that are made of another, for what is asked of it at finite N.

use itertools::Itertools;

use super::{Equation, Expr, Form, Goal, Head, Model, Role, Subscript, Symbol, Tensor};
use crate::rational::integer;

impl Model {
    /// Whether a tensor is an overlap of vectors that start at random.
    pub fn starts_at_random(&self, tensor: &Tensor) -> bool {
        tensor
            .overlap
            .is_some_and(|(rows, columns)| [rows, columns].iter().any(|&own| self.families[own].random.is_some()))
    }

    /// The model with these outputs alone, and with no equations, no events and no stop.
    pub fn with_outputs(&self, kept: &[usize]) -> Self {
        let mut model = Self { stop: None, goal: Goal::default(), events: Vec::new(), ..self.without_equations() };
        let others =
            model.definitions.iter_mut().enumerate().filter(|(at, own)| own.role == Role::Output && !kept.contains(at));
        others.for_each(|(_, own)| own.role = Role::Let);
        model
    }

    /// The model whose Jacobian has all that carries a fluctuation to the columns. Constants that start at random are
    /// states at rest. Each output is the derivative of a further state, and these come last.
    pub fn with_sensitivities(&self) -> Self {
        let mut model = Self { stop: None, goal: Goal::default(), ..self.clone() };
        for (number, tensor) in
            self.tensors.iter().enumerate().filter(|(_, own)| own.constant && self.starts_at_random(own))
        {
            let value = Expr::scalar(Form::Number(integer(0)), tensor.head.span);
            let derivative = Some(Equation { head: self.stored_head(number, &tensor.head), value });
            model.tensors[number] = Tensor { constant: false, derivative, ..tensor.clone() };
        }
        for output in self.definitions.iter().positions(|own| own.role == Role::Output) {
            let own = &self.definitions[output].head;
            let head = Head { name: format!("the integral of {}", own.name), ..own.clone() };
            let value = Expr::scalar(Form::Symbol(Symbol::Definition(output), Subscript::all(&own.indices)), own.span);
            model
                .tensors
                .push(Tensor { derivative: Some(Equation { head: head.clone(), value }), ..Tensor::plain(head) });
        }
        model
    }
}
