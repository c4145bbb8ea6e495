//! Linear systems, whose map is known by its matrix or only by its action.
//!
//! Neither method allocates after its first use.

mod elimination;
pub mod gmres;
pub mod lu;

use macrodyn_special::VectorLevel;

use self::{gmres::Gmres, lu::Lu};
use crate::numerics::slices::tabulate;

/// About how often GMRES applies the map for one source. Tabulating it takes one for each unknown.
const KRYLOV_STEPS: usize = 48;
/// The most unknowns for which the map is ever tabulated.
const DENSE_UNKNOWNS: usize = 4096;

/// Writes the map's value at its first argument to its second.
type Map<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]);

#[derive(Clone, Copy)]
pub enum SolveError {
    Singular,
    NoConvergence,
}

#[derive(Default)]
pub struct LinearSolver {
    /// The sources and then the solutions: a row for each unknown, a column for each source.
    columns: Vec<f64>,
    /// Zeros, for tabulating the map.
    unit: Vec<f64>,
    lu: Lu,
    /// How far from singular the map is, from 1 down to 0, if it has been factored.
    pub margin: Option<f64>,
    gmres: Gmres,
    /// How many sources this map has been given.
    sources_seen: usize,
}

impl LinearSolver {
    /// Forgets the map, which has changed.
    pub fn renew(&mut self) {
        (self.margin, self.sources_seen) = (None, 0);
    }

    pub fn set_sources(&mut self, sources: &[f64]) {
        self.columns.clear();
        self.columns.extend(sources);
    }

    pub fn solutions(&self) -> &[f64] {
        &self.columns
    }

    /// A map or a source that is not finite gives NaN and no error, so that the caller can name the cause.
    pub fn solve(&mut self, level: VectorLevel, unknowns: usize, map: Map) -> Result<(), SolveError> {
        let count = self.columns.len() / unknowns;
        self.sources_seen += count;
        // Elimination overtakes tabulation as the cost of the dense method near 256 unknowns.
        let dense_cost = unknowns + unknowns * unknowns / 256;
        let mut solved = 0;
        if self.margin.is_none() && (self.sources_seen * KRYLOV_STEPS < dense_cost || unknowns > DENSE_UNKNOWNS) {
            while solved < count && self.gmres.solve(level, &mut self.columns[solved..], count, map) {
                solved += 1;
            }
            if solved == count {
                return Ok(());
            } else if unknowns > DENSE_UNKNOWNS {
                return Err(SolveError::NoConvergence);
            }
        }
        if self.margin.is_none() {
            self.unit.resize(unknowns, 0.0);
            tabulate(&mut self.unit, self.lu.columns_mut(unknowns), map);
            self.factor(level)?;
        }
        self.lu.solve(level, &mut self.columns, solved..count);
        Ok(())
    }

    /// Replaces sources by their solutions. The matrix is by columns.
    pub fn solve_matrix(
        &mut self,
        level: VectorLevel,
        matrix: &[f64],
        unknowns: usize,
        sources: &mut [f64],
    ) -> Result<(), SolveError> {
        if self.margin.is_none() {
            self.lu
                .columns_mut(unknowns)
                .zip(matrix.chunks(unknowns))
                .for_each(|(own, given)| own.copy_from_slice(given));
            self.factor(level)?;
        }
        self.lu.solve(level, sources, 0..sources.len() / unknowns);
        Ok(())
    }

    fn factor(&mut self, level: VectorLevel) -> Result<(), SolveError> {
        self.lu.factor(level, std::iter::repeat(1.0));
        self.margin = Some(self.lu.margin().ok_or(SolveError::Singular)?);
        Ok(())
    }
}
