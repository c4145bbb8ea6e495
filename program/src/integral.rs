//! Gaussian averages that have no closed form, and are taken numerically.

use crate::tape::Tape;

/// A function of some fields and some fixed numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IntegrandFactor {
    /// Its inputs are the fields and then the parameters, and it has one result.
    pub tape: Tape,
    /// How many fields it reads.
    pub fields: usize,
    /// How many fixed numbers it reads.
    pub parameters: usize,
    /// For a function of one field, how often it is differentiated. The derivative of a jump is Dirac's δ.
    pub order: usize,
}

/// A product of functions, each of fields and parameters of its own. Fields may coincide.
///
/// Its average takes the *arguments*: the means of all fields, their covariances c₁₁, c₁₂, …, c₂₂, …, and all parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Integrand {
    /// The functions.
    pub factors: Vec<IntegrandFactor>,
}

/// A derivative of an average. By Price's theorem, that by the covariance c_ab is that by both means, halved if a = b.
/// So every derivative is of this form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Integral {
    /// What is averaged.
    pub integrand: std::sync::Arc<Integrand>,
    /// How often it is differentiated by each mean, and then by each parameter.
    pub orders: Vec<usize>,
}

/// The slot of an argument is `start`, plus each index times its stride.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Strided {
    /// The slot at the first component.
    pub start: usize,
    /// One for each index.
    pub strides: Vec<usize>,
}

/// Tensors that hold derivatives of one average. Two of its fields are one where their moments are in the same slots.
#[derive(Clone, Debug, PartialEq)]
pub struct IntegralTensors {
    /// The `avg` that it comes from, for messages.
    pub name: String,
    /// What is averaged.
    pub integrand: Integrand,
    /// The extent of each index.
    pub shape: Vec<usize>,
    /// Where the integrand's arguments are.
    pub arguments: Vec<Strided>,
    /// What is wanted.
    pub results: Vec<IntegralResult>,
}

/// One dense tensor of [`IntegralTensors`].
#[derive(Clone, Debug, PartialEq)]
pub struct IntegralResult {
    /// As in [`Integral`].
    pub orders: Vec<usize>,
    /// The permutations of the indices that leave it unchanged.
    pub symmetry: Vec<Vec<usize>>,
    /// Its first slot.
    pub target: usize,
}

impl Integrand {
    /// The most fields.
    pub const FIELDS: usize = 62;

    /// The fields of all factors.
    pub fn fields(&self) -> usize {
        self.factors.iter().map(|factor| factor.fields).sum()
    }

    /// The parameters of all factors.
    pub fn parameters(&self) -> usize {
        self.factors.iter().map(|factor| factor.parameters).sum()
    }

    /// Whether each factor is a function of one field.
    pub fn is_separable(&self) -> bool {
        self.factors.iter().all(|factor| factor.fields == 1)
    }

    /// The two fields of each covariance among the arguments.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let count = self.fields();
        (0..count).flat_map(move |row| (row..count).map(move |column| (row, column)))
    }

    /// The place of a covariance among the arguments.
    pub fn covariance_place(&self, first: usize, second: usize) -> usize {
        let (count, row, column) = (self.fields(), first.min(second), first.max(second));
        count + row * count - row * (row + 1) / 2 + column
    }

    /// The place of the first parameter among the arguments.
    pub fn parameter_place(&self) -> usize {
        self.fields() * (self.fields() + 3) / 2
    }
}

impl Integral {
    /// The average itself.
    pub fn of(integrand: Integrand) -> Self {
        Self { orders: vec![0; integrand.fields() + integrand.parameters()], integrand: integrand.into() }
    }

    /// Its derivative by some of the means and parameters.
    pub fn differentiated(&self, by: &[usize]) -> Self {
        let mut derivative = self.clone();
        by.iter().for_each(|&place| derivative.orders[place] += 1);
        derivative
    }

    /// Its derivative by an argument, as a multiple of another.
    pub fn by_argument(&self, argument: usize) -> (f64, Self) {
        let (fields, parameters) = (self.integrand.fields(), self.integrand.parameter_place());
        match argument.checked_sub(fields).and_then(|place| self.integrand.pairs().nth(place)) {
            Some((row, column)) => (if row == column { 0.5 } else { 1.0 }, self.differentiated(&[row, column])),
            None if argument < fields => (1.0, self.differentiated(&[argument])),
            None => (1.0, self.differentiated(&[fields + argument - parameters])),
        }
    }
}

impl Strided {
    /// The slot at a component.
    #[inline]
    pub fn slot(&self, at: &[usize]) -> usize {
        self.strides.iter().zip(at).fold(self.start, |slot, (stride, site)| slot + stride * site)
    }
}
