//! The site-symmetric equations in numbers of double length, for fixed points at large K.

use std::{
    f64::consts::FRAC_PI_2,
    ops::{Add, Div, Mul, Sub},
};

use macrodyn_core::{self as compiler, Number};
use macrodyn_program::{Function, Layout};
use macrodyn_solver::{Blocks, Precise};
use qd::Quad;

/// An arcsine's angle is halved until the sine is this small, where so many terms of the series give 32 digits.
const SMALL_SINE: f64 = 0.05;
const SERIES_TERMS: u32 = 12;

#[derive(Clone, Copy)]
struct Long(Quad);

macro_rules! arithmetic {
    ($($name:ident $method:ident $long:ident)*) => {$(
        impl $name for Long {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(Quad::$long(self.0, other.0))
            }
        }
    )*};
}

arithmetic!(Add add add_accurate Sub sub sub_accurate Mul mul mul Div div div);

impl From<f64> for Long {
    fn from(value: f64) -> Self {
        Self(value.into())
    }
}

fn arcsine(sine: Quad) -> Quad {
    let (one, two) = (Quad::ONE, Quad::from(2.0));
    if sine.0.abs() > SMALL_SINE {
        return two * arcsine(sine / (two + two * ((one - sine) * (one + sine)).sqrt()).sqrt());
    }
    let ratio = |odd: f64| Quad::from(odd * odd) / Quad::from((odd + 1.0) * (odd + 2.0));
    sine * (0..SERIES_TERMS).rev().fold(one, |rest, term| one + rest * sine * sine * ratio(f64::from(2 * term + 1)))
}

impl Number for Long {
    fn value(self) -> f64 {
        self.0.0
    }

    /// The functions that closed averages have are long. The others are as exact as in a run.
    fn apply(function: Function, arguments: &[Self]) -> Self {
        let plain = function.apply_to(arguments.iter().map(|argument| argument.value()));
        let (x, y) = (arguments[0].0, arguments.get(1).map_or(Quad::ZERO, |own| own.0));
        let long = match function {
            Function::Select if x.0 == 1.0 => y,
            Function::Select => arguments[2].0,
            Function::Sqrt => x.sqrt(),
            Function::InverseSqrt => x.sqrt().recip(),
            Function::Times => x * y,
            Function::Divide => x / y,
            Function::Abs => x.abs(),
            Function::Min | Function::Max if (x < y) == (function == Function::Min) => x,
            Function::Min | Function::Max => y,
            Function::Asin => arcsine(x),
            // With the π that the equations have.
            Function::Acos => Quad::from(FRAC_PI_2) - arcsine(x),
            _ => Quad::NAN,
        };
        Self(if long.is_finite() && plain.is_finite() { long } else { plain.into() })
    }
}

/// The machine code of a site-symmetric form, with the model from which its long equations are made when asked for.
pub struct WithPrecise<B> {
    pub code: B,
    pub model: compiler::Model,
    pub layout: Layout,
}

impl<B: Blocks> Blocks for WithPrecise<B> {
    fn run(&self, block: usize, workspace: &mut [f64]) {
        self.code.run(block, workspace);
    }

    fn precise(&self) -> Option<Precise> {
        let scalars = compiler::lower(&self.model).ok()?.scalars(&self.layout);
        Some(Box::new(move |inputs, along| scalars.evaluate(inputs, along).into_iter().map(Long::value).collect()))
    }
}

#[test]
fn the_arcsine_has_thirty_digits() {
    let [two, three, four] = [2.0, 3.0, 4.0].map(Quad::from);
    for (sine, part) in [(two.recip(), 6.0), (-two.sqrt() / two, -4.0), ((three / four).sqrt(), 3.0), (Quad::ONE, 2.0)]
    {
        assert!((arcsine(sine) * Quad::from(part)).sub_accurate(Quad::PI).0.abs() < 1e-29, "{part}");
    }
}
