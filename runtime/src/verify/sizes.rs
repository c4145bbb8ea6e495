//! The sizes at which a verification draws its states.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_core::{Coverage, Model, Sizing, Tables};

use super::{
    statement::{self, Identity, Place, Side},
    symmetry::Groups,
    trial::Length,
};
use crate::{Error, ModelBuilder};

/// The values of the first size, the second, and so on in turn, with the lengths of the vectors that are tried there.
const COMMON: [(&[usize], &[Length]); 7] = [
    (&[3, 2, 4], &[Length::Ordinary]),
    (&[2, 3, 1], &[Length::Long, Length::Short]),
    (&[4, 1, 2], &[]),
    (&[1, 2, 3], &[]),
    (&[3], &[]),
    (&[2], &[]),
    (&[1], &[Length::Ordinary]),
];

/// Operations in one evaluation of all that is compared.
pub const WORK: f64 = 2e6;
/// The operations in an identity at sizes that are only worth trying, and at those that its terms need.
const WIDER_WORK: f64 = 1e5;
pub const WIDEST_WORK: f64 = 2e7;

/// The models at one set of sizes.
pub struct Round {
    pub models: Vec<Model>,
    /// Those of the vectors with which the averages are integrated. Statements are tried at the extremes among them too.
    pub lengths: Vec<Length>,
}

/// The sizes that are not held.
pub struct Sizes<'a> {
    builders: &'a [ModelBuilder],
    /// Each with the model's own value.
    free: Vec<(&'a str, usize)>,
    /// For each of those, the number of the value that it takes. Sizes that are permuted together share one.
    places: Vec<usize>,
    are_some_held: bool,
}

/// The sizes of some models, such as `K=3 M=2`.
pub fn label<'m>(models: impl IntoIterator<Item = &'m Model>) -> String {
    models.into_iter().flat_map(Model::size_values).unique().map(|(name, value)| format!("{name}={value}")).join(" ")
}

/// The sizes that a model's few sites stand in for, if they do.
pub fn posed(model: &Model) -> Option<String> {
    let posed = model.sizes.iter().filter_map(|size| Some(format!("{}={}", size.head.name, size.posed?)));
    Some(posed.format(" ").to_string()).filter(|own| !own.is_empty())
}

/// A model in which each size reads as that of `other`, if that is larger.
pub fn posing_as(mut model: Model, other: &Model) -> Model {
    for (size, other) in model.sizes.iter_mut().zip(&other.sizes) {
        size.posed = (other.value > size.value).then_some(other.value);
    }
    model
}

impl<'a> Sizes<'a> {
    pub fn new(builders: &'a [ModelBuilder], defaults: &'a [Model], held: &[&str], groups: Option<&Groups>) -> Self {
        let (held, free): (Vec<_>, Vec<_>) = defaults
            .iter()
            .flat_map(Model::size_values)
            .unique_by(|size| size.0)
            .partition(|size| held.contains(&size.0));
        let mut firsts: Vec<&str> = Vec::new();
        let place = |&(name, _): &(&'a str, usize)| {
            let known = groups.and_then(|groups| firsts.iter().position(|first| groups.go_together(first, name)));
            known.unwrap_or_else(|| {
                firsts.push(name);
                firsts.len() - 1
            })
        };
        let places = free.iter().map(place).collect();
        Self { builders, free, places, are_some_held: !held.is_empty() }
    }

    fn exactly(&self, values: &[usize]) -> Option<Vec<Model>> {
        let settings = self.free.iter().zip(values).map(|(size, value)| format!("{}={value}", size.0)).collect_vec();
        self.builders.iter().map(|builder| builder.with_known(&settings).checked().ok()).collect()
    }

    /// A fixed component may need a size to be at least what the model says.
    fn raised(&self, values: &[usize], raise: impl Fn(usize, usize) -> usize) -> Option<Vec<Model>> {
        let raised = || values.iter().zip(&self.free).map(|(&value, size)| raise(value, size.1)).collect_vec();
        self.exactly(values).or_else(|| self.exactly(&raised()))
    }

    /// The small sizes at which every model is tried, and then its own.
    pub fn common(&self) -> impl Iterator<Item = Round> {
        let mut rounds: IndexMap<Vec<usize>, Vec<Length>> = IndexMap::new();
        for (number, (pattern, lengths)) in COMMON.into_iter().enumerate() {
            // Each further three sizes take the pattern from another start, so that no two are always equal.
            let value =
                |place: usize| pattern[(place + number * (place / 3) + number / 2 * (place / 9)) % pattern.len()];
            rounds.entry(self.places.iter().copied().map(value).collect()).or_default().extend(lengths);
        }
        let own = self.free.iter().map(|size| size.1).collect_vec();
        rounds.entry(own).or_default();
        rounds.into_iter().filter_map(|(values, lengths)| {
            let models = self.raised(&values, |value, own| own + value - 1)?;
            Some(Round { models, lengths: lengths.into_iter().unique().collect() })
        })
    }

    /// The models at some sizes, posing as larger ones if the sizing is not whole.
    pub fn at(&self, sizing: &Sizing) -> Option<Vec<Model>> {
        let models = self.raised(&sizing.extents, usize::max)?;
        if sizing.is_whole() {
            return Some(models);
        }
        let posed = self.raised(&sizing.values, usize::max)?;
        Some(models.into_iter().zip(&posed).map(|(model, posed)| posing_as(model, posed)).collect())
    }

