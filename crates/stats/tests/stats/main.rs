//! Tests of the intervals and the verdicts, with the builders that they share.

mod corrections;
mod intervals;
mod ratios;
mod simulation;
mod stopping;
mod verdicts;

use pressgauge_stats::{ClusterTally, Paired};

fn tally(both: u64, only_arm: u64, only_baseline: u64, neither: u64) -> ClusterTally {
    ClusterTally { both, only_arm, only_baseline, neither }
}

/// Builds a comparison in which each pair is a cluster of its own.
fn independent(both: usize, only_arm: usize, only_baseline: usize, neither: usize) -> Paired {
    let kinds = [
        (tally(1, 0, 0, 0), both),
        (tally(0, 1, 0, 0), only_arm),
        (tally(0, 0, 1, 0), only_baseline),
        (tally(0, 0, 0, 1), neither),
    ];
    Paired::of(kinds.into_iter().flat_map(|(pair, count)| vec![pair; count])).unwrap()
}
