//! Names of the user's that functions have too.

use macrodyn::runtime::{ModelBuilder, Notation};

use crate::common::{assert_close, compile, rhs};

#[test]
fn a_value_leaves_the_function_of_its_name_in_reach() {
    let model = compile("param step = 3; let sqrt = 16; state exp; d exp = step * step(sqrt) + sqrt(sqrt) + exp(exp);");
    assert_eq!(rhs(&model.problem()), [8.0]);
}

#[test]
fn a_printed_model_runs_whatever_its_names() {
    let models = [
        "use gd; param asin = 2; param sqrt = 3; let kron = asin; update J[i] -= kron * sqrt / N * J[i];",
        "use gd; size sum = 2; const avg; state dot; init dot = 1; d dot = -dot; output limit = dot;",
        "use gd; activation g = relu; param rectified = 2; update J[i] -= rectified / N * J[i];",
        "use gd; activation asin(u) = u^3; state s; init s = asin(2) + dasin(1); d s = asin'(s);",
        "use gd; activation erf = erf; activation Erf = relu; param p = erf(1) + Erf(2); state s; init s = erf''(p);
         d s = erf(s) + erf'(p) + avg(erf(x[1]) * y[1]);",
        "use gd; activation sqrt = square; param p = sqrt(3); state s; d s = p + p^0.5;",
    ];
    for text in models {
        let model = ModelBuilder::parse(text);
        for printed in [model.expand(Notation::Eq).unwrap(), model.derive(Notation::Eq).unwrap()] {
            assert_close(&rhs(&compile(&printed).problem()), &rhs(&compile(text).problem()), 1e-12, &printed);
        }
    }
    let printed = ModelBuilder::parse(models[0]).symmetric().expand(Notation::Eq).unwrap();
    assert!(ModelBuilder::parse(&printed).set("asin=5").compile().is_ok());
}
