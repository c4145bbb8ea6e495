//! The sizes that some tensors can tell apart.
//!
//! They do so by the number of distinct sites in a term, by arithmetic on sizes and positions, and by conditions on those.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use macrodyn_program::{Function, components};

use super::{
    Depends, Graph, Index, Leaf, Node, NodeId, Operation, Ref, Term,
    interpreter::{Interpreter, Sizing},
};
use crate::{limits, rational::to_float};

/// The operations in an evaluation at sizes that are only worth a look, and in all of those.
const GLANCE: f64 = 2e4;
const GLANCES: f64 = 2e5;
/// The operations in an evaluation at sizes that turn a condition, past which fewer sites stand in.
const TURNING: f64 = 1e6;
/// The operations in the search for sizes that turn a condition, and the sites over which it is looked at.
const SEARCH: f64 = 2e5;
const SEARCH_SITES: usize = 6;
/// The search takes each combination of sizes up to the first, and each single size up to the second.
const COMBINED: usize = 8;
const COUNTED: usize = 64;
const COMBINATIONS: usize = 4000;
/// No more sites than these are counted in a term.
pub const WIDEST: usize = 64;

/// The sizes that between them show all that some tensors do.
#[derive(Clone, Debug)]
pub struct Coverage {
    /// The least that have the fixed components.
    pub least: Vec<usize>,
    /// Those with a site for each index that a term can hold apart, as far as the work allows.
    pub widest: Vec<usize>,
    /// The sizes that this would take, if the work does not allow it.
    pub unreached: Option<Vec<usize>>,
    /// Those with a site for each index of a term, with its products multiplied out and then without.
    /// An alternating sum can need these, so they are worth trying where they take little work.
    pub wider: [Vec<usize>; 2],
    /// Those that tell polynomials in the sizes apart, and that end at a fixed component.
    pub polynomial: Vec<Vec<usize>>,
    /// The least for each way that the conditions on sizes and positions can go.
    pub turning: Vec<Sizing>,
}

/// Some tensors, with all that they read.
pub struct Survey<'g> {
    pub graph: &'g Graph,
    pub nodes: Vec<NodeId>,
}

/// The two sides of a comparison, or the one that is compared with zero.
pub fn compared(node: &Node) -> Option<&[Ref]> {
    use Function::{Abs, Equal, Less, LessOrEqual, Max, Min};
    match node {
        Node::Apply(Operation::Function(Less | LessOrEqual | Equal | Min | Max | Abs), sides) => Some(sides),
        _ => None,
    }
}

impl<'g> Survey<'g> {
    pub fn new(graph: &'g Graph, roots: &[NodeId]) -> Self {
        Self { graph, nodes: graph.reachable(roots) }
    }

    /// About how many operations all components take, but for elimination.
    pub fn arithmetic(&self, extents: &[usize]) -> f64 {
        let own = |node: NodeId| match self.graph.node(node) {
            Node::Sum(terms) => terms.iter().map(|own| count(&own.dummies, extents) * own.factors.len() as f64).sum(),
            _ => 1.0,
        };
        self.nodes.iter().map(|&node| count(&self.graph.tensor(node).shape, extents) * own(node)).sum()
    }

    /// The same with the linear systems, whose maps are tabulated.
    pub fn work(&self, extents: &[usize]) -> f64 {
        // A step of elimination is a tenth of one that looks its operands up.
        let solving = |&node: &NodeId| {
            let Node::Solve(solve, _) = self.graph.node(node) else { return 0.0 };
            let unknowns: f64 = solve.probes.iter().map(|&probe| count(&self.graph.tensor(probe).shape, extents)).sum();
            let map = Self { graph: self.graph, nodes: self.graph.reachable_with(&solve.images, Depends::PROBE) };
            unknowns * map.arithmetic(extents) + unknowns.powi(3) / 10.0
        };
        self.arithmetic(extents) + self.nodes.iter().map(solving).sum::<f64>()
    }

