//! The numbers that a model's values are functions of.

use macrodyn_core::tree::{Head, Model};
use smallvec::SmallVec;

/// The value of each index of a tensor, counted from 0.
pub type Sites = SmallVec<[usize; 4]>;

/// With a spectrum it is the part in one level, which is its last number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Vector {
    /// A family, and a [`position`] in it.
    Declared(u32, u32, u32),
    /// An input, likewise.
    Input(u32, u32, u32),
}

/// The levels of a model. One with no spectrum has one.
pub fn levels(model: &Model) -> std::ops::Range<u32> {
    0..model.levels.as_ref().map_or(1, |own| model.sizes[own.size].value as u32)
}

/// The share of the directions that a level is given. They differ, so that a weight in the wrong place shows.
pub fn width(model: &Model, level: u32) -> f64 {
    f64::from(level + 1) / f64::from(levels(model).map(|own| own + 1).sum::<u32>())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Time,
    Dimension,
    Parameter(usize),
    /// 1 if a parameter does not follow its expression.
    IsSet(usize),
    /// A component of a tensor that is no overlap.
    Plain(usize, Sites),
    /// The dot product of two vectors, the lesser first: an overlap, a field or ξ·ξ.
    Dot(Vector, Vector),
    /// The standard Gaussian that a component of a noise is made of.
    Draw(usize, Sites),
    /// A component of a `solve`, inside its own equation. Its value is zero.
    Unknown(usize, Sites),
}

fn extent(model: &Model, index: usize) -> usize {
    model.sizes[model.indices[index].size].value
}

/// The place of a component among all, with the last index running fastest.
pub fn position(model: &Model, head: &Head, at: impl IntoIterator<Item = usize>) -> usize {
    head.indices.iter().zip(at).fold(0, |position, (&index, site)| position * extent(model, index) + site)
}

/// The component at a [`position`].
pub fn sites(model: &Model, head: &Head, mut position: usize) -> Sites {
    let mut sites = Sites::from_elem(0, head.indices.len());
    for (site, &index) in sites.iter_mut().zip(&head.indices).rev() {
        (*site, position) = (position % extent(model, index), position / extent(model, index));
    }
    sites
}

impl Vector {
    /// The level follows the indices, unless it is the first.
    pub fn of(model: &Model, family: usize, at: &[usize]) -> Self {
        let head = &model.families[family].head;
        Self::Declared(
            family as u32,
            position(model, head, at.iter().copied()) as u32,
            at.get(head.indices.len()).map_or(0, |&own| own as u32),
        )
    }

    pub fn level(self) -> u32 {
        let (Self::Declared(.., level) | Self::Input(.., level)) = self;
        level
    }

    /// Its part in each level.
    pub fn parts(self, model: &Model) -> impl Iterator<Item = Self> + use<> {
        levels(model).map(move |level| match self {
            Self::Declared(family, position, _) => Self::Declared(family, position, level),
            Self::Input(input, position, _) => Self::Input(input, position, level),
        })
    }

    /// The input and the position, if it is one.
    pub fn input(self) -> Option<(u32, u32)> {
        if let Self::Input(input, position, _) = self { Some((input, position)) } else { None }
    }

    /// Its name and its indices.
    pub fn named(self, model: &Model) -> (&str, Sites) {
        let (head, position) = match self {
            Self::Declared(family, position, _) => (&model.families[family as usize].head, position),
            Self::Input(input, position, _) => (&model.inputs[input as usize].head, position),
        };
        (&head.name, sites(model, head, position as usize))
    }

    /// The family and the indices, unless it is the input.
    pub fn declared(self, model: &Model) -> Option<(usize, Sites)> {
        let Self::Declared(family, position, _) = self else { return None };
        Some((family as usize, sites(model, &model.families[family as usize].head, position as usize)))
    }
}

impl Leaf {
    pub fn dot(left: Vector, right: Vector) -> Self {
        Self::Dot(left.min(right), left.max(right))
    }

    /// A component of a state or a constant. Those that its symmetry makes equal are one leaf.
    /// For an overlap in a level, it is the density times the width.
    pub fn of_tensor(model: &Model, tensor: usize, at: &[usize]) -> Self {
        if let Some((rows, columns)) = model.tensors[tensor].overlap {
            let (row, column) = at.split_at(model.families[rows].head.indices.len());
            let level = &column[model.families[columns].head.indices.len()..];
            return Self::dot(Vector::of(model, rows, &[row, level].concat()), Vector::of(model, columns, column));
        }
        let mut at = Sites::from(at);
        if model.tensors[tensor].symmetric {
            at.sort_unstable();
        }
        Self::Plain(tensor, at)
    }

    /// The declared tensor and the component that it is, if it is one.
    pub fn component(&self, model: &Model) -> Option<(usize, Sites)> {
        match *self {
            Self::Plain(tensor, ref at) => Some((tensor, at.clone())),
            Self::Dot(left, right) if model.levels.is_none() => {
                let (left, right) = (left.declared(model)?, right.declared(model)?);
                [(&left, &right), (&right, &left)].into_iter().find_map(|(row, column)| {
                    let tensor = model.tensors.iter().position(|own| own.overlap == Some((row.0, column.0)))?;
                    Some((tensor, row.1.iter().chain(&column.1).copied().collect()))
                })
            }
            _ => None,
        }
    }
}
