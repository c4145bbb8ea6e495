//! Whether the branches of an `if` meet at its threshold. Its derivative then has no δ, and its square no product of δs.

use macrodyn_core::deep;
use macrodyn_program::Function;

use super::tape::{Arithmetic, Map, Node, Nodes, ONE, Op, Tape, ZERO};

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
    let mut known = Map::from_iter([(value, threshold)]);
    let [then, otherwise] = branches.map(|branch| substituted(tape, branch, value, &mut known));
    let jump = tape.subtract(then, otherwise);
    !tape.marks(gap).has_jump && without_rounding(tape, jump) == ZERO
}

fn without_rounding(tape: &Tape, node: Node) -> Node {
    if tape.as_constant(node).is_some_and(|own| own.is_finite() && own.value.abs() <= own.error) { ZERO } else { node }
}

/// A node, with the `known` ones replaced, of which `first` is the earliest. What cannot be rebuilt is left as it is,
/// which has the same value on the threshold.
fn substituted(tape: &mut Tape, node: Node, first: Node, known: &mut Map<Node, Node>) -> Node {
    if let Some(&new) = known.get(&node) {
        return new;
    }
    if node < first || !tape.is_random(node) {
        return node;
    }
    let op = tape.op(node);
    let new: Nodes = tape.operands(op).into_iter().map(|own| deep(|| substituted(tape, own, first, known))).collect();
    let new = match op {
        Op::Arithmetic(operation, ..) => tape.arithmetic(operation, new[0], new[1]),
        Op::Call(function, _) => tape.call(function, &new),
        Op::Argument(..) if !tape.is_random(new[0]) => new[0],
        Op::Step(0, _) if !tape.is_random(new[0]) => tape.call(Function::Less, &[ZERO, new[0]]),
        Op::Blend { is_continuous, .. } => tape.blend(new[0], [new[1], new[2]], is_continuous),
        _ => node,
    };
    let new = without_rounding(tape, new);
    known.insert(node, new);
    new
}
