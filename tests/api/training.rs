//! Perceptrons on real data, against a plain network whose Jacobian comes from dual numbers.

use std::ops::ControlFlow;

use itertools::{Itertools, iproduct};
use macrodyn::{
    nalgebra::{DMatrix, DVector},
    train::{Data, DataFile, Error, Fisher, Method, Outputs, Rate, Scaling, Targets, Trained, Training},
};
use macrodyn_runtime::train::{Network, Options, Shape};
use num_dual::{Dual64, DualNum};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal};

use crate::common::assert_close;

fn normal(len: usize, seed: u64) -> Vec<f64> {
    StandardNormal.sample_iter(ChaCha8Rng::seed_from_u64(seed)).take(len).collect()
}

fn plain_outputs(shape: Shape, weights: &[Dual64], inputs: &[f64]) -> Vec<Dual64> {
    let layer = |weights: &[Dual64], inputs: &[Dual64]| {
        let unit = |own: &[Dual64]| {
            own.iter().zip(inputs).fold(own[inputs.len()], |sum, (&weight, &input)| sum + weight * input)
        };
        weights.chunks(inputs.len() + 1).map(unit).collect_vec()
    };
    let (first, second) = weights.split_at(shape.hidden * (shape.inputs + 1));
    let fields = layer(first, &inputs[..shape.inputs].iter().map(|&input| input.into()).collect_vec());
    layer(second, &fields.iter().map(DualNum::tanh).collect_vec())
}

/// The outputs, and their Jacobian by the weights.
fn linearised(shape: Shape, weights: &[f64], inputs: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
    let by = |moved: usize| {
        let weights = weights.iter().enumerate().map(|(at, &weight)| Dual64::new(weight, f64::from(at == moved)));
        plain_outputs(shape, &weights.collect_vec(), inputs)
    };
    let slopes = (0..weights.len()).flat_map(by).map(|output| output.eps);
    (
        by(0).iter().map(|output| output.re).collect_vec().into(),
        DMatrix::from_iterator(shape.outputs, weights.len(), slopes),
    )
}

fn fisher_matrix<'e>(
    shape: Shape,
    weights: &[f64],
    examples: impl ExactSizeIterator<Item = &'e [f64]>,
) -> DMatrix<f64> {
    let count = examples.len() as f64;
    examples.map(|example| linearised(shape, weights, example).1).map(|own| own.tr_mul(&own)).sum::<DMatrix<f64>>()
        / count
}

fn examples(shape: Shape, rows: usize) -> Vec<f64> {
    normal(rows * shape.inputs, 1).chunks(shape.inputs).flat_map(|row| [row, &[1.0]].concat()).collect()
}

/// One has several blocks, and a last that is short.
const SHAPES: [(Shape, usize); 3] = [
    (Shape { inputs: 1, hidden: 1, outputs: 1 }, 1),
    (Shape { inputs: 7, hidden: 5, outputs: 3 }, 9),
    (Shape { inputs: 2, hidden: 3, outputs: 2 }, 401),
];

#[test]
fn gradients_agree_with_finite_differences() {
    for (shape, rows) in SHAPES {
        let (weights, examples, targets) =
            (normal(shape.weights(), 2), examples(shape, rows), normal(rows * shape.outputs, 3));
        let loss = |moved: usize, step: f64| {
            let weights = weights
                .iter()
                .enumerate()
                .map(|(at, weight)| (weight + step * f64::from(at == moved)).into())
                .collect_vec();
            let outputs = examples.chunks(shape.inputs + 1).flat_map(|example| plain_outputs(shape, &weights, example));
            outputs.zip(&targets).map(|(output, target)| (output.re - target).powi(2)).sum::<f64>() / 2.0 / rows as f64
        };
        let mut gradient = vec![0.0; weights.len()];
        Network::new(shape).gradient(&weights, &examples, &targets, &mut gradient);
        let differences = (0..weights.len()).map(|moved| (loss(moved, 1e-5) - loss(moved, -1e-5)) / 2e-5);
        assert_close(&gradient, &differences.collect_vec(), 1e-8, "the gradient");
    }
}

