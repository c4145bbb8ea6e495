//! The leaves that make a poly a vector or an operator.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Depends, Factor, Graph, Index, Leaf, Node, Poly, Ref, Slot, Term, TooLarge, Var};

impl Leaf {
    pub fn slots(self) -> Vec<Slot> {
        match self {
            Self::Vector(slot, _) | Self::Input(slot, _) => vec![slot],
            Self::Identity(first, second) => vec![first, second],
            _ => Vec::new(),
        }
    }

    pub fn with_slots(self, moved: impl Fn(Slot) -> Slot) -> Self {
        match self {
            Self::Vector(slot, family) => Self::Vector(moved(slot), family),
            Self::Input(slot, input) => Self::Input(moved(slot), input),
            Self::Identity(first, second) => {
                Self::Identity(moved(first).min(moved(second)), moved(first).max(moved(second)))
            }
            _ => self,
        }
    }
}

impl Graph {
    pub fn as_leaf(&self, tensor: &Ref) -> Option<Leaf> {
        if let Node::Leaf(leaf) = self.node(tensor.node) { Some(*leaf) } else { None }
    }

    /// Another leaf at the same indices.
    pub fn sibling(&mut self, tensor: &Ref, leaf: Leaf) -> Ref {
        let shape = self.tensor(tensor.node).shape.clone();
        Ref { node: self.leaf(leaf, &shape), args: tensor.args.clone() }
    }

    pub fn move_slots(&mut self, poly: &Poly, moved: impl Fn(Slot) -> Slot + Copy) -> Poly {
        let mut terms = poly.terms.clone();
        for factor in terms.iter_mut().flat_map(|term| &mut term.factors) {
            if let Some(leaf) = self.as_leaf(&factor.tensor).filter(|leaf| !leaf.slots().is_empty()) {
                factor.tensor = self.sibling(&factor.tensor, leaf.with_slots(moved));
            }
        }
        self.poly(terms)
    }

    /// Writes a vector or an operator as a sum over whole families: for each product of leaves
    /// that it has, the scalar coefficient. A leaf's indices are its entry in `variables`.
    pub fn coefficients(
        &mut self,
        poly: &Poly,
        variables: &mut HashMap<Leaf, Vec<Var>>,
    ) -> Result<IndexMap<Vec<Ref>, Poly>, TooLarge> {
        let mut parts: IndexMap<Vec<Ref>, Vec<Poly>> = IndexMap::new();
        for term in &poly.terms {
            let (opened, dummies) = self.open(term);
            let has_slots = |factor: &Factor| self.depends(factor.tensor.node).contains(Depends::SLOTS);
            let (leaves, factors): (Vec<_>, Vec<_>) = opened.factors.into_iter().partition(has_slots);
            let mut coefficient = Poly::from(Term { factors, ..opened });
            let mut basis = Vec::new();
            for Factor { tensor, .. } in leaves {
                let leaf = self.as_leaf(&tensor).expect("only leaves have slots in an open poly");
                let shape = self.tensor(tensor.node).shape.clone();
                let own = variables.entry(leaf).or_insert_with(|| self.fresh_like(&shape));
                let krons = self.krons(&tensor.args, &Index::all(own));
                coefficient = self.distribute(&coefficient, &krons)?;
                basis.push(Ref::new(tensor.node, own));
            }
            parts.entry(basis.into_iter().sorted().collect()).or_default().push(self.sum_over(&dummies, &coefficient));
        }
        Ok(parts.into_iter().map(|(basis, terms)| (basis, self.sum(terms))).collect())
    }

    /// The reverse of [`Self::coefficients`], for one product of leaves.
    pub fn combination(&mut self, coefficient: Ref, basis: &[Ref]) -> Poly {
        let variables = basis.iter().flat_map(Ref::variables).collect_vec();
        let factors = basis.iter().cloned().chain([coefficient]).map(Factor::from).collect();
        self.poly(vec![Term::product(factors).summed(&variables)])
    }
}
