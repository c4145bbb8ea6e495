//! Derivatives of a piecewise function, in which the δ of a jump is a narrow box.

use itertools::Itertools;
use macrodyn_integral::{Jumps, derivative};
use macrodyn_program::{Function, IntegrandFactor, Operation, Tape};

use super::builder::{Builder, Degree, degrees, is_comparison};
use crate::emit::listing::operands;

/// The places of the comparisons of fields that move with an input, or none if the factor is known to be continuous.
pub fn jumps(factor: &IntegrandFactor, input: usize) -> Vec<usize> {
    let operations = &factor.tape.operations;
    let (random, moving) = (degrees(operations, |own| own < factor.fields), degrees(operations, |own| own == input));
    let found = operations
        .iter()
        .positions(is_comparison)
        .filter(|&own| random[own].min(moving[own]) > Degree::Fixed)
        .collect_vec();
    let has_one_input = operations.iter().all(|own| !matches!(own, Operation::Input(1..)));
    let is_harmless = |&comparison: &usize| {
        let sides = operands(&operations[comparison]);
        sides.iter().all(|&side| random[side] < Degree::Curved) && is_continuous(&factor.tape, sides)
    };
    if has_one_input && found.iter().all(is_harmless) { Vec::new() } else { found }
}

/// Whether a function of one input is continuous, to rounding, where two affine values of its tape cross.
fn is_continuous(tape: &Tape, sides: Vec<usize>) -> bool {
    let all = Tape { operations: tape.operations.clone(), results: [sides, tape.results.clone()].concat() };
    let at = |input: f64| all.run(&[input.into()], &mut Vec::new()).map(|value| value.0).collect_vec();
    let [first, second] = [0.0, 1.0].map(at).map(|values| values[0] - values[1]);
    let crossing = first / (first - second);
    let [below, above] = [-1e-14, 1e-14].map(|step| at(crossing + step * (1.0 + crossing.abs())));
    let is_crossed = (below[0] < below[1]) != (above[0] < above[1]);
    is_crossed && (above[2] - below[2]).abs() < 1e-12 * (1.0 + above[2].abs())
}

/// The derivative of a factor whose last parameter is h. Within h of a change in one of the `comparisons`, it is the
/// central difference, so that a δ is a box.
pub fn differentiated(factor: &IntegrandFactor, input: usize, comparisons: &[usize]) -> IntegrandFactor {
    let count = factor.fields + factor.parameters;
    let regular = derivative(factor, &(0..count).map(|own| usize::from(own == input)).collect_vec(), Jumps::Ignored);
    if comparisons.is_empty() {
        return regular;
    }
    let mut builder = Builder::default();
    let inputs = builder.inputs(0..count);
    let (h, mut is_outside) = (inputs[count - 1], builder.number(1.0));
    let shifts = [builder.push(Operation::Add(inputs[input], h)), builder.difference(inputs[input], h)];
    let [ahead, behind] = shifts.map(|shifted| {
        let mut own = inputs.clone();
        own[input] = shifted;
        builder.import(&factor.tape, &own)
    });
    for &comparison in comparisons {
        let change = builder.difference(ahead[comparison], behind[comparison]);
        let [one, square] = [builder.number(1.0), builder.push(Operation::Multiply(change, change))];
        let stays = builder.difference(one, square);
        is_outside = builder.push(Operation::Multiply(is_outside, stays));
    }
    let (result, two) = (factor.tape.results[0], builder.number(2.0));
    let sides = vec![builder.difference(ahead[result], behind[result]), builder.push(Operation::Multiply(two, h))];
    let branches = [
        builder.import(&regular.tape, &inputs)[regular.tape.results[0]],
        builder.push(Operation::Call(Function::Divide, sides)),
    ];
    let whole = builder.push(Operation::Call(Function::Select, vec![is_outside, branches[0], branches[1]]));
    // No derivative at all simplifies it, and drops what it does not read.
    derivative(&IntegrandFactor { tape: builder.tape(vec![whole]), ..regular }, &vec![0; count], Jumps::Ignored)
}
