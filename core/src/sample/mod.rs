//! Any value of a model, at finite N and for one example, as tables of plain numbers.
//!
//! The fields, the noises, ξ·ξ and N become further states. A vector or an operator becomes its
//! coefficients on the declared vectors, the input and the identity. No limit is taken, so this is
//! what `simulate` runs and what `verify` evaluates.

pub mod rule;

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, components};

use crate::{
    language::{
        Errors, Span,
        tree::{Equation, Expr, Form, Head, Model, Subscript, Tensor},
    },
    lower::{Lowered, Lowering, System, too_large},
    pipeline::{Compiled, Options, compile_routines},
    rational::{Rational, integer},
    tensor::{
        Graph, Leaf, Node, NodeId, Operation, Poly, Ref, Rewrite,
        interpreter::{Interpreter, Number},
        survey::{Coverage, Sizing, Survey},
    },
};

/// One factor of what a coefficient multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    /// The vectors of a family, whose indices follow the value's own.
    Family(usize),
    /// The input.
    Input,
    /// The unit operator.
    Identity,
}

/// The coefficients of one product of families.
#[derive(Clone, Debug)]
pub struct Part {
    /// Nothing for a scalar, one factor for a vector, and two or the identity for an operator.
    pub basis: Vec<Basis>,
    /// The extent of each index.
    pub shape: Vec<usize>,
    pub(crate) head: Head,
    pub(crate) node: NodeId,
}

/// One value. A part that it does not have is zero.
#[derive(Clone, Debug)]
pub struct Table {
    /// Each with a basis of its own.
    pub parts: Vec<Part>,
}

