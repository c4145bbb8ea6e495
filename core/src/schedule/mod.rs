//! From the graph to the program: here, and only here, indices take their values.
//!
//! A small routine is unrolled into scalar values. In a large one each shared tensor is
//! *placed* in the workspace by a nest or a matrix product. Either way the work goes into the
//! section of the earliest stage at which it can be done, and `blocks` cuts the sections up.

mod adjoint;
pub mod assemble;
pub mod block;
mod blocks;
mod correlations;
pub mod cost;
mod exchange;
mod fusion;
mod gather;
pub mod integrals;
pub mod layout;
mod matrix;
mod nest;
mod order;
mod place;
mod products;
pub mod routines;
pub mod spectra;
mod switches;
pub mod tape;
mod unroll;

use std::collections::{HashMap, HashSet};

use macrodyn_program::{LANES, Layout, Program, Step};

use self::{
    block::{Block, Scalar},
    correlations::{Form, UnrolledSum},
};
use crate::tensor::{Depends, Graph, Leaf, Node, NodeId, Operation};

/// A nest costs as much as some hundred scalar operations, however small it is. So a routine of more tensors than these may be
/// longer in proportion, up to a factor. J·v is run less often, and so repays less compilation.
const TENSORS: f64 = 20.0;
const TANGENT_TENSORS: f64 = 50.0;
const MOST_UNROLLED: f64 = 12.0;
/// A nest along an index of this many values repays its cost, so work on such tensors gets no such allowance.
const LONG_INDEX: usize = 2 * LANES;

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to make the site-symmetric form.
    pub site_symmetric: bool,
    /// A routine of up to about this many operations is unrolled, and a longer one if its tensors are small.
    pub unroll_limit: usize,
    /// The parameters that the transposed routines give derivatives by. With none, there are no such routines.
    pub controls: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { site_symmetric: false, unroll_limit: 3000, controls: Vec::new() }
    }
}

/// A program, and the blocks that a back end must supply for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Compiled {
    /// The steps and the layout.
    pub program: Program,
    /// The blocks, by their numbers.
    pub blocks: Vec<Block>,
    /// If the model has events, the program whose right-hand side is the state after one.
    pub jumps: Option<Box<Compiled>>,
}

/// How often a value changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Run,
    Call,
    /// With v in J·v.
    Direction,
    /// With the vector that a linear map acts on.
    Probe,
}

/// A place in [`Scheduler::values`].
type ValueId = usize;

struct Value {
    scalar: Scalar<ValueId>,
    stage: Stage,
    name: Option<String>,
}

#[derive(Clone)]
enum Item {
    Compute(ValueId),
    Store(usize, ValueId),
    Step(Step),
}

/// The steps of a routine are those of `section`, once the sections have been cut into blocks.
#[derive(Clone, Copy)]
pub struct Pending {
    pub section: usize,
    pub result: usize,
    pub len: usize,
}

pub struct PendingSystem {
    pub name: String,
    pub unknowns: usize,
    pub matrix: Option<usize>,
    pub probe: usize,
    pub image: Pending,
}

pub struct Scheduler<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    /// The first slot of each state, constant, direction, draw and probe.
    pub inputs: HashMap<Leaf, usize>,
    pub workspace: usize,
    pub systems: Vec<PendingSystem>,
    unroll_limit: f64,
    values: Vec<Value>,
    /// Those of the values that are sums over pairs, until they have been gathered.
    pair_sums: HashMap<ValueId, UnrolledSum>,
    /// The slots that a value is written to where it is computed.
    homes: HashMap<ValueId, Vec<usize>>,
    sections: Vec<Vec<Item>>,
    /// The section that each stage writes to now.
    current: [usize; 4],
    unrolled: bool,
    /// How many references each tensor has in the current routine.
    uses: HashMap<NodeId, usize>,
    memo: Memo,
}

/// What has been computed, and is still valid.
#[derive(Default)]
struct Memo {
    scalars: HashMap<Scalar<ValueId>, ValueId>,
    components: HashMap<(NodeId, Vec<usize>), ValueId>,
    stored: HashMap<ValueId, usize>,
    placed: HashMap<NodeId, usize>,
    /// The number of each linear map, by its images, and the first slot of each solution.
    maps: HashMap<Vec<NodeId>, (Stage, usize)>,
    solutions: HashMap<(Vec<NodeId>, Vec<NodeId>), (Stage, usize)>,
}

/// The section of what is done once for a run.
pub const PREPARE: usize = 0;

fn stage_of(depends: Depends) -> Stage {
    if depends.contains(Depends::PROBE) {
        Stage::Probe
    } else if depends.contains(Depends::DIRECTION) {
        Stage::Direction
    } else if (depends - Depends::SIZES - Depends::CONSTANTS).is_empty() {
        Stage::Run
    } else {
        Stage::Call
    }
}

fn volume(graph: &Graph, sizes: &[usize]) -> f64 {
    sizes.iter().map(|&size| graph.extents[size] as f64).product()
}

fn stored_volume(graph: &Graph, node: NodeId) -> f64 {
    let tensor = graph.tensor(node);
    volume(graph, &tensor.shape) / (1 + tensor.symmetry.len()) as f64
}

fn work_of_component(graph: &Graph, node: NodeId) -> f64 {
    match graph.node(node) {
        Node::Sum(terms) => terms.iter().map(|term| volume(graph, &term.dummies) * term.factors.len() as f64).sum(),
        Node::Leaf(_) => 0.0,
        _ => 1.0,
    }
}

/// About how many scalar operations it takes to compute `roots`.
pub fn work(graph: &Graph, roots: &[NodeId]) -> f64 {
    graph.reachable(roots).into_iter().map(|node| work_of_component(graph, node) * stored_volume(graph, node)).sum()
}

