//! A product of functions of one standard Gaussian z, with its δs.
//!
//! Where factors break at the same point, they share one step H that rises from 0 to 1 there. A δ of one then meets the
//! mean of the others over H, so θδ is δ/2, and δδ is 0. So a derivative is the same whether it is taken before the
//! fields come together or after.

use std::hash::{Hash, Hasher};

use itertools::Itertools;
use macrodyn_program::gauss_legendre;
use smallvec::SmallVec;

use super::{Averaged, Expansion, Part, REACHES, WIDEST, curve::Curves, profile::Break};
use crate::Failure;

/// Breaks that are this close are at the same point but for rounding.
const COINCIDENT: f64 = 1e-12;

/// A curve at mean + scale z.
#[derive(Clone, Copy)]
pub struct Member {
    pub curve: usize,
    pub mean: f64,
    pub scale: f64,
}

pub type Members = SmallVec<[Member; 2]>;

/// A break of an axis.
pub struct Impulse {
    pub at: f64,
    /// The coefficients of δ, δ′ and so on.
    pub strengths: Vec<f64>,
}

pub struct Axis {
    /// In rising order.
    pub breaks: Vec<Impulse>,
    /// Past this its spectrum is below rounding. It is infinite if there are breaks.
    pub frequency: f64,
    /// The middle and the half width of the panel of each member that is narrowest.
    pub sharpest: Vec<[f64; 2]>,
    /// The ends of its members' panels, where those are narrower than a Gaussian needs.
    pub panels: Vec<[f64; 2]>,
    /// What orders it among other axes, whichever was found first.
    pub rank: [u64; 4],
    pub is_defined: bool,
    pub has_pieces: bool,
    /// What has been found of it. An expansion is `Some(None)` if there can be none.
    pub mean: Option<f64>,
    pub expansion: Option<Option<Expansion>>,
    pub parts: Vec<Part>,
}

impl Member {
    pub fn bits(&self) -> (usize, u64, u64) {
        (self.curve, self.mean.to_bits(), self.scale.to_bits())
    }

    fn rank(&self, curves: &Curves) -> [u64; 4] {
        let curve = &curves[self.curve];
        [self.scale.to_bits(), self.mean.to_bits(), curve.function as u64, curve.orders[1] as u64]
    }

    /// The same where z is centre + spread z′.
    pub fn given(&self, centre: f64, spread: f64) -> Self {
        Self { curve: self.curve, mean: self.field(centre), scale: self.scale * spread }
    }

    pub fn field(&self, z: f64) -> f64 {
        self.mean + self.scale * z
    }

    fn standard(&self, field: f64) -> f64 {
        (field - self.mean) / self.scale
    }

    fn interval(&self, ends: &[f64; 2]) -> [f64; 2] {
        let [first, second] = ends.map(|end| self.standard(end));
        [first.min(second), first.max(second)]
    }

    fn break_at<'c>(&self, curves: &'c Curves, z: f64) -> Option<&'c Break> {
        curves[self.curve].profile.breaks.iter().find(|own| coincide(self.standard(own.at), z))
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Member {}

