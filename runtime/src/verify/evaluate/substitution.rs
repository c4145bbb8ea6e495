//! A random node, with a fixed value in the place of one that it reads.

use macrodyn_core::deep;
use macrodyn_program::Function;

use super::tape::{Map, Node, Nodes, Op, Tape, ZERO};

/// It equals `node` wherever `old` equals `new`. What cannot be rebuilt is left as it is.
pub fn substitute(tape: &mut Tape, node: Node, [old, new]: [Node; 2]) -> Node {
    substituted(tape, node, old, &mut Map::from_iter([(old, new)]))
}

/// Zero, for a constant that is within its rounding of that.
pub fn without_rounding(tape: &Tape, node: Node) -> Node {
    if tape.as_constant(node).is_some_and(|own| own.is_finite() && own.value.abs() <= own.error) { ZERO } else { node }
}

/// Nothing before `first` is among the `known` nodes, or reads one.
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
