//! Any value of a model, at finite N and for one example, as tables of plain numbers.
//!
//! The fields, the noises, ξ·ξ and N become further states. A vector or an operator becomes its
//! coefficients on the declared vectors, the input and the identity. No limit is taken, so this is
//! what `simulate` runs and what `verify` evaluates.

pub mod cancel;
pub mod rule;

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, NoiseLaw, Variable, components};

use crate::{
    average::{
        Averaging,
        units::{RELU, UNITS},
    },
    ensemble::{self, leaves},
    fault::{Fallible, Fault, Faults},
    language::{
        Span,
        tree::{Equation, Expr, Form, Head, Model, Subscript, Tensor},
    },
    lower::{Lowering, System},
    rational::integer,
    tensor::{
        Graph, Leaf, Node, NodeId, Operation, Poly, Ref, Rewrite, TooLarge,
        interpreter::{Interpreter, Number, Sizing},
        survey::{Coverage, Survey},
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
    /// A state or a constant.
    Tensor(&'a str),
    /// A part of the example.
    Example(Variable),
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

impl Tables {
    /// Lowers some values of a model.
    pub(crate) fn new(own: &Model, values: &[Equation]) -> Result<Self, Faults> {
        Self::of(own, &mut Explicit::default(), |lowering, explicit| {
            values.iter().map(|value| explicit.table(lowering, value)).collect()
        })
    }

    /// The same for what stands in averages. A δ has no value, so if there is one, all steps and δs of ReLU are states
    /// after the example's.
    pub(crate) fn integrands(own: &Model, values: &[Equation]) -> Result<Integrands, Faults> {
        let (explicit, mut multiplies_deltas) = (&mut Explicit::default(), false);
        let tables = Self::of(own, explicit, |lowering, explicit| {
            lowering.is_averaged = true;
            let lowered = values.iter().filter_map(|value| lowering.expression(&value.value).ok()).collect_vec();
            let nodes = lowering.graph.reachable(&lowered.iter().flat_map(Poly::nodes).collect_vec());
            multiplies_deltas = nodes.iter().any(|node| lowering.averages.joined_deltas.contains(node));
            let mut units = nodes.into_iter().filter_map(|node| lowering.graph.as_unit(&lowering.graph.whole(node)));
            explicit.given = units.any(|unit| unit.unit == RELU && unit.order > 1).then(Vec::new);
            values.iter().map(|value| explicit.table(lowering, value)).collect()
        })?;
        let given = explicit.given.iter().flatten();
        let (orders, arguments) = given.map(|&(order, field)| (order, Table::of_field(&tables.graph, field))).unzip();
        Ok(Integrands { arguments: Self { tables: arguments, ..tables.clone() }, tables, orders, multiplies_deltas })
    }

    /// The same, with sizes that are large enough for no `kron` of a fixed component to vanish.
    pub(crate) fn for_all_sizes(own: &Model, values: &[Equation]) -> Result<Self, Faults> {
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
    /// `distinct` is from [`crate::distinct_indices`].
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
    pub(crate) fn kinks(own: &Model, averages: &[Equation]) -> Result<Self, Faults> {
        Self::of(own, &mut Explicit::default(), |lowering, explicit| {
            // The same averages are lowered for their values, which is where an error is told.
            averages.iter().for_each(|average| drop(lowering.expression(&average.value)));
            let units = lowering.graph.nodes().filter_map(|node| lowering.graph.as_unit(&lowering.graph.whole(node)));
            let fields = units.filter(|unit| unit.unit == RELU).map(|unit| unit.argument.node);
            let fields =
                fields.filter(|field| !lowering.averages.not_fields.contains_key(field)).unique().collect_vec();
            let table = |field: NodeId| {
                explicit.make_explicit(lowering, field, Span::default())?;
                let node = explicit.rewrite.exact(&mut lowering.graph, field);
                Ok(Table::of_field(&lowering.graph, node))
            };
            fields.into_iter().map(table).collect()
        })
    }

    fn of(
        own: &Model,
        explicit: &mut Explicit,
        tables: impl FnOnce(&mut Lowering, &mut Explicit) -> Vec<Fallible<Table>>,
    ) -> Result<Self, Faults> {
        let mut model = own.clone();
        model.tensors.extend(
            ensemble::variables(own)
                .into_iter()
                .map(|(variable, head)| Tensor { example: Some(variable), ..Tensor::plain(head) }),
        );
        model.tensors.iter_mut().for_each(|tensor| (tensor.derivative, tensor.init) = (None, None));
        let mut lowering = Lowering::new(&model);
        let (tables, errors): (Vec<_>, Vec<_>) = tables(&mut lowering, explicit).into_iter().partition_result();
        if !errors.is_empty() {
            return Err(Faults { list: errors, graph: lowering.graph.into() });
        }
        let zero = |(number, tensor): (usize, &Tensor)| {
            lowering.graph.view(
                &Poly::default(),
                &leaves::variables(lowering.model, &tensor.head),
                leaves::symmetry(lowering.model, number),
            )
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
                Leaf::State(tensor) | Leaf::Constant(tensor) => {
                    let Tensor { head, example, .. } = &self.model.tensors[tensor];
                    example.map_or(Input::Tensor(&head.name), |_| Input::Tensor(&head.name))
                }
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

    /// A system whose outputs are the parts, and whose states are the model's and the example's.
    pub(crate) fn system(&self) -> System<'_> {
        System {
            objective: None,
            model: &self.model,
            graph: self.graph.clone(),
            derivatives: vec![None; self.zeros.len()],
            inits: self.zeros.clone(),
            outputs: self.parts().map(|part| (&part.head, part.node)).collect(),
            stop: None,
            watched: Vec::new(),
        }
    }
}

impl Explicit {
    fn table(&mut self, lowering: &mut Lowering, quantity: &Equation) -> Fallible<Table> {
        let (model, span) = (lowering.model, quantity.value.span);
        let value = lowering.expression(&quantity.value)?;
        let mut parts = Vec::new();
        for (leaves, coefficient) in lowering.graph.coefficients(&value, &mut HashMap::new())? {
            let leaves = leaves.iter().filter_map(|tensor| Some((lowering.graph.as_leaf(tensor)?, tensor)));
            let (mut head, mut variables, mut basis) =
                (quantity.head.clone(), leaves::variables(lowering.model, &quantity.head), Vec::new());
            for (leaf, tensor) in leaves.sorted_by_key(|(leaf, _)| leaf.slots()) {
                variables.extend(tensor.variables());
                basis.push(match leaf {
                    Leaf::Vector(_, family) => {
                        head.indices.extend(&model.families[family].head.indices);
                        Basis::Family(family)
                    }
                    Leaf::Input(_) => Basis::Input,
                    Leaf::Identity(..) => Basis::Identity,
                    _ => unreachable!("{leaf:?} has no slots"),
                });
            }
            let node = lowering.graph.view(&coefficient, &variables, Vec::new());
            self.make_explicit(lowering, node, span).map_err(|fault| fault.at(span))?;
            parts.push(Part {
                basis,
                shape: model.shape(&head),
                head,
                node: self.rewrite.exact(&mut lowering.graph, node),
            });
        }
        lowering.graph.within_limits().map_err(|_| Fault::TooLarge(Some(span)))?;
        Ok(Table { parts })
    }

    /// Puts the example's states in the place of what is random, and functions in that of units.
    fn make_explicit(&mut self, lowering: &mut Lowering, root: NodeId, span: Span) -> Fallible<()> {
        let model = lowering.model;
        let state = |graph: &mut Graph, variable| {
            let tensor = model.tensors.iter().position(|own| own.example == Some(variable)).expect("it was added");
            let leaf = leaves::tensor_leaf(model, graph, tensor);
            Poly::from(graph.whole(leaf))
        };
        for node in lowering.graph.reachable(&[root]) {
            let graph = &mut lowering.graph;
            let value = match graph.node(node).clone() {
                _ if self.rewrite.replacements.contains_key(&node) => continue,
                Node::Leaf(Leaf::Field(family)) => state(graph, Variable::Field(family)),
                Node::Leaf(Leaf::InputNorm) => state(graph, Variable::InputNorm),
                Node::Leaf(Leaf::Dimension) => state(graph, Variable::Dimension),
                Node::Leaf(Leaf::Noise(noise)) => {
                    let (draw, whole) = (state(graph, Variable::Noise(noise)), graph.whole(node));
                    let Averaging { graph, ensemble, .. } = lowering.averaging(&whole.clone().into(), span)?;
                    let argument = ensemble.noise_argument(graph, noise, &whole.args);
                    noise_from_draw(graph, model.noises[noise].law, &draw, argument)?
                }
                Node::Apply(Operation::Unit { unit, order }, argument) => {
                    let is_field = !lowering.averages.not_fields.contains_key(&argument[0].node);
                    let argument = self.rewrite.tensor(&argument[0]);
                    match &mut self.given {
                        Some(given) if is_field && unit == RELU => given_unit(lowering, node, order, argument, given)?,
                        _ => UNITS[unit].at(graph, order, &argument.into(), span)?,
                    }
                }
                _ => {
                    self.rewrite.run(graph, &[node], |_, poly| poly);
                    continue;
                }
            };
            self.rewrite.replacements.insert(node, lowering.graph.intern(&value));
        }
        Ok(())
    }
}

/// A step or a δ as a new state, and ReLU itself as its argument times a step.
fn given_unit(
    lowering: &mut Lowering,
    unit: NodeId,
    order: usize,
    field: Ref,
    given: &mut Vec<(usize, NodeId)>,
) -> Result<Poly, TooLarge> {
    let (field, shape) = (Poly::from(field), lowering.graph.tensor(unit).shape.clone());
    let state = lowering.graph.leaf(Leaf::State(lowering.model.tensors.len() + given.len()), &shape);
    given.push((order.max(1), lowering.graph.view(&field, &lowering.graph.formals(unit), Vec::new())));
    let state = Poly::from(lowering.graph.whole(state));
    if order == 0 { lowering.graph.multiply(&field, &state) } else { Ok(state) }
}

/// A noise, from a standard Gaussian draw z. One with the chance p is 1 where Φ(z) < p.
fn noise_from_draw(graph: &mut Graph, law: NoiseLaw, draw: &Poly, argument: Poly) -> Result<Poly, TooLarge> {
    match law {
        NoiseLaw::Gaussian => {
            let deviation = graph.function(Function::Sqrt, &[argument]);
            graph.multiply(&deviation, draw)
        }
        NoiseLaw::Bernoulli => {
            let scale = graph.function(Function::InverseSqrt, &[Poly::integer(2)]);
            let scaled = graph.multiply(draw, &scale)?;
            let bound = graph.sum([argument.scaled(&integer(2)), Poly::integer(-1)]);
            let sides = [graph.function(Function::Erf, &[scaled]), bound];
            Ok(graph.function(Function::Less, &sides))
        }
    }
}
