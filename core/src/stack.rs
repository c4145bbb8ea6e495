//! Recursion that no model can overflow.

/// Runs one level of a recursion whose depth the model decides, on a new stack if need be.
pub fn deep<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}
