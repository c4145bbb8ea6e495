//! The limits past which a model is refused. `docs/limits.md` states them.

/// Bytes in one model file.
pub const FILE_BYTES: usize = 1 << 20;
/// Files in one model.
pub const FILES: usize = 256;
/// Names, numbers and signs in all the files of one model.
pub const TOKENS: usize = 250_000;
/// Characters of a name.
pub const NAME: usize = 200;
/// Brackets, signs and powers inside one another.
pub const NESTING: usize = 200;
/// The value of a size.
pub const SIZE: usize = 1_000_000_000;
/// The value of a size that stays in full in the site-symmetric form.
pub const SIZE_IN_FULL: usize = 32;
/// Indices of one tensor.
pub const RANK: usize = 8;
/// Families of vectors in a model whose overlaps declare themselves.
pub const IMPLIED_FAMILIES: usize = 40;
/// Components of a parameter that can all be set without compiling again.
pub const PARAMETER_COMPONENTS: usize = 256;
/// Terms of one expanded expression.
pub const TERMS: usize = 20_000;
/// Factors handled in all the algebra of one model.
pub const ALGEBRA: usize = 5_000_000;
/// Factors handled in closing one average.
pub const AVERAGE: usize = 1_000_000;
/// Terms of one expansion in 1/N.
pub const SERIES_TERMS: usize = 1000;
/// Names, numbers and operations in one factor of such a term.
pub const SERIES_FACTOR: usize = 50_000;
/// Terms handled in all the expansions in 1/N of one model.
pub const SERIES_WORK: usize = 500_000;
/// The order of an activation's derivative, and the degree of a term that Stein's lemma takes apart.
pub const DEGREE: i32 = 32;
/// The degree of an activation that is multiplied out, and what that is if the model is then too large.
pub const MULTIPLIED_DEGREES: [usize; 2] = [12, 3];
/// The degree of an activation that is written in terms of ReLU, on each side of zero.
pub const RECTIFIED_DEGREE: usize = 2;
/// Numbers in the workspace.
pub const WORKSPACE: usize = 50_000_000;
/// Operations in one evaluation.
pub const WORK: f64 = 1e12;
/// Operations in one evaluation, for a model to have tapes in double-double arithmetic.
pub const DOUBLE_DOUBLE_WORK: f64 = 6000.0;
/// Errors that are shown.
pub const ERRORS: usize = 30;
/// The values of one discrete noise that an average takes one by one.
pub const CLASSES: usize = 256;
/// The factors of a `prod`, `max` or `min` that is written out.
pub const WRITTEN_OUT: usize = 4096;
/// The examples in a batch that is simulated.
pub const BATCH: usize = 100_000;
/// The components of all of a model's functions of the place in the spectrum.
pub const PROFILES: usize = 10_000;
/// The operations of a rule that runs in vector lanes.
pub const LANE_WORK: f64 = 20_000.0;
/// The fields of one function in an output that a simulation computes, or in a noise that is derived. Past these it is sampled.
pub const COMPUTED_FIELDS: usize = 2;
/// The same for the operations in the numerical averages of a noise.
pub const NOISE_WORK: f64 = 3e7;
