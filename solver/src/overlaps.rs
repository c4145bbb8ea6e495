//! Whether some vectors could have the given overlaps: their Gram matrix must have no negative eigenvalue.

use itertools::Itertools;
use macrodyn_program::{Layout, Patterns, Sites, Storage, Tensor, components};
use nalgebra::DMatrix;

use crate::{error::Error, format::short};

/// Integration leaves eigenvalues a little below zero, so this much of the largest length passes.
const ACCEPTED: f64 = 1e-6;
/// Down to this much there is a warning.
const TOLERATED: f64 = 1e-4;
/// A larger Gram matrix is not factored, which would take longer than most runs.
const VECTORS: usize = 2048;

/// Gives a warning if the overlaps are only just impossible.
pub fn check(layout: &Layout, stored: &[f64]) -> Result<Option<String>, Error> {
    check_within(layout, stored, TOLERATED, f64::MIN_POSITIVE).map_err(Error::Start)
}

/// The same for the densities in each level of a spectrum.
pub fn check_levels(layout: &Layout, stored: &[f64]) -> Result<(), Error> {
    let whole = layout.whole();
    for (level, place) in stored[layout.grid()[0].slots()].iter().enumerate() {
        check_within(&whole, &in_level(layout, stored, level), 10.0 * TOLERATED, f64::MIN_POSITIVE).map_err(
            |fault| {
                Error::Start(format!(
                    "at u = {} in the spectrum, {fault}; an overlap with no density is spread evenly over u",
                    short(*place)
                ))
            },
        )?;
    }
    Ok(())
}

/// The numbers of the whole tensors, if all levels had the densities of one.
pub fn in_level(layout: &Layout, stored: &[f64], level: usize) -> Vec<f64> {
    let tensors = layout.tensors().filter(|own| !own.is_of_grid());
    tensors
        .flat_map(|own| stored[own.slots()].chunks(own.depth()).map(move |own| own[level.min(own.len() - 1)]))
        .collect()
}

/// Why the state of a run is further from possible overlaps than its start and its tolerance can explain.
pub fn strayed(layout: &Layout, stored: &[f64], tolerance: f64) -> Option<String> {
    let tolerated = (10.0 * TOLERATED).max(100.0 * tolerance);
    // Where all lengths decay to zero, the tolerance is what is left of them.
    check_within(layout, stored, tolerated, 100.0 * tolerance / tolerated).err()
}

/// Checks each set of families whose overlaps are all declared, the smaller sets first, so that
/// the error names as few tensors as it can.
fn check_within(layout: &Layout, stored: &[f64], tolerated: f64, least_scale: f64) -> Result<Option<String>, String> {
    if let [_, widths, ..] = layout.grid() {
        return check_within(
            &layout.whole(),
            &layout.wholes(&stored[..layout.time_slot()], &stored[widths.slots()]),
            tolerated,
            least_scale,
        );
    }
    let between = |first: usize, second: usize| {
        layout.tensors().find(|tensor| [Some((first, second)), Some((second, first))].contains(&tensor.overlap))
    };
    let families = (0..layout.families.len()).filter(|&family| between(family, family).is_some()).collect_vec();
    let pairs =
        families.iter().copied().array_combinations().filter(|&[first, second]| between(first, second).is_some());
    let grown = pairs.clone().map(|pair| {
        families.iter().fold(pair.to_vec(), |mut set, &next| {
            if set.iter().all(|&member| member != next && between(member, next).is_some()) {
                set.push(next);
            }
            set.into_iter().sorted().collect()
        })
    });
    let sets = families.iter().map(|&family| vec![family]).chain(pairs.map(Vec::from)).chain(grown).unique();
    let lengths =
        families.iter().filter_map(|&family| between(family, family)).flat_map(|tensor| &stored[tensor.slots()]);
    let scale = lengths.fold(least_scale, |largest, length| largest.max(length.abs()));

    let mut warning = None;
    for set in sets {
        let tensors =
            set.iter().combinations_with_replacement(2).filter_map(|pair| between(*pair[0], *pair[1])).collect_vec();
        if let Some(gram) = gram(layout, &set, &tensors, stored) {
            // A sum of many sites is a long vector, whose errors must not hide those of a single one.
            let units = gram.diagonal().map(|length| length.max(scale).sqrt());
            let scaled = DMatrix::from_fn(gram.nrows(), gram.ncols(), |row, column| {
                gram[(row, column)] / units[row] / units[column]
            });
            if (&scaled + DMatrix::identity(gram.nrows(), gram.ncols()) * ACCEPTED).cholesky().is_some() {
                continue;
            }
            let least = scaled.symmetric_eigenvalues().min();
            let names = tensors.iter().map(|tensor| format!("`{}`", tensor.name)).join(", ");
            let fault = format!(
                "no vectors could have the overlaps {names}: their Gram matrix has the eigenvalue {}",
                short((gram / scale).symmetric_eigenvalues().min() * scale)
            );
            if least < -tolerated {
                return Err(fault);
            }
            warning.get_or_insert(format!("strictly, {fault}"));
        }
    }
    Ok(warning)
}