/// About how long the blocks of `roots` would be, how much of that is along a long index, and of how many tensors. A sum over
/// pairs is not in them, but each argument of a function is.
fn scalar_work(graph: &Graph, roots: &[NodeId]) -> (f64, f64, usize) {
    let (mut pending, mut seen, mut total, mut long) = (roots.to_vec(), HashSet::new(), 0.0, 0.0);
    while let Some(node) = pending.pop() {
        if !seen.insert(node) {
            continue;
        }
        let (each, operands) = match (Form::of_unrolled(graph, node), graph.node(node)) {
            (Some(form), _) => (1.0, form.operands().collect()),
            (None, own @ Node::Apply(Operation::Function(_), arguments)) => (arguments.len() as f64, own.children()),
            (None, own) => (work_of_component(graph, node), own.children()),
        };
        let work = each * stored_volume(graph, node);
        total += work;
        if graph.tensor(node).shape.iter().any(|&size| graph.extents[size] >= LONG_INDEX) {
            long += work;
        }
        pending.extend(operands);
    }
    (total, long, seen.len())
}

impl<'a> Scheduler<'a> {
    pub fn new(graph: &'a Graph, layout: &'a Layout, unroll_limit: usize) -> Self {
        Self {
            graph,
            layout,
            inputs: HashMap::new(),
            workspace: layout.direction_slot(),
            systems: Vec::new(),
            unroll_limit: unroll_limit as f64,
            values: Vec::new(),
            pair_sums: HashMap::new(),
            homes: HashMap::new(),
            sections: vec![Vec::new()],
            current: [PREPARE; 4],
            unrolled: true,
            uses: HashMap::new(),
            memo: Memo::default(),
        }
    }

    pub fn allocate(&mut self, len: usize) -> usize {
        let start = self.workspace;
        // The caller refuses a workspace past the limit; this only keeps the count from wrapping.
        self.workspace += len.min(crate::limits::WORKSPACE + 1);
        start
    }

    /// Slots for a tensor that is written in whole vectors.
    fn allocate_padded(&mut self, len: usize) -> usize {
        self.allocate_aligned(len.saturating_add(LANES - 1))
    }

    /// Schedules a routine whose result is the stored components of `roots`, one after another.
    pub fn routine(&mut self, roots: &[NodeId]) -> Pending {
        let section = self.new_section();
        self.in_sections([PREPARE, section, section, section], roots, TENSORS)
    }

    /// A routine that hoists nothing, because it runs while the constants are being set.
    pub fn init(&mut self, roots: &[NodeId]) -> Pending {
        let outer = std::mem::take(&mut self.memo);
        let section = self.new_section();
        let routine = self.in_sections([section; 4], roots, f64::INFINITY);
        self.memo = outer;
        routine
    }

    /// J·v: the section of what all directions share, and the routine for one direction.
    pub fn tangent(&mut self, roots: &[NodeId]) -> (usize, Pending) {
        let (shared, own) = (self.new_section(), self.new_section());
        (shared, self.in_sections([PREPARE, shared, own, own], roots, TANGENT_TENSORS))
    }

    fn in_sections(&mut self, sections: [usize; 4], roots: &[NodeId], usual_tensors: f64) -> Pending {
        self.current = sections;
        let (work, long, tensors) = scalar_work(self.graph, roots);
        let limit = self.unroll_limit * (tensors as f64 / usual_tensors).clamp(1.0, MOST_UNROLLED);
        let is_short = work <= limit && long <= self.unroll_limit;
        self.unrolled = self.layout.site_symmetric && self.graph.levels.is_none() || is_short;

        self.uses.clear();
        let nodes = self.graph.reachable(roots);
        let children = nodes.iter().flat_map(|&node| self.graph.node(node).children());
        children.chain(roots.iter().copied()).for_each(|node| *self.uses.entry(node).or_default() += 1);
        self.place_integrals(&nodes);
        let routine = self.gather(roots, Stage::Direction);
        self.forget(Stage::Call);
        routine
    }

    /// Puts the stored components of `roots` in consecutive slots, at the given stage.
    fn gather(&mut self, roots: &[NodeId], stage: Stage) -> Pending {
        let len = roots.iter().map(|&root| self.stored_len(root)).fold(0, usize::saturating_add);
        let result = self.allocate(len);
        let mut target = result;
        for &root in roots {
            self.store(root, target, stage);
            target = target.saturating_add(self.stored_len(root));
        }
        Pending { section: self.current[stage as usize], result, len }
    }

    fn new_section(&mut self) -> usize {
        self.sections.push(Vec::new());
        self.sections.len() - 1
    }

    fn stage(&self, node: NodeId) -> Stage {
        stage_of(self.graph.depends(node))
    }

    fn push(&mut self, stage: Stage, item: Item) {
        self.sections[self.current[stage as usize]].push(item);
    }

    /// Drops what was computed at `stage` or later, which the next section cannot count on.
    fn forget(&mut self, stage: Stage) {
        let (graph, values, memo) = (self.graph, &self.values, &mut self.memo);
        memo.scalars.retain(|_, value| values[*value].stage < stage);
        memo.components
            .retain(|(node, _), value| values[*value].stage < stage && stage_of(graph.depends(*node)) < stage);
        memo.stored.retain(|value, _| values[*value].stage < stage);
        memo.placed.retain(|node, _| stage_of(graph.depends(*node)) < stage);
        memo.maps.retain(|_, map| map.0 < stage);
        memo.solutions.retain(|_, solution| solution.0 < stage);
    }
}
