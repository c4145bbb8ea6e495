//! The vectors and the inputs of an example, in the few directions that they span.
//!
//! In each eigenspace the input's law is the same in every basis. So n vectors need n coordinates. An input has a Gaussian
//! component along each of those and of the earlier inputs, and the rest of it is one new coordinate, whose square is χ².
//! After a step the basis is turned, so that n coordinates do again. All of this is exact.

use std::{ops::Range, sync::Arc};

use fearless_simd::{Simd, f64x8, prelude::*};
use itertools::Itertools;
use macrodyn_program::{LANES, Layout};
use macrodyn_special::dispatch;
use nalgebra::DMatrix;
use rand_distr::ChiSquared;

use super::{
    Lanes,
    draws::Draws,
    lanes::LaneProgram,
    wiring::{Law, Product, Terms, Wiring},
};
use crate::{
    error::Error,
    exec::{setup::Setup, system::RulePrograms},
    gram,
    overlaps::in_level,
    start::Start,
};

const ZERO: Lanes = [0.0; LANES];

struct Eigenspace {
    /// What its overlaps are divided by to give their densities.
    share: f64,
    /// The coordinates that the inputs can fill.
    width: usize,
    /// For each input that adds a coordinate, the law of its square.
    rests: Vec<ChiSquared<f64>>,
}

/// What the frames of one rule at one N share.
pub struct Geometry {
    setup: Setup,
    programs: RulePrograms,
    wiring: Wiring,
    whole: Layout,
    spaces: Vec<Eigenspace>,
    /// The coordinates of a row. There is a row for each vector and input, in each eigenspace.
    stride: usize,
    /// The coordinates that each row can have. The fixed vectors have the first ones.
    extents: Vec<usize>,
    is_fixed: Vec<bool>,
    declared: Vec<([usize; 2], usize)>,
    /// Whether every pair of vectors is among those.
    is_complete: bool,
}

/// The directions that each level has among N.
pub fn directions(shares: &[f64], dimension: usize) -> Vec<usize> {
    let ends = shares.iter().scan(0.0, |total, share| {
        *total += share;
        // A direction whose middle is on the edge belongs to the later level, as it does for real vectors.
        Some((*total * dimension as f64 - 1e-6).round() as usize)
    });
    std::iter::once(0).chain(ends).tuple_windows().map(|(first, end)| end - first).collect()
}

impl Geometry {
    /// `setup` is the model's. A level with fewer directions than vectors is given more.
    pub fn new(setup: &Setup, programs: &RulePrograms, shares: &[f64], dimension: usize) -> Arc<Self> {
        let wiring = Wiring::new(&setup.layout, programs, dimension, setup.level);
        let (vectors, inputs) = (wiring.vectors, wiring.laws.len());
        let space = |(&share, count): (&f64, usize)| {
            let count = count.max(vectors).max(1);
            let rests = (vectors..count)
                .take(inputs)
                .map(|used| ChiSquared::new((count - used) as f64).expect("it is positive"));
            Eigenspace { share, width: count.min(vectors + inputs), rests: rests.collect() }
        };
        let spaces = shares.iter().zip(directions(shares, dimension)).map(space).collect_vec();
        let stride = spaces.iter().map(|own| own.width).max().unwrap_or_default();
        let is_fixed = (0..vectors).map(|own| wiring.moves.iter().all(|moved| moved.0 != own)).collect_vec();
        let fixed = vectors - wiring.moves.len();
        let mut extents = vec![fixed; vectors];
        wiring.moves.iter().zip(fixed + 1..).for_each(|(moved, extent)| extents[moved.0] = extent);
        extents.extend((1..=inputs).map(|own| (vectors + own).min(stride)));
        let declared = gram::declared(&setup.layout).unique_by(|own| own.1).collect_vec();
        let pairs = declared.iter().map(|&([left, right], _)| (left.min(right), left.max(right))).unique().count();
        let (is_complete, whole) = (pairs == vectors * (vectors + 1) / 2, setup.layout.whole());
        // Each lane is given its start later.
        let (setup, programs) =
            (Setup { start: Start::default().alpha(setup.start.alpha), ..setup.clone() }, programs.clone());
        Arc::new(Self { setup, programs, wiring, whole, spaces, stride, extents, is_fixed, declared, is_complete })
    }

    /// The numbers that one lane holds.
    pub fn len(&self) -> usize {
        self.spaces.len() * (self.extents.len() + self.wiring.moves.len()) * self.stride
    }

    /// About how many operations one example takes.
    pub fn work(&self) -> usize {
        let Wiring { moves, fields, laws, .. } = &self.wiring;
        let terms: usize = moves.iter().map(|own| own.1.len() + moves.len()).sum();
        self.spaces.len() * self.stride * (terms + fields.len() + 10 * laws.len())
    }

