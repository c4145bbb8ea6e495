//! A graph as lines of formulas: a tensor that is shared or named gets a line of its own.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::{Function, patterns};
use num_traits::Signed;

use super::formula::{Formula, Line, is_decimal};
use crate::{
    Errors, Model, System, deep,
    graph::{Depends, Graph, Index, Leaf, LinearSolve, Node, NodeId, Operation, Ref, Rewrite, Term, Var, integer},
    interpreter::component_of,
    lower::too_large,
    reduce::{pattern_name, reduce},
    tree::{Definition, Role, Symbol},
};

/// A tensor that is nested deeper than this gets a line of its own.
const INLINE_DEPTH: usize = 6;

/// The name that each index variable goes by.
type Scope = Vec<(Var, String)>;

/// What a listing is for.
#[derive(Clone, Copy)]
pub struct Style {
    /// A tensor that is wider than this gets a line of its own.
    pub inline_width: usize,
    /// Whether a parameter that follows an expression gets a line.
    pub states_parameters: bool,
    /// Whether it must run: then the site-symmetric form has its guards and its starting values.
    pub runs: bool,
}

pub struct Listing<'a> {
    model: &'a Model,
    style: Style,
    is_reduced: bool,
    graph: Graph,
    pub lines: Vec<Line>,
    /// The index names that the model does not declare, with their sizes.
    pub new_indices: IndexMap<String, usize>,
    /// The activations that the lines apply.
    pub applied: HashSet<usize>,
    uses: HashMap<NodeId, usize>,
    /// Each tensor that has a line, with the order in which the line takes its indices.
    defined: HashMap<NodeId, (String, Vec<usize>)>,
    taken: HashSet<String>,
    temporaries: usize,
    depth: usize,
}

impl System<'_> {
    /// The outputs and the equations of motion, with all that they need.
    pub(super) fn listing(
        &self,
        site_symmetric: bool,
        style: Style,
        kept: impl Fn(usize) -> bool,
    ) -> Result<Listing<'_>, Errors> {
        let (model, mut graph, mut roots) = (self.model, self.graph.clone(), self.roots());
        if site_symmetric {
            self.require_site_symmetry()?;
            (graph, roots) = reduce(&graph, &roots, style.runs);
        }
        let mut heads = self.outputs.iter().map(|output| ("output", output.0)).collect_vec();
        heads.extend(model.tensors.iter().filter_map(|tensor| Some(("d", &tensor.derivative.as_ref()?.head))));
        let mut roots_shown = [roots.outputs, roots.rhs].concat();
        if site_symmetric && style.runs {
            heads.extend(self.tensor_order().into_iter().map(|tensor| ("init", &model.tensors[tensor].head)));
            roots_shown.extend(roots.inits.concat());
        }
        let mut listing =
            Listing { is_reduced: site_symmetric, ..Listing::new(model, &graph, &roots_shown, style, kept) };
        let lines = heads.into_iter().flat_map(|(keyword, head)| match site_symmetric {
            true => patterns(head.indices.len())
                .iter()
                .map(|pattern| (keyword, pattern_name(&head.name, pattern), &[][..]))
                .collect(),
            false => vec![(keyword, head.name.clone(), &head.indices[..])],
        });
        let lines = lines.collect_vec();
        listing.taken.extend(lines.iter().map(|line| line.1.clone()));
        lines
            .into_iter()
            .zip(roots_shown)
            .for_each(|((keyword, name, indices), root)| listing.root(keyword, name, indices, root));
        if listing.graph.exhausted() { Err(Errors::new(vec![too_large(None)], &model.sources)) } else { Ok(listing) }
    }
}

impl<'a> Listing<'a> {
    /// An empty listing of `roots`, which will not use the names of outputs or of the `kept` definitions.
    pub fn new(model: &'a Model, graph: &Graph, roots: &[NodeId], style: Style, kept: impl Fn(usize) -> bool) -> Self {
        let is_reserved = |(at, own): &(usize, &Definition)| kept(*at) || own.role == Role::Output;
        let reserved = model.definitions.iter().enumerate().filter(is_reserved);
        let heads = model.declared().chain(reserved.map(|(_, definition)| &definition.head));
        Self {
            model,
            uses: graph.reachable(roots).into_iter().flat_map(|node| graph.node(node).children()).counts(),
            graph: graph.clone(),
            lines: Vec::new(),
            new_indices: IndexMap::new(),
            applied: HashSet::new(),
            style,
            is_reduced: false,
            defined: HashMap::new(),
            taken: heads.map(|head| head.name.clone()).collect(),
            temporaries: 0,
            depth: 0,
        }
    }

