//! A run that has come to rest on an unstable symmetry, which only its start has kept it on.
//!
//! The Jacobian maps the symmetric states to themselves, so it also acts on the differences of the components that are
//! equal in them. That map has the modes which break the symmetry, and is as small as those differences are few.

use itertools::Itertools;
use macrodyn_program::{Layout, Patterns, Sites};
use nalgebra::Complex;

use super::symmetry::{self, Class, Symmetry};
use crate::{
    exec::{evaluator::Evaluator, setup::Setup},
    format::short,
    numerics::{
        arnoldi::Arnoldi,
        slices::{generic, largest},
    },
    problem::LazyTransverse,
    results::{curve::Curve, point::Point},
    start::Start,
};

/// The most Jacobian products that one search takes.
const DIMENSION: usize = 48;
/// A rate below this part of the largest is rounding. So is one below the second, if its opposite is a rate too: a double zero splits by the root of the rounding.
const LEAST_RATE: f64 = 1e-11;
const SPLIT_ZERO: f64 = 1e-6;
/// A mode means something if the state moves by less than this part while it grows by e, and the run has lasted this part of that time.
const AT_REST: f64 = 0.3;
const LASTED: f64 = 0.1;
/// A run is on its way out by itself if a mode that keeps the symmetry grows at this part of the rate.
const RIVAL: f64 = 0.5;
/// The most patterns of a site-symmetric state whose own symmetry is looked into.
const PATTERNS: usize = 16;
/// What a warning proposes.
const REMEDY: &str = "--perturb 0.001";
/// The units that it lists, and the sizes up to which it proposes the full form with no reserve.
const LISTED: usize = 6;
const FULL_FORM: usize = 100;

struct Mode {
    rate: f64,
    direction: Vec<f64>,
}

/// The linearised equations at one point.
struct Linearised<'p> {
    evaluator: Evaluator,
    point: &'p Point,
}

impl Linearised<'_> {
    /// Arnoldi's iteration on a subspace, to which `project` takes any vector.
    fn search(&mut self, dimension: usize, project: impl Fn(&mut [f64])) -> Option<Arnoldi> {
        let (alpha, state) = (self.point.alpha, self.point.state());
        let mut start = (0..state.len()).map(|at| generic(at, 0) - 1.5).collect_vec();
        project(&mut start);
        self.evaluator.linearise(alpha, state);
        Arnoldi::new(start, dimension.min(DIMENSION), &mut |vector| {
            let mut image = vec![0.0; vector.len()];
            self.evaluator.usable_tangent(alpha, state, vector, &mut image);
            project(&mut image);
            image
        })
    }

    /// The fastest growing mode of those that break a symmetry.
    fn across(&mut self, symmetry: &Symmetry) -> Option<Mode> {
        let difference = |vector: &mut [f64]| {
            let mut kept = vector.to_vec();
            symmetry.impose(&mut kept);
            vector.iter_mut().zip(kept).for_each(|(own, kept)| *own -= kept);
        };
        growing(&self.search(Some(symmetry.copies()).filter(|&own| own > 0)?, difference)?)
    }
}

fn growing(arnoldi: &Arnoldi) -> Option<Mode> {
    let (values, radius) = (&arnoldi.ritz_values, arnoldi.spectral_radius() / arnoldi.scale);
    let is_split = |value: &Complex<f64>| {
        value.norm() < SPLIT_ZERO * radius && values.iter().any(|other| (value + other).norm() < 0.01 * value.norm())
    };
    let (value, direction) = arnoldi.fastest_growing(|own| own.re > LEAST_RATE * radius && !is_split(own))?;
    Some(Mode { rate: value.re, direction: direction.data.into() })
}

/// Names the units that started alike, and a start that would part them.
pub fn warning(setup: &Setup, transverse: Option<&LazyTransverse>, curve: &Curve) -> Option<String> {
    // A run that has reached its stop is not worth a compilation, and one of many patterns would wait seconds for it.
    let transverse = transverse.filter(|_| !curve.stopped && curve.end.layout().state_len() <= PATTERNS);
    // Few states have two equal components, and this test spares the others an evaluator.
    let has_equals = || !curve.end.state().iter().map(|own| (own + 0.0).to_bits()).all_unique();
    if transverse.is_none() && !has_equals() {
        return None;
    }
    let evaluator = Evaluator::new(setup).ok()?;
    let mut classes = symmetry::classes(&evaluator, evaluator.start().1);
    // An event may have parted some.
    let state = curve.end.state();
    classes.retain(|own| curve.events.is_empty() || own.pairs.iter().all(|pair| state[pair.0] == state[pair.1]));
    let classes = &classes;
    let (end, symmetry) = (&curve.end, Symmetry::new(curve.end.state().len(), classes));
    let mut own = Linearised { evaluator, point: end };
    let speed = largest(own.evaluator.rhs(end.alpha, end.state()).ok()?);
    let size = largest(end.state()).max(largest(own.evaluator.start().1));
    let matters = |rate: f64| speed <= AT_REST * rate * size && rate * (end.alpha - setup.start.alpha) >= LASTED;
    let across = own.across(&symmetry).filter(|mode| matters(mode.rate));
    if across.is_none() && transverse.is_none() {
        return None;
    }
    let along = own.search(end.state().len(), |vector| symmetry.impose(vector));
    let rival = along.as_ref().and_then(growing).map_or(0.0, |mode| mode.rate);
    let holds = |mode: &Mode| matters(mode.rate) && rival < RIVAL * mode.rate;
    if let Some(mode) = across.filter(holds) {
        return Some(of_start(&own.evaluator, classes, &mode));
    }
    // No mode is much faster than the fastest of the run's own, and a run that is leaving needs no advice.
    if along.is_some_and(|own| !matters(own.spectral_radius())) || matters(rival) {
        return None;
    }
    let setup = Setup { start: Start::from(end), dimension: None, ..setup.with_system(transverse?.as_ref()?) };
    let evaluator = Evaluator::new(&setup).ok()?;
    let point = evaluator.start_point();
    let mode = Linearised { evaluator, point: &point }.across(&of_all_sites(&setup.layout)).filter(holds)?;
    Some(of_form(&setup.layout, &mode))
}

