//! One spelling for each term and each tensor, so that equal things are found equal.
//!
//! Indices are labelled in every order that their use cannot tell apart, and the least result
//! is kept. The orders that tie with it are the tensor's symmetries.

use itertools::Itertools;
use num_traits::{One, Zero};

use super::{
    Factor, Graph, Index, Leaf, Node, Permutation, Poly, Ref, Tensor, Term, Var,
    algebra::{EXACT_BITS, bits},
};
use crate::{Rational, limits};

/// Past this many orders only the first is tried, which loses sharing and nothing else.
const ORDERS: usize = 120;
/// A sum of fractions grows with each one, and so does the work. Past so many additions to a long number, like terms stay apart.
const LONG_SUMS: usize = 100;
const SHORT_BITS: u64 = 256;

/// The orders of `variables` that sort them by `signature`.
fn orders<S: Ord>(variables: &[Var], signature: impl Fn(Var) -> S) -> Vec<Vec<Var>> {
    if variables.len() < 2 {
        return vec![variables.to_vec()];
    }
    let signed =
        variables.iter().map(|&variable| ((variable.size, signature(variable)), variable)).sorted().collect_vec();
    let classes = signed.chunk_by(|left, right| left.0 == right.0);
    let classes = classes.map(|class| class.iter().map(|(_, variable)| *variable).collect_vec()).collect_vec();
    if classes.iter().flat_map(|class| 1..=class.len()).fold(1, usize::saturating_mul) > ORDERS {
        return vec![classes.concat()];
    }
    let choices = classes.iter().map(|class| class.iter().copied().permutations(class.len()));
    choices.multi_cartesian_product().map(|choice| choice.concat()).collect()
}

impl Graph {
    /// The least of the references that the tensor's symmetries make equal.
    pub fn normal_ref(&self, mut tensor: Ref) -> Ref {
        let symmetry = &self.tensor(tensor.node).symmetry;
        let images = symmetry.iter().map(|permutation| permutation.iter().map(|&from| tensor.args[from]).collect_vec());
        if let Some(least) = images.min().filter(|least| *least < tensor.args) {
            tensor.args = least;
        }
        tensor
    }

    /// Whether a factor is a delta between indices of one size. Other deltas are plain tensors.
    pub fn is_kron(&self, factor: &Factor) -> bool {
        let tensor = self.tensor(factor.tensor.node);
        matches!(tensor.node, Node::Leaf(Leaf::Kron)) && tensor.shape[0] == tensor.shape[1]
    }

    /// Where a variable stands in a reference, as far as the tensor's symmetries allow to say.
    fn places(&self, tensor: &Ref, is_wanted: impl Fn(Index) -> bool) -> impl Iterator<Item = (usize, usize)> {
        let symmetry = &self.tensor(tensor.node).symmetry;
        let orbit =
            |position: usize| symmetry.iter().map(|permutation| permutation[position]).fold(position, usize::min);
        tensor.args.iter().positions(move |&arg| is_wanted(arg)).map(move |position| (tensor.node.0, orbit(position)))
    }

