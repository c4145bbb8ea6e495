//! Powers and smooth functions of a series.
//!
//! D = N d/dN multiplies each term by its order, and D f(a) = f′(a) D a. So the expansion of f
//! follows from that of f′, taken one term less far.

use macrodyn_program::{
    Function,
    derivative_table::{self, Base},
};
use num_traits::{One, Pow, Signed, ToPrimitive, Zero};

use super::{
    Derivation, Derived, Stop,
    series::{Atom, Series, Term},
};
use crate::{
    language::{
        Diagnostic,
        tree::{Expr, Form, Kind, Symbol},
    },
    rational::{Rational, exact, integer, to_float},
    stack::deep,
};

/// The largest power of a sum that is multiplied out.
const MULTIPLIED_POWER: u32 = 2;
/// The largest power of a number that is found exactly.
const EXACT_POWER: i32 = 64;

#[derive(Clone)]
pub enum Smooth {
    Power(Rational),
    /// A derivative of the power whose exponent is an expression with no N in it.
    PowerOf {
        exponent: Expr,
        order: i64,
    },
    Function(Function),
    /// ln(1 + exp(u)), and its derivative, the logistic function, of u or of −u.
    Softplus,
    Logistic {
        is_mirrored: bool,
    },
    Activation {
        activation: usize,
        order: usize,
    },
}

/// A rational power of a number, if that is rational too.
fn exact_power(number: &Rational, exponent: &Rational) -> Option<Rational> {
    let (power, root) = (exponent.numer().to_i32()?, exponent.denom().to_u32()?);
    if power.abs() > EXACT_POWER || root > 3 || root > 1 && number.is_negative() || number.numer().bits() > 256 {
        return None;
    }
    let base = Rational::new(number.numer().nth_root(root), number.denom().nth_root(root));
    (base.clone().pow(root) == *number).then(|| base.pow(power))
}

