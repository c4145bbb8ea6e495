//! Starts from random vectors: `init J[i] = random(q);`.

use itertools::Itertools;

use super::{Checked, Checker, Scope};
use crate::language::{
    Diagnostic,
    syntax::ast,
    tree::{Equation, Expr, Form, Head, Subscript},
};

impl Checker<'_> {
    pub(super) fn random_start(&mut self, family: usize, head: Head, value: &ast::Expr) -> Checked<()> {
        let length = match &value.form {
            ast::Form::Call { name, primes: 0, arguments, subscripts }
                if name.text == "random" && arguments.len() == 1 && subscripts.is_empty() =>
            {
                &arguments[0]
            }
            _ => {
                let message =
                    format!("`{}` is a vector, so it starts from `random(q)` or from its overlaps", head.name);
                let help = "`random(q)` has independent Gaussian components, and the mean squared length q";
                return self.fail(Diagnostic::new(value.span, message).help(help));
            }
        };
        let value = self.fixed_scalar(length, &mut Scope { may_draw: true, ..Scope::of(&head) }, "a squared length")?;
        self.model.families[family].random = Some(Equation { head, value });
        Ok(())
    }

    /// Starts the overlaps of random vectors at their limits: q with themselves, and 0 with all others.
    pub(super) fn limit_random_starts(&mut self) -> Checked<()> {
        for family in 0..self.model.families.len() {
            let Some(Equation { head, value }) = self.model.families[family].random.clone() else { continue };
            let is_own = |overlap: (usize, usize)| overlap.0 == family || overlap.1 == family;
            let overlaps = self.model.tensors.iter().positions(|own| own.overlap.is_some_and(is_own)).collect_vec();
            self.require(self.model.tensors.iter().any(|own| own.overlap == Some((family, family))), || {
                Diagnostic::new(head.span, format!("`{}` starts at random, but its length is not kept", head.name))
                    .help("declare its overlap with itself")
            })?;
            for tensor in overlaps {
                // A file's number is below those of the files that it takes in.
                if let Some(init) =
                    self.model.tensors[tensor].init.take_if(|own| own.head.span.source <= head.span.source)
                {
                    let message = format!("`{}` starts at random, so `{}` takes no `init`", head.name, init.head.name);
                    return self.fail(Diagnostic::new(init.head.span, message).help("leave one of the two out"));
                }
                let is_length = self.model.tensors[tensor].overlap == Some((family, family));
                self.model.tensors[tensor].init = is_length.then(|| self.diagonal(tensor, &head, &value));
            }
        }
        Ok(())
    }

    fn diagonal(&mut self, tensor: usize, rows: &Head, value: &Expr) -> Equation {
        let columns = self.model.ranges(rows).into_iter().map(|size| self.model.new_index(size)).collect_vec();
        let kron =
            |(&row, &column)| Expr::scalar(Form::Kron(Subscript::Index(row), Subscript::Index(column)), value.span);
        let factors = rows.indices.iter().zip(&columns).map(kron).chain([value.clone()]).map(|own| (false, own));
        let (name, indices) = (self.model.tensors[tensor].head.name.clone(), [&rows.indices[..], &columns].concat());
        Equation {
            value: Expr::scalar(Form::Product(factors.collect()), value.span),
            head: Head { name, indices, span: rows.span },
        }
    }
}
