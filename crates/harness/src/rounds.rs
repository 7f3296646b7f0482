//! Deals a suite's clusters out to rounds in a seeded random order, so that the rounds up to any look are a random sample.

use std::collections::HashMap;

use pressgauge_protocol::Digest;
use pressgauge_stats::clusters_at_looks;
use pressgauge_tasks::Suite;

/// The rounds of one suite. The default has none, and puts every case into the first.
#[derive(Default)]
pub(crate) struct Rounds {
    pub(crate) count: u32,
    of_case: Vec<u32>,
}

impl Rounds {
    /// Each cluster draws a lot from the seed and its name, so that neither a resume nor sharding changes its round. A cluster
    /// with nothing to ask is in the first round.
    pub(crate) fn of(suite: &Suite, seed: u64) -> Rounds {
        let lot = |cluster: &str| Digest::of_all([&*seed.to_string(), &suite.name, cluster]);
        let asked = suite.cases.iter().filter(|case| case.grading.is_some());
        let mut clusters = Vec::from_iter(asked.map(|case| (lot(&case.cluster), &*case.cluster)));
        clusters.sort_unstable();
        clusters.dedup();
        let looks = clusters_at_looks(clusters.len());
        let round_at = |rank: usize| looks.partition_point(|&clusters| clusters <= rank) as u32;
        let rounds: HashMap<&str, u32> = (0..).zip(clusters).map(|(rank, (_, name))| (name, round_at(rank))).collect();
        let of_case = suite.cases.iter().map(|case| rounds.get(&*case.cluster).copied().unwrap_or(0)).collect();
        Rounds { count: looks.len() as u32, of_case }
    }

    /// The round of the case at this place in its suite.
    pub(crate) fn of_case(&self, index: usize) -> u32 {
        self.of_case.get(index).copied().unwrap_or(0)
    }
}
