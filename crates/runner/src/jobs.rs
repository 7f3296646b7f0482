//! Which cases a run holds, in which order, and on which model server.

use pressgauge_run::Shard;
use pressgauge_suites::{Case, Stored, Suite, by_cluster};

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) case: &'a Case<Stored>,
    /// Among the jobs.
    pub(crate) number: usize,
    /// The suite's place among the suites, and the case's in its suite.
    pub(crate) place: (usize, usize),
    /// Counted over all suites.
    pub(crate) cluster: usize,
    pub(crate) cluster_size: usize,
    pub(crate) server: usize,
}

/// By suite, then by cluster, so that the model can reuse a payload's prefix. Clusters are dealt out
/// in turn: first to the shards, and then to the servers.
pub(crate) fn list(suites: &[Suite], shard: Option<Shard>, servers: usize) -> Vec<Job<'_>> {
    let clusters = suites.iter().enumerate().flat_map(|(at, suite)| {
        by_cluster(suite.cases.iter().map(|case| case.cluster.as_str())).into_iter().map(move |members| (at, members))
    });
    let Shard { index, count } = shard.unwrap_or(Shard { index: 0, count: 1 });
    let mut jobs = Vec::new();
    for (cluster, (at, members)) in clusters.skip(index).step_by(count).enumerate() {
        for &position in &members {
            jobs.push(Job {
                suite: &suites[at],
                case: &suites[at].cases[position],
                number: jobs.len(),
                place: (at, position),
                cluster,
                cluster_size: members.len(),
                server: cluster % servers,
            });
        }
    }
    jobs
}
