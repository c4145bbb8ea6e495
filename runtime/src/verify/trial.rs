//! A state, a time, parameters and an example, drawn at random.
//!
//! Each number follows from its name, so two models get the same ones. Overlaps are those of real
//! vectors, so they are valid.

use std::{cell::RefCell, rc::Rc};

use itertools::Itertools;
use macrodyn_core::tree::{Model, Tensor};
use macrodyn_program::{Distribution, components};
use macrodyn_solver::{Point, draw, nalgebra::DMatrix, short};
use rustc_hash::FxHashMap;

use super::{
    evaluate::{Coefficients, Formulas, Leaf, Vector, levels},
    symmetry::Blocks,
};

/// The least dimension of the vectors, which is also more than their number.
const DIMENSION: usize = 24;
/// The trials before this one are tame. Later ones go to extremes, to reach the branches of conditions.
pub const TAME: usize = 6;

/// How long the vectors are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Length {
    Ordinary,
    Long,
    Short,
}

impl Length {
    /// For a statement, and for quadrature, which cannot follow a steeper integrand.
    fn values(self) -> [f64; 2] {
        match self {
            Self::Ordinary => [1.0, 0.6],
            Self::Long => [100.0, 4.0],
            Self::Short => [0.003, 0.02],
        }
    }
}

/// What all trials of one size share.
#[derive(Clone, Default)]
pub struct Setup<'a> {
    pub seed: u64,
    pub models: Vec<&'a Model>,
    /// The parameters that have been set, and are not drawn.
    pub held: &'a [&'a str],
    /// The numbers that stand in conditions.
    pub thresholds: Vec<f64>,
    /// The names that stand in them.
    pub compared: Vec<String>,
    /// The space of the vectors, if the states are to be site-symmetric.
    pub blocks: Option<Blocks>,
    /// Whether anything that is compared depends on N.
    pub reads_dimension: bool,
    /// The values of the constants, if they are not to be drawn. It may have more sites than the models.
    pub start: Option<&'a Point>,
}

type Vectors = FxHashMap<(String, Vec<usize>), Rc<[f64]>>;

#[derive(Clone)]
pub struct Trial<'a> {
    setup: &'a Setup<'a>,
    number: usize,
    pub dimension: usize,
    blocks: Option<&'a Blocks>,
    /// The typical length of a vector.
    length: f64,
    /// How far apart the vectors of different families are that have the same indices.
    distance: f64,
    /// Which of several draws of the vectors is taken.
    draw: usize,
    vectors: RefCell<Vectors>,
}

/// The vectors in all families.
pub fn vector_count(model: &Model) -> usize {
    model.families.iter().map(|family| model.shape(&family.head).iter().product::<usize>()).sum()
}

impl<'a> Trial<'a> {
    pub fn new(setup: &'a Setup, number: usize) -> Self {
        let least = setup.models.iter().map(|model| vector_count(model) * 3 / 2).fold(DIMENSION, usize::max);
        let blocks = setup.blocks.as_ref();
        let dimension = blocks.map_or(least, Blocks::dimension) + number % TAME;
        let vectors =
            RefCell::new(setup.start.map(|start| fixed_vectors(setup.models[0], start, dimension)).unwrap_or_default());
        let mut trial = Self { setup, number, dimension, blocks, length: 1.0, distance: 1.0, draw: 0, vectors };
        (trial.length, trial.distance) = match number {
            ..TAME => ([1.0, 0.5, 2.0][number % 3], [1.0, 0.3][number / 3]),
            _ => (
                trial.between_powers("the length", &[], [-1.5, 1.5]),
                trial.between_powers("the distance", &[], [-4.0, 1.0]).min(1.0),
            ),
        };
        trial
    }

    /// A tame trial, but for the length of its vectors.
    pub fn of_length(setup: &'a Setup, length: Length) -> Self {
        Self { length: length.values()[0], ..Self::new(setup, 0) }
    }

    /// Vectors in a space of few dimensions, over which one can integrate.
    pub fn flat(setup: &'a Setup, dimension: usize, length: Length, draw: usize) -> Self {
        Self { dimension, blocks: None, length: length.values()[1], draw, ..Self::new(setup, 0) }
    }

    /// The same with vectors of two dimensions, unless they must be site-symmetric or have given overlaps.
    pub fn in_a_plane(&self) -> Option<Self> {
        let is_free = self.blocks.is_none() && self.setup.start.is_none();
        is_free.then(|| Self { dimension: 2, vectors: RefCell::default(), ..*self })
    }

    fn uniform(&self, name: &str, at: &[usize]) -> f64 {
        draw(Distribution::Uniform, self.setup.seed, name, self.number, at)
    }

    fn normal(&self, name: &str, at: &[usize]) -> f64 {
        draw(Distribution::Normal, self.setup.seed, name, self.number, at)
    }

    fn between_powers(&self, name: &str, at: &[usize], [low, high]: [f64; 2]) -> f64 {
        10_f64.powf(low + (high - low) * self.uniform(name, at))
    }

