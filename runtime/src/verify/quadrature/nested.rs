//! Adaptive quadrature along one coordinate after another, for kinks and jumps on any surfaces, and δs on any planes.
//!
//! A line is cut where it crosses one, and its pieces are halved until their rules are accurate. Where curves meet each
//! other or touch the inner lines, the outer integrand is singular, and the halving alone finds that.

use std::{array, sync::LazyLock};

use itertools::Itertools;

use super::{
    code::{Instruction, Operand, Sums},
    curves,
    obstacle::Obstacle,
    panel::{self, Lanes, NODES},
    plan::{self, Case, Plan},
    planes::Plane,
    rules,
};

/// The rounding of a coefficient, as a part of the sizes that it is made of.
const ROUNDING: f64 = 1e-14;
/// A piece is not halved below this width.
const NARROWEST: f64 = 1e-12;
/// A δ is this much larger on its plane and the weights this much smaller, so that terms with no δ add nothing.
const SPIKE: f64 = 1e40;
/// The values of a step in the plane of a δ, with their weights.
static STEPS: LazyLock<rules::Nodes> = LazyLock::new(|| rules::legendre(10, 1.0));
/// What a function such as erf costs, in operations, and any instruction on a single point.
const CALL: f64 = 40.0;
const SINGLE: f64 = 12.0;
/// The pieces that a line is expected to have beside those of its breaks, and those that it has with curves further in.
const PIECES: f64 = 2.5;
const ROUGH_PIECES: f64 = 35.0;

/// How finely one quadrature is made.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The error of a piece, as a part of the size of an average.
    tolerance: f64,
    /// As in [`panel::error`].
    trust: i32,
    /// The radius of the ball that is integrated over.
    reach: f64,
    /// The widest piece.
    width: f64,
    /// The step in which curves are sought, as a part of the distance over which their arguments rise by 1.
    step: f64,
}

pub const PASSES: [Pass; 3] = [
    Pass { tolerance: 1e-10, trust: 2, reach: 8.3, width: 6.0, step: 0.5 },
    Pass { tolerance: 3e-12, trust: 2, reach: 10.1, width: 5.0, step: 0.2 },
    Pass { tolerance: 1e-12, trust: 1, reach: 14.3, width: 3.0, step: 0.05 },
];

/// For each scalar output, its integral and that of its size.
type Totals = Vec<[f64; 2]>;

pub struct Nested<'p> {
    plan: &'p Plan,
    case: &'p Case,
    pass: Pass,
    /// Each scalar output, with its share in the one combination whose error is watched.
    outputs: Vec<(Operand, f64)>,
    /// The values of the outer lines.
    point: Vec<f64>,
    /// The registers at that point, and at the nodes of a piece of the last line.
    single: Vec<[f64; 1]>,
    lanes: Vec<Lanes>,
    /// The registers that the last line reads and does not write.
    borrowed: Vec<usize>,
    /// The values of the steps and δs on whose plane the point lies.
    given: Vec<Option<f64>>,
    is_on_plane: bool,
    /// Each output and its size at those nodes, over the fixed rule.
    values: Vec<[Lanes; 2]>,
    /// The operations in a piece of the last line, and those that are left to spend.
    piece_work: f64,
    budget: f64,
}

fn work(plan: &Plan, registers: &[usize]) -> f64 {
    registers.iter().map(|&own| if matches!(plan.instruction(own), Instruction::Call(..)) { CALL } else { 1.0 }).sum()
}

fn piece_work(plan: &Plan) -> f64 {
    let outputs = plan.outputs.iter().map(Vec::len).sum::<usize>() as f64;
    let fixed = plan.fixed_rule.len() as f64 * (work(plan, &plan.innermost) + 2.0 * outputs);
    NODES as f64 * (CALL + work(plan, &plan.lines[plan.lines.len() - 1].registers) + fixed + 4.0 * outputs)
}

fn is_rough(plan: &Plan, line: usize) -> bool {
    plan.lines[line + 1..].iter().any(|inner| !inner.curves.is_empty())
}

/// The operations that the first pass is likely to take.
pub fn expected_work(plan: &Plan) -> f64 {
    let of_case = |case: &Case| {
        let pieces = |line: usize| {
            let breaks = case.breaks[line].len() + plan.lines[line].curves.len();
            breaks as f64 / 2.0 + if is_rough(plan, line) { ROUGH_PIECES } else { PIECES }
        };
        (0..plan.lines.len()).map(|line| NODES as f64 * pieces(line)).product::<f64>() / NODES as f64
    };
    plan.cases.iter().map(of_case).sum::<f64>() * piece_work(plan)
}

fn run<const LANES: usize>(plan: &Plan, which: &[usize], given: &[Option<f64>], registers: &mut [[f64; LANES]]) {
    for &register in which {
        let (earlier, later) = registers.split_at_mut(register);
        match given[register] {
            Some(value) => later[0].fill(value),
            None => plan.instruction(register).run(&mut later[0], earlier, plan.code.dimension),
        }
    }
}

fn add(totals: &mut Totals, weight: f64, part: &Totals) {
    for (total, own) in totals.iter_mut().zip(part) {
        *total = [total[0] + weight * own[0], total[1] + weight * own[1]];
    }
}

