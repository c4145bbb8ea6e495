//! Small changes to a statement. One that makes a false statement true shows where its fault is.

use itertools::Itertools;
use macrodyn_core::{
    Span, deep, show_expr,
    tree::{Definition, Expr, Form, Head, Model, Role, Subscript},
};

use super::{reads, statement::Place};

/// The expression that a path starts from.
#[derive(Clone, Debug, PartialEq)]
enum Root {
    Statement(Place),
    Definition(usize),
    /// What the `limit(…)` at this place comes to.
    Limit(Span),
}

/// A term or a subscripted name, in a statement or in a definition that it reads.
#[derive(Clone, Debug)]
pub struct Site {
    root: Root,
    /// Which child leads to it, from the root down.
    path: Vec<usize>,
    /// The indices that are in scope there.
    scope: Vec<usize>,
    part: Expr,
    /// Whether it is a whole right side, or a term of a sum.
    pub is_term: bool,
    /// Whether it stands in a text, and was not derived.
    pub is_written: bool,
}

/// What to do at a site.
#[derive(Clone, Debug)]
pub enum Change {
    Drop,
    Negate,
    /// Give it other subscripts.
    Subscripts(Vec<Subscript>),
}

impl Site {
    /// Where it stands.
    pub fn span(&self) -> Span {
        self.part.span
    }

    /// Whether another site, perhaps of another model, is the same part of the same definition.
    pub fn is_like(&self, other: &Self) -> bool {
        self.root == other.root && self.path == other.path && self.part == other.part
    }

    /// Whether it is in a definition or a limit, and not in the statement itself.
    pub fn is_in_definition(&self) -> bool {
        !matches!(self.root, Root::Statement(_))
    }

    /// Whether it is a term of the sum that makes up the statement's right side.
    pub fn is_outermost(&self) -> bool {
        self.is_term && !self.is_in_definition() && self.path.len() == 1
    }

    /// Whether it is all of a right side.
    pub fn is_whole(&self) -> bool {
        self.path.is_empty()
    }

    fn collect(self, model: &Model, sites: &mut Vec<Self>) {
        let mut scope = self.scope.clone();
        if let bound @ [_, ..] = self.part.bound_indices() {
            scope.extend(bound);
        }
        let mut inner = |root, path, part: &Expr, is_term, is_written| {
            deep(|| {
                Self { root, path, scope: scope.clone(), part: part.clone(), is_term, is_written }.collect(model, sites)
            });
        };
        if let Some(limit) = reads::limit(model, &self.part) {
            inner(Root::Limit(self.span()), Vec::new(), limit, false, false);
        } else {
            for (position, child) in self.part.children().into_iter().enumerate() {
                let is_term = matches!(self.part.form, Form::Sum(_));
                inner(self.root.clone(), [&self.path[..], &[position]].concat(), child, is_term, self.is_written);
            }
        }
        if self.is_term || !self.part.subscripts().is_empty() {
            sites.push(self);
        }
    }

    /// The sites of a statement from the outside in, and then those of its definitions.
    pub fn all(model: &Model, place: &Place) -> Vec<Self> {
        let site = |root, head: &Head, part: &Expr, is_term, is_written| Site {
            root,
            path: Vec::new(),
            scope: head.indices.clone(),
            part: part.clone(),
            is_term,
            is_written,
        };
        let own = place.value(model);
        let definitions = model.definitions_read(vec![&own.value]).into_iter().rev().map(|at| {
            let Definition { head, value, role, is_derived } = &model.definitions[at];
            site(Root::Definition(at), head, value, *role != Role::Solve, !is_derived)
        });
        let statement = site(Root::Statement(place.clone()), &own.head, &own.value, true, !place.is_derived(model));
        let of_root = |root: Site| {
            let mut sites = Vec::new();
            root.collect(model, &mut sites);
            sites.into_iter().sorted_by_key(|site| site.path.len())
        };
        std::iter::once(statement).chain(definitions).flat_map(of_root).collect()
    }

    /// The other subscripts that it could have been meant to have: with one index changed, or reversed.
    pub fn misreadings(&self, model: &Model) -> Vec<Change> {
        let own = self.part.subscripts();
        let size = |subscript: &Subscript| subscript.index().map(|index| model.indices[index].size);
        let replaced = (0..own.len()).cartesian_product(&self.scope).map(|(position, &index)| {
            let mut changed = own.clone();
            changed[position] = Subscript::Index(index);
            changed
        });
        let all = replaced.chain([own.iter().rev().copied().collect()]);
        all.filter(|changed| *changed != own && changed.iter().map(size).eq(own.iter().map(size)))
            .map(Change::Subscripts)
            .collect()
    }

    /// In the user's names, after a change if one is given.
    pub fn show(&self, model: &Model, change: Option<&Change>) -> String {
        show_expr(model, &change.map_or_else(|| self.part.clone(), |change| changed(&self.part, change)))
    }

    /// The model with one change here.
    pub fn edited(&self, model: &Model, change: &Change) -> Model {
        let mut model = model.clone();
        let root = match &self.root {
            Root::Definition(at) => Some(&mut model.definitions[*at].value),
            Root::Limit(span) => model.limits.get_mut(span).and_then(|limit| limit.as_mut().ok()),
            Root::Statement(Place::Output(name)) => {
                model.definitions.iter_mut().find(|own| own.head.name == *name).map(|own| &mut own.value)
            }
            Root::Statement(Place::Claim(claim, false)) => Some(&mut model.claims[*claim].left),
            Root::Statement(Place::Claim(claim, true)) => Some(&mut model.claims[*claim].right),
            Root::Statement(place) => {
                place.state(&model).and_then(|state| Some(&mut model.tensors[state].derivative.as_mut()?.value))
            }
        };
        let root = root.expect("the site is one of this model's");
        *self.path.iter().fold(root, |part, &child| part.children_mut().swap_remove(child)) =
            changed(&self.part, change);
        model
    }
}

fn changed(part: &Expr, change: &Change) -> Expr {
    let mut part = part.clone();
    match change {
        Change::Drop => {
            let zero = Expr::scalar(Form::Number(Default::default()), part.span);
            Expr { form: Form::Product(vec![(false, zero), (false, part.clone())]), ..part }
        }
        Change::Negate => Expr { form: Form::Sum(vec![(true, part.clone())]), ..part },
        Change::Subscripts(new) => {
            part.subscripts_mut().into_iter().zip(new).for_each(|(old, new)| *old = *new);
            part
        }
    }
}
