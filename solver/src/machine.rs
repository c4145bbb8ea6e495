//! The memory of one evaluation, and the loop that runs steps on it.

use std::sync::OnceLock;

use macrodyn_program::{Routine, Step};

use crate::{
    System, VectorLevel,
    linear::{LinearSolver, Trouble},
    system::Part,
    vector::{self, Cell, Product},
};

pub struct Machine {
    pub workspace: Vec<f64>,
    level: VectorLevel,
    /// One area for each thread. They grow to their full size in the first call.
    scratch: Vec<Vec<Cell>>,
    /// Started when a nest is first worth sharing.
    pool: OnceLock<Option<rayon::ThreadPool>>,
    solvers: Vec<LinearSolver>,
    /// The first linear system that could not be solved, since this was last cleared.
    pub trouble: Option<(usize, Trouble)>,
}

impl Machine {
    pub fn new(system: &System, level: VectorLevel, threads: usize) -> Self {
        let program = system.program();
        Self {
            workspace: vec![0.0; program.workspace],
            level,
            scratch: vec![Vec::new(); threads.max(1)],
            pool: OnceLock::new(),
            trouble: None,
            solvers: program.systems.iter().map(|_| LinearSolver::default()).collect(),
        }
    }

    pub fn result(&self, routine: &Routine) -> &[f64] {
        &self.workspace[routine.result..][..routine.len]
    }

    /// The number of the linear system that is nearest to singular, and its margin.
    pub fn least_margin(&self) -> Option<(usize, f64)> {
        let margins = self.solvers.iter().enumerate().filter_map(|(number, solver)| Some((number, solver.margin()?)));
        margins.min_by(|left, right| left.1.total_cmp(&right.1))
    }

    fn reserve(&mut self, cells: usize) {
        if self.scratch[0].len() < cells {
            self.scratch.iter_mut().for_each(|area| area.resize(cells, Cell::default()));
        }
    }

    pub fn run(&mut self, system: &System, part: Part) {
        let (steps, plans) = system.steps(part);
        let mut plans = plans.iter();
        for step in steps {
            let workspace = &mut self.workspace[..];
            match *step {
                Step::Block(block) => system.run_block(block, workspace),
                Step::Arcsines { target, len } => {
                    vector::arcsines(self.level, &mut workspace[target..][..len.next_multiple_of(8)])
                }
                Step::Fill(_) => {
                    let plan = plans.next().expect("each nest has a plan");
                    self.reserve(plan.cells);
                    let threads = self.scratch.len();
                    // Without threads the numbers are the same, so a pool that cannot start is no error.
                    let start = || rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok();
                    let pool = if threads > 1 && plan.is_worth_threads() {
                        self.pool.get_or_init(start).as_ref()
                    } else {
                        None
                    };
                    vector::run_nest(self.level, plan, &mut self.workspace, &mut self.scratch, pool);
                }
                Step::Product { target, left, right, rows, inner, columns } => {
                    self.reserve(inner);
                    let product = Product { target, left, right, rows, inner, columns };
                    vector::multiply(self.level, &product, &mut self.workspace, &mut self.scratch[0]);
                }
                Step::Count { target, len } => {
                    workspace[target..][..len].iter_mut().zip(1..).for_each(|(slot, count)| *slot = count.into())
                }
                Step::Move { source, target, len } => workspace.copy_within(source..source + len, target),
                Step::Unpack { source, target, side } => {
                    let mut next = source;
                    for row in 0..side {
                        for column in row..side {
                            workspace[target + row * side + column] = workspace[next];
                            workspace[target + column * side + row] = workspace[next];
                            next += 1;
                        }
                    }
                }
                Step::Pack { source, mut target, side } => {
                    for row in 0..side {
                        workspace.copy_within(source + row * side + row..source + (row + 1) * side, target);
                        target += side - row;
                    }
                }
                Step::Renew(number) => self.solvers[number].renew(),
                Step::Solve { system: number, source, target, columns } => {
                    self.solve(system, number, source, target, columns)
                }
            }
        }
    }

    fn solve(&mut self, system: &System, number: usize, source: usize, target: usize, columns: usize) {
        let linear = &system.program().systems[number];
        let len = linear.image.len;
        let mut solver = std::mem::take(&mut self.solvers[number]);
        solver.set_sources(&self.workspace[source..][..len * columns]);
        let outcome = solver.solve(len, &mut |vector, image| {
            self.workspace[linear.probe..][..len].copy_from_slice(vector);
            self.run(system, Part::Image(number));
            image.copy_from_slice(self.result(&linear.image));
        });
        self.workspace[target..][..len * columns].copy_from_slice(solver.solutions());
        self.solvers[number] = solver;
        // NaN and no error, because the solution may be in a branch that is not taken.
        if let Err(trouble) = outcome {
            self.workspace[target..][..len * columns].fill(f64::NAN);
            self.trouble.get_or_insert((number, trouble));
        }
    }
}
