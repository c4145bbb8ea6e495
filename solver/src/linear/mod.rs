//! Linear systems whose map is known only by its action.
//!
//! Neither method allocates after its first use, which is why they are not a library's.

mod dense;
mod gmres;

use dense::Factors;
pub use gmres::Gmres;

use crate::VectorLevel;

/// About how often GMRES applies the map for one source. Tabulating it takes one for each unknown.
const KRYLOV_STEPS: usize = 48;
/// The most unknowns for which the map is ever tabulated.
const DENSE_UNKNOWNS: usize = 4096;

/// Writes the map's value at its first argument to its second.
type Map<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]);

#[derive(Clone, Copy)]
pub enum Trouble {
    Singular,
    NoConvergence,
}

#[derive(Default)]
pub struct LinearSolver {
    /// The sources and then the solutions: a row for each unknown, a column for each source.
    columns: Vec<f64>,
    factors: Factors,
    is_factored: bool,
    gmres: Gmres,
    /// How many sources this map has been given.
    sources_seen: usize,
}

impl LinearSolver {
    /// Forgets the map, which has changed.
    pub fn renew(&mut self) {
        (self.is_factored, self.sources_seen) = (false, 0);
    }

    /// How far from singular the map is, from 1 down to 0, if it has been factored.
    pub fn margin(&self) -> Option<f64> {
        self.is_factored.then_some(self.factors.margin)
    }

    pub fn set_sources(&mut self, sources: &[f64]) {
        self.columns.clear();
        self.columns.extend(sources);
    }

    pub fn solutions(&self) -> &[f64] {
        &self.columns
    }

    /// A map or a source that is not finite gives NaN and no error, so that the caller can name the cause.
    pub fn solve(&mut self, level: VectorLevel, unknowns: usize, map: Map) -> Result<(), Trouble> {
        let count = self.columns.len() / unknowns;
        self.sources_seen += count;
        // Elimination overtakes tabulation as the cost of the dense method near 256 unknowns.
        let dense_cost = unknowns + unknowns * unknowns / 256;
        let mut solved = 0;
        if !self.is_factored && (self.sources_seen * KRYLOV_STEPS < dense_cost || unknowns > DENSE_UNKNOWNS) {
            while solved < count && self.gmres.solve(level, &mut self.columns[solved..], count, map) {
                solved += 1;
            }
            if solved == count {
                return Ok(());
            } else if unknowns > DENSE_UNKNOWNS {
                return Err(Trouble::NoConvergence);
            }
        }
        if !self.is_factored {
            self.factors.factor(unknowns, map)?;
            self.is_factored = true;
        }
        self.factors.solve(&mut self.columns, solved..count);
        Ok(())
    }
}
