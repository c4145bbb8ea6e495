//! Starting values that are given, in place of a model's `init`s.

use std::sync::Arc;

use itertools::Itertools;
use macrodyn_integral::levels::Grid;
use macrodyn_program::{Layout, Patterns, Sites, Storage, Tensor, components};
use nalgebra::{DMatrix, DVector};

use crate::{
    error::Error,
    numerics::slices::largest,
    results::point::{Point, SiteMatrix},
};

/// Components that should be equal may differ by this much of the largest, as rounding leaves them.
const ROUNDING: f64 = 1e-9;
/// An error lists up to so many.
const PATTERNS_SHOWN: usize = 16;

/// The value of one tensor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values {
    /// A shape, and all components with the last index running fastest.
    Full(Vec<usize>, Vec<f64>),
    /// A number for each pattern of equal indices: one for a vector, two for a matrix. One number also fills a tensor
    /// whose indices all run over different sizes.
    Patterns(Vec<f64>),
    /// The same where sizes are permuted independently or stay in full. Each pattern is its first component, counted from 0.
    Components(Vec<(Vec<usize>, f64)>),
}

/// A time, and values for some of a model's states and constants. The rest take their `init`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Start {
    pub(crate) alpha: f64,
    pub(crate) tensors: Vec<(String, Values)>,
    pub(crate) densities: Option<Densities>,
    pub(crate) perturbation: Option<f64>,
}

/// Where in a spectrum the overlaps of a start lie.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq)]
pub struct Densities {
    pub grid: Arc<Grid>,
    /// Each overlap, with its density in each level.
    pub overlaps: Vec<(String, Vec<Values>)>,
}

impl Start {
    /// Starts at this time instead of 0.
    #[must_use]
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Gives a tensor its value: a number, a [`SiteMatrix`], or a nalgebra vector or matrix.
    #[must_use]
    pub fn with(mut self, name: &str, values: impl Into<Values>) -> Self {
        self.tensors.retain(|given| given.0 != name);
        self.densities.iter_mut().for_each(|own| own.overlaps.retain(|given| given.0 != name));
        self.tensors.push((name.to_owned(), values.into()));
        self
    }

    /// Moves each vector that learns by about this part of its length, at random, and each plain state with indices by up
    /// to this part of its largest component. Units that started alike then differ.
    #[must_use]
    pub fn perturb(self, size: f64) -> Self {
        Self { perturbation: Some(size), ..self }
    }

