//! Pairs each result with the baseline's, and sums the pairs of one suite on one arm into a row.

pub(crate) mod build;
pub(crate) mod inputs;
pub(crate) mod pairs;
pub(crate) mod totals;
mod use_totals;
pub(crate) mod verdict;
mod warnings;