    /// Each component that is named by its number, with the size that it belongs to.
    pub fn fixed(&self) -> Vec<(usize, usize)> {
        let tensors = self.nodes.iter().flat_map(|&node| self.graph.node(node).refs());
        let args = tensors.flat_map(|tensor| self.graph.tensor(tensor.node).shape.iter().zip(&tensor.args));
        args.filter_map(|(&size, &arg)| if let Index::Fixed(at) = arg { Some((size, at)) } else { None })
            .unique()
            .collect()
    }

    /// The least sizes that have those components.
    pub fn least(&self) -> Vec<usize> {
        let mut least = vec![1; self.graph.extents.len()];
        self.fixed().into_iter().for_each(|(size, at)| least[size] = least[size].max(at + 1));
        least
    }

    /// Whether a tensor is made of numbers, sizes and indices alone.
    pub fn is_count(&self, node: NodeId) -> bool {
        (self.graph.depends(node) - Depends::SIZES).is_empty()
    }

    /// Each comparison and each condition of a selection, as the tensors whose difference decides it.
    pub fn conditions(&self) -> Vec<(NodeId, &'g [Ref])> {
        let of_node = |&node: &NodeId| match self.graph.node(node) {
            Node::Apply(Operation::Function(Function::Select), parts) => Some((node, &parts[..1])),
            other => Some((node, compared(other)?)),
        };
        self.nodes.iter().filter_map(of_node).collect()
    }

    /// The numbers in some conditions.
    pub fn thresholds(&self, conditions: &[(NodeId, &[Ref])]) -> Vec<f64> {
        let sides = conditions.iter().flat_map(|own| own.1).map(|side| side.node).collect_vec();
        let terms = self.graph.reachable(&sides).into_iter().flat_map(|node| match self.graph.node(node) {
            Node::Sum(terms) => &terms[..],
            _ => &[],
        });
        terms.map(|term| &term.coefficient).unique().map(to_float).collect()
    }

    /// Whether a condition fails at some component, and whether it holds at one.
    pub fn ways(&self, interpreter: &mut Interpreter<f64>, (node, sides): (NodeId, &[Ref])) -> [bool; 2] {
        let mut ways = [false; 2];
        for at in components(&interpreter.shape(node)) {
            let mut side = |side: usize| sides.get(side).map_or(0.0, |own| interpreter.reference(own, &at));
            let (left, right) = (side(0), side(1));
            let holds = match self.graph.node(node) {
                Node::Apply(Operation::Function(Function::LessOrEqual), _) => left <= right,
                Node::Apply(Operation::Function(Function::Select), _) => left == 1.0,
                Node::Apply(Operation::Function(Function::Equal), _) => left == right,
                Node::Apply(Operation::Function(Function::Min | Function::Max), _) if left == right => continue,
                _ => left < right,
            };
            ways[usize::from(holds)] |= !(left - right).is_nan();
        }
        ways
    }

    fn has_leaf(&self, is_it: impl Fn(Leaf, &[usize]) -> bool) -> bool {
        let tensors = self.nodes.iter().map(|&node| self.graph.tensor(node));
        tensors.into_iter().any(|tensor| matches!(tensor.node, Node::Leaf(leaf) if is_it(leaf, &tensor.shape)))
    }

    /// Whether sizes or positions are read as numbers.
    fn reads_counts(&self) -> bool {
        self.has_leaf(|leaf, _| matches!(leaf, Leaf::Size(_) | Leaf::Position))
    }

