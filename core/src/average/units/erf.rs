//! The unit g(u) = erf(u/√2).
//!
//! g′(f) is a Gaussian in f. Taken into the measure, it multiplies the average by
//! √(2/π) / √(1 + c_ff) and *tilts* the covariance to c_ab − u_a u_b, with
//! u_a = c_af / √(1 + c_ff). Higher derivatives are g′ times a Hermite polynomial, whose fields
//! go by Stein's lemma in the tilted measure. What remains is 1, zero by parity, or
//! ⟨g(a) g(b)⟩ = (2/π) asin(c_ab / √((1 + c_aa)(1 + c_bb))).
//!
//! With biases, the *height* of a field is h_a = m_a / √(1 + c_aa). Then g′(f) also gives exp(−h_f²/2) and moves each mean
//! by −u_a h_f. What remains is ⟨g(a)⟩ = g(h_a), or ⟨g(a) g(b)⟩ = g(h_a) g(h_b) + 4 tetrachoric(h_a, h_b, ρ), where ρ is the
//! arcsine's argument above.

use itertools::Itertools;
use macrodyn_program::Function;

use super::{ERF, Product, Signs, Unit};
use crate::{
    average::Averaging,
    fault::Fallible,
    language::{
        Span,
        tree::{Expr, Form, UnitKind},
    },
    limits,
    rational::{Rational, integer},
    tensor::{Factor, Graph, Leaf, Poly, Ref, Term, TooLarge, UnitFactor},
};

/// The average of Π g′(`tilting`) Π `bare` Π g(`plain`).
#[derive(Clone)]
struct Moment {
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

pub struct Erf;

impl Unit for Erf {
    fn kind(&self) -> UnitKind {
        let definition = |argument: Expr| {
            let span = argument.span;
            let call = |function, argument| Expr::scalar(Form::Function(function, vec![argument]), span);
            let root = call(Function::Sqrt, Expr::scalar(Form::Number(integer(2)), span));
            call(Function::Erf, Expr::scalar(Form::Product(vec![(false, argument), (true, root)]), span))
        };
        UnitKind { name: "erf", has_kink: false, definition }
    }

    /// By g⁽ⁿ⁺²⁾(u) = −u g⁽ⁿ⁺¹⁾(u) − n g⁽ⁿ⁾(u). A simulation checks the closing rule, and so takes nothing from it.
    fn at(&self, graph: &mut Graph, order: usize, argument: &Poly, _: Span) -> Fallible<Poly> {
        let (half, pi) = (Rational::new(1.into(), 2.into()), graph.scalar(Leaf::Pi));
        let scales =
            [Poly::integer(2), pi.scaled(&half)].map(|square| graph.function(Function::InverseSqrt, &[square]));
        let (scaled, exponent) = (graph.multiply(argument, &scales[0])?, graph.power(argument, 2)?.scaled(&-half));
        let gaussian = graph.function(Function::Exp, &[exponent]);
        let mut derivatives = vec![graph.function(Function::Erf, &[scaled]), graph.multiply(&scales[1], &gaussian)?];
        for lower in 0..order.saturating_sub(1) {
            let terms = [
                graph.multiply(argument, &derivatives[lower + 1])?,
                graph.multiply(&Poly::integer(lower as i64), &derivatives[lower])?,
            ];
            let next = graph.sum(terms).negated();
            derivatives.push(graph.intern(&next).into());
        }
        Ok(derivatives.swap_remove(order))
    }

    fn signs(&self, of_argument: Signs) -> Option<Signs> {
        Some(of_argument)
    }

    fn closes(&self, unit: usize) -> bool {
        unit == ERF
    }

