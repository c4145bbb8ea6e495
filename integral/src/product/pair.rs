//! The Hermite coefficients of the product of two axes, A(z₁) B(ρ z₁ + s z₂), in z₁ and z₂.
//!
//! hₙ(ρ z₁ + s z₂) = Σ √C(n, q) ρⁿ⁻ᵠ sᵠ hₙ₋q(z₁) h_q(z₂), so they follow from B's coefficients and A's Gram matrix.
//! Where that series is too long, quadrature gives them.

use std::sync::LazyLock;

use fearless_simd::{f64x8, prelude::*};
use itertools::Itertools;
use macrodyn_program::LANES;
use macrodyn_special::dispatch;

use super::{
    DEGREES, Products,
    axis::{Axis, Members},
    hermite::{Polynomials, ROOTS, needed},
    residual, rule,
};
use crate::vectors::{load, padded};

/// The series holds for any s, which then only scales z₂. So a nearly parallel pair takes this, and z₂ has little correlation.
pub const LEAST_SPREAD: f64 = 0.12;
/// The longest series for B.
const LONGEST: usize = 191;

/// 1 / √n.
static INVERSE_ROOTS: LazyLock<Vec<f64>> = LazyLock::new(|| ROOTS.iter().map(|root| 1.0 / root).collect());

pub struct Pair {
    /// The s by which z₂ is scaled.
    pub spread: f64,
    /// The terms of B's series that the lowest coefficient needs, and that any does, unless it goes by quadrature.
    terms: Option<(usize, usize)>,
    /// For each degree n in turn, the coefficients of hₙ₋q(z₁) h_q(z₂), padded to whole vectors.
    table: Vec<f64>,
    /// The length of each of those rows as a vector.
    pub norms: Vec<f64>,
}

/// Where the row of a degree starts.
fn row_start(degree: usize) -> usize {
    let blocks = degree / LANES;
    LANES * (blocks + 1) * (LANES * blocks / 2 + degree % LANES)
}

impl Pair {
    pub fn row(&self, degree: usize) -> &[f64] {
        &self.table[row_start(degree)..row_start(degree + 1)]
    }
}

impl Products {
    /// The pair of two axes that have expansions.
    pub(super) fn pair(&mut self, [first, second]: [usize; 2], correlation: f64) -> Option<usize> {
        let key = (first, second, correlation.to_bits());
        if let Some(known) = self.pairs.get_index_of(&key) {
            return Some(known);
        }
        let (own, other, tolerance) =
            (self.expansion(first)?.tails, self.expansion(second)?.tails, (0.01 * self.tolerance).ln());
        let terms = needed(correlation.abs(), |rung| own[rung] + other[rung], tolerance)
            .map(|rung| DEGREES[rung])
            .filter(|&own| own <= LONGEST);
        let terms = terms.map(|lowest| {
            (
                lowest,
                needed(correlation.abs(), |rung| other[rung], tolerance).map_or(usize::MAX / 2, |rung| DEGREES[rung]),
            )
        });
        let spread = residual(correlation).max(if terms.is_some() { LEAST_SPREAD } else { 0.0 });
        let pair = Pair { spread, terms, table: Vec::new(), norms: Vec::new() };
        (terms.is_some() || correlation.abs() < 1.0).then(|| self.pairs.insert_full(key, pair).0)
    }

    /// Makes sure of a pair's coefficients up to a degree.
    pub(super) fn grow_pair(&mut self, pair: usize, degree: usize) -> Option<()> {
        let (&(first, second, correlation), own) = self.pairs.get_index(pair)?;
        if own.norms.len() > degree {
            return Some(());
        }
        let degree = padded((degree + 1).max(own.norms.len() * 3 / 2)) - 1;
        let (correlation, spread) = (f64::from_bits(correlation), own.spread);
        let table = match own.terms {
            Some((lowest, any)) => {
                let terms = (lowest + degree / 2).max(degree + lowest / 2).min(any + degree / 2) + 2;
                self.by_series([first, second], [correlation, spread], degree, terms)?
            }
            None => self.by_quadrature([first, second], correlation, degree)?,
        };
        self.kept += table.len();
        let own = &mut self.pairs[pair];
        own.table = table;
        own.norms = (0..=degree).map(|row| own.row(row).iter().map(|own| own * own).sum::<f64>().sqrt()).collect();
        Some(())
    }

