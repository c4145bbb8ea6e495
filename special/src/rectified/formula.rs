//! The recursion of a rectified average, written out once for independent fields.
//!
//! All that can cancel is in the covariances of the fields where some others are held at zero. Those are a list of their
//! own, which can be run in double-doubles.

use std::{collections::HashMap, f64::consts::TAU};

use itertools::Itertools;
use macrodyn_program::{Function, Rectified};

use super::{
    FIELDS,
    orthant::{Choice, Partner},
    place,
};

/// The places of two numbers, which follow the arguments.
pub const ZERO: usize = Function::ARGUMENTS;
pub const ONE: usize = ZERO + 1;

/// A step towards a conditional covariance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Elimination {
    Quotient(usize, usize),
    /// The first less the product of the others.
    Remainder(usize, usize, usize),
}

/// An operation on conditional covariances and on earlier values.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// A number times two values, plus a third.
    MultiplyAdd(f64, usize, usize, usize),
    InverseSqrt(usize),
    /// That between two fields, from their covariance, the variance of one, and that of the other given it.
    Angle(usize, usize, usize),
    /// The chance that all four are positive.
    Orthant,
}

/// Each step comes with the place of its value. Those that do not wait for each other are side by side.
#[derive(Default)]
pub struct Formula {
    pub fields: usize,
    pub places: usize,
    /// Below this determinant of the correlations, the eliminations are done in double-doubles.
    pub well_apart: f64,
    pub eliminations: Vec<(usize, Elimination)>,
    /// The place of each conditional variance, and of the same field's own. The first few multiply to the determinant.
    pub variances: Vec<(usize, usize)>,
    pub operations: Vec<(usize, Operation)>,
    /// What an `Orthant` reads.
    pub choices: Option<Box<[Choice<usize>; FIELDS]>>,
    pub result: Multiple,
}

/// A number times the value in a place.
type Multiple = (f64, usize);
/// A set of fields, as bits.
type Held = u8;

struct Writer {
    formula: Formula,
    /// For each place, the longest chain of steps that leads to it.
    depths: Vec<usize>,
    known: HashMap<Elimination, usize>,
    averages: HashMap<(Held, [i32; FIELDS]), Multiple>,
}

impl Formula {
    pub fn new(product: Rectified) -> Self {
        let fields = product.count.into();
        let (formula, depths) = (Self { fields, ..Self::default() }, vec![0; ONE + 1]);
        let mut writer = Writer { formula, depths, known: HashMap::new(), averages: HashMap::new() };
        let leading = (0..fields).map(|field| ((1 << field) - 1, field));
        let given_the_rest = (0..fields - 1).map(|field| ((1 << fields) - 1 - (1 << field), field));
        let variances = leading
            .chain(given_the_rest)
            .map(|(held, field)| (writer.covariance(held, field, field), place(fields, field, field)));
        let (variances, result) = (variances.collect(), writer.average(0, product.powers.map(i32::from)));
        let Writer { mut formula, depths, .. } = writer;
        formula.eliminations.sort_by_key(|step| depths[step.0]);
        formula.operations.sort_by_key(|step| depths[step.0]);
        // A δ divides by conditional variances, and its terms cancel further in a high derivative.
        let well_apart = if product.powers().iter().any(|&power| power < 0) { 0.1 } else { Rectified::WELL_APART };
        Self { places: depths.len(), well_apart, variances, result, ..formula }
    }
}

impl Writer {
    /// The place of a new value, which reads some others.
    fn after(&mut self, operands: &[usize]) -> usize {
        self.depths.push(operands.iter().map(|&own| self.depths[own] + 1).fold(1, usize::max));
        self.depths.len() - 1
    }

    fn eliminate(&mut self, step: Elimination, operands: &[usize]) -> usize {
        if !self.known.contains_key(&step) {
            let target = self.after(operands);
            self.known.insert(step, target);
            self.formula.eliminations.push((target, step));
        }
        self.known[&step]
    }

    fn covariance(&mut self, held: Held, first: usize, second: usize) -> usize {
        let Some(last) = held.checked_ilog2() else { return place(self.formula.fields, first, second) };
        let (earlier, last, (low, high)) = (held ^ 1 << last, last as usize, (first.min(second), first.max(second)));
        let [own, left, right, pivot] =
            [(low, high), (low, last), (high, last), (last, last)].map(|pair| self.covariance(earlier, pair.0, pair.1));
        let regression = self.eliminate(Elimination::Quotient(right, pivot), &[right, pivot]);
        self.eliminate(Elimination::Remainder(own, left, regression), &[own, left, regression])
    }