    pub fn layout(&self) -> &Layout {
        &self.setup.layout
    }

    /// The share of the directions that each level has.
    pub fn shares(&self) -> impl Iterator<Item = f64> {
        self.spaces.iter().map(|own| own.share)
    }

    fn row(&self, space: usize, vector: usize) -> Range<usize> {
        let first = (space * self.extents.len() + vector) * self.stride;
        first..first + self.extents[vector]
    }

    fn step(&self, space: usize, moved: usize) -> Range<usize> {
        let first = (space * self.wiring.moves.len() + moved) * self.stride;
        first..first + self.stride
    }
}

/// Eight runs, or eight examples for one.
pub struct Frame {
    pub geometry: Arc<Geometry>,
    rows: Vec<Lanes>,
    /// The step of each vector that moves.
    steps: Vec<Lanes>,
    /// The inputs of the rule's programs.
    inputs: Vec<Lanes>,
    rule: LaneProgram,
    /// Unless all inputs are standard.
    law: Option<LaneProgram>,
    /// Room for the Gram matrix of a level, and for its factor.
    matrices: [DMatrix<f64>; 2],
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[Lanes], right: &[Lanes]) -> f64x8<S> {
    let mut total = f64x8::splat(simd, 0.0);
    for (&left, &right) in left.iter().zip(right) {
        total = f64x8::simd_from(simd, left).mul_add(f64x8::simd_from(simd, right), total);
    }
    total
}

#[inline(always)]
fn add_multiple<S: Simd>(target: &mut [Lanes], factor: f64x8<S>, source: &[Lanes]) {
    for (own, &source) in target.iter_mut().zip(source) {
        *own = f64x8::simd_from(factor.simd, source).mul_add(factor, f64x8::simd_from(factor.simd, *own)).into();
    }
}

#[inline(always)]
fn scale<S: Simd>(target: &mut [Lanes], factor: f64x8<S>) {
    for own in target {
        *own = (f64x8::simd_from(factor.simd, *own) * factor).into();
    }
}

impl Frame {
    pub fn new(geometry: Arc<Geometry>) -> Result<Self, Error> {
        let Geometry { setup, programs, wiring, spaces, stride, .. } = &*geometry;
        let program = |number: usize| {
            let evaluator = programs.evaluator(number, setup)?;
            let (state_len, timed) = (evaluator.start().1.len(), evaluator.timed_slots().collect_vec());
            let is_varying = |slot| slot < state_len && wiring.dimension_slot != Some(slot) || timed.contains(&slot);
            Ok::<_, Error>(LaneProgram::new(evaluator, programs.tapes[number].as_deref(), is_varying))
        };
        let (rule, law) = (program(0)?, (!wiring.is_standard()).then(|| program(1)).transpose()?);
        let mut inputs = rule.evaluator.inputs().iter().map(|&own| [own; LANES]).collect_vec();
        wiring.dimension_slot.iter().for_each(|&slot| inputs[slot] = [wiring.dimension as f64; LANES]);
        let [rows, steps] =
            [geometry.extents.len(), wiring.moves.len()].map(|count| vec![ZERO; spaces.len() * count * stride]);
        let matrices = std::array::from_fn(|_| DMatrix::zeros(wiring.vectors, wiring.vectors));
        Ok(Self { geometry, rows, steps, inputs, rule, law, matrices })
    }

    /// Gives some lanes the model's states and constants. Overlaps that no vectors have become nearby ones.
    pub fn load(&mut self, lanes: Range<usize>, stored: &[f64]) {
        let Self { geometry, rows, steps, inputs, matrices: [gram, factor], .. } = self;
        let (wiring, first_constant) = (&geometry.wiring, self.rule.evaluator.start().1.len());
        for (slot, &value) in (0..wiring.state_len).chain(first_constant..).zip(stored) {
            inputs[slot][lanes.clone()].fill(value);
        }
        for (space, &Eigenspace { share, .. }) in geometry.spaces.iter().enumerate() {
            if !geometry.is_complete {
                *gram = gram::gram(&geometry.whole, &in_level(geometry.layout(), stored, space)) * share;
            }
            for &([left, right], slot) in &geometry.declared {
                let value = stored[slot + space] * share;
                (gram[(left, right)], gram[(right, left)]) = (value, value);
            }
            gram::coordinates(gram, |vector| geometry.is_fixed[vector], factor);
            let fill = |row: &mut [Lanes], vector: usize| {
                row.iter_mut().zip(factor.row(vector).iter()).for_each(|(own, &value)| own[lanes.clone()].fill(value));
            };
            for vector in geometry.is_fixed.iter().positions(|&own| own) {
                fill(&mut rows[geometry.row(space, vector)], vector);
            }
            for (moved, &(vector, _)) in wiring.moves.iter().enumerate() {
                let step = &mut steps[geometry.step(space, moved)];
                step.iter_mut().for_each(|own| own[lanes.clone()].fill(0.0));
                fill(step, vector);
            }
        }
    }

