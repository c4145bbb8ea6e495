//! One right-hand side against the scalar baseline. After criterion's report comes a table of
//! ratios. For those the contestants take turns, so that a busy machine slows all of them alike.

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
use macrodyn::{Evaluator, Problem, internal::VectorLevel, runtime::ModelBuilder};
use states::Overlaps;

macrodyn::model! { struct Gd2(K = 2); use gd; }
macrodyn::model! { struct Gd4(K = 4); use gd; }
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

fn loaded(model: ModelBuilder, overlaps: &Overlaps) -> Problem {
    model.start(overlaps.start(false)).compile().unwrap().problem()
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
            contestants.push(contestant("JIT", loaded(ModelBuilder::open("gd").unwrap(), &overlaps)));
            let Some(times) = self.compare(&name, contestants) else { continue };
            let cell = |(name, time): &(String, f64)| {
                format!(" | {name} {:.2}× ({:.2} ns)", times[0].1 / time, time / arcsines)
            };
            self.report.push(format!("{name:<13}{}", times.iter().map(cell).collect::<String>()));
        }
    }

    fn variants(&mut self, units: usize) {
        let overlaps = Overlaps::random(units, units);
        let models = [("gd", "use gd;")].into_iter().chain(variants::VARIANTS);
        let contestants = models.map(|(name, text)| contestant(name, loaded(ModelBuilder::parse(text), &overlaps)));
        let Some(times) = self.compare(&format!("variant/{units}"), contestants.collect()) else { return };
        for (name, time) in &times[1..] {
            self.report.push(format!("K = {units}, {name}: {:.2} times the cost of gd", time / times[0].1));
        }
    }
}

fn main() {
    let criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800));
    let mut bench = Bench { criterion: criterion.configure_from_args(), report: Vec::new() };
    bench.gd(2, &Gd2::default().problem().untyped());
    bench.gd(4, &Gd4::default().problem().untyped());
    bench.gd(8, &Gd8::default().problem().untyped());
    bench.gd(16, &Gd16::default().problem().untyped());
    bench.gd(32, &Gd32::default().problem().untyped());
    bench.gd(64, &Gd64::default().problem().untyped());
    bench.variants(16);
    println!("\nSpeed beside the baseline, and the time for each arcsine:");
    bench.report.iter().for_each(|line| println!("{line}"));
}
