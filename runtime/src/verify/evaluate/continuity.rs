//! Whether the branches of an `if` meet at its threshold. Its derivative then has no δ, and its square no product of δs.

use super::{
    substitution::{substitute, without_rounding},
    tape::{Arithmetic, Node, ONE, Op, Tape, ZERO},
};

/// `false` unless the condition compares a value with a fixed one, and the branches come to the same when that is put in.
pub fn branches_meet(tape: &mut Tape, condition: Node, branches: [Node; 2]) -> bool {
    let gap = match tape.op(condition) {
        _ if branches.iter().any(|&branch| tape.marks(branch).has_jump) => return false,
        Op::Step(0, gap) => gap,
        Op::Blend { weight, branches: [ZERO, ONE], .. } if let Op::Step(0, gap) = tape.op(weight) => gap,
        _ => return false,
    };
    let (value, threshold) = match tape.op(gap) {
        Op::Arithmetic(Arithmetic::Subtract, left, right) if !tape.is_random(right) => (left, right),
        Op::Arithmetic(Arithmetic::Subtract, left, right) if !tape.is_random(left) => (right, left),
        _ => (gap, ZERO),
    };
    let [then, otherwise] = branches.map(|branch| substitute(tape, branch, [value, threshold]));
    let jump = tape.subtract(then, otherwise);
    !tape.marks(gap).has_jump && without_rounding(tape, jump) == ZERO
}
