//! Cuts the scalar work of each section into blocks.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::Step;

use super::{
    Item, Scheduler, ValueId,
    block::{Block, Scalar},
};

/// rustc slows down on longer functions, and with debug information crashes near 2,500.
const BLOCK_ITEMS: usize = 400;

impl Scheduler<'_> {
    /// The steps of each section, and the blocks that they run.
    pub fn finish(&mut self) -> (Vec<Vec<Step>>, Vec<Block>) {
        let mut cuts: Vec<Vec<Item>> = Vec::new();
        let mut sections = Vec::new();
        let live = self.live_values();
        for section in std::mem::take(&mut self.sections) {
            let (mut steps, mut scalar) = (Vec::new(), Vec::new());
            for item in section {
                match item {
                    // It only marks a system, so the work on both sides of it is one.
                    Item::Step(step @ Step::Renew(_)) => steps.push(step),
                    Item::Step(step) => {
                        self.cut(std::mem::take(&mut scalar), &mut steps, &mut cuts);
                        steps.push(step);
                    }
                    Item::Compute(value) if !live[value] => {}
                    _ => scalar.push(item),
                }
            }
            self.cut(scalar, &mut steps, &mut cuts);
            sections.push(steps);
        }
        let spills = self.spills(&cuts);
        (sections, cuts.iter().map(|items| self.block(items, &spills)).collect())
    }

    /// Whether each value leads to a store. One that is multiplied by a zero delta does not.
    fn live_values(&self) -> Vec<bool> {
        let mut live = vec![false; self.values.len()];
        for item in self.sections.iter().flatten() {
            if let Item::Store(_, value) = *item {
                live[value] = true;
            }
        }
        for value in (0..self.values.len()).rev() {
            if live[value] {
                self.operands(value).into_iter().for_each(|operand| live[operand] = true);
            }
        }
        live
    }

    fn operands(&self, value: ValueId) -> Vec<ValueId> {
        match self.pair_sums.get(&value) {
            Some(sum) => sum.tables.iter().chain(&sum.rows).flatten().copied().collect(),
            None => self.values[value].scalar.operands(),
        }
    }

    pub(super) fn reads(&self, item: &Item) -> Vec<ValueId> {
        match *item {
            Item::Compute(value) => self.operands(value),
            Item::Store(_, value) => vec![value],
            Item::Step(_) => Vec::new(),
        }
    }

    fn cut(&mut self, items: Vec<Item>, steps: &mut Vec<Step>, cuts: &mut Vec<Vec<Item>>) {
        for (items, gathered) in self.rounds(items) {
            let length = items.len().div_ceil(items.len().div_ceil(BLOCK_ITEMS).max(1)).max(1);
            for chunk in &items.into_iter().chunks(length) {
                steps.push(Step::Block(cuts.len()));
                cuts.push(chunk.collect());
            }
            steps.extend(gathered);
        }
    }

    /// A slot for each value that is read outside the block that computes it.
    fn spills(&mut self, cuts: &[Vec<Item>]) -> HashMap<ValueId, usize> {
        let items = || cuts.iter().enumerate().flat_map(|(block, items)| items.iter().map(move |item| (block, item)));
        let computed =
            |(block, item): (usize, &Item)| if let Item::Compute(value) = *item { Some((value, block)) } else { None };
        let computed_in: HashMap<_, _> = items().filter_map(computed).collect();
        let reads = items().flat_map(|(block, item)| self.reads(item).into_iter().map(move |value| (value, block)));
        let crossing = reads.filter(|(value, block)| computed_in.get(value).is_some_and(|own| own != block));
        let crossing = crossing.map(|(value, _)| value).unique().collect_vec();
        let home = |value: ValueId| {
            if !self.homes.contains_key(&value) {
                let slot = self.allocate(1);
                self.homes.insert(value, vec![slot]);
            }
            (value, self.homes[&value][0])
        };
        crossing.into_iter().map(home).collect()
    }

    fn block(&self, items: &[Item], spills: &HashMap<ValueId, usize>) -> Block {
        let mut block = Block::default();
        let mut locals: HashMap<ValueId, usize> = HashMap::new();
        for item in items {
            for value in self.reads(item) {
                locals.entry(value).or_insert_with(|| {
                    let own = &self.values[value];
                    block.values.push((
                        spills.get(&value).map_or_else(|| own.scalar.clone(), |&slot| Scalar::Load(slot)),
                        own.name.clone(),
                    ));
                    block.values.len() - 1
                });
            }
            match *item {
                Item::Compute(value) => {
                    let own = &self.values[value];
                    block.values.push((own.scalar.map(|operand| locals[&operand]), own.name.clone()));
                    locals.insert(value, block.values.len() - 1);
                    let homes = self.homes.get(&value).into_iter().flatten();
                    block.stores.extend(homes.map(|&slot| (slot, block.values.len() - 1)));
                }
                Item::Store(slot, value) => block.stores.push((slot, locals[&value])),
                Item::Step(_) => unreachable!("steps end a block"),
            }
        }
        block
    }
}
