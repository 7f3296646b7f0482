//! Pairs each result with the baseline's, and sums the pairs of one suite on one arm into a row.

pub(crate) mod build;
mod doubtful_cases;
pub(crate) mod inputs;
pub(crate) mod pairs;
mod reason;
mod refused_fetches;
pub(crate) mod totals;
mod use_totals;
pub(crate) mod verdict;
mod warnings;