    /// Adds the line for a root, after the lines that it needs.
    fn root(&mut self, keyword: &'static str, name: String, indices: &[usize], root: NodeId) {
        let subscripts = indices.iter().map(|&index| self.model.indices[index].name.clone()).collect_vec();
        let scope = self.graph.formals(root).into_iter().zip(subscripts.clone()).collect();
        let inner = self.graph.through_views(&self.graph.whole(root));
        let is_own =
            self.uses.get(&inner.node).is_none_or(|&uses| uses == 1) && !self.defined.contains_key(&inner.node);
        let value = if is_own { self.definition(&inner, &scope) } else { self.tensor(&inner, &scope) };
        self.lines.push(Line::Value { keyword, left: Formula::Symbol { name, subscripts }, value });
    }

    /// Gives each variable the first name of its size that the scope has not used.
    pub fn extended(&mut self, scope: &Scope, variables: &[Var]) -> (Scope, Vec<String>) {
        let mut scope = scope.clone();
        let mut names = Vec::new();
        for &variable in variables {
            let declared =
                self.model.indices.iter().filter(|index| index.size == variable.size).map(|index| index.name.clone());
            let stem = declared.clone().next().unwrap_or_default();
            let is_free = |name: &String| {
                let is_declared = self.model.indices.iter().any(|index| index.name == *name);
                !is_declared && self.new_indices.get(name).is_none_or(|&size| size == variable.size)
            };
            let invented = (1..).map(|number| format!("{stem}{number}")).filter(is_free);
            let name = declared
                .chain(invented)
                .find(|name| scope.iter().all(|used| used.1 != *name))
                .expect("there is no last name");
            if is_free(&name) {
                self.new_indices.insert(name.clone(), variable.size);
            }
            scope.push((variable, name.clone()));
            names.push(name);
        }
        (scope, names)
    }

    fn subscripts(args: &[Index], scope: &Scope) -> Vec<String> {
        let name = |arg: &Index| match arg {
            Index::Fixed(site) => (site + 1).to_string(),
            Index::Var(variable) => scope.iter().rfind(|known| known.0 == *variable).expect("it is in scope").1.clone(),
        };
        args.iter().map(name).collect()
    }

    fn tensor(&mut self, tensor: &Ref, scope: &Scope) -> Formula {
        let node = tensor.node;
        let is_named = self.graph.names.get(&node).is_some_and(|(name, _)| !self.taken.contains(name));
        let is_shared = self.uses.get(&node).is_none_or(|&uses| uses > 1) || self.depth > INLINE_DEPTH;
        let has_line = match self.graph.node(node) {
            _ if self.defined.contains_key(&node) => true,
            _ if self.parameter(node).is_some() || self.graph.number(node).is_some() => false,
            Node::Leaf(_) => false,
            Node::Solve(..) => true,
            // Such as K − 1, which is clearer than any name.
            definition @ Node::Sum(_)
                if self.graph.depends(node) == Depends::SIZES && definition.children().len() == 1 && !is_named =>
            {
                false
            }
            _ if self.graph.depends(node).intersects(Depends::RANDOM | Depends::DRAWS) => false,
            _ => is_named || is_shared,
        };
        if !has_line {
            self.depth += 1;
            let formula = deep(|| self.definition(tensor, scope));
            self.depth -= 1;
            if formula.width() <= self.style.inline_width || matches!(self.graph.node(node), Node::Leaf(_)) {
                return formula;
            }
        }
        if !self.defined.contains_key(&node) {
            let depth = std::mem::take(&mut self.depth);
            deep(|| self.define(node));
            self.depth = depth;
        }
        self.defined_symbol(tensor, scope)
    }

