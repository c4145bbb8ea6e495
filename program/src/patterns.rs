//! The patterns of equal indices, which are the orbits of a tensor's components under permutations of the sites.

use itertools::Itertools;

/// How the site-symmetric form treats the sites of a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sites {
    /// Sizes of one group are permuted together, and each group by itself. A size that stays in full has none.
    pub group: Option<usize>,
    /// So many of the first sites stay in their places.
    pub fixed: usize,
}

impl Sites {
    /// All of them are permuted, with those of this group.
    pub const fn permuted(group: usize) -> Self {
        Self { group: Some(group), fixed: 0 }
    }

    /// None of them is.
    pub const fn in_full(extent: usize) -> Self {
        Self { group: None, fixed: extent }
    }

    /// Whether both are permuted, and together.
    pub fn goes_with(self, other: Self) -> bool {
        self.group.is_some() && self.group == other.group
    }
}

/// The patterns of a tensor whose indices run over these sites. Each is known by its first component, and they are
/// in the order of those: `[0, 0]` and `[0, 1]` for two indices of one group, and only `[0, 0]` for two groups.
#[derive(Clone, Copy, Debug)]
pub struct Patterns<'s>(pub &'s [Sites]);

/// The patterns of so many indices of one group.
pub fn patterns(rank: usize) -> Vec<Vec<usize>> {
    Patterns(&vec![Sites::permuted(0); rank]).all().collect()
}

/// The ways to place some more indices among `named` sites and new ones. With none named, they are Bell's numbers.
fn completions(indices: usize, named: usize) -> usize {
    match indices {
        0 => 1,
        _ => named.saturating_mul(completions(indices - 1, named)).saturating_add(completions(indices - 1, named + 1)),
    }
}

impl Patterns<'_> {
    /// How many of some `sites` are fixed, or named by the first indices of a pattern.
    pub fn named(self, sites: Sites, pattern: &[usize]) -> usize {
        let own = self.0.iter().zip(pattern).filter(|(own, _)| own.goes_with(sites));
        own.map(|(_, site)| site + 1).fold(sites.fixed, usize::max)
    }

    /// Each one, in order.
    pub fn all(self) -> impl Iterator<Item = Vec<usize>> {
        std::iter::successors(Some(vec![0; self.0.len()]), move |last: &Vec<usize>| {
            let choices = |axis: usize| self.named(self.0[axis], &last[..axis]) + self.0[axis].group.iter().len();
            let axis = (0..last.len()).rfind(|&axis| last[axis] + 1 < choices(axis))?;
            Some(last[..axis].iter().copied().chain([last[axis] + 1]).pad_using(last.len(), |_| 0).collect())
        })
    }

    /// How many there are.
    pub fn count(self) -> usize {
        self.count_after(0, &[])
    }

    /// The ways to choose the indices from the one numbered `first`, if those before it name no sites but those of `pattern`.
    fn count_after(self, first: usize, pattern: &[usize]) -> usize {
        let rest = &self.0[first..];
        let of_axis = |(axis, &sites): (usize, &Sites)| match sites.group {
            None => sites.fixed,
            Some(_) if rest[..axis].iter().any(|own| own.goes_with(sites)) => 1,
            Some(_) => completions(rest.iter().filter(|own| own.goes_with(sites)).count(), self.named(sites, pattern)),
        };
        rest.iter().enumerate().map(of_axis).fold(1, usize::saturating_mul)
    }

    /// That of a component: the sites that are not fixed are numbered in the order of their appearance.
    pub fn of(self, component: &[usize]) -> Vec<usize> {
        let mut pattern = Vec::with_capacity(component.len());
        for (axis, (&sites, &site)) in self.0.iter().zip(component).enumerate() {
            let earlier = (0..axis).find(|&own| self.0[own].goes_with(sites) && component[own] == site);
            pattern.push(match earlier {
                _ if site < sites.fixed => site,
                Some(earlier) => pattern[earlier],
                None => self.named(sites, &pattern),
            });
        }
        pattern
    }

    /// The number of a component's pattern.
    pub fn position(self, component: &[usize]) -> usize {
        let pattern = self.of(component);
        // A lower index in the same place names no new site.
        let before = |axis: usize| pattern[axis] * self.count_after(axis + 1, &pattern[..axis]);
        (0..pattern.len()).filter(|&axis| pattern[axis] > 0).map(before).sum()
    }

    /// Whether all indices are permuted together, so that the rank says what the patterns are.
    pub fn are_of_one_group(self) -> bool {
        self.0.iter().all(|own| own.fixed == 0) && self.0.iter().all_equal()
    }

    /// What tells one from the others: nothing if it is alone, `diag` or `off`, and else its first component.
    pub fn suffix(self, pattern: &[usize]) -> String {
        match pattern {
            [row, column] if self.are_of_one_group() => if row == column { "diag" } else { "off" }.to_owned(),
            _ if self.count() == 1 && self.0.iter().all(|own| own.fixed == 0) => String::new(),
            _ => pattern.iter().map(|site| site + 1).join("_"),
        }
    }

    /// The name of one, as a curve's columns have it.
    pub fn name(self, tensor: &str, pattern: &[usize]) -> String {
        match self.suffix(pattern) {
            suffix if suffix.is_empty() => tensor.to_owned(),
            suffix => format!("{tensor}_{suffix}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::components;

    /// The least image of each component, under all permutations of four sites in each of two groups.
    #[test]
    fn they_are_the_orbits_of_the_permutations() {
        let (first, second) = (Sites::permuted(0), Sites { group: Some(1), fixed: 1 });
        let sites = [first, second, Sites::in_full(2), first, second, first];
        let permutations = (0..4).permutations(4).collect_vec();
        let pairs = permutations.iter().cartesian_product(permutations.iter().filter(|own| own[0] == 0)).collect_vec();
        let least = |at: &Vec<usize>| {
            let image =
                |&(p, q): &(&Vec<usize>, &Vec<usize>)| vec![p[at[0]], q[at[1]], at[2], p[at[3]], q[at[4]], p[at[5]]];
            pairs.iter().map(image).min().unwrap()
        };
        let all = components(&[4, 4, 2, 4, 4, 4]).map(|at| (least(&at), at)).collect_vec();
        let orbits = all.iter().map(|own| own.0.clone()).sorted().dedup().collect_vec();
        assert_eq!((Patterns(&sites).all().collect_vec(), Patterns(&sites).count()), (orbits.clone(), 50));
        assert!(all.iter().all(|(least, at)| orbits[Patterns(&sites).position(at)] == *least));
    }
}
