//! The levels of a spectrum at the start of a run, and the densities of the overlaps that it is given.

use std::sync::Arc;

use itertools::Itertools;
use macrodyn_integral::levels::{self, Grid, Level};
use macrodyn_program::Tensor;

use super::Evaluator;
use crate::{
    error::Error,
    exec::setup::{Setting, Setup},
    format::short,
    numerics::slices::largest,
    results::point::{Levels, Point},
    start::Start,
};

/// Two numbers that were saved are the same if they agree to this part.
const SAME: f64 = 1e-9;
/// A grid that is coarser than this gets a warning.
const COARSE: f64 = 1e-6;

fn are_same<'v>(left: impl IntoIterator<Item = &'v f64>, right: impl IntoIterator<Item = &'v f64>) -> bool {
    let is_same = |(left, right): (&f64, &f64)| (left - right).abs() <= SAME * left.abs().max(right.abs());
    left.into_iter().zip_longest(right).all(|pair| pair.both().is_some_and(is_same))
}

fn have_same_levels(left: &Grid, right: &Grid) -> bool {
    let [left, right] = [left, right].map(|grid| grid.levels.iter().flat_map(|own| [&own.place, &own.width]));
    are_same(left, right)
}

/// For each new level, the old ones that it overlaps, with their parts of it. Each grid lays its levels side by side in order.
fn overlaps(old: &[Level], new: &[Level]) -> Vec<Vec<(usize, f64)>> {
    let by_eigenvalue = [old, new].iter().all(|own| !own[0].listed.is_empty());
    let [old_edges, new_edges] = [old, new].map(|levels| {
        let key = |at: usize| (if by_eigenvalue { levels[at].listed[0] } else { 0.0 }, levels[at].place);
        let order = (0..levels.len())
            .sorted_by(|&left, &right| key(left).0.total_cmp(&key(right).0).then(key(left).1.total_cmp(&key(right).1)));
        order.scan(0.0, |end, at| Some((at, std::mem::replace(end, *end + levels[at].width), *end))).collect_vec()
    });
    let mut shares = vec![Vec::new(); new.len()];
    for (level, low, high) in new_edges {
        let first = old_edges.partition_point(|own| own.2 <= low).min(old.len() - 1);
        let met = old_edges[first..]
            .iter()
            .take_while(|own| own.1 < high)
            .map(|own| (own.0, own.2.min(high) - own.1.max(low)));
        let total: f64 = met.clone().map(|own| own.1).sum();
        shares[level] =
            if total > 0.0 { met.map(|own| (own.0, own.1 / total)).collect() } else { vec![(old_edges[first].0, 1.0)] };
    }
    shares
}

