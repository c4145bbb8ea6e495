//! The arcsine: x + x³ P(x²) up to |x| = 0.6, and π/2 − 2 asin(√((1 − |x|)/2)) beyond.
//!
//! Each P is the Chebyshev interpolant of (asin(x)/x − 1)/x² on its range, with an error of about
//! 0.3 ulp of the result. Most arguments are small, and a vector of those takes a shorter one.

use std::f64::consts::FRAC_PI_2;

use macrodyn_program::ARCSINE_SLACK;

use crate::vector::Vector;

const UP_TO_A_TENTH: [f64; 5] = [
    0.166_666_666_666_670_13,
    0.074_999_999_982_711_15,
    0.044_642_870_962_242_51,
    0.030_378_082_245_879_665,
    0.022_811_715_247_815_35,
];

const UP_TO_A_QUARTER: [f64; 8] = [
    0.166_666_666_666_666_57,
    0.075_000_000_000_176_88,
    0.044_642_857_083_550_42,
    0.030_381_952_004_095_39,
    0.022_371_687_216_026_347,
    0.017_368_686_775_692_064,
    0.013_669_798_147_060_716,
    0.014_337_761_921_532_908,
];

/// Past a half, which is the correlation of a teacher of unit length with itself.
const UP_TO_THREE_FIFTHS: [f64; 15] = [
    0.166_666_666_666_666_69,
    0.074_999_999_999_961_33,
    0.044_642_857_150_846_25,
    0.030_381_943_794_998_225,
    0.022_372_186_639_372_297,
    0.017_352_063_618_159_528,
    0.013_976_421_888_983_695,
    0.011_421_446_555_339_138,
    0.010_790_350_067_697_22,
    0.002_623_596_161_121_560_7,
    0.030_262_886_099_907_103,
    -0.057_344_048_056_586_196,
    0.124_692_285_385_764_27,
    -0.131_195_908_548_906_6,
    0.081_323_126_116_977_65,
];

/// The same for the derivative, (1/√(1 − x²) − 1)/x², which it gives to 2 ulp.
const DERIVATIVE_UP_TO_A_TENTH: [f64; 5] = [
    0.500_000_000_000_045_1,
    0.374_999_999_774_550_1,
    0.312_500_180_184_013_15,
    0.273_387_157_195_684_6,
    0.251_819_583_111_790_5,
];

/// What π/2 has beyond its nearest float.
const FRAC_PI_2_TAIL: f64 = 6.123_233_995_736_766e-17;

/// P at several vectors, side by side. Horner's scheme is one chain of dependencies, so a long polynomial is also cut into its
/// even and its odd terms.
#[inline(always)]
fn polynomials<V: Vector, const W: usize, const TERMS: usize>(t: [V; W], coefficients: &[f64; TERMS]) -> [V; W] {
    let (stride, mut chains) = (if TERMS > 8 { 2 } else { 1 }, [t; 2]);
    for step in 0..TERMS {
        let power = TERMS - 1 - step;
        let coefficient = t[0].constant(coefficients[power]);
        for (chain, &t) in chains[power % stride].iter_mut().zip(&t) {
            *chain = if step < stride {
                coefficient
            } else {
                chain.mul_add(if stride == 2 { t * t } else { t }, coefficient)
            };
        }
    }
    let [mut even, odd] = chains;
    for member in 0..if stride == 2 { W } else { 0 } {
        even[member] = odd[member].mul_add(t[member], even[member]);
    }
    even
}

/// Long, but inlined: around a call, the callers would keep their vectors in memory.
#[inline(always)]
fn at_any_size<V: Vector>(x: V) -> V {
    let (zero, half, threshold, twice) = (x.constant(0.0), x.constant(0.5), x.constant(0.6), x.constant(-2.0));
    let size = x.if_below(zero, -x, x);
    // Past the slack this stays negative, and its root is NaN.
    let reflected = (-size).mul_add(half, half);
    let reflected =
        reflected.if_below(x.constant(-0.5 * ARCSINE_SLACK), reflected, reflected.if_below(zero, zero, reflected));
    let (t, base) = (threshold.if_below(size, reflected, x * x), threshold.if_below(size, reflected.sqrt(), x));
    let correction = base * t * polynomials([t], &UP_TO_THREE_FIFTHS)[0];
    let large = base.mul_add(twice, x.constant(FRAC_PI_2)) + correction.mul_add(twice, x.constant(FRAC_PI_2_TAIL));
    threshold.if_below(size, x.if_below(zero, -large, large), base + correction)
}

/// The short ranges, in one loop. A mispredicted branch costs more than a shorter polynomial
/// saves, so a range that has been missed too often is tried no more. The processor learns the misses of a short loop.
pub struct Ranges {
    /// How many more misses each may have.
    credit: [usize; 2],
}

impl Ranges {
    /// For a loop of this many turns.
    #[inline(always)]
    pub fn new(turns: usize) -> Self {
        Self { credit: [(turns / 4).max(48); 2] }
    }

    #[inline(always)]
    fn fits<V: Vector>(&mut self, range: usize, squares: &[V]) -> bool {
        if self.credit[range] == 0 {
            return false;
        }
        if V::are_within(squares, [0.1, 0.25][range]) {
            return true;
        }
        self.credit[range] -= 1;
        false
    }
}

