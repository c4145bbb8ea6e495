//! From the checked tree to the tensor graph.
//!
//! This is one memoised walk, because `avg`, `dot`, `diff` and `inverse` nest in any order.

mod activation;
mod brackets;
mod diff;
mod expression;
mod floors;
mod solve;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use macrodyn_program::Function;

use self::floors::Floors;
use crate::{
    emit::eq,
    language::{
        Diagnostic, Errors, Span,
        tree::{Equation, Expr, Form, Head, KnownBranches, MeanSquares, Model, Role, Roughness, Subscript, Symbol},
    },
    limits,
    stack::deep,
    tensor::{Depends, Graph, Index, Leaf, Node, NodeId, Permutation, Poly, Ref, Tensor, Var},
};

/// To schedule a tensor is about as much work as to handle so many factors.
const SCHEDULING: usize = 20;

/// A model as a graph. Each root is a view with the indices and the symmetry of what it gives.
#[derive(Clone, Debug)]
pub struct System<'m> {
    pub(crate) model: &'m Model,
    pub(crate) graph: Graph,
    /// For each tensor of the model, its derivative if it has a `d` line.
    pub(crate) derivatives: Vec<Option<NodeId>>,
    /// For each tensor of the model, its starting value.
    pub(crate) inits: Vec<NodeId>,
    pub(crate) outputs: Vec<(&'m Head, NodeId)>,
    pub(crate) stop: Option<NodeId>,
    pub(crate) objective: Option<NodeId>,
    /// Each parameter that follows an expression, and each noise's variance or chance.
    pub(crate) watched: Vec<(Symbol, NodeId)>,
}

pub(crate) type Lowered<T> = Result<T, Diagnostic>;

/// A symbol, with what makes its value differ from one reader to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Reading {
    symbol: Symbol,
    /// Whether it is in an average, and holds a `diff` that has δs there.
    has_deltas: bool,
    floors: Floors,
}

pub(crate) struct Lowering<'m> {
    pub(crate) model: &'m Model,
    pub(crate) graph: Graph,
    /// The value of each symbol, in the variables of its head.
    values: HashMap<Reading, Lowered<Poly>>,
    /// Whether an average takes the value that is being found.
    pub(crate) is_averaged: bool,
    floors: Floors,
    pub(crate) squares: MeanSquares<'m>,
    pub(crate) branches: KnownBranches,
    pub(crate) has_diff: bool,
    /// The products of δs that higher derivatives have made.
    pub(crate) joined_deltas: HashSet<NodeId>,
    /// The symbols whose values are being found.
    pub(crate) open: HashSet<Symbol>,
    /// The average of each product of random factors, in its formal indices.
    pub(crate) averages: HashMap<NodeId, Poly>,
    /// Each argument of an activation that is no field, with the error that an average of it gets.
    pub(crate) not_fields: HashMap<NodeId, Diagnostic>,
    /// The highest degree of a polynomial activation so far.
    pub(crate) degree: usize,
    /// The shared vectors of the erf closing rule.
    pub(crate) tilts: HashMap<(Vec<Ref>, Ref), Ref>,
    /// The tensor whose `init` is being lowered, and how many draws it has made.
    pub(crate) drawing: (usize, usize),
    /// The inverse of each matrix of scalars.
    pub(crate) inverses: HashMap<NodeId, NodeId>,
    pub(crate) linear_systems: usize,
    /// The size of the graph, summed over the refusals that have shown a term of it.
    pub(crate) tensors_shown: usize,
    /// Whether a sum over indices may take the value that is being found, and the definitions of which that holds.
    pub(crate) is_summed: bool,
    pub(crate) summed_definitions: HashSet<usize>,
}

