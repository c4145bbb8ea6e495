//! Why an average was not integrated.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Obstacle {
    #[error("the sizes are too large")]
    Sizes,
    #[error("a chance was drawn that is not from 0 to 1; give its parameters ranges")]
    Chance,
    #[error("it has a δ on a curved surface; a claim can hold it against the `diff` of the average")]
    CurvedDelta,
    #[error(
        "it has a derivative of δ beside a threshold or a curve; a claim can hold it against the `diff` of the average"
    )]
    ShiftedDelta,
    #[error("too many noises stand inside `relu` or a condition")]
    KinkedNoises,
    #[error("the integrand has too many kinks")]
    Kinks,
    #[error("so high a derivative of δ leaves too few digits")]
    Magnification,
    #[error("it has a product of δs; a claim can hold it against the `diff` of the average")]
    Deltas,
    #[error("it has too many noises or kinks to integrate over")]
    Points,
    #[error("its integrand is too steep for the longest rule")]
    Steepness,
    #[error("it is not finite at the state that was drawn")]
    NotFinite,
    #[error("the compiler states too large an error for it")]
    Coarse,
    #[error("rounding leaves it too few digits")]
    Rounding,
    #[error("the quadrature does not reach its tolerance")]
    Unsettled,
}
