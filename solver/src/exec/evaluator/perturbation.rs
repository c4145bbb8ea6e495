//! A small random change of the start, which leaves no two units alike.
//!
//! Each vector that learns takes in a little of the others and of a new direction, and is brought back to its length.
//! So the overlaps stay those of real vectors.

use itertools::Itertools;
use macrodyn_program::{Distribution, Layout, Sites, Storage, Tensor};
use nalgebra::{DMatrix, DVector};

use super::Evaluator;
use crate::{
    draw::draw, error::Error, exec::setup::Setup, format::short, gram, numerics::slices::largest, overlaps::in_level,
    results::point::Point,
};

/// The most vectors of the full form, whose Gram matrix is multiplied out.
const VECTORS: usize = 2048;

struct Perturbation<'p> {
    size: f64,
    seed: u64,
    /// That of the whole tensors, which have the values of one level.
    layout: &'p Layout,
    stored: &'p [f64],
}

/// A family, and the indices of one of its vectors.
type Vector = (usize, Vec<usize>);

impl<P: From<Point>> Evaluator<P> {
    pub(super) fn perturb_start(&mut self, setup: &Setup, size: f64) -> Result<(), Error> {
        let (layout, whole) = (&*setup.layout, setup.layout.whole());
        if !(size > 0.0 && size <= 1.0) {
            return Err(Error::Setting(format!("a perturbation must be above 0 and at most 1, not {}", short(size))));
        }
        if !layout.site_symmetric && layout.families.iter().sum::<usize>() > VECTORS {
            return Err(Error::Setting(format!("a start can be perturbed with up to {VECTORS} vectors")));
        }
        for level in 0..layout.levels().unwrap_or(1) {
            let stored = in_level(layout, &self.machine.workspace, level);
            let moved = Perturbation { size, seed: setup.seed, layout: &whole, stored: &stored }.state();
            for (tensor, own) in layout.states.iter().zip(&whole.states).filter(|own| level < own.0.depth()) {
                let slots = tensor.slots().skip(level).step_by(tensor.depth());
                slots.zip(&moved[own.slots()]).for_each(|(slot, &value)| self.machine.workspace[slot] = value);
            }
        }
        Ok(())
    }
}