/// Lowers all that a run of the model needs.
pub fn lower(model: &Model) -> Result<System<'_>, Errors> {
    model.require_derived()?;
    model.require_claims()?;
    let mut lowering = Lowering::new(model);
    let mut errors = Vec::new();
    let mut keep = |root: Lowered<NodeId>| root.map_err(|error| errors.push(error)).ok();
    let (mut derivatives, mut inits, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for (number, tensor) in model.tensors.iter().enumerate() {
        let symmetry = lowering.graph_symmetry(number);
        let derivative = tensor.derivative.as_ref();
        let floors = if tensor.overlap.is_some() { Floors::None } else { Floors::All };
        derivatives.push(derivative.and_then(|line| {
            let root = lowering.root(&line.head, &line.value, symmetry.clone(), floors);
            keep(root.map_err(|error| if tensor.is_derived { lowering.in_derived(line, error) } else { error }))
        }));
        lowering.drawing = (number, 0);
        inits.extend(keep(match &tensor.init {
            Some(line) => lowering.root(&line.head, &line.value, symmetry, Floors::All),
            None => Ok(lowering.graph.view(&Poly::default(), &lowering.variables(&tensor.head), symmetry)),
        }));
    }
    for (number, output) in model.definitions.iter().enumerate().filter(|(_, output)| output.role == Role::Output) {
        let floors = lowering.floors_of_output(number);
        let value = lowering.with_floors(floors, |own| own.value(Symbol::Definition(number), output.head.span));
        let root = value.and_then(|value| lowering.close_root(&output.head, &value, output.value.span, Vec::new()));
        outputs.extend(keep(root).map(|root| (&output.head, root)));
    }
    let [stop, objective] = [model.stop.as_ref(), model.objective.as_ref()].map(|value| {
        let head = Head { name: String::new(), span: value?.span, indices: Vec::new() };
        keep(lowering.root(&head, value?, Vec::new(), Floors::None))
    });
    let mut watched = Vec::new();
    for (number, parameter) in model.parameters.iter().enumerate().filter(|(_, own)| own.value.constant().is_none()) {
        let value = lowering.value(Symbol::Parameter(number), parameter.head.span);
        let root =
            value.and_then(|value| lowering.close_root(&parameter.head, &value, parameter.value.span, Vec::new()));
        watched.extend(keep(root).map(|root| (Symbol::Parameter(number), root)));
    }
    for (number, noise) in model.noises.iter().enumerate() {
        let root = lowering.root(&noise.head, &noise.argument, Vec::new(), Floors::All);
        watched.extend(keep(root).map(|root| (Symbol::Noise(number), root)));
    }
    // Each of these is a routine of its own, in which all that it reads is scheduled again.
    for &root in inits.iter().chain(watched.iter().map(|own| &own.1)) {
        if !lowering.graph.exhausted() {
            lowering.graph.charge(SCHEDULING * lowering.graph.reachable(&[root]).len());
            errors.extend(lowering.graph.exhausted().then(|| too_large(None)));
        }
    }
    // The equations of several states may come from one faulty update.
    let mut errors = errors.into_iter().unique_by(|error| (error.span, error.help.clone())).collect_vec();
    if lowering.graph.exhausted() {
        // Whatever followed the first refusal was computed from zeros.
        errors.truncate(1);
    }
    if !errors.is_empty() {
        return Err(Errors::new(errors, &model.sources));
    }
    Ok(System { model, graph: lowering.graph, derivatives, inits, outputs, stop, objective, watched })
}

/// The refusal of a model whose algebra has passed its limits.
pub fn too_large(span: impl Into<Option<Span>>) -> Diagnostic {
    use limits::{ALGEBRA, AVERAGE, RANK, TERMS};
    Diagnostic::new(span, "the expansion of this model is too large").help(format!(
        "the limits are {TERMS} terms in a product, {AVERAGE} factors in an average and {ALGEBRA} in all, and {RANK} indices at once"
    ))
}