    /// The most sites of some sizes in one term, with its sums written out. With `multiplied`, so are its products.
    fn width(&self, is_counted: impl Fn(usize) -> bool, multiplied: bool) -> usize {
        let among = |sizes: &[usize]| sizes.iter().filter(|&&size| is_counted(size)).count();
        let mut summed: HashMap<NodeId, usize> = HashMap::new();
        let mut widest = 0;
        for &node in &self.nodes {
            let of_term = |term: &Term| {
                let factors = term.factors.iter().map(|own| (summed[&own.tensor.node], own.power.max(1) as usize));
                let inner = match multiplied {
                    true => factors.map(|(width, power)| width * power).sum(),
                    false => factors.map(|own| own.0).max().unwrap_or(0),
                };
                among(&term.dummies) + inner
            };
            let own = match self.graph.node(node) {
                &Node::Leaf(Leaf::Size(size)) => among(&[size]),
                Node::Leaf(Leaf::Position) if multiplied => among(&self.graph.tensor(node).shape),
                Node::Sum(terms) => terms.iter().map(of_term).max().unwrap_or(0),
                // A solution is as good as a tensor of its own.
                other => other.refs().iter().map(|own| summed[&own.node]).max().unwrap_or(0),
            };
            summed.insert(node, own.min(WIDEST));
            widest = widest.max(among(&self.graph.tensor(node).shape) + own);
        }
        widest.min(WIDEST)
    }

    /// For each size, enough sites for all indices of a term, or `most`, to differ from each other and from the fixed ones.
    fn widths(&self, multiplied: bool, most: usize) -> Vec<usize> {
        let are_mixed = self.has_leaf(|leaf, shape| leaf == Leaf::Kron && shape[0] != shape[1]);
        let (fixed, used) = (self.fixed(), self.used());
        let of_size = |(size, least): (usize, usize)| {
            if !used.contains(&size) {
                return least;
            }
            let is_counted = |own: usize| are_mixed || own == size;
            least.max(
                self.width(is_counted, multiplied).min(most) + fixed.iter().filter(|own| is_counted(own.0)).count(),
            )
        };
        self.least().into_iter().enumerate().map(of_size).collect()
    }

    /// The sizes that anything depends on.
    fn used(&self) -> Vec<usize> {
        let of_node = |&node: &NodeId| match self.graph.node(node) {
            &Node::Leaf(Leaf::Size(size)) => vec![size],
            _ => self.graph.tensor(node).shape.clone(),
        };
        self.nodes.iter().flat_map(of_node).unique().collect()
    }

    /// The sizes with the largest made smaller, until the work is within a budget or the fixed components forbid more.
    pub fn within(&self, sizes: &[usize], budget: f64) -> Vec<usize> {
        let (least, mut sizes) = (self.least(), sizes.to_vec());
        while self.work(&sizes) > budget
            && let Some(largest) = (0..sizes.len()).filter(|&own| sizes[own] > least[own]).max_by_key(|&own| sizes[own])
        {
            sizes[largest] = least[largest].max(sizes[largest] - 1 - sizes[largest] / 8);
        }
        sizes
    }

    /// Sizes in which some of `varied` have one of `values`: one alone, all alike, or in steps.
    fn ladders(&self, varied: &[usize], values: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
        let least = self.least();
        let with = |value: &dyn Fn(usize) -> usize| {
            let mut sizes = least.clone();
            varied.iter().enumerate().for_each(|(place, &size)| sizes[size] = sizes[size].max(value(place)));
            sizes
        };
        let of_value = |value: usize| {
            let alone = (0..varied.len()).take(COMBINED).cartesian_product([1, 2]);
            let alone = alone.map(|(only, rest)| with(&|place| if place == only { value } else { rest }));
            alone.chain([with(&|_| value), with(&|place| value + 2 * place)]).collect_vec()
        };
        values.flat_map(of_value).collect()
    }

