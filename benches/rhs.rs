//! One right-hand side against the scalar baseline, and against other work. After criterion's report
//! come the ratios. For those the contestants take turns, so that a busy machine slows all alike.

#[path = "support/baseline.rs"]
mod baseline;
#[path = "support/states.rs"]
mod states;
#[path = "support/variants.rs"]
mod variants;

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use baseline::Baseline;
use criterion::Criterion;
use itertools::Itertools;
use macrodyn::{
    Evaluator, Problem, Start,
    internal::{VectorLevel, apply_to_arrays, program::Function},
    runtime::ModelBuilder,
};
use states::Overlaps;

macrodyn::model! { struct Gd2(K = 2); use gd; }
macrodyn::model! { struct Gd3(K = 3); use gd; }
macrodyn::model! { struct Gd4(K = 4); use gd; }
macrodyn::model! { struct Gd5(K = 5); use gd; }
macrodyn::model! { struct Gd8(K = 8); use gd; }
macrodyn::model! { struct Gd16(K = 16); use gd; }
macrodyn::model! { struct Gd32(K = 32); use gd; }
macrodyn::model! { struct Gd64(K = 64); use gd; }

const ETA: f64 = 0.5;
const SIGMA2: f64 = 0.01;

const TURNS: usize = 150;
const TURN: Duration = Duration::from_millis(2);

/// A name, and one call that gives a number which must be computed.
type Contestant = (String, Box<dyn FnMut() -> f64>);

struct Bench {
    criterion: Criterion,
    report: Vec<String>,
}

fn evaluator(problem: Problem) -> (Evaluator, Vec<f64>) {
    let evaluator = problem.set("eta", ETA).set("sigma2", SIGMA2).evaluator().unwrap();
    let state = evaluator.start().1.to_vec();
    (evaluator, state)
}

fn contestant(name: impl ToString, problem: Problem) -> Contestant {
    let (mut evaluator, state) = evaluator(problem);
    (name.to_string(), Box::new(move || evaluator.rhs(0.0, black_box(&state)).unwrap()[0]))
}

fn loaded(model: ModelBuilder, start: Start) -> Problem {
    model.start(start).compile().unwrap().problem()
}

/// J·v, at a new state each time or always at the same one.
fn product(name: &str, problem: Problem, moves: bool) -> Contestant {
    let (mut evaluator, mut state) = evaluator(problem);
    let direction = (0..state.len()).map(|component| (component as f64).sin()).collect_vec();
    let call = move || {
        state[0] = f64::from_bits(state[0].to_bits() ^ u64::from(moves));
        evaluator.jacobian_product(0.0, black_box(&state), &direction).unwrap()[0]
    };
    (name.to_owned(), Box::new(call))
}

impl Bench {
    /// The best time of each in nanoseconds, unless a filter leaves them all out.
    fn compare(&mut self, group: &str, mut contestants: Vec<Contestant>) -> Option<Vec<(String, f64)>> {
        let mut has_run = false;
        for (name, call) in &mut contestants {
            self.criterion.bench_function(&format!("{group}/{name}"), |bencher| {
                has_run = true;
                bencher.iter(&mut *call);
            });
        }
        let mut best = has_run.then(|| vec![(1, f64::INFINITY); contestants.len()])?;
        let start = Instant::now();
        for _ in (0..TURNS).take_while(|_| start.elapsed() < Duration::from_secs(4)) {
            for ((_, call), (calls, best)) in contestants.iter_mut().zip(&mut best) {
                let turn = Instant::now();
                (0..*calls).for_each(|_| _ = black_box(call()));
                let each = turn.elapsed().as_secs_f64() / f64::from(*calls);
                (*calls, *best) = ((TURN.as_secs_f64() / each).ceil() as u32, best.min(each * 1e9));
            }
        }
        Some(contestants.into_iter().zip(best).map(|(contestant, best)| (contestant.0, best.1)).collect())
    }

