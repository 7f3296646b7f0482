//! Intervals, and the verdicts that rest on them.
//!
//! Invariants:
//! - No I/O, no randomness, and no knowledge of any other pressgauge crate.
//! - Every interval is a two-sided 95% score interval. None collapses when no pair disagrees.
//! - A figure that has no data behind it is `None`, never 0.

mod paired;
mod proportion;
mod verdict;

use serde::{Deserialize, Serialize};

pub use paired::{Paired, Tally};
pub use proportion::{Discrimination, wilson};
pub use verdict::{Finding, Grounds, Verdict, clusters_needed, margin};

const Z: f64 = 1.96;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// The value that `share` of the samples do not exceed, by nearest rank.
pub fn percentile(samples: &[f64], share: f64) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (share * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied()
}