impl<'m> Lowering<'m> {
    pub(crate) fn new(model: &'m Model) -> Self {
        Self {
            model,
            graph: Graph::new(model.sizes.iter().map(|size| size.value).collect()),
            values: HashMap::new(),
            is_averaged: false,
            floors: Floors::None,
            squares: MeanSquares::new(model),
            branches: KnownBranches::default(),
            has_diff: model.expressions().flat_map(Expr::parts).any(|part| matches!(part.form, Form::Diff(..))),
            joined_deltas: HashSet::new(),
            open: HashSet::new(),
            averages: HashMap::new(),
            not_fields: HashMap::new(),
            degree: 0,
            tilts: HashMap::new(),
            drawing: (0, 0),
            inverses: HashMap::new(),
            linear_systems: 0,
            tensors_shown: 0,
            is_summed: false,
            summed_definitions: brackets::summed_definitions(model),
        }
    }

    pub(crate) fn variable(&self, index: usize) -> Var {
        Var::named(index, self.model.indices[index].size)
    }

    pub(crate) fn variables(&self, head: &Head) -> Vec<Var> {
        head.indices.iter().map(|&index| self.variable(index)).collect()
    }

    pub(crate) fn index(&self, subscript: Subscript) -> Index {
        match subscript {
            Subscript::Index(index) => self.variable(index).into(),
            Subscript::Fixed(component) => Index::Fixed(component),
        }
    }

    pub(crate) fn graph_symmetry(&self, tensor: usize) -> Vec<Permutation> {
        let tensor = &self.model.tensors[tensor];
        let rank = tensor.head.indices.len();
        tensor.symmetric.then(|| (0..rank).map(|position| (position + rank / 2) % rank).collect()).into_iter().collect()
    }

    /// A leaf with the shape and the symmetry of one of the model's tensors.
    pub(crate) fn leaf_like(&mut self, tensor: usize, leaf: Leaf) -> NodeId {
        let shape = self.model.ranges(&self.model.tensors[tensor].head);
        self.graph.intern(Tensor { node: Node::Leaf(leaf), shape, symmetry: self.graph_symmetry(tensor) })
    }

    pub(crate) fn tensor_leaf(&mut self, tensor: usize) -> NodeId {
        let leaf = if self.model.tensors[tensor].constant { Leaf::Constant(tensor) } else { Leaf::State(tensor) };
        self.leaf_like(tensor, leaf)
    }

    pub(crate) fn root(
        &mut self,
        head: &Head,
        value: &Expr,
        symmetry: Vec<Permutation>,
        floors: Floors,
    ) -> Lowered<NodeId> {
        let lowered = self.with_floors(floors, |own| own.expression(value))?;
        self.close_root(head, &lowered, value.span, symmetry)
    }

    /// Says which term of a derived equation an error comes from, since the user has not seen it.
    pub(crate) fn in_derived(&mut self, line: &Equation, error: Diagnostic) -> Diagnostic {
        if self.graph.exhausted() {
            return error;
        }
        let mut part = &line.value;
        while let Form::Sum(inner) | Form::Product(inner) = &part.form
            && let Some((_, faulty)) = inner.iter().find(|(_, own)| self.expression(own).is_err())
        {
            part = faulty;
        }
        let (state, term) = (self.model.show(&line.head), eq::show_expr(self.model, part));
        Diagnostic { message: format!("the rule gives `d {state}` the term `{term}`: {}", error.message), ..error }
    }

    pub(crate) fn close_root(
        &mut self,
        head: &Head,
        value: &Poly,
        span: Span,
        symmetry: Vec<Permutation>,
    ) -> Lowered<NodeId> {
        self.require_finite(value, span)?;
        let variables = self.variables(head);
        let sealed = self.graph.seal(value);
        if !self.graph.has_symmetry(&sealed, &variables, &symmetry) {
            let unsymmetrised = self.graph.view(value, &variables, Vec::new());
            self.require_symmetric(unsymmetrised, head, span)?;
        }
        if self.graph.exhausted() {
            return Err(too_large(span));
        }
        Ok(self.graph.view(value, &variables, symmetry))
    }