    /// Those of one model's sizes that are free, with 1 for the others.
    fn select(&self, model: &Model, values: &[usize]) -> Vec<usize> {
        let named: HashMap<_, _> = model.size_values().into_iter().map(|size| size.0).zip(values).collect();
        self.free.iter().map(|size| named.get(size.0).map_or(1, |&&value| value)).collect()
    }

    /// The sizes that each identity can tell apart, beyond those that were `tried`.
    /// One that has more indices than any of them has sites is left unchecked, with the cause.
    pub fn telling(
        &self,
        models: &[&Model],
        identities: &[Identity],
        tried: &[Vec<usize>],
        mut leave_unchecked: impl FnMut(&Identity, String),
    ) -> Result<IndexMap<Sizing, Vec<Identity>>, Error> {
        let mut rounds: IndexMap<Sizing, Vec<Identity>> = IndexMap::new();
        let is_within = |small: &[usize], large: &[usize]| small.iter().zip(large).all(|(small, large)| small <= large);
        let sides = Sides::new(models, identities)?;
        for identity in identities {
            let mut sizings = Vec::new();
            let work = |values: &[usize]| {
                let value = |name| self.free.iter().position(|size| size.0 == name).map(|at| values[at]);
                sides.work(identity, |name, own| value(name).unwrap_or(own))
            };
            for side in &identity.sides {
                let coverage = sides.coverage(side, WIDEST_WORK / 2.0);
                let select = |values: &[usize]| self.select(models[side.0], values);
                let (wider, widest) = (coverage.wider.each_ref().map(|own| select(own)), select(&coverage.widest));
                let width = wider.into_iter().find(|own| work(own) <= WIDER_WORK).unwrap_or(widest);
                let mut needed =
                    coverage.unreached.as_ref().map(|own| select(own)).filter(|own| !is_within(own, &width));
                let is_affordable = work(&width) <= WIDEST_WORK;
                if !is_affordable {
                    needed.get_or_insert(width.clone());
                }
                if let Some(needed) = needed {
                    let sizes =
                        self.free.iter().zip(needed).map(|(size, value)| format!("{}={value}", size.0)).join(" ");
                    let why =
                        format!("its indices can all differ only from {sizes}, where an evaluation takes too long");
                    leave_unchecked(identity, why + "; set the sizes to check it at those alone");
                }
                let width = Some(width).filter(|own| is_affordable && !tried.iter().any(|tried| is_within(own, tried)));
                let widths =
                    width.into_iter().chain(coverage.polynomial.iter().map(|own| select(own))).map(Sizing::whole);
                let turning = coverage.turning.iter().flat_map(|own| {
                    // A held size may follow a free one, as with `M=K`.
                    let alike = |values: &[usize]| vec![values.iter().copied().max().unwrap_or(1); self.free.len()];
                    let alike = Sizing { values: alike(&own.values), extents: alike(&own.extents) };
                    let own = Sizing { values: select(&own.values), extents: select(&own.extents) };
                    [own].into_iter().chain(self.are_some_held.then_some(alike))
                });
                sizings.extend(widths.chain(turning));
            }
            for mut sizing in sizings {
                for sizes in [&mut sizing.values, &mut sizing.extents] {
                    let largest = self.places.iter().zip(sizes.iter().copied()).into_grouping_map().max();
                    *sizes = self.places.iter().map(|place| largest[place]).collect();
                }
                if !tried.contains(&sizing.values) {
                    let round = rounds.entry(sizing).or_default();
                    round.extend((!round.contains(identity)).then(|| identity.clone()));
                }
            }
        }
        Ok(rounds)
    }

    /// The values of the free sizes in some models.
    pub fn values_in(&self, models: &[Model]) -> Vec<usize> {
        let named: HashMap<_, _> = models.iter().flat_map(Model::size_values).collect();
        self.free.iter().map(|size| named[size.0]).collect()
    }
}

/// The sides of some identities, lowered so that they can be surveyed.
pub struct Sides<'m> {
    models: &'m [&'m Model],
    places: Vec<Vec<Place>>,
    tables: Vec<Tables>,
}

impl<'m> Sides<'m> {
    pub fn new(models: &'m [&'m Model], identities: &[Identity]) -> Result<Self, Error> {
        let places = Identity::places(identities, models.len());
        let lowered = models
            .iter()
            .zip(&places)
            .map(|(model, places)| macrodyn_core::tables_for_all_sizes(model, &statement::values(model, places)));
        Ok(Self { models, tables: lowered.try_collect()?, places })
    }

    fn table(&self, (model, place): &Side) -> usize {
        self.places[*model].iter().position(|own| own == place).expect("it was lowered")
    }

    pub fn coverage(&self, side: &Side, budget: f64) -> Coverage {
        let model = self.models[side.0];
        self.tables[side.0].coverage(
            self.table(side),
            macrodyn_core::distinct_indices(model, &side.1.value(model)),
            budget,
        )
    }

    /// The operations in both sides, where each size has the value that follows from its name and its own value.
    pub fn work(&self, identity: &Identity, value: impl Fn(&'m str, usize) -> usize) -> f64 {
        let of_side = |side: &Side| {
            let sizes = self.models[side.0].size_values().into_iter().map(|(name, own)| value(name, own));
            let sizes =
                sizes.chain(self.models[side.0].levels.iter().map(|own| self.models[side.0].sizes[own.size].value));
            self.tables[side.0].work_at(self.table(side), &sizes.collect_vec())
        };
        identity.sides.iter().map(of_side).sum()
    }
}