    fn defined_symbol(&self, tensor: &Ref, scope: &Scope) -> Formula {
        let (name, order) = &self.defined[&tensor.node];
        Formula::Symbol {
            name: name.clone(),
            subscripts: Self::subscripts(&order.iter().map(|&at| tensor.args[at]).collect_vec(), scope),
        }
    }

    fn choose_name(&mut self, node: NodeId) -> (String, Vec<usize>) {
        if let Some(own) = self.graph.names.get(&node).filter(|(name, _)| self.taken.insert(name.clone())) {
            return own.clone();
        }
        loop {
            self.temporaries += 1;
            let name = format!("t{}", self.temporaries);
            if self.model.definitions.iter().all(|definition| definition.head.name != name)
                && self.taken.insert(name.clone())
            {
                return (name, (0..self.graph.tensor(node).shape.len()).collect());
            }
        }
    }

    /// Names for a tensor's own indices, in the order that the user gave them.
    fn own_scope(&mut self, node: NodeId) -> Scope {
        let formals = self.graph.formals(node);
        let order =
            self.graph.names.get(&node).map_or_else(|| (0..formals.len()).collect(), |(_, order)| order.clone());
        self.extended(&Vec::new(), &order.iter().map(|&at| formals[at]).collect_vec()).0
    }

    fn define(&mut self, node: NodeId) {
        let line = match self.graph.node(node).clone() {
            Node::Solve(solve, _) => self.linear_system(&solve),
            _ => {
                let (whole, scope) = (self.graph.whole(node), self.own_scope(node));
                let value = self.definition(&whole, &scope);
                let name = self.choose_name(node);
                self.defined.insert(node, name);
                Line::Value { keyword: "let", left: self.defined_symbol(&whole, &scope), value }
            }
        };
        self.lines.push(line);
    }

    /// The linear map is shown as it acts on the solution itself.
    fn linear_system(&mut self, solve: &Rc<LinearSolve>) -> Line {
        let parts = (0..solve.probes.len()).map(|part| self.graph.solution(solve.clone(), part)).collect_vec();
        let batch = self.graph.tensor(parts[0]).shape[self.graph.tensor(solve.probes[0]).shape.len()..].to_vec();
        let batch = self.graph.fresh_like(&batch);
        let mut rewrite = Rewrite::default();
        for (&part, &probe) in parts.iter().zip(&solve.probes) {
            let name = self.choose_name(part);
            self.defined.insert(part, name);
            rewrite.replacements.insert(probe, Ref::new(part, &[self.graph.formals(probe), batch.clone()].concat()));
        }
        let images = solve.images.iter().map(|&image| {
            let whole = self.graph.whole(image);
            let applied = rewrite.fill_probes(&mut self.graph, whole.into());
            self.graph.seal(&applied)
        });
        let images = images.collect_vec();
        for (old, new) in &rewrite.replacements {
            let uses = [old, &new.node].map(|node| self.uses.get(node).copied().unwrap_or(1));
            self.uses.insert(new.node, uses[0].max(uses[1]));
        }
        let (mut unknowns, mut equations) = (Vec::new(), Vec::new());
        for ((part, image), &source) in parts.into_iter().zip(images).zip(&solve.sources) {
            let (whole, scope) = (self.graph.whole(part), self.own_scope(part));
            let image = image.renamed(Index::replacing(&batch, &whole.args[whole.args.len() - batch.len()..]));
            unknowns.push(self.defined_symbol(&whole, &scope));
            equations.push([self.definition(&image, &scope), self.definition(&self.graph.whole(source), &scope)]);
        }
        Line::Solve { unknowns, equations }
    }

    /// The parameter that a node stands for, if it is one that follows an expression unless set.
    fn parameter(&self, node: NodeId) -> Option<usize> {
        let Node::Apply(Operation::Function(Function::Select), parts) = self.graph.node(node) else { return None };
        match [0, 1].map(|part| self.graph.as_leaf(&parts[part])) {
            [Some(Leaf::IsSet(parameter)), Some(Leaf::Parameter(own))] if own == parameter => Some(parameter),
            _ => None,
        }
    }