    /// How a term uses a variable, whatever the variables are called.
    fn usage(&self, term: &Term, variable: Var) -> Vec<((usize, usize), i32)> {
        let (krons, others): (Vec<_>, Vec<_>) = term.factors.iter().partition(|factor| self.is_kron(factor));
        // The other factors hold only the least of the indices that deltas tie together.
        let tied = krons.iter().find(|kron| kron.mentions(variable)).map(|kron| kron.tensor.args[0]);
        let places = |factor: &Factor| {
            let places = self.places(&factor.tensor, |arg| arg == tied.unwrap_or(variable.into()));
            places.map(|place| (place, factor.power)).collect_vec()
        };
        others.into_iter().flat_map(places).chain(tied.map(|_| ((0, 0), 0))).sorted().collect()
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

    fn sorted_factors(&self, factors: &[Factor], rename: impl Fn(Var) -> Index) -> Vec<Factor> {
        let renamed = |factor: &Factor| Factor { tensor: self.normal_ref(factor.tensor.renamed(&rename)), ..*factor };
        let merged = factors.iter().map(renamed).sorted().coalesce(|left, right| {
            match left.power.checked_add(right.power).filter(|_| left.tensor == right.tensor) {
                Some(power) => Ok(Factor { power, ..left }),
                None => Err((left, right)),
            }
        });
        let idempotent = |factor: Factor| if self.is_gate(&factor) { factor.tensor.into() } else { factor };
        merged.filter(|factor| factor.power != 0).map(idempotent).collect()
    }

    /// The product's factors with `dummies` labelled canonically, and the order that does it.
    pub(super) fn labelled(&self, product: &Term, dummies: &[Var]) -> (Vec<Factor>, Vec<Var>) {
        let label = |order: Vec<Var>| {
            let labels = order.iter().enumerate().map(|(at, dummy)| Var::dummy(at, dummy.size).into()).collect_vec();
            (self.sorted_factors(&product.factors, Index::replacing(&order, &labels)), order)
        };
        orders(dummies, |dummy| self.usage(product, dummy)).into_iter().map(label).min().expect("there is an order")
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
        term.factors = self.sorted_factors(&term.factors, Index::Var);
        // A sum whose term lacks the index yields the size of the range.
        for unused in
            dummies.extract_if(.., |dummy| !term.factors.iter().any(|factor| factor.mentions(*dummy))).collect_vec()
        {
            term.factors.push(self.size(unused.size).into());
        }
        let (factors, order) = self.labelled(&term, &dummies);
        Some(Term { factors, dummies: order.iter().map(|dummy| dummy.size).collect(), coefficient: term.coefficient })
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
        let mut merged = terms.into_iter().filter_map(|term| self.normal_term(term)).sorted().collect_vec();
        let mut long_sums = 0;
        merged.dedup_by(|later, first| {
            if (&later.factors, &later.dummies) != (&first.factors, &first.dummies) {
                return false;
            }
            let is_long = bits(&first.coefficient) > SHORT_BITS;
            long_sums += usize::from(is_long);
            let merges = !is_long || long_sums <= LONG_SUMS && bits(&first.coefficient) <= EXACT_BITS;
            if merges {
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
        if self.exhausted() { Poly::default() } else { Poly { terms: self.normal_terms(terms) } }
    }

    /// Whether exchanging two of its dummies leaves a term as it is.
    pub fn symmetric_in(&self, term: &Term, first: Var, second: Var) -> bool {
        let (from, to) = ([first, second], [second.into(), first.into()]);
        let exchanged = self.sorted_factors(&term.factors, Index::replacing(&from, &to));
        first.size == second.size && exchanged == self.sorted_factors(&term.factors, Index::Var)
    }

    /// Interns the least of the spellings that `spell` gives for the orders of the free indices.
    fn intern_least<T: Ord>(
        &mut self,
        orders: Vec<Vec<Var>>,
        spell: impl Fn(&Self, &[Var], &[Index]) -> T,
        node: impl FnOnce(T) -> Node,
    ) -> Ref {
        let shape = orders[0].iter().map(|variable| variable.size).collect_vec();
        if shape.len() > limits::RANK {
            self.exhaust();
        }
        let formals = Index::all(&Var::formals(&shape));
        let spelt = orders.into_iter().map(|order| (spell(self, &order, &formals), order));
        let mut least = spelt.min_set_by(|left, right| left.0.cmp(&right.0)).into_iter();
        let (spelling, order) = least.next().expect("there is an order");
        let permutation = |(_, tied): (T, Vec<Var>)| -> Permutation {
            tied.iter().map(|variable| order.iter().position(|own| own == variable).expect("the same set")).collect()
        };
        let symmetry = least.map(permutation).sorted().collect();
        let node = self.intern(Tensor { node: node(spelling), shape, symmetry });
        self.normal_ref(Ref::new(node, &order))
    }

    /// Makes a node of a poly that has no gates.
    pub(super) fn intern_sum(&mut self, poly: Poly) -> Ref {
        if let [Term { factors, dummies, coefficient }] = &poly.terms[..]
            && let [Factor { tensor, power: 1 }] = &factors[..]
            && dummies.is_empty()
            && coefficient.is_one()
        {
            return self.normal_ref(tensor.clone());
        }
        let signature = |variable| poly.terms.iter().map(|term| self.usage(term, variable)).sorted().collect_vec();
        let orders = orders(&poly.free_variables(), signature);
        self.charge(orders.len() * poly.terms.len());
        let spell = |graph: &Self, order: &[Var], formals: &[Index]| {
            graph.normal_terms(poly.terms.iter().map(|term| term.renamed(Index::replacing(order, formals))))
        };
        self.intern_least(orders, spell, Node::Sum)
    }

    /// Makes a node of an operation on tensors.
    pub fn operation(&mut self, operation: super::Operation, arguments: Vec<Ref>) -> Ref {
        let free = arguments.iter().flat_map(Ref::variables).sorted().dedup().collect_vec();
        let signature = |variable: Var| {
            let places = |argument| self.places(argument, |arg| arg == variable.into()).sorted().collect_vec();
            arguments.iter().map(places).collect_vec()
        };
        let spell = |graph: &Self, order: &[Var], formals: &[Index]| {
            let renamed = arguments.iter().map(|argument| argument.renamed(Index::replacing(order, formals)));
            renamed.map(|argument| graph.normal_ref(argument)).collect_vec()
        };
        self.intern_least(orders(&free, signature), spell, |arguments| Node::Apply(operation, arguments))
    }
}
