//! All of a model's values at one time.

use std::sync::Arc;

use macrodyn_integral::levels::Grid;
use macrodyn_program::{Layout, Storage, Tensor, components};
use nalgebra::{DMatrix, DVector};

/// The states, the constants and the outputs at one time.
#[derive(Clone, Debug)]
pub struct Point {
    pub(crate) layout: Arc<Layout>,
    pub(crate) alpha: f64,
    /// The stored components of the states, then of the constants.
    pub(crate) stored: Vec<f64>,
    pub(crate) outputs: Vec<f64>,
    /// With a spectrum, the stored overlaps are densities. This has the levels, and the numbers of the whole tensors.
    pub(crate) wholes: Option<(Arc<Levels>, Vec<f64>)>,
}

/// The levels of a run's spectrum, and the layout of its whole tensors.
#[derive(Debug)]
pub struct Levels {
    pub grid: Arc<Grid>,
    pub whole: Layout,
}

impl Levels {
    /// The numbers of the whole states, and of the constants if those are given too.
    pub fn wholes(&self, layout: &Layout, stored: &[f64]) -> Vec<f64> {
        layout.wholes(stored, &self.grid.levels.iter().map(|own| own.width).collect::<Vec<_>>())
    }
}

/// A matrix that is the same for every permutation of the sites.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SiteMatrix {
    /// Each entry on the diagonal.
    pub diag: f64,
    /// Each entry off it.
    pub off: f64,
}

impl Point {
    pub(crate) fn new(
        layout: Arc<Layout>,
        levels: Option<&Arc<Levels>>,
        alpha: f64,
        stored: Vec<f64>,
        outputs: Vec<f64>,
    ) -> Self {
        let wholes = levels.map(|own| (own.clone(), own.wholes(&layout, &stored)));
        Self { layout, alpha, stored, outputs, wholes }
    }

    /// The layout and the numbers of the whole tensors.
    fn whole(&self) -> (&Layout, &[f64]) {
        self.wholes.as_ref().map_or((&self.layout, &self.stored), |(levels, stored)| (&levels.whole, stored))
    }

    /// Its numbers as a row of a curve has them.
    #[doc(hidden)]
    pub fn row(&self) -> Vec<f64> {
        let (layout, stored) = self.whole();
        [&[self.alpha], &self.outputs[..], &stored[..layout.state_len()]].concat()
    }

    /// The numbers of the whole states, from those of any vector like [`Self::state`].
    #[doc(hidden)]
    pub fn wholes_of(&self, state: &[f64]) -> Vec<f64> {
        self.wholes.as_ref().map_or_else(|| state.to_vec(), |own| own.0.wholes(&self.layout, state))
    }

    /// The time.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// The stored components of the states, as the integrator has them: with a spectrum, the density in each level.
    pub fn state(&self) -> &[f64] {
        &self.stored[..self.layout.state_len()]
    }

    /// The components of the outputs.
    pub fn outputs(&self) -> &[f64] {
        &self.outputs
    }

    #[doc(hidden)]
    pub fn layout(&self) -> &Layout {
        self.whole().0
    }

    /// The description and the stored components of a state, a constant or an output.
    #[doc(hidden)]
    pub fn tensor(&self, name: &str) -> Option<(&Tensor, &[f64])> {
        let (layout, stored) = self.whole();
        let outputs = layout.outputs.iter().map(|tensor| (tensor, &self.outputs[..]));
        let mut all = outputs.chain(layout.tensors().map(|tensor| (tensor, stored)));
        all.find(|(tensor, _)| tensor.name == name).map(|(tensor, values)| (tensor, &values[tensor.slots()]))
    }

    /// The value of a name that stands for one number.
    pub fn scalar(&self, name: &str) -> Option<f64> {
        if let (_, &[only]) = self.tensor(name)? { Some(only) } else { None }
    }

    /// All components, the last index running fastest; in the site-symmetric form, one for each pattern.
    pub fn vector(&self, name: &str) -> Option<DVector<f64>> {
        let (tensor, values) = self.tensor(name)?;
        Some(match tensor.storage {
            Storage::Triangle => {
                components(&tensor.shape).map(|at| values[tensor.position(&at)]).collect::<Vec<_>>().into()
            }
            _ => DVector::from_column_slice(values),
        })
    }

    /// A tensor of the full form, with the first half of its indices as the row.
    pub fn matrix(&self, name: &str) -> Option<DMatrix<f64>> {
        let (tensor, _) = self.tensor(name).filter(|(tensor, _)| tensor.storage != Storage::Patterns)?;
        let values = self.vector(name)?;
        Some(DMatrix::from_row_slice(tensor.side(), values.len() / tensor.side(), values.as_slice()))
    }

    /// A tensor of the site-symmetric form with two indices, which are permuted together.
    pub fn site_matrix(&self, name: &str) -> Option<SiteMatrix> {
        match self.tensor(name)? {
            (own @ Tensor { storage: Storage::Patterns, .. }, &[diag, off]) if own.patterns().are_of_one_group() => {
                Some(SiteMatrix { diag, off })
            }
            _ => None,
        }
    }
}

impl AsRef<Self> for Point {
    fn as_ref(&self) -> &Self {
        self
    }
}
