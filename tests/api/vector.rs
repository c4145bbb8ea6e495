//! The vector executor: its arcsine, its threads, and its numbers at real sizes.

use itertools::Itertools;
use macrodyn::{
    internal::{VectorLevel, apply_to_arrays, program::Function},
    runtime::ModelBuilder,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    baseline::Baseline,
    common::{assert_close, rhs},
    corpus::{assert_machine_code_agrees, direction, interpreted},
    states::Overlaps,
    variants::VARIANTS,
};

/// A number as the unevaluated sum of two floats.
type Double = (f64, f64);

fn add((a, a_low): Double, (b, b_low): Double) -> Double {
    let sum = a + b;
    let low = (a - (sum - (sum - a))) + (b - (sum - a)) + a_low + b_low;
    (sum + low, low - ((sum + low) - sum))
}

fn multiply((a, a_low): Double, (b, b_low): Double) -> Double {
    add((a * b, 0.0), (a.mul_add(b, -a * b) + a * b_low + a_low * b, 0.0))
}

/// How far `angle` is from asin(x), in its own ulps: (sin(angle) − x) / cos(angle), with the sine in double length.
fn error_in_ulps(x: f64, angle: f64) -> f64 {
    let square = multiply((angle, 0.0), (-angle, 0.0));
    let (mut term, mut sine) = ((angle, 0.0), (angle, 0.0));
    for power in (3..40).step_by(2) {
        let divisor = f64::from(power * (power - 1));
        term = multiply(multiply(term, square), (1.0 / divisor, (1.0 / divisor).mul_add(-divisor, 1.0) / divisor));
        sine = add(sine, term);
    }
    (add(sine, (-x, 0.0)).0 / angle.cos()).abs() / (angle.abs().next_up() - angle.abs())
}

#[test]
fn the_arcsine_is_good_to_two_ulp() {
    let mut generator = ChaCha8Rng::seed_from_u64(0);
    // A whole vector in one range takes that range's polynomial.
    let ranges = [
        -1e-100..1e-100,
        -0.01..0.01,
        -0.1..0.1,
        0.09..0.11,
        -0.25..0.25,
        0.2..0.3,
        -0.6..0.6,
        0.59..0.65,
        -1.0..1.0,
        0.999_999..1.0,
    ];
    let arguments = ranges
        .iter()
        .flat_map(|range| (0..40_000).map(|_| generator.random_range(range.clone())).collect_vec())
        .collect_vec();
    for level in VectorLevel::available() {
        let mut angles = arguments.clone();
        apply_to_arrays(level, Function::Asin, &arguments, &mut angles);
        for (&x, &angle) in arguments.iter().zip(&angles) {
            assert!(error_in_ulps(x, angle) <= 2.0, "{level}: asin({x}) is off by {} ulp", error_in_ulps(x, angle));
        }
    }
    assert!(error_in_ulps(0.3, 0.3_f64.asin().next_up().next_up().next_up()) > 2.0);
}

#[test]
fn the_arcsine_clamps_rounding_and_nothing_else() {
    let half_pi = std::f64::consts::FRAC_PI_2;
    for level in VectorLevel::available() {
        let mut values = [1.0, -1.0, 1.0 + 1e-12, 0.0, 1.001, f64::NAN, f64::NEG_INFINITY, -2.0];
        apply_to_arrays(level, Function::Asin, &values.clone(), &mut values);
        assert_eq!(values[..4], [half_pi, -half_pi, half_pi, 0.0], "{level}");
        assert!(values[4..].iter().all(|value| value.is_nan()), "{level}: {values:?}");
    }
}

#[test]
fn large_sizes_match_hand_written_code_with_any_number_of_threads() {
    for (students, teachers, overlaps) in [(16, 16, Overlaps::late(16)), (37, 70, Overlaps::random(37, 70))] {
        let model = ModelBuilder::load("gd").unwrap().set("eta=0.5").set("sigma2=0.1").start(overlaps.start(false));
        let problem = model.compile().unwrap().problem();
        let mut baseline = Baseline::new(students, &overlaps.covariance(), 0.5, 0.1);
        assert_eq!(
            baseline.arcsines(),
            students * (students + 1) * (students + teachers) * (students + teachers + 1) / 4
        );
        assert_close(&rhs(&problem), baseline.rhs(problem.evaluator().unwrap().start().1), 1e-12, "gd");
        assert_eq!(rhs(&problem.clone().threads(2)), rhs(&problem));
    }
}

#[test]
fn reordered_sums_are_the_same_model() {
    let at = |text| {
        rhs(&ModelBuilder::parse(text)
            .set("sigma2=0.2")
            .start(Overlaps::random(9, 5).start(false))
            .compile()
            .unwrap()
            .problem())
    };
    assert_close(&at(VARIANTS[0].1), &at("use gd;"), 1e-13, VARIANTS[0].0);
}

