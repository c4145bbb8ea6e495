//! The results of a sweep as one tidy table.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use itertools::Itertools;
use macrodyn_program::Layout;
use macrodyn_solver::deviation_names;
use serde_json::Value;

use super::{
    forms::{Form, refine},
    journal::Entries,
    task::Outcome,
};
use crate::{
    error::Error,
    io::{
        cell,
        columns::{FAILURE, distinct, setting},
        curve_file,
        json::Record,
        selection::{Selection, picked},
        table::Table,
    },
};

/// The rows of all points of a sweep. The columns are what was swept, `alpha`, the task's own,
/// the outputs, the states, and `failure`.
#[derive(Clone, Debug)]
pub struct SweepTable {
    pub(super) header: Header,
    /// Each finished point's value for each key, and its result.
    pub(super) points: Vec<(Vec<Value>, Outcome)>,
    pub(super) record: Record,
    pub(super) warnings: Vec<String>,
    pub(super) unfinished: usize,
    pub(super) resumed: usize,
    pub(super) journaled: Option<Entries>,
    pub(super) compilations: usize,
    pub(super) logarithmic: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Header {
    names: Vec<String>,
    /// The names and the places of the columns that the table has.
    shown: (Vec<String>, Vec<usize>),
    keys: usize,
    layout: Layout,
    /// Those with which the layout's columns come again.
    endings: Vec<String>,
    /// The place of each of the model's columns.
    places: HashMap<String, usize>,
    /// The site-symmetric forms of the points, if they have several.
    forms: Vec<Form>,
}

/// A layout with the components that any of some have.
pub fn widest(layouts: impl Iterator<Item = Layout>) -> Layout {
    let widen = |mut widest: Layout, other: Layout| {
        let pairs = widest.outputs.iter_mut().zip(other.outputs).chain(widest.states.iter_mut().zip(other.states));
        for (tensor, other) in pairs {
            refine(&mut tensor.sites, &other.sites);
            tensor.shape.iter_mut().zip(other.shape).for_each(|(extent, other)| *extent = other.max(*extent));
        }
        widest
    };
    layouts.reduce(widen).unwrap_or_default()
}

impl Header {
    /// Where two names clash, the later column's gets a `_`.
    pub fn new(keys: Vec<String>, of_task: Vec<String>, layout: Layout, endings: Vec<String>) -> Self {
        let (count, first, values) = (keys.len(), keys.len() + 1 + of_task.len(), layout.columns().split_off(1));
        let mut of_model = values.clone();
        for ending in &endings {
            let plain = || values.iter().map(|name| format!("{name}{ending}")).collect();
            of_model.extend(if ending == "_sd" { deviation_names(&values, &of_model) } else { plain() });
        }
        let names = keys.into_iter().chain(["alpha".to_owned()]).chain(of_task).chain(of_model.clone());
        let names = [distinct(names), vec![FAILURE.to_owned()]].concat();
        Self {
            shown: names.iter().cloned().zip(0..).collect(),
            names,
            keys: count,
            layout,
            endings,
            places: of_model.into_iter().zip(first..).collect(),
            forms: Vec::new(),
        }
    }

    /// The same for points with these site-symmetric layouts.
    pub fn with_forms(self, layouts: &[Layout]) -> Self {
        let forms = layouts.iter().filter(|_| layouts.len() > 1).map(|own| Form::new(own, &self.layout)).collect();
        Self { forms, ..self }
    }

    /// The same with only some of its columns.
    pub fn showing(self, selection: &Selection) -> Result<Self, Error> {
        let places = selection.places(&self.names)?;
        Ok(Self { shown: (picked(&self.names, &places), places), ..self })
    }

    /// The table's places of a point's numbers, each with its place in the point's rows.
    fn places_of(&self, outcome: &Outcome) -> Vec<(usize, usize)> {
        let first = self.names.len() - 1 - self.places.len();
        let forms = self.forms.iter().filter(|own| outcome.columns.starts_with(&own.columns));
        let Some(Form { columns, sources }) = forms.max_by_key(|own| own.columns.len()) else {
            return (self.keys..first).chain(outcome.columns.iter().map(|name| self.places[name])).zip(0..).collect();
        };
        // The columns come again with each ending.
        let starts = (0..outcome.columns.len()).step_by(columns.len()).map(|own| own + first - self.keys);
        let of_model = starts
            .cartesian_product(sources)
            .zip(first..)
            .filter_map(|((start, source), place)| Some((place, start + (*source)?)));
        (self.keys..first).zip(0..).chain(of_model).collect()
    }