/// In a form that holds the first site of each group apart, the symmetry under which that is like the others.
fn of_all_sites(layout: &Layout) -> Symmetry {
    let mut copies = Vec::new();
    for tensor in &layout.states {
        let free = tensor.sites.iter().map(|own| own.group.map_or(*own, Sites::permuted)).collect_vec();
        let slots = tensor.slots().zip(tensor.stored_components()).filter(|own| tensor.has(&own.1));
        let alike =
            slots.map(|(slot, at)| ((Patterns(&free).of(&at), at.get(free.len()).copied()), slot)).into_group_map();
        // The last is that of the many other sites, against which a difference is small.
        for (last, others) in alike.values().filter_map(|own| own.split_last()) {
            copies.extend(others.iter().map(|&own| (own, *last)));
        }
    }
    Symmetry::of_copies(copies)
}

fn size_names(layout: &Layout, sizes: impl Iterator<Item = usize>) -> String {
    sizes.unique().map(|own| &layout.sizes[own].name).join(" and ")
}

fn of_start(evaluator: &Evaluator, classes: &[Class], mode: &Mode) -> String {
    let gap = |&&(slot, image): &&(usize, usize)| (mode.direction[slot] - mode.direction[image]).abs();
    let widest = |class: &'_ Class| class.pairs.iter().max_by(|left, right| gap(left).total_cmp(&gap(right))).copied();
    let gaps = classes.iter().filter_map(|class| Some((class, widest(class)?))).collect_vec();
    let most = gaps.iter().map(|own| gap(&&own.1)).fold(0.0, f64::max);
    let parted = gaps.into_iter().filter(|own| gap(&&own.1) >= 0.5 * most).min_set_by_key(|own| own.0.sizes.len());
    let units = |&(class, _): &(&Class, _)| {
        let sizes = size_names(evaluator.layout(), class.sizes.iter().copied());
        let numbers = class.sites.iter().map(|own| own + 1).collect_vec();
        match numbers.split_last() {
            Some((last, others)) if others.len() < LISTED => {
                format!("units {} and {last} of {sizes}", others.iter().join(", "))
            }
            Some(_) => format!(
                "units {} and {} more of {sizes}",
                numbers[..LISTED - 1].iter().join(", "),
                numbers.len() + 1 - LISTED
            ),
            None => format!("all units of {sizes}"),
        }
    };
    let (names, (slot, image)) = (evaluator.components(), parted[0].1);
    format!(
        "the run stays on an unstable symmetry, since {} started alike: a difference between `{}` and `{}` would grow at the rate {}; \
         `{REMEDY}` gives a start that leaves it",
        parted.iter().take(2).map(units).join(", and "),
        names[slot.min(image)],
        names[slot.max(image)],
        short(mode.rate)
    )
}

fn of_form(layout: &Layout, mode: &Mode) -> String {
    let slot = mode.direction.iter().position_max_by(|left, right| left.abs().total_cmp(&right.abs())).unwrap_or(0);
    let tensor = layout.states.iter().find(|own| own.slots().contains(&slot)).expect("it is a slot of the state");
    let apart =
        tensor.sizes.iter().copied().filter(|&own| layout.sizes[own].group.is_some() && layout.sizes[own].value > 1);
    format!(
        "the run stays on a symmetry that the full form would leave: were unit 1 of {} unlike the others, the difference in `{}` \
         would grow at the rate {}; `{REMEDY}` in the place of `--symmetric` gives a start that leaves it{}",
        size_names(layout, apart),
        tensor.name,
        short(mode.rate),
        if layout.sizes.iter().any(|own| own.value > FULL_FORM) {
            ", at sizes that the full form can take"
        } else {
            ""
        }
    )
}