#[test]
fn the_fisher_product_is_that_of_the_explicit_matrix() {
    for (shape, rows) in SHAPES {
        let (weights, vector, examples) =
            (normal(shape.weights(), 2), normal(shape.weights(), 3), examples(shape, rows));
        let expected =
            fisher_matrix(shape, &weights, examples.chunks(shape.inputs + 1)) * DVector::from(vector.clone());
        // The same rows many times have the same mean, and are shared among threads.
        for repeats in [1, if rows > 1 { 4_000_000 / (rows * shape.weights()) } else { 2 }] {
            let mut product = vec![0.0; weights.len()];
            Network::new(shape).fisher_product(&weights, &examples.repeat(repeats), &vector, &mut product);
            assert_close(&product, expected.as_slice(), 1e-12, "the product");
        }
    }
}

#[test]
fn ten_steps_of_each_method_follow_its_formula() {
    const ROWS: usize = 6;
    let (shape, columns) = (Shape { inputs: 3, hidden: 4, outputs: 3 }, [4, 5, 6].map(|seed| normal(ROWS, seed)));
    let inputs = columns
        .iter()
        .enumerate()
        .map(|(at, own)| (at.to_string(), own.iter().map(|value| 7.0 + 3.0 * value).collect()));
    let data =
        Data::new(inputs.collect(), "class", Targets::Classes((0..ROWS).map(|row| (row % 3).to_string()).collect()))
            .unwrap();
    let columns = columns.map(DVector::from);
    let rows = (0..ROWS)
        .map(|row| columns.iter().map(|own| (own[row] - own.mean()) / own.variance().sqrt()).collect_vec())
        .collect_vec();
    let (eta, k, inputs) = (|step: u64| 0.3 / (1.0 + step as f64 / 3.0), 0.1, 3.0);

    let momenta = iproduct!([Scaling::Kick, Scaling::Friction], [0.0, 0.2])
        .map(|(scaling, damping)| (Method::MmNgd, Some(scaling), damping));
    let methods = [(Method::Gd, None, 0.0), (Method::Ngd, None, 0.05)].into_iter().chain(momenta);
    for ((method, scaling, damping), fisher) in iproduct!(methods, [Fisher::Full, Fisher::Batch, Fisher::Single]) {
        let has_batch = fisher == Fisher::Batch && method != Method::Gd;
        let network = || data.train().hidden(shape.hidden).held_out(0.0).points(1).fisher(fisher);
        let training = || {
            let own = network().method(method).eta(Rate::function(|alpha| 0.3 / (1.0 + alpha)));
            let own = scaling.into_iter().fold(own, |own, scaling| own.scaling(scaling).k(k));
            let own = if damping > 0.0 { own.damping(damping) } else { own };
            if has_batch { own.batch(2) } else { own }
        };
        let after = |own: Training, steps: u64| DVector::from(own.steps(steps).solve().unwrap().weights.flat());

        let (mut weights, mut last) =
            (after(network().method(Method::Gd).eta(0.0), 1), DVector::zeros(shape.weights()));
        let identity = DMatrix::<f64>::identity(shape.weights(), shape.weights());
        for step in 0..10 {
            let each = rows.iter().map(|row| linearised(shape, weights.as_slice(), row)).collect_vec();
            let matrices = each.iter().map(|own| own.1.tr_mul(&own.1)).collect_vec();
            let formula = |(row, other): (usize, usize)| {
                let (outputs, jacobian) = &each[row];
                let (eta, gradient) = (
                    eta(step),
                    jacobian.tr_mul(&(outputs - DVector::from_fn(3, |class, _| f64::from(class == row % 3)))),
                );
                let matrix = &identity * damping
                    + match fisher {
                        Fisher::Full => matrices.iter().sum::<DMatrix<f64>>() / ROWS as f64,
                        _ => (&matrices[row] + &matrices[other]) / 2.0,
                    };
                match (method, scaling) {
                    (Method::Gd, _) => gradient * (-eta / inputs),
                    (Method::Ngd, _) => matrix.lu().solve(&gradient).unwrap() * (-eta / inputs),
                    (_, Some(Scaling::Kick)) => {
                        (&identity - matrix * (k / inputs)) * &last - gradient * (k * eta / inputs / inputs)
                    }
                    _ => (&identity - matrix * (k / (inputs * eta))) * &last - gradient * (k / inputs / inputs),
                }
            };
            // The rows that were drawn are those whose step fits best.
            let actual = after(training(), step + 1);
            let draws = iproduct!(0..ROWS, 0..ROWS).filter(|(row, other)| has_batch || row == other);
            let miss = |change: &DVector<f64>| (&weights + change - &actual).amax();
            last = draws.map(formula).min_by(|left, right| miss(left).total_cmp(&miss(right))).unwrap();
            assert!(
                miss(&last) < 1e-10 && last.amax() > 1e-4,
                "{method} {scaling:?} {fisher}, step {step}: {}",
                miss(&last)
            );
            weights += &last;
        }
    }
}

