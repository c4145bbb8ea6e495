//! The memory of one evaluation, and the loop that runs steps on it.

use macrodyn_program::{HALF_LANES, RoutineId, Step};
use macrodyn_special::{VectorLevel, apply_to_arrays};

use super::{
    integrals::Integrals,
    linear::{LinearSolver, SolveError},
    pool::ThreadPool,
    system::System,
    vector::{arena::Arena, kernels::plan::Task},
};

pub struct Machine {
    pub workspace: Arena,
    pub level: VectorLevel,
    pool: ThreadPool<Task>,
    solvers: Vec<LinearSolver>,
    /// The first linear system that could not be solved, since this was last cleared.
    pub solve_error: Option<(usize, SolveError)>,
    pub integrals: Integrals,
}

impl Machine {
    pub fn new(system: &System, level: VectorLevel, threads: usize, tolerance: f64) -> Self {
        let program = system.program();
        Self {
            workspace: Arena::new(program.workspace),
            level,
            pool: ThreadPool::new(threads),
            solve_error: None,
            integrals: Integrals::new(tolerance),
            solvers: program.systems.iter().map(|_| LinearSolver::default()).collect(),
        }
    }

    #[inline]
    pub fn result(&self, system: &System, id: RoutineId) -> &[f64] {
        &self.workspace[system.program().routine(id).1]
    }

    /// The number of the linear system that is nearest to singular, and its margin.
    pub fn least_margin(&self) -> Option<(usize, f64)> {
        let margins = self.solvers.iter().enumerate().filter_map(|(number, solver)| Some((number, solver.margin?)));
        margins.min_by(|left, right| left.1.total_cmp(&right.1))
    }

    /// Runs a routine, and gives its result.
    pub fn run(&mut self, system: &System, id: RoutineId) -> &[f64] {
        let ((steps, result), mut plans) = (system.program().routine(id), system.plans(id).iter());
        for (number, step) in steps.iter().enumerate() {
            let workspace = &mut self.workspace;
            match *step {
                Step::Block(block) => system.run_block(block, workspace),
                Step::Map { function, source, target, len } => {
                    let (arguments, values) = workspace.split_at_mut(target);
                    let values = &mut values[..len.next_multiple_of(HALF_LANES)];
                    apply_to_arrays(self.level, function, &arguments[source..], values);
                }
                Step::Fill(_) | Step::Product { .. } | Step::PairSums(_) => {
                    plans.next().expect("each has a plan").run(self.level, workspace, &mut self.pool)
                }
                Step::Integrate(ref tensors) => self.integrals.run(self.level, (id, number), tensors, workspace),
                Step::Count { target, len } => {
                    workspace[target..][..len].iter_mut().zip(1..).for_each(|(slot, count)| *slot = count.into())
                }
                Step::Move { source, target, len } => workspace.copy_within(source..source + len, target),
                Step::Unpack { source, target, side, depth: 1 } => unpack(workspace, source, target, side),
                Step::Unpack { source, target, side, depth } => unpack_levels(workspace, source, target, side, depth),
                Step::Pack { source, target, side, depth } => pack(workspace, source, target, side, depth),
                Step::Renew(number) => self.solvers[number].renew(),
                Step::Solve { system: number, source, target, columns } => {
                    self.solve(system, number, source, target, columns)
                }
            }
        }
        &self.workspace[result]
    }

    fn solve(&mut self, system: &System, number: usize, source: usize, target: usize, columns: usize) {
        let linear = &system.program().systems[number];
        let len = linear.unknowns;
        let outcome = if let Some(matrix) = linear.matrix {
            self.workspace.copy_within(source..source + len * columns, target);
            let (entries, sources) = self.workspace.split_at_mut(target);
            self.solvers[number].solve_matrix(
                self.level,
                &entries[matrix..][..len * len],
                len,
                &mut sources[..len * columns],
            )
        } else {
            let mut solver = std::mem::take(&mut self.solvers[number]);
            solver.set_sources(&self.workspace[source..][..len * columns]);
            let outcome = solver.solve(self.level, len, &mut |vector, image| {
                self.workspace[linear.probe..][..len].copy_from_slice(vector);
                image.copy_from_slice(self.run(system, RoutineId::Image(number)));
            });
            self.workspace[target..][..len * columns].copy_from_slice(solver.solutions());
            self.solvers[number] = solver;
            outcome
        };
        // NaN and no error, because the solution may be in a branch that is not taken.
        if let Err(solve_error) = outcome {
            self.workspace[target..][..len * columns].fill(f64::NAN);
            self.solve_error.get_or_insert((number, solve_error));
        }
    }
}

fn unpack(workspace: &mut [f64], source: usize, target: usize, side: usize) {
    let ranges = [source..source + side * (side + 1) / 2, target..target + side * side];
    let [triangle, square] = workspace.get_disjoint_mut(ranges).expect("tensors do not overlap");
    let mut values = triangle.iter();
    for row in 0..side {
        for (column, &value) in (row..side).zip(&mut values) {
            (square[row * side + column], square[column * side + row]) = (value, value);
        }
    }
}

fn unpack_levels(workspace: &mut [f64], mut source: usize, target: usize, side: usize, depth: usize) {
    for (row, column) in (0..side).flat_map(|row| (row..side).map(move |column| (row, column))) {
        for entry in [row * side + column, column * side + row] {
            workspace.copy_within(source..source + depth, target + entry * depth);
        }
        source += depth;
    }
}

fn pack(workspace: &mut [f64], source: usize, mut target: usize, side: usize, depth: usize) {
    for row in 0..side {
        workspace.copy_within(source + (row * side + row) * depth..source + (row + 1) * side * depth, target);
        target += (side - row) * depth;
    }
}
