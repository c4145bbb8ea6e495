//! A series as an expression again, grouped as one would write it.

use itertools::Itertools;
use macrodyn_program::Function;
use num_traits::{One, Signed, Zero};

use super::{
    Derivation,
    indices::is_fresh,
    series::{Atom, Series, Term},
};
use crate::{
    language::tree::{Expr, Form, Kind, Subscript},
    rational::{Rational, integer},
};

/// Each part, and whether it is subtracted or divides.
type Parts = Vec<(bool, Expr)>;

impl Derivation<'_> {
    pub(super) fn scalar(&self, form: Form) -> Expr {
        Expr::scalar(form, self.span)
    }

    fn spelt_sum(&self, mut terms: Parts, kind: Kind) -> Expr {
        if let Some(positive) = terms.iter().position(|(subtract, _)| !subtract) {
            terms[..=positive].rotate_right(1);
        }
        match terms[..] {
            [] => self.scalar(Form::Number(integer(0))),
            [(false, _)] => terms.remove(0).1,
            _ => Expr::new(Form::Sum(terms), kind, self.span),
        }
    }

    fn spelt_product(&self, mut factors: Parts, kind: Kind) -> Expr {
        match factors.iter().position(|(divides, _)| !divides) {
            Some(first) => factors[..=first].rotate_right(1),
            None => factors.insert(0, (false, self.scalar(Form::Number(integer(1))))),
        }
        if factors.len() == 1 { factors.remove(0).1 } else { Expr::new(Form::Product(factors), kind, self.span) }
    }

    pub(super) fn spelt_chain(&self, chain: &[Expr], kind: Kind) -> Expr {
        match (chain, kind) {
            ([], Kind::Operator) => Expr::new(Form::Identity, kind, self.span),
            _ => self.spelt_product(chain.iter().map(|link| (false, link.clone())).collect(), kind),
        }
    }

    fn spelt_power(&self, base: &Expr, power: &Rational) -> (bool, Expr) {
        let size = power.abs();
        let form = match () {
            () if size.is_one() => return (power.is_negative(), base.clone()),
            () if (&size * integer(2)).is_one() => Form::Function(Function::Sqrt, vec![base.clone()]),
            () => Form::Power(base.clone().into(), self.scalar(Form::Number(size)).into()),
        };
        (power.is_negative(), self.scalar(form))
    }

    /// The factors of a term. Those such as u² / √(u² + v²), which tend to zero with u, become one that is zero there.
    fn with_limit_at_rest(&self, term: &Term) -> Vec<(Atom, Rational)> {
        let mut factors = term.factors.clone();
        let is_root = |(_, power): &&(Atom, Rational)| power.is_negative() && !power.is_integer();
        for root @ (atom, power) in term.factors.iter().filter(is_root) {
            let Some((radicand, squared)) = atom.expr().and_then(|own| Some((own, squared_in(own)?))) else { continue };
            let is_squared = |own: &(Atom, Rational)| own.0.expr().is_some_and(|own| squared.contains(&own));
            let small = factors.iter().filter(|own| is_squared(own)).cloned().collect_vec();
            let degree = small.iter().map(|own| &own.1).sum::<Rational>() + power * integer(2);
            if !degree.is_positive() || small.iter().any(|own| own.1 < integer(1)) {
                continue;
            }
            factors.retain(|own| own != root && !is_squared(own));
            let mut small = small.iter().filter_map(|own| Some((own.0.expr()?, own.1.clone()))).collect_vec();
            small[0].1 -= integer(1);
            let rest = small.iter().filter(|own| !own.1.is_zero()).map(|own| self.spelt_power(own.0, &own.1));
            let rest = self.spelt_product(rest.chain([self.spelt_power(radicand, power)]).collect(), Kind::Scalar);
            let product = self.scalar(Form::Function(Function::Times, vec![small[0].0.clone(), rest]));
            factors.push((Atom::Value(product), integer(1)));
        }
        factors
    }

    /// A term but for its sign: the factors that others may share with it, and the remaining ones.
    fn spelt_factors(&self, term: &Term, kind: Kind) -> [Parts; 2] {
        let (mut shared, mut outside, mut inside, mut gates) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        if !term.coefficient.abs().is_one() {
            shared.push((false, self.scalar(Form::Number(term.coefficient.abs()))));
        }
        let is_summed = |expr: &Expr| expr.free_indices().iter().any(|index| term.dummies.contains(index));
        let is_gated = term.factors.iter().any(|(atom, _)| matches!(atom, Atom::Gate(..)));
        for (atom, power) in &self.with_limit_at_rest(term) {
            match atom {
                Atom::Value(base) if is_gated || is_summed(base) => inside.push(self.spelt_power(base, power)),
                Atom::Value(base) if matches!(base.form, Form::Average(_)) || !base.free_indices().is_empty() => {
                    outside.push(self.spelt_power(base, power));
                }
                Atom::Value(base) => shared.push(self.spelt_power(base, power)),
                Atom::Gate(condition, true) => gates.push(condition.clone()),
                Atom::Gate(condition, false) => {
                    gates.push(Expr::new(Form::Not(condition.clone().into()), Kind::Condition, self.span));
                }
                Atom::Rest => unreachable!("only known terms are spelt"),
            }
        }
        if !term.order.is_zero() {
            shared.push(self.spelt_power(&self.scalar(Form::Dimension), &term.order));
        }
        if term.chain.is_empty() && kind == Kind::Operator {
            inside.push((false, self.spelt_chain(&[], kind)));
        }
        inside.extend(term.chain.iter().map(|link| (false, link.clone())));
        if is_gated {
            let condition = if gates.len() == 1 {
                gates.remove(0)
            } else {
                Expr::new(Form::All(gates), Kind::Condition, self.span)
            };
            let branches = [condition, self.spelt_product(inside, kind), self.spelt_sum(Vec::new(), kind)];
            inside = vec![(false, Expr::new(Form::If(branches.into()), kind, self.span))];
        }
        if !term.dummies.is_empty() {
            let sum = Form::SumOver(term.dummies.clone(), self.spelt_product(inside, kind).into());
            inside = vec![(false, Expr::new(sum, kind, self.span))];
        }
        [shared, [outside, inside].concat()]
    }

    pub(super) fn spelt_term(&self, term: &Term, kind: Kind) -> Expr {
        self.spelt(&term.clone().into(), kind)
    }

    /// Terms with the same parameters share one bracket, and their averages one `avg`.
    pub(super) fn spelt(&self, series: &Series, kind: Kind) -> Expr {
        let mut groups: Vec<(Parts, Vec<(bool, Parts)>)> = Vec::new();
        for term in &series.terms {
            let ([shared, own], subtract) = (self.spelt_factors(term, kind), term.coefficient.is_negative());
            let is_average = |own: &Parts| matches!(&own[..], [(false, Expr { form: Form::Average(_), .. })]);
            let fits = |(other, members): &&mut (Parts, Vec<(bool, Parts)>)| {
                let is_worthwhile = is_average(&own) || shared.iter().any(|(_, factor)| factor.constant().is_none());
                other.len() == shared.len()
                    && shared.iter().all(|factor| other.contains(factor))
                    && is_average(&members[0].1) == is_average(&own)
                    && is_worthwhile
            };
            match groups.iter_mut().find(fits) {
                Some((_, members)) => members.push((subtract, own)),
                None => groups.push((shared, vec![(subtract, own)])),
            }
        }
        let group = |(shared, mut members): (Parts, Vec<(bool, Parts)>)| {
            let subtract = members.iter().all(|member| member.0);
            let own = if members.len() == 1 {
                members.remove(0).1
            } else {
                let terms = members.into_iter().map(|(sign, own)| (sign != subtract, self.spelt_product(own, kind)));
                vec![(false, self.bracket(terms.collect(), kind))]
            };
            (subtract, self.spelt_product([shared, own].concat(), kind))
        };
        self.spelt_sum(groups.into_iter().map(group).collect(), kind)
    }

    /// A sum. Of averages it is one average, and of sums over the same sizes one sum.
    fn bracket(&self, terms: Parts, kind: Kind) -> Expr {
        let first = terms[0].1.form.clone();
        let inside = |(subtract, term): &(bool, Expr)| match (&first, &term.form) {
            (Form::Average(_), Form::Average(inner)) => Some((*subtract, (**inner).clone())),
            (Form::SumOver(shared, _), Form::SumOver(own, inner)) => {
                let [wanted, given] = [shared, own].map(|indices| indices.iter().map(|&index| self.size_of(index)));
                let renaming = own.iter().copied().zip(Subscript::all(shared)).collect();
                wanted.eq(given).then(|| (*subtract, self.renamed(inner, &renaming)))
            }
            _ => None,
        };
        match (terms.iter().map(inside).collect(), &first) {
            (Some(inner), Form::SumOver(shared, _)) if terms.iter().all(|(_, term)| is_summed_over_dummies(term)) => {
                Expr::new(Form::SumOver(shared.clone(), self.bracket(inner, kind).into()), kind, self.span)
            }
            (Some(inner), Form::Average(_)) => {
                Expr::new(Form::Average(self.spelt_sum(inner, kind).into()), kind, self.span)
            }
            _ => self.spelt_sum(terms, kind),
        }
    }

    /// The terms of a series, each by itself.
    pub(super) fn spelt_terms(&self, series: &Series, kind: Kind) -> Expr {
        let term = |term: &Term| {
            (term.coefficient.is_negative(), self.spelt_product(self.spelt_factors(term, kind).concat(), kind))
        };
        Expr::new(Form::Sum(series.terms.iter().map(term).collect_vec()), kind, self.span)
    }
}

/// The values whose squares it is the sum of, if it is one.
fn squared_in(sum: &Expr) -> Option<Vec<&Expr>> {
    match &sum.form {
        Form::Power(base, exponent) if exponent.constant() == Some(2.0) => Some(vec![base]),
        Form::Product(factors) => match &factors[..] {
            [(false, left), (false, right)] if left == right => Some(vec![left]),
            [(false, weight), (false, square)] if weight.constant() > Some(0.0) => squared_in(square),
            _ => None,
        },
        Form::Sum(terms) if terms.iter().all(|term| !term.0) => {
            terms.iter().map(|term| squared_in(&term.1)).collect::<Option<Vec<_>>>().map(|all| all.concat())
        }
        _ => None,
    }
}

/// Whether a sum is over the dummies of a term, which nothing inside it binds again.
fn is_summed_over_dummies(sum: &Expr) -> bool {
    matches!(&sum.form, Form::SumOver(indices, _) if indices.iter().copied().all(is_fresh))
}
