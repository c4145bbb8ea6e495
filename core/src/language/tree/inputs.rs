//! The random vectors of an example, and the levels of their spectrum.

use super::{Equation, Expr, Form, Head, Model, Size, Symbol};

/// Gaussian vectors of dimension N, which are independent given the noises.
#[derive(Clone, Debug)]
pub struct Input {
    pub head: Head,
    /// A combination of declared vectors, unless it is zero.
    pub mean: Option<Equation>,
    /// A scalar or a combination of spectra, unless it is 1.
    pub covariance: Option<Equation>,
}

/// The shares of the directions that the equations tell apart. A *place* is an index over them.
#[derive(Clone, Debug)]
pub struct Levels {
    /// Their number, which is the last of the sizes. It is small until the model is to run.
    pub size: usize,
    /// The place that derived equations use.
    pub place: usize,
    /// The constants that hold the u and the share of each. Those of the listed spectra follow them.
    pub positions: usize,
    pub widths: usize,
    /// The spectra that are lists of eigenvalues.
    pub listed: Vec<String>,
    /// Whether each is one direction of a simulation.
    pub are_directions: bool,
}

impl Input {
    pub fn is_standard(&self) -> bool {
        self.mean.is_none() && self.covariance.is_none()
    }

    pub fn law(&self) -> impl Iterator<Item = &Equation> {
        self.mean.iter().chain(&self.covariance)
    }
}

impl Model {
    /// The means and the covariances that are not the standard ones.
    pub fn laws(&self) -> impl Iterator<Item = &Expr> {
        self.inputs.iter().flat_map(Input::law).map(|own| &own.value)
    }

    /// The sizes but for that of the levels.
    pub fn declared_sizes(&self) -> &[Size] {
        &self.sizes[..self.levels.as_ref().map_or(self.sizes.len(), |own| own.size)]
    }

    pub fn is_place(&self, index: usize) -> bool {
        self.levels.as_ref().is_some_and(|own| self.indices[index].size == own.size)
    }

    /// The indices of a head but for its places.
    pub fn site_indices<'h>(&self, head: &'h Head) -> &'h [usize] {
        &head.indices[..head.indices.partition_point(|&own| !self.is_place(own))]
    }

    /// Whether a constant describes the levels, and stands in no text.
    pub fn is_of_grid(&self, tensor: usize) -> bool {
        self.levels.as_ref().is_some_and(|own| (own.positions..=own.widths + own.listed.len()).contains(&tensor))
    }

    /// A head of a tensor with the indices of what is stored: an overlap has a density in each level.
    pub fn stored_head(&self, tensor: usize, head: &Head) -> Head {
        let place = self.levels.as_ref().filter(|_| self.tensors[tensor].overlap.is_some()).map(|own| own.place);
        let place = place.filter(|_| head.indices.len() == self.site_indices(head).len());
        Head { indices: head.indices.iter().copied().chain(place).collect(), ..head.clone() }
    }

    /// The place and the eigenvalue of a definition that is a spectrum.
    pub fn spectrum(&self, definition: usize) -> Option<(usize, &Expr)> {
        if let Form::Spectral(place, value) = &self.definitions[definition].value.form {
            Some((*place, value))
        } else {
            None
        }
    }

    /// Some expressions, with the definitions that they read.
    pub fn with_definitions<'a>(&'a self, roots: Vec<&'a Expr>) -> impl Iterator<Item = &'a Expr> {
        self.all_read(roots.clone())
            .into_iter()
            .map(|at| &self.definitions[at].value)
            .chain(roots)
            .flat_map(Expr::parts)
    }

    /// The symbols that those name.
    pub fn symbols_read<'a>(&'a self, roots: Vec<&'a Expr>) -> impl Iterator<Item = Symbol> {
        self.with_definitions(roots)
            .filter_map(|part| if let Form::Symbol(symbol, _) = part.form { Some(symbol) } else { None })
    }

    /// The sizes of the batches in the rule.
    pub fn batch_sizes(&self) -> impl Iterator<Item = &Expr> {
        let parts = self.with_definitions(self.updates.iter().map(|own| &own.1.value).collect());
        parts.filter_map(|part| if let Form::Batch(size, _) = &part.form { Some(&**size) } else { None })
    }
}