    /// The least sizes for each way that the conditions on sizes and positions go, among those that `are_wanted`.
    fn turning(&self, are_wanted: impl Fn(&[usize]) -> bool) -> Vec<Vec<usize>> {
        let mut conditions = self.conditions();
        conditions.retain(|own| own.1.iter().all(|side| self.is_count(side.node)));
        let read = Self::new(self.graph, &conditions.iter().flat_map(|own| own.1).map(|own| own.node).collect_vec());
        let (varied, least) = (read.used(), self.least());
        if varied.is_empty() {
            return Vec::new();
        }
        let numbers = self.thresholds(&conditions).into_iter().flat_map(|number| [number, number.recip()]);
        let numbers = numbers.map(|number| number.abs().min(limits::SIZE as f64) as usize);
        let near = (1..=COMBINED).chain(numbers.flat_map(|number| number.max(2) - 1..=number + 2)).unique();
        let near = near.take(COUNTED).collect_vec();
        let combined = varied.iter().map(|_| near.iter().copied()).multi_cartesian_product().map(|values| {
            let mut sizes = least.clone();
            varied.iter().zip(values).for_each(|(&size, value)| sizes[size] = sizes[size].max(value));
            sizes
        });
        let doubled = std::iter::successors(Some(COUNTED), |value| Some(2 * value).filter(|&own| own <= limits::SIZE));
        let ladders = self.ladders(&varied, near.iter().copied().chain(doubled).chain(1..COUNTED));

        let mut left = SEARCH;
        let candidates = ladders.into_iter().chain(combined.take(COMBINATIONS)).unique().filter(|own| are_wanted(own));
        let found = candidates.map_while(|values| {
            let extents = values.iter().zip(&least).map(|(&own, &least)| own.min(SEARCH_SITES).max(least)).collect();
            let sizing = Sizing { values, extents };
            let interpreter = &mut Interpreter::at(self.graph, &sizing, &|_, _| f64::NAN);
            let ways = (left > 0.0).then(|| conditions.iter().map(|&own| self.ways(interpreter, own)).collect_vec())?;
            left -= read.work(&sizing.extents);
            Some((sizing.values, ways))
        });
        let mut seen = HashSet::new();
        let found = found.sorted_by_key(|(values, _)| values.iter().sum::<usize>());
        found.filter_map(|(values, ways)| seen.insert(ways).then_some(values)).take(COUNTED).collect()
    }

    /// The sizes to evaluate at, none of which is larger than `most`. The widest take at most `budget` operations.
    /// `distinct` is the most indices that the tensors can require to differ.
    pub fn coverage(&self, distinct: usize, most: Option<&[usize]>, budget: f64) -> Coverage {
        let capped = |sizes: Vec<usize>| match most {
            Some(most) => sizes.into_iter().zip(most).map(|(own, &most)| own.min(most)).collect(),
            None => sizes,
        };
        let needed = capped(self.widths(false, distinct));
        let widest = self.within(&needed, budget);
        let wider = [true, false].map(|multiplied| capped(self.widths(multiplied, WIDEST)));
        let mut polynomial = Vec::new();
        if self.reads_counts() || self.has_leaf(|leaf, _| leaf == Leaf::Kron) {
            // A polynomial in a size is known from one more value than its degree.
            let last = if self.reads_counts() { wider[0].iter().max().map_or(0, |degree| degree + 1) } else { 0 };
            let fixed = self.least().into_iter().filter(|&least| least > 1);
            let ladders = self.ladders(&self.used(), (1..=last).chain(fixed)).into_iter().map(capped).unique();
            let mut left = GLANCES;
            polynomial.extend(ladders.filter(|sizes| {
                let work = self.work(sizes);
                (work <= GLANCE.min(left)).then(|| left -= work).is_some()
            }));
        }
        let sizing = |values: Vec<usize>| {
            let is_whole = self.work(&values) <= budget.min(TURNING);
            let extents = if is_whole { values.clone() } else { self.within(&values, GLANCE) };
            Sizing { values, extents }
        };
        let turning = self.turning(|sizes| capped(sizes.to_vec()) == sizes);
        // Where a size is not what turns a condition, it is as large as the terms need.
        let widened =
            turning.iter().map(|own| own.iter().zip(&widest).map(|(&own, &wide)| own.max(wide)).collect_vec());
        let widened = widened.filter(|sizes| self.work(sizes) <= GLANCES).collect_vec();
        let turning = turning.into_iter().chain(widened).unique().map(sizing).collect();

        Coverage {
            least: self.least(),
            unreached: (widest != needed).then_some(needed),
            widest,
            wider,
            polynomial,
            turning,
        }
    }
}

fn count(sizes: &[usize], extents: &[usize]) -> f64 {
    sizes.iter().map(|&size| extents[size] as f64).product()
}
