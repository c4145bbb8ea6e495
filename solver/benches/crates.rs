//! Our matrix product, small LU and thread pool against faer and rayon. After criterion's report come the ratios of the
//! best times, which a busy machine disturbs least.

use std::{
    hint::black_box,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use criterion::Criterion;
use faer::{Accum, Mat, Par, linalg::matmul::matmul};
use macrodyn_program::{Matrix, Program, Routine, Step};
use macrodyn_solver::{Job, Lu, Point, System, ThreadPool, VectorLevel, problem};

/// Products in one call, so that the evaluator's own work does not count.
const PRODUCTS: usize = 32;
const PARTS: usize = 4;

/// The time of the other crate over ours.
fn compare(criterion: &mut Criterion, name: &str, calls: [&mut dyn FnMut(); 2]) -> String {
    let mut best = [f64::NAN; 2];
    for (call, whose, best) in itertools::izip!(calls, ["ours", "theirs"], &mut best) {
        criterion.bench_function(&format!("{name}/{whose}"), |bencher| {
            bencher.iter_custom(|count| {
                let start = Instant::now();
                (0..count).for_each(|_| call());
                let time = start.elapsed();
                *best = best.min(time.as_secs_f64() * 1e6 / count as f64);
                time
            })
        });
    }
    format!("{name:<16} {:9.2} µs, and theirs takes {:.2} times as long", best[0], best[1] / best[0])
}

/// A B and A Bᵀ in turn, as the models have them.
fn product(criterion: &mut Criterion, side: usize) -> String {
    let area = (side * side + 8).next_multiple_of(8);
    let matrix =
        |number, [row_stride, column_stride]: [_; 2]| Matrix { start: number * area, row_stride, column_stride };
    let step = |turn: usize| {
        let (left, right) = (matrix(1, [side, 1]), matrix(2, [[side, 1], [1, side]][turn % 2]));
        Step::Product { target: 3 * area, left, right, rows: side, inner: side, columns: side }
    };
    let rhs = Routine { steps: (0..PRODUCTS).map(step).collect(), ..Routine::default() };
    let system = System::with_functions(Program { workspace: 4 * area, rhs, ..Program::default() }, &[]);
    let mut evaluator = problem::<Point>(&system, &[], &[]).evaluator().unwrap();
    let [left, right, mut target] = [(); 3].map(|()| Mat::<f64>::zeros(side, side));
    // By columns, the same products are those of the transposes.
    let mut theirs = || {
        for right in [right.as_ref(), right.transpose()].into_iter().cycle().take(PRODUCTS) {
            matmul(black_box(&mut target), Accum::Replace, right, &left, 1.0, Par::Seq);
        }
    };
    compare(criterion, &format!("product/{side}"), [&mut || _ = black_box(evaluator.rhs(0.0, &[])), &mut theirs])
}

/// One factorisation and one solve.
fn lu<const OWN: usize>(side: usize) -> impl FnMut() {
    let matrix: Vec<_> = (1..=side * side).map(|at| ((at * at) as f64).sin()).collect();
    let (mut lu, mut source) = (Lu::<OWN>::default(), vec![0.0; side]);
    let level = VectorLevel::best();
    move || {
        lu.columns_mut(side).zip(matrix.chunks(side)).for_each(|(own, given)| own.copy_from_slice(given));
        lu.factor(level, std::iter::repeat(1.0));
        source.fill(1.0);
        lu.solve(level, black_box(&mut source), 0..1);
    }
}

/// Each part takes this long.
#[derive(Clone, Copy)]
struct Spin(Duration);

impl Job for Spin {
    fn run(&self, _thread: usize, _part: usize) {
        let start = Instant::now();
        while start.elapsed() < self.0 {}
    }
}

/// A nest of so many microseconds on two threads, against rayon with a caller that sleeps, and with one that works.
fn pool(criterion: &mut Criterion, microseconds: u64) -> [String; 2] {
    let (job, mut ours) = (Spin(Duration::from_micros(microseconds) / PARTS as u32), ThreadPool::new(2));
    ours.grow_to(2);
    [("install", 2), ("scope", 1)].map(|(name, workers)| {
        let rayon = rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap();
        let mut theirs = || {
            let next = AtomicUsize::new(0);
            let work = || {
                while next.fetch_add(1, Ordering::Relaxed) < PARTS {
                    job.run(0, 0);
                }
            };
            if workers == 2 {
                rayon.install(|| rayon::join(work, work));
            } else {
                rayon.in_place_scope(|scope| {
                    scope.spawn(|_| work());
                    work();
                });
            }
        };
        compare(criterion, &format!("pool/{name}/{microseconds}"), [&mut || ours.run(job, PARTS), &mut theirs])
    })
}

fn main() {
    let times = [50, 300].map(Duration::from_millis);
    let criterion = &mut Criterion::default()
        .warm_up_time(times[0])
        .measurement_time(times[1])
        .nresamples(1001)
        .configure_from_args();
    let mut report = Vec::new();
    report.extend([2, 3, 4, 8, 16, 32, 64, 128].map(|side| product(criterion, side)));
    for side in [2, 4, 9, 16, 32, 64, 128, 256] {
        report.push(compare(criterion, &format!("lu/{side}"), [&mut lu::<{ usize::MAX }>(side), &mut lu::<0>(side)]));
    }
    report.extend([10, 30, 300].into_iter().flat_map(|microseconds| pool(criterion, microseconds)));
    println!("\n{}", report.join("\n"));
}
