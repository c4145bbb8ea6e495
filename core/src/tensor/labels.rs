//! The canonical order of a term's dummies: of those that their use cannot tell apart, the one that spells it least.
//!
//! Every term passes through here many times, so the work is done in place, and is nearly linear in its length.

use std::ops::Range;

use itertools::Itertools;

use super::{Factor, Graph, Index, Var};

/// Past this many orders only the first is tried, which loses sharing and nothing else.
pub(super) const ORDERS: usize = 120;

/// Steps to the next order of a list. After the last, it starts again and gives `false`.
fn advance(list: &mut [Var]) -> bool {
    let Some(rise) = list.windows(2).rposition(|pair| pair[0] < pair[1]) else {
        list.reverse();
        return false;
    };
    let larger = list.iter().rposition(|&own| own > list[rise]).expect("the next one is larger");
    list.swap(rise, larger);
    list[rise + 1..].reverse();
    true
}

fn position(dummy: Var) -> usize {
    dummy.dummy_position().expect("it is a dummy")
}

impl Graph {
    /// Labels the dummies of some merged factors canonically, and gives the order that does it.
    pub(super) fn label(&self, factors: &mut Vec<Factor>, dummies: &[Var]) -> Vec<Var> {
        let Some(last) = dummies.iter().copied().map(position).max() else { return Vec::new() };
        let (mut order, classes) = self.alike(factors, dummies, last);
        let mut labels = vec![0; last + 1];
        let count = classes.iter().flat_map(|class| 1..=class.len()).fold(1, usize::saturating_mul);
        if count == 1 || count > ORDERS {
            self.relabel(factors, &order, &mut labels);
            return order;
        }
        let mut spell = |spelling: &mut Vec<Factor>, order: &[Var]| {
            for (spelt, own) in spelling.iter_mut().zip(&*factors) {
                (spelt.tensor.node, spelt.power) = (own.tensor.node, own.power);
                spelt.tensor.args.clone_from(&own.tensor.args);
            }
            self.relabel(spelling, order, &mut labels);
        };
        let (mut least, mut spelling, mut best) = (factors.clone(), factors.clone(), order.clone());
        spell(&mut least, &order);
        // Two dummies whose exchange changes nothing need be tried in one order only.
        let mut twins = Vec::new();
        for class in classes.iter().filter(|_| count > 2) {
            for later in class.clone() {
                let twin = (class.start..later).rev().find(|&earlier| {
                    order.swap(earlier, later);
                    spell(&mut spelling, &order);
                    order.swap(earlier, later);
                    spelling == least
                });
                twins.extend(twin.map(|earlier| [order[earlier], order[later]]));
            }
        }
        while classes.iter().rev().any(|class| advance(&mut order[class.clone()])) {
            if twins.iter().all(|pair| order.iter().find(|own| pair.contains(own)) == Some(&pair[0])) {
                spell(&mut spelling, &order);
                if spelling < least {
                    std::mem::swap(&mut spelling, &mut least);
                    best.clone_from(&order);
                }
            }
        }
        *factors = least;
        best
    }

    /// The dummies sorted by how they are used, and the runs of several that are used alike. `last` is their highest position.
    fn alike(&self, factors: &[Factor], dummies: &[Var], last: usize) -> (Vec<Var>, Vec<Range<usize>>) {
        if dummies.len() == 1 {
            return (dummies.to_vec(), Vec::new());
        }
        let mut uses = Vec::with_capacity(2 * factors.len());
        let mut starts = vec![0; last + 2];
        for Factor { tensor, power } in factors {
            for (at, arg) in tensor.args.iter().enumerate() {
                if let Some(dummy) = arg.var().and_then(Var::dummy_position) {
                    let (node, place) = self.place(tensor, at);
                    uses.push((dummy, node, place, *power));
                    starts[dummy + 1] += 1;
                }
            }
        }
        // The uses of each dummy lie together, each as one number that sorts by its place and then its power.
        (0..=last).for_each(|dummy| starts[dummy + 1] += starts[dummy]);
        let (mut sorted, mut ends) = (vec![0; uses.len()], starts.clone());
        for (dummy, node, place, power) in uses {
            sorted[ends[dummy]] = (node as u128) << 64 | (place as u128) << 32 | u128::from(power.abs_diff(i32::MIN));
            ends[dummy] += 1;
        }
        starts.windows(2).for_each(|own| sorted[own[0]..own[1]].sort_unstable());
        let signed = |&dummy: &Var| ((dummy.size, &sorted[starts[position(dummy)]..ends[position(dummy)]]), dummy);
        let mut signed = dummies.iter().map(signed).collect_vec();
        signed.sort_unstable();
        let mut end = 0;
        let classes = signed.chunk_by(|left, right| left.0 == right.0).filter_map(|class| {
            end += class.len();
            (class.len() > 1).then_some(end - class.len()..end)
        });
        (signed.iter().map(|own| own.1).collect(), classes.collect())
    }

    /// `labels` is room for the new place of each dummy.
    fn relabel(&self, factors: &mut [Factor], order: &[Var], labels: &mut [usize]) {
        order.iter().enumerate().for_each(|(label, &dummy)| labels[position(dummy)] = label);
        for factor in &mut *factors {
            for arg in &mut factor.tensor.args {
                if let Index::Var(variable) = arg
                    && let Some(position) = variable.dummy_position()
                {
                    *variable = Var::dummy(labels[position], variable.size);
                }
            }
            self.normalise(&mut factor.tensor);
        }
        factors.sort_unstable();
    }
}
