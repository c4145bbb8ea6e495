//! All of a model's values at one time.

use std::sync::Arc;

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
    /// The time.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// The stored components of the states, as the integrator has them.
    pub fn state(&self) -> &[f64] {
        &self.stored[..self.layout.state_len()]
    }

    /// The components of the outputs.
    pub fn outputs(&self) -> &[f64] {
        &self.outputs
    }

    #[doc(hidden)]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The description and the stored components of a state, a constant or an output.
    #[doc(hidden)]
    pub fn tensor(&self, name: &str) -> Option<(&Tensor, &[f64])> {
        let outputs = self.layout.outputs.iter().map(|tensor| (tensor, &self.outputs));
        let mut all = outputs.chain(self.layout.tensors().map(|tensor| (tensor, &self.stored)));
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

    /// A tensor with two indices, of the site-symmetric form.
    pub fn site_matrix(&self, name: &str) -> Option<SiteMatrix> {
        match self.tensor(name)? {
            (Tensor { storage: Storage::Patterns, .. }, &[diag, off]) => Some(SiteMatrix { diag, off }),
            _ => None,
        }
    }
}

impl AsRef<Self> for Point {
    fn as_ref(&self) -> &Self {
        self
    }
}
