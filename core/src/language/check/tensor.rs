//! States and constants: which are overlaps, and which are symmetric.

use itertools::Itertools;

use super::{Checked, Checker, Scope};
use crate::language::{
    Diagnostic,
    syntax::ast,
    tree::{Expr, Form, Subscript, Symbol, Tensor},
};

impl Checker<'_> {
    pub(super) fn tensor(&mut self, mut tensor: Tensor, overlap: Option<&ast::Expr>) -> Checked<Tensor> {
        if let Some(overlap) = overlap {
            let (rows, columns) = self.overlap_families(&tensor, overlap)?;
            self.require(rows == columns || !tensor.symmetric, || {
                Diagnostic::new(tensor.head.span, "the overlap of two different families is not symmetric")
            })?;
            let same = |other: &&Tensor| [Some((rows, columns)), Some((columns, rows))].contains(&other.overlap);
            if let Some(first) = self.model.tensors.iter().find(same) {
                let error = Diagnostic::new(overlap.span, format!("this overlap is `{}` already", first.head.name));
                return self.fail(error.related(first.head.span, "declared here"));
            }
            tensor = Tensor { overlap: Some((rows, columns)), symmetric: rows == columns, ..tensor };
        } else if tensor.symmetric {
            self.require(matches!(self.model.ranges(&tensor.head)[..], [rows, columns] if rows == columns), || {
                Diagnostic::new(tensor.head.span, "a symmetric tensor has two indices over the same size")
            })?;
        }
        tensor.symmetric &= !tensor.head.indices.is_empty();
        Ok(tensor)
    }

    fn overlap_families(&mut self, tensor: &Tensor, overlap: &ast::Expr) -> Checked<(usize, usize)> {
        let checked = self.expression(overlap, &mut Scope::of(&tensor.head))?;
        let family = |vector: &Expr| match &vector.form {
            Form::Symbol(Symbol::Family(family), subscripts) => Some((*family, subscripts.clone())),
            _ => None,
        };
        let vectors = if let Form::Dot(left, right) = &checked.form { family(left).zip(family(right)) } else { None };
        let Some((mut first, mut second)) = vectors else {
            let shown = self.model.show(&tensor.head);
            let keyword = if tensor.constant { "const" } else { "state" };
            let error = Diagnostic::new(overlap.span, "an overlap is `dot` of two declared vectors");
            return self.fail(error.help(format!("for a plain tensor, write `{keyword} {shown}; init {shown} = …;`")));
        };
        let own = tensor.head.indices.iter().map(|&index| Subscript::Index(index)).collect_vec();
        if own != [&first.1[..], &second.1].concat() {
            std::mem::swap(&mut first, &mut second);
        }
        self.require(own == [first.1, second.1].concat(), || {
            Diagnostic::new(overlap.span, "an overlap has the indices of one vector and then those of the other")
                .help("give each vector indices of its own, as in `state Q[i,k] = dot(J[i], J[k]);`")
        })?;
        let fixed = [first.0, second.0].iter().all(|&family| self.is_constant(Symbol::Family(family)));
        self.require(fixed == tensor.constant, || {
            let (why, keyword) = if fixed { ("both vectors are fixed", "const") } else { ("a vector learns", "state") };
            Diagnostic::new(tensor.head.span, format!("{why}, so `{}` must be a `{keyword}`", tensor.head.name))
        })?;
        Ok((first.0, second.0))
    }
}