/// The arcsine of each lane of some vectors, good to 2 ulp.
#[inline(always)]
pub fn arcsines<V: Vector, const W: usize>(mut x: [V; W], ranges: &mut Ranges) -> [V; W] {
    let mut squares = x;
    for square in &mut squares {
        *square = *square * *square;
    }
    let series = if ranges.fits(0, &squares) {
        polynomials(squares, &UP_TO_A_TENTH)
    } else if ranges.fits(1, &squares) {
        polynomials(squares, &UP_TO_A_QUARTER)
    } else if V::are_within(&squares, 0.6) {
        polynomials(squares, &UP_TO_THREE_FIFTHS)
    } else {
        std::hint::cold_path();
        const { assert!(W <= 4) };
        // Written out, because a loop would keep the vectors in memory on the fast paths too.
        macro_rules! each {
            ($($member:literal)*) => {$(
                if let Some(own) = x.get_mut($member) {
                    *own = at_any_size(*own);
                }
            )*};
        }
        each!(0 1 2 3);
        return x;
    };
    for member in 0..W {
        x[member] = (x[member] * squares[member]).mul_add(series[member], x[member]);
    }
    x
}

/// A quartic over its leading coefficient, in two multiplications for Horner's four
/// (Knuth, The Art of Computer Programming, 4.6.4). The additions run on other ports.
#[inline(always)]
fn monics<V: Vector, const W: usize>(mut values: [V; W], [a0, a1, a2, a3, a4]: [f64; 5]) -> [V; W] {
    let shift = (a3 / a4 - 1.0) / 2.0;
    let beta = a2 / a4 - shift * (shift + 1.0);
    let inner = a1 / a4 - shift * beta;
    let outer = beta - 2.0 * inner;
    for value in &mut values {
        let t = *value;
        let y = (t + t.constant(shift)).mul_add(t, t.constant(inner));
        *value = (y + (t + t.constant(outer))).mul_add(y, t.constant(a0 / a4 - inner * (inner + outer)));
    }
    values
}

const fn scaled<const TERMS: usize>(mut coefficients: [f64; TERMS], factor: f64) -> [f64; TERMS] {
    let mut power = 0;
    while power < TERMS {
        coefficients[power] *= factor;
        power += 1;
    }
    coefficients
}

/// The most terms that a sum takes at once.
pub const BATCH: usize = 64;

/// `W` sums side by side, of asin(x), or with `TANGENT` of 1 / √(1 − x²).
///
/// They are kept in the unit that makes the shortest range's polynomial monic.
pub struct ArcsineSum<V, const W: usize, const TANGENT: bool>([V; W]);

impl<V: Vector, const W: usize, const TANGENT: bool> ArcsineSum<V, W, TANGENT> {
    const SHORTEST: [f64; 5] = if TANGENT { DERIVATIVE_UP_TO_A_TENTH } else { UP_TO_A_TENTH };
    const ONE: f64 = 1.0 / Self::SHORTEST[4];

    /// Zeros.
    #[inline(always)]
    pub fn new(token: V::Token) -> Self {
        Self([V::splat(token, 0.0); W])
    }

    /// Adds up to [`BATCH`] terms to each sum, times any factors.
    ///
    /// Each range has a loop and sums of its own, which so stay in registers, and leaves what does not fit to the next.
    #[inline(always)]
    pub fn add(&mut self, terms: &[[V; W]], factors: Option<&[[V; W]]>) {
        let (factors, one) = (factors.map(|own| &own[..terms.len()]), self.0[0].constant(Self::ONE));
        let (mut left, mut count) = ([0_u8; BATCH], 0);
        macro_rules! within {
            ($size:expr, $numbers:expr, |$place:ident| $term:expr, |$squares:ident| $series:expr) => {
                let mut totals = [one.constant(0.0); W];
                for $place in $numbers {
                    let (term, mut $squares) = ($term, terms[$term]);
                    for x in &mut $squares {
                        *x = *x * *x;
                    }
                    if !V::are_within(&$squares, $size) {
                        left[count % BATCH] = term as u8;
                        count += 1;
                        continue;
                    }
                    let series = $series;
                    for member in 0..W {
                        let linear = match factors {
                            Some(own) if TANGENT => own[term][member],
                            Some(own) => own[term][member] * terms[term][member],
                            None => terms[term][member],
                        };
                        totals[member] = linear.mul_add(series[member].mul_add($squares[member], one), totals[member]);
                    }
                }
                for member in 0..W {
                    self.0[member] = self.0[member] + totals[member];
                }
            };
        }
        within!(0.1, 0..terms.len(), |term| term, |squares| monics(squares, Self::SHORTEST));
        macro_rules! of_the_rest {
            ($size:expr, $coefficients:expr) => {
                within!($size, 0..std::mem::take(&mut count), |place| usize::from(left[place % BATCH]), |squares| {
                    polynomials(squares, &const { scaled($coefficients, Self::ONE) })
                });
            };
        }
        if !TANGENT {
            of_the_rest!(0.25, UP_TO_A_QUARTER);
            of_the_rest!(0.6, UP_TO_THREE_FIFTHS);
        }
        for term in left[..count].iter().map(|&term| usize::from(term)) {
            let mut values = terms[term];
            for x in &mut values {
                *x = if TANGENT { (-*x).mul_add(*x, x.constant(1.0)).inverse_sqrt() } else { at_any_size(*x) };
            }
            for member in 0..W {
                let factor = if let Some(own) = factors { own[term][member] * one } else { one };
                self.0[member] = values[member].mul_add(factor, self.0[member]);
            }
        }
    }

    /// Counts the terms so far twice.
    #[inline(always)]
    pub fn double(&mut self) {
        for total in &mut self.0 {
            *total = *total + *total;
        }
    }

    /// The sums.
    #[inline(always)]
    pub fn finish(mut self) -> [V; W] {
        for total in &mut self.0 {
            *total = *total / total.constant(Self::ONE);
        }
        self.0
    }
}
