//! Takes the costly functions and the sums over pairs out of scalar work, and gathers them into steps on vectors.
//!
//! The work goes in *rounds*: all that needs none of those, then those that are ready, and so on.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use macrodyn_program::{Correlation, Function, GatheredSum, HALF_LANES, LANES, Matrix, PairSum, Step};

use super::{Item, Scheduler, ValueId, block::Scalar};
use crate::tensor::NodeId;

/// Scalar work, and the steps that follow it.
pub type Round = (Vec<Item>, Vec<Step>);

/// What the values of one vector have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Function(Function),
    PairSum(NodeId),
}

#[derive(Default)]
struct Draft {
    items: Vec<Item>,
    batches: IndexMap<Kind, Vec<ValueId>>,
}

/// The first slot of each list of values that lies in consecutive ones.
type Arrays = HashMap<Vec<ValueId>, usize>;

/// How many calls of a function repay a step, if it has a vector form.
fn least_calls(function: Function) -> Option<usize> {
    match function {
        Function::Asin => Some(1),
        Function::Rectified(_) => Some(2),
        Function::Exp | Function::Tanh | Function::Erf | Function::Erfc => Some(4),
        Function::InverseSqrt => Some(8),
        _ => None,
    }
}

/// Spare lanes repeat the last one.
fn padded(mut lanes: Vec<ValueId>) -> Vec<ValueId> {
    let last = lanes.last().copied().unwrap_or_default();
    lanes.resize(lanes.len().next_multiple_of(HALF_LANES), last);
    lanes
}

