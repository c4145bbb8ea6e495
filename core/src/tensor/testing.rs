//! What the algebra's tests share: a small graph, and the values of its tensors.

use macrodyn_program::components;

use super::{Graph, Index, Leaf, Poly, Ref, Var, interpreter::Interpreter};

pub const SITES: usize = 3;

/// A graph with one size, and three indices over it.
pub fn graph() -> (Graph, [Var; 3]) {
    (Graph::new(vec![SITES]), [0, 1, 2].map(|index| Var::named(index, 0)))
}

/// A tensor with no symmetry.
pub fn tensor(graph: &mut Graph, leaf: Leaf, indices: &[Var]) -> Poly {
    Ref { node: graph.leaf(leaf, &vec![0; indices.len()]), args: Index::all(indices) }.into()
}

/// A number between 0.2 and 0.8 that differs from leaf to leaf, and from component to component.
pub fn input(leaf: Leaf, at: &[usize]) -> f64 {
    let key = format!("{leaf:?}{at:?}").bytes().fold(0.0, |key, byte| (1.7 * key + f64::from(byte)) % 97.0);
    0.5 + 0.3 * key.sin()
}

/// All components of a poly in some indices.
pub fn values(graph: &mut Graph, poly: &Poly, indices: &[Var], input: &dyn Fn(Leaf, &[usize]) -> f64) -> Vec<f64> {
    let node = graph.view(poly, indices, Vec::new());
    let mut interpreter = Interpreter::new(graph, graph.extents.clone(), input);
    components(&graph.dimensions(node)).map(|at| interpreter.component(node, &at)).collect()
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = |(own, wanted): (&f64, &f64)| (own - wanted).abs() <= tolerance * wanted.abs();
    assert!(actual.len() == expected.len() && actual.iter().zip(expected).all(is_close), "{actual:?} for {expected:?}");
}