    /// Half of the time, a number close to one that a condition compares with.
    fn near_threshold(&self, name: &str) -> Option<f64> {
        let thresholds = &self.setup.thresholds;
        let choice = (2.0 * self.uniform(name, &[0, 0, 0]) * thresholds.len() as f64) as usize;
        let shift = self.between_powers(name, &[0, 0, 1], [-5.0, -1.0]).copysign(self.normal(name, &[0, 0, 2]));
        let is_compared = name == "alpha" || self.setup.compared.iter().any(|compared| compared == name);
        thresholds
            .get(choice)
            .filter(|_| self.number >= TAME && is_compared)
            .map(|near| near + shift * near.abs().max(1e-3))
    }

    fn alpha(&self) -> f64 {
        let powers = match self.number {
            ..3 => [-1.0, 1.0],
            // A schedule may change late, and with no condition.
            late @ ..TAME => [[1.0, 3.0], [3.0, 6.0], [6.0, 9.0]][late - 3],
            _ => [-3.0, 9.0],
        };
        self.near_threshold("alpha").map_or_else(|| self.between_powers("alpha", &[], powers), f64::abs)
    }

    /// `None` if it follows its expression.
    pub fn parameter(&self, name: &str) -> Option<f64> {
        let all = self.setup.models.iter().flat_map(|model| &model.parameters);
        let declared = all.filter(|own| own.head.name == name).collect_vec();
        let (default, place) = (declared[0].value.constant(), self.uniform(name, &[]));
        // In one trial of three, parameters stay near what the model says.
        let is_near = self.number % 3 == 2;
        match (default, declared.iter().find_map(|own| own.range)) {
            _ if self.setup.held.contains(&name) => default,
            (None, _) if is_near => None,
            (_, Some((low, high))) => Some(low + (high - low) * place),
            _ if let Some(near) = self.near_threshold(name).filter(|near| near * default.unwrap_or(0.0) >= 0.0) => {
                Some(near)
            }
            (Some(default), _) if is_near && default != 0.0 => Some(default * (0.5 + 0.5 * place)),
            _ => Some((0.2 + 0.7 * place).copysign(default.unwrap_or(1.0))),
        }
    }

    fn vector(&self, model: &Model, family: &str, at: &[usize]) -> Rc<[f64]> {
        let new = || {
            let head = &model.families.iter().find(|own| own.head.name == family).expect("it is the model's").head;
            let keys = self.blocks.map(|own| own.keys(model, head, at));
            let scale = self.length / (self.dimension as f64).sqrt();
            let component = |component: usize| {
                let at = match &keys {
                    None => [at, &[component + self.draw * self.dimension]].concat(),
                    Some(key) => key(component),
                };
                let (shared, own) = (self.normal("all families", &at), self.normal(family, &at));
                scale * ((1.0 - self.distance.powi(2)).sqrt() * shared + self.distance * own)
            };
            (0..self.dimension).map(component).collect()
        };
        self.vectors.borrow_mut().entry((family.to_owned(), at.to_vec())).or_insert_with(new).clone()
    }

    /// The components of one of a model's vectors.
    pub fn components(&self, model: &Model, vector: Vector) -> Rc<[f64]> {
        let (name, at) = vector.named(model);
        let whole = match vector {
            Vector::Declared(..) => self.vector(model, name, &at),
            Vector::Input(..) => {
                let draw = || (0..self.dimension).map(|axis| self.normal(name, &[&at[..], &[axis]].concat())).collect();
                self.vectors.borrow_mut().entry((name.to_owned(), at.to_vec())).or_insert_with(draw).clone()
            }
        };
        if model.levels.is_none() {
            return whole;
        }
        whole
            .iter()
            .enumerate()
            .map(|(axis, &own)| if is_in_level(model, axis, vector.level()) { own } else { 0.0 })
            .collect()
    }

    /// A tensor that is an overlap in any of the models is one in all.
    fn tensor(&self, name: &str, at: &[usize]) -> f64 {
        if let Some(value) = self.setup.start.and_then(|start| constant(start, name, at)) {
            return value;
        }
        let declared = (self.setup.models.iter())
            .filter_map(|&model| Some((model, model.tensors.iter().find(|own| own.head.name == name)?)));
        let (model, tensor) = declared.min_by_key(|own| own.1.overlap.is_none()).expect("a model has read it");
        if let Some(families) = tensor.overlap {
            let [rows, columns] = <[usize; 2]>::from(families).map(|family| &model.families[family].head);
            let (row, column) = at.split_at(rows.indices.len());
            return dot(&self.vector(model, &rows.name, row), &self.vector(model, &columns.name, column));
        }
        let pattern =
            |at: &[usize]| self.blocks.map_or_else(|| at.to_vec(), |own| own.pattern(model, &tensor.head, at));
        let (row, column) = at.split_at(if tensor.symmetric { at.len() / 2 } else { 0 });
        let at = pattern(at).min(pattern(&[column, row].concat()));
        if let Some(own) = model.indexed_parameters.iter().find(|own| own.head.name == name) {
            let (low, high) = own.range.unwrap_or((0.2, 0.9));
            return low + (high - low) * self.uniform(name, &at);
        }
        let size = if self.number < TAME {
            0.2 + 0.7 * self.uniform(name, &at)
        } else {
            self.between_powers(name, &at, [-3.0, 3.0])
        };
        // Every other trial keeps them positive, for the models that take roots.
        let signed =
            if self.number % 2 == 1 { size.copysign(self.normal(&format!("the sign of {name}"), &at)) } else { size };
        self.near_threshold(name).map_or(signed, |near| near * (1.0 + 1e-6 * self.uniform(name, &at)))
    }

