//! Which random values have kinks or jumps, and which hold derivatives of such values.
//!
//! The derivative of a jump is Dirac's δ inside an average, and zero for almost every single example.

use std::collections::HashMap;

use macrodyn_program::Function;

use super::{Expr, Form, Model, Reduction, Shape, Symbol};
use crate::stack::deep;

/// The worst that a value may have, as a function of the example.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Roughness {
    #[default]
    Smooth,
    /// A unit with a kink, or one of its derivatives, which the model names itself.
    KinkedUnit,
    Kink,
    Jump,
}

#[derive(Clone, Copy, Default)]
pub struct Branches {
    pub own: Roughness,
    /// That of the random values whose `diff` it holds, outside its averages. `None` if there are none.
    pub differentiated: Option<Roughness>,
}

/// What has been found of each definition.
#[derive(Default)]
pub struct KnownBranches(HashMap<usize, Branches>);

impl KnownBranches {
    pub fn of_definition(&mut self, model: &Model, at: usize) -> Branches {
        if let Some(&known) = self.0.get(&at) {
            return known;
        }
        // A `solve` leads back to itself.
        self.0.insert(at, Branches::default());
        let found = self.of(model, &model.definitions[at].value);
        self.0.insert(at, found);
        found
    }

    pub fn of(&mut self, model: &Model, expr: &Expr) -> Branches {
        let mut all = Branches::default();
        if !expr.random {
            return all;
        }
        for child in expr.children() {
            let child = deep(|| self.of(model, child));
            all =
                Branches { own: all.own.max(child.own), differentiated: all.differentiated.max(child.differentiated) };
        }
        let own = match expr.form {
            Form::Symbol(Symbol::Definition(at), _) => return deep(|| self.of_definition(model, at)),
            Form::Function(Function::Less | Function::LessOrEqual, _) => Roughness::Jump,
            Form::Function(Function::Abs | Function::Min | Function::Max, _) => Roughness::Kink,
            Form::Over(Reduction::Max | Reduction::Min, ..) => Roughness::Kink,
            Form::Activation { activation, .. } if has_kink(model, activation) => Roughness::KinkedUnit,
            Form::Diff(..) => {
                all.differentiated = all.differentiated.max(Some(all.own));
                if all.own == Roughness::Kink { Roughness::Jump } else { all.own }
            }
            _ => Roughness::Smooth,
        };
        Branches { own: all.own.max(own), ..all }
    }
}

fn has_kink(model: &Model, activation: usize) -> bool {
    use Function::{Abs, Less, LessOrEqual, Max, Min};
    match model.activations[activation].shape {
        Shape::Unit(unit) => model.units[unit].has_kink,
        Shape::Written { .. } => model.activations[activation].value.parts().any(|part| {
            matches!(part.form, Form::Function(Abs | Less | LessOrEqual | Max | Min, _) | Form::Activation { .. })
        }),
    }
}
