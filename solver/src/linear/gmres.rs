//! GMRES (Saad and Schultz, 1986), by modified Gram–Schmidt and Givens rotations.

use nalgebra::DVectorView;

use super::{Map, dense::subtract};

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
    /// The orthonormal vectors, one after another.
    basis: Vec<f64>,
    /// The rotated Hessenberg matrix, a column of `BASIS + 1` after another.
    triangle: Vec<f64>,
    rotations: Vec<(f64, f64)>,
    /// The rotated residual, and then the solution's coefficients.
    coefficients: Vec<f64>,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    DVectorView::from(left).dot(&DVectorView::from(right))
}

impl Gmres {
    /// Replaces the source, which is every `stride`th of `column`, by the solution if one is found.
    pub fn solve(&mut self, column: &mut [f64], stride: usize, map: Map) -> bool {
        self.source.clear();
        self.source.extend(column.iter().step_by(stride));
        let len = self.source.len();
        self.solution.clear();
        self.solution.resize(len, 0.0);
        self.basis.resize((BASIS + 1) * len, 0.0);
        self.triangle.resize((BASIS + 1) * BASIS, 0.0);
        self.basis[..len].copy_from_slice(&self.source);
        let size = dot(&self.source, &self.source).sqrt();
        for _ in 0..CYCLES {
            let residual = dot(&self.basis[..len], &self.basis[..len]).sqrt();
            if !residual.is_finite() {
                self.solution.fill(f64::NAN);
            }
            if !residual.is_finite() || residual <= ACCEPTED * size {
                column.iter_mut().step_by(stride).zip(&self.solution).for_each(|(entry, value)| *entry = *value);
                return true;
            }
            if !self.cycle(residual, TOLERANCE * size, map) {
                return false;
            }
            map(&self.solution, &mut self.basis[..len]);
            self.basis.iter_mut().zip(&self.source).for_each(|(image, source)| *image = source - *image);
        }
        false
    }

    /// Improves the solution, given its residual as the first vector of the basis.
    /// Gives false if the map is singular on that basis.
    fn cycle(&mut self, residual: f64, target: f64, map: Map) -> bool {
        let Self { solution, basis, triangle, rotations, coefficients, .. } = self;
        let len = solution.len();
        basis[..len].iter_mut().for_each(|entry| *entry /= residual);
        rotations.clear();
        coefficients.clear();
        coefficients.push(residual);
        for (step, column) in triangle.chunks_mut(BASIS + 1).enumerate() {
            let (known, rest) = basis.split_at_mut((step + 1) * len);
            let next = &mut rest[..len];
            map(&known[step * len..], next);
            for (entry, vector) in column.iter_mut().zip(known.chunks(len)) {
                *entry = dot(next, vector);
                subtract(next, *entry, vector);
            }
            let length = dot(next, next).sqrt();
            for (row, (cos, sin)) in rotations.iter().enumerate() {
                (column[row], column[row + 1]) =
                    (cos * column[row] + sin * column[row + 1], cos * column[row + 1] - sin * column[row]);
            }
            let diagonal = column[step].hypot(length);
            if diagonal == 0.0 {
                return false;
            }
            let (cos, sin) = (column[step] / diagonal, length / diagonal);
            column[step] = diagonal;
            rotations.push((cos, sin));
            coefficients.push(-sin * coefficients[step]);
            coefficients[step] *= cos;
            if coefficients[step + 1].abs() <= target || diagonal.is_nan() {
                break;
            }
            next.iter_mut().for_each(|entry| *entry /= length);
        }
        for step in (0..rotations.len()).rev() {
            let column = &triangle[step * (BASIS + 1)..][..=step];
            let coefficient = coefficients[step] / column[step];
            subtract(&mut coefficients[..step], coefficient, column);
            subtract(solution, -coefficient, &basis[step * len..]);
        }
        true
    }
}
