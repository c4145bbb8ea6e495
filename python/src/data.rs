//! Results as the plain data that `_table.py` makes its objects of.

use std::{collections::HashMap, convert::Infallible};

use macrodyn_runtime::{
    io::{
        json::{self, Record},
        state_file,
    },
    solver::{
        Curve, Point,
        program::{Layout, Sites, Storage, Tensor},
    },
};
use numpy::PyArray1;
use pyo3::prelude::*;
use serde_json::Value;

/// Becomes an array with no copy.
#[derive(Default)]
pub struct Numbers(pub Vec<f64>);

impl<'py> IntoPyObject<'py> for Numbers {
    type Target = PyArray1<f64>;
    type Output = Bound<'py, Self::Target>;
    type Error = Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Infallible> {
        Ok(PyArray1::from_vec(py, self.0))
    }
}

const STORAGES: [(&str, Storage); 3] =
    [("dense", Storage::Dense), ("triangle", Storage::Triangle), ("patterns", Storage::Patterns)];

/// A tensor's storage as a text. Unless its patterns are of one group, each index follows with its group, or `-` if it is in full.
fn storage_name(tensor: &Tensor) -> String {
    let name = STORAGES.iter().find(|entry| entry.1 == tensor.storage).expect("all are named").0;
    let is_plain = tensor.storage != Storage::Patterns || tensor.patterns().are_of_one_group();
    let groups = tensor.sites.iter().filter(|_| !is_plain);
    groups.fold(name.to_owned(), |text, own| own.group.map_or(format!("{text} -"), |group| format!("{text} {group}")))
}

/// The tensor of some shape that has such a text.
pub fn stored_as(shape: Vec<usize>, storage: &str) -> Option<Tensor> {
    let mut words = storage.split(' ');
    let name = words.next()?;
    let mut tensor = Tensor::plain(shape, STORAGES.iter().find(|entry| entry.0 == name)?.1);
    for ((sites, &extent), word) in tensor.sites.iter_mut().zip(&tensor.shape).zip(words) {
        *sites = if word == "-" { Sites::in_full(extent) } else { Sites::permuted(word.parse().ok()?) };
    }
    Some(tensor)
}

/// A tensor's name, shape, storage and first column.
pub type TensorColumns = (String, Vec<usize>, String, usize);

/// Named columns of numbers, some of which make up tensors.
#[derive(Default, IntoPyObject)]
pub struct TensorData {
    pub columns: Vec<String>,
    /// By rows.
    pub numbers: Numbers,
    pub tensors: Vec<TensorColumns>,
}

#[derive(Default, IntoPyObject)]
pub struct Rows {
    pub data: TensorData,
    /// The columns that are not floats, each as a JSON list.
    pub cells: HashMap<String, String>,
    /// The columns that a plot shows unless it is told others.
    pub shown: Vec<String>,
    pub title: String,
    /// JSON.
    pub record: String,
    pub last: Option<State>,
    pub stopped: bool,
    pub failure: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(IntoPyObject)]
pub struct State {
    data: TensorData,
    outputs: TensorData,
    alpha: f64,
    /// As its file has it.
    text: String,
}

/// Tensors whose columns follow one another, from the one numbered `first`.
pub fn tensor_columns<'t>(tensors: impl IntoIterator<Item = &'t Tensor>, mut first: usize) -> Vec<TensorColumns> {
    let place = |tensor: &Tensor| {
        first += tensor.stored_len();
        (tensor.name.clone(), tensor.shape.clone(), storage_name(tensor), first - tensor.stored_len())
    };
    tensors.into_iter().map(place).collect()
}

/// The outputs and the states of a layout, and then again with each ending. A name that is taken keeps its meaning.
pub fn repeated_columns(layout: &Layout, first: usize, endings: &[&str]) -> Vec<TensorColumns> {
    let (tensors, len) = (|| layout.outputs.iter().chain(&layout.states), layout.columns().len() - 1);
    let copy = |(ending, number): (&&str, usize)| {
        let own = tensor_columns(tensors(), first + number * len).into_iter();
        own.map(|(name, shape, storage, first)| (name + ending, shape, storage, first)).collect::<Vec<_>>()
    };
    let copies = endings.iter().zip(1..).flat_map(copy).filter(|own| tensors().all(|tensor| tensor.name != own.0));
    tensor_columns(tensors(), first).into_iter().chain(copies).collect()
}

impl TensorData {
    pub fn of<'t>(tensors: impl IntoIterator<Item = &'t Tensor> + Clone, numbers: Vec<f64>) -> Self {
        let columns = tensors.clone().into_iter().flat_map(Tensor::column_names).collect();
        Self { columns, numbers: Numbers(numbers), tensors: tensor_columns(tensors, 0) }
    }
}

impl From<&Point> for State {
    fn from(point: &Point) -> Self {
        let layout = point.layout();
        let stored = layout.tensors().filter_map(|tensor| point.tensor(&tensor.name)).flat_map(|(_, values)| values);
        Self {
            data: TensorData::of(layout.tensors(), stored.copied().collect()),
            outputs: TensorData::of(&layout.outputs, point.outputs().to_vec()),
            alpha: point.alpha(),
            text: json::to_text(&state_file::to_json(point)),
        }
    }
}

impl Rows {
    pub fn new(title: String, record: Record, columns: Vec<String>, rows: &[Vec<f64>]) -> Self {
        let data = TensorData { columns, numbers: Numbers(rows.concat()), tensors: Vec::new() };
        Self { data, title, record: Value::from(record).to_string(), ..Self::default() }
    }

    /// The same rows, whose columns from the `first` are the outputs and the states of a layout, and those again with some endings.
    pub fn laid_out(mut self, layout: &Layout, first: usize, endings: &[&str]) -> Self {
        self.data.tensors = repeated_columns(layout, first, endings);
        let shown = if layout.outputs.is_empty() { &layout.states } else { &layout.outputs };
        Self { shown: shown.iter().flat_map(Tensor::column_names).collect(), ..self }
    }

    pub fn of_curve(title: String, record: Record, curve: &Curve) -> Self {
        let last = curve.last();
        let endings: &[_] = if curve.columns().len() > last.row().len() { &["_sd"] } else { &[] };
        Self {
            last: Some((&last).into()),
            stopped: curve.stopped(),
            warnings: curve.warnings().to_vec(),
            ..Self::new(title, record, curve.columns(), curve.rows()).laid_out(last.layout(), 1, endings)
        }
    }
}
