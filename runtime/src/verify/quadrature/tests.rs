//! Each kind of integrand, held against the compiler's value and against one that is a little off.

use super::{Averages, Finding, Integrands};
use crate::{
    ModelBuilder,
    verify::{
        statement::Place,
        trial::{Length, Setup},
    },
};

/// Gives the most dimensions in which both findings were made.
#[track_caller]
fn tells_apart(declarations: &str, integrand: &str, factor: &str, lengths: &[Length]) -> usize {
    let text = format!(
        "use committee; {declarations}
         output a[i,n] = avg({integrand}); output off[i,n] = avg({factor} * {integrand});"
    );
    let model = ModelBuilder::parse(&text).checked().unwrap();
    let [right, off] = ["a", "off"].map(|name| Place::Output(name.to_owned()).value(&model));
    let (closed, integrated) = ([right.clone(), off], [right.clone(), right]);
    let integrands = Integrands::new(&model, &integrated, f64::INFINITY).unwrap();
    let averages = Averages { integrands, ..Averages::new(&model, &closed, f64::INFINITY).unwrap() };
    let setup = Setup { models: vec![&model], ..Setup::default() };
    let dimensions = lengths.iter().map(|&length| match averages.compare(&setup, length)[..] {
        [Finding::Agrees(_, dimensions), Finding::Differs(..)] => dimensions,
        ref findings => panic!("{integrand}: {findings:?}"),
    });
    dimensions.max().unwrap()
}

#[test]
fn quadrature_tells_a_closed_form_from_one_that_is_a_part_in_a_million_off() {
    for integrand in ["g(x[i]) * g'(y[n]) * x[i]", "h(x[i] + rho) * h'(y[n])", "h''(x[i]) * h(y[n])"] {
        tells_apart("activation h = relu;", integrand, "1.000001", &[Length::Ordinary, Length::Long, Length::Short]);
    }
}

#[test]
fn quadrature_tells_a_numerical_average_from_one_that_is_a_part_in_a_million_off() {
    let declarations = "size K = 1; const b[i]; noise flip ~ bernoulli(0.3);
        activation h = relu; activation t(u) = tanh(u); activation e(u) = if(u > 0, u, exp(u) - 1);
        activation c(u) = max(-0.5, min(1, u));";
    let integrands = [
        // Poles near the axis, and branches that meet.
        "t'(x[i]) * t(y[n]) * t(x[i])",
        "e'(x[i])^2 * e(y[n])",
        // Kinks, jumps and δs on shifted planes.
        "h(x[i] + b[i]) * h'(y[n] - 0.2) * h(x[i] - y[n] + 0.1)",
        "h''(x[i] + b[i]) * h'(x[i] + b[i]) * h(y[n] + 0.3) + h''(2 * y[n] - 0.3) * t(x[i])",
        "h((1 - 2 * flip) * x[i] + rho + 0.3) * t(y[n])",
        "c''(x[i]) * c(y[n] + 0.1) * x[i]^2 + if(sign(y[n]) * x[i] < 0.2, 1, 0) * c'(x[i])",
        // Kinks and jumps on curves.
        "max(-0.3, min(0.3, g(y[n]) - g(x[i]))) * x[i]",
        "if(abs(t(y[n]) - g(x[i])) > 0.2, x[i]^2, 0)",
    ];
    for integrand in integrands {
        assert!(
            tells_apart(declarations, integrand, "1.000001", &[Length::Ordinary, Length::Long]) >= 2,
            "{integrand}"
        );
    }
}

#[test]
fn a_jump_on_a_closed_curve_is_followed() {
    tells_apart("size K = 1;", "if(x[i]^2 + y[n]^2 < 0.5, 1, 0)", "1.000001", &[Length::Ordinary, Length::Long]);
}