#[test]
fn sums_over_pairs_of_fields_match_the_interpreter() {
    let sums = [
        ("one tilt", "use gd; state s[i]; d s[i] = avg(g'(x[i]) * error^2);"),
        (
            "unequal ranges",
            "use gd; state s[i,n]; d s[i,n] = sum(j, sum(m, avg(g'(x[i]) * g'(y[n]) * g(x[j]) * g(y[m]))));",
        ),
        (
            "weights that move",
            "use gd; state s[i]; d s[i] = sum(j, sum(l, Q[j,l] * avg(g'(x[i]) * g(x[j]) * g(x[l]))));",
        ),
    ];
    for ((name, text), overlaps) in
        sums.into_iter().chain(VARIANTS).cartesian_product(&[Overlaps::random(7, 3), Overlaps::late(5)])
    {
        let model = ModelBuilder::parse(text).set("sigma2=0.1").start(overlaps.start(false));
        assert_machine_code_agrees(&model, &interpreted(&model, &model.compile().unwrap().problem()), name);
    }
}

#[test]
fn large_jacobian_products_match_differences_with_any_number_of_threads() {
    for overlaps in [Overlaps::late(16), Overlaps::random(21, 40)] {
        let problem = ModelBuilder::load("gd").unwrap().start(overlaps.start(false)).compile().unwrap().problem();
        let [mut alone, mut shared] = [1, 3].map(|threads| problem.clone().threads(threads).evaluator().unwrap());
        let state = alone.start().1.to_vec();
        let (direction, step) = (direction(state.len()), 1e-6);
        let [above, below] = [step, -step].map(|step| {
            let moved = state.iter().zip(&direction).map(|(value, slope)| value + step * slope).collect_vec();
            alone.rhs(0.0, &moved).unwrap().to_vec()
        });
        let quotients = above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * step)).collect_vec();
        let product = alone.jacobian_product(0.0, &state, &direction).unwrap();
        assert_close(product, &quotients, 1e-7, "J·v");
        assert_eq!(shared.jacobian_product(0.0, &state, &direction).unwrap(), product);
    }
}

#[test]
fn a_jacobian_product_does_not_depend_on_earlier_calls() {
    for (name, size) in ["gd", "ngd"].into_iter().cartesian_product(["K=2", "K=6", "K=16"]) {
        let problem = ModelBuilder::load(name).unwrap().set(size).set("eta=1/(1+alpha)").compile().unwrap().problem();
        let mut evaluator = problem.evaluator().unwrap();
        let start = evaluator.start().1.to_vec();
        let (other, direction) = (start.iter().map(|value| 1.1 * value).collect_vec(), direction(start.len()));
        for (alpha, state) in [(0.0, &start), (0.0, &start), (1.0, &start), (1.0, &other), (1.0, &other)] {
            let fresh = problem.evaluator().unwrap().jacobian_product(alpha, state, &direction).unwrap().to_vec();
            assert_eq!(evaluator.jacobian_product(alpha, state, &direction).unwrap(), fresh, "{name} at {size}");
            let elsewhere = start.iter().map(|value| 0.5 * value).collect_vec();
            evaluator.rhs(2.0, &elsewhere).unwrap();
            evaluator.outputs(2.0, &elsewhere).unwrap();
        }
    }
}

#[test]
fn each_small_size_matches_hand_written_code_at_each_level() {
    for (students, teachers) in (1..=7).cartesian_product([1, 4, 35]) {
        let overlaps = Overlaps::random(students, teachers);
        let model = ModelBuilder::load("gd").unwrap().set("eta=0.5").set("sigma2=0.1").start(overlaps.start(false));
        let (problem, mut baseline) =
            (model.compile().unwrap().problem(), Baseline::new(students, &overlaps.covariance(), 0.5, 0.1));
        let expected = baseline.rhs(problem.evaluator().unwrap().start().1);
        for level in VectorLevel::available() {
            let what = format!("{students} and {teachers} with {level}");
            assert_close(&rhs(&problem.clone().vector_level(level)), expected, 1e-13, &what);
        }
    }
}

/// With no unrolling, a linear map is known only by its action.
#[test]
fn a_written_matrix_is_that_of_its_map() {
    for units in [2, 3, 5, 9] {
        let model = ModelBuilder::load("ngd").unwrap().start(Overlaps::random(units, 3).start(false));
        let [written, applied] =
            [model.clone(), model.unroll_limit(0)].map(|own| rhs(&own.compile().unwrap().problem()));
        assert_close(&written, &applied, 1e-11, "ngd");
    }
}

/// Batches of rectified averages are kept from call to call.
#[test]
fn relu_averages_do_not_depend_on_earlier_calls_or_on_threads() {
    for overlaps in [Overlaps::late(3), Overlaps::late(9)] {
        let model = ModelBuilder::load("gd").unwrap().set("g=relu").start(overlaps.start(false));
        let problem = model.compile().unwrap().problem();
        let fresh = std::thread::scope(|scope| scope.spawn(|| rhs(&problem.clone().threads(1))).join().unwrap());
        let mut evaluator = problem.threads(2).evaluator().unwrap();
        let start = evaluator.start().1.to_vec();
        evaluator.rhs(0.0, &start.iter().map(|value| 0.5 * value).collect_vec()).unwrap();
        assert_eq!(evaluator.rhs(0.0, &start).unwrap(), fresh);
    }
}
