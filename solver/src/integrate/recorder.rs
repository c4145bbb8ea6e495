//! What is kept of a run: its rows, its last good state, and its progress.

use std::marker::PhantomData;

use super::{
    field::{At, Field},
    rows::Rows,
    trajectory::Trajectory,
};
use crate::{
    error::Error,
    exec::evaluator::floor_rounding,
    limits,
    numerics::{
        real::Real,
        slices::{is_finite, rounded},
    },
    progress::{Progress, Watcher},
    results::{
        curve::{Curve, Occurrence},
        point::Point,
    },
};

/// A state with its outputs, or the name of an output that is not finite.
pub fn point<T: Real>(field: &mut Field, at: At<T>) -> Result<Point, Error> {
    let (state, mut outputs) = (rounded(at.1), Vec::new());
    add_outputs(field, at, &mut outputs)?;
    Ok(Point { outputs, ..field.evaluator.last_point(at.0, &state) })
}

fn add_outputs<T: Real>(field: &mut Field, at: At<T>, row: &mut Vec<f64>) -> Result<(), Error> {
    let (first, mut outputs) = (row.len(), Vec::with_capacity(field.evaluator.output_len));
    field.outputs(at, &mut outputs);
    if is_finite(&outputs) {
        row.extend(outputs.into_iter().map(T::rounded));
        floor_rounding(field.evaluator.system().program(), &mut row[first..]);
    } else {
        row.extend(field.evaluator.outputs(at.0, &rounded(at.1))?);
    }
    Ok(())
}

pub struct Recorder<'r, 'a> {
    times: Rows,
    rows: Vec<Vec<f64>>,
    pub start: f64,
    end: Option<f64>,
    pub watcher: Option<&'r mut Watcher<'a>>,
    pub trajectory: Option<&'r mut Trajectory>,
    /// The tolerance of a step, if the run must end where its overlaps stray from possible ones.
    pub overlap_tolerance: Option<f64>,
    pub stopped: bool,
    pub events: Vec<Occurrence>,
}

impl Recorder<'_, '_> {
    pub fn new(times: Rows, start: f64, end: Option<f64>) -> Self {
        Self {
            times,
            rows: Vec::new(),
            start,
            end,
            watcher: None,
            trajectory: None,
            overlap_tolerance: None,
            stopped: false,
            events: Vec::new(),
        }
    }

    /// The time of the next row, if that is due by a time.
    pub fn due(&self, alpha: f64) -> Option<f64> {
        self.times.next().filter(|&time| time <= alpha)
    }

    /// Records the row that is due.
    pub fn record<T: Real>(&mut self, field: &mut Field, at: At<T>) -> Result<(), String> {
        if self.rows.len() * at.1.len() > limits::CURVE_NUMBERS {
            return Err(format!("its curve has reached the limit of {} numbers", limits::CURVE_NUMBERS));
        }
        let mut row = Vec::with_capacity(1 + field.evaluator.output_len + at.1.len());
        row.push(at.0);
        add_outputs(field, at, &mut row).map_err(|error| error.to_string())?;
        row.extend(at.1.iter().map(|value| value.rounded()));
        if field.evaluator.has_moving_limits {
            field.evaluator.impossible_noise(at.0, &row[row.len() - at.1.len()..]).map_or(Ok(()), Err)?;
        }
        self.rows.push(row);
        self.times.advance();
        Ok(())
    }

    /// Makes the crossing of the stop condition the last row.
    pub fn stop<T: Real>(&mut self, field: &mut Field, at: At<T>) -> Result<(), String> {
        self.times.thin(&mut self.rows);
        self.stopped = true;
        if self.rows.last().is_none_or(|last| last[0] < at.0) { self.record(field, at) } else { Ok(()) }
    }

    /// Ends the run at a state that no vectors could have, where the equations would not show that.
    pub fn require_possible<T: Real>(&self, field: &mut Field, at: At<T>) -> Result<(), String> {
        let fault =
            self.overlap_tolerance.and_then(|own| field.evaluator.impossible_overlaps(at.0, &rounded(at.1), own));
        fault.map_or(Ok(()), Err)
    }

    pub fn report(&mut self, alpha: f64, steps: usize) -> Result<(), String> {
        let fraction =
            self.end.map(|end| if end > self.start { (alpha - self.start) / (end - self.start) } else { 1.0 });
        match self.watcher.as_mut().map(|watcher| watcher(Progress { alpha, fraction, steps, best: None })) {
            Some(flow) if flow.is_break() => Err("it was interrupted".to_owned()),
            _ => Ok(()),
        }
    }

    pub fn finish<T: Real>(&mut self, field: &mut Field, at: At<T>) -> Curve {
        if !self.stopped {
            self.times.thin(&mut self.rows);
        }
        // After a failure the outputs may not be finite, and the point shows them as they are.
        let end = point(field, at).unwrap_or_else(|_| field.evaluator.last_point(at.0, &rounded(at.1)));
        let (statistics, warnings) = (
            field.evaluator.statistics,
            field
                .evaluator
                .warnings()
                .iter()
                .cloned()
                .chain(field.evaluator.accuracy_warning())
                .chain(field.evaluator.horizon_warning(at.0))
                .collect(),
        );
        let (mut rows, mut densities) = (std::mem::take(&mut self.rows), Vec::new());
        for row in rows.iter_mut().filter(|_| end.wholes.is_some()) {
            let state = row.split_off(1 + end.outputs.len());
            row.extend(end.wholes_of(&state));
            densities.push(state);
        }
        Curve {
            has_band: false,
            rows,
            densities,
            end,
            stopped: self.stopped,
            events: std::mem::take(&mut self.events),
            statistics,
            warnings,
            rounding: Default::default(),
            view: PhantomData,
        }
    }
}