    fn definition(&mut self, tensor: &Ref, scope: &Scope) -> Formula {
        if let Some(parameter) = self.parameter(tensor.node) {
            let left = Formula::name(&self.model.parameters[parameter].head.name);
            let is_stated =
                self.lines.iter().any(|line| matches!(line, Line::Value { left: known, .. } if *known == left));
            if self.style.states_parameters && !is_stated {
                let expression = self.graph.node(tensor.node).refs()[2].clone();
                let value = self.tensor(&expression, &Vec::new());
                self.lines.push(Line::Value { keyword: "param", left: left.clone(), value });
            }
            return left;
        }
        match self.graph.node(tensor.node).clone() {
            Node::Leaf(Leaf::State(own) | Leaf::Constant(own)) if self.is_reduced => {
                let head = &self.model.tensors[own].head;
                let position = component_of(tensor, &[], &[]).pop().unwrap_or(0);
                Formula::name(pattern_name(&head.name, &patterns(head.indices.len())[position]))
            }
            Node::Leaf(leaf) => self.leaf(leaf, Self::subscripts(&tensor.args, scope)),
            Node::View(inner) => self.tensor(&inner.at(&tensor.args), scope),
            Node::Sum(terms) => {
                let mut term = |term: &Term| {
                    let (opened, dummies) = self.graph.open(term);
                    let (scope, names) = self.extended(scope, &dummies);
                    self.term(&opened.renamed(Index::binding(&tensor.args)), &dummies, names, &scope)
                };
                Formula::sum(terms.iter().map(&mut term).collect())
            }
            Node::Apply(operation, arguments) => self.operation(
                operation,
                &arguments.iter().map(|argument| argument.at(&tensor.args)).collect_vec(),
                scope,
            ),
            Node::Solve(..) => self.tensor(tensor, scope),
        }
    }

    /// An opened term, and whether it is negative.
    pub fn term(&mut self, term: &Term, dummies: &[Var], names: Vec<String>, scope: &Scope) -> (bool, Formula) {
        let magnitude = term.coefficient.abs();
        let mut outside = if is_decimal(&magnitude) {
            [vec![Formula::Number(magnitude)], Vec::new()]
        } else {
            [magnitude.numer(), magnitude.denom()].map(|part| vec![Formula::Number(part.clone().into())])
        };
        let mut inside = [Vec::new(), Vec::new()];
        for factor in &term.factors {
            let base = self.tensor(&factor.tensor, scope);
            let power = Formula::integer(factor.power.abs().into());
            let shown = if factor.power.abs() == 1 { base } else { Formula::Power(base.into(), power.into()) };
            let side = if dummies.iter().any(|&dummy| factor.mentions(dummy)) { &mut inside } else { &mut outside };
            side[usize::from(factor.power < 0)].push(shown);
        }
        let ([mut above, below], [summed_above, summed_below]) = (outside, inside);
        if !names.is_empty() {
            above.push(Formula::SumOver(names, Formula::fraction(summed_above, summed_below).into()));
        }
        (term.coefficient.is_negative(), Formula::fraction(above, below))
    }

    fn leaf(&self, leaf: Leaf, subscripts: Vec<String>) -> Formula {
        let symbol =
            |symbol| Formula::Symbol { name: self.model.head(symbol).name.clone(), subscripts: subscripts.clone() };
        let of_indices = |name| Formula::call(name, subscripts.iter().map(Formula::name).collect());
        match leaf {
            Leaf::Size(size) => symbol(Symbol::Size(size)),
            Leaf::Parameter(parameter) => symbol(Symbol::Parameter(parameter)),
            Leaf::State(tensor) | Leaf::Constant(tensor) => symbol(Symbol::Tensor(tensor)),
            Leaf::Vector(_, family) => symbol(Symbol::Family(family)),
            Leaf::Noise(noise) => symbol(Symbol::Noise(noise)),
            Leaf::Pi => Formula::name("pi"),
            Leaf::Time => Formula::name("alpha"),
            Leaf::Dimension => Formula::name("N"),
            Leaf::Input(_) => Formula::name("xi"),
            Leaf::Identity(..) => Formula::name("identity"),
            Leaf::Kron => of_indices("kron"),
            Leaf::Position => of_indices("pos"),
            Leaf::InputNorm => Formula::call("dot", vec![Formula::name("xi"); 2]),
            Leaf::Field(family) => {
                let is_this = |node: &NodeId| *self.graph.node(*node) == Node::Leaf(leaf);
                match self.graph.names.iter().find(|(node, _)| is_this(node)) {
                    Some((_, (name, order))) => Formula::Symbol {
                        name: name.clone(),
                        subscripts: order.iter().map(|&at| subscripts[at].clone()).collect(),
                    },
                    None => Formula::call("dot", vec![symbol(Symbol::Family(family)), Formula::name("xi")]),
                }
            }
            Leaf::Draw { distribution, .. } => Formula::call(
                &format!("{distribution:?}").to_lowercase(),
                vec![Formula::integer(0), Formula::integer(1)],
            ),
            // A derivative goes through a parameter's expression, which a printed model always follows.
            Leaf::IsSet(_) => Formula::integer(0),
            Leaf::Direction(_) | Leaf::Weight(_) | Leaf::Probe { .. } => Formula::name("…"),
        }
    }

