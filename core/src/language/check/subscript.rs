//! Indices: that each is declared, bound, and of the right range.

use itertools::Itertools;
use num_traits::ToPrimitive;

use super::{Checked, Checker, Reported, Scope, all};
use crate::{
    language::{
        Diagnostic, Span,
        syntax::ast::{self, Form, Name},
        tree::{Head, Subscript},
    },
    limits,
};

impl Checker<'_> {
    pub(super) fn index(&mut self, name: &Name) -> Checked<usize> {
        match self.index_names.get(name.text.as_str()) {
            Some(index) => index.ok_or(Reported),
            None => {
                let error = Diagnostic::new(name.span, format!("`{}` is not an index", name.text));
                let joined = name.text.chars().all(|letter| self.index_names.contains_key(letter.to_string().as_str()));
                self.fail(error.help(if joined {
                    format!("put a comma between indices: `{}`", name.text.chars().join(","))
                } else {
                    format!("declare it with its size, as in `index {}: K;`", name.text)
                }))
            }
        }
    }

    pub(super) fn head(&mut self, head: &ast::Head) -> Checked<Head> {
        let mut indices = all(head.indices.iter().map(|name| self.index(name)))?;
        indices.extend(head.places.iter().map(|name| self.place_named(&name.text)));
        self.require(indices.len() <= limits::RANK, || {
            Diagnostic::new(head.name.span, format!("a tensor has at most {} indices", limits::RANK))
        })?;
        if let Some(repeated) = head.indices.iter().chain(&head.places).duplicates_by(|name| &name.text).next() {
            let error = Diagnostic::new(repeated.span, format!("`{}` stands twice on the left", repeated.text));
            return self.fail(error.help("use two indices, and pick out the diagonal with a factor `kron(i, k)`"));
        }
        Ok(Head { name: head.name.text.clone(), span: head.name.span, indices })
    }

    /// An index that is in scope, or a component counted from 1.
    pub(super) fn subscript(&mut self, written: &ast::Expr, scope: &mut Scope) -> Checked<Subscript> {
        if let Form::Number(number) = &written.form {
            return match number.to_integer().to_usize().filter(|_| number.is_integer()) {
                Some(position @ 1..=limits::SIZE) => Ok(Subscript::Fixed(position - 1)),
                _ => self.fail(Diagnostic::new(written.span, "components are whole numbers, counted from 1")),
            };
        }
        let Some(name) = written.as_name() else {
            let error = Diagnostic::new(written.span, "a subscript is an index name or a whole number");
            return self.fail(error.help("for arithmetic on an index, compare `pos(i)` inside a sum"));
        };
        let index = self.index(name)?;
        match &mut scope.free {
            _ if scope.bound.contains(&index) => {}
            Some(free) if free.contains(&index) => {}
            Some(free) => free.push(index),
            None => {
                let error = Diagnostic::new(name.span, format!("the index `{}` is on the right only", name.text));
                return self.fail(error.help(format!("sums are explicit: write `sum({}, …)`", name.text)));
            }
        }
        Ok(Subscript::Index(index))
    }

    /// The subscripts of a use of `declared`.
    pub(super) fn subscripts(
        &mut self,
        declared: &Head,
        written: &[ast::Expr],
        span: Span,
        scope: &mut Scope,
    ) -> Checked<Vec<Subscript>> {
        let subscripts = all(written.iter().map(|subscript| self.subscript(subscript, scope)))?;
        self.subscript_count(declared, written.len(), span)?;
        all(subscripts.iter().zip(written).enumerate().map(|(position, (&subscript, written))| match subscript {
            Subscript::Index(index) => self.index_fits(index, written.span, declared, position),
            Subscript::Fixed(component) => {
                let size = self.model.indices[declared.indices[position]].size;
                let (name, value) = (&self.sizes[size].0.head.name.text, self.size_value(size)?);
                self.require(component < value, || {
                    let component = component + 1;
                    let message = format!("`{}` has no component {component} here: {name} is {value}", declared.name);
                    Diagnostic::new(written.span, message)
                })
            }
        }))?;
        Ok(subscripts)
    }

    pub(super) fn subscript_count(&mut self, declared: &Head, given: usize, span: Span) -> Checked<()> {
        let takes = match self.model.site_indices(declared).len() {
            wanted if wanted == given => return Ok(()),
            0 => "no indices".to_owned(),
            1 => "1 index".to_owned(),
            wanted => format!("{wanted} indices"),
        };
        let error = Diagnostic::new(span, format!("`{}` takes {takes}, not {given}", declared.name));
        self.fail(error.help(format!("it is declared as `{}`", self.model.show(declared))))
    }

    pub(super) fn index_fits(&mut self, index: usize, span: Span, declared: &Head, position: usize) -> Checked<()> {
        let [given, wanted] = [index, declared.indices[position]].map(|index| self.model.indices[index].size);
        if given == wanted {
            return Ok(());
        }
        let [given, wanted] = [given, wanted].map(|size| &self.sizes[size].0.head.name.text);
        let (name, shown) = (&self.model.indices[index].name, self.model.show(declared));
        let message = format!("`{name}` runs over {given}, but index {} of `{shown}` runs over {wanted}", position + 1);
        self.fail(Diagnostic::new(span, message))
    }
}