    pub(crate) fn require_finite(&self, value: &Poly, span: Span) -> Lowered<()> {
        if self.graph.poly_depends(value).contains(Depends::DIMENSION) {
            let error = Diagnostic::new(span, "this depends on `N`, but the equations are those of infinite N");
            return Err(error.help("`N` belongs in an `update` and the `let`s that it reads, or inside `limit(…)`"));
        }
        Ok(())
    }

    /// A symbol at the given indices.
    pub(crate) fn symbol(&mut self, symbol: Symbol, args: &[Index], used_at: Span) -> Lowered<Poly> {
        let value = self.value(symbol, used_at)?;
        let own = self.variables(self.model.head(symbol));
        Ok(self.graph.rename(&value, Index::replacing(&own, args)))
    }

    pub(crate) fn value(&mut self, symbol: Symbol, used_at: Span) -> Lowered<Poly> {
        let has_deltas = self.is_averaged
            && matches!(symbol, Symbol::Definition(at)
                if self.branches.of_definition(self.model, at).differentiated > Some(Roughness::Smooth));
        let reading = Reading { symbol, has_deltas, floors: self.floors_of(symbol) };
        if let Some(known) = self.values.get(&reading) {
            return known.clone();
        }
        let head = self.model.head(symbol);
        // A `let` is met again inside a `solve` that it leads to. The checker has refused other cycles of them.
        let is_let = matches!(symbol, Symbol::Definition(at) if self.model.definitions[at].role != Role::Solve);
        if !is_let && !self.open.insert(symbol) {
            let error = Diagnostic::new(used_at, format!("`{}` is defined in terms of itself", head.name));
            return Err(error.related(head.span, "defined here"));
        }
        let value = deep(|| self.with_floors(reading.floors, |own| own.find_value(symbol, &own.variables(head))));
        self.open.remove(&symbol);
        self.values.insert(reading, value.clone());
        value
    }

    pub(crate) fn find_value(&mut self, symbol: Symbol, variables: &[Var]) -> Lowered<Poly> {
        let head = self.model.head(symbol);
        let shape = variables.iter().map(|variable| variable.size).collect_vec();
        let node = match symbol {
            Symbol::Size(size) => self.graph.size(size).node,
            Symbol::Tensor(tensor) => self.tensor_leaf(tensor),
            Symbol::Family(family) => self.graph.leaf(Leaf::Vector(0, family), &shape),
            Symbol::Noise(noise) => self.graph.leaf(Leaf::Noise(noise), &shape),
            Symbol::Parameter(parameter) => {
                let default = &self.model.parameters[parameter].value;
                let mut value = self.graph.scalar(Leaf::Parameter(parameter));
                if default.constant().is_none() {
                    let choices = [self.graph.scalar(Leaf::IsSet(parameter)), value, self.expression(default)?];
                    value = self.graph.function(Function::Select, &choices);
                }
                self.graph.seal(&value).node
            }
            Symbol::Definition(at) if self.model.definitions[at].role == Role::Solve => self.solve(at)?,
            Symbol::Definition(at) => {
                let outer = std::mem::replace(&mut self.is_summed, self.summed_definitions.contains(&at));
                let value = self.expression(&self.model.definitions[at].value);
                self.is_summed = outer;
                return Ok(self.share(&value?, &head.name, variables));
            }
            Symbol::Activation(_) => unreachable!("the checker refuses an activation that is not applied"),
        };
        let tensor = Ref::new(node, variables);
        self.graph.name(&tensor, &head.name, variables);
        Ok(self.graph.poly(Poly::from(tensor).terms))
    }

    /// A definition's value as its uses get it: sums are sealed, and carry the user's name.
    pub(crate) fn share(&mut self, value: &Poly, name: &str, variables: &[Var]) -> Poly {
        let shared = self.graph.compress(value);
        if !self.graph.poly_depends(&shared).contains(Depends::SLOTS) && shared.terms.len() == 1 {
            let tensor = self.graph.seal(&shared);
            if self.graph.as_leaf(&tensor).is_none_or(|leaf| matches!(leaf, Leaf::Field(_))) {
                self.graph.name(&tensor, name, variables);
            }
        }
        shared
    }
}
