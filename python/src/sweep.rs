//! A sweep, whose points may be done in other processes.

use std::{
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use macrodyn_runtime::sweep::{self, Sweep, SweepTable, Task};
use pyo3::prelude::*;
use serde_json::Value;

use crate::{
    data::{Numbers, Rows, TensorData, repeated_columns},
    error::{NativeResult, bad_input},
    job::{Job, locked},
    request::Request,
};

fn sweep_of(request: &Request) -> NativeResult<Sweep<'static>> {
    let task = match request.task.as_str() {
        "run" => Task::Run,
        "simulate" => Task::Simulate(request.simulate_options()?),
        "fixed_point" => Task::FixedPoint(request.fixed_point_options()),
        "optimise" => Task::Optimise(request.optimise_options()),
        other => {
            return bad_input(format!("a sweep cannot do `{other}`; choose run, simulate, fixed_point or optimise"));
        }
    };
    let sweep =
        request.builder()?.sweep().task(task).seeds(request.seeds.iter().copied()).options(request.integration()?);
    let sweep = request.quantiles.clone().into_iter().fold(sweep, Sweep::quantiles);
    Ok(if request.last { sweep.last() } else { sweep })
}

#[pyclass(frozen, module = "macrodyn._native")]
pub struct Worker(sweep::Worker, AtomicBool);

#[pymethods]
impl Worker {
    #[new]
    fn new(request: Request) -> NativeResult<Self> {
        Ok(Self(sweep_of(&request)?.worker()?, AtomicBool::new(false)))
    }

    fn perform(&self, py: Python<'_>, numbers: Vec<usize>) -> NativeResult<String> {
        Ok(py.detach(|| self.0.perform(&numbers, &self.1))?)
    }

    fn cancel(&self) {
        self.1.store(true, Ordering::Relaxed);
    }
}

#[pyclass(frozen, module = "macrodyn._native")]
pub struct Coordinator {
    /// Until it is finished.
    coordinator: Mutex<Option<sweep::Coordinator>>,
    title: String,
    threads: usize,
}

#[pyfunction]
pub fn begin_sweep(request: Request, journal: Option<PathBuf>) -> PyResult<Job> {
    Job::start(move |_| {
        let coordinator = journal.into_iter().fold(sweep_of(&request)?, Sweep::journal).begin()?;
        Ok(Coordinator {
            coordinator: Mutex::new(Some(coordinator)),
            title: request.builder()?.name().to_owned(),
            threads: request.threads(),
        })
    })
}

#[pymethods]
impl Coordinator {
    fn missing(&self) -> Vec<usize> {
        locked(&self.coordinator).iter().flat_map(sweep::Coordinator::missing).collect()
    }

    fn add_results(&self, text: &str) -> NativeResult<()> {
        Ok(locked(&self.coordinator).iter_mut().try_for_each(|coordinator| coordinator.add_results(text))?)
    }

    /// Gives the table, after doing the missing points here if it is to be complete.
    fn finish(&self, complete: bool) -> PyResult<Job> {
        let (coordinator, title, threads) = (locked(&self.coordinator).take(), self.title.clone(), self.threads);
        Job::start(move |monitor| {
            let Some(mut coordinator) = coordinator else { return bad_input("the sweep is finished".to_owned()) };
            if complete {
                coordinator.complete(threads, monitor.counter("points"))?;
            }
            Ok(rows(title, &coordinator.table()))
        })
    }
}

fn rows(title: String, table: &SweepTable) -> Rows {
    let ((record, keys, layout), columns) = (table.description(), table.columns());
    let failure = columns.len() - 1;
    let (mut numbers, mut cells) = (Vec::new(), vec![Vec::new(); keys + 1]);
    for mut row in table.rows() {
        numbers.extend(row.iter().map(|cell| cell.as_f64().unwrap_or(f64::NAN)));
        cells.iter_mut().zip((0..keys).chain([failure])).for_each(|(column, place)| column.push(row[place].take()));
    }
    let names = columns[..keys].iter().chain([&columns[failure]]).cloned();
    let first = failure - (layout.columns().len() - 1) * (1 + table.endings().len());
    let mut tensors = repeated_columns(layout, first, &table.endings());
    // Where the sizes are swept, a site-symmetric tensor has no one shape. And a swept name keeps its column.
    let is_size_swept = layout.site_symmetric && layout.sizes.iter().any(|size| columns[..keys].contains(&size.name));
    tensors.retain(|(name, shape, _, first)| !(is_size_swept && !shape.is_empty() || columns[..*first].contains(name)));
    let (mut warnings, failures) = (table.warnings(), table.failures());
    warnings.truncate(5);
    warnings.extend(failures.first().map(|(point, reason)| {
        format!(
            "{} of {} points failed, as the column `failure` says; the first is {point}: {reason}",
            failures.len(),
            table.points()
        )
    }));
    Rows {
        data: TensorData { columns: columns.to_vec(), numbers: Numbers(numbers), tensors },
        cells: names.zip(cells.into_iter().map(|column| Value::from(column).to_string())).collect(),
        record: Value::from(record.clone()).to_string(),
        title,
        warnings,
        ..Rows::default()
    }
}