/// The Gram matrix of some families, unless it is too large.
fn gram(layout: &Layout, set: &[usize], tensors: &[&Tensor], stored: &[f64]) -> Option<DMatrix<f64>> {
    if tensors[0].storage == Storage::Patterns {
        return gram_of_orbits(layout, tensors, stored);
    }
    let place = |family: usize| set.iter().position(|&member| member == family).expect("it is in the set");
    let start = |family: usize| set[..place(family)].iter().map(|&earlier| layout.families[earlier]).sum::<usize>();
    let side = Some(set.iter().map(|&family| layout.families[family]).sum()).filter(|&side| side <= VECTORS)?;
    let mut gram = DMatrix::zeros(side, side);
    for (tensor, (rows, columns)) in tensors.iter().filter_map(|tensor| Some((tensor, tensor.overlap?))) {
        for (flat, at) in components(&tensor.shape).enumerate() {
            let width = layout.families[columns];
            let (row, column) = (start(rows) + flat / width, start(columns) + flat % width);
            let value = stored[tensor.offset + tensor.position(&at)];
            (gram[(row, column)], gram[(column, row)]) = (value, value);
        }
    }
    Some(gram)
}

/// A small matrix with the eigenvalues of a site-symmetric Gram matrix.
///
/// If no family has more than r indices, each eigenspace has a vector that the permutations of all but r sites leave
/// alone. So it is enough to know the overlaps of the sums over the orbits of those permutations.
fn gram_of_orbits(layout: &Layout, tensors: &[&Tensor], stored: &[f64]) -> Option<DMatrix<f64>> {
    let own_sites = tensors.iter().filter_map(|own| {
        let (family, _) = own.overlap.filter(|(rows, columns)| rows == columns)?;
        Some((family, &own.sites[..own.sites.len() / 2]))
    });
    let families = own_sites.collect_vec();
    let extent = |sites: Sites| layout.sizes.iter().find(|own| own.group == sites.group).map_or(0, |own| own.value);
    let with_fixed = |axes: &[Sites], fixed: &dyn Fn(Sites) -> usize| {
        axes.iter().map(|&own| Sites { fixed: own.group.map_or(own.fixed, |_| fixed(own)), ..own }).collect_vec()
    };
    let held = |sites: Sites| {
        let ranks = families.iter().map(|own| own.1.iter().filter(|own| own.goes_with(sites)).count());
        ranks.max().unwrap_or(0).min(extent(sites))
    };
    // The number of components that have a pattern.
    let members = |axes: &[Sites], at: &[usize]| {
        let groups = axes.iter().filter(|own| own.group.is_some()).unique();
        let choices = groups.flat_map(|&own| (own.fixed..Patterns(axes).named(own, at)).map(move |taken| (own, taken)));
        choices.map(|(own, taken)| extent(own).saturating_sub(taken) as f64).product::<f64>()
    };
    let mut orbits = Vec::new();
    for &(family, axes) in &families {
        let axes = with_fixed(axes, &held);
        (orbits.len() + Patterns(&axes).count() <= VECTORS).then_some(())?;
        let all = Patterns(&axes).all().map(|at| (family, axes.clone(), members(&axes, &at), at));
        orbits.extend(all.filter(|own| own.2 > 0.0));
    }
    let mut gram = DMatrix::zeros(orbits.len(), orbits.len());
    for (row, (rows, axes, count, at)) in orbits.iter().enumerate() {
        for tensor in tensors.iter().filter(|own| own.overlap.is_some_and(|own| own.0 == *rows)) {
            let (columns, other_axes) = (tensor.overlap?.1, &tensor.sites[at.len()..]);
            let seen = with_fixed(other_axes, &|own| Patterns(axes).named(own, at).max(held(own)));
            let other_axes = with_fixed(other_axes, &held);
            for other in Patterns(&seen).all() {
                let (weight, orbit) = (members(&seen, &other), Patterns(&other_axes).of(&other));
                let column = orbits.iter().position(|own| own.0 == columns && own.3 == orbit);
                let Some(column) = column.filter(|_| weight > 0.0) else { continue };
                let value = stored[tensor.offset + tensor.position(&[&at[..], &other].concat())];
                let part = value * weight * (count / orbits[column].2).sqrt();
                gram[(row, column)] += part;
                gram[(column, row)] += if columns == *rows { 0.0 } else { part };
            }
        }
    }
    Some(gram)
}
