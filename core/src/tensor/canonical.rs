//! One spelling for each term and each tensor, so that equal things are found equal.
//!
//! Indices are labelled in every order that their use cannot tell apart, and the least result
//! is kept. The orders that tie with it are the tensor's symmetries.

use itertools::Itertools;
use num_traits::{One, Zero};

use super::{Factor, Graph, Index, Leaf, Node, Permutation, Poly, Ref, Tensor, Term, Var, labels::ORDERS};
use crate::{
    limits,
    rational::{EXACT_BITS, Rational, bits},
};

/// A sum of fractions grows with each one, and so does the work. Past so many additions to a long number, like terms stay apart.
const LONG_SUMS: usize = 100;
const SHORT_BITS: u64 = 256;

/// The orders of `variables` that sort them by `signature`.
fn orders<S: Ord>(variables: &[Var], signature: impl Fn(Var) -> S) -> Vec<Vec<Var>> {
    if variables.iter().map(|variable| variable.size).is_sorted_by(|left, right| left < right) {
        return vec![variables.to_vec()];
    }
    let signed =
        variables.iter().map(|&variable| ((variable.size, signature(variable)), variable)).sorted().collect_vec();
    let classes = signed.chunk_by(|left, right| left.0 == right.0);
    let classes = classes.map(|class| class.iter().map(|(_, variable)| *variable).collect_vec()).collect_vec();
    let count = classes.iter().flat_map(|class| 1..=class.len()).fold(1, usize::saturating_mul);
    if count == 1 || count > ORDERS {
        return vec![classes.concat()];
    }
    let choices = classes.iter().map(|class| class.iter().copied().permutations(class.len()));
    choices.multi_cartesian_product().map(|choice| choice.concat()).collect()
}

fn permuted(args: &[Index], permutation: &[usize]) -> impl Iterator<Item = Index> {
    permutation.iter().map(|&from| args[from])
}

impl Graph {
    /// The least of the references that the tensor's symmetries make equal.
    pub fn normal_ref(&self, mut tensor: Ref) -> Ref {
        self.normalise(&mut tensor);
        tensor
    }

    pub(super) fn normalise(&self, tensor: &mut Ref) {
        let args = &tensor.args;
        let symmetry = self.tensor(tensor.node).symmetry.iter();
        let least = symmetry.min_by(|left, right| permuted(args, left).cmp(permuted(args, right)));
        if let Some(least) = least.filter(|least| permuted(args, least).lt(args.iter().copied())) {
            tensor.args = permuted(args, least).collect();
        }
    }

    /// Whether a factor is a delta between indices of one size. Other deltas are plain tensors.
    pub fn is_kron(&self, factor: &Factor) -> bool {
        let tensor = self.tensor(factor.tensor.node);
        matches!(tensor.node, Node::Leaf(Leaf::Kron)) && tensor.shape[0] == tensor.shape[1]
    }

    /// A position in a reference, as far as the tensor's symmetries allow to say.
    pub(super) fn place(&self, tensor: &Ref, position: usize) -> (usize, usize) {
        let symmetry = &self.tensor(tensor.node).symmetry;
        (tensor.node.0, symmetry.iter().map(|permutation| permutation[position]).fold(position, usize::min))
    }

    fn places(&self, tensor: &Ref, is_wanted: impl Fn(Index) -> bool) -> impl Iterator<Item = (usize, usize)> {
        tensor.args.iter().positions(move |&arg| is_wanted(arg)).map(move |position| self.place(tensor, position))
    }

    /// How a term uses a variable, whatever the variables are called.
    fn usage(&self, term: &Term, variable: Var) -> Vec<((usize, usize), i32)> {
        // The other factors hold only the least of the indices that deltas tie together.
        let tied = term.factors.iter().find(|own| own.mentions(variable) && self.is_kron(own));
        let tied = tied.map(|kron| kron.tensor.args[0]);
        let mut usage = Vec::from_iter(tied.map(|_| ((0, 0), 0)));
        for factor in &term.factors {
            let places = self.places(&factor.tensor, |arg| arg == tied.unwrap_or(variable.into()));
            usage.extend(places.filter(|_| !self.is_kron(factor)).map(|place| (place, factor.power)));
        }
        usage.sort_unstable();
        usage
    }

    /// Sums out the deltas that tie a dummy, and lets the others rename the rest of the term.
    /// Gives `None` if a delta makes the term zero, and otherwise the dummies that are left.
    fn apply_krons(&self, term: &mut Term) -> Option<Vec<Var>> {
        let mut dummies = term.dummy_variables();
        let mut kept: Vec<Ref> = Vec::new();
        while let Some(position) = term.factors.iter().position(|factor| self.is_kron(factor)) {
            let Ref { node, args } = term.factors.swap_remove(position).tensor;
            match (args[0].min(args[1]), args[0].max(args[1])) {
                (low, high) if low == high => {}
                (_, Index::Fixed(_)) => return None,
                (low, Index::Var(high)) => {
                    let (from, to) = ([high], [low]);
                    *term = term.renamed(Index::replacing(&from, &to));
                    kept.iter_mut().for_each(|kron| *kron = kron.renamed(Index::replacing(&from, &to)));
                    match high.dummy_position() {
                        Some(_) => dummies.retain(|&dummy| dummy != high),
                        None => kept.push(Ref { node, args: vec![low, high.into()] }),
                    }
                }
            }
        }
        term.factors.extend(kept.into_iter().map(Factor::from));
        Some(dummies)
    }