impl<P: From<Point>> Evaluator<P> {
    /// Places the levels for these parameters, and writes them into the constants.
    pub(super) fn place_levels(&mut self, setup: &Setup) -> Result<(), Error> {
        let (layout, saved) = (&setup.layout, setup.start.densities.as_ref().filter(|own| !own.overlaps.is_empty()));
        let Some((spectra, count)) = setup.system.program().spectra.as_ref().zip(layout.levels()) else {
            self.warnings.extend(saved.map(|_| {
                "the state was saved with a spectrum, and this model has none, so it takes the whole overlaps"
                    .to_owned()
            }));
            return Ok(());
        };
        if let Some(&moving) =
            spectra.break_parameters.iter().find(|&&own| matches!(setup.settings[own], Setting::Scheduled(_)))
        {
            return Err(Error::Setting(format!(
                "`{}` moves a break of the spectrum, so it cannot follow a schedule; let the eigenvalues change instead",
                layout.parameters[moving].name
            )));
        }
        let parameters = |alpha: f64| {
            let value = |setting: &Setting| match setting {
                Setting::Unset => None,
                Setting::Value(value) => Some(*value),
                Setting::Scheduled(schedule) => Some(schedule.at(alpha)),
            };
            setup.settings.iter().map(value).collect()
        };
        let list = |name: &String| setup.lists.iter().find(|own| own.0 == *name).map(|own| &own.1[..]);
        let lists = spectra
            .listed
            .iter()
            .map(list)
            .collect::<Option<_>>()
            .expect("a listed spectrum is compiled with its list");
        let grid = levels::place(spectra, &levels::Settings { parameters: &parameters, lists }, count)
            .map_err(Error::Setting)?;
        for (number, level) in grid.levels.iter().enumerate() {
            let values = [level.place, level.width].into_iter().chain(level.listed.iter().copied());
            layout
                .grid()
                .iter()
                .zip(values)
                .for_each(|(tensor, value)| self.machine.workspace[tensor.offset + number] = value);
        }
        if grid.tolerance > COARSE {
            self.warnings.push(format!(
                "the model was compiled for another spectrum, so its levels resolve this one to {:.0e}",
                grid.tolerance
            ));
        }
        if let Some(saved) = saved.map(|own| &*own.grid).filter(|_| !spectra.are_directions) {
            let [old, new] = [saved, &grid].map(|grid| grid.eigenvalues.iter().flat_map(|own| &own.1));
            let change = match have_same_levels(saved, &grid) {
                true if are_same(old, new) => None,
                true => Some("its overlaps stay in the same directions, whose eigenvalues have changed"),
                false => Some("its overlaps are spread again over these levels, and keep their totals"),
            };
            self.warnings.extend(change.map(|change| format!("the state was saved with another spectrum: {change}")));
        }
        self.levels = Some(Arc::new(Levels { grid: Arc::new(grid), whole: layout.whole() }));
        Ok(())
    }

    /// The stored numbers of a tensor whose whole is given: the densities that were saved with it, or else even ones.
    pub(super) fn spread(&mut self, tensor: &Tensor, whole: Vec<f64>, start: &Start) -> Result<Vec<f64>, Error> {
        let even = || whole.iter().flat_map(|&value| std::iter::repeat_n(value, tensor.depth())).collect();
        let saved = start
            .densities
            .as_ref()
            .and_then(|own| Some((&*own.grid, &own.overlaps.iter().find(|own| own.0 == tensor.name)?.1)));
        let Some(((old, densities), levels)) = saved.zip(self.levels.as_ref()).filter(|_| tensor.levels.is_some())
        else {
            return Ok(even());
        };
        let densities: Vec<_> = densities.iter().map(|own| own.stored(&tensor.whole())).try_collect()?;
        let mixed = |component: usize, shares: &[(usize, f64)]| {
            shares.iter().map(|&(level, share)| share * densities[level][component]).sum::<f64>()
        };
        let widths = old.levels.iter().map(|own| own.width).enumerate().collect_vec();
        let size = widths.iter().map(|&(level, width)| width * largest(&densities[level])).sum::<f64>();
        if whole.iter().enumerate().any(|(component, whole)| (whole - mixed(component, &widths)).abs() > SAME * size) {
            self.warnings.push(format!(
                "`{}` is not the sum of the parts that were saved with it, so it is spread evenly",
                tensor.name
            ));
            return Ok(even());
        }
        let shares = match have_same_levels(old, &levels.grid) {
            true => (0..old.levels.len()).map(|level| vec![(level, 1.0)]).collect(),
            false => overlaps(&old.levels, &levels.grid.levels),
        };
        Ok((0..whole.len()).cartesian_product(&shares).map(|(component, shares)| mixed(component, shares)).collect())
    }

    pub(crate) fn horizon_warning(&self, alpha: f64) -> Option<String> {
        let horizon = self.levels.as_ref()?.grid.horizon.filter(|&own| alpha > own)?;
        Some(format!(
            "the spectrum is resolved up to about alpha = {}; later, the slowest modes may be missing",
            short(horizon)
        ))
    }
}
