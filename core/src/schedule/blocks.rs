//! Cuts the scalar work of each section into blocks, and gathers its arcsines into vector calls.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, Step};

use super::{
    Item, Scheduler, ValueId,
    block::{Block, Scalar},
};

/// rustc slows down on longer functions, and with debug information crashes near 2,500.
const BLOCK_ITEMS: usize = 400;

/// Scalar work, and the arcsines that follow it, each with its argument.
type Round = (Vec<Item>, Vec<(ValueId, ValueId)>);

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
        for (value, own) in self.values.iter().enumerate().rev() {
            if live[value] {
                own.scalar.operands().into_iter().for_each(|operand| live[operand] = true);
            }
        }
        live
    }

    fn arcsine_argument(&self, item: &Item) -> Option<(ValueId, ValueId)> {
        let &Item::Compute(value) = item else { return None };
        if let Scalar::Call(Function::Asin, arguments) = &self.values[value].scalar {
            Some((value, arguments[0]))
        } else {
            None
        }
    }

    fn reads(&self, item: &Item) -> Vec<ValueId> {
        match *item {
            Item::Compute(value) => self.values[value].scalar.operands(),
            Item::Store(_, value) => vec![value],
            Item::Step(_) => Vec::new(),
        }
    }

    /// Does all that needs no arcsine, then the arcsines that are ready, and so on.
    fn cut(&mut self, items: Vec<Item>, steps: &mut Vec<Step>, cuts: &mut Vec<Vec<Item>>) {
        let mut ready: HashMap<ValueId, usize> = HashMap::new();
        let mut rounds: Vec<Round> = Vec::new();
        for item in items {
            let round = self.reads(&item).iter().filter_map(|value| ready.get(value).copied()).max().unwrap_or(0);
            rounds.resize_with(rounds.len().max(round + 1), Default::default);
            let arcsine = self.arcsine_argument(&item);
            if let Item::Compute(value) = item {
                ready.insert(value, round + usize::from(arcsine.is_some()));
            }
            match arcsine {
                Some((value, argument)) => {
                    // A stand-in slot until the round's are allocated. Storing the argument at
                    // once keeps it from living on into a later block.
                    rounds[round].0.push(Item::Store(usize::MAX, argument));
                    rounds[round].1.push((value, argument));
                }
                None => rounds[round].0.push(item),
            }
        }
        for (mut items, arcsines) in rounds {
            let target = self.allocate(arcsines.len().next_multiple_of(8));
            let stand_ins = items.iter_mut().filter(|item| matches!(item, Item::Store(usize::MAX, _)));
            for ((item, &(value, argument)), slot) in stand_ins.zip(&arcsines).zip(target..) {
                *item = Item::Store(slot, argument);
                self.values[value].scalar = Scalar::Load(slot);
            }
            for chunk in &items.into_iter().chunks(BLOCK_ITEMS) {
                steps.push(Step::Block(cuts.len()));
                cuts.push(chunk.collect());
            }
            if !arcsines.is_empty() {
                steps.push(Step::Arcsines { target, len: arcsines.len() });
            }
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
        crossing.into_iter().map(|value| (value, self.allocate(1))).collect()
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
                    block.stores.extend(spills.get(&value).map(|&slot| (slot, block.values.len() - 1)));
                }
                Item::Store(slot, value) => block.stores.push((slot, locals[&value])),
                Item::Step(_) => unreachable!("steps end a block"),
            }
        }
        block
    }
}
