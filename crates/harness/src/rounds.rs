//! Deals a suite's clusters out to rounds in a seeded random order, so that the rounds up to any look are a random sample.

use std::collections::HashMap;

use pressgauge_protocol::Digest;
use pressgauge_stats::clusters_at_looks;
use pressgauge_tasks::Suite;

/// The rounds of one suite. The default has none, and puts every case into the first.
#[derive(Default)]
pub(crate) struct Rounds {
    /// The number of clusters that have been asked at the end of each round.
    looks: Vec<usize>,
    /// For each case, the place of its cluster in the random order.
    ranks: Vec<usize>,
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
        let ranks: HashMap<&str, usize> = clusters.into_iter().map(|(_, name)| name).zip(0..).collect();
        let ranks = suite.cases.iter().map(|case| ranks.get(&*case.cluster).copied().unwrap_or(0)).collect();
        Rounds { looks, ranks }
    }

    pub(crate) fn count(&self) -> u32 {
        self.looks.len() as u32
    }

    /// Keeps the order of the clusters, and has no rounds.
    pub(crate) fn without_looks(self) -> Rounds {
        Rounds { ranks: self.ranks, ..Rounds::default() }
    }

    /// The round of the case at this place in its suite.
    pub(crate) fn of_case(&self, index: usize) -> u32 {
        self.looks.partition_point(|&clusters| clusters <= self.rank_of_case(index)) as u32
    }

    pub(crate) fn rank_of_case(&self, index: usize) -> usize {
        self.ranks.get(index).copied().unwrap_or(0)
    }
}
