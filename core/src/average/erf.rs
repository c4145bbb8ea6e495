//! The closing rule for g(u) = erf(u/√2).
//!
//! g′(f) is a Gaussian in f. Taken into the measure, it multiplies the average by
//! √(2/π) / √(1 + c_ff) and *tilts* the covariance to c_ab − u_a u_b, with
//! u_a = c_af / √(1 + c_ff). Higher derivatives are g′ times a Hermite polynomial, whose fields
//! go by Stein's lemma in the tilted measure. What remains is 1, zero by parity, or
//! ⟨g(a) g(b)⟩ = (2/π) asin(c_ab / √((1 + c_aa)(1 + c_bb))).

use itertools::Itertools;
use macrodyn_program::Function;

use crate::{
    language::Span,
    lower::{Lowered, Lowering, too_large},
    rational::{Rational, integer},
    tensor::{Factor, Leaf, NodeId, Operation, Poly, Ref, Term},
};

/// The average of Π g′(`tilting`) Π `bare` Π g(`plain`).
#[derive(Clone)]
struct Moment {
    activation: usize,
    tilting: Vec<Ref>,
    bare: Vec<Ref>,
    plain: Vec<Ref>,
}

/// The powers of u, with their coefficients, in g⁽ⁿ⁾(u) / g′(u) = (−1)ⁿ⁻¹ He_{n−1}(u).
fn hermite(order: usize) -> Vec<(usize, Rational)> {
    let degree = order as i64 - 1;
    let mut coefficient = integer(if degree % 2 == 0 { 1 } else { -1 });
    let term = |pairs: i64| {
        let power = degree - 2 * pairs;
        let own = coefficient.clone();
        coefficient *= Rational::new((-power * (power - 1)).into(), (2 * pairs + 2).into());
        (power as usize, own)
    };
    (0..=degree / 2).map(term).collect()
}