fn wine() -> Data {
    DataFile::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/wine.csv")).read().unwrap().0
}

fn trained(data: &Data, change: impl FnOnce(&mut Options)) -> Result<Trained, Error> {
    let mut options = Options { points: 4, threads: 2, ..Options::default() };
    change(&mut options);
    data.train().options(options).solve()
}

fn last(trained: &Trained, column: &str) -> f64 {
    *trained.column(column).unwrap().last().unwrap()
}

#[test]
fn each_method_learns_wine_at_its_defaults() {
    for (method, runs) in [(Method::Gd, 8), (Method::MmNgd, 8), (Method::Ngd, 2)] {
        let [first, all] =
            [1, runs].map(|runs| trained(&wine(), |own| (own.method, own.runs) = (method, runs)).unwrap());
        assert!(last(&first, "step") == 3000.0 && last(&first, "test_accuracy") >= 0.9, "{method}");
        assert!(last(&all, "test_accuracy") >= 0.95, "{method}");
    }
    let single =
        trained(&wine(), |own| (own.outputs, own.scaling) = (Some(Outputs::Single), Some(Scaling::Friction))).unwrap();
    assert!(single.weights.shape().outputs == 1 && last(&single, "test_accuracy") >= 0.85);
}

#[test]
fn a_regression_has_the_targets_units() {
    let inputs = normal(200, 1).iter().map(|value| 1e-200 * value).collect_vec();
    let targets = inputs.iter().map(|input| 5e6 + 1e3 * (1e200 * input).sin()).collect_vec();
    let data = Data::new(vec![("x".to_owned(), inputs.clone())], "y", Targets::Numbers(targets.clone())).unwrap();
    let trained = trained(&data, |own| own.held_out = 0.0).unwrap();
    let predictions = trained.weights.predict(&[inputs]).unwrap();
    let error =
        predictions.iter().zip(targets).map(|(own, target)| (own.outputs[0] - target).powi(2) / 400.0).sum::<f64>();
    assert_eq!(trained.columns, ["step", "train_error"]);
    assert!(error < 0.5 * 100.0_f64.powi(2), "{error}");
    assert_close(&[last(&trained, "train_error")], &[error], 1e-9, "the error");
}

