//! Checks a model's claims, its equations and its averages, at states that are drawn at random.

mod blame;
mod bounded;
mod checks;
mod compare;
mod cubature;
mod quadrature;
mod report;
mod trial;

use itertools::Itertools;
use macrodyn_core::{self as compiler, Model, Place, Tables};

pub use self::report::{Check, Report};
use self::{
    checks::{Findings, Identity},
    trial::Setup,
};
use crate::{Error, ModelBuilder};

/// The values of the first size, the second, and so on in turn. The model's own sizes are tried last.
const SIZES: [&[usize]; 5] = [&[3, 2, 4], &[2, 3, 1], &[4, 1, 2], &[1, 2, 3], &[3]];
/// The averages are integrated at this many of those.
const INTEGRATED: usize = 2;
/// Operations in one evaluation of all that is compared.
const WORK: f64 = 2e6;
/// Sizes, and statements that can be compared.
const STATEMENTS: usize = 1000;

/// A verification that is being set up. [`Self::verify`] does it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Verifier {
    own: ModelBuilder,
    other: Option<ModelBuilder>,
    seed: u64,
    is_thorough: bool,
}

impl ModelBuilder {
    /// Checks the claims, the equations against the rule, and the averages against quadrature.
    ///
    /// Sizes and parameters that have been set are held, and all others are drawn. A check that fails
    /// is an [`Error::Refuted`], and so is a model with nothing to check.
    pub fn verify(&self) -> Result<Report, Error> {
        self.verifier().verify()
    }

    /// A verification with more to choose.
    pub fn verifier(&self) -> Verifier {
        Verifier { own: self.clone(), other: None, seed: self.seed, is_thorough: true }
    }
}

impl Verifier {
    /// Also holds the equations and the outputs against those of the same names in another model.
    /// A setting of either model applies to both.
    pub fn against(self, other: ModelBuilder) -> Self {
        Self { other: Some(other), ..self }
    }

    /// Leaves out the averages and the search for terms at fault, and ends at the first failure.
    #[doc(hidden)]
    pub fn quickly(self) -> Self {
        Self { is_thorough: false, ..self }
    }

    /// Does the checks, as [`ModelBuilder::verify`] says.
    pub fn verify(&self) -> Result<Report, Error> {
        let builders = self.builders()?;
        let defaults: Vec<_> = builders.iter().map(ModelBuilder::checked).try_collect()?;
        for model in &defaults {
            if model.size_values().len() + model.places().len() > STATEMENTS {
                return Err(Error::Setting(format!(
                    "a verification is limited to {STATEMENTS} sizes, equations, outputs and sides of claims"
                )));
            }
            compiler::lower(&model.without_equations())?;
        }
        let held = builders.iter().flat_map(ModelBuilder::names_held).collect_vec();
        let sizes = defaults.iter().flat_map(Model::size_values).filter(|size| !held.contains(&size.0));
        let sizes = sizes.unique_by(|size| size.0).collect_vec();
        let at = |values: &[usize]| {
            let settings = sizes.iter().zip(values).map(|(size, value)| format!("{}={value}", size.0)).collect_vec();
            builders.iter().map(|builder| builder.with_known(&settings).checked()).collect::<Result<Vec<_>, _>>().ok()
        };
        // A fixed component may need a size to be at least what the model says.
        let drawn = SIZES.iter().filter_map(|pattern| {
            let pattern = if self.own.options.site_symmetric { &pattern[..1] } else { pattern };
            let values = pattern.iter().copied().cycle().take(sizes.len()).collect_vec();
            at(&values).or_else(|| at(&values.iter().zip(&sizes).map(|(value, size)| size.1 + value - 1).collect_vec()))
        });
        let own = std::iter::once_with(|| at(&sizes.iter().map(|size| size.1).collect_vec())).flatten();

        let mut findings = Findings::new(!self.is_thorough);
        for models in drawn.chain(own) {
            let sizes = models
                .iter()
                .flat_map(Model::size_values)
                .unique()
                .map(|(name, value)| format!("{name}={value}"))
                .join(" ");
            if !findings.report.sizes.contains(&sizes) && self.check_at(&models, &held, &mut findings)? {
                findings.report.sizes.push(sizes);
            }
            if !self.is_thorough && findings.report.failures().next().is_some() {
                break;
            }
        }
        if findings.report.sizes.is_empty() {
            return Err(Error::Setting(format!(
                "at these sizes an evaluation takes more than the limit of {WORK:.0e} operations; \
                 leave the sizes out, and small ones are drawn"
            )));
        }
        let report = findings.finish();
        // An equation that cannot run, such as one that is not symmetric, is better shown by the check that it fails.
        for (builder, model) in builders.iter().zip(&defaults).filter(|_| report.failures().next().is_none()) {
            compiler::lower(model)?.require_form(&builder.options)?;
        }
        if report.passed() { Ok(report) } else { Err(Error::Refuted(report.into())) }
    }

    /// The model, and the one that it is held against, each with all the settings that it has a name for.
    fn builders(&self) -> Result<Vec<ModelBuilder>, Error> {
        if !self.own.start.tensors().is_empty() {
            return Err(Error::Setting("states are drawn to verify a model, so it takes no starting state".to_owned()));
        }
        let Some(other) = &self.other else { return Ok(vec![self.own.clone()]) };
        let all = [&self.own.assignments[..], &other.assignments].concat().into_iter().unique().collect_vec();
        let mut both = [&self.own, other].map(|builder| builder.without_settings().with_known(&all));
        // The first model refuses a name that neither has.
        let unknown = all
            .into_iter()
            .filter(|setting| both.iter().all(|builder| !builder.assignments.contains(setting)))
            .collect_vec();
        both[0].assignments.extend(unknown);
        Ok(both.into())
    }