    /// Follows the last [`Self::load`].
    pub fn begin(&mut self) {
        dispatch!(self.geometry.wiring.level, simd => self.turn(simd));
        std::iter::once(&mut self.rule).chain(&mut self.law).for_each(|own| own.prepare(&self.inputs));
    }

    /// Gives one lane other states on the way. The others keep their bases, so that no run depends on its neighbours.
    pub fn reload(&mut self, lane: usize, stored: &[f64]) {
        let mut rows = self.rows.clone();
        self.load(lane..lane + 1, stored);
        self.begin();
        rows.iter_mut().zip(&self.rows).for_each(|(kept, new)| kept[lane] = new[lane]);
        self.rows = rows;
    }

    /// Makes the vectors that stand in the place of the steps triangular, by the modified Gram–Schmidt method.
    #[inline(always)]
    fn turn<S: Simd>(&mut self, simd: S) {
        let Self { geometry, rows, steps, .. } = self;
        let (moves, stride) = (&geometry.wiring.moves, geometry.stride);
        let fixed = geometry.wiring.vectors - moves.len();
        for space in 0..geometry.spaces.len() {
            for (moved, &(vector, _)) in moves.iter().enumerate() {
                let (own, later) = steps[geometry.step(space, moved).start..].split_at_mut(stride);
                let (row, square) = (&mut rows[geometry.row(space, vector)], dot(simd, &own[fixed..], &own[fixed..]));
                let length = square.sqrt();
                row.iter_mut().zip(&own[..fixed]).for_each(|(entry, value)| *entry = *value);
                row[fixed + moved] = length.into();
                let zero = f64x8::splat(simd, 0.0);
                let inverse = square.simd_gt(zero).select(f64x8::splat(simd, 1.0) / length, zero);
                for (other, &(vector, _)) in later.chunks_mut(stride).zip(&moves[moved + 1..]) {
                    let along = dot(simd, &other[fixed..], &own[fixed..]) * inverse;
                    rows[geometry.row(space, vector).start + fixed + moved] = along.into();
                    add_multiple(&mut other[fixed..], -along * inverse, &own[fixed..]);
                }
            }
        }
    }