impl Lowering<'_> {
    /// The average of `term`, a product of activations that is the definition of `product`.
    pub(crate) fn close_erf(&mut self, product: NodeId, term: &Term, span: Span) -> Lowered<Poly> {
        let factors = self.activations_in(term);
        // g and its even derivatives are odd functions.
        if factors.iter().filter(|(_, order, _)| order % 2 == 0).count() % 2 == 1 {
            return Ok(Poly::default());
        }
        let (plain, tilting): (Vec<_>, Vec<_>) = factors.iter().partition(|(_, order, _)| *order == 0);
        let fields = |factors: &[&(usize, usize, Ref)]| factors.iter().map(|factor| factor.2.clone()).collect_vec();
        let moment =
            Moment { activation: factors[0].0, tilting: fields(&tilting), bare: Vec::new(), plain: fields(&plain) };

        let (outside, inside) = if tilting.iter().any(|(_, order, _)| *order > 1) {
            let mut parts = Vec::new();
            for choice in tilting.iter().map(|(_, order, _)| hermite(*order)).multi_cartesian_product() {
                let powers = choice.iter().zip(&moment.tilting);
                let bare = powers.flat_map(|((power, _), field)| vec![field.clone(); *power]).collect();
                let coefficient = choice.into_iter().map(|(_, coefficient)| coefficient).product();
                parts.push(self.moment(Moment { bare, ..moment.clone() }, span)?.scaled(&coefficient));
            }
            (Poly::integer(1), self.graph.sum(parts))
        } else {
            match &moment.plain[..] {
                [] => {
                    let norms: Vec<_> = (0..tilting.len())
                        .map(|at| self.norm(&moment.tilting[..at], &moment.tilting[at], span))
                        .try_collect()?;
                    (self.root_two_over_pi(tilting.len()), self.graph.product(norms))
                }
                [first, second] => {
                    let weight = self.moment(Moment { plain: Vec::new(), ..moment.clone() }, span)?;
                    let constant = self.root_two_over_pi(2);
                    (self.graph.multiply(&constant, &weight), self.arcsine(&moment.tilting, first, second, span)?)
                }
                _ => {
                    return Err(self.no_closed_form(
                        term,
                        span,
                        "four or more erf factors without a derivative have none",
                    ));
                }
            }
        };
        let inside = self.seal_average(product, &inside);
        Ok(self.graph.multiply(&outside, &inside))
    }

    fn moment(&mut self, mut moment: Moment, span: Span) -> Lowered<Poly> {
        if self.graph.exhausted() {
            return Err(too_large(span));
        }
        let Some(field) = moment.bare.pop() else {
            let orders = moment
                .tilting
                .into_iter()
                .map(|field| (1, field))
                .chain(moment.plain.into_iter().map(|field| (0, field)));
            let activation = moment.activation;
            let factor = |(order, field)| {
                Factor::from(self.graph.operation(Operation::Activation { activation, order }, vec![field]))
            };
            let product = Term::product(orders.map(factor).collect());
            return self.average(&product.into(), span);
        };
        let mut pairings = Vec::new();
        for (count, (position, other)) in
            moment.bare.iter().enumerate().dedup_by_with_count(|left, right| left.1 == right.1)
        {
            let mut rest = moment.clone();
            rest.bare.remove(position);
            pairings.push((count, other, rest));
        }
        for (count, (position, other)) in
            moment.plain.iter().enumerate().dedup_by_with_count(|left, right| left.1 == right.1)
        {
            let mut rest = moment.clone();
            rest.tilting.push(rest.plain.remove(position));
            pairings.push((count, other, rest));
        }
        let mut parts = Vec::new();
        for (count, other, rest) in pairings {
            let (covariance, rest) = (self.tilted(&moment.tilting, &field, other, span)?, self.moment(rest, span)?);
            parts.push(self.graph.multiply(&covariance, &rest).scaled(&integer(count as i64)));
        }
        Ok(self.graph.sum(parts))
    }

    /// The covariance of two fields in the measure that `tilting` has tilted.
    fn tilted(&mut self, tilting: &[Ref], left: &Ref, right: &Ref, span: Span) -> Lowered<Poly> {
        if let Some((last, earlier)) = tilting.split_last().filter(|(last, _)| [left, right].contains(last)) {
            // c_fb − c_ff c_fb / (1 + c_ff), without the cancellation.
            let (covariance, norm) = (self.tilted(earlier, left, right, span)?, self.norm(earlier, last, span)?);
            return Ok(self.graph.product([covariance, norm.clone(), norm]));
        }
        let covariance = self.covariance(left, right, span)?;
        let mut parts = vec![self.graph.seal(&covariance).into()];
        for count in 1..=tilting.len() {
            let tilts = [self.tilt(&tilting[..count], left, span)?, self.tilt(&tilting[..count], right, span)?];
            parts.push(self.graph.product(tilts.map(Poly::from)).negated());
        }
        Ok(self.graph.sum(parts))
    }

    /// u_a for the last of `tilting`, as a shared tensor.
    fn tilt(&mut self, tilting: &[Ref], field: &Ref, span: Span) -> Lowered<Ref> {
        let key = (tilting.to_vec(), field.clone());
        if !self.tilts.contains_key(&key) {
            let (last, earlier) = tilting.split_last().expect("a tilt has a field");
            let factors = [self.tilted(earlier, field, last, span)?, self.norm(earlier, last, span)?];
            let tilt = self.graph.product(factors);
            let tilt = self.graph.seal(&tilt);
            self.tilts.insert(key.clone(), tilt);
        }
        Ok(self.tilts[&key].clone())
    }

    /// 1 / √(1 + c_ff).
    fn norm(&mut self, tilting: &[Ref], field: &Ref, span: Span) -> Lowered<Poly> {
        let variance = self.tilted(tilting, field, field, span)?;
        let radicand = self.graph.sum([Poly::integer(1), variance]);
        Ok(self.graph.function(Function::InverseSqrt, &[radicand]))
    }

    fn arcsine(&mut self, tilting: &[Ref], first: &Ref, second: &Ref, span: Span) -> Lowered<Poly> {
        let covariance = self.tilted(tilting, first, second, span)?;
        let factors = [covariance, self.norm(tilting, first, span)?, self.norm(tilting, second, span)?];
        let correlation = self.graph.product(factors);
        Ok(self.graph.function(Function::Asin, &[correlation]))
    }

    /// √(2/π) to a power.
    fn root_two_over_pi(&mut self, power: usize) -> Poly {
        let pi = self.graph.scalar(Leaf::Pi);
        let ratio = self.graph.power(&pi, -1).scaled(&integer(2));
        let mut factors = vec![self.graph.power(&ratio, power as i32 / 2)];
        if power % 2 == 1 {
            factors.push(self.graph.function(Function::Sqrt, &[ratio]));
        }
        self.graph.product(factors)
    }

    /// g or one of its derivatives at a value that is not random.
    pub(crate) fn erf_of_number(&mut self, order: usize, argument: &Poly) -> Poly {
        if order == 0 {
            let scale = self.graph.function(Function::InverseSqrt, &[Poly::integer(2)]);
            let scaled = self.graph.multiply(argument, &scale);
            return self.graph.function(Function::Erf, &[scaled]);
        }
        let exponent = self.graph.power(argument, 2).scaled(&Rational::new((-1).into(), 2.into()));
        let terms = hermite(order)
            .into_iter()
            .map(|(power, coefficient)| self.graph.power(argument, power as i32).scaled(&coefficient));
        let terms = terms.collect_vec();
        let factors =
            [self.root_two_over_pi(1), self.graph.function(Function::Exp, &[exponent]), self.graph.sum(terms)];
        self.graph.product(factors)
    }
}
