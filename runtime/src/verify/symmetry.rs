//! The permutations of the sites that leave the states of a site-symmetric verification unchanged.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_core::{Model, site_groups, tree::Head};
use macrodyn_program::{Patterns, Sites};

/// Site-symmetric vectors have this many components for each site, and as many that all sites share.
const BLOCK: usize = 6;

/// The group of each size that is permuted, by its name. It is that of the models as they were set, whatever sizes are tried.
#[derive(Clone)]
pub struct Groups(HashMap<String, usize>);

impl Groups {
    pub fn of<'m>(models: impl IntoIterator<Item = &'m Model>) -> Self {
        let sizes = models.into_iter().flat_map(|model| model.size_values().into_iter().zip(site_groups(model)));
        let (permuted, in_full): (Vec<_>, Vec<_>) = sizes.partition(|own| own.1.group.is_some());
        let permuted =
            permuted.into_iter().map(|own| own.0).filter(|own| in_full.iter().all(|other| other.0.0 != own.0));
        // Equal sizes are one group, so their value can stand for it.
        Self(permuted.unique_by(|own| own.0).map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Whether two sizes must be equal.
    pub fn go_together(&self, size: &str, other: &str) -> bool {
        size == other || self.0.get(size).is_some_and(|own| self.0.get(other) == Some(own))
    }

    fn sites(&self, model: &Model, head: &Head) -> Vec<Sites> {
        let sizes = model.ranges(head).into_iter().map(|size| &model.sizes[size]);
        sizes
            .map(|own| self.0.get(&own.head.name).map_or(Sites::in_full(own.value), |&group| Sites::permuted(group)))
            .collect()
    }
}

/// A space on which the permutations act. It has a block of components for each choice of a site, or of none, in each group.
#[derive(Clone)]
pub struct Blocks {
    groups: Groups,
    /// Each group that some vectors run over, and its sites.
    extents: Vec<(usize, usize)>,
    len: usize,
}

impl Blocks {
    pub fn new(groups: &Groups, models: &[&Model]) -> Self {
        let families =
            models.iter().flat_map(|&model| model.families.iter().map(move |own| groups.sites(model, &own.head)));
        let families = families.collect_vec();
        let extent = |group: usize| {
            let sizes = models.iter().flat_map(|model| model.size_values());
            (group, sizes.filter(|own| groups.0.get(own.0) == Some(&group)).fold(1, |most, own| most.max(own.1)))
        };
        let extents = families.iter().flatten().filter_map(|own| own.group).unique().map(extent).collect();
        // Vectors of one pattern of sites must still be independent.
        let alike = families.iter().map(|own| own.iter().map(|own| own.fixed.max(1)).product::<usize>()).max();
        Self { groups: groups.clone(), extents, len: BLOCK * alike.unwrap_or(1) }
    }

    /// Any further components are shared by all sites.
    pub fn dimension(&self) -> usize {
        self.extents.iter().map(|own| own.1 + 1).product::<usize>() * self.len
    }

    /// Numbers that are the same for two components of a tensor just if a permutation takes one to the other.
    pub fn pattern(&self, model: &Model, head: &Head, at: &[usize]) -> Vec<usize> {
        Patterns(&self.groups.sites(model, head)).of(at)
    }

    /// The same for each of the components of a vector. A block has the same numbers in each vector that names its sites in the same way.
    pub fn keys(&self, model: &Model, head: &Head, at: &[usize]) -> impl Fn(usize) -> Vec<usize> {
        let (sites, pattern) = (self.groups.sites(model, head), self.pattern(model, head, at));
        move |component| {
            let (mut key, mut block) = (pattern.clone(), component / self.len);
            for &(group, extent) in &self.extents {
                let site = if component < self.dimension() { block % (extent + 1) } else { extent };
                let own = at.iter().zip(&sites).filter(|own| own.1.group == Some(group));
                key.extend(own.map(|own| usize::from(*own.0 == site)).chain([usize::from(site == extent)]));
                block /= extent + 1;
            }
            key.push(if component < self.dimension() { component % self.len } else { component });
            key
        }
    }
}
