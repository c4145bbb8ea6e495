//! The linear systems (I − cJ) x = b of an implicit step: by LU factors, or by GMRES on Jacobian products.

use super::cost::{CostModel, GmresMonitor};
use crate::{
    exec::linear::{gmres::Gmres, lu::Lu},
    integrate::{
        field::{At, Field},
        pairs::Coordinates,
        tolerance::Tolerance,
    },
    numerics::{
        real::Real,
        slices::{is_finite, largest, rounded, tabulate},
    },
};

/// Factors serve while c stays within this part of theirs, and a Jacobian for so many steps.
const DRIFT: f64 = 0.25;
const JACOBIAN_STEPS: usize = 50;
/// With no matrix, a new linearisation costs about one product.
const LINEARISATION_STEPS: usize = 10;
/// The residual that GMRES leaves, in units of the tolerance.
const RESIDUAL: f64 = 0.02;
/// Whatever the tolerance, the residual falls by a factor in this range: enough for Newton's method to see that it
/// converges, and no more than rounding allows.
const REDUCTION: (f64, f64) = (1e-10, 0.3);

#[derive(Default)]
pub struct NewtonMatrix {
    cost: CostModel,
    /// Only while there is to be no matrix.
    gmres_monitor: Option<GmresMonitor>,
    gmres: Gmres,
    products: usize,
    /// Where the Jacobian is taken, unless it is to be renewed.
    point: Option<(f64, Vec<f64>)>,
    age: usize,
    /// By columns.
    jacobian: Vec<f64>,
    lu: Lu,
    /// The c of those factors, if they are of this Jacobian.
    factored_c: Option<f64>,
    c: f64,
    /// The c at which the rounding of a step was last found, and from which measurement.
    rounding_at: (f64, usize),
    source: Vec<f64>,
}

impl NewtonMatrix {
    pub fn new(cost: CostModel) -> Self {
        Self { cost, gmres_monitor: cost.is_matrix_free.then(GmresMonitor::default), ..Self::default() }
    }

    /// Asks for a new Jacobian, and says whether that could help.
    pub fn renew(&mut self) -> bool {
        self.point = None;
        std::mem::take(&mut self.age) > 0
    }

    pub fn count_step(&mut self) {
        self.age += 1;
        let products = std::mem::take(&mut self.products);
        let needs_matrix = self.gmres_monitor.take_if(|own| own.needs_matrix(products, self.cost)).is_some();
        if needs_matrix || self.age > if self.gmres_monitor.is_some() { LINEARISATION_STEPS } else { JACOBIAN_STEPS } {
            self.renew();
        }
    }

    /// Gets ready for a step, and says whether the matrix is another than in the last.
    pub fn prepare<T: Real>(&mut self, field: &mut Field, tolerance: &mut Tolerance<T>, at: At<T>, c: f64) -> bool {
        let (len, mut has_changed) =
            (at.1.len(), (self.point.is_none() || self.c != c) && self.gmres_monitor.is_none());
        self.c = c;
        if self.point.is_none() {
            let state = &self.point.insert((at.0, rounded(at.1))).1;
            if self.gmres_monitor.is_none() {
                self.jacobian.resize(len * len, 0.0);
                tabulate(&mut vec![0.0; len], self.jacobian.chunks_exact_mut(len), |unit, column| {
                    field.tangent((at.0, state), unit, column)
                });
                self.factored_c = None;
            }
        }
        if self.gmres_monitor.is_none() && self.factored_c.is_none_or(|own| (c / own - 1.0).abs() > DRIFT) {
            for (diagonal, (column, own)) in self.lu.columns_mut(len).zip(self.jacobian.chunks(len)).enumerate() {
                column.iter_mut().zip(own).for_each(|(entry, own)| *entry = -c * own);
                column[diagonal] += 1.0;
            }
            self.lu.factor(field.evaluator.vector_level(), tolerance.units());
            (self.factored_c, has_changed) = (Some(c), true);
        }
        if !(0.4..2.5).contains(&(c / self.rounding_at.0)) || self.rounding_at.1 != tolerance.noise.measurements {
            self.rounding_at = (c, tolerance.noise.measurements);
            let samples = tolerance.noise.samples.clone().map(|mut sample| {
                sample.iter_mut().for_each(|noise| *noise *= c);
                let unfiltered = sample.clone();
                self.solve(field, tolerance, &mut sample).map_or(unfiltered, |()| sample)
            });
            tolerance.expect_filtered_rounding(&samples, c);
        }
        has_changed
    }

    /// Replaces the source by the solution.
    pub fn solve<U: Real, T: Real>(
        &mut self,
        field: &mut Field,
        tolerance: &Tolerance<T>,
        vector: &mut [U],
    ) -> Option<()> {
        self.source.clear();
        self.source.extend(vector.iter().map(|value| value.rounded()));
        if let Some(c) = self.factored_c {
            self.lu.solve(field.evaluator.vector_level(), &mut self.source, 0..1);
            is_finite(&self.source).then_some(())?;
            // Halfway between what the stiff and the slow components need for another c.
            let correction = 2.0 / (1.0 + self.c / c);
            self.source.iter_mut().for_each(|entry| *entry *= correction);
        } else {
            self.iterate(field, &Coordinates::new(tolerance.units(), &tolerance.pairs))?;
        }
        vector.iter_mut().zip(&self.source).for_each(|(value, &entry)| *value = entry.into());
        field.symmetry.impose(vector);
        Some(())
    }

    /// In coordinates where the residual is near the norm that steps are judged by. In plain ones, GMRES would not see a
    /// small difference of two components, and would amplify it at will.
    fn iterate(&mut self, field: &mut Field, coordinates: &Coordinates) -> Option<()> {
        let (source, (alpha, state)) = (self.source.as_mut_slice(), self.point.as_ref()?);
        coordinates.enter(source);
        let (level, peak, mut direction) = (field.evaluator.vector_level(), largest(source), source.to_vec());
        // Spread as the source is, the residual's largest entry is this part of its length.
        let target = |size: f64| (RESIDUAL * size / peak).max(REDUCTION.0 * size).min(REDUCTION.1 * size);
        let is_solved = self.gmres.estimate(level, source, target, &mut |vector, image| {
            direction.copy_from_slice(vector);
            coordinates.leave(&mut direction);
            field.tangent((*alpha, state), &direction, image);
            coordinates.enter(image);
            image.iter_mut().zip(vector).for_each(|(image, own)| *image = own - self.c * *image);
            self.products += 1;
        });
        coordinates.leave(source);
        is_solved.then_some(())
    }
}
