//! Whether some vectors could have the given overlaps: their Gram matrix must have no negative eigenvalue.

use itertools::Itertools;
use macrodyn_program::{Layout, Storage, Tensor, components};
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
        for gram in grams(layout, &set, &tensors, stored) {
            let scale = scale.max(gram.diagonal().max());
            let shifted = &gram / scale + DMatrix::identity(gram.nrows(), gram.ncols()) * ACCEPTED;
            if shifted.cholesky().is_some() {
                continue;
            }
            let least = (gram / scale).symmetric_eigenvalues().min();
            let names = tensors.iter().map(|tensor| format!("`{}`", tensor.name)).join(", ");
            let fault = format!(
                "no vectors could have the overlaps {names}: their Gram matrix has the eigenvalue {}",
                short(least * scale)
            );
            if least < -tolerated {
                return Err(fault);
            }
            warning.get_or_insert(format!("strictly, {fault}"));
        }
    }
    Ok(warning)
}

/// The Gram matrix of some families; in the site-symmetric form, its blocks for the sum over
/// the sites and for their differences.
fn grams(layout: &Layout, set: &[usize], tensors: &[&Tensor], stored: &[f64]) -> Vec<DMatrix<f64>> {
    let place = |family: usize| set.iter().position(|&member| member == family).expect("it is in the set");
    let rank = |family: usize| {
        tensors
            .iter()
            .find(|tensor| tensor.overlap == Some((family, family)))
            .map_or(0, |tensor| tensor.shape.len() / 2)
    };
    let overlaps = tensors.iter().filter_map(|tensor| Some((tensor, tensor.overlap?, &stored[tensor.slots()])));
    let enter = |gram: &mut DMatrix<f64>, row: usize, column: usize, value: f64| {
        (gram[(row, column)], gram[(column, row)]) = (value, value)
    };
    if tensors[0].storage != Storage::Patterns {
        let start = |family: usize| set[..place(family)].iter().map(|&earlier| layout.families[earlier]).sum::<usize>();
        let side = set.iter().map(|&family| layout.families[family]).sum();
        if side > VECTORS {
            return Vec::new();
        }
        let mut gram = DMatrix::zeros(side, side);
        for (tensor, (rows, columns), values) in overlaps {
            for (flat, at) in components(&tensor.shape).enumerate() {
                let width = layout.families[columns];
                enter(
                    &mut gram,
                    start(rows) + flat / width,
                    start(columns) + flat % width,
                    values[tensor.position(&at)],
                );
            }
        }
        return vec![gram];
    }
    let (mut sum, mut differences) = (DMatrix::zeros(set.len(), set.len()), DMatrix::zeros(set.len(), set.len()));
    for (tensor, (rows, columns), values) in
        overlaps.filter(|(_, (rows, columns), _)| rank(*rows).max(rank(*columns)) < 2)
    {
        let sites = tensor.shape.first().map_or(1.0, |&sites| sites as f64);
        let (together, apart) = match *values {
            [diag, off] => (diag + (sites - 1.0) * off, if sites > 1.0 { diag - off } else { 0.0 }),
            _ => (values[0] * sites.sqrt(), 0.0),
        };
        enter(&mut sum, place(rows), place(columns), together);
        enter(&mut differences, place(rows), place(columns), apart);
    }
    vec![sum, differences]
}
