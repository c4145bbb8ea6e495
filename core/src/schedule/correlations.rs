//! A double sum of arcsines of correlations, or of their derivatives: one instruction of a nest, or one value of an
//! unrolled routine.

use itertools::Itertools;
use macrodyn_program::{Correlation, Function, Instruction, Matrix, Operand, PairSum, components};

use super::{
    Scheduler, ValueId,
    fusion::Loops,
    nest::{Builder, loop_variables},
};
use crate::tensor::{CorrelationParts, Graph, Node, NodeId, Operation, Ref, Term, Var, interpreter::component_of};

/// A tensor of fewer components than this leaves a vector too empty.
const LEAST_LANES: usize = 5;

/// The tensors in such a sum.
pub struct Form {
    loops: [Var; 2],
    extents: (usize, usize),
    symmetric: bool,
    /// The value's, and then any tangent's. The first of each pair is along the first loop.
    parts: Vec<CorrelationParts>,
    weights: Option<Ref>,
}

/// One component of such a sum.
pub struct UnrolledSum {
    /// The components of one tensor can share a vector.
    pub tensor: NodeId,
    pub extents: (usize, usize),
    pub symmetric: bool,
    /// The covariances by rows, those of any tangent, and any weights.
    pub tables: Vec<Vec<ValueId>>,
    /// For the value and any tangent: the norms and the two tilts, each along the two loops.
    pub rows: Vec<Vec<ValueId>>,
}

impl Form {
    /// Gives `None` for a sum of any other form.
    fn of(graph: &Graph, term: &Term) -> Option<Self> {
        let loops: [Var; 2] = term.dummy_variables().try_into().ok()?;
        // It is the same in all lanes.
        let is_table = |tensor: &Ref| tensor.variables().all(|variable| variable.dummy_position().is_some());
        let (weights, others): (Vec<_>, Vec<_>) = term.factors.iter().partition(|own| is_table(&own.tensor));
        if weights.len() > 1 || term.factors.iter().any(|factor| factor.power != 1) {
            return None;
        }
        let arcsine = graph.through_views(&others.into_iter().exactly_one().ok()?.tensor);
        let Node::Apply(operation, arguments) = graph.node(arcsine.node) else { return None };
        let arguments = arguments.iter().map(|argument| graph.through_views(&argument.at(&arcsine.args))).collect_vec();
        let mut parts = match operation {
            Operation::Function(Function::Asin) => vec![graph.as_correlation(&arguments[0])?],
            Operation::ArcsineDerivative => {
                arguments[1..].chunks(arguments.len() / 2).map(CorrelationParts::from_list).collect()
            }
            _ => return None,
        };
        for own in &mut parts {
            own.pairs.iter_mut().for_each(|pair| pair.sort_by_key(loop_variables));
            let is_split = |pair: &[Ref; 2]| pair.iter().zip(loops).all(|(side, own)| loop_variables(side) == [own]);
            if !is_table(&own.covariance) || !own.pairs.iter().all(is_split) {
                return None;
            }
        }
        Some(Self {
            loops,
            extents: loops.map(|own| graph.extents[own.size]).into(),
            symmetric: graph.symmetric_in(term, loops[0], loops[1]),
            parts,
            weights: weights.first().map(|weights| weights.tensor.clone()),
        })
    }

    /// That of a tensor which an unrolled routine leaves to the vector kernel.
    pub fn of_unrolled(graph: &Graph, node: NodeId) -> Option<Self> {
        let Node::Sum(terms) = graph.node(node) else { return None };
        let is_wide = graph.dimensions(node).into_iter().fold(1, usize::saturating_mul) >= LEAST_LANES;
        Self::of(graph, terms.iter().exactly_one().ok().filter(|_| is_wide)?)
    }

    fn tables(&self) -> impl Iterator<Item = &Ref> {
        self.parts.iter().map(|own| &own.covariance).chain(&self.weights)
    }

    /// The tensors that it reads.
    pub fn operands(&self) -> impl Iterator<Item = NodeId> {
        self.tables().chain(self.parts.iter().flat_map(|own| own.pairs.as_flattened())).map(|own| own.node)
    }
}

impl Scheduler<'_> {
    pub(super) fn unrolled_sum(&mut self, tensor: NodeId, form: &Form, at: &[usize]) -> UnrolledSum {
        let (zero, extents) = (self.number(0.0), <[usize; 2]>::from(form.extents));
        let mut values = |own: Option<&Ref>, points: &mut dyn Iterator<Item = Vec<usize>>| {
            let value = |point: Vec<usize>| match own.filter(|_| !form.symmetric || point[0] <= point[1]) {
                Some(own) => self.component(own.node, &component_of(own, at, &point)),
                None => zero,
            };
            points.map(value).collect_vec()
        };
        let tables = form.tables().map(|own| values(Some(own), &mut components(&extents))).collect();
        let rows = itertools::iproduct!(&form.parts, 0..3, 0..2).map(|(parts, pair, side)| {
            values(parts.pairs.get(pair).map(|own| &own[side]), &mut (0..extents[side]).map(|point| vec![point; 2]))
        });
        UnrolledSum { tensor, extents: form.extents, symmetric: form.symmetric, tables, rows: rows.collect() }
    }
}

impl Builder<'_, '_> {
    /// Gives `None` for a sum of any other form.
    pub(super) fn correlations(&mut self, term: &Term) -> Option<Operand> {
        let Form { loops, extents, symmetric, parts, weights } = Form::of(self.scheduler.graph, term)?;
        let mut correlations = parts.iter().map(|own| self.correlation(own, loops)).collect::<Option<Vec<_>>>()?;
        let (value, weights) = (correlations.remove(0), weights.map(|weights| self.table(&weights, loops)));
        let sum = PairSum { extents, symmetric, value, tangent: correlations.pop(), weights };
        Some(self.draft.push(Loops::None, Instruction::Correlations(sum)))
    }

    fn table(&mut self, tensor: &Ref, [row, column]: [Var; 2]) -> Matrix {
        self.scheduler.address(tensor, Some(column)).matrix(row, column)
    }

    fn correlation(&mut self, parts: &CorrelationParts, loops: [Var; 2]) -> Option<Correlation<Operand>> {
        let mut pairs = parts.pairs.iter().map(|pair| pair.each_ref().map(|side| self.operand(side))).collect_vec();
        if pairs.len() < 3 {
            pairs.push(loops.map(|own| self.zeros(own)));
        }
        let is_along = pairs.as_flattened().iter().all(|side| matches!(side, Operand::Along(..)));
        is_along.then(|| Correlation {
            covariances: self.table(&parts.covariance, loops),
            norms: pairs[0].into(),
            tilts: (pairs[1].into(), pairs[2].into()),
        })
    }

    /// What stands in for a second tilt.
    fn zeros(&mut self, along: Var) -> Operand {
        let zero = self.scheduler.number(0.0);
        let (start, strides) = (self.scheduler.slot_of(zero), vec![0; self.lanes.len()]);
        let loops = Loops::One(self.scheduler.graph.extents[along.size]);
        self.draft.push(loops, Instruction::Load { start, strides, loop_strides: Vec::new() })
    }
}