/// Each row has an input of its own, whose mean shows whether the row was trained on.
#[test]
fn the_split_is_stratified_and_alone_gives_the_scaling() {
    let classes = [(40, "many"), (8, "few"), (1, "lone")]
        .iter()
        .flat_map(|&(count, label)| vec![label.to_owned(); count])
        .collect_vec();
    let inputs = (0..49).map(|own| (own.to_string(), (0..49).map(|row| f64::from(row == own)).collect())).collect();
    let data = Data::new(inputs, "class", Targets::Classes(classes)).unwrap();
    let splits = (0..20).map(|seed| {
        let weights = trained(&data, |own| (own.steps, own.seed) = (1, seed)).unwrap().weights;
        let held = weights.inputs().iter().positions(|input| (input.mean, input.deviation) == (0.0, 0.0)).collect_vec();
        assert_eq!(
            [0..40, 40..48, 48..49].map(|class| held.iter().filter(|&row| class.contains(row)).count()),
            [10, 2, 0]
        );
        assert_eq!(weights.inputs()[48].mean, 1.0 / 37.0);
        held
    });
    assert!(splits.collect_vec().iter().all_unique());
}

#[test]
fn repeats_are_the_runs_of_the_next_seeds_on_any_threads() {
    let run = |seed, runs, threads| {
        trained(&wine(), |own| (own.steps, own.seed, own.runs, own.threads) = (90, seed, runs, threads)).unwrap()
    };
    let (all, alone) = (run(5, 3, 2), [5, 6, 7].map(|seed| run(seed, 1, 1)));
    let errors = DVector::from_iterator(3, alone.iter().map(|own| last(own, "test_error")));
    let expected = [errors.mean(), (errors.variance() / 2.0).sqrt()];
    assert_close(
        &["test_error", "test_error_se"].map(|name| last(&all, name)),
        &expected,
        1e-12,
        "the mean and its error",
    );
    assert_eq!((&all.weights, &all.rows), (&alone[0].weights, &run(5, 3, 1).rows));
    // Here the threads share each product.
    let wide = |threads| {
        trained(&wine(), |own| (own.steps, own.hidden, own.threads) = (3, Some(2000), threads)).unwrap().weights
    };
    assert!(wide(1) == wide(2));
}

#[test]
fn options_that_cannot_hold_are_refused() {
    type Change = fn(&mut Options);
    let mistakes: [(Change, &str); 8] = [
        (|own| (own.method, own.k) = (Method::Gd, Some(1.0.into())), "`k` has no effect"),
        (|own| (own.method, own.damping) = (Method::Ngd, Some(0.0.into())), "`damping` is 0"),
        (|own| own.eta = Some(f64::NAN.into()), "`eta` is NaN"),
        (|own| own.hidden = Some(0), "`hidden` must be"),
        (|own| own.hidden = Some(10_000_000), "the limit is"),
        (|own| own.held_out = 25.0, "such as 0.25"),
        (|own| own.held_out = 1e-9, "too few"),
        (|own| (own.fisher, own.batch) = (Some(Fisher::Full), Some(8)), "`batch` has no effect"),
    ];
    for (change, message) in mistakes {
        assert!(
            matches!(trained(&wine(), change), Err(Error::Setting(reason)) if reason.contains(message)),
            "{message}"
        );
    }
}

#[test]
fn an_interruption_keeps_all_that_was_learned() {
    let data = wine();
    let training = |steps| data.train().method(Method::Gd).steps(steps).points(2).runs(3);
    let watcher = |done, _| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let Err(Error::Failed(broken)) = training(1 << 39).watch(watcher).solve() else { panic!("it went on") };
    let whole = training(last(&broken, "step") as u64).solve().unwrap();
    assert!(broken.was_interrupted && (&broken.rows, &broken.weights) == (&whole.rows, &whole.weights));
}

#[test]
fn an_error_that_rises_again_is_told() {
    let trained = trained(&wine(), |own| {
        (own.method, own.points, own.steps) = (Method::Gd, 31, 3000);
        own.eta = Some(Rate::function(|alpha| if alpha < 229.5 { 0.2 } else { 3.5 }));
    });
    assert!(trained.unwrap().warnings.concat().contains("train_error has ended at"));
}
