//! Places in the spectrum: `spectrum`, the `(u)` after a value, and `integral`.
//!
//! A place is an index over the levels. As a number, it is a constant that holds each level's u.

use super::{Checked, Checker, Scope, Typed, all, call::Call, expression::BUILT_IN};
use crate::language::{
    Diagnostic,
    syntax::ast::{self, Body, Name, Statement},
    tree::{Expr, Form, Head, IndexName, Kind, Levels, Size, Subscript, Symbol, Tensor},
};

/// Enough levels to tell them apart, for all that does not run the model.
const FEW_LEVELS: usize = 2;

impl Checker<'_> {
    /// Gives the model levels, if any statement speaks of them. `sizes` counts the declared sizes.
    pub(super) fn begin_levels(&mut self, statements: &[Statement], sizes: usize) {
        let is_own = statements.iter().any(|own| own.head.name.text == "integral");
        if statements.iter().any(|own| if is_own { !own.head.places.is_empty() } else { own.has_places() }) {
            let name = statements.iter().flat_map(|own| &own.head.places).next().map_or("u", |own| &own.text);
            self.model.indices.push(IndexName { name: name.to_owned(), size: sizes });
            let (place, listed) = (self.model.indices.len() - 1, self.listed.to_vec());
            self.model.levels =
                Some(Levels { size: sizes, place, positions: 0, widths: 0, listed, are_directions: false });
        }
    }

    /// Checks the places on the left of each statement, once all names are known. `tensors` counts the declared tensors.
    pub(super) fn check_places(&mut self, statements: &[Statement], tensors: usize) {
        self.model.levels.iter_mut().for_each(|own| (own.positions, own.widths) = (tensors, tensors + 1));
        for Statement { head, body, .. } in statements {
            let fault = match (body, head.places.len()) {
                (Body::Spectrum(_), 0 | 2..) => {
                    "a spectrum is a function of one place, as in `spectrum Sigma(u) = u^2;`"
                }
                (
                    Body::Spectrum(_)
                    | Body::Let { output: false, .. }
                    | Body::Solve(..)
                    | Body::Derivative(_)
                    | Body::Init(_),
                    _,
                )
                | (_, 0) => "",
                (Body::Let { .. }, _) => "an output has no place in the spectrum; report an `integral(u, …)` of it",
                _ => "this statement takes nothing in round brackets before its value",
            };
            self.errors.extend((!fault.is_empty()).then(|| Diagnostic::new(head.name.span, fault)));
            head.places.iter().for_each(|place| _ = self.require_unused(place));
        }
    }

    /// Adds the size and the constants of the levels, after the declared ones.
    pub(super) fn end_levels(&mut self) {
        let (Some(levels), span) = (self.model.levels.clone(), self.model.structure.unwrap_or_default()) else {
            return;
        };
        let head = |stem: &str, indices| {
            let mut names = (0..).map(|count| format!("{stem}{}", "_".repeat(count)));
            Head {
                name: names.find(|name| !self.names.contains_key(&**name)).expect("there is no last name"),
                span,
                indices,
            }
        };
        let size = Size { head: head("levels", Vec::new()), value: FEW_LEVELS, posed: None, written: span };
        let stems = ["level_u", "level_width"]
            .into_iter()
            .map(str::to_owned)
            .chain(levels.listed.iter().map(|own| format!("level_{own}")));
        let grid: Vec<_> =
            stems.map(|stem| Tensor { constant: true, ..Tensor::plain(head(&stem, vec![levels.place])) }).collect();
        self.model.sizes.push(size);
        self.model.tensors.extend(grid);
    }

    /// Derived equations have the place beside every other name.
    fn require_unused(&mut self, place: &Name) -> Checked<()> {
        let name = place.text.as_str();
        let is_used = self.index_names.contains_key(name) || self.is_value(name, &Scope::default());
        self.require(!is_used, || {
            Diagnostic::new(place.span, format!("`{name}` has another meaning in this model"))
                .help("choose another name for the place in the spectrum")
        })
    }

    pub(super) fn is_value(&self, name: &str, scope: &Scope) -> bool {
        self.names.contains_key(name)
            || BUILT_IN.iter().any(|own| own.0 == name)
            || scope.argument.as_deref() == Some(name)
    }

    fn levels(&self) -> &Levels {
        self.model.levels.as_ref().expect("a statement has places")
    }

    pub(super) fn place_named(&mut self, name: &str) -> usize {
        let size = self.levels().size;
        self.model.indices.iter().position(|own| own.size == size && own.name == name).unwrap_or_else(|| {
            self.model.indices.push(IndexName { name: name.to_owned(), size });
            self.model.indices.len() - 1
        })
    }

    fn bound_place(&self, name: &Name, scope: &Scope) -> Option<usize> {
        scope.bound.iter().copied().find(|&own| self.model.is_place(own) && self.model.indices[own].name == name.text)
    }

    /// A place as a number.
    pub(super) fn position(&self, name: &Name, scope: &Scope) -> Option<Form> {
        let place = self.bound_place(name, scope)?;
        Some(Form::Symbol(Symbol::Tensor(self.levels().positions), vec![Subscript::Index(place)]))
    }

    pub(super) fn spectrum(&mut self, statement: &Statement, value: &ast::Expr, scope: &mut Scope) -> Checked<Expr> {
        let (&place, [_]) = (scope.bound.last().ok_or(super::Reported)?, &statement.head.places[..]) else {
            return Err(super::Reported);
        };
        let eigenvalue = match self.listed.iter().position(|own| *own == statement.head.name.text) {
            Some(list) => Expr::scalar(
                Form::Symbol(Symbol::Tensor(self.levels().widths + 1 + list), vec![Subscript::Index(place)]),
                value.span,
            ),
            None => self.fixed_scalar(value, scope, "an eigenvalue")?,
        };
        Ok(Expr::new(Form::Spectral(place, eigenvalue.into()), Kind::Operator, value.span))
    }

    pub(super) fn integral(&mut self, place: &Name, term: &ast::Expr, scope: &mut Scope) -> Checked<Typed> {
        self.require(self.model.levels.is_some(), || {
            Diagnostic::new(place.span, "the model has no spectrum to integrate over")
        })?;
        self.require_unused(place)?;
        let is_new = self.bound_place(place, scope).is_none();
        self.require(is_new, || Diagnostic::new(place.span, format!("the place `{}` is in use already", place.text)))?;
        let place = self.place_named(&place.text);
        scope.bound.push(place);
        let term = self.value(term, scope);
        scope.bound.pop();
        let term @ Expr { kind, random, .. } = term?;
        Ok((Form::SumOver(vec![place], term.into()), kind, random))
    }

    /// The arguments of a call such as `Sigma(u)`, if it is of a declared value at places.
    pub(super) fn places_of_call(&mut self, call: &Call, scope: &Scope) -> Checked<Option<Vec<Name>>> {
        let Some(declared) = self.names.get(call.name.text.as_str()) else { return Ok(None) };
        let names = call
            .arguments
            .iter()
            .map(|own| own.as_name().filter(|name| self.bound_place(name, scope).is_some()).cloned());
        let places = names.collect::<Option<Vec<_>>>().filter(|own| !own.is_empty() && call.primes == 0);
        match declared.statement.body {
            Body::Activation { .. } => Ok(None),
            Body::Spectrum(_) if places.is_none() => self.fail(
                Diagnostic::new(
                    call.span,
                    format!("`{}` is read only at the place of the statement or of an `integral`", call.name.text),
                )
                .help("for the eigenvalue at another place, write its formula out"),
            ),
            Body::Param { .. } | Body::Size(_) => Ok(None),
            _ => Ok(places),
        }
    }

    pub(super) fn at(&mut self, inner: &ast::Expr, names: &[Name], scope: &mut Scope) -> Checked<Typed> {
        let places = all(names.iter().map(|name| match self.bound_place(name, scope) {
            Some(place) => Ok(Subscript::Index(place)),
            None if self.model.levels.is_none() || self.is_value(&name.text, scope) => self.fail(
                Diagnostic::new(inner.span.to(name.span), "this is not a function").help("a product needs a `*`"),
            ),
            None => {
                let error = Diagnostic::new(name.span, format!("the place `{}` is on the right only", name.text));
                self.fail(error.help(format!("integrals are explicit: write `integral({}, …)`", name.text)))
            }
        }))?;
        if let ast::Form::Name(name, subscripts) = &inner.form
            && let Some((symbol, head)) = self.names.get(name.text.as_str()).and_then(|own| own.symbol.clone())
            && head.indices.len() == self.model.site_indices(&head).len() + places.len()
        {
            let subscripts = self.subscripts(&head, subscripts, inner.span, scope)?;
            let (kind, random) = self.symbol_kind(symbol, name)?;
            return Ok((Form::Symbol(symbol, [subscripts, places].concat()), kind, random));
        }
        let value = self.value(inner, scope)?;
        let is_overlap = |symbol| {
            matches!(self.statements.get(&symbol).map(|own| &own.body), Some(Body::Tensor { overlap: Some(_), .. }))
        };
        let has_parts =
            value.kind != Kind::Scalar || matches!(value.form, Form::Symbol(symbol, _) if is_overlap(symbol));
        self.require(has_parts && !value.random && places.len() == 1, || {
            Diagnostic::new(
                inner.span,
                "only an overlap, a fixed vector or a fixed operator has a value at one place in the spectrum",
            )
        })?;
        let kind = if value.kind == Kind::Vector { Kind::Vector } else { Kind::Scalar };
        Ok((Form::At(value.into(), places[0]), kind, false))
    }
}