    /// Puts some products of rows among the inputs. Those of the states are `densities`.
    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, products: &[Product], densities: bool) {
        let Self { geometry, rows, inputs, .. } = self;
        for &Product { slot, vectors: [left, right], scale } in products {
            let mut total = f64x8::splat(simd, 0.0);
            for (space, own) in geometry.spaces.iter().enumerate() {
                let part = dot(simd, &rows[geometry.row(space, left)], &rows[geometry.row(space, right)]);
                match scale {
                    Some(_) => inputs[slot + space] = (if densities { part / own.share } else { part }).into(),
                    None => total += part,
                }
            }
            if scale.is_none() {
                inputs[slot] = total.into();
            }
        }
    }

    fn draw_standard(&mut self, geometry: &Geometry, draws: &mut Draws) {
        let (wiring, vectors) = (&geometry.wiring, geometry.wiring.vectors);
        for (space, Eigenspace { width, rests, .. }) in geometry.spaces.iter().enumerate() {
            for input in 0..wiring.laws.len() {
                let row = &mut self.rows[geometry.row(space, vectors + input)];
                let (fields, others) = row[..(vectors + input).min(*width)].split_at_mut(vectors);
                fields.fill_with(|| draws.leading());
                others.fill_with(|| draws.normal());
                if let Some(rest) = rests.get(input) {
                    row[vectors + input] = draws.chi_squared(rest).map(f64::sqrt);
                }
            }
        }
        wiring.noises.iter().for_each(|&slot| self.inputs[slot] = draws.leading());
    }

    /// Gives the standard inputs their variances and means.
    #[inline(always)]
    fn apply_law<S: Simd>(&mut self, simd: S, active: [bool; LANES]) -> Result<(), Error> {
        let (geometry, Some(law)) = (&*self.geometry, &self.law) else { return Ok(()) };
        for (space, (input, Law { variance, mean })) in
            (0..geometry.spaces.len()).cartesian_product(geometry.wiring.laws.iter().enumerate())
        {
            let place = geometry.row(space, geometry.wiring.vectors + input);
            let (earlier, row) = self.rows[..place.end].split_at_mut(place.start);
            if let Some(variances) = variance.clone().map(|places| &law.outputs[places]) {
                let variance = *variances.get(space).or(variances.first()).unwrap_or(&ZERO);
                if variance.iter().zip(active).any(|(&own, is_active)| is_active && own < 0.0) {
                    return Err(Error::Setting("the variance of an input is negative".to_owned()));
                }
                scale(row, f64x8::simd_from(simd, variance).sqrt());
            }
            add_terms(simd, geometry, space, row, earlier, mean, &law.outputs);
        }
        Ok(())
    }

    /// Draws an example for each lane, and finds the steps that it gives.
    pub fn example(&mut self, alpha: f64, draws: &mut Draws, active: [bool; LANES]) -> Result<(), Error> {
        let geometry = &*self.geometry.clone();
        let wiring = &geometry.wiring;
        self.rule.evaluator.timed_inputs(alpha).for_each(|(slot, value)| self.inputs[slot] = [value; LANES]);
        self.draw_standard(geometry, draws);
        dispatch!(wiring.level, simd => {
            self.measure(simd, &wiring.overlaps_read, true);
            if let Some(law) = &mut self.law {
                law.run(alpha, &self.inputs, active)?;
            }
            self.apply_law(simd, active)?;
            self.measure(simd, &wiring.fields, false);
            self.rule.run(alpha, &self.inputs, active)?;
            self.steps.fill(ZERO);
            for space in 0..geometry.spaces.len() {
                for (moved, (_, terms)) in wiring.moves.iter().enumerate() {
                    let step = &mut self.steps[geometry.step(space, moved)];
                    add_terms(simd, geometry, space, step, &self.rows, terms, &self.rule.outputs);
                }
            }
            Ok(())
        })
    }

    /// Takes the steps of the last example.
    pub fn learn(&mut self) {
        dispatch!(self.geometry.wiring.level, simd => {
            let (geometry, one) = (&*self.geometry, f64x8::splat(simd, 1.0));
            for space in 0..geometry.spaces.len() {
                for (moved, &(vector, _)) in geometry.wiring.moves.iter().enumerate() {
                    add_multiple(&mut self.steps[geometry.step(space, moved)], one, &self.rows[geometry.row(space, vector)]);
                }
            }
            for &(slot, place) in &geometry.wiring.additions {
                add_multiple(&mut self.inputs[slot..=slot], one, &self.rule.outputs[place..]);
            }
            self.turn(simd);
        });
    }

    /// N times the change that the last example would make to each number of the state: Δu·v + u·Δv + Δu·Δv for an overlap.
    pub fn change(&self, change: &mut [Lanes]) {
        let (geometry, wiring) = (&*self.geometry, &self.geometry.wiring);
        change.fill(ZERO);
        dispatch!(wiring.level, simd => {
            let dimension = f64x8::splat(simd, wiring.dimension as f64);
            for &(slot, place) in &wiring.additions {
                add_multiple(&mut change[slot..=slot], dimension, &self.rule.outputs[place..]);
            }
            for (space, own) in geometry.spaces.iter().enumerate() {
                let step = |vector: usize| {
                    let moved = (geometry.extents[vector] + wiring.moves.len()).checked_sub(wiring.vectors + 1);
                    moved.map_or(&[][..], |moved| &self.steps[geometry.step(space, moved)])
                };
                for &Product { slot, vectors: [left, right], .. } in &wiring.overlaps {
                    let [left_row, right_row] = [left, right].map(|own| &self.rows[geometry.row(space, own)]);
                    let total = dot(simd, step(left), right_row) + dot(simd, left_row, step(right)) + dot(simd, step(left), step(right));
                    change[slot + space] = (total * (dimension / own.share)).into();
                }
            }
        });
    }

    /// Measures the overlaps, for [`Self::read_state`].
    pub fn measure_state(&mut self) {
        let geometry = self.geometry.clone();
        dispatch!(geometry.wiring.level, simd => self.measure(simd, &geometry.wiring.overlaps, true));
    }

    /// Writes the state of a lane at the start of the model's stored numbers.
    pub fn read_state(&self, lane: usize, stored: &mut [f64]) {
        stored
            .iter_mut()
            .zip(&self.inputs[..self.geometry.wiring.state_len])
            .for_each(|(own, input)| *own = input[lane]);
    }
}

/// Adds some rows to another, each times its coefficient in an eigenspace.
#[inline(always)]
fn add_terms<S: Simd>(
    simd: S,
    geometry: &Geometry,
    space: usize,
    target: &mut [Lanes],
    rows: &[Lanes],
    terms: &Terms,
    coefficients: &[Lanes],
) {
    for &(place, source) in terms {
        add_multiple(target, f64x8::simd_from(simd, coefficients[place + space]), &rows[geometry.row(space, source)]);
    }
}