    fn average(&self, averaging: &mut Averaging, product: &Product) -> Fallible<Option<Poly>> {
        Tilting(averaging, product.is_centred).close(product)
    }
}

/// An average in measures that the derivatives of erf tilt, and whether all its fields are centred.
struct Tilting<'t, 'a>(&'t mut Averaging<'a>, bool);

impl Tilting<'_, '_> {
    fn close(&mut self, Product { node, factors, .. }: &Product) -> Fallible<Option<Poly>> {
        // g and its even derivatives are odd functions.
        if self.1 && factors.iter().filter(|own| own.order % 2 == 0).count() % 2 == 1 {
            return Ok(Some(Poly::default()));
        }
        let (plain, tilting): (Vec<_>, Vec<_>) = factors.iter().partition(|own| own.order == 0);
        // By parity, a third plain factor comes with a field that Stein's lemma differentiates it by.
        if plain.len() > 2 + usize::from(self.1) || factors.len() > limits::DEGREE as usize {
            return Ok(None);
        }
        let fields = |factors: &[&UnitFactor]| factors.iter().map(|own| own.argument.clone()).collect_vec();
        let moment = Moment { tilting: fields(&tilting), bare: Vec::new(), plain: fields(&plain) };
        let (outside, inside) = if tilting.iter().any(|own| own.order > 1) {
            let mut parts = Vec::new();
            for choice in tilting.iter().map(|own| hermite(own.order)).multi_cartesian_product() {
                let powers = choice.iter().zip(&moment.tilting);
                let bare = powers.flat_map(|((power, _), field)| vec![field.clone(); *power]).collect();
                let coefficient = choice.into_iter().map(|(_, coefficient)| coefficient).product();
                parts.push(self.moment(Moment { bare, ..moment.clone() })?.scaled(&coefficient));
            }
            (Poly::integer(1), self.0.graph.sum(parts))
        } else {
            match &moment.plain[..] {
                [] => {
                    let norms: Vec<_> = (0..tilting.len())
                        .map(|at| self.weight(&moment.tilting[..at], &moment.tilting[at]))
                        .try_collect()?;
                    (self.root_two_over_pi(tilting.len())?, self.0.graph.product(norms)?)
                }
                plain if !self.1 => (
                    self.moment(Moment { plain: Vec::new(), ..moment.clone() })?,
                    self.with_biases(&moment.tilting, plain)?,
                ),
                [first, second] => {
                    let weight = self.moment(Moment { plain: Vec::new(), ..moment.clone() })?;
                    let constant = self.root_two_over_pi(2)?;
                    (self.0.graph.multiply(&constant, &weight)?, {
                        let correlation = self.correlation(&moment.tilting, first, second)?;
                        self.0.graph.function(Function::Asin, &[correlation])
                    })
                }
                _ => return Ok(None),
            }
        };
        let inside = self.0.intern_average(*node, &inside);
        Ok(Some(self.0.graph.multiply(&outside, &inside)?))
    }