impl Hash for Member {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

fn coincide(left: f64, right: f64) -> bool {
    (left - right).abs() <= COINCIDENT * (1.0 + left.abs())
}

/// The product of the members at some points.
pub fn values(curves: &mut Curves, members: &[Member], points: &[f64]) -> Vec<f64> {
    let (mut product, mut own) = (vec![1.0; points.len()], vec![0.0; points.len()]);
    for member in members {
        curves.tabulate(member.curve, 0, &points.iter().map(|&z| member.field(z)).collect_vec(), &mut own);
        product
            .iter_mut()
            .zip(&own)
            .for_each(|(product, own)| *product = if *product == 0.0 || *own == 0.0 { 0.0 } else { *product * own });
    }
    product
}

impl Axis {
    pub fn new(curves: &mut Curves, members: &[Member]) -> Averaged<Self> {
        let profiles = || members.iter().map(|member| (member, &curves[member.curve].profile));
        if profiles().any(|(member, own)| own.poles.iter().any(|&pole| member.standard(pole).abs() < REACHES[0])) {
            return Err(Failure::Diverges);
        }
        let (mut panels, mut sharpest) = (Vec::new(), Vec::new());
        for (member, profile) in profiles() {
            let first = panels.len();
            let own = profile.panels.iter().map(|ends| member.interval(ends));
            panels.extend(
                own.filter(|[low, high]| high - low < WIDEST && low.min(-high) < 40.0 && low.max(-high) < 40.0),
            );
            let narrowest =
                panels[first..].iter().min_by(|left, right| (left[1] - left[0]).total_cmp(&(right[1] - right[0])));
            sharpest.extend(
                narrowest
                    .filter(|_| profile.frequency > 0.0)
                    .map(|[low, high]| [(low + high) / 2.0, (high - low) / 2.0]),
            );
        }
        let mut undefined = profiles().flat_map(|(member, own)| own.undefined.iter().map(|ends| member.interval(ends)));
        let is_defined = undefined.all(|[low, high]| low.max(-high) > REACHES[0]);
        let places = profiles().flat_map(|(member, own)| own.breaks.iter().map(|own| member.standard(own.at)));
        let places = places.sorted_by(f64::total_cmp).dedup_by(|&left, &right| coincide(left, right)).collect_vec();
        let highest = profiles().map(|(member, own)| own.frequency * member.scale.abs()).fold(0.0, f64::max);
        Ok(Self {
            frequency: if places.is_empty() { highest * (0.9 + 0.1 * members.len() as f64) } else { f64::INFINITY },
            has_pieces: profiles().all(|(_, own)| own.pieces.is_some()),
            breaks: places
                .into_iter()
                .map(|at| Ok(Impulse { at, strengths: strengths(curves, members, at)? }))
                .try_collect()?,
            sharpest,
            panels,
            rank: members.iter().map(|own| own.rank(curves)).min().unwrap_or_default(),
            is_defined,
            mean: None,
            expansion: None,
            parts: Vec::new(),
        })
    }
}

/// The coefficients of the δs that the members have together at a point.
fn strengths(curves: &mut Curves, members: &[Member], at: f64) -> Averaged<Vec<f64>> {
    let has_written_delta = |member: &&Member| {
        member
            .break_at(curves, at)
            .is_some_and(|own| own.jumps[..curves[member.curve].orders[0]].iter().any(|&jump| jump != 0.0))
    };
    if members.iter().filter(has_written_delta).count() > 1 {
        return Err(Failure::Diverges);
    }
    let mut total = Vec::new();
    for (keeper, member) in members.iter().enumerate() {
        let jumps = member.break_at(curves, at).map(|own| own.jumps.clone()).unwrap_or_default();
        for (order, jump) in jumps.into_iter().rev().enumerate().filter(|own| own.1 != 0.0) {
            let others = members.iter().enumerate().filter(|own| own.0 != keeper).map(|own| *own.1).collect_vec();
            let mut strength = jump / (member.scale.abs() * member.scale.powi(order as i32));
            total.resize(total.len().max(order + 1), 0.0);
            // zⁱ δ⁽ʲ⁾ = (−1)ⁱ j! / (j − i)! δ⁽ʲ⁻ⁱ⁾.
            for (power, coefficient) in taylor_across(curves, &others, at, order).into_iter().enumerate() {
                total[order - power] += strength * coefficient;
                strength *= -((order - power) as f64);
            }
        }
    }
    Ok(total)
}

/// Taylor's coefficients of a product at a point, as the mean over the step between their two sides.
fn taylor_across(curves: &mut Curves, members: &[Member], at: f64, degree: usize) -> Vec<f64> {
    let sides = |member: &Member| {
        let [below, above] = member.break_at(curves, at).map_or([member.field(at); 2], |own| own.sides);
        let (points, mut factor) = (if member.scale > 0.0 { [below, above] } else { [above, below] }, 1.0);
        let coefficients = (0..=degree).map(|power| {
            factor *= if power == 0 { 1.0 } else { member.scale / power as f64 };
            points.map(|point| factor * curves.at(member.curve, power, point))
        });
        coefficients.collect_vec()
    };
    let (series, mut mean) = (members.iter().map(sides).collect_vec(), vec![0.0; degree + 1]);
    for &(step, weight) in gauss_legendre(members.len() / 2 + 1) {
        let first = (0..=degree).map(|power| if power == 0 { weight } else { 0.0 }).collect_vec();
        let product = series.iter().fold(first, |product, own| {
            let term = |power: usize, lower: usize| {
                product[power - lower] * (own[lower][0] + step * (own[lower][1] - own[lower][0]))
            };
            (0..=degree).map(|power| (0..=power).map(|lower| term(power, lower)).sum()).collect()
        });
        mean.iter_mut().zip(product).for_each(|(mean, own)| *mean += own);
    }
    mean
}
