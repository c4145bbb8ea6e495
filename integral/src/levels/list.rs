//! A list of eigenvalues, compressed by the Gauss rules of its own measure in the logarithm of the eigenvalue.

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::Operation;

use super::{
    HORIZON, Level, Panel, Plan,
    probes::Probes,
    sampler::{Sampler, first_change},
};

/// Up to so many different eigenvalues, each is a level.
const EXACT: usize = 128;
/// The longest rule, and the one that it is held against.
const NODES: usize = 26;
const FINER: usize = 32;
/// The most that the logarithm rises in a panel.
const RANGE: f64 = 7.0;

/// The eigenvalues that take the same branches, in ascending order, each with its share.
pub struct Group {
    place: f64,
    atoms: Vec<(f64, f64)>,
}

impl Group {
    fn level(&self, (eigenvalue, width): (f64, f64)) -> Level {
        Level { place: self.place, width, listed: vec![eigenvalue] }
    }
}

/// `None` unless there is one list, and nothing else varies between the breaks.
pub fn groups(sampler: &Sampler, breaks: &[f64]) -> Result<Option<Vec<Group>>, String> {
    let [list] = sampler.lists else { return Ok(None) };
    if sampler.spectra.tape.operations.contains(&Operation::Input(0)) {
        for (low, high) in breaks.iter().tuple_windows() {
            let level = sampler.level(low.midpoint(*high), 0.0);
            let values = |fraction: f64| {
                let values = sampler.values(&Level { place: low + fraction * (high - low), ..level.clone() })?;
                let is_gap = |at: usize| sampler.spectra.profiles[at] == macrodyn_program::Profile::Gap;
                Ok::<_, String>(
                    values
                        .into_iter()
                        .flat_map(|own| own.into_iter().enumerate().filter(|own| !is_gap(own.0)))
                        .collect_vec(),
                )
            };
            if values(0.21)? != values(0.5)? || values(0.83)? != values(0.5)? {
                return Ok(None);
            }
        }
    }
    let rows = (1..list.len()).map(|row| row as f64 / list.len() as f64);
    let (mut groups, has_gaps) = (IndexMap::new(), sampler.gap_count() > 0);
    for (low, high) in
        rows.merge(breaks.iter().copied()).tuple_windows().filter(|(low, high)| high - low > 4.0 * f64::EPSILON)
    {
        let level = sampler.level(low.midpoint(high), high - low);
        let branches = if has_gaps { sampler.branches(&level) } else { Vec::new() };
        groups
            .entry(branches)
            .or_insert(Group { place: level.place, atoms: Vec::new() })
            .atoms
            .push((level.listed[0], level.width));
    }
    for Group { atoms, .. } in groups.values_mut() {
        atoms.sort_unstable_by(|left, right| left.0.total_cmp(&right.0));
        atoms.dedup_by(|later, first| (later.0 == first.0).then(|| first.1 += later.1).is_some());
    }
    Ok(Some(groups.into_values().collect()))
}

/// Some neighbouring eigenvalues, with the recurrence of their orthonormal polynomials.
struct Measure {
    group: Group,
    /// What is added to an eigenvalue before its logarithm is taken.
    floor: f64,
    /// Each diagonal entry of the Jacobi matrix, with the one below it.
    jacobi: Vec<(f64, f64)>,
}

impl Measure {
    /// By Lanczos's iteration.
    fn new(group: Group, floor: f64) -> Self {
        let points = group.atoms.iter().map(|own| (own.0 + floor).ln()).collect_vec();
        let total: f64 = group.atoms.iter().map(|own| own.1).sum();
        let mut vector = group.atoms.iter().map(|own| (own.1 / total).sqrt()).collect_vec();
        let (mut other, mut jacobi, mut below) = (vec![0.0; points.len()], Vec::new(), 0.0);
        while jacobi.len() < FINER.min(points.len()) && (jacobi.is_empty() || below > 1e-9) {
            let diagonal: f64 = vector.iter().zip(&points).map(|(own, point)| own * own * point).sum();
            for (other, own, point) in itertools::izip!(&mut other, &vector, &points) {
                *other = (point - diagonal) * own - below * *other;
            }
            below = other.iter().map(|own| own * own).sum::<f64>().sqrt();
            other.iter_mut().for_each(|own| *own /= below);
            std::mem::swap(&mut vector, &mut other);
            jacobi.push((diagonal, below));
        }
        Self { group, floor, jacobi }
    }

    /// The pivots of the first rows of the matrix less x. As many are negative as it has eigenvalues below x.
    fn pivots(&self, rows: usize, x: f64) -> impl Iterator<Item = f64> {
        self.jacobi[..rows].iter().scan(0.0, move |carried, &(diagonal, below)| {
            let pivot = diagonal - x - *carried;
            *carried = below * below / pivot;
            Some(pivot)
        })
    }

