//! The names and shapes of a model's numbers, and where each is kept.

use std::ops::Range;

use itertools::Itertools;

use crate::patterns::{Patterns, Sites};

/// What a model takes and gives.
///
/// The workspace starts with the states, the constants, α, the parameters' values, a 1 for
/// each parameter that is set, and the number of sites in each group, in that order. These *inputs* are followed by
/// a direction, which has a rate for each of them, and then by the program's locks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// Whether this is the site-symmetric form.
    pub site_symmetric: bool,
    /// The sizes.
    pub sizes: Vec<Size>,
    /// The parameters.
    pub parameters: Vec<Parameter>,
    /// The tensors that evolve.
    pub states: Vec<Tensor>,
    /// The tensors that are fixed during a run. With a spectrum, the last are the [`Self::grid`].
    pub constants: Vec<Tensor>,
    /// The reported values.
    pub outputs: Vec<Tensor>,
    /// How many vectors each declared family has.
    pub families: Vec<usize>,
    /// The families that start at random.
    pub random: Vec<usize>,
    /// Those of them whose lengths are not drawn, since the rule normalises them.
    pub normalised: Vec<usize>,
}

/// A size, and the value that the program was compiled for.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    /// The name in the model.
    pub name: String,
    /// The value.
    pub value: usize,
    /// The group that it is permuted with, in the site-symmetric form.
    pub group: Option<usize>,
}

/// A number that can change without recompiling.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The name in the model.
    pub name: String,
    /// The default, or `None` where it follows an expression unless it is set.
    pub default: Option<f64>,
    /// Whether anything but a starting value reads it.
    pub read_during_run: bool,
}

/// Which components of a tensor are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// All, with the last index running fastest.
    Dense,
    /// The upper triangle by rows, with the first half of the indices as the row.
    Triangle,
    /// One value for each pattern of equal indices.
    Patterns,
}

/// A state, a constant or an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The name in the model.
    pub name: String,
    /// The extent of each index.
    pub shape: Vec<usize>,
    /// The size that each index runs over.
    pub sizes: Vec<usize>,
    /// How the site-symmetric form treats each index, or would.
    pub sites: Vec<Sites>,
    /// Which components are kept.
    pub storage: Storage,
    /// The first slot; for an output, its position among the outputs.
    pub offset: usize,
    /// For an overlap, the families of vectors along its rows and its columns.
    pub overlap: Option<(usize, usize)>,
    /// The levels of the spectrum, if each kept component has a number for each. They are a further index, and the fastest.
    pub levels: Option<usize>,
}

/// Every index tuple of a shape, with the last index running fastest.
pub fn components(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    shape.iter().map(|&extent| 0..extent).collect_vec().into_iter().multi_cartesian_product()
}

/// The step in memory for each index of a dense tensor.
pub fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product()).collect()
}

impl Tensor {
    /// One that is no overlap and has no name, at the first slot. Its indices run over one size.
    pub fn plain(shape: Vec<usize>, storage: Storage) -> Self {
        let (sizes, sites) = (vec![0; shape.len()], vec![Sites::permuted(0); shape.len()]);
        Self { name: String::new(), shape, sizes, sites, storage, offset: 0, overlap: None, levels: None }
    }

    /// Those that the site-symmetric form keeps.
    pub fn patterns(&self) -> Patterns<'_> {
        Patterns(&self.sites)
    }

    /// Whether it has this component. A pattern may need more sites than there are.
    pub fn has(&self, component: &[usize]) -> bool {
        component.iter().zip(&self.shape).all(|(site, extent)| site < extent)
    }

    /// The numbers of each kept component.
    pub fn depth(&self) -> usize {
        self.levels.unwrap_or(1)
    }

    /// The same with one number for each.
    pub fn whole(&self) -> Self {
        Self { levels: None, ..self.clone() }
    }

    /// Whether it describes the levels themselves, and is no tensor of the model.
    pub fn is_of_grid(&self) -> bool {
        self.levels.is_some() && self.overlap.is_none()
    }

    /// The number of rows of a [`Storage::Triangle`].
    pub fn side(&self) -> usize {
        self.shape[..self.shape.len() / 2].iter().product()
    }

    /// How many numbers are kept.
    pub fn stored_len(&self) -> usize {
        let components = match self.storage {
            Storage::Dense => self.shape.iter().product(),
            Storage::Triangle => self.side() * (self.side() + 1) / 2,
            Storage::Patterns => self.patterns().count(),
        };
        components * self.depth()
    }

    /// The slots of the kept numbers.
    pub fn slots(&self) -> Range<usize> {
        self.offset..self.offset + self.stored_len()
    }

    /// The indices of the kept numbers, in order, counted from 0.
    pub fn stored_components(&self) -> Vec<Vec<usize>> {
        if let Some(levels) = self.levels {
            let components = self.whole().stored_components().into_iter().cartesian_product(0..levels);
            return components.map(|(at, level)| [at, vec![level]].concat()).collect();
        }
        let half = self.shape.len() / 2;
        match self.storage {
            Storage::Dense => components(&self.shape).collect(),
            Storage::Triangle => components(&self.shape).filter(|at| at[..half] <= at[half..]).collect(),
            Storage::Patterns => self.patterns().all().collect(),
        }
    }

    /// Where, among the kept numbers, any component is found. With no level, it is the first.
    pub fn position(&self, component: &[usize]) -> usize {
        let (component, level) = component.split_at(self.shape.len());
        self.position_in_level(component) * self.depth() + level.first().unwrap_or(&0)
    }

    fn position_in_level(&self, component: &[usize]) -> usize {
        let flat = || component.iter().zip(&self.shape).fold(0, |flat, (at, extent)| flat * extent + at);
        match self.storage {
            Storage::Dense => flat(),
            Storage::Triangle => {
                let side = self.side();
                let (row, column) = (flat() / side, flat() % side);
                let (row, column) = (row.min(column), row.max(column));
                row * side - row * (row + 1) / 2 + column
            }
            Storage::Patterns => self.patterns().position(component),
        }
    }

    /// The names of the kept numbers, such as `Q_1_2`, or `Q_1_2(3)` in the third level.
    pub fn column_names(&self) -> Vec<String> {
        if let Some(levels) = self.levels {
            let names = self.whole().column_names().into_iter().cartesian_product(1..=levels);
            return names.map(|(name, level)| format!("{name}({level})")).collect();
        }
        let name = |component: &Vec<usize>| match self.storage {
            Storage::Patterns => self.patterns().name(&self.name, component),
            _ => std::iter::once(self.name.clone()).chain(component.iter().map(|at| (at + 1).to_string())).join("_"),
        };
        self.stored_components().iter().map(name).collect()
    }
}

