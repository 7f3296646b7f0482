//! Intervals, and the verdicts that rest on them.
//!
//! Invariants:
//! - No I/O, no randomness, and no knowledge of any other pressgauge crate.
//! - Every interval is two-sided, at 95% over all the looks that a row gets.
//! - That of a share is a score interval, which does not collapse when no pair disagrees.
//! - A figure that has no data behind it is `None`, never 0.

mod correction;
mod discrimination;
mod interval;
mod looks;
mod paired;
mod ratio;
mod verdict;

pub use correction::{Correction, SureGrades};
pub use discrimination::JudgeCounts;
pub use interval::{Interval, wilson_interval};
pub use looks::{Look, clusters_at_looks};
pub use paired::{ClusterTally, Paired};
pub use ratio::{Rate, Ratio, ratio_interval, ratio_of_rates, ratio_of_rates_per_success};
pub use verdict::{Finding, Verdict, VerdictInputs, clusters_needed, margin};

/// Returns the value that `share` of the samples do not exceed, by nearest rank.
pub fn percentile(samples: &[f64], share: f64) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (share * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied()
}