    /// The size of that move, if there is one.
    pub fn perturbation(&self) -> Option<f64> {
        self.perturbation
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_densities(self, densities: Densities) -> Self {
        Self { densities: Some(densities), ..self }
    }

    #[doc(hidden)]
    pub fn densities(&self) -> Option<&Densities> {
        self.densities.as_ref()
    }

    /// The same with only some of its tensors.
    pub(crate) fn retained(mut self, is_kept: impl Fn(&str) -> bool) -> Self {
        self.tensors.retain(|given| is_kept(&given.0));
        self.densities.iter_mut().for_each(|own| own.overlaps.retain(|given| is_kept(&given.0)));
        self
    }

    /// The time at which it starts.
    pub fn time(&self) -> f64 {
        self.alpha
    }

    /// The tensors that are given, with their values.
    pub fn tensors(&self) -> &[(String, Values)] {
        &self.tensors
    }

    /// The value that a tensor is given.
    pub fn get(&self, name: &str) -> Option<&Values> {
        self.tensors.iter().find(|given| given.0 == name).map(|given| &given.1)
    }

    pub(crate) fn check_names(&self, layout: &Layout) -> Result<(), Error> {
        let tensors = layout.tensors().filter(|own| !own.is_of_grid());
        match self.tensors.iter().find(|given| tensors.clone().all(|tensor| tensor.name != given.0)) {
            Some((name, _)) => {
                let known = tensors.map(|tensor| &tensor.name).join(", ");
                Err(Error::Start(format!(
                    "the model has no state or constant `{}`; it has {known}",
                    name.escape_debug()
                )))
            }
            None => Ok(()),
        }
    }
}

impl<P: AsRef<Point>> From<&P> for Start {
    fn from(point: &P) -> Self {
        let point = point.as_ref();
        let values = |tensor: &Tensor, stored: &[f64]| match tensor.storage {
            Storage::Patterns if tensor.patterns().are_of_one_group() || stored.len() == 1 => {
                Values::Patterns(stored.to_vec())
            }
            Storage::Patterns => Values::Components(tensor.patterns().all().zip(stored.iter().copied()).collect()),
            _ => Values::Full(
                tensor.shape.clone(),
                components(&tensor.shape).map(|at| stored[tensor.position(&at)]).collect(),
            ),
        };
        let whole = |tensor: &Tensor| {
            (tensor.name.clone(), values(tensor, point.tensor(&tensor.name).expect("it is the point's own").1))
        };
        let density = |tensor: &Tensor| {
            let (whole, stored) = (tensor.whole(), &point.stored[tensor.slots()]);
            let level =
                |level: usize| values(&whole, &stored[level..].iter().step_by(tensor.depth()).copied().collect_vec());
            (tensor.name.clone(), (0..tensor.depth()).map(level).collect())
        };
        let densities = point.wholes.as_ref().map(|(levels, _)| Densities {
            grid: levels.grid.clone(),
            overlaps: point.layout.tensors().filter(|own| own.overlap.is_some()).map(density).collect(),
        });
        Self {
            alpha: point.alpha,
            tensors: point.layout().tensors().map(whole).collect(),
            densities,
            perturbation: None,
        }
    }
}

impl From<f64> for Values {
    fn from(value: f64) -> Self {
        Self::Patterns(vec![value])
    }
}

impl From<SiteMatrix> for Values {
    fn from(matrix: SiteMatrix) -> Self {
        Self::Patterns(vec![matrix.diag, matrix.off])
    }
}

impl From<DVector<f64>> for Values {
    fn from(vector: DVector<f64>) -> Self {
        Self::Full(vec![vector.len()], vector.data.into())
    }
}

impl From<DMatrix<f64>> for Values {
    fn from(matrix: DMatrix<f64>) -> Self {
        Self::Full(vec![matrix.nrows(), matrix.ncols()], matrix.transpose().data.into())
    }
}

fn describe(shape: &[usize]) -> String {
    match shape {
        [] => "one number".to_owned(),
        [len] => format!("a list of {len}"),
        _ => shape.iter().join(" by "),
    }
}

/// The ways in which a site-symmetric form may have treated a tensor's indices, the likeliest first.
fn forms(tensor: &Tensor) -> impl Iterator<Item = Vec<Sites>> {
    let sizes = tensor.sizes.iter().copied().unique().collect_vec();
    let others = sizes.into_iter().powerset().cartesian_product(0..3).map(|(in_full, grouping)| {
        let of_index = |(size, &extent): (&usize, &usize)| match in_full.contains(size) {
            true => Sites::in_full(extent),
            false => Sites::permuted([extent, *size, 0][grouping]),
        };
        tensor.sizes.iter().zip(&tensor.shape).map(of_index).collect()
    });
    std::iter::once(tensor.sites.clone()).chain(others)
}

impl Values {
    /// Its numbers, and how they lie in a tensor. An error says what they are instead.
    fn laid_out(&self, tensor: &Tensor) -> Result<(Tensor, Vec<f64>), String> {
        let as_patterns = |sites| Tensor { storage: Storage::Patterns, sites, ..tensor.clone() };
        match self {
            Self::Full(shape, values) if *shape == tensor.shape && values.len() == shape.iter().product::<usize>() => {
                Ok((Tensor { storage: Storage::Dense, ..tensor.clone() }, values.clone()))
            }
            Self::Full(shape, _) => Err(describe(shape)),
            Self::Patterns(values) => {
                let together = vec![Sites::permuted(0); tensor.sizes.len()];
                let apart = tensor.sizes.iter().map(|&size| Sites::permuted(size)).collect();
                let fits = |own: &Vec<Sites>| Patterns(own).count() == values.len();
                match Some(together).filter(fits).or(Some(apart).filter(|own| fits(own) && values.len() == 1)) {
                    Some(sites) => Ok((as_patterns(sites), values.clone())),
                    None if values.len() == 1 => Err(describe(&[])),
                    None if values.len() == 2 => Err("`diag` and `off`".to_owned()),
                    None => Err(format!("{} patterns", values.len())),
                }
            }
            Self::Components(given) => {
                let (firsts, values): (Vec<_>, _) = given.iter().cloned().sorted_by_key(|own| own.0.clone()).unzip();
                let sites =
                    forms(tensor).find(|own| Patterns(own).all().eq(firsts.iter().cloned())).ok_or_else(|| {
                        let names = |all: &mut dyn Iterator<Item = Vec<usize>>| {
                            all.take(PATTERNS_SHOWN).map(|at| at.iter().map(|site| site + 1).join("_")).join(", ")
                        };
                        let (given, own) = (names(&mut firsts.iter().cloned()), names(&mut tensor.patterns().all()));
                        format!("the patterns {given}, and its own are {own}")
                    })?;
                Ok((as_patterns(sites), values))
            }
        }
    }