impl<'p> Nested<'p> {
    /// `scales` has the rough size of each average. The work is taken from the `budget`.
    pub fn integrate(plan: &'p Plan, pass: Pass, scales: &[f64], budget: &mut f64) -> Result<Sums, Obstacle> {
        let mut least = vec![f64::INFINITY; plan.outputs.len()];
        for (group, &scale) in plan.code.groups.iter().zip(scales) {
            group.iter().for_each(|&output| least[output] = least[output].min(scale));
        }
        let scaled = plan.outputs.iter().zip(least).flat_map(|(all, scale)| all.iter().map(move |&own| (own, scale)));
        // The shares have no pattern, so that errors do not cancel where outputs do.
        let share = |number: usize| (number as f64).powi(2).sin().mul_add(0.4, 0.6);
        let outputs = scaled.enumerate().map(|(number, (own, scale))| (own, share(number) / scale)).collect_vec();
        let count = plan.code.slots + plan.code.instructions.len();
        let written = plan.lines[plan.lines.len() - 1].registers.iter().chain(&plan.innermost).copied().collect_vec();
        let read =
            written.iter().flat_map(|&own| plan.instruction(own).operands()).chain(outputs.iter().map(|own| own.0));
        let read = read.filter_map(Operand::register).chain(0..plan.code.dimension).unique();
        let mut own = Self {
            plan,
            case: &plan.cases[0],
            pass,
            point: vec![0.0; plan.lines.len()],
            single: Vec::new(),
            lanes: vec![[0.0; NODES]; count],
            borrowed: read.filter(|own| !written.contains(own)).collect(),
            given: vec![None; count],
            is_on_plane: false,
            values: vec![[[0.0; NODES]; 2]; outputs.len()],
            outputs,
            piece_work: piece_work(plan),
            budget: *budget,
        };
        let mut totals = vec![[0.0; 2]; own.outputs.len()];
        for case in &plan.cases {
            (own.case, own.single) = (case, plan::registers_at(&plan.code, &case.noises.0));
            add(&mut totals, case.noises.1, &own.along(0)?);
        }
        *budget = own.budget;
        let mut totals = totals.into_iter();
        Ok(plan.outputs.iter().map(|all| totals.by_ref().take(all.len()).collect()).collect())
    }

    /// The integral along a line and all further in, at the values that the outer ones have.
    fn along(&mut self, line: usize) -> Result<Totals, Obstacle> {
        let square: f64 = self.point[..line].iter().map(|own| own * own).sum();
        let (mut totals, reach) = (vec![[0.0; 2]; self.outputs.len()], (self.pass.reach.powi(2) - square).sqrt());
        // A line with little weight may err by more. Outside the ball, where the root is NaN, it is kept short.
        let (tolerance, reach) = (self.pass.tolerance * (square / 2.0).exp(), reach.max(1.0));
        let breaks = self.breaks(line, reach);
        if line + 1 == self.plan.lines.len() {
            self.borrowed.iter().for_each(|&own| self.lanes[own].fill(self.single[own][0]));
        }
        let mut pending = Vec::new();
        for (low, high) in breaks.into_iter().tuple_windows().filter(|(low, high)| high - low > NARROWEST) {
            let count = ((high - low) / self.pass.width).ceil();
            let ends = (0..=count as usize).map(|end| low + (high - low) * end as f64 / count);
            pending.extend(ends.tuple_windows().map(|(low, high)| [low, high]));
        }
        // What a singular integrand leaves is some tenth of its last coefficients.
        let (trust, tolerance) =
            if is_rough(self.plan, line) { (0, 3.0 * tolerance) } else { (self.pass.trust, tolerance) };
        while let Some([low, high]) = pending.pop() {
            let [nodes, weights] = panel::rule([low, high]);
            let inner = self.at_nodes(line, &nodes)?;
            let [terms, sizes] = self.watched(&inner).map(|own| array::from_fn(|node| own[node] * weights[node]));
            let size: f64 = sizes.iter().sum();
            if !size.is_finite() {
                return Err(Obstacle::NotFinite);
            }
            if panel::error(&terms, trust) <= tolerance + ROUNDING * size || high - low < NARROWEST {
                self.accept(&mut totals, &weights, &inner);
            } else {
                pending.extend([[low, low.midpoint(high)], [low.midpoint(high), high]]);
            }
        }
        self.add_deltas(line, reach, &mut totals)?;
        Ok(totals)
    }

    /// In order, with both ends.
    fn breaks(&mut self, line: usize, reach: f64) -> Vec<f64> {
        let (plan, own) = (self.plan, &self.plan.lines[line]);
        let crossings = self.case.breaks[line].iter().map(|plane| plane.crossing(&self.point));
        let mut breaks = crossings.filter(|place| place.abs() < reach).collect_vec();
        if !own.curves.is_empty() {
            let step = self.pass.step / own.slope.clamp(1.0, 20.0);
            let cost = work(plan, &own.for_curves) + SINGLE * own.for_curves.len() as f64;
            curves::add_zeros(&mut breaks, own.curves.len(), [reach, step], |place| {
                (self.single[own.slot], self.budget) = ([place], self.budget - cost);
                run(plan, &own.for_curves, &self.given, &mut self.single);
                own.curves.iter().map(|&curve| self.single[curve][0]).collect()
            });
        }
        breaks.extend([-reach, reach]);
        breaks.sort_by(f64::total_cmp);
        breaks
    }

