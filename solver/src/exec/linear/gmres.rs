//! GMRES (Saad and Schultz, 1986), by modified Gram–Schmidt and Givens rotations.

use macrodyn_special::VectorLevel;

use super::Map;
use crate::{exec::vector::basis::Basis, numerics::slices::add_multiple};

/// The residual, relative to the source, at which a solution is as good as a direct one.
const TOLERANCE: f64 = 1e-14;
/// The true residual may lag the recurrence's by rounding. Past this, the solution is refined.
const ACCEPTED: f64 = 1e-12;
/// The length of the basis, after which the method starts again from its solution so far.
const BASIS: usize = 120;
const CYCLES: usize = 8;

#[derive(Default)]
pub struct Gmres {
    source: Vec<f64>,
    solution: Vec<f64>,
    basis: Basis,
    /// The rotated Hessenberg matrix, a column of `BASIS + 1` after another.
    triangle: Vec<f64>,
    rotations: Vec<(f64, f64)>,
    /// The rotated residual, and then the solution's coefficients.
    coefficients: Vec<f64>,
}

impl Gmres {
    /// Starts from zero. Gives the size of the source.
    fn start(&mut self, level: VectorLevel, column: &[f64], stride: usize) -> f64 {
        self.source.clear();
        self.source.extend(column.iter().step_by(stride));
        self.solution.clear();
        self.solution.resize(self.source.len(), 0.0);
        self.basis.reserve(BASIS + 1, self.source.len());
        self.triangle.resize((BASIS + 1) * BASIS, 0.0);
        self.basis.last_two(0).1.copy_from_slice(&self.source);
        self.basis.orthonormalise(level, &mut [])
    }

    /// Replaces the source, which is every `stride`th of `column`, by the solution if one is found.
    pub fn solve(&mut self, level: VectorLevel, column: &mut [f64], stride: usize, map: Map) -> bool {
        let size = self.start(level, column, stride);
        let mut residual = size;
        for _ in 0..CYCLES {
            if !residual.is_finite() {
                self.solution.fill(f64::NAN);
            }
            if !residual.is_finite() || residual <= ACCEPTED * size {
                column.iter_mut().step_by(stride).zip(&self.solution).for_each(|(entry, value)| *entry = *value);
                return true;
            }
            if self.cycle(level, residual, TOLERANCE * size, map).is_none() {
                return false;
            }
            let image = self.basis.last_two(0).1;
            map(&self.solution, image);
            image.iter_mut().zip(&self.source).for_each(|(image, source)| *image = source - *image);
            residual = self.basis.orthonormalise(level, &mut []);
        }
        false
    }

    /// Replaces the source by a solution from one cycle, and says whether its residual has fallen to
    /// the target, which is a function of the source's size.
    pub fn estimate(&mut self, level: VectorLevel, source: &mut [f64], target: impl Fn(f64) -> f64, map: Map) -> bool {
        let size = self.start(level, source, 1);
        let target = target(size);
        if size == 0.0 {
            return true;
        }
        let left = if size.is_finite() { self.cycle(level, size, target, map) } else { None };
        source.copy_from_slice(&self.solution);
        left.is_some_and(|left| left <= target)
    }

    /// Improves the solution, given its residual's direction as the first vector of the basis.
    /// Gives the new residual, or `None` if the map is singular on that basis.
    fn cycle(&mut self, level: VectorLevel, residual: f64, target: f64, map: Map) -> Option<f64> {
        let Self { solution, basis, triangle, rotations, coefficients, .. } = self;
        rotations.clear();
        coefficients.clear();
        coefficients.push(residual);
        for (step, column) in triangle.chunks_mut(BASIS + 1).enumerate() {
            let (last, next) = basis.last_two(step + 1);
            map(last, next);
            let length = basis.orthonormalise(level, &mut column[..=step]);
            for (row, (cos, sin)) in rotations.iter().enumerate() {
                (column[row], column[row + 1]) =
                    (cos * column[row] + sin * column[row + 1], cos * column[row + 1] - sin * column[row]);
            }
            let diagonal = column[step].hypot(length);
            if diagonal == 0.0 {
                return None;
            }
            let (cos, sin) = (column[step] / diagonal, length / diagonal);
            column[step] = diagonal;
            rotations.push((cos, sin));
            coefficients.push(-sin * coefficients[step]);
            coefficients[step] *= cos;
            if coefficients[step + 1].abs() <= target || !diagonal.is_finite() {
                break;
            }
        }
        for step in (0..rotations.len()).rev() {
            let column = &triangle[step * (BASIS + 1)..][..=step];
            let coefficient = coefficients[step] / column[step];
            add_multiple(&mut coefficients[..step], -coefficient, column);
            add_multiple(solution, coefficient, basis.vector(step));
        }
        Some(coefficients[rotations.len()].abs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, green, laplacian};

    #[test]
    fn the_laplacian_has_its_greens_function() {
        for level in VectorLevel::available() {
            let mut sources: Vec<_> = (0..40).flat_map(|row| [f64::from(row == 3), 7.0]).collect();
            assert!(Gmres::default().solve(level, &mut sources, 2, &mut laplacian));
            assert_close(&sources, &(0..40).flat_map(|row| [green(40, row, 3), 7.0]).collect::<Vec<_>>(), 1e-11);
        }
    }

    #[test]
    fn a_wide_spectrum_is_solved_over_restarts() {
        let (mut source, mut products) = (vec![1.0; 1000], 0);
        assert!(Gmres::default().solve(VectorLevel::best(), &mut source, 1, &mut |vector, image| {
            products += 1;
            (0..1000).for_each(|at| image[at] = (1 + at) as f64 * vector[at]);
        }));
        assert!(products > BASIS + 1);
        assert_close(&source, &(1..=1000).map(|rate| 1.0 / f64::from(rate)).collect::<Vec<_>>(), 1e-10);
    }

    /// A cyclic shift that is longer than the basis makes no progress at all.
    #[test]
    fn stagnation_is_told() {
        let mut source: Vec<_> = (0..BASIS + 2).map(|row| f64::from(row == 0)).collect();
        assert!(!Gmres::default().solve(VectorLevel::best(), &mut source, 1, &mut |vector, image| {
            image.copy_from_slice(vector);
            image.rotate_right(1);
        }));
    }
}