    fn gd(&mut self, units: usize, by_macro: &Problem) {
        for (kind, overlaps) in [("random", Overlaps::random(units, units)), ("late", Overlaps::late(units))] {
            let (name, problem) = (format!("gd/{units}/{kind}"), by_macro.clone().start(overlaps.start(false)));
            let (mut ours, state) = evaluator(problem.clone());
            let mut baseline = Baseline::new(units, &overlaps.covariance(), ETA, SIGMA2);
            for (theirs, ours) in baseline.rhs(&state).iter().zip(ours.rhs(0.0, &state).unwrap()) {
                assert!((theirs - ours).abs() < 1e-11, "the baseline must compute the same: {theirs} and {ours}");
            }
            let arcsines = baseline.arcsines() as f64;
            let mut contestants: Vec<Contestant> =
                vec![("baseline".into(), Box::new(move || baseline.rhs(black_box(&state))[0]))];
            let levels = VectorLevel::available().into_iter().take(2);
            contestants.extend(levels.map(|level| contestant(level, problem.clone().vector_level(level))));
            contestants.push(contestant("JIT", loaded(ModelBuilder::load("gd").unwrap(), overlaps.start(false))));
            let Some(times) = self.compare(&name, contestants) else { continue };
            let cell = |(name, time): &(String, f64)| {
                format!(" | {name} {:.2}× ({:.2} ns)", times[0].1 / time, time / arcsines)
            };
            self.report.push(format!("{name:<13}{}", times.iter().map(cell).collect::<String>()));
        }
    }

    /// The cost of each contestant over that of the first.
    fn costs(&mut self, group: &str, contestants: Vec<Contestant>) {
        let Some(times) = self.compare(group, contestants) else { return };
        let cells = times[1..].iter().map(|(name, time)| format!(" | {name} {:.2}", time / times[0].1));
        self.report.push(format!("{group:<13} cost over {}{}", times[0].0, cells.collect::<String>()));
    }

    fn other_work(&mut self, units: usize) {
        let overlaps = Overlaps::random(units, units);
        let system = |name: &str| loaded(ModelBuilder::load(name).unwrap(), overlaps.start(name.starts_with("mm_")));
        let gd = system("gd");
        let products = [product("J·v", gd.clone(), true), product("a further J·v", gd.clone(), false)];
        let systems = ["mm_ngd", "mm_newton", "ngd"].map(|name| contestant(name, system(name)));
        let relu = || loaded(ModelBuilder::load("gd").unwrap().set("g=relu"), overlaps.start(false));
        let relu = (units <= 16).then(|| contestant("relu", relu()));
        let contestants = [contestant("gd", gd.clone())].into_iter().chain(products).chain(systems).chain(relu);
        self.costs(&format!("work/{units}"), contestants.collect());
        let threads = [2, 1].map(|threads| contestant(format!("{threads}"), gd.clone().threads(threads)));
        self.costs(&format!("threads/{units}"), threads.into());
    }

    fn variants(&mut self, units: usize) {
        let start = Overlaps::random(units, units).start(false);
        let models = [("gd", "use gd;")].into_iter().chain(variants::VARIANTS);
        let contestants = models.map(|(name, text)| contestant(name, loaded(ModelBuilder::parse(text), start.clone())));
        self.costs(&format!("variant/{units}"), contestants.collect());
    }

    /// Arcsines alone, from the first-level cache and back to it.
    fn kernel(&mut self, level: VectorLevel) {
        const COUNT: usize = 1024;
        let contestants = [0.1, 0.25, 0.6, 1.0].map(|range| -> Contestant {
            let arguments = (0..COUNT).map(|at| 0.99 * range * (at as f64).sin()).collect_vec();
            let mut values = arguments.clone();
            let call = move || {
                apply_to_arrays(level, Function::Asin, black_box(&arguments), &mut values);
                values[1]
            };
            (format!("up to {range}"), Box::new(call))
        });
        let Some(times) = self.compare(&format!("kernel/{level}"), contestants.into()) else { return };
        let cells = times.iter().map(|(name, time)| format!(" | {name} ({:.2} ns)", time / COUNT as f64));
        self.report.push(format!("kernel/{level}{}", cells.collect::<String>()));
    }
}

fn main() {
    let criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800));
    let mut bench = Bench { criterion: criterion.configure_from_args(), report: Vec::new() };
    bench.gd(2, &Gd2::default().problem().untyped());
    bench.gd(3, &Gd3::default().problem().untyped());
    bench.gd(4, &Gd4::default().problem().untyped());
    bench.gd(5, &Gd5::default().problem().untyped());
    bench.gd(8, &Gd8::default().problem().untyped());
    bench.gd(16, &Gd16::default().problem().untyped());
    bench.gd(32, &Gd32::default().problem().untyped());
    bench.gd(64, &Gd64::default().problem().untyped());
    [2, 3, 4, 5, 8, 12, 16, 32, 64].into_iter().for_each(|units| bench.other_work(units));
    bench.variants(16);
    VectorLevel::available().into_iter().take(2).for_each(|level| bench.kernel(level));
    println!("\nTimes as fast as the baseline (and the time for each arcsine), and costs:");
    bench.report.iter().for_each(|line| println!("{line}"));
}