    /// Sorts factors, and makes one of those that are equal.
    pub(super) fn merge(&self, factors: &mut Vec<Factor>) {
        factors.iter_mut().for_each(|factor| self.normalise(&mut factor.tensor));
        factors.sort_unstable();
        factors.dedup_by(|later, first| {
            let power = first.power.checked_add(later.power).filter(|_| later.tensor == first.tensor);
            power.inspect(|&power| first.power = power).is_some()
        });
        factors.retain(|factor| factor.power != 0);
        factors.iter_mut().filter(|factor| factor.power != 1 && self.is_gate(factor)).for_each(|gate| gate.power = 1);
    }

    fn sorted_factors(&self, term: &Term, rename: impl Fn(Var) -> Index) -> Vec<Factor> {
        let mut factors = term.renamed(rename).factors;
        self.merge(&mut factors);
        factors
    }

    /// The canonical spelling of a term, or `None` if it is zero.
    fn normal_term(&self, mut term: Term) -> Option<Term> {
        let mut dummies = self.apply_krons(&mut term)?;
        let Term { factors, coefficient, .. } = &mut term;
        factors.retain(|factor| match self.number(factor.tensor.node) {
            Some(number) if factor.power == 1 || factor.power > 0 && number.is_zero() => {
                *coefficient *= number;
                false
            }
            _ => true,
        });
        if coefficient.is_zero() {
            return None;
        }
        self.merge(&mut term.factors);
        // A sum whose term lacks the index yields the size of the range.
        let is_used = term.dummies_in(&term.factors);
        if is_used.iter().filter(|&&is_used| is_used).count() < dummies.len() {
            let unused = dummies.extract_if(.., |dummy| dummy.dummy_position().is_some_and(|at| !is_used[at]));
            term.factors.extend(unused.map(|unused| Factor::from(self.size(unused.size))));
            self.merge(&mut term.factors);
        }
        let order = self.label(&mut term.factors, &dummies);
        term.dummies.clear();
        term.dummies.extend(order.iter().map(|dummy| dummy.size));
        Some(term)
    }

    /// The value of a node that is a plain number.
    pub fn number(&self, node: super::NodeId) -> Option<Rational> {
        match self.node(node) {
            Node::Sum(terms) if terms.is_empty() => Some(Rational::zero()),
            Node::Sum(terms) if terms.len() == 1 && terms[0].factors.is_empty() => Some(terms[0].coefficient.clone()),
            _ => None,
        }
    }

    fn normal_terms(&self, terms: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut merged = terms.into_iter().filter_map(|term| self.normal_term(term)).collect_vec();
        merged.sort_unstable();
        let mut long_sums = 0;
        merged.dedup_by(|later, first| {
            if (&later.factors, &later.dummies) != (&first.factors, &first.dummies) {
                return false;
            }
            let is_long = bits(&first.coefficient) > SHORT_BITS;
            long_sums += usize::from(is_long);
            let merges = !is_long || long_sums <= LONG_SUMS && bits(&first.coefficient) <= EXACT_BITS;
            if merges && first.coefficient.is_integer() && later.coefficient.is_integer() {
                first.coefficient = (first.coefficient.numer() + later.coefficient.numer()).into();
            } else if merges {
                first.coefficient += &later.coefficient;
            }
            merges
        });
        merged.retain(|term| !term.coefficient.is_zero());
        merged
    }

    /// The sum of some terms, with like terms merged.
    pub fn poly(&mut self, terms: Vec<Term>) -> Poly {
        // Reducing a long fraction is far more work than sorting a factor.
        self.charge(terms.iter().map(|term| 1 + term.factors.len() + bits(&term.coefficient) as usize / 8).sum());
        Poly { terms: self.normal_terms(terms) }
    }

    /// Whether exchanging two of its dummies leaves a term as it is.
    pub fn symmetric_in(&self, term: &Term, first: Var, second: Var) -> bool {
        let (from, to) = ([first, second], [second.into(), first.into()]);
        let exchanged = self.sorted_factors(term, Index::replacing(&from, &to));
        first.size == second.size && exchanged == self.sorted_factors(term, Index::Var)
    }

