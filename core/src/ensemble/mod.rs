//! The random variables of one example.

mod contraction;