impl Perturbation<'_> {
    fn state(&self) -> Vec<f64> {
        let mut moved = self.stored.to_vec();
        // A running cost is named by its `integral(…)`, and must start at 0.
        let states = self.layout.states.iter().filter(|own| !own.name.contains('('));
        for tensor in states.filter(|own| own.overlap.is_none() && !own.shape.is_empty()) {
            self.move_plain(tensor, &mut moved[tensor.slots()]);
        }
        if self.layout.site_symmetric {
            self.move_patterns(&mut moved);
        } else {
            self.move_vectors(&mut moved);
        }
        moved
    }

    /// Upwards, and a symmetric tensor on its diagonal, so that what is positive stays so.
    fn move_plain(&self, tensor: &Tensor, values: &mut [f64]) {
        let (scale, half) = (Some(largest(values)).filter(|&own| own > 0.0).unwrap_or(1.0), tensor.shape.len() / 2);
        for (value, at) in values.iter_mut().zip(tensor.stored_components()).filter(|own| tensor.has(&own.1)) {
            let mirrored = [&at[half..], &at[..half]].concat();
            // A pattern and its mirror image may be one component.
            let is_square = tensor.storage == Storage::Patterns && tensor.sizes[..half] == tensor.sizes[half..];
            let key = if is_square { tensor.patterns().of(&mirrored).min(at.clone()) } else { at.clone() };
            if tensor.storage != Storage::Triangle || at == mirrored {
                *value += self.size
                    * scale
                    * draw(Distribution::Uniform, self.seed, &format!("moved {}", tensor.name), 0, &key);
            }
        }
    }

    /// Whether none of a family's overlaps is a constant.
    fn learns(&self, family: usize) -> bool {
        self.layout.constants.iter().filter_map(|own| own.overlap).all(|own| own.0 != family && own.1 != family)
    }

    /// How much of another vector's direction one takes in, or with no other, of a new direction.
    fn share(&self, vector: &[usize], other: &[usize]) -> f64 {
        let key = [vector, other].concat();
        match other {
            [] => self.size * (0.5 + draw(Distribution::Uniform, self.seed, "a new direction", 0, &key)),
            _ => self.size * draw(Distribution::Normal, self.seed, "another vector", 0, &key),
        }
    }

    /// The length by which a vector moves. One of length zero goes by the longest.
    fn reach(&self, square: f64) -> f64 {
        let own = self.layout.tensors().filter(|own| own.overlap.is_some_and(|(rows, columns)| rows == columns));
        let longest = || own.map(|own| largest(&self.stored[own.slots()])).find(|&own| own > 0.0).unwrap_or(1.0);
        if square > 0.0 { square.sqrt() } else { longest().sqrt() }
    }

    fn move_vectors(&self, moved: &mut [f64]) {
        let before = gram::gram(self.layout, self.stored);
        let (squares, side) = (before.diagonal(), before.nrows());
        let (mut map, mut new) = (DMatrix::identity(side, side), DVector::zeros(side));
        let families = (0..self.layout.families.len()).filter(|&own| self.learns(own));
        for vector in families.flat_map(|own| gram::members(self.layout, own)) {
            let reach = self.reach(squares[vector]);
            for other in (0..side).filter(|&own| own != vector && squares[own] > 0.0) {
                map[(vector, other)] = reach * self.share(&[vector], &[other]) / (side as f64 * squares[other]).sqrt();
            }
            new[vector] = (reach * self.share(&[vector], &[])).powi(2);
        }
        let after = &map * before * map.transpose() + DMatrix::from_diagonal(&new);
        let factors = squares.zip_map(&after.diagonal(), restoring);
        for ([row, column], slot) in gram::declared(self.layout) {
            moved[slot] = after[(row, column)] * factors[row] * factors[column];
        }
    }

    /// The sites of a family's indices, if its lengths are kept.
    fn sites(&self, family: usize) -> Option<&[Sites]> {
        let own = self.layout.tensors().find(|own| own.overlap == Some((family, family)))?;
        Some(&own.sites[..own.sites.len() / 2])
    }

    fn overlap(&self, left: &Vector, right: &Vector) -> Option<f64> {
        [(left, right), (right, left)].into_iter().find_map(|(left, right)| {
            let tensor = self.layout.tensors().find(|own| own.overlap == Some((left.0, right.0)))?;
            Some(self.stored[tensor.offset + tensor.position(&[&left.1[..], &right.1].concat())])
        })
    }

    /// A moved vector in terms of the old ones, and the length of its new direction. To keep the symmetry of the form,
    /// it takes in only vectors at its own sites, by shares that follow from its pattern. They are positive, so that a student leans to its own teacher.
    fn combination(&self, vector: &Vector) -> (Vec<(f64, Vector)>, f64) {
        let (family, at) = vector;
        let mut terms = vec![(1.0, vector.clone())];
        let Some((sites, square)) =
            self.sites(*family).filter(|_| self.learns(*family)).zip(self.overlap(vector, vector))
        else {
            return (terms, 0.0);
        };
        let (reach, key) = (self.reach(square), [vec![*family], macrodyn_program::Patterns(sites).of(at)].concat());
        let families = 0..self.layout.families.len();
        let is_known = |own: usize, other: usize| {
            self.layout.tensors().any(|tensor| [Some((own, other)), Some((other, own))].contains(&tensor.overlap))
        };
        for other in families.clone().filter(|&own| families.clone().all(|other| is_known(own, other))) {
            let choices = self.sites(other).into_iter().flatten().map(|own| match own.group {
                None => (0..own.fixed).collect_vec(),
                Some(_) => sites.iter().zip(at).filter(|axis| axis.0.goes_with(*own)).map(|axis| *axis.1).collect(),
            });
            for (number, at) in choices.multi_cartesian_product().enumerate() {
                let taken = (other, at);
                let square = self.overlap(&taken, &taken).filter(|&own| own > 0.0 && taken != *vector);
                terms.extend(square.map(|own| (reach * self.share(&key, &[other, number]).abs() / own.sqrt(), taken)));
            }
        }
        (terms, reach * self.share(&key, &[]))
    }

    fn moved_overlap(&self, left: &Vector, right: &Vector) -> f64 {
        let [(first, new), (second, _)] = [left, right].map(|own| self.combination(own));
        let pairs = first.iter().cartesian_product(&second);
        let old = pairs.map(|(left, right)| left.0 * right.0 * self.overlap(&left.1, &right.1).unwrap_or(0.0));
        old.sum::<f64>() + if left == right { new * new } else { 0.0 }
    }

    fn move_patterns(&self, moved: &mut [f64]) {
        let factor =
            |own: &Vector| self.overlap(own, own).map_or(1.0, |before| restoring(before, self.moved_overlap(own, own)));
        for (tensor, (rows, columns)) in self.layout.states.iter().filter_map(|own| Some((own, own.overlap?))) {
            let of_columns = self.sites(columns).map(|own| tensor.sites.len() - own.len());
            let Some(rank) = self.sites(rows).map(<[Sites]>::len).or(of_columns) else { continue };
            for (slot, at) in tensor.slots().zip(tensor.stored_components()).filter(|own| tensor.has(&own.1)) {
                let (left, right) = ((rows, at[..rank].to_vec()), (columns, at[rank..].to_vec()));
                moved[slot] = self.moved_overlap(&left, &right) * factor(&left) * factor(&right);
            }
        }
    }
}

/// The factor that gives a vector its squared length again, if it had one.
fn restoring(before: f64, after: f64) -> f64 {
    if before > 0.0 { (before / after).sqrt() } else { 1.0 }
}
