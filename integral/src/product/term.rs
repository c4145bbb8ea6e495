//! A product of functions of correlated standard Gaussians, and the simpler products that it leads to.

use smallvec::SmallVec;

use super::{
    Averaged, Products,
    axis::{Member, Members},
    residual,
};

#[derive(Default)]
pub struct Term {
    /// Places among the axes that are known.
    pub axes: SmallVec<[usize; 4]>,
    /// Those of each axis with the earlier ones, in turn.
    pub correlations: SmallVec<[f64; 6]>,
}

impl Term {
    pub fn correlation(&self, row: usize, column: usize) -> f64 {
        let (earlier, later) = (row.min(column), row.max(column));
        if row == column { 1.0 } else { self.correlations[later * (later - 1) / 2 + earlier] }
    }

    /// All its places but one.
    fn others(&self, place: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.axes.len()).filter(move |&other| other != place)
    }
}

impl Products {
    fn members(&self, axis: usize) -> &Members {
        self.axes.get_index(axis).expect("it is one of these").0
    }

    /// A term with one axis for two whose correlation `is_parallel`, if it has such.
    pub(super) fn merged(&mut self, term: &Term, is_parallel: impl Fn(f64) -> bool) -> Averaged<Option<Term>> {
        let Some(mut earlier) = term.correlations.iter().position(|&own| is_parallel(own)) else { return Ok(None) };
        let (is_along, mut later) = (term.correlations[earlier] > 0.0, 1);
        while earlier >= later {
            (earlier, later) = (earlier - later, later + 1);
        }
        let mut merged = Term::default();
        for row in term.others(later) {
            merged.axes.push(term.axes[row]);
            for column in term.others(later).take_while(|&column| column < row) {
                merged.correlations.push(term.correlation(row, column));
            }
        }
        merged.axes[earlier] = self.union((term.axes[earlier], term.axes[later], is_along))?;
        Ok(Some(merged))
    }

    fn union(&mut self, key @ (first, second, is_along): (usize, usize, bool)) -> Averaged<usize> {
        if let Some(&known) = self.unions.get(&key) {
            return Ok(known);
        }
        let mut members = self.members(first).clone();
        members.extend(self.members(second).iter().map(|own| own.given(0.0, if is_along { 1.0 } else { -1.0 })));
        members.sort_unstable_by_key(Member::bits);
        let axis = self.axis(&members)?;
        self.unions.insert(key, axis);
        Ok(axis)
    }

    /// The other axes of a term, where one has this value.
    pub(super) fn given(&mut self, term: &Term, place: usize, value: f64) -> Averaged<Term> {
        let along = |other: usize| term.correlation(place, other);
        let mut given = Term::default();
        for row in term.others(place) {
            let across = residual(along(row));
            let members =
                self.members(term.axes[row]).iter().map(|own| own.given(along(row) * value, across)).collect();
            given.axes.push(self.axis(&members)?);
            given.correlations.extend(term.others(place).take_while(|&column| column < row).map(|column| {
                (term.correlation(row, column) - along(row) * along(column)) / (across * residual(along(column)))
            }));
        }
        Ok(given)
    }
}
