//! A model's routines in floats or in double-doubles.

use std::ops::{Add, Div, Mul, Neg, Sub};

use macrodyn_program::DoubleDouble;

use super::Evaluator;
use crate::system::Part;

/// The inputs and the values of the tapes.
#[derive(Default)]
pub(super) struct Registers {
    inputs: Vec<DoubleDouble>,
    values: Vec<DoubleDouble>,
}

/// The numbers that a run computes with.
pub trait Real:
    Copy
    + Default
    + PartialEq
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const EPSILON: f64;

    fn rounded(self) -> f64;
    fn widened(self) -> DoubleDouble;
    fn narrowed(value: DoubleDouble) -> Self;

    /// Appends a routine's result, finite or not. `direction` is empty unless the routine takes one.
    fn evaluate(evaluator: &mut Evaluator, part: Part, at: (f64, &[Self]), direction: &[Self], result: &mut Vec<Self>);
}

impl Real for f64 {
    const EPSILON: f64 = Self::EPSILON;

    fn rounded(self) -> f64 {
        self
    }

    fn widened(self) -> DoubleDouble {
        self.into()
    }

    fn narrowed(value: DoubleDouble) -> Self {
        value.0
    }

    fn evaluate(evaluator: &mut Evaluator, part: Part, at: (f64, &[Self]), direction: &[Self], result: &mut Vec<Self>) {
        if let Part::Tangent = part {
            evaluator.linearise(at.0, at.1);
        }
        if !direction.is_empty() {
            let first = evaluator.layout.direction_slot();
            evaluator.machine.workspace[first..][..direction.len()].copy_from_slice(direction);
        }
        evaluator.run(part, at.0, at.1);
        let program = evaluator.system.program();
        result.extend_from_slice(evaluator.machine.result(match part {
            Part::Rhs => &program.rhs,
            Part::Outputs => &program.outputs,
            Part::Stop => &program.stop,
            Part::Branches => &program.branches,
            Part::BranchRates => &program.branch_rates,
            Part::Tangent => &program.tangent,
            _ => unreachable!("only these have tapes"),
        }));
    }
}

impl Real for DoubleDouble {
    const EPSILON: f64 = f64::EPSILON * f64::EPSILON;

    fn rounded(self) -> f64 {
        self.0
    }

    fn widened(self) -> DoubleDouble {
        self
    }

    fn narrowed(value: DoubleDouble) -> Self {
        value
    }

    /// The model must have tapes.
    fn evaluate(evaluator: &mut Evaluator, part: Part, at: (f64, &[Self]), direction: &[Self], result: &mut Vec<Self>) {
        evaluator.set_time(at.0);
        let Evaluator { system, layout, machine, schedules, registers: Registers { inputs, values }, .. } = evaluator;
        let (plain, first) =
            (&machine.workspace[..layout.lock_slot() + system.program().locks], layout.direction_slot());
        if inputs.is_empty() {
            inputs.extend(plain.iter().map(|&value| Self::from_decimal(value)));
        }
        let moving = schedules.iter().map(|own| own.0).chain([layout.time_slot()]);
        moving.chain(first + layout.time_slot()..plain.len()).for_each(|slot| inputs[slot] = plain[slot].into());
        inputs[..at.1.len()].copy_from_slice(at.1);
        inputs[first..][..direction.len()].copy_from_slice(direction);
        let tapes = system.tapes().expect("the caller has asked for them");
        let tape = match part {
            Part::Rhs => &tapes.rhs,
            Part::Outputs => &tapes.outputs,
            Part::Stop => &tapes.stop,
            Part::Branches => &tapes.branches,
            Part::BranchRates => &tapes.branch_rates,
            Part::Tangent => &tapes.tangent,
            _ => unreachable!("only these have tapes"),
        };
        result.extend(tape.run(inputs, values));
    }
}