impl Layout {
    /// The columns of a curve: `alpha`, the outputs, and the stored components of the whole states.
    pub fn columns(&self) -> Vec<String> {
        let tensors = self.outputs.iter().chain(&self.states);
        std::iter::once("alpha".to_owned()).chain(tensors.flat_map(|own| own.whole().column_names())).collect()
    }

    /// The place u of each level, its share of the directions, and its eigenvalue in each listed spectrum.
    pub fn grid(&self) -> &[Tensor] {
        &self.constants[self.constants.partition_point(|own| !own.is_of_grid())..]
    }

    /// The number of levels, if there is a spectrum.
    pub fn levels(&self) -> Option<usize> {
        self.constants.last()?.levels
    }

    /// The layout that a user sees, with whole overlaps and no grid.
    pub fn whole(&self) -> Self {
        let mut next = 0;
        let mut whole = |tensor: &Tensor| {
            let whole = Tensor { offset: next, ..tensor.whole() };
            next = whole.slots().end;
            whole
        };
        let states = self.states.iter().map(&mut whole).collect();
        Self {
            states,
            constants: self.constants.iter().filter(|own| !own.is_of_grid()).map(whole).collect(),
            ..self.clone()
        }
    }

    /// The numbers of whole tensors, from those of the states and perhaps the constants. `widths` are the levels' shares.
    pub fn wholes(&self, stored: &[f64], widths: &[f64]) -> Vec<f64> {
        // An even density is its own integral, to the last bit.
        let whole = |own: &[f64]| match own.iter().all_equal() {
            true => own[0],
            false => own.iter().zip(widths).map(|(value, width)| width * value).sum(),
        };
        let tensors = self.tensors().filter(|own| !own.is_of_grid() && own.offset < stored.len());
        tensors.flat_map(|own| stored[own.slots()].chunks(own.depth()).map(whole)).collect()
    }

    /// The same with other values of its sizes, as the site-symmetric form can have them.
    pub fn resized(&self, sizes: &[Size]) -> Self {
        let mut layout = Self { sizes: sizes.to_vec(), ..self.clone() };
        let tensors = layout.states.iter_mut().chain(&mut layout.constants).chain(&mut layout.outputs);
        for (extent, &size) in tensors.flat_map(|tensor| tensor.shape.iter_mut().zip(&tensor.sizes)) {
            *extent = sizes.get(size).map_or(*extent, |own| own.value);
        }
        layout
    }

    /// The states, then the constants.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> + Clone {
        self.states.iter().chain(&self.constants)
    }

    /// The number of equations.
    pub fn state_len(&self) -> usize {
        self.states.last().map_or(0, |tensor| tensor.slots().end)
    }

    /// How many numbers the outputs have together.
    pub fn output_len(&self) -> usize {
        self.outputs.last().map_or(0, |tensor| tensor.slots().end)
    }

    /// The slot of α, which follows all tensors.
    pub fn time_slot(&self) -> usize {
        self.tensors().last().map_or(0, |tensor| tensor.slots().end)
    }

    /// The slot of a parameter's value.
    pub fn parameter_slot(&self, parameter: usize) -> usize {
        self.time_slot() + 1 + parameter
    }

    /// The slot that is 1 if a parameter is set, and 0 if it follows its expression.
    pub fn is_set_slot(&self, parameter: usize) -> usize {
        self.parameter_slot(self.parameters.len() + parameter)
    }

    /// The slot of a size that the site-symmetric form reads at run time. Those of a group share one.
    pub fn size_slot(&self, size: usize) -> Option<usize> {
        Some(self.is_set_slot(self.parameters.len()) + self.sizes.get(size)?.group?)
    }

    /// The first size of each group, which stands for it.
    pub fn groups(&self) -> impl Iterator<Item = &Size> {
        self.sizes.iter().filter(|own| own.group.is_some()).unique_by(|own| own.group)
    }

    /// The first slot of the direction, which is v in J·v.
    pub fn direction_slot(&self) -> usize {
        let groups = self.sizes.iter().filter_map(|own| own.group).max().unwrap_or(0) + 1;
        self.is_set_slot(self.parameters.len()) + groups
    }

    /// The slot of the first lock.
    pub fn lock_slot(&self) -> usize {
        2 * self.direction_slot()
    }
}
