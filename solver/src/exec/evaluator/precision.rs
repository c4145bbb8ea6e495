//! A model's routines in floats or in double-doubles.

use macrodyn_program::{DoubleDouble, RoutineId};

use super::{Evaluator, Registers};
use crate::numerics::real::Real;

impl Evaluator {
    /// Appends a routine's result, finite or not. `direction` is empty unless the routine takes one. For double-doubles,
    /// the model must have tapes.
    #[inline]
    pub(crate) fn evaluate<T: Real>(
        &mut self,
        id: RoutineId,
        (alpha, state): (f64, &[T]),
        direction: &[T],
        result: &mut Vec<T>,
    ) {
        match T::as_floats(state).zip(T::as_floats(direction)) {
            Some((state, direction)) => {
                result.extend(self.in_floats(id, alpha, state, direction).iter().map(|&value| T::from(value)));
            }
            None => result.extend(self.in_double_doubles(id, alpha, state, direction).map(T::narrowed)),
        }
    }

    #[inline]
    fn in_floats(&mut self, id: RoutineId, alpha: f64, state: &[f64], direction: &[f64]) -> &[f64] {
        if id == RoutineId::Tangent {
            self.linearise(alpha, state);
        }
        if !direction.is_empty() {
            self.machine.workspace[self.direction_slot..][..direction.len()].copy_from_slice(direction);
        }
        self.run(id, alpha, state)
    }

    fn in_double_doubles<T: Real>(
        &mut self,
        id: RoutineId,
        alpha: f64,
        state: &[T],
        direction: &[T],
    ) -> impl Iterator<Item = DoubleDouble> {
        self.set_time(alpha);
        let Self { system, layout, machine, schedules, registers: Registers { inputs, values }, .. } = self;
        let (plain, first) =
            (&machine.workspace[..layout.lock_slot() + system.program().locks], layout.direction_slot());
        if inputs.is_empty() {
            inputs.extend(plain.iter().map(|&value| DoubleDouble::from_decimal(value)));
        }
        let moving = schedules.iter().map(|own| own.0).chain([layout.time_slot()]);
        moving.chain(first + layout.time_slot()..plain.len()).for_each(|slot| inputs[slot] = plain[slot].into());
        for (first, given) in [(0, state), (first, direction)] {
            inputs[first..].iter_mut().zip(given).for_each(|(input, value)| *input = value.widened());
        }
        system.tapes().and_then(|tapes| tapes.get(id)).expect("the caller has asked for the tapes").run(inputs, values)
    }
}