    fn operation(&mut self, operation: Operation, arguments: &[Ref], scope: &Scope) -> Formula {
        let function = match operation {
            Operation::Function(Function::Less | Function::LessOrEqual) | Operation::Gate => {
                let condition = self.comparison(operation, arguments, scope);
                return Formula::call("if", vec![condition, Formula::integer(1), Formula::integer(0)]);
            }
            Operation::Function(Function::Select) => {
                let condition = self.condition(&arguments[0], scope);
                return Formula::call(
                    "if",
                    vec![condition, self.tensor(&arguments[1], scope), self.tensor(&arguments[2], scope)],
                );
            }
            Operation::Activation { activation, order } => {
                self.applied.insert(activation);
                let name = self.model.activations[activation].head.name.clone();
                return Formula::Activation { name, order, argument: self.tensor(&arguments[0], scope).into() };
            }
            Operation::ArcsineSlope => return self.tensor(&arguments[0], scope),
            Operation::Function(function) => function,
        };
        let mut shown = arguments.iter().map(|argument| self.tensor(argument, scope)).collect_vec();
        match function {
            Function::InverseSqrt => Formula::fraction(Vec::new(), vec![Formula::call("sqrt", shown)]),
            Function::Divide => Formula::fraction(vec![shown.remove(0)], shown),
            Function::Power => Formula::Power(shown.remove(0).into(), shown.remove(0).into()),
            _ => super::written::call(function, shown),
        }
    }

    fn comparison(&mut self, operation: Operation, arguments: &[Ref], scope: &Scope) -> Formula {
        let symbol = match operation {
            Operation::Gate => return self.condition(&arguments[0], scope),
            Operation::Function(Function::Less) => "<",
            _ => "<=",
        };
        Formula::Infix(symbol, [0, 1].map(|side| self.tensor(&arguments[side], scope)).into())
    }

    /// A truth value as the condition that it came from.
    fn condition(&mut self, truth: &Ref, scope: &Scope) -> Formula {
        let truth = self.graph.through_views(truth);
        let definition = self.graph.node(truth.node).clone();
        let parts = definition.refs().into_iter().map(|part| part.at(&truth.args)).collect_vec();
        let is = |position: usize, value: i64| self.graph.number(parts[position].node) == Some(integer(value));
        let (word, sides) = match &definition {
            Node::Apply(operation @ Operation::Function(Function::Less | Function::LessOrEqual), _) => {
                return self.comparison(*operation, &parts, scope);
            }
            Node::Sum(terms) if terms.len() == 2 && parts.len() == 1 => {
                return Formula::Not(self.condition(&parts[0], scope).into());
            }
            Node::Apply(Operation::Function(Function::Select), _) if is(2, 0) => ("and", [0, 1]),
            Node::Apply(Operation::Function(Function::Select), _) if is(1, 1) => ("or", [0, 2]),
            _ => return Formula::Infix("<", [Formula::integer(0), self.tensor(&truth, scope)].into()),
        };
        Formula::Infix(word, sides.map(|side| deep(|| self.condition(&parts[side], scope))).into())
    }
}
