//! A double sum of arcsines of correlations, or of their derivatives, as one instruction.

use itertools::Itertools;
use macrodyn_program::{Correlation, Function, Instruction, Matrix, Operand};

use super::{
    fusion::Loops,
    nest::{Builder, loop_variables},
};
use crate::tensor::{CorrelationParts, Node, Operation, Ref, Term, Var};

impl Builder<'_, '_> {
    /// Gives `None` for a sum of any other form.
    pub(super) fn correlations(&mut self, term: &Term) -> Option<Operand> {
        let graph = self.scheduler.graph;
        let loops: [Var; 2] = term.dummy_variables().try_into().ok()?;
        let (weights, others): (Vec<_>, Vec<_>) = term.factors.iter().partition(|own| self.is_table(&own.tensor));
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
            if !self.is_table(&own.covariance) || !own.pairs.iter().all(is_split) {
                return None;
            }
        }
        let mut correlations = parts.iter().map(|own| self.correlation(own, loops)).collect::<Option<Vec<_>>>()?;
        let instruction = Instruction::Correlations {
            extents: loops.map(|own| graph.extents[own.size]).into(),
            symmetric: graph.symmetric_in(term, loops[0], loops[1]),
            value: correlations.remove(0),
            tangent: correlations.pop(),
            weights: weights.first().map(|weights| self.table(&weights.tensor, loops)),
        };
        Some(self.draft.push(Loops::None, instruction))
    }

    /// Whether a tensor is the same in all lanes.
    fn is_table(&self, tensor: &Ref) -> bool {
        !tensor.variables().any(|variable| self.lanes.contains(&variable))
    }

    fn table(&mut self, tensor: &Ref, [row, column]: [Var; 2]) -> Matrix {
        self.scheduler.address(tensor, Some(column)).matrix(row, column)
    }

    fn correlation(&mut self, parts: &CorrelationParts, loops: [Var; 2]) -> Option<Correlation> {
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