    pub fn leaf(&self, model: &Model, leaf: &Leaf) -> f64 {
        let parameter = |own: usize| self.parameter(&model.parameters[own].head.name);
        match *leaf {
            Leaf::Time => self.alpha(),
            Leaf::Dimension => self.dimension as f64,
            Leaf::Parameter(own) => parameter(own).unwrap_or_default(),
            Leaf::IsSet(own) => f64::from(parameter(own).is_some()),
            Leaf::Plain(tensor, ref at) if model.is_of_grid(tensor) => {
                self.uniform(&model.tensors[tensor].head.name, at)
            }
            Leaf::Plain(tensor, ref at) => self.tensor(&model.tensors[tensor].head.name, at),
            Leaf::Dot(left, right) => match leaf.component(model) {
                Some((tensor, at)) => self.tensor(&model.tensors[tensor].head.name, &at),
                None => dot(&self.components(model, left), &self.components(model, right)),
            },
            Leaf::Draw(noise, ref at) => self.normal(&model.noises[noise].head.name, at),
            Leaf::Unknown(..) => 0.0,
        }
    }

    pub fn evaluate(&self, formulas: &Formulas) -> Vec<Coefficients> {
        formulas.at(|leaf| self.leaf(formulas.model, leaf))
    }

    /// The name and the value of each parameter that does not follow its expression.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, f64)> {
        let names =
            self.setup.models.iter().flat_map(|model| &model.parameters).map(|own| own.head.name.as_str()).unique();
        names.filter_map(|name| Some((name, self.parameter(name)?)))
    }

    /// The sizes, the time and the parameters.
    pub fn describe(&self) -> String {
        let sizes = self.setup.models.iter().flat_map(|model| model.size_values()).unique();
        let sizes = sizes.chain(self.setup.reads_dimension.then_some(("N", self.dimension)));
        let numbers = [("alpha", self.alpha())].into_iter().chain(self.parameters());
        (sizes.map(|(name, value)| format!("{name} = {value}")))
            .chain(numbers.map(|(name, value)| format!("{name} = {}", short(value))))
            .join(", ")
    }
}

/// The axes take turns in the levels of a spectrum.
pub fn is_in_level(model: &Model, axis: usize, level: u32) -> bool {
    axis % levels(model).len() == level as usize
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn constant(start: &Point, name: &str, at: &[usize]) -> Option<f64> {
    let (tensor, values) = start.tensor(name).filter(|own| start.layout().constants.contains(own.0))?;
    Some(values[tensor.position(at)])
}

/// Vectors with the overlaps that a start gives to those that do not learn: the rows of a root of their Gram matrix.
fn fixed_vectors(model: &Model, start: &Point, dimension: usize) -> Vectors {
    let families = model.families.iter().enumerate().filter(|own| own.1.constant);
    let members = families.flat_map(|(family, own)| components(&model.shape(&own.head)).map(move |at| (family, at)));
    let members = members.collect_vec();
    let given = |left: &(usize, Vec<usize>), right: &(usize, Vec<usize>)| {
        let is_it = |tensor: &&Tensor| tensor.overlap == Some((left.0, right.0));
        constant(start, &model.tensors.iter().find(is_it)?.head.name, &[&left.1[..], &right.1].concat())
    };
    let overlap = |row: usize, column: usize| {
        let (left, right) = (&members[row], &members[column]);
        given(left, right).or_else(|| given(right, left)).unwrap_or(f64::from(row == column))
    };
    if members.is_empty() {
        return Vectors::default();
    }
    let gram = DMatrix::from_fn(members.len(), members.len(), overlap).symmetric_eigen();
    let root =
        |row: usize, axis: usize| Some(gram.eigenvalues.get(axis)?.max(0.0).sqrt() * gram.eigenvectors[(row, axis)]);
    let vector = |row: usize| (0..dimension).map(|axis| root(row, axis).unwrap_or(0.0)).collect();
    let name = |family: usize| model.families[family].head.name.clone();
    members.iter().enumerate().map(|(row, (family, at))| ((name(*family), at.clone()), vector(row))).collect()
}