    fn push(&mut self, operation: Operation) -> usize {
        if let Some(known) = self.formula.operations.iter().find(|step| step.1 == operation) {
            return known.0;
        }
        let target = match operation {
            Operation::MultiplyAdd(1.0, value, ONE, ZERO) | Operation::MultiplyAdd(1.0, ONE, value, ZERO) => {
                return value;
            }
            Operation::MultiplyAdd(_, left, right, term) => self.after(&[left, right, term]),
            // These take longest, and read covariances alone.
            _ => self.after(&[]),
        };
        self.formula.operations.push((target, operation));
        target
    }

    /// The sum of some multiples, each times a value.
    fn sum(&mut self, terms: Vec<(Multiple, usize)>) -> Multiple {
        let unit = terms.first().map_or(1.0, |term| term.0.0);
        let add = |total, ((factor, left), right)| self.push(Operation::MultiplyAdd(factor / unit, left, right, total));
        (unit, terms.into_iter().fold(ZERO, add))
    }

    fn free(&self, held: Held) -> Vec<usize> {
        (0..self.formula.fields).filter(|field| held & 1 << field == 0).collect()
    }

    fn average(&mut self, held: Held, powers: [i32; FIELDS]) -> Multiple {
        if let Some(&known) = self.averages.get(&(held, powers)) {
            return known;
        }
        let value = self.by_stein(held, powers);
        self.averages.insert((held, powers), value);
        value
    }

    /// The steps of [`Rectified::average`].
    fn by_stein(&mut self, held: Held, powers: [i32; FIELDS]) -> Multiple {
        let fields = self.free(held);
        let changed = |writer: &mut Self, changes: [(usize, i32); 2]| {
            let mut changed = powers;
            changes.into_iter().for_each(|(field, change)| changed[field] += change);
            writer.average(held, changed)
        };
        let term = |writer: &mut Self, own: usize, change: i32, other: usize| {
            (changed(writer, [(own, change), (other, -1)]), writer.covariance(held, own, other))
        };
        if let Some(own) = fields.iter().copied().filter(|&field| powers[field] < 0).max_by_key(|&field| powers[field])
        {
            let variance = self.covariance(held, own, own);
            if powers[own] == -1 {
                let (factor, given) = self.average(held | 1 << own, powers);
                let density = self.push(Operation::InverseSqrt(variance));
                return self.sum(vec![((factor / TAU.sqrt(), given), density)]);
            }
            let mut terms =
                fields.iter().filter(|&&other| other != own).map(|&other| term(self, own, 1, other)).collect_vec();
            if powers[own] < -2 {
                let (factor, raised) = changed(self, [(own, 1); 2]);
                terms.push(((-f64::from(powers[own] + 2) * factor, raised), ONE));
            }
            let (factor, total) = self.sum(terms);
            let reciprocal = self.eliminate(Elimination::Quotient(ONE, variance), &[variance]);
            return self.sum(vec![((-factor, total), reciprocal)]);
        }
        let Some(own) = fields.iter().copied().find(|&field| powers[field] > 0) else { return self.orthant(held) };
        let terms = fields.iter().map(|&other| term(self, own, -1, other)).collect();
        let (factor, total) = self.sum(terms);
        (factor / f64::from(powers[own]), total)
    }

    fn orthant(&mut self, held: Held) -> Multiple {
        let fields = self.free(held);
        if fields.len() == FIELDS {
            self.formula.choices = Some(Box::new(std::array::from_fn(|own| self.choice(own))));
            return (1.0, self.push(Operation::Orthant));
        }
        let (chance, per_angle) =
            (if fields.is_empty() { 1.0 } else { 0.5 }, -1.0 / (TAU * (fields.len() as f64 - 1.0)));
        let angles = fields.into_iter().tuple_combinations().map(|(first, second)| {
            let [covariance, own, other] =
                [(held, first, second), (held, first, first), (held | 1 << first, second, second)]
                    .map(|(held, row, column)| self.covariance(held, row, column));
            ((per_angle, self.push(Operation::Angle(covariance, own, other))), ONE)
        });
        let terms = std::iter::once(((chance, ONE), ONE)).chain(angles).collect();
        self.sum(terms)
    }

    fn choice(&mut self, own: usize) -> Choice<usize> {
        let rest = self.free(1 << own);
        let partners = [0, 1, 2].map(|turn| {
            let [p, q, r] = [0, 1, 2].map(|step| rest[(turn + step) % 3]);
            Partner {
                variance: self.covariance(0, p, p),
                with_own: self.covariance(0, p, own),
                with_next: self.covariance(0, p, q),
                own_variance: self.covariance(1 << p, own, own),
                next_variances: [self.covariance(1 << p, q, q), self.covariance(1 << p | 1 << q, r, r)],
                of_others: [self.covariance(1 << p, q, r), self.covariance(1 << p | 1 << own, q, r)],
            }
        });
        Choice { variances: [0, 15 ^ 1 << own].map(|held| self.covariance(held, own, own)), partners }
    }
}
