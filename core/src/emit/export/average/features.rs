//! Where an integrand jumps, has a kink or bends, which is where its quadrature is cut.

use itertools::Itertools;
use macrodyn_program::{Function, Operation};

use super::builder::{Builder, Degree, degrees};

/// A switch with more affine pieces than these is taken as a curve.
const PIECES: usize = 8;
/// The exponential of a polynomial is cut off where that falls below minus this, so that a panel fits each bump.
const EDGE: f64 = 25.0;

/// Places on a tape.
#[derive(Default)]
pub struct Features {
    /// Affine functions of the fields, at whose zeros a branch may change.
    pub sharp: Vec<usize>,
    /// Affine functions that are of order one where it bends.
    pub bends: Vec<usize>,
    /// Any other functions at whose zeros a branch changes or a bump ends.
    pub curves: Vec<usize>,
}

impl Features {
    /// Those of all that is on the tape, whose first inputs are so many fields.
    pub fn of(builder: &mut Builder, fields: usize) -> Self {
        use Function::*;
        // The fields stand in for any bend that has no plane.
        let (mut switches, mut arguments, zero) = (Vec::new(), builder.inputs(0..fields), builder.number(0.0));
        for operation in builder.0.clone() {
            let Operation::Call(function, own) = operation else { continue };
            let gap = match (function, &own[..]) {
                (Less | LessOrEqual | Min | Max | LogAddExp, &[own, other] | &[other, own]) if other == zero => own,
                (Less | LessOrEqual | Min | Max | LogAddExp, &[left, right]) => builder.difference(left, right),
                (Abs | Exp | Expm1 | Tanh | Sech | Erf | Erfc | Atan, &[only]) => only,
                _ => continue,
            };
            let is_switch = matches!(function, Less | LessOrEqual | Min | Max | Abs);
            if is_switch { &mut switches } else { &mut arguments }.push(gap);
        }
        let degrees = degrees(&builder.0, |input| input < fields);
        let is_polynomial = polynomials(builder, &degrees);
        let (pieces, mut found) = (pieces(builder, &degrees), Self::default());
        let planes =
            |place: usize| Some(pieces[place].as_ref()?.iter().filter(|own| own.1 == Degree::Affine).map(|own| own.0));
        for switch in switches.into_iter().unique() {
            match planes(switch) {
                Some(planes) => found.sharp.extend(planes),
                None => found.curves.push(switch),
            }
        }
        for argument in arguments.into_iter().unique() {
            match planes(argument) {
                Some(planes) => found.bends.extend(planes),
                None if let Some(root) = square_root(builder, &degrees, argument) => found.bends.push(root),
                None if is_polynomial[argument] && builder.0.contains(&Operation::Call(Exp, vec![argument])) => {
                    let edge = builder.number(EDGE);
                    found.curves.push(builder.push(Operation::Add(argument, edge)));
                }
                None => {}
            }
        }
        found.sharp = found.sharp.into_iter().unique().collect();
        found.bends = found.bends.into_iter().unique().filter(|own| !found.sharp.contains(own)).collect();
        found
    }
}

/// Whether each value is a polynomial in the fields.
fn polynomials(builder: &Builder, degrees: &[Degree]) -> Vec<bool> {
    let mut all = Vec::<bool>::new();
    for (operation, &degree) in builder.0.iter().zip(degrees) {
        all.push(match *operation {
            Operation::Add(left, right) | Operation::Multiply(left, right) => all[left] && all[right],
            _ => degree < Degree::Curved,
        });
    }
    all
}

/// For each value, the affine or fixed ones of which it always equals one, if there are such.
fn pieces(builder: &mut Builder, degrees: &[Degree]) -> Vec<Option<Vec<(usize, Degree)>>> {
    let mut all = Vec::<Option<Vec<(usize, Degree)>>>::new();
    for (place, &degree) in degrees.iter().enumerate() {
        let pairs =
            |left: usize, right: usize| Some(all[left].clone()?.into_iter().cartesian_product(all[right].clone()?));
        let mut own = || match builder.0[place].clone() {
            _ if degree < Degree::Curved => Some(vec![(place, degree)]),
            Operation::Add(left, right) => {
                Some(pairs(left, right)?.map(|(a, b)| (builder.push(Operation::Add(a.0, b.0)), a.1.max(b.1))).collect())
            }
            Operation::Multiply(left, right) => pairs(left, right)?
                .map(|(a, b)| {
                    (a.1.min(b.1) == Degree::Fixed).then(|| (builder.push(Operation::Multiply(a.0, b.0)), a.1.max(b.1)))
                })
                .collect(),
            Operation::Call(Function::Less | Function::LessOrEqual, _) => {
                Some([0.0, 1.0].map(|truth| (builder.number(truth), Degree::Fixed)).into())
            }
            Operation::Call(Function::Min | Function::Max | Function::Select, own) => {
                Some([all[own[own.len() - 2]].clone()?, all[own[own.len() - 1]].clone()?].concat())
            }
            Operation::Call(Function::Abs, own) => {
                let sign = builder.number(-1.0);
                let both =
                    |piece: (usize, Degree)| [piece, (builder.push(Operation::Multiply(sign, piece.0)), piece.1)];
                Some(all[own[0]].clone()?.into_iter().flat_map(both).collect())
            }
            _ => None,
        };
        let own = own().filter(|own| own.len() <= PIECES);
        all.push(own);
    }
    all
}

/// For a multiple of the square of an affine value, such as the exponent of a Gaussian, the root of its size.
fn square_root(builder: &mut Builder, degrees: &[Degree], value: usize) -> Option<usize> {
    let (mut pending, mut affine, mut multiple) = (vec![value], Vec::new(), builder.number(1.0));
    while let Some(factor) = pending.pop() {
        match (degrees[factor], &builder.0[factor]) {
            (Degree::Fixed, _) => multiple = builder.push(Operation::Multiply(multiple, factor)),
            (_, &Operation::Multiply(left, right)) => pending.extend([left, right]),
            (Degree::Affine, _) if affine.len() < 2 => affine.push(factor),
            _ => return None,
        }
    }
    let size = builder.push(Operation::Call(Function::Abs, vec![multiple]));
    let scale = builder.push(Operation::Call(Function::Sqrt, vec![size]));
    (affine.len() == 2 && affine[0] == affine[1]).then(|| builder.push(Operation::Multiply(scale, affine[0])))
}
