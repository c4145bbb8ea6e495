//! Derivatives far out and at rest, where the plain chain rule overflows, cancels or gives 0 × ∞.

use itertools::Itertools;
use macrodyn::{
    internal::program::Of,
    runtime::{ModelBuilder, Notation},
};

use crate::common::{compile, rhs};

const FAR: [f64; 7] = [-800.0, -400.0, -40.0, 0.7, 40.0, 400.0, 800.0];

#[track_caller]
fn assert_digits(found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() <= 1e-12 * expected.abs() + 1e-300, "{what}: {found:e}, not {expected:e}");
}

/// The slope of `value` by x at y = 0: by `diff`, the Jacobian and its transpose, unrolled and in nests, and as printed.
fn slopes(value: &str, at: f64) -> Vec<f64> {
    let value = value.replace('x', "x[i]").replace("ex[i]p", "exp").replace("max[i]", "max").replace('y', "y[i]");
    let text = format!(
        "size K = 1; index i: K; param p = 0; state x[i]; state y[i]; init x[i] = {at}; d x[i] = {value}; d y[i] = 0;
         output slope[i] = diff({value}, x[i]);"
    );
    let model = ModelBuilder::parse(&text);
    let printed = ModelBuilder::parse(&model.expand(Notation::Eq).unwrap());
    let mut found = Vec::new();
    for model in [model.clone(), model.unroll_limit(0), printed] {
        let mut evaluator = model.control("p").minimise("x[1]").compile().unwrap().problem().evaluator().unwrap();
        let mut gradient = vec![0.0; evaluator.inputs().len()];
        evaluator.gradient(Of::Rhs, 0.0, &[at, 0.0], &[1.0, 0.0], &mut gradient);
        found.push(gradient[0]);
        found.push(evaluator.jacobian_product(0.0, &[at, 0.0], &[1.0, 0.0]).map_or(f64::NAN, |own| own[0]));
        found.push(evaluator.outputs(0.0, &[at, 0.0]).map_or(f64::NAN, |own| own[0]));
    }
    found
}

/// A number that may not be finite.
fn value_at(value: &str, at: f64) -> f64 {
    let text = format!("param p = 0; state x; state y; init x = {at}; d x = {value}; d y = 0;");
    compile(&text).problem().evaluator().unwrap().rhs(0.0, &[at, 0.0]).map_or(f64::NAN, |own| own[0])
}

/// The logistic function and its first three derivatives.
fn logistic(x: f64) -> [f64; 4] {
    let small = (-x.abs()).exp();
    let slope = small / (1.0 + small).powi(2);
    let value = if x < 0.0 { small } else { 1.0 } / (1.0 + small);
    [value, slope, -slope * (x / 2.0).tanh(), slope * (1.0 - 6.0 * slope)]
}

/// Spellings of an integral of the logistic function, the function itself or its slope, each with which it is.
const SPELLINGS: [(&str, usize); 11] = [
    ("ln(1 + exp(x))", 0),
    ("ln1p(exp(x))", 0),
    ("-ln(1 / (exp(x) + 1))", 0),
    ("1 / (1 + exp(-x))", 1),
    ("exp(x) / (1 + exp(x))", 1),
    ("1 - 1 / (1 + exp(x))", 1),
    ("(1 + exp(-x))^-1", 1),
    ("(p + 2) * exp(x) / (2 + (p + 2) * exp(x))", 1),
    ("(1 + tanh(x / 2)) / 2", 1),
    ("(exp(x / 2) - exp(-x / 2)) / (exp(x / 2) + exp(-x / 2)) / 2", 1),
    ("exp(-x) / (1 + exp(-x))^2", 2),
];

#[test]
fn the_logistic_function_and_softplus_keep_their_digits_far_out() {
    for ((spelling, order), x) in SPELLINGS.into_iter().cartesian_product(FAR) {
        let what = format!("{spelling} at {x}");
        slopes(spelling, x).into_iter().for_each(|slope| assert_digits(slope, logistic(x)[order], &what));
        assert_digits(value_at(&format!("diff(diff({spelling}, x), x)"), x), logistic(x)[order + 1], &what);
    }
    for x in FAR {
        assert_digits(value_at("ln(1 + exp(x))", x), x.max(0.0) + (-x.abs()).exp().ln_1p(), "softplus");
        assert_digits(value_at("exp(x) / (1 + exp(x))", x), logistic(x)[0], "the logistic function");
    }
}

#[test]
fn so_do_their_expansions_in_one_over_n() {
    let spellings = [0, 1, 3, 4, 5, 8].map(|at| SPELLINGS[at]);
    for ((spelling, order), x) in spellings.into_iter().cartesian_product(FAR) {
        let at = |shift: &str| spelling.replace('x', &format!("(x {shift})")).replace(&format!("e(x {shift})p"), "exp");
        let [above, below] = [at("+ 1 / N"), at("- 1 / N")];
        assert_digits(value_at(&format!("limit(N * ({above} - ({below})) / 2)"), x), logistic(x)[order], spelling);
        let second = format!("limit(N^2 * ({above} + {below} - ({}) - ({})))", at("+ 1 / N^3"), at("- 1 / N^3"));
        assert_digits(value_at(&second, x), logistic(x)[order + 1], &second);
    }
}