    /// The stored components of `tensor`.
    pub(crate) fn stored(&self, tensor: &Tensor) -> Result<Vec<f64>, Error> {
        let name = &tensor.name;
        let refuse = |why: String| Err(Error::Start(why));
        let (given, values) = self.laid_out(tensor).map_err(|given| {
            Error::Start(format!("`{name}` must be {}, but it is given as {given}", describe(&tensor.shape)))
        })?;
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return refuse(format!("`{name}` has the value {value}"));
        }
        let tolerance = ROUNDING * largest(&values);
        let differ = |symmetry: &str, both: [(&[usize], f64); 2]| {
            let [first, second] =
                both.map(|(at, value)| format!("{name}[{}] is {value}", at.iter().map(|index| index + 1).join(",")));
            refuse(format!("`{name}` must be {symmetry}, but {first} and {second}"))
        };
        // A pattern and its mirror image are both kept.
        if tensor.storage == Storage::Patterns && tensor.overlap.is_some_and(|(rows, columns)| rows == columns) {
            for (at, &value) in given.stored_components().iter().zip(&values).filter(|own| tensor.has(own.0)) {
                let mirrored = [&at[at.len() / 2..], &at[..at.len() / 2]].concat();
                if (value - values[given.position(&mirrored)]).abs() > tolerance {
                    return differ("symmetric", [(at, value), (&mirrored, values[given.position(&mirrored)])]);
                }
            }
        }
        let are_patterns = [given.storage, tensor.storage] == [Storage::Patterns; 2];
        if given.storage == tensor.storage && (!are_patterns || given.patterns().all().eq(tensor.patterns().all())) {
            return Ok(values);
        }
        // Between two site-symmetric forms, a few sites show every pattern of both.
        let fixed = given.sites.iter().chain(&tensor.sites).map(|own| own.fixed).max().unwrap_or(0);
        let most = if are_patterns { fixed + tensor.shape.len() } else { usize::MAX };
        let shape = tensor.shape.iter().map(|&extent| extent.min(most)).collect_vec();
        // Each stored number, with the first component that gave it.
        let mut stored: Vec<Option<(f64, Vec<usize>)>> = vec![None; tensor.stored_len()];
        for at in components(&shape) {
            let value = values[given.position(&at)];
            let (first, first_at) = stored[tensor.position(&at)].get_or_insert_with(|| (value, at.clone()));
            if (value - *first).abs() > tolerance {
                let symmetry = if tensor.storage == Storage::Patterns { "site-symmetric" } else { "symmetric" };
                return differ(symmetry, [(first_at, *first), (&at, value)]);
            }
        }
        // A pattern that needs more sites than there are has no component.
        Ok(stored.into_iter().map(|first| first.map_or(0.0, |first| first.0)).collect())
    }
}
