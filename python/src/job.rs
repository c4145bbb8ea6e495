//! Work on a thread of its own, so that Python stays free to show progress and to see Ctrl-C.

use std::{
    ops::ControlFlow,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::Duration,
};

use macrodyn_runtime::{analysis, solver::Progress};
use pyo3::{IntoPyObjectExt, prelude::*};

use crate::error::{NativeResult, RunError};

/// As much as a main thread has.
const STACK: usize = 8 << 20;

type Conversion = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

#[derive(Clone, Copy, Default)]
enum Status {
    #[default]
    None,
    Steps(Progress),
    Count(usize, usize, &'static str),
}

/// What a job shares with its thread: the latest status, and whether it is cancelled.
#[derive(Clone, Default)]
pub struct Monitor(Arc<Mutex<(Status, bool)>>);

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Monitor {
    fn update(&self, status: Status) -> ControlFlow<()> {
        let mut shared = locked(&self.0);
        shared.0 = status;
        if shared.1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn watcher(&self) -> impl FnMut(Progress) -> ControlFlow<()> {
        |progress| self.update(Status::Steps(progress))
    }

    pub fn counter(&self, things: &'static str) -> impl FnMut(usize, usize) -> ControlFlow<()> {
        move |done, all| self.update(Status::Count(done, all, things))
    }
}

#[pyclass(frozen, generic, module = "macrodyn._native")]
pub struct Job {
    monitor: Monitor,
    result: Mutex<Receiver<Conversion>>,
}

impl Job {
    pub fn start<T>(work: impl FnOnce(&Monitor) -> NativeResult<T> + Send + 'static) -> PyResult<Self>
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let (monitor, (sender, result)) = (Monitor::default(), mpsc::channel::<Conversion>());
        let shared = monitor.clone();
        std::thread::Builder::new().stack_size(STACK).spawn(move || {
            let outcome = work(&shared);
            // Nobody waits for a job that was given up.
            let _ = sender.send(Box::new(move |py| (outcome?,).into_py_any(py)));
        })?;
        Ok(Self { monitor, result: Mutex::new(result) })
    }
}

#[pymethods]
impl Job {
    /// The result in a tuple, or `None` if it has not come in so many seconds.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<Option<Py<PyAny>>> {
        match py.detach(|| locked(&self.result).recv_timeout(Duration::from_secs_f64(seconds))) {
            Ok(convert) => convert(py).map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(RunError::new_err("the work ended without a result")),
        }
    }

    /// The part that is done if that is known, and some words.
    fn progress(&self) -> (Option<f64>, String) {
        match locked(&self.monitor.0).0 {
            Status::None => (None, "working".to_owned()),
            Status::Count(done, all, things) => (Some(done as f64 / all as f64), format!("{done} of {all} {things}")),
            Status::Steps(progress) if progress.best.is_some() => {
                (progress.fraction, analysis::describe_runs(progress))
            }
            Status::Steps(progress) => (progress.fraction, analysis::describe_steps(progress)),
        }
    }

    fn cancel(&self) {
        locked(&self.monitor.0).1 = true;
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
    }
}
