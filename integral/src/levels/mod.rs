//! The levels of a spectrum: a quadrature rule in the place u, on which the overlaps' densities are kept.
//!
//! Each piece between two breaks has rules of its own, so a spectrum with a few values is exact. Elsewhere the rules are
//! the shortest that integrate the *probes*: the decays exp(−λt) that learning makes, at all times.

mod formula;
mod list;
mod probes;
mod sampler;
#[cfg(test)]
mod tests;

use macrodyn_program::Spectra;

use self::sampler::Sampler;

/// The most levels.
pub const LEVELS: usize = 2000;
/// A mode is followed until so many times the time that a typical one takes.
pub const HORIZON: f64 = 1e10;
/// The relative error of each probe's integral, and the most that it may be where the levels are too few for that.
const TOLERANCE: f64 = 1e-8;
const LOOSEST: f64 = 1e-5;

/// A share of the directions.
#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    /// The u at which its functions are taken.
    pub place: f64,
    /// The share.
    pub width: f64,
    /// Its eigenvalue in each listed spectrum.
    pub listed: Vec<f64>,
}

/// The levels of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid {
    /// In the order of their places, or with a list, of their eigenvalues.
    pub levels: Vec<Level>,
    /// Each spectrum's name, with its eigenvalues at α = 0.
    pub eigenvalues: Vec<(String, Vec<f64>)>,
    /// The relative error of its integrals.
    pub tolerance: f64,
    /// The time past which modes that are slower than those of its levels may matter.
    pub horizon: Option<f64>,
    /// Whether the directions of each level are all alike, so that it is an eigenspace.
    pub is_exact: bool,
}

/// What a model's functions of u depend on.
pub struct Settings<'a> {
    /// The parameters' values at a time. One that follows its expression has none.
    pub parameters: &'a dyn Fn(f64) -> Vec<Option<f64>>,
    /// The eigenvalues of each listed spectrum.
    pub lists: Vec<&'a [f64]>,
}

/// A rule that can be made longer.
trait Panel {
    /// The most nodes that it can have.
    fn longest(&self) -> usize;
    fn rule(&self, nodes: usize) -> Vec<Level>;
}

/// Panels, each with the nodes that it needs.
type Plan<'a> = Vec<(Box<dyn Panel + 'a>, usize)>;

fn count_of(plan: &Plan) -> usize {
    plan.iter().map(|own| own.1).sum()
}

fn too_many() -> String {
    format!("the spectrum needs more than the limit of {LEVELS} levels")
}

fn plan<'a>(sampler: &'a Sampler, tolerance: f64) -> Result<(Plan<'a>, Option<f64>), String> {
    let breaks = sampler.breaks();
    match list::groups(sampler, &breaks)? {
        Some(groups) => list::plan(sampler, groups, tolerance),
        None => formula::plan(sampler, &breaks, tolerance),
    }
}

/// The levels that a model needs with these settings. There is room for a piece at each break that a parameter can add.
pub fn count(spectra: &Spectra, settings: &Settings) -> Result<usize, String> {
    let sampler = Sampler::new(spectra, settings)?;
    let least = if spectra.break_parameters.is_empty() { 1 } else { 1 + sampler.gap_count() };
    Some(count_of(&plan(&sampler, TOLERANCE)?.0).max(least)).filter(|&own| own <= LEVELS).ok_or_else(too_many)
}

/// The best grid of so many levels.
pub fn place(spectra: &Spectra, settings: &Settings, count: usize) -> Result<Grid, String> {
    let sampler = Sampler::new(spectra, settings)?;
    if spectra.are_directions {
        let direction = |number: usize| sampler.level((number as f64 + 0.5) / count as f64, 1.0 / count as f64);
        return sampler.grid((0..count).map(direction).collect(), 0.0, None);
    }
    let mut tolerance = TOLERANCE;
    loop {
        let (plan, horizon) = plan(&sampler, tolerance)?;
        if count_of(&plan) <= count {
            let is_exact = plan.iter().all(|own| own.1 == 1);
            return Ok(Grid { is_exact, ..sampler.grid(filled(plan, count), tolerance, horizon)? });
        }
        tolerance *= 3.0;
        if tolerance > LOOSEST {
            return Err(format!(
                "with these parameters the spectrum needs more than the {count} levels that the model was compiled for; \
                 compile it with values like these"
            ));
        }
    }
}

/// Spends the levels that are left on longer rules, or else on halves of a level.
fn filled(mut plan: Plan, count: usize) -> Vec<Level> {
    for _ in count_of(&plan)..count {
        let open = plan.iter_mut().filter(|(panel, nodes)| (2..panel.longest()).contains(nodes));
        open.min_by_key(|own| own.1).into_iter().for_each(|own| own.1 += 1);
    }
    let mut levels: Vec<_> = plan.iter().flat_map(|(panel, nodes)| panel.rule(*nodes)).collect();
    while levels.len() < count {
        let widest = (0..levels.len()).max_by(|&a, &b| levels[a].width.total_cmp(&levels[b].width)).unwrap_or_default();
        levels[widest].width /= 2.0;
        levels.insert(widest, levels[widest].clone());
    }
    let total: f64 = levels.iter().map(|own| own.width).sum();
    levels.iter_mut().for_each(|own| own.width /= total);
    levels
}
