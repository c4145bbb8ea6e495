//! The right-hand side and the Jacobian, for other integrators.

use std::{ffi::CString, sync::Mutex};

use macrodyn_runtime::{
    io::json::Record,
    solver::{self, Evaluator},
};
use numpy::{
    AllowTypeChange, PyArray1, PyArray2, PyArrayLikeDyn, PyArrayMethods, PyUntypedArrayMethods, ndarray::Array2,
};
use pyo3::prelude::*;

use crate::{
    data::{Numbers, Rows},
    error::{InputError, ModelWarning, NativeError},
    job::{Job, locked},
    request::Request,
};

/// Past this many operations, letting go of the GIL costs little beside the work.
const LONG_WORK: usize = 20_000;

#[pyclass(frozen, module = "macrodyn._native")]
pub struct Ode {
    /// It is never held while waiting for the GIL.
    evaluator: Mutex<Evaluator>,
    /// For a pickle: the function that compiles it again, and its argument.
    rebuild: Py<PyAny>,
    request: Py<PyAny>,
    title: String,
    len: usize,
    is_long: bool,
}

/// Gives the equations, the starting time and state, the components' names, and the warnings.
#[pyfunction]
pub fn ode(given: Bound<'_, PyAny>, rebuild: Py<PyAny>) -> PyResult<Job> {
    let (request, given): (Request, _) = (given.extract()?, given.unbind());
    Job::start(move |_| {
        let (model, problem) = request.compile()?;
        let evaluator = problem.evaluator()?;
        evaluator.require_no_events()?;
        let (alpha, state) = (evaluator.start().0, evaluator.start().1.to_vec());
        let (components, warnings) = (evaluator.components(), [model.warnings(), evaluator.warnings()].concat());
        let (len, is_long) = (state.len(), evaluator.work() > LONG_WORK);
        let ode = Ode { evaluator: Mutex::new(evaluator), rebuild, request: given, title: model.title(), len, is_long };
        Ok((ode, alpha, Numbers(state), components, warnings))
    })
}

fn warn(py: Python<'_>, message: String) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<ModelWarning>(), &CString::new(message)?, 1)
}

impl Ode {
    fn state(&self, state: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
        // Integrators pass just this, and it needs no conversion.
        let plain = state.cast::<PyArray1<f64>>().ok().and_then(|array| array.to_vec().ok());
        if let Some(state) = plain.filter(|numbers| numbers.len() == self.len) {
            return Ok(state);
        }
        let array: PyArrayLikeDyn<'_, f64, AllowTypeChange> = state.extract()?;
        if array.shape() == [self.len] {
            return Ok(array.as_array().iter().copied().collect());
        }
        Err(InputError::new_err(format!(
            "a state is {} numbers in a row, and this has the shape {:?}",
            self.len,
            array.shape()
        )))
    }
}

#[pymethods]
impl Ode {
    fn __reduce__(&self) -> (&Py<PyAny>, (&Py<PyAny>,)) {
        (&self.rebuild, (&self.request,))
    }

    /// The derivative of the state `y` by the time `alpha`.
    ///
    /// Where there is none it warns and gives NaN, so that an integrator can try a shorter step.
    fn rhs<'py>(&self, alpha: f64, y: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (py, mut numbers) = (y.py(), self.state(y)?);
        let mut evaluate = || locked(&self.evaluator).rhs(alpha, &numbers).map(|rhs| numbers.copy_from_slice(rhs));
        if let Err(error) = if self.is_long { py.detach(evaluate) } else { evaluate() } {
            warn(py, error.to_string())?;
            numbers.fill(f64::NAN);
        }
        Ok(PyArray1::from_slice(py, &numbers))
    }

    /// The exact Jacobian: row r, column c is the derivative of component r of `rhs` by component c of `y`.
    ///
    /// Where there is no derivative it warns and gives a difference quotient or zero, so that an integrator can go on.
    fn jacobian<'py>(&self, alpha: f64, y: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, state) = (y.py(), self.state(y)?);
        let columns = match py.detach(|| locked(&self.evaluator).jacobian(alpha, &state)) {
            Ok(matrix) => matrix.data.into(),
            Err(error @ solver::Error::Setting(_)) => return Err(NativeError::from(error).into()),
            Err(error) => {
                warn(py, format!("{error}, so the Jacobian is an estimate"))?;
                let mut columns = vec![0.0; self.len * self.len];
                py.detach(|| locked(&self.evaluator).usable_jacobian(alpha, &state, &mut columns));
                columns
            }
        };
        let transposed = Array2::from_shape_vec((self.len, self.len), columns).expect("it is square");
        Ok(PyArray2::from_owned_array(py, transposed.reversed_axes()))
    }

    /// Some times and their states, which are not none, with the outputs.
    fn curve(&self, py: Python<'_>, rows: Vec<(f64, Bound<'_, PyAny>)>) -> PyResult<Rows> {
        let rows: Vec<_> = rows.iter().map(|(alpha, y)| Ok((*alpha, self.state(y)?))).collect::<PyResult<_>>()?;
        let tabulate = || {
            let mut evaluator = locked(&self.evaluator);
            let points: Vec<_> =
                rows.iter().map(|(alpha, state)| evaluator.point(*alpha, state)).collect::<Result<_, _>>()?;
            let rows: Vec<_> = points.iter().map(|point| point.row()).collect();
            let layout = &evaluator.layout().whole();
            let rows = Rows::new(self.title.clone(), Record::new(), layout.columns(), &rows).laid_out(layout, 1, &[]);
            Ok::<_, NativeError>(Rows { last: points.last().map(Into::into), ..rows })
        };
        Ok(py.detach(tabulate)?)
    }
}