    /// The integral further in, at one place on a line that is not the last.
    fn inner(&mut self, line: usize, place: f64) -> Result<Totals, Obstacle> {
        let own = &self.plan.lines[line];
        (self.point[line], self.single[own.slot]) = (place, [place]);
        run(self.plan, &own.registers, &self.given, &mut self.single);
        self.along(line + 1)
    }

    /// The inner integral at each node. The last line has none, and leaves its integrands in `values`.
    fn at_nodes(&mut self, line: usize, nodes: &Lanes) -> Result<Vec<Totals>, Obstacle> {
        let (plan, own) = (self.plan, &self.plan.lines[line]);
        if line + 1 < plan.lines.len() {
            return nodes.iter().map(|&place| self.inner(line, place)).collect();
        }
        self.budget -= self.piece_work;
        self.lanes[own.slot] = *nodes;
        run(plan, &own.registers, &self.given, &mut self.lanes);
        self.values.fill([[0.0; NODES]; 2]);
        for (coordinates, weight) in &plan.fixed_rule {
            coordinates.iter().for_each(|&(slot, value)| self.lanes[slot].fill(value));
            run(plan, &plan.innermost, &self.given, &mut self.lanes);
            for ([values, sizes], (output, _)) in self.values.iter_mut().zip(&self.outputs) {
                let own = output.lanes(&self.lanes);
                *values = array::from_fn(|node| values[node] + weight * own[node]);
                *sizes = array::from_fn(|node| sizes[node] + weight * own[node].abs());
            }
        }
        if self.budget < 0.0 { Err(Obstacle::Points) } else { Ok(Vec::new()) }
    }

    /// The combination whose error is watched, and its size, at each node.
    fn watched(&self, inner: &[Totals]) -> [Lanes; 2] {
        let shares = || self.outputs.iter().map(|own| own.1);
        [0, 1].map(|part| match inner {
            [] => self.values.iter().zip(shares()).fold([0.0; NODES], |sum: Lanes, (own, share)| {
                array::from_fn(|node| sum[node] + share * own[part][node])
            }),
            _ => array::from_fn(|node| inner[node].iter().zip(shares()).map(|(own, share)| share * own[part]).sum()),
        })
    }

    fn accept(&self, totals: &mut Totals, weights: &Lanes, inner: &[Totals]) {
        inner.iter().zip(weights).for_each(|(own, &weight)| add(totals, weight, own));
        for (total, own) in totals.iter_mut().zip(&self.values).filter(|_| inner.is_empty()) {
            let sum = |own: &Lanes| {
                let quarters: [f64; 4] =
                    array::from_fn(|at| (at..NODES).step_by(4).map(|node| own[node] * weights[node]).sum());
                quarters.iter().sum::<f64>()
            };
            *total = [total[0] + sum(&own[0]), total[1] + sum(&own[1])];
        }
    }

    /// The δs whose planes end at this line. A δ is the derivative of a step, which takes all values from 0 to 1 under it.
    fn add_deltas(&mut self, line: usize, reach: f64, totals: &mut Totals) -> Result<(), Obstacle> {
        let case = self.case;
        if self.is_on_plane || !case.flats.iter().any(|flat| flat.is_delta) {
            return Ok(());
        }
        for plane in &case.breaks[line] {
            let lies_in = |own: &Plane| own.normalised().is_some_and(|own| own.coincides(plane));
            let (flats, place) =
                (case.flats.iter().filter(|own| lies_in(&own.plane)).collect_vec(), plane.crossing(&self.point));
            if place.abs() >= reach || !flats.iter().any(|flat| flat.is_delta) {
                continue;
            }
            // Products of δs have been left out, so none further in adds anything.
            self.is_on_plane = true;
            let shares = self.outputs.iter().map(|own| own.1).collect_vec();
            self.outputs.iter_mut().for_each(|own| own.1 /= SPIKE);
            for &(step, share) in STEPS.iter() {
                for flat in &flats {
                    let slope = flat.plane.slopes[line];
                    let step = if slope > 0.0 { step } else { 1.0 - step };
                    self.given[flat.register] = Some(if flat.is_delta { SPIKE / slope.abs() } else { step });
                }
                let weight = share * panel::density(place) / SPIKE;
                if line + 1 < self.plan.lines.len() {
                    add(totals, weight, &self.inner(line, place)?);
                } else {
                    self.at_nodes(line, &[place; NODES])?;
                    self.accept(totals, &[weight / NODES as f64; NODES], &[]);
                }
            }
            self.is_on_plane = false;
            flats.iter().for_each(|flat| self.given[flat.register] = None);
            self.outputs.iter_mut().zip(shares).for_each(|(own, share)| own.1 = share);
        }
        Ok(())
    }
}
