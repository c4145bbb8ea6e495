//! A program that is ready to run: its blocks are machine code, and its nests have plans.

use std::{
    fmt,
    sync::{Arc, LazyLock, OnceLock},
};

use macrodyn_program::{Layout, Program, Step, Tapes};

use crate::vector::Plan;

/// A back end's translation of a program's blocks.
pub trait Blocks: Send + Sync {
    /// Runs the numbered block on a whole workspace.
    fn run(&self, block: usize, workspace: &mut [f64]);
}

struct Functions(&'static [fn(&mut [f64])]);

impl Blocks for Functions {
    fn run(&self, block: usize, workspace: &mut [f64]) {
        self.0[block](workspace);
    }
}

/// Names one of a program's lists of steps.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    Prepare,
    Rhs,
    Outputs,
    Stop,
    Switches,
    Linearise,
    Tangent,
    Objective,
    Branches,
    BranchRates,
    Init(usize),
    Image(usize),
    Watched(usize),
    Transposed(usize),
}

/// The number of the first part of each kind that a program has a list of, and then the count of all parts.
fn first_numbers(program: &Program) -> [usize; 5] {
    let counts =
        [10, program.inits.len(), program.systems.len(), program.watched.len(), program.adjoint.routines.len()];
    std::array::from_fn(|kind| counts[..=kind].iter().sum())
}

type MakeTapes = Box<dyn FnOnce() -> Option<Tapes> + Send>;

struct Inner {
    program: Program,
    /// Few runs need them, so they are made on their first use.
    tapes: LazyLock<Option<Tapes>, MakeTapes>,
    blocks: Box<dyn Blocks>,
    /// For each part, a plan for each of its nests and products. Planning waits for the first use.
    plans: Vec<OnceLock<Vec<Arc<Plan>>>>,
}

/// A compiled model. Clones share it.
#[derive(Clone)]
pub struct System(Arc<Inner>);

impl System {
    /// A program with the blocks that a back end made for it.
    pub fn new(program: Program, blocks: impl Blocks + 'static) -> Self {
        Self::with_tapes(program, blocks, || None)
    }

    /// The same, with a way to its routines in double-double arithmetic.
    pub fn with_tapes(
        program: Program,
        blocks: impl Blocks + 'static,
        tapes: impl FnOnce() -> Option<Tapes> + Send + 'static,
    ) -> Self {
        let parts = first_numbers(&program)[4];
        Self(Arc::new(Inner {
            program,
            tapes: LazyLock::new(Box::new(tapes)),
            blocks: Box::new(blocks),
            plans: (0..parts).map(|_| OnceLock::new()).collect(),
        }))
    }

    /// A program whose blocks are Rust functions.
    pub fn with_functions(program: Program, blocks: &'static [fn(&mut [f64])]) -> Self {
        Self::new(program, Functions(blocks))
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// What the model takes and gives.
    pub fn layout(&self) -> &Layout {
        &self.0.program.layout
    }

    pub(crate) fn run_block(&self, block: usize, workspace: &mut [f64]) {
        self.0.blocks.run(block, workspace);
    }

    pub(crate) fn tapes(&self) -> Option<&Tapes> {
        self.0.tapes.as_ref()
    }

    /// The steps of a part, and the plans of those that have one.
    pub(crate) fn steps(&self, part: Part) -> (&[Step], &[Arc<Plan>]) {
        let program = self.program();
        let [inits, images, watched, transposed, _] = first_numbers(program);
        let (number, steps) = match part {
            Part::Prepare => (0, &program.prepare),
            Part::Rhs => (1, &program.rhs.steps),
            Part::Outputs => (2, &program.outputs.steps),
            Part::Stop => (3, &program.stop.steps),
            Part::Switches => (4, &program.switches.steps),
            Part::Linearise => (5, &program.linearise),
            Part::Tangent => (6, &program.tangent.steps),
            Part::Objective => (7, &program.adjoint.objective.steps),
            Part::Branches => (8, &program.branches.steps),
            Part::BranchRates => (9, &program.branch_rates.steps),
            Part::Init(at) => (inits + at, &program.inits[at].routine.steps),
            Part::Image(at) => (images + at, &program.systems[at].image.steps),
            Part::Watched(at) => (watched + at, &program.watched[at].routine.steps),
            Part::Transposed(at) => (transposed + at, &program.adjoint.routines[at].routine.steps),
        };
        let plan = |step: &Step| Plan::new(step, program.workspace).map(Arc::new);
        (steps, self.0.plans[number].get_or_init(|| steps.iter().filter_map(plan).collect()))
    }
}

impl fmt::Debug for System {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("System").field("layout", self.layout()).finish_non_exhaustive()
    }
}

/// A struct that `model!` made, which keeps the text that it was made from.
pub trait MacroModel {
    #[doc(hidden)]
    const NAME: &str;
    #[doc(hidden)]
    const TEXT: &str;
    /// What the paths of its `use`s are relative to.
    #[doc(hidden)]
    const FOLDER: &str;
    /// Each as a setting.
    #[doc(hidden)]
    const SIZES: &[&str];
    #[doc(hidden)]
    const SITE_SYMMETRIC: bool;
}