    fn rows<'t>(&'t self, keys: &'t [Value], outcome: &'t Outcome) -> impl Iterator<Item = Vec<Value>> {
        let places = self.places_of(outcome);
        outcome.rows.iter().enumerate().map(move |(number, row)| {
            let mut cells = keys.to_vec();
            cells.resize(self.names.len(), Value::Null);
            for &(place, source) in places.iter().filter(|own| own.1 < row.len()) {
                cells[place] = row[source].into();
            }
            if number + 1 == outcome.rows.len() {
                cells[self.names.len() - 1] = outcome.failure.clone().into();
            }
            self.shown.1.iter().map(|&place| cells[place].take()).collect()
        })
    }

    /// A point as its settings: `K=3 eta=0.5`.
    pub fn label(&self, keys: &[Value]) -> String {
        self.names.iter().zip(keys).map(|(name, value)| setting(name, &cell::text(value))).join(" ")
    }
}

impl SweepTable {
    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        &self.header.shown.0
    }

    /// Takes these points out of the journal, for when the table is saved. Gives the number of other sweeps'
    /// points there; if there are none, the file is removed.
    pub fn clear_journal(&self) -> Result<usize, Error> {
        self.journaled.as_ref().map_or(Ok(0), Entries::clear)
    }

    /// The cells of each row.
    #[doc(hidden)]
    pub fn rows(&self) -> impl Iterator<Item = Vec<Value>> {
        self.points.iter().flat_map(|(keys, outcome)| self.header.rows(keys, outcome))
    }

    /// The column of this name, with `None` where a row has no number.
    pub fn column(&self, name: &str) -> Option<Vec<Option<f64>>> {
        let position = self.columns().iter().position(|column| column == name)?;
        Some(self.rows().map(|row| row[position].as_f64()).collect())
    }

    /// How many points are in the table.
    pub fn points(&self) -> usize {
        self.points.len()
    }

    /// Each point that has failed, and why.
    pub fn failures(&self) -> Vec<(String, &str)> {
        self.points
            .iter()
            .filter_map(|(keys, outcome)| Some((self.header.label(keys), outcome.failure.as_deref()?)))
            .collect()
    }

    /// What is doubtful about the sweep or its points, each with the first point that it is about.
    pub fn warnings(&self) -> Vec<String> {
        let all =
            self.points.iter().flat_map(|(keys, outcome)| outcome.warnings.iter().map(move |warning| (keys, warning)));
        let of_points = all.unique_by(|&(_, warning)| warning).map(|(keys, warning)| match self.header.label(keys) {
            label if label.is_empty() => warning.clone(),
            label => format!("at {label}: {warning}"),
        });
        self.warnings.iter().cloned().chain(of_points).collect()
    }

    /// How many points are missing because the sweep was broken off.
    pub fn unfinished(&self) -> usize {
        self.unfinished
    }

    /// How many points came from the journal.
    pub fn resumed(&self) -> usize {
        self.resumed
    }

    /// How many models were compiled.
    #[doc(hidden)]
    pub fn compilations(&self) -> usize {
        self.compilations
    }

    /// How it was made, the number of swept columns, and the tensors whose components come last but one.
    #[doc(hidden)]
    pub fn description(&self) -> (&Record, usize, &Layout) {
        (&self.record, self.header.keys, &self.header.layout)
    }

    /// The endings with which those components come again.
    #[doc(hidden)]
    pub fn endings(&self) -> Vec<&str> {
        self.header.endings.iter().map(String::as_str).collect()
    }

    /// Whether a name was swept over a logarithmic range.
    #[doc(hidden)]
    pub fn is_logarithmic(&self, name: &str) -> bool {
        self.logarithmic.iter().any(|swept| swept == name)
    }

    /// The table as it would be read from a file.
    #[doc(hidden)]
    pub fn as_read(&self) -> Table {
        Table::of_cells("the sweep", self.columns().to_vec(), self.rows())
    }

    /// Writes the table as CSV. A text that a spreadsheet would take for a formula gets a `'` before it.
    pub fn write_csv(&self, file: &mut dyn Write) -> io::Result<()> {
        curve_file::write_cells(file, self.columns(), self.rows())
    }

    /// Writes the table as JSON, after the model, its settings and the options.
    pub fn write_json(&self, file: &mut dyn Write) -> io::Result<()> {
        curve_file::write_json(file, self.record.clone(), self.columns(), self.rows().collect())
    }
}
