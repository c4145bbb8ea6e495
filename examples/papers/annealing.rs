//! The least ε₀ in ε_g → σ² ε₀ / α that gradient descent reaches with η = η₀ / α.

use macrodyn::{
    SiteMatrix, Start,
    runtime::{Model, ModelBuilder},
};

use crate::Outcome;

/// So small that the η² terms do not show in the Jacobian.
const TINY_RATE: f64 = 1e-12;
/// The ln α by which X has settled.
const SETTLED: f64 = 1e4;

/// The models for one K.
pub struct Annealing {
    descent: Model,
    tail: Model,
}

impl Annealing {
    pub fn new(units: usize) -> Outcome<Self> {
        let sized = |model: ModelBuilder| model.symmetric().set(format!("K={units}")).compile();
        let tail = ModelBuilder::parse(include_str!("annealed.eq")).control("eta0").minimise("eps0");
        Ok(Self { descent: sized(ModelBuilder::load("gd")?)?, tail: sized(tail)? })
    }

    pub fn least_prefactor(&self, length: f64) -> Outcome<f64> {
        let least = self.critical_rate(length)?;
        self.best_above(least, 2.0 * least, length)
    }

    /// The same, if only the weights outside the teachers' span had to converge.
    pub fn least_prefactor_outside_the_span(&self, length: f64) -> Outcome<f64> {
        self.best_above(0.0, 2.0 * self.critical_rate(length)?, length)
    }

    /// The slowest mode at the teacher decays as α^(−η₀λ), and its square must fall faster than 1/α.
    fn critical_rate(&self, length: f64) -> Outcome<f64> {
        let teacher = SiteMatrix { diag: length, off: 0.0 };
        let start = Start::default().with("Q", teacher).with("R", teacher).with("T", teacher);
        let slowest = self.descent.problem().set("eta", TINY_RATE).start(start).fixed_point().solve()?.escape_rate;
        Ok(-TINY_RATE / (2.0 * slowest))
    }

    fn best_above(&self, least: f64, guess: f64, length: f64) -> Outcome<f64> {
        let search = self.tail.problem().set("T0", length).set("eta0", guess).optimise();
        let best = search.constant().within("eta0", least..).until(SETTLED).solve()?;
        Ok(best.curve.last().scalar("eps0").ok_or("the model has no eps0")?)
    }
}