    fn by_series(
        &mut self,
        [first, second]: [usize; 2],
        [correlation, spread]: [f64; 2],
        degree: usize,
        terms: usize,
    ) -> Option<Vec<f64>> {
        self.grow_gram(first, terms, degree + 1)?;
        // Coefficients past these come with far less than the tolerance.
        self.expand(second, terms + degree / 2)?;
        let ((gram, width), coefficients) = (&self.expansion(first)?.gram, &self.expansion(second)?.coefficients);
        let (mut table, roots, inverse_roots) = (vec![0.0; row_start(degree + 1)], &ROOTS[..], &INVERSE_ROOTS[..]);
        // √C(m + q, q) ρᵐ sᵠ for each m, and that times the coefficient of degree m + q.
        let mut shares = std::iter::successors(Some(1.0), |own| Some(own * correlation)).take(terms).collect_vec();
        let mut weights = vec![0.0; terms];
        dispatch!(self.level, simd => for across in 0..=degree {
            let count = terms.min(coefficients.len() - across);
            if across > 0 {
                let scale = spread * inverse_roots[across];
                shares.iter_mut().zip(&roots[across..]).for_each(|(share, root)| *share *= root * scale);
            }
            weights.iter_mut().zip(&shares).zip(&coefficients[across..]).for_each(|((weight, share), own)| *weight = share * own);
            for first_along in (0..=degree - across).step_by(LANES) {
                let mut totals = [f64x8::splat(simd, 0.0); 2];
                let (pairs, last) = weights[..count].as_chunks::<2>();
                for (number, own) in pairs.iter().enumerate() {
                    let at = 2 * number * width + first_along;
                    totals = [load(simd, gram, at).mul_add(own[0], totals[0]), load(simd, gram, at + width).mul_add(own[1], totals[1])];
                }
                if let [last] = *last {
                    totals[0] = load(simd, gram, (count - 1) * width + first_along).mul_add(last, totals[0]);
                }
                for (total, own) in (across + first_along..=degree).zip(<[f64; LANES]>::from(totals[0] + totals[1])) {
                    table[row_start(total) + across] = own;
                }
            }
        });
        Some(table)
    }

    fn by_quadrature(&mut self, [first, second]: [usize; 2], correlation: f64, degree: usize) -> Option<Vec<f64>> {
        let reach = self.expansion(first)?.reach.max(self.expansion(second)?.reach);
        let ((members, own), (others, other)) = (self.axes.get_index(first)?, self.axes.get_index(second)?);
        let limits = rule::limits_of(other, correlation).collect_vec();
        let samples = rule::samples(self.level, &mut self.curves, members, own, (reach, degree), &limits);
        let (mut polynomials, mut table) = (Polynomials::at(samples.nodes.clone()), vec![0.0; row_start(degree + 1)]);
        polynomials.grow(self.level, degree);
        for (node, mass) in samples.masses().enumerate().filter(|own| own.1 != 0.0) {
            let given: Members =
                others.iter().map(|own| own.given(correlation * samples.nodes[node], residual(correlation))).collect();
            let axis = Axis::new(&mut self.curves, &given).ok()?;
            let (inner, basis) = self.expansions.sample(&mut self.curves, (&given, &axis), reach, [degree, 0]);
            for (across, own) in
                basis.project(self.level, &inner.masses().collect_vec(), degree).into_iter().enumerate()
            {
                (across..=degree).for_each(|total| {
                    table[row_start(total) + across] += mass * own * polynomials.row(total - across)[node]
                });
            }
        }
        Some(table)
    }
}