    fn moment(&mut self, mut moment: Moment) -> Fallible<Poly> {
        self.0.graph.within_limits()?;
        let Some(field) = moment.bare.pop() else {
            let orders = moment
                .tilting
                .into_iter()
                .map(|field| (1, field))
                .chain(moment.plain.into_iter().map(|field| (0, field)));

            let factor = |(order, field)| Factor::from(self.0.graph.unit(ERF, order, field));
            let product = Term::product(orders.map(factor).collect());
            return self.0.average(&product.into());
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
        if !self.1 {
            let factors = [self.mean(&moment.tilting, &field)?, self.moment(moment.clone())?];
            parts.push(self.0.graph.product(factors)?);
        }
        for (count, other, rest) in pairings {
            let (covariance, rest) = (self.tilted(&moment.tilting, &field, other)?, self.moment(rest)?);
            parts.push(self.0.graph.multiply(&covariance, &rest)?.scaled(&integer(count as i64)));
        }
        Ok(self.0.graph.sum(parts))
    }

    /// The covariance of two fields in the measure that `tilting` has tilted.
    fn tilted(&mut self, tilting: &[Ref], left: &Ref, right: &Ref) -> Fallible<Poly> {
        if let Some((last, earlier)) = tilting.split_last().filter(|(last, _)| [left, right].contains(last)) {
            // c_fb − c_ff c_fb / (1 + c_ff), without the cancellation.
            let (covariance, norm) = (self.tilted(earlier, left, right)?, self.norm(earlier, last)?);
            return Ok(self.0.graph.product([covariance, norm.clone(), norm])?);
        }
        let covariance = self.0.ensemble.covariance(self.0.graph, left, right)?;
        let mut parts = vec![self.0.graph.intern(&covariance).into()];
        for count in 1..=tilting.len() {
            let tilts = [self.tilt(&tilting[..count], left)?, self.tilt(&tilting[..count], right)?];
            parts.push(self.0.graph.product(tilts.map(Poly::from))?.negated());
        }
        Ok(self.0.graph.sum(parts))
    }

    /// u_a for the last of `tilting`, as a shared tensor.
    fn tilt(&mut self, tilting: &[Ref], field: &Ref) -> Fallible<Ref> {
        let key = (tilting.to_vec(), field.clone());
        if !self.0.memo.tilts.contains_key(&key) {
            let (last, earlier) = tilting.split_last().expect("a tilt has a field");
            let factors = [self.tilted(earlier, field, last)?, self.norm(earlier, last)?];
            let tilt = self.0.graph.product(factors)?;
            let tilt = self.0.graph.intern(&tilt);
            self.0.memo.tilts.insert(key.clone(), tilt);
        }
        Ok(self.0.memo.tilts[&key].clone())
    }

    /// 1 / √(1 + c_ff).
    fn norm(&mut self, tilting: &[Ref], field: &Ref) -> Fallible<Poly> {
        let variance = self.tilted(tilting, field, field)?;
        let radicand = self.0.graph.sum([Poly::integer(1), variance]);
        Ok(self.0.graph.function(Function::InverseSqrt, &[radicand]))
    }

    fn correlation(&mut self, tilting: &[Ref], first: &Ref, second: &Ref) -> Fallible<Poly> {
        let covariance = self.tilted(tilting, first, second)?;
        let factors = [covariance, self.norm(tilting, first)?, self.norm(tilting, second)?];
        Ok(self.0.graph.product(factors)?)
    }

    /// The mean of a field in the measure that `tilting` has tilted.
    fn mean(&mut self, tilting: &[Ref], field: &Ref) -> Fallible<Poly> {
        let Some((last, earlier)) = tilting.split_last() else { return Ok(self.0.ensemble.mean(self.0.graph, field)) };
        let factors = [self.tilt(tilting, field)?.into(), self.height(earlier, last)?];
        let terms = [self.mean(earlier, field)?, self.0.graph.product(factors)?.negated()];
        Ok(self.0.graph.sum(terms))
    }

    /// As a shared tensor.
    fn height(&mut self, tilting: &[Ref], field: &Ref) -> Fallible<Poly> {
        let factors = [self.mean(tilting, field)?, self.norm(tilting, field)?];
        let height = self.0.graph.product(factors)?;
        Ok(self.0.graph.intern(&height).into())
    }

    /// What g′ of a field multiplies the average by, over √(2/π).
    fn weight(&mut self, tilting: &[Ref], field: &Ref) -> Fallible<Poly> {
        let norm = self.norm(tilting, field)?;
        if self.1 {
            return Ok(norm);
        }
        let height = self.height(tilting, field)?;
        let exponent = self.0.graph.power(&height, 2)?.scaled(&Rational::new((-1).into(), 2.into()));
        let gaussian = self.0.graph.function(Function::Exp, &[exponent]);
        Ok(self.0.graph.multiply(&norm, &gaussian)?)
    }

    /// The average of g of one field or of two.
    fn with_biases(&mut self, tilting: &[Ref], plain: &[Ref]) -> Fallible<Poly> {
        let mut heights: Vec<_> = plain.iter().map(|field| self.height(tilting, field)).try_collect()?;
        let means: Vec<_> =
            heights.iter().map(|height| Erf.at(self.0.graph, 0, height, self.0.ensemble.span)).try_collect()?;
        let mut terms = vec![self.0.graph.product(means)?];
        if let [first, second] = plain {
            heights.push(self.correlation(tilting, first, second)?);
            terms.push(self.0.graph.function(Function::Tetrachoric, &heights).scaled(&integer(4)));
        }
        Ok(self.0.graph.sum(terms))
    }

    /// √(2/π) to a power.
    fn root_two_over_pi(&mut self, power: usize) -> Result<Poly, TooLarge> {
        let pi = self.0.graph.scalar(Leaf::Pi);
        let ratio = self.0.graph.power(&pi, -1)?.scaled(&integer(2));
        let mut factors = vec![self.0.graph.power(&ratio, power as i32 / 2)?];
        if power % 2 == 1 {
            factors.push(self.0.graph.function(Function::Sqrt, &[ratio]));
        }
        self.0.graph.product(factors)
    }
}
