//! The rule on one piece of a line, and the estimate of its error.
//!
//! It is Lobatto's, since a rule without the ends would not notice a kink between an end and its first node.

use std::{array, f64::consts::TAU, sync::LazyLock};

use super::rules;

pub const NODES: usize = 16;
/// The ends are taken this far inside, to be on the near side of a jump.
const INSIDE: f64 = 1e-11;
/// The degrees of the Legendre coefficients that are looked at: two in the middle, and the last two.
const DEGREES: [usize; 4] = [8, 9, NODES - 2, NODES - 1];

pub type Lanes = [f64; NODES];

static RULE: LazyLock<rules::Nodes> = LazyLock::new(|| rules::lobatto(NODES));
static POLYNOMIALS: LazyLock<[Lanes; 4]> = LazyLock::new(|| {
    let scaled =
        |degree: usize, node: f64| (2.0 * degree as f64 + 1.0).sqrt() * rules::legendre_polynomial(degree, node);
    DEGREES.map(|degree| array::from_fn(|node| scaled(degree, RULE[node].0)))
});

pub fn density(place: f64) -> f64 {
    (-place * place / 2.0).exp() / TAU.sqrt()
}

/// The nodes between two ends, and their weights for a standard Gaussian.
pub fn rule([low, high]: [f64; 2]) -> [Lanes; 2] {
    let (middle, half, rule) = (low.midpoint(high), (high - low) / 2.0, &*RULE);
    let mut nodes = array::from_fn(|node| middle + half * rule[node].0);
    let inside = INSIDE.min(half / 100.0);
    (nodes[0], nodes[NODES - 1]) = (low + inside, high - inside);
    [nodes, array::from_fn(|node| half * rule[node].1 * density(nodes[node]))]
}

/// The error in the sum of some weighted values. The last coefficients bound it. Those of an analytic function go on
/// falling up to twice their degree, where the rule first errs, and `trust` is the power of their fall so far that is counted on.
pub fn error(terms: &Lanes, trust: i32) -> f64 {
    let [a, b, c, d] =
        POLYNOMIALS.each_ref().map(|own| own.iter().zip(terms).map(|(own, term)| own * term).sum::<f64>());
    let (middle, last) = (a.abs() + b.abs(), c.abs() + d.abs());
    last * (last / middle).min(1.0).powi(trust)
}
