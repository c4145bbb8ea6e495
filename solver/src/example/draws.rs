//! The random numbers of examples, a lane at a time.

use macrodyn_integral::gaussian_points;
use macrodyn_program::{Integrand, LANES};
use rand::{RngExt, rngs::Xoshiro256PlusPlus};
use rand_distr::{ChiSquared, StandardNormal};

use super::Lanes;
use crate::draw::stream;

pub struct Draws {
    generators: [Xoshiro256PlusPlus; LANES],
    /// With Sobol points, the first of these examples and the next coordinate.
    points: Option<(usize, usize)>,
}

impl Draws {
    /// Each lane has the numbered stream of a seed.
    pub fn new(seed: u64, purpose: &str, streams: [usize; LANES]) -> Self {
        Self { generators: streams.map(|own| stream(seed, purpose, own)), points: None }
    }

    /// Makes the next examples the Sobol points from this one on.
    pub fn at_points(&mut self, first: usize) {
        self.points = Some((first, 0));
    }

    /// A Gaussian that matters, and so is a coordinate of the points if they have one left.
    #[inline]
    pub fn leading(&mut self) -> Lanes {
        match &mut self.points {
            Some((first, coordinate @ ..Integrand::FIELDS)) => {
                *coordinate += 1;
                *gaussian_points(*coordinate - 1)[*first..].first_chunk().expect("the points come in whole vectors")
            }
            _ => self.normal(),
        }
    }

    #[inline]
    pub fn normal(&mut self) -> Lanes {
        self.generators.each_mut().map(|own| own.sample(StandardNormal))
    }

    #[inline]
    pub fn chi_squared(&mut self, law: &ChiSquared<f64>) -> Lanes {
        self.generators.each_mut().map(|own| own.sample(law))
    }
}
