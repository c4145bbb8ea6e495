//! How many sites an identity needs before it shows all its cases.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    language::tree::{Equation, Expr, Form, Model, Symbol},
    stack::deep,
    tensor::survey::WIDEST,
};

/// Products of so many distinct sites need no `kron`: the closed averages have them.
const PLAIN_SITES: usize = 4;

/// The most indices that a value can require to differ. For n, that takes n (n − 1) / 2 uses of `kron` or n of `pos`.
pub fn distinct_indices(model: &Model, value: &Equation) -> usize {
    let [krons, positions] = index_comparisons(model, &value.value, &mut HashMap::new());
    (PLAIN_SITES..=WIDEST)
        .rfind(|count| count * (count - 1) / 2 <= krons + positions * count / 2)
        .unwrap_or(PLAIN_SITES)
}

/// The uses of `kron` and of `pos`, with the definitions written out.
fn index_comparisons(model: &Model, value: &Expr, known: &mut HashMap<usize, [usize; 2]>) -> [usize; 2] {
    let of_part = |part: &Expr| match part.form {
        Form::Kron(..) => [1, 0],
        Form::Position(_) => [0, 1],
        Form::Symbol(Symbol::Definition(at), _) | Form::Inverse(Symbol::Definition(at), _) => {
            if let Entry::Vacant(unknown) = known.entry(at) {
                // A `solve` leads back to itself.
                unknown.insert([0, 0]);
                let found = deep(|| index_comparisons(model, &model.definitions[at].value, known));
                known.insert(at, found);
            }
            known[&at]
        }
        _ => [0, 0],
    };
    value.parts().map(of_part).fold([0, 0], |sum, own| [0, 1].map(|at| (sum[at] + own[at]).min(WIDEST * WIDEST)))
}
