//! One right-hand side against the scalar baseline. After criterion's report comes a table of
//! ratios, each between the best times of this run.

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
use macrodyn::{Evaluator, Point, Problem, internal::VectorLevel, runtime::ModelBuilder};
use states::Overlaps;

macrodyn::model! { struct Gd2(K = 2); use gd; }
macrodyn::model! { struct Gd4(K = 4); use gd; }
macrodyn::model! { struct Gd8(K = 8); use gd; }
macrodyn::model! { struct Gd16(K = 16); use gd; }
macrodyn::model! { struct Gd32(K = 32); use gd; }
macrodyn::model! { struct Gd64(K = 64); use gd; }

const ETA: f64 = 0.5;
const SIGMA2: f64 = 0.01;

struct Bench {
    criterion: Criterion,
    report: Vec<String>,
}

fn evaluator<P: From<Point>>(problem: Problem<P>) -> (Evaluator<P>, Vec<f64>) {
    let evaluator = problem.set("eta", ETA).set("sigma2", SIGMA2).evaluator().unwrap();
    let state = evaluator.start().1.to_vec();
    (evaluator, state)
}

fn loaded(model: ModelBuilder, overlaps: &Overlaps) -> Problem {
    model.start(overlaps.start(false)).compile().unwrap().problem()
}

impl Bench {
    /// The best time of a call in nanoseconds, which is NaN if a filter leaves the benchmark out.
    fn time(&mut self, name: &str, mut call: impl FnMut() -> f64) -> f64 {
        let mut best = f64::NAN;
        self.criterion.bench_function(name, |bencher| {
            bencher.iter_custom(|calls| {
                let start = Instant::now();
                (0..calls).for_each(|_| _ = black_box(call()));
                let elapsed = start.elapsed();
                if elapsed > Duration::from_millis(2) {
                    best = best.min(elapsed.as_secs_f64() * 1e9 / calls as f64);
                }
                elapsed
            });
        });
        best
    }

    fn rhs<P: From<Point>>(&mut self, name: &str, problem: Problem<P>) -> f64 {
        let (mut evaluator, state) = evaluator(problem);
        self.time(name, || evaluator.rhs(0.0, black_box(&state)).unwrap()[0])
    }

    fn gd<P: From<Point> + Clone>(&mut self, units: usize, by_macro: &Problem<P>) {
        for (kind, overlaps) in [("random", Overlaps::random(units, units)), ("late", Overlaps::late(units))] {
            let name = format!("gd/{units}/{kind}");
            let problem = by_macro.clone().start(overlaps.start(false));
            let (mut ours, state) = evaluator(problem.clone());
            let mut baseline = Baseline::new(units, &overlaps.covariance(), ETA, SIGMA2);
            for (theirs, ours) in baseline.rhs(&state).iter().zip(ours.rhs(0.0, &state).unwrap()) {
                assert!((theirs - ours).abs() < 1e-11, "the baseline must compute the same: {theirs} and {ours}");
            }
            let arcsines = baseline.arcsines() as f64;
            let scalar = self.time(&format!("{name}/baseline"), || baseline.rhs(black_box(&state))[0]);
            let mut line =
                format!("{name:<13} baseline {:>9.2} µs ({:.2} ns an arcsine)", scalar / 1e3, scalar / arcsines);
            for level in VectorLevel::available().into_iter().take(2) {
                let time = self.rhs(&format!("{name}/macro/{level}"), problem.clone().vector_level(level));
                line += &format!(" | {level} {:>5.2}× ({:.2} ns)", scalar / time, time / arcsines);
            }
            let jit = self.rhs(&format!("{name}/jit"), loaded(ModelBuilder::open("gd").unwrap(), &overlaps));
            self.report.push(format!("{line} | JIT {:>5.2}×", scalar / jit));
        }
    }

    fn variants(&mut self, units: usize) {
        let overlaps = Overlaps::random(units, units);
        let plain = self.rhs(&format!("variant/{units}/gd"), loaded(ModelBuilder::open("gd").unwrap(), &overlaps));
        for (name, text) in variants::VARIANTS {
            let time = self.rhs(&format!("variant/{units}/{name}"), loaded(ModelBuilder::parse(text), &overlaps));
            self.report.push(format!("K = {units}, {name}: {:.2} times the cost of gd", time / plain));
        }
    }
}

fn main() {
    let criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800));
    let mut bench = Bench { criterion: criterion.configure_from_args(), report: Vec::new() };
    bench.gd(2, &Gd2::default().problem());
    bench.gd(4, &Gd4::default().problem());
    bench.gd(8, &Gd8::default().problem());
    bench.gd(16, &Gd16::default().problem());
    bench.gd(32, &Gd32::default().problem());
    bench.gd(64, &Gd64::default().problem());
    bench.variants(16);
    bench.report.iter().filter(|line| !line.contains("NaN")).for_each(|line| println!("{line}"));
}
