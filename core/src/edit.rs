//! Small changes to a statement. One that makes a false statement true shows where its fault is.

use itertools::Itertools;

use crate::{
    Model, Place, Span, deep,
    graph::integer,
    print::eq::show_expr,
    tree::{Expr, Form, Kind, Role, Subscript},
};

/// A term or a subscripted name, in a statement or in a definition that it reads.
#[derive(Clone, Debug)]
pub struct Site {
    place: Place,
    definition: Option<usize>,
    /// Which child leads to it, from the statement's right side down.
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
    /// Multiply it.
    Scale(i64),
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
        self.definition == other.definition && self.path == other.path && self.part == other.part
    }

    /// Whether it is in a definition, and not in the statement itself.
    pub fn is_in_definition(&self) -> bool {
        self.definition.is_some()
    }

    /// Whether it is a term of the sum that makes up the statement's right side.
    pub fn is_outermost(&self) -> bool {
        self.is_term && self.definition.is_none() && self.path.len() == 1
    }
}

fn collect(site: Site, sites: &mut Vec<Site>) {
    let mut scope = site.scope.clone();
    let (part, is_term) = (site.part.clone(), matches!(site.part.form, Form::Sum(_)));
    if let Form::SumOver(bound, _) = &part.form {
        scope.extend(bound);
    }
    // A limit has been taken already, so a change inside it has no effect.
    let children = if matches!(part.form, Form::Limit(_)) { Vec::new() } else { part.children() };
    for (position, child) in children.into_iter().enumerate() {
        let (path, place) = ([&site.path[..], &[position]].concat(), site.place.clone());
        deep(|| collect(Site { place, path, scope: scope.clone(), part: child.clone(), is_term, ..site }, sites));
    }
    if site.is_term || !part.subscripts().is_empty() {
        sites.push(site);
    }
}

impl Model {
    /// The sites of a statement from the outside in, and then those of its definitions.
    pub fn sites(&self, place: &Place) -> Vec<Site> {
        let own = self.value_at(place);
        let definitions = self.definitions_read(vec![&own.value]).into_iter().rev().map(|at| {
            let definition = &self.definitions[at];
            (Some(at), &definition.head, &definition.value, !definition.is_derived)
        });
        let mut all = Vec::new();
        for (definition, head, value, is_written) in
            [(None, &own.head, &own.value, !self.is_derived(place))].into_iter().chain(definitions)
        {
            let (place, scope, part) = (place.clone(), head.indices.clone(), value.clone());
            let is_term = definition.is_none_or(|at| self.definitions[at].role != Role::Solve);
            let mut sites = Vec::new();
            collect(Site { place, definition, path: Vec::new(), scope, part, is_term, is_written }, &mut sites);
            all.extend(sites.into_iter().sorted_by_key(|site| site.path.len()));
        }
        all
    }

    /// The other subscripts that a site could have been meant to have: with one index changed, or reversed.
    pub fn misreadings(&self, site: &Site) -> Vec<Change> {
        let own = site.part.subscripts();
        let size = |subscript: &Subscript| subscript.index().map(|index| self.indices[index].size);
        let replaced = (0..own.len()).cartesian_product(&site.scope).map(|(position, &index)| {
            let mut changed = own.clone();
            changed[position] = Subscript::Index(index);
            changed
        });
        let all = replaced.chain([own.iter().rev().copied().collect()]);
        all.filter(|changed| *changed != own && changed.iter().map(size).eq(own.iter().map(size)))
            .map(Change::Subscripts)
            .collect()
    }

    /// A site in the user's names, after a change if one is given.
    pub fn show_site(&self, site: &Site, change: Option<&Change>) -> String {
        show_expr(self, &change.map_or_else(|| site.part.clone(), |change| changed(&site.part, change)))
    }

    /// The model with one change.
    pub fn edited(&self, site: &Site, change: &Change) -> Self {
        let mut model = self.clone();
        let root = match (site.definition, &site.place) {
            (Some(at), _) => Some(&mut model.definitions[at].value),
            (_, Place::Output(name)) => {
                model.definitions.iter_mut().find(|own| own.head.name == *name).map(|own| &mut own.value)
            }
            (_, &Place::Claim(claim, false)) => Some(&mut model.claims[claim].left),
            (_, &Place::Claim(claim, true)) => Some(&mut model.claims[claim].right),
            (_, place) => {
                self.state_at(place).and_then(|state| Some(&mut model.tensors[state].derivative.as_mut()?.value))
            }
        };
        let root = root.expect("the site is one of this model's");
        *site.path.iter().fold(root, |part, &child| part.children_mut().swap_remove(child)) =
            changed(&site.part, change);
        model
    }
}

fn changed(part: &Expr, change: &Change) -> Expr {
    let mut part = part.clone();
    match change {
        Change::Scale(factor) => {
            let factor = Expr::new(Form::Number(integer(*factor)), Kind::Scalar, part.span);
            Expr { form: Form::Product(vec![(false, factor), (false, part.clone())]), ..part }
        }
        Change::Subscripts(new) => {
            part.subscripts_mut().into_iter().zip(new).for_each(|(old, new)| *old = *new);
            part
        }
    }
}