    /// The square of the first entry of the unit eigenvector at an eigenvalue. The recurrence runs from each end to the
    /// largest entry, since it is unstable past that where a node has settled on a lone eigenvalue.
    fn weight(&self, rows: usize, x: f64) -> f64 {
        let (down, mut up) = (self.pivots(rows, x).collect_vec(), vec![self.jacobi[rows - 1].0 - x; rows]);
        for row in (0..rows - 1).rev() {
            up[row] = self.jacobi[row].0 - x - self.jacobi[row].1.powi(2) / up[row + 1];
        }
        let residuals = (0..rows).map(|row| (down[row] + up[row] - self.jacobi[row].0 + x).abs());
        let peak = residuals.position_min_by(f64::total_cmp).unwrap_or_default();
        let mut squares = vec![1.0; rows];
        (0..peak).rev().for_each(|row| squares[row] = squares[row + 1] * (self.jacobi[row].1 / down[row]).powi(2));
        (peak + 1..rows).for_each(|row| squares[row] = squares[row - 1] * (self.jacobi[row - 1].1 / up[row]).powi(2));
        squares[0] / squares.iter().sum::<f64>()
    }
}

impl Panel for Measure {
    fn longest(&self) -> usize {
        self.jacobi.len().min(NODES)
    }

    fn rule(&self, nodes: usize) -> Vec<Level> {
        let atoms = &self.group.atoms;
        if nodes == atoms.len() {
            return atoms.iter().map(|&atom| self.group.level(atom)).collect();
        }
        let (ends, total) = ([atoms[0].0, atoms[atoms.len() - 1].0], atoms.iter().map(|own| own.1).sum::<f64>());
        let [low, high] = ends.map(|own| (own + self.floor).ln());
        let level = |number: usize| {
            let x = first_change(low - 1.0, high + 1.0, |x| {
                self.pivots(nodes, x).filter(|&own| own < 0.0).count() > number
            });
            self.group.level(((x.exp() - self.floor).clamp(ends[0], ends[1]), total * self.weight(nodes, x)))
        };
        (0..nodes).map(level).collect()
    }
}

/// Every eigenvalue near the two ends, and one of each longer run further in.
fn survey(group: &Group) -> Vec<Level> {
    let (mut levels, mut first) = (Vec::new(), 0);
    while first < group.atoms.len() {
        let run = &group.atoms[first..][..(first.min(group.atoms.len() - first) / 8).max(1)];
        levels.push(group.level((run[run.len() / 2].0, run.iter().map(|own| own.1).sum())));
        first += run.len();
    }
    levels
}

/// The panels of some groups, and their horizon.
pub fn plan<'a>(sampler: &'a Sampler, groups: Vec<Group>, tolerance: f64) -> Result<(Plan<'a>, Option<f64>), String> {
    let atoms = || groups.iter().flat_map(|group| &group.atoms);
    let floor = (atoms().map(|own| own.0 * own.1).sum::<f64>() / (100.0 * HORIZON)).max(f64::MIN_POSITIVE);
    let (is_exact, probes) =
        (atoms().count() <= EXACT, Probes::new(sampler, &groups.iter().flat_map(survey).collect_vec(), tolerance)?);
    let (mut plan, mut pending) = (Plan::new(), groups.into_iter().rev().collect_vec());
    while let Some(mut group) = pending.pop() {
        let (count, logarithm) = (group.atoms.len(), |atom: &(f64, f64)| (atom.0 + floor).ln());
        let [low, high] = [0, count - 1].map(|at| logarithm(&group.atoms[at]));
        if count == 1 || !is_exact && high - low <= RANGE {
            let measure = Measure::new(group, floor);
            let finest = measure.rule(measure.jacobi.len());
            // The recurrence for the weights loses an eigenvalue that stands apart, which then gets a group of its own.
            let [found, whole] =
                [finest.iter().map(|own| own.width).sum::<f64>(), measure.group.atoms.iter().map(|own| own.1).sum()];
            let is_whole = (found / whole - 1.0).abs() < 1e-2 * tolerance;
            let nodes = if is_whole { probes.nodes(&measure, &finest, measure.longest())? } else { None };
            if let Some(nodes) = nodes.or((count == 1).then_some(1)) {
                plan.push((Box::new(measure), nodes));
                continue;
            }
            group = measure.group;
        }
        let middle = group.atoms.partition_point(|own| logarithm(own) <= low.midpoint(high)).clamp(1, count - 1);
        pending.extend([Group { place: group.place, atoms: group.atoms.split_off(middle) }, group]);
    }
    Ok((plan, probes.horizon.filter(|_| !is_exact)))
}
