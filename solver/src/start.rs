//! Starting values that are given, in place of a model's `init`s.

use std::sync::Arc;

use itertools::Itertools;
use macrodyn_integral::levels::Grid;
use macrodyn_program::{Layout, Storage, Tensor, components, patterns};
use nalgebra::{DMatrix, DVector};

use crate::{
    error::Error,
    numerics::slices::largest,
    results::point::{Point, SiteMatrix},
};

/// Components that should be equal may differ by this much of the largest, as rounding leaves them.
const ROUNDING: f64 = 1e-9;

/// The value of one tensor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values {
    /// A shape, and all components with the last index running fastest.
    Full(Vec<usize>, Vec<f64>),
    /// A number for each pattern of equal indices: one for a vector, two for a matrix.
    Patterns(Vec<f64>),
}

/// A time, and values for some of a model's states and constants. The rest take their `init`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Start {
    pub(crate) alpha: f64,
    pub(crate) tensors: Vec<(String, Values)>,
    pub(crate) densities: Option<Densities>,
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
            Storage::Patterns => Values::Patterns(stored.to_vec()),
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
        Self { alpha: point.alpha, tensors: point.layout().tensors().map(whole).collect(), densities }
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

impl Values {
    /// The stored components of `tensor`.
    pub(crate) fn stored(&self, tensor: &Tensor) -> Result<Vec<f64>, Error> {
        let name = &tensor.name;
        let refuse = |why: String| Err(Error::Start(why));
        let (Self::Full(_, values) | Self::Patterns(values)) = self;
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return refuse(format!("`{name}` has the value {value}"));
        }
        let (storage, given) = match self {
            Self::Full(shape, _) if *shape == tensor.shape && values.len() == shape.iter().product::<usize>() => {
                (Storage::Dense, None)
            }
            Self::Full(shape, _) => (Storage::Dense, Some(describe(shape))),
            Self::Patterns(_) if values.len() == patterns(tensor.shape.len()).len() => (Storage::Patterns, None),
            Self::Patterns(_) => {
                (Storage::Patterns, Some(if values.len() == 2 { "`diag` and `off`".to_owned() } else { describe(&[]) }))
            }
        };
        if let Some(given) = given {
            return refuse(format!("`{name}` must be {}, but it is given as {given}", describe(&tensor.shape)));
        }
        if storage == tensor.storage {
            return Ok(values.clone());
        }
        let given = Tensor { storage, ..tensor.clone() };
        let tolerance = ROUNDING * largest(values);
        // Each stored number, with the first component that gave it.
        let mut stored: Vec<Option<(f64, Vec<usize>)>> = vec![None; tensor.stored_len()];
        for at in components(&tensor.shape) {
            let value = values[given.position(&at)];
            let (first, first_at) = stored[tensor.position(&at)].get_or_insert_with(|| (value, at.clone()));
            if (value - *first).abs() > tolerance {
                let [first_at, at] = [first_at, &at].map(|at| at.iter().map(|index| index + 1).join(","));
                let symmetry = if tensor.storage == Storage::Patterns { "site-symmetric" } else { "symmetric" };
                return refuse(format!(
                    "`{name}` must be {symmetry}, but {name}[{first_at}] is {first} and {name}[{at}] is {value}"
                ));
            }
        }
        // A pattern that needs more sites than there are has no component.
        Ok(stored.into_iter().map(|first| first.map_or(0.0, |first| first.0)).collect())
    }
}