#[test]
fn a_function_that_has_gone_flat_has_no_slope() {
    for (value, x) in
        [("exp(-exp(-x))", -800.0), ("tanh(exp(x))", 800.0), ("x / expm1(x)", 800.0), ("exp(-1 / x^2)", 0.0)]
    {
        assert_eq!(slopes(value, x), [0.0; 9], "{value}");
    }
    let softmax =
        "size K = 2; index i, j: K; state x[i]; init x[i] = 700 + pos(i); d x[i] = exp(x[i]) / sum(j, exp(x[j]));";
    let mut evaluator = compile(softmax).problem().evaluator().unwrap();
    assert_digits(evaluator.jacobian(0.0, &[701.0, 702.0]).unwrap()[0], logistic(1.0)[1], softmax);
}

#[test]
fn slopes_at_rest_are_their_limits() {
    for (value, expected) in [
        ("x^p + 3 * x", 3.0),
        ("x^(p + 1)", 1.0),
        ("x^(y + 2)", 0.0),
        ("x * abs(x)", 0.0),
        ("x * abs(x)^0.3", 0.0),
        ("x * sqrt(x^2 + y^2)", 0.0),
        ("sin(x) * (2 + sqrt(x^2 + y^2))", 2.0),
        ("sqrt(x^2 + y^2) * tanh(sqrt(x^2 + y^2))", 0.0),
        ("(x^2 + y^2)^0.75", 0.0),
        ("(x^2 + y^2)^(p + 0.75)", 0.0),
        ("sqrt(x^4 + y^4)", 0.0),
        ("y * sqrt(x)", 0.0),
        ("sqrt(alpha * x) + x", 1.0),
        ("sqrt(max(x - 1, 0))", 0.0),
        ("acos(1 - x)^2", 2.0),
        ("cos(sqrt(x))", -0.5),
    ] {
        slopes(value, 0.0).into_iter().for_each(|slope| assert_digits(slope, expected, value));
    }
    for (value, expected) in [
        ("diff(diff(x^p + x^(p + 1) + x^(p + 2), x), x)", 2.0),
        ("diff(diff(x^(p + 2), p), x)", 0.0),
        ("diff(diff(x^2 * sqrt(x^2 + y^2) + (x^2 + y^2)^1.25, x), x)", 0.0),
        ("limit(N * ((x + 1 / N)^p - x^p + (x + 1 / N)^(p + 1) - x^(p + 1)))", 1.0),
        ("limit(N * ((x + 1 / N) * (1 + sqrt((x + 1 / N)^2 + y^2)) - x * (1 + sqrt(x^2 + y^2))))", 1.0),
    ] {
        assert_digits(value_at(value, 0.0), expected, value);
    }
}

#[test]
fn a_slope_that_is_not_finite_is_never_given_as_a_number() {
    for value in ["sqrt(x)", "x^(p + 0.5)", "(x^2)^0.4", "sqrt(x) * (1 + y)", "exp(ln(x) / 2)", "times(x, ln(x))"] {
        assert!(slopes(value, 0.0).iter().all(|slope| !slope.is_finite()), "{value}");
    }
    for (value, first, second) in [
        ("x^1.5", "x", "x"),
        ("(x^2)^0.75", "x", "x"),
        ("x * sqrt(y)", "y", "x"),
        ("x^(p + 1)", "p", "x"),
        ("sqrt(p * x)", "x", "p"),
    ] {
        assert_eq!(value_at(&format!("diff({value}, {first})"), 0.0), 0.0, "{value}");
        assert!(!value_at(&format!("diff(diff({value}, {first}), {second})"), 0.0).is_finite(), "{value}");
    }
}

macrodyn::model! {
    struct Small;
    state x; state y; state z; init x = 1e-20;
    d x = expm1(x); d y = ln1p(x); d z = times(y, ln(y)) + diff(tanh(z + 17), z);
}

#[test]
fn expm1_and_ln1p_keep_a_small_argument() {
    let found = rhs(&Small::default().problem());
    assert_eq!(found[..2], [1e-20; 2]);
    assert_digits(found[2], 17_f64.cosh().powi(-2), "the slope of tanh");
    for (name, slope) in [("expm1", 0.5_f64.exp()), ("ln1p", 1.0 / 1.5)] {
        slopes(&format!("{name}(x)"), 0.5).into_iter().for_each(|found| assert_digits(found, slope, name));
        assert_digits(value_at(&format!("limit(N * ({name}(x + 1 / N) - {name}(x)))"), 0.5), slope, name);
        assert_digits(value_at(&format!("limit(N * {name}(x / N))"), 0.5), 0.5, name);
    }
    let claims = "state x; claim expm1(x) == exp(x) - 1; claim ln1p(x^2) == ln(1 + x^2);";
    assert_eq!(ModelBuilder::parse(claims).verify().unwrap().checks.len(), 2);
}