    /// Interns the least of the spellings that `spell` gives for the orders of the free indices.
    fn insert_least<T: Ord>(
        &mut self,
        orders: Vec<Vec<Var>>,
        spell: impl Fn(&Self, &[Var], &[Index]) -> T,
        node: impl FnOnce(T) -> Node,
    ) -> Ref {
        let shape = orders[0].iter().map(|variable| variable.size).collect_vec();
        if shape.len() > limits::RANK {
            self.exceed_limits();
        }
        let formals = Index::all(&Var::formals(&shape));
        let spelt = orders.into_iter().map(|order| (spell(self, &order, &formals), order));
        let mut least = spelt.min_set_by(|left, right| left.0.cmp(&right.0)).into_iter();
        let (spelling, order) = least.next().expect("there is an order");
        let permutation = |(_, tied): (T, Vec<Var>)| -> Permutation {
            tied.iter().map(|variable| order.iter().position(|own| own == variable).expect("the same set")).collect()
        };
        let symmetry = least.map(permutation).sorted().collect();
        let node = self.insert(Tensor { node: node(spelling), shape, symmetry });
        self.normal_ref(Ref::new(node, &order))
    }

    /// Makes a node of a poly that is in its canonical spelling and has no gates.
    pub(super) fn insert_sum(&mut self, poly: Poly) -> Ref {
        if let [Term { factors, dummies, coefficient }] = &poly.terms[..]
            && let [Factor { tensor, power: 1 }] = &factors[..]
            && dummies.is_empty()
            && coefficient.is_one()
        {
            return self.normal_ref(tensor.clone());
        }
        let signature = |variable| poly.terms.iter().map(|term| self.usage(term, variable)).sorted().collect_vec();
        let free = poly.free_variables();
        if free.is_empty() {
            self.charge(poly.terms.len());
            let tensor = Tensor { node: Node::Sum(poly.terms), shape: Vec::new(), symmetry: Vec::new() };
            return Ref::new(self.insert(tensor), &[]);
        }
        let orders = if free.len() > limits::RANK { vec![free] } else { orders(&free, signature) };
        self.charge(orders.len() * poly.terms.len());
        let spell = |graph: &Self, order: &[Var], formals: &[Index]| {
            graph.normal_terms(poly.terms.iter().map(|term| term.renamed(Index::replacing(order, formals))))
        };
        self.insert_least(orders, spell, Node::Sum)
    }

    pub fn unit(&mut self, unit: usize, order: usize, argument: Ref) -> Ref {
        self.operation(super::Operation::Unit { unit, order }, vec![argument])
    }

    /// Makes a node of an operation on tensors.
    pub fn operation(&mut self, operation: super::Operation, arguments: Vec<Ref>) -> Ref {
        let free = arguments.iter().flat_map(Ref::variables).sorted().dedup().collect_vec();
        let equivalent = self.equivalent_orders(operation);
        let signature = |variable: Var| {
            let places = |argument| self.places(argument, |arg| arg == variable.into()).sorted().collect_vec();
            arguments.iter().filter(|_| equivalent.is_empty()).map(places).collect_vec()
        };
        let spell = |graph: &Self, order: &[Var], formals: &[Index]| {
            let renamed = arguments.iter().map(|argument| argument.renamed(Index::replacing(order, formals)));
            let own = renamed.map(|argument| graph.normal_ref(argument)).collect_vec();
            let others = equivalent.iter().map(|places| places.iter().map(|&place| own[place].clone()).collect_vec());
            others.min().filter(|least| *least < own).unwrap_or(own)
        };
        self.insert_least(orders(&free, signature), spell, |arguments| Node::Apply(operation, arguments))
    }
}

#[cfg(test)]
mod tests {
    use crate::tensor::{
        Leaf,
        testing::{graph, tensor},
    };

    #[test]
    fn the_names_of_dummies_make_no_difference() {
        let (mut graph, [i, j, k]) = graph();
        let [first, second] = [(j, k), (k, j)].map(|(inner, outer)| {
            let factors =
                [tensor(&mut graph, Leaf::State(0), &[i, inner]), tensor(&mut graph, Leaf::State(1), &[inner, outer])];
            let product = graph.product(factors).unwrap();
            graph.sum_over(&[j, k], &product)
        });
        assert!(!first.is_zero() && graph.sum([first, second.negated()]).is_zero());
    }

    #[test]
    fn a_delta_removes_its_sum() {
        let (mut graph, [i, j, _]) = graph();
        let factors = [graph.kron(i.into(), j.into()), tensor(&mut graph, Leaf::State(0), &[j])];
        let product = graph.product(factors).unwrap();
        assert_eq!(graph.sum_over(&[j], &product), tensor(&mut graph, Leaf::State(0), &[i]));
    }

    #[test]
    fn a_gram_matrix_is_symmetric_and_a_square_is_not() {
        let (mut graph, [i, j, k]) = graph();
        let symmetries = [[k, j], [j, k]].map(|indices| {
            let factors = [tensor(&mut graph, Leaf::State(0), &[i, j]), tensor(&mut graph, Leaf::State(0), &indices)];
            let product = graph.product(factors).unwrap();
            let sum = graph.sum_over(&[j], &product);
            let node = graph.intern(&sum).node;
            graph.tensor(node).symmetry.clone()
        });
        assert_eq!(symmetries, [vec![vec![1, 0]], vec![]]);
    }
}
