//! Simpler forms of a term: without its sums over one site, and by the cases of a binary value inside a function.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_integral::QUADRATURE_FIELDS;
use macrodyn_program::Function;

use crate::{
    average::{Averaging, units::UNITS},
    fault::Fallible,
    rational::integer,
    stack::deep,
    tensor::{Depends, Factor, Index, Node, Operation, Poly, Ref, Term, Var},
};

/// The most Bernoulli noises that are split into their cases. More are sampled with the fields.
const NOISES: usize = 5;

/// What has been put in the place of each tensor.
type Substitution = HashMap<Ref, Ref>;

impl Averaging<'_> {
    /// `None` if it has no simpler form.
    pub(super) fn by_cases(&mut self, term: &Term) -> Fallible<Option<Poly>> {
        let is_single = |own: &Var| self.graph.extents[own.size] == 1;
        let sums = self.graph.reachable_with(&Poly::from(term.clone()).nodes(), Depends::RANDOM).into_iter().flat_map(
            |node| match self.graph.node(node) {
                Node::Sum(terms) => terms.iter().flat_map(Term::dummy_variables).collect(),
                _ => Vec::new(),
            },
        );
        let sums = sums.collect_vec();
        if !sums.is_empty() && sums.iter().all(is_single) {
            let fixed = term.renamed(|own| if is_single(&own) { Index::Fixed(0) } else { own.into() });
            return self.substituted_term(&fixed, &mut Substitution::new()).map(Some);
        }
        let functions =
            term.factors.iter().filter(|own| !self.is_bare(own)).map(|own| own.tensor.clone()).collect_vec();
        let noises =
            self.random_parts(functions, |own, tensor| own.ensemble.as_bernoulli(own.graph, tensor).is_some())?;
        if (1..=NOISES).contains(&noises.len()) {
            let weights = [self.graph.not(&noises[0].clone().into()), noises[0].clone().into()];
            let cases = self.cases(term, &noises[0])?;
            return self.weighted(weights, cases).map(Some);
        }
        // Signs inside a function, as in f(x sign y) or in a vote, are split only if that leaves functions of one field.
        let mut joint = Vec::new();
        for factor in &term.factors {
            if self.directions(std::slice::from_ref(factor))?.len() > 1 {
                joint.push(factor.tensor.clone());
            }
        }
        let is_sign = |own: &mut Self, tensor: &Ref| {
            matches!(
                own.graph.node(tensor.node),
                Node::Apply(Operation::Function(Function::Less | Function::LessOrEqual), _)
            ) && own.directions(&[tensor.clone().into()]).is_ok_and(|fields| fields.len() <= 1)
        };
        let signs = self.random_parts(joint, is_sign)?.into_iter().collect_vec();
        for group in signs.chunks(1).chain((2..=QUADRATURE_FIELDS).contains(&signs.len()).then_some(&signs[..])) {
            if self.is_separated_by(term, group)? {
                let ([zero, one], cases) = ([0, 1].map(Poly::integer), self.cases(term, &group[0])?);
                let mut gate =
                    |[then, otherwise]: [&Poly; 2]| self.graph.gated(&group[0].clone().into(), then, otherwise);
                let weights = [gate([&zero, &one])?, gate([&one, &zero])?];
                return self.weighted(weights, cases).map(Some);
            }
        }
        Ok(None)
    }

    /// Whether each case of some binary values leaves functions of one field.
    fn is_separated_by(&mut self, term: &Term, binaries: &[Ref]) -> Fallible<bool> {
        let values = [0, 1].map(|value| self.graph.intern(&Poly::integer(value)));
        for choice in
            binaries.iter().map(|own| values.clone().map(|value| (own.clone(), value))).multi_cartesian_product()
        {
            let case = self.substituted_term(term, &mut choice.into_iter().collect())?;
            for factor in case.terms.iter().flat_map(|term| &term.factors) {
                if self.directions(std::slice::from_ref(factor))?.len() > 1 {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The term where a binary value is 0, and where it is 1.
    fn cases(&mut self, term: &Term, binary: &Ref) -> Fallible<[Poly; 2]> {
        let mut case = |value: i64| {
            let value = self.graph.intern(&Poly::integer(value));
            self.substituted_term(term, &mut Substitution::from([(binary.clone(), value)]))
        };
        Ok([case(0)?, case(1)?])
    }

    fn weighted(&mut self, weights: [Poly; 2], cases: [Poly; 2]) -> Fallible<Poly> {
        let parts = [self.graph.distribute(&weights[0], &cases[0])?, self.graph.distribute(&weights[1], &cases[1])?];
        Ok(self.graph.sum(parts))
    }

    fn substituted_term(&mut self, term: &Term, known: &mut Substitution) -> Fallible<Poly> {
        let mut product = Poly::number(term.coefficient.clone());
        for Factor { tensor, power } in &term.factors {
            let tensor = deep(|| self.substituted(tensor, known))?;
            // A lone term is opened, so that its fixed factors and its fields are in sight.
            let opened = Some(self.graph.expand(&tensor))
                .filter(|own| own.terms.len() <= 1 && self.graph.is_random(&tensor) && *power > 0);
            let factor = match opened {
                Some(opened) if *power > 1 => self.graph.power(&opened, *power)?,
                Some(opened) => opened,
                None => Term::product(vec![Factor { tensor, power: *power }]).into(),
            };
            product = self.graph.distribute(&product, &factor)?;
        }
        Ok(product)
    }

    /// A tensor with its random sums written out, and with what is known put in.
    fn substituted(&mut self, tensor: &Ref, known: &mut Substitution) -> Fallible<Ref> {
        let tensor = self.graph.through_views(tensor);
        if let Some(value) = known.get(&tensor).or(Some(&tensor).filter(|own| !self.graph.is_random(own))) {
            return Ok(value.clone());
        }
        let value = match self.graph.node(tensor.node).clone() {
            Node::Sum(_) => {
                let terms = self.graph.unrolled_terms(&tensor).map_err(|cause| self.unrecorded(cause.into()))?;
                let terms: Vec<_> = terms.iter().map(|term| self.substituted_term(term, known)).try_collect()?;
                let sum = self.graph.sum(terms);
                self.graph.intern(&sum)
            }
            Node::Apply(operation, arguments) => {
                let arguments = arguments
                    .iter()
                    .map(|own| deep(|| self.substituted(&own.at(&tensor.args), known)))
                    .try_collect()?;
                self.applied(operation, arguments)?
            }
            _ => tensor.clone(),
        };
        known.insert(tensor, value.clone());
        Ok(value)
    }

    /// An operation on arguments that may no longer be random.
    pub(in crate::average) fn applied(&mut self, operation: Operation, mut arguments: Vec<Ref>) -> Fallible<Ref> {
        let (first, is_fixed) =
            (self.graph.number(arguments[0].node), !arguments.iter().any(|own| self.graph.is_random(own)));
        let value = match operation {
            Operation::Gate if first.is_some() => return Ok(arguments.remove(0)),
            Operation::Function(Function::Select) if first.is_some() => {
                return Ok(arguments.remove(if first == Some(integer(1)) { 1 } else { 2 }));
            }
            Operation::Unit { unit, order } if is_fixed => {
                UNITS[unit].at(self.graph, order, &arguments.remove(0).into(), self.ensemble.span)?
            }
            Operation::Integrand(number) if is_fixed => {
                self.graph.written_out(&self.graph.integral_of(number).clone(), &arguments)?
            }
            Operation::Unit { unit, order } => {
                return Ok(self.memo.unit(self.graph, &self.ensemble, (unit, order), arguments.remove(0)));
            }
            _ => return Ok(self.graph.operation(operation, arguments)),
        };
        Ok(self.graph.intern(&value))
    }
}