impl Derivation<'_> {
    /// The coefficient of the highest order that does not cancel, and the series from that order down.
    pub(super) fn leading(&mut self, series: &Series, whole: &Expr) -> Derived<(Series, Series)> {
        let Some(order) = series.order() else { return Ok(Default::default()) };
        let (leading, lower) = series.clone().split(&order);
        if !leading.is_known() {
            return Err(Stop::Shallow(whole.span));
        }
        let leading = leading.shifted(&-order);
        if leading.terms.len() > 1 && !lower.terms.is_empty() && self.cancels(&leading, Kind::Scalar) {
            return self.leading(&lower, whole);
        }
        Ok((leading, series.clone()))
    }

    /// Maps each branch apart, since the leading term of one says nothing of another.
    pub(super) fn by_cases(
        &mut self,
        series: &Series,
        map: &mut dyn FnMut(&mut Self, &Series) -> Derived<Series>,
    ) -> Derived<Series> {
        let condition = series.terms.iter().find_map(|term| {
            term.factors.iter().find_map(|(atom, _)| match atom {
                Atom::Gate(own, _) if own.free_indices().iter().all(|index| !term.dummies.contains(index)) => Some(own),
                _ => None,
            })
        });
        let Some(condition) = condition else { return map(self, series) };
        let mut branch = |truth: bool| {
            let [taken, left] = [truth, !truth].map(|truth| Atom::Gate(condition.clone(), truth));
            let mut terms = series.terms.clone();
            terms.retain(|term| !term.has(&left));
            terms.iter_mut().for_each(|term| term.factors.retain(|(atom, _)| *atom != taken));
            let branch = self.series(terms)?;
            deep(|| self.by_cases(&branch, map))
        };
        let branches = [branch(true)?, branch(false)?];
        self.select(self.gates(condition), branches)
    }

    pub(super) fn power(&mut self, base: &Series, exponent: &Rational, whole: &Expr) -> Derived<Series> {
        let is_unknown = base.terms.iter().any(|term| !term.is_known() && Some(&term.order) == base.order().as_ref());
        let most = if is_unknown { EXACT_POWER as u32 } else { MULTIPLIED_POWER };
        if let Some(count) = exponent.to_u32().filter(|&count| exponent.is_integer() && count <= most) {
            return self.product(vec![base.clone(); count as usize]);
        }
        self.by_cases(base, &mut |derivation, base| {
            let base = derivation.leading(base, whole)?.1;
            match base.order() {
                Some(order) => {
                    let scaled = base.shifted(&-&order);
                    let power =
                        derivation.taylor(&Smooth::Power(exponent.clone()), &scaled, derivation.depth, whole)?;
                    Ok(power.shifted(&(order * exponent)))
                }
                None if exponent.is_positive() => Ok(Series::default()),
                None => Err(Stop::Fault(Diagnostic::new(whole.span, "this divides by zero"))),
            }
        })
    }

    pub(super) fn smooth(&mut self, function: &Smooth, argument: &Series, whole: &Expr) -> Derived<Series> {
        self.by_cases(argument, &mut |derivation, argument| {
            let mut argument = argument.clone();
            if argument.order().is_some_and(|order| order.is_positive()) {
                argument = derivation.leading(&argument, whole)?.1;
            }
            let order = argument.order().unwrap_or_default();
            let trouble = match function {
                _ if order.is_positive() => "grows with N",
                Smooth::Function(Function::Ln) | Smooth::PowerOf { .. } if order.is_negative() => "tends to zero",
                _ => return derivation.taylor(function, &argument, derivation.depth, whole),
            };
            let text = derivation.model.text(whole.span);
            let message = format!("`{text}` cannot be expanded in 1/N, because its argument {trouble}");
            Err(Stop::Fault(Diagnostic::new(whole.span, message).help("scale the argument so that it is of order one")))
        })
    }

    /// The function at an argument of order one or less, to `depth` powers of the small part.
    fn taylor(&mut self, function: &Smooth, argument: &Series, depth: usize, whole: &Expr) -> Derived<Series> {
        let (centre, mut small) = argument.clone().split(&integer(0));
        if !centre.is_known() {
            return Ok(Term::rest(integer(0)).into());
        }
        let value = self.at_centre(function, &centre, whole)?;
        let Some(order) = small.order() else { return Ok(value) };
        if depth == 0 {
            return self.sum([value, Term::rest(order).into()]);
        }
        small.terms.iter_mut().for_each(|term| term.coefficient *= &term.order);
        let derivative = self.derivative(function, argument, depth - 1, whole)?;
        let mut change = self.multiply(&derivative, &small)?;
        change.terms.iter_mut().for_each(|term| term.coefficient /= &term.order);
        self.sum([value, change])
    }

    /// The function's derivative, at an argument of order one or less.
    pub(super) fn derivative(
        &mut self,
        function: &Smooth,
        argument: &Series,
        depth: usize,
        whole: &Expr,
    ) -> Derived<Series> {
        match *function {
            Smooth::Power(ref exponent) if exponent.is_zero() => Ok(Series::default()),
            Smooth::Power(ref exponent) => {
                Ok(self.taylor(&Smooth::Power(exponent - integer(1)), argument, depth, whole)?.scaled(exponent))
            }
            Smooth::Activation { activation, order } => {
                self.taylor(&Smooth::Activation { activation, order: order + 1 }, argument, depth, whole)
            }
            Smooth::PowerOf { ref exponent, order } => {
                self.taylor(&Smooth::PowerOf { exponent: exponent.clone(), order: order + 1 }, argument, depth, whole)
            }
            Smooth::Softplus => self.taylor(&Smooth::Logistic { is_mirrored: false }, argument, depth, whole),
            // σ(u) σ(−u), since σ − σ² has no digits far out.
            Smooth::Logistic { is_mirrored } => {
                let [own, other] = [false, true].map(|is_mirrored| Smooth::Logistic { is_mirrored });
                let factors =
                    [self.taylor(&own, argument, depth, whole)?, self.taylor(&other, argument, depth, whole)?];
                Ok(self.product(factors)?.scaled(&integer(if is_mirrored { -1 } else { 1 })))
            }
            Smooth::Function(function) => {
                let monomial = derivative_table::derivative(function).expect("the others are powers or selections");
                let factor = |&(base, power): &(Base, f64)| self.power_of(base, exact(power), argument, depth, whole);
                let factors = monomial.factors.iter().map(factor).collect::<Derived<Vec<_>>>()?;
                Ok(self.product(factors)?.scaled(&exact(monomial.coefficient)))
            }
        }
    }

    fn power_of(
        &mut self,
        base: Base,
        power: Rational,
        argument: &Series,
        depth: usize,
        whole: &Expr,
    ) -> Derived<Series> {
        let base = match base {
            Base::Argument => return self.taylor(&Smooth::Power(power), argument, depth, whole),
            Base::Pi => {
                return Ok(Term { factors: vec![(Atom::Value(self.scalar(Form::Pi)), power)], ..Term::one() }.into());
            }
            Base::Of(function) => self.taylor(&Smooth::Function(function), argument, depth, whole)?,
            Base::OnePlus { sign, degree } => {
                let term = self.product(vec![argument.clone(); degree as usize])?.scaled(&integer(sign));
                self.sum([Term::one().into(), term])?
            }
            Base::Gaussian => {
                let exponent = self.multiply(argument, argument)?.scaled(&integer(-1));
                self.taylor(&Smooth::Function(Function::Exp), &exponent, depth, whole)?
            }
        };
        self.power(&base, &power, whole)
    }

    /// The function at a value that has no N in it.
    fn at_centre(&mut self, function: &Smooth, centre: &Series, whole: &Expr) -> Derived<Series> {
        let argument = self.spelt(centre, Kind::Scalar);
        self.terms_handled += argument.parts().count();
        let form = match *function {
            Smooth::Power(ref exponent) => {
                let whole_power = || Term {
                    factors: vec![(Atom::Value(self.renamed(&argument, &Vec::new())), exponent.clone())],
                    ..Term::one()
                };
                let term = if let [only] = &centre.terms[..] { self.power_of_term(only, exponent) } else { None };
                return self.series(vec![term.unwrap_or_else(whole_power)]);
            }
            Smooth::Function(function) => {
                // exp 0, ln 1 and their like, which later terms cancel.
                let number = centre.as_number().filter(|number| number.is_zero() || number.is_one());
                match number.map(|number| function.apply_to([to_float(&number)])) {
                    Some(value @ (0.0 | 1.0)) => return Ok(Series::number(integer(value as i64))),
                    _ => Form::Function(function, vec![argument]),
                }
            }
            Smooth::PowerOf { ref exponent, order } if centre.as_number().is_some_and(|own| own.is_one()) => {
                let exponent = self.expand(exponent)?;
                let less = |by: i64| self.sum([exponent.clone(), Series::number(integer(-by))]);
                let factors = (0..order).map(less).collect::<Derived<Vec<_>>>()?;
                return self.product(factors);
            }
            Smooth::PowerOf { ref exponent, order } => return Ok(self.derivative_of_power(argument, exponent, order)),
            Smooth::Softplus | Smooth::Logistic { .. } if centre.terms.is_empty() => match function {
                Smooth::Softplus => Form::Function(Function::Ln, vec![self.scalar(Form::Number(integer(2)))]),
                _ => return Ok(Series::number(Rational::new(1.into(), 2.into()))),
            },
            Smooth::Softplus => Form::Function(Function::Ln, vec![self.one_plus_exp(argument)]),
            Smooth::Logistic { is_mirrored } => {
                let exponent =
                    self.spelt(&centre.clone().scaled(&integer(if is_mirrored { 1 } else { -1 })), Kind::Scalar);
                let sum = self.atom(&self.one_plus_exp(exponent));
                return self.power(&sum, &integer(-1), whole);
            }
            Smooth::Activation { activation, order } => {
                Form::Activation { activation, order, argument: argument.into() }
            }
        };
        Ok(self.atom(&Expr::new(form, Kind::Scalar, whole.span)))
    }

    /// p (p − 1) … x^(p − order), which is zero where one of those factors is, even at x = 0.
    fn derivative_of_power(&self, base: Expr, exponent: &Expr, order: i64) -> Series {
        let less = |by: i64| match by {
            0 => exponent.clone(),
            _ => {
                self.scalar(Form::Sum(vec![(false, exponent.clone()), (true, self.scalar(Form::Number(integer(by))))]))
            }
        };
        let power = self.scalar(Form::Power(base.into(), less(order).into()));
        let times = |power, by| self.scalar(Form::Function(Function::Times, vec![less(by), power]));
        self.atom(&(0..order).rev().fold(power, times))
    }

    /// The power of each factor, if that is the power of their product.
    fn power_of_term(&self, term: &Term, exponent: &Rational) -> Option<Term> {
        let may_be_negative = |(atom, power): &&(Atom, Rational)| power.is_integer() && !self.is_positive(atom);
        let splits = exponent.is_integer()
            || match term.factors.iter().filter(may_be_negative).collect::<Vec<_>>()[..] {
                [] => true,
                [(_, power)] => power.abs().is_one(),
                _ => false,
            };
        if !splits || !term.dummies.is_empty() || term.factors.iter().any(|(atom, _)| matches!(atom, Atom::Gate(..))) {
            return None;
        }
        let factors = term.factors.iter().map(|(atom, power)| (atom.clone(), power * exponent)).collect();
        Some(Term { coefficient: exact_power(&term.coefficient, exponent)?, factors, ..Term::one() })
    }

    /// Whether it is a size or a squared length.
    fn is_positive(&self, atom: &Atom) -> bool {
        match atom.expr().map(|expr| &expr.form) {
            Some(Form::Symbol(Symbol::Tensor(tensor), subscripts)) => {
                let (rows, columns) = subscripts.split_at(subscripts.len() / 2);
                rows == columns && self.model.tensors[*tensor].overlap.is_some_and(|(first, second)| first == second)
            }
            Some(form) => matches!(form, Form::Pi | Form::Symbol(Symbol::Size(_), _)),
            None => false,
        }
    }
}