impl Scheduler<'_> {
    pub(super) fn rounds(&mut self, items: Vec<Item>) -> Vec<Round> {
        let all = self.drafts(items.clone(), |_| true).into_iter().flat_map(|draft| draft.batches);
        let is_worthwhile = |(kind, values): &(Kind, Vec<ValueId>)| match *kind {
            Kind::Function(function) => least_calls(function).is_some_and(|least| values.len() >= least),
            Kind::PairSum(_) => true,
        };
        let gathered: HashSet<_> = all.filter(is_worthwhile).flat_map(|batch| batch.1).collect();
        let drafts = self.drafts(items, |value| gathered.contains(&value));
        let sums = drafts.iter().flat_map(|draft| &draft.batches).filter(|own| matches!(own.0, Kind::PairSum(_)));
        let (rows, mut arrays) = (sums.flat_map(|own| self.rows(own.1)).unique().collect_vec(), Arrays::new());
        let round = |Draft { mut items, batches }| {
            let (mut steps, mut sums) = (Vec::new(), Vec::new());
            for (kind, values) in batches {
                match kind {
                    Kind::Function(function) => steps.push(self.map(function, values, &rows, &mut items, &mut arrays)),
                    Kind::PairSum(_) => sums.push(self.gathered_sum(&values, &mut items, &mut arrays)),
                }
            }
            steps.extend((!sums.is_empty()).then_some(Step::PairSums(sums)));
            (items, steps)
        };
        drafts.into_iter().map(round).collect()
    }

    fn kind(&self, value: ValueId) -> Option<Kind> {
        match self.values[value].scalar {
            Scalar::Call(function, _) => least_calls(function).map(|_| Kind::Function(function)),
            _ => self.pair_sums.get(&value).map(|sum| Kind::PairSum(sum.tensor)),
        }
    }

    fn drafts(&self, items: Vec<Item>, is_gathered: impl Fn(ValueId) -> bool) -> Vec<Draft> {
        let (mut ready, mut drafts) = (HashMap::<ValueId, usize>::new(), Vec::<Draft>::new());
        for item in items {
            let round = self.reads(&item).iter().filter_map(|value| ready.get(value).copied()).max().unwrap_or(0);
            drafts.resize_with(drafts.len().max(round + 1), Default::default);
            let Item::Compute(value) = item else {
                drafts[round].items.push(item);
                continue;
            };
            let kind = self.kind(value).filter(|_| is_gathered(value));
            ready.insert(value, round + usize::from(kind.is_some()));
            match kind {
                Some(kind) => drafts[round].batches.entry(kind).or_default().push(value),
                None => drafts[round].items.push(item),
            }
        }
        drafts
    }

    /// The rows of some components of one sum, with those as the lanes of each point.
    fn rows(&self, lanes: &[ValueId]) -> Vec<Vec<ValueId>> {
        let lanes = padded(lanes.to_vec()).into_iter().map(|value| &self.pair_sums[&value].rows).collect_vec();
        let row = |(row, first): (usize, &Vec<ValueId>)| {
            (0..first.len()).cartesian_product(&lanes).map(|(point, lane)| lane[row][point]).collect()
        };
        lanes[0].iter().enumerate().map(row).collect()
    }

    pub(super) fn allocate_aligned(&mut self, len: usize) -> usize {
        self.workspace = self.workspace.next_multiple_of(LANES);
        self.allocate(len)
    }

    /// Has a value written to a slot of its own: where it is computed, so that it need not live on, or else among `items`.
    fn deliver(&mut self, value: ValueId, slot: usize, items: &mut Vec<Item>) {
        match self.values[value].scalar {
            // The workspace starts with zeros.
            Scalar::Number(0) => {}
            Scalar::Number(_) | Scalar::Load(_) => items.push(Item::Store(slot, value)),
            _ => self.homes.entry(value).or_default().push(slot),
        }
    }

    fn array(&mut self, values: &[ValueId], items: &mut Vec<Item>, arrays: &mut Arrays) -> usize {
        let slot =
            |&value: &ValueId| if let Scalar::Load(slot) = self.values[value].scalar { Some(slot) } else { None };
        let is_in_order = |&first: &usize| values.iter().zip(first..).all(|(value, own)| slot(value) == Some(own));
        if let Some(known) = arrays.get(values).copied().or(slot(&values[0]).filter(is_in_order)) {
            return known;
        }
        let start = self.allocate_aligned(values.len());
        values.iter().zip(start..).for_each(|(&value, slot)| self.deliver(value, slot, items));
        arrays.insert(values.to_vec(), start);
        start
    }

    /// Those of `rows` that are made of the function's values alone are written as their sums will read them.
    fn map(
        &mut self,
        function: Function,
        values: Vec<ValueId>,
        rows: &[Vec<ValueId>],
        items: &mut Vec<Item>,
        arrays: &mut Arrays,
    ) -> Step {
        let values: IndexSet<_> = values.into_iter().collect();
        let rows = rows.iter().filter(|row| row.iter().all(|value| values.contains(value))).collect_vec();
        let mut lanes = rows.iter().copied().flatten().copied().collect_vec();
        let in_rows: HashSet<_> = lanes.iter().copied().collect();
        lanes.extend(values.iter().filter(|value| !in_rows.contains(value)));
        let (len, lanes) = (lanes.len(), padded(lanes));
        let operands = lanes.iter().map(|&value| self.values[value].scalar.operands()).collect_vec();
        let arguments = (0..operands[0].len()).cartesian_product(&operands).map(|(at, own)| own[at]).collect_vec();
        let (source, target) = (self.array(&arguments, items, arrays), self.allocate_aligned(lanes.len()));
        rows.into_iter().fold(target, |start, row| {
            arrays.insert(row.clone(), start);
            start + row.len()
        });
        for (lane, &value) in lanes.iter().enumerate().rev() {
            self.values[value].scalar = Scalar::Load(target + lane);
        }
        Step::Map { function, source, target, len }
    }

    fn gathered_sum(&mut self, values: &[ValueId], items: &mut Vec<Item>, arrays: &mut Arrays) -> GatheredSum {
        let rows = self.rows(values).iter().map(|row| self.array(row, items, arrays)).collect_vec();
        let target = self.allocate_aligned(values.len().next_multiple_of(HALF_LANES));
        let sums = values.iter().filter_map(|value| self.pair_sums.remove(value)).collect_vec();
        values.iter().zip(target..).for_each(|(&value, slot)| self.values[value].scalar = Scalar::Load(slot));
        let (extents, symmetric) = (sums[0].extents, sums[0].symmetric);
        let table = |own: &Vec<ValueId>| Matrix {
            start: self.array(own, items, arrays),
            row_stride: extents.1,
            column_stride: 1,
        };
        let mut tables = sums[0].tables.iter().map(table);
        let mut parts = rows
            .into_iter()
            .tuples()
            .tuples()
            .zip(&mut tables)
            .map(|((norms, u, v), covariances)| Correlation { covariances, norms, tilts: (u, v) });
        let (value, tangent) = (parts.next().expect("a sum has a value"), parts.next());
        let sum = PairSum { extents, symmetric, value, tangent, weights: tables.next() };
        GatheredSum { target, lanes: values.len(), sum }
    }
}