    /// Gives `false` if the sizes are too large.
    fn check_at(&self, given: &[Model], held: &[&str], findings: &mut Findings) -> Result<bool, Error> {
        let own = &given[0];
        given.iter().try_for_each(Model::require_derived)?;
        let ruled = own.has_updates().then(|| own.rederived()).transpose()?;
        let models = given.iter().chain(&ruled).collect_vec();
        let identities = self.identities(&models, &mut findings.report.notes)?;
        let sides = identities.iter().flat_map(|identity| &identity.sides);
        let places =
            (0..models.len()).map(|model| sides.clone().filter(move |side| side.0 == model).map(|side| side.1.clone()));
        let places = places.map(Iterator::collect).collect::<Vec<Vec<_>>>();
        let lowered = models.iter().zip(&places).map(|(model, places)| {
            // An error in a derived equation is best told by the lowering that a run would make.
            compare::lower(model, places).map_err(|errors| compiler::lower(model).err().unwrap_or(errors))
        });
        let tables: Vec<_> = lowered.try_collect()?;
        let all_values = |model: &Model| model.places().iter().map(|place| model.value_at(place)).collect_vec();
        if tables.iter().map(Tables::work).sum::<f64>() > WORK {
            return Ok(false);
        }

        let comparisons = models.iter().map(|model| model.comparisons(&all_values(model))).collect_vec();
        let defaults = models
            .iter()
            .flat_map(|model| model.parameter_views())
            .filter_map(|own| own.1.filter(|_| held.contains(&own.0)));
        let thresholds = comparisons.iter().flat_map(|own| Model::numbers(own)).chain(defaults).collect();
        let compared = models.iter().zip(&comparisons).flat_map(|(model, own)| model.names_in(own)).collect();
        let number = findings.report.sizes.len();
        let setup = Setup {
            seed: self.seed.wrapping_mul(SIZES.len() as u64 + 1).wrapping_add(number as u64),
            models,
            held,
            thresholds,
            compared,
            sites: own.size_values().iter().map(|size| size.1).max().filter(|_| self.own.options.site_symmetric),
            reads_dimension: tables.iter().any(|tables| tables.reads("N") || tables.reads("dot(xi, xi)")),
        };
        findings.compare(&setup, &identities, &places, &tables, &comparisons);
        if self.is_thorough && number < INTEGRATED {
            let values = [own].into_iter().chain(&ruled).flat_map(all_values).collect_vec();
            findings.integrate(&setup, ruled.as_ref().unwrap_or(own), &values)?;
        }
        Ok(true)
    }

    /// `models` are the own one, the one that it is held against if any, and the own one with derived equations if any.
    fn identities(&self, models: &[&Model], notes: &mut Vec<String>) -> Result<Vec<Identity>, Error> {
        let (own, mut identities) = (models[0], Vec::new());
        let mut add = |place: &Place, other: usize, other_place: Place, standard: &str| {
            identities
                .push(Identity { sides: [(0, place.clone()), (other, other_place)], standard: standard.to_owned() });
        };
        let mut unchecked = Vec::new();
        for place in own.places().iter().sorted_by_key(|place| !matches!(place, Place::Claim(..))) {
            match *place {
                Place::Claim(claim, false) => add(place, 0, Place::Claim(claim, true), "its other side"),
                Place::Equation(_) if own.is_derived(place) => {}
                Place::Equation(_) if own.is_ruled(place) => add(place, models.len() - 1, place.clone(), "the rule"),
                Place::Equation(_) if self.other.is_none() => unchecked.push(format!("`{}`", own.title(place).0)),
                _ => {}
            }
        }
        if !unchecked.is_empty() {
            notes.push(format!("there is no rule to hold {} against", unchecked.join(", ")));
        }
        let Some(name) = self.other.as_ref().map(|other| &other.name) else { return Ok(identities) };
        let other = models[1];
        let places = [own, other]
            .map(|model| model.places().into_iter().filter(|place| !matches!(place, Place::Claim(..))).collect_vec());
        if let Some(tensor) = own
            .tensor_names()
            .find(|tensor| other.sizes_of(tensor).is_some_and(|sizes| Some(sizes) != own.sizes_of(tensor)))
        {
            return Err(Error::Setting(format!(
                "the two models cannot be compared: the indices of `{tensor}` run over different sizes"
            )));
        }
        for (model, place) in [own, other]
            .into_iter()
            .zip(&places)
            .flat_map(|(model, places)| places.iter().map(move |place| (model, place)))
        {
            let is_shared = places.iter().all(|places| places.contains(place))
                && own.extents(&own.value_at(place)) == other.extents(&other.value_at(place));
            if !is_shared {
                notes.push(format!("only one of the two models has `{}`, so it is not compared", model.title(place).0));
            } else if std::ptr::eq(model, own) {
                add(place, 1, place.clone(), name);
            }
        }
        if !identities
            .iter()
            .any(|identity| identity.sides[1].0 == 1 && matches!(identity.sides[1].1, Place::Equation(_)))
        {
            return Err(Error::Setting(
                "the two models cannot be compared: no state of one name has an equation in both".to_owned(),
            ));
        }
        Ok(identities)
    }
}