/// What tables are functions of.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// α.
    Time,
    /// The value of a parameter.
    Parameter(&'a str),
    /// 1 if a parameter does not follow its expression.
    IsSet(&'a str),
    /// A state, a constant, or a part of the example.
    Tensor(&'a str),
}

/// Some values of one model.
#[derive(Clone)]
pub struct Tables {
    /// The model, with the example's states after its own.
    pub(crate) model: Model,
    pub(crate) graph: Graph,
    /// In the order in which they were asked for.
    pub tables: Vec<Table>,
    zeros: Vec<NodeId>,
}

/// What stands in some averages.
pub struct Integrands {
    /// One for each average.
    pub tables: Tables,
    /// The argument of each step and δ that is a state.
    pub arguments: Tables,
    /// Which derivative of ReLU each of those is.
    pub orders: Vec<usize>,
    /// Whether a second `diff` has made a product of δs.
    pub multiplies_deltas: bool,
}

/// What the tensors of a graph have become, as they are made explicit.
#[derive(Default)]
struct Explicit {
    rewrite: Rewrite,
    /// If ReLU's steps and δs are to be further states: which derivative each is, and its argument.
    given: Option<Vec<(usize, NodeId)>>,
}

impl Table {
    fn of_field(graph: &Graph, node: NodeId) -> Self {
        let head = Head { name: String::new(), span: Span::default(), indices: Vec::new() };
        Self { parts: vec![Part { basis: Vec::new(), shape: graph.dimensions(node), head, node }] }
    }
}

impl Model {
    /// The states that one example adds: the field of each family, a standard draw for each noise, ξ·ξ and N.
    pub(crate) fn example_heads(&self) -> Vec<Head> {
        let field = |head: &Head| Head { name: format!("dot({}, xi)", head.name), ..head.clone() };
        let scalar = |name: &str| Head { name: name.to_owned(), span: Span::default(), indices: Vec::new() };
        (self.families.iter().map(|family| field(&family.head)))
            .chain(self.noises.iter().map(|noise| noise.head.clone()))
            .chain(["dot(xi, xi)", "N"].map(scalar))
            .collect()
    }
}

impl Tables {
    /// Lowers some values of a model.
    pub fn new(own: &Model, values: &[Equation]) -> Result<Self, Errors> {
        Self::of(own, &mut Explicit::default(), |lowering, explicit| {
            values.iter().map(|value| lowering.table(value, own.tensors.len(), explicit)).collect()
        })
    }

    /// The same for what stands in averages. A δ has no value, so if there is one, all steps and δs of ReLU are states
    /// after the example's.
    pub fn integrands(own: &Model, values: &[Equation]) -> Result<Integrands, Errors> {
        let (explicit, mut multiplies_deltas) = (&mut Explicit::default(), false);
        let tables = Self::of(own, explicit, |lowering, explicit| {
            lowering.is_averaged = true;
            let lowered = values.iter().filter_map(|value| lowering.expression(&value.value).ok()).collect_vec();
            let nodes = lowering.graph.reachable(&lowered.iter().flat_map(Poly::nodes).collect_vec());
            multiplies_deltas = nodes.iter().any(|node| lowering.joined_deltas.contains(node));
            let mut units = nodes.into_iter().filter_map(|node| lowering.as_activation(&lowering.graph.whole(node)));
            explicit.given = units.any(|unit| lowering.is_relu(unit.0) && unit.1 > 1).then(Vec::new);
            values.iter().map(|value| lowering.table(value, own.tensors.len(), explicit)).collect()
        })?;
        let given = explicit.given.iter().flatten();
        let (orders, arguments) = given.map(|&(order, field)| (order, Table::of_field(&tables.graph, field))).unzip();
        Ok(Integrands { arguments: Self { tables: arguments, ..tables.clone() }, tables, orders, multiplies_deltas })
    }

    /// The same, with sizes that are large enough for no `kron` of a fixed component to vanish.
    pub fn for_all_sizes(own: &Model, values: &[Equation]) -> Result<Self, Errors> {
        let parts = own.expressions().chain(values.iter().map(|own| &own.value)).flat_map(Expr::parts);
        let mut model = own.clone();
        for part in parts.filter(|part| matches!(part.form, Form::Kron(..))) {
            if let [Subscript::Index(index), Subscript::Fixed(at)] | [Subscript::Fixed(at), Subscript::Index(index)] =
                part.subscripts()[..]
            {
                let size = &mut model.sizes[own.indices[index].size];
                size.value = size.value.max(at + 1);
            }
        }
        Self::new(&model, values)
    }

    /// The sizes that one of the tables can tell apart, as far as an evaluation takes at most `budget` operations.
    /// `distinct` is from [`Model::distinct_indices`].
    pub fn coverage(&self, table: usize, distinct: usize, budget: f64) -> Coverage {
        self.survey(table).coverage(distinct, None, budget)
    }

    /// About how many operations one of the tables takes at some sizes, with its linear systems.
    pub fn work_at(&self, table: usize, sizes: &[usize]) -> f64 {
        self.survey(table).work(sizes)
    }

    fn survey(&self, table: usize) -> Survey<'_> {
        Survey::new(&self.graph, &self.tables[table].parts.iter().map(|part| part.node).collect_vec())
    }

    /// The fields at whose zeros the integrands of some averages have a kink or a jump.
    pub fn kinks(own: &Model, averages: &[Equation]) -> Result<Self, Errors> {
        Self::of(own, &mut Explicit::default(), |lowering, explicit| {
            // The same averages are lowered for their values, which is where an error is told.
            averages.iter().for_each(|average| drop(lowering.expression(&average.value)));
            let units = lowering.graph.nodes().filter_map(|node| lowering.as_activation(&lowering.graph.whole(node)));
            let fields = units.filter(|unit| lowering.is_relu(unit.0)).map(|unit| unit.2.node);
            let fields = fields.filter(|field| !lowering.not_fields.contains_key(field)).unique().collect_vec();
            let table = |field: NodeId| {
                lowering.make_explicit(field, own.tensors.len(), explicit, Span::default())?;
                let node = explicit.rewrite.exact(&mut lowering.graph, field);
                Ok(Table::of_field(&lowering.graph, node))
            };
            fields.into_iter().map(table).collect()
        })
    }

    fn of(
        own: &Model,
        explicit: &mut Explicit,
        tables: impl FnOnce(&mut Lowering, &mut Explicit) -> Vec<Lowered<Table>>,
    ) -> Result<Self, Errors> {
        let mut model = own.clone();
        model.tensors.extend(own.example_heads().into_iter().map(Tensor::plain));
        model.tensors.iter_mut().for_each(|tensor| (tensor.derivative, tensor.init) = (None, None));
        let mut lowering = Lowering::new(&model);
        let (tables, errors): (Vec<_>, Vec<_>) = tables(&mut lowering, explicit).into_iter().partition_result();
        if !errors.is_empty() {
            return Err(Errors::new(errors, &model.sources));
        }
        let zero = |(number, tensor): (usize, &Tensor)| {
            lowering.graph.view(&Poly::default(), &lowering.variables(&tensor.head), lowering.graph_symmetry(number))
        };
        let mut zeros = model.tensors.iter().enumerate().map(zero).collect_vec();
        let mut graph = lowering.graph;
        for (number, &(_, field)) in explicit.given.iter().flatten().enumerate() {
            let indices = graph.tensor(field).shape.iter().map(|&size| model.new_index(size)).collect();
            model.tensors.push(Tensor::plain(Head { name: format!("unit {number}"), span: Span::default(), indices }));
            zeros.push(graph.view(&Poly::default(), &graph.formals(field), Vec::new()));
        }
        Ok(Self { graph, model, tables, zeros })
    }

    /// For each table and each of its parts, all components, with the last index running fastest.
    pub fn values<T: Number>(&self, input: &dyn Fn(Input, &[usize]) -> T) -> Vec<Vec<Vec<T>>> {
        let leaf = |leaf, at: &[usize]| {
            let wanted = match leaf {
                Leaf::Parameter(parameter) => Input::Parameter(&self.model.parameters[parameter].head.name),
                Leaf::IsSet(parameter) => Input::IsSet(&self.model.parameters[parameter].head.name),
                Leaf::State(tensor) | Leaf::Constant(tensor) => Input::Tensor(&self.model.tensors[tensor].head.name),
                _ => Input::Time,
            };
            input(wanted, at)
        };
        let values = self.model.sizes.iter().map(|size| size.posed.unwrap_or(size.value)).collect();
        let sizing = Sizing { values, extents: self.graph.extents.clone() };
        let mut interpreter = Interpreter::at(&self.graph, &sizing, &leaf);
        let mut part = |part: &Part| components(&part.shape).map(|at| interpreter.component(part.node, &at)).collect();
        self.tables.iter().map(|table| table.parts.iter().map(&mut part).collect()).collect()
    }

    /// About how many operations [`Self::values`] takes.
    pub fn work(&self) -> f64 {
        Survey::new(&self.graph, &self.parts().map(|part| part.node).collect_vec()).arithmetic(&self.graph.extents)
    }

    /// The parts of all tables.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.tables.iter().flat_map(|table| &table.parts)
    }

    /// Whether any table depends on a state, a constant or a part of the example.
    pub fn reads(&self, name: &str) -> bool {
        let is_it = |node| match self.graph.node(node) {
            Node::Leaf(Leaf::State(tensor) | Leaf::Constant(tensor)) => self.model.tensors[*tensor].head.name == name,
            _ => false,
        };
        self.graph.reachable(&self.parts().map(|part| part.node).collect_vec()).into_iter().any(is_it)
    }

    /// A program whose outputs are the parts, and whose states are the model's and then the example's.
    pub fn compile(&self) -> Result<Compiled, Errors> {
        let system = System {
            objective: None,
            model: &self.model,
            graph: self.graph.clone(),
            derivatives: vec![None; self.zeros.len()],
            inits: self.zeros.clone(),
            outputs: self.parts().map(|part| (&part.head, part.node)).collect(),
            stop: None,
            watched: Vec::new(),
        };
        compile_routines(&system, &Options::default())
    }
}

impl Lowering<'_> {
    /// The example's states are the model's tensors from `example` on.
    fn table(&mut self, quantity: &Equation, example: usize, explicit: &mut Explicit) -> Lowered<Table> {
        let (model, span) = (self.model, quantity.value.span);
        let value = self.expression(&quantity.value)?;
        let mut parts = Vec::new();
        for (leaves, coefficient) in self.graph.coefficients(&value, &mut HashMap::new()) {
            let leaves = leaves.iter().filter_map(|tensor| Some((self.graph.as_leaf(tensor)?, tensor)));
            let (mut head, mut variables, mut basis) =
                (quantity.head.clone(), self.variables(&quantity.head), Vec::new());
            for (leaf, tensor) in leaves.sorted_by_key(|(leaf, _)| leaf.slots()) {
                variables.extend(tensor.variables());
                basis.push(match leaf {
                    Leaf::Vector(_, family) => {
                        head.indices.extend(&model.families[family].head.indices);
                        Basis::Family(family)
                    }
                    Leaf::Input(_) => Basis::Input,
                    _ => Basis::Identity,
                });
            }
            let node = self.graph.view(&coefficient, &variables, Vec::new());
            self.make_explicit(node, example, explicit, span)?;
            parts.push(Part {
                basis,
                shape: model.shape(&head),
                head,
                node: explicit.rewrite.exact(&mut self.graph, node),
            });
        }
        if self.graph.exhausted() { Err(too_large(span)) } else { Ok(Table { parts }) }
    }

    /// Puts the example's states in the place of what is random, and functions in that of activations.
    fn make_explicit(&mut self, root: NodeId, example: usize, explicit: &mut Explicit, span: Span) -> Lowered<()> {
        let Explicit { rewrite: explicit, given } = explicit;
        let (noises, last) = (example + self.model.families.len(), self.model.tensors.len() - 1);
        for node in self.graph.reachable(&[root]) {
            let definition = self.graph.node(node).clone();
            let mut state = |tensor: usize| {
                let leaf = self.tensor_leaf(tensor);
                Poly::from(self.graph.whole(leaf))
            };
            let value = match definition {
                _ if explicit.replacements.contains_key(&node) => continue,
                Node::Leaf(Leaf::Field(family)) => state(example + family),
                Node::Leaf(Leaf::InputNorm) => state(last - 1),
                Node::Leaf(Leaf::Dimension) => state(last),
                Node::Leaf(Leaf::Noise(noise)) => {
                    let draw = state(noises + noise);
                    let argument = self.noise_argument(noise, &self.graph.whole(node).args, span)?;
                    self.explicit_noise(noise, &draw, argument)
                }
                Node::Apply(Operation::Activation { activation, order }, ref field) => {
                    let (is_field, field) = (!self.not_fields.contains_key(&field[0].node), explicit.tensor(&field[0]));
                    match given {
                        _ if !self.is_relu(activation) => self.explicit_erf(order, &field.into()),
                        Some(given) if is_field => self.given_unit(node, order, field, given),
                        _ => self.relu_of_number(order, field.into(), span)?,
                    }
                }
                _ => {
                    explicit.run(&mut self.graph, &[node], |_, poly| poly);
                    continue;
                }
            };
            explicit.replacements.insert(node, self.graph.seal(&value));
        }
        Ok(())
    }

    /// A step or a δ as a new state, and ReLU itself as its argument times a step.
    fn given_unit(&mut self, unit: NodeId, order: usize, field: Ref, given: &mut Vec<(usize, NodeId)>) -> Poly {
        let (field, shape) = (Poly::from(field), self.graph.tensor(unit).shape.clone());
        let state = self.graph.leaf(Leaf::State(self.model.tensors.len() + given.len()), &shape);
        given.push((order.max(1), self.graph.view(&field, &self.graph.formals(unit), Vec::new())));
        let state = Poly::from(self.graph.whole(state));
        if order == 0 { self.graph.multiply(&field, &state) } else { state }
    }

    /// A noise, from a standard Gaussian draw z. One with the chance p is 1 where Φ(z) < p.
    fn explicit_noise(&mut self, noise: usize, draw: &Poly, argument: Poly) -> Poly {
        if self.model.noises[noise].law == macrodyn_program::NoiseLaw::Bernoulli {
            let sides = [self.explicit_erf(0, draw), self.graph.sum([argument.scaled(&integer(2)), Poly::integer(-1)])];
            return self.graph.function(Function::Less, &sides);
        }
        let deviation = self.graph.function(Function::Sqrt, &[argument]);
        self.graph.multiply(&deviation, draw)
    }

    /// g⁽ⁿ⁺²⁾(u) = −u g⁽ⁿ⁺¹⁾(u) − n g⁽ⁿ⁾(u). It checks the closing rule, and so takes nothing from it.
    fn explicit_erf(&mut self, order: usize, field: &Poly) -> Poly {
        let (graph, half) = (&mut self.graph, Rational::new(1.into(), 2.into()));
        let pi = graph.scalar(Leaf::Pi);
        let scales =
            [Poly::integer(2), pi.scaled(&half)].map(|square| graph.function(Function::InverseSqrt, &[square]));
        let (scaled, exponent) = (graph.multiply(field, &scales[0]), graph.multiply(field, field).scaled(&-half));
        let gaussian = graph.function(Function::Exp, &[exponent]);
        let mut derivatives = vec![graph.function(Function::Erf, &[scaled]), graph.multiply(&scales[1], &gaussian)];
        for lower in 0..order.saturating_sub(1) {
            let terms = [
                graph.multiply(field, &derivatives[lower + 1]),
                graph.multiply(&Poly::number(integer(lower as i64)), &derivatives[lower]),
            ];
            let next = graph.sum(terms).negated();
            derivatives.push(graph.seal(&next).into());
        }
        derivatives.swap_remove(order)
    }
}
