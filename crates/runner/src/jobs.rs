//! Which cases a run holds, in which order, and on which model server.

use pressgauge_run::{RetrievalMode, Settings, Shard};
use pressgauge_suites::{Case, Key, Stored, Suite, by_cluster};
use pressgauge_wire::Digest;

use crate::Plan;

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

impl Job<'_> {
    /// Whether no call can be right. It is the same on every arm, so that both sides of a pair are prompted alike.
    pub(crate) fn wants_words(&self, settings: &Settings) -> bool {
        settings.retrieval != RetrievalMode::Live && !matches!(self.case.key, Some(Key::Calls { .. } | Key::Baseline))
    }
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

/// The jobs that the noise control asks again, in an order of their own. Each case draws a lot from the
/// seed and its name, so that neither a resume nor sharding changes the choice. A shard cannot know
/// which cases of the others `fit`, and so does not make up for those that do not.
pub(crate) fn drawn<'a>(
    jobs: &[Job<'a>],
    suites: &[Suite],
    plan: &Plan,
    fits: impl Fn(&Job<'_>) -> bool,
) -> Vec<Job<'a>> {
    let (seed, wanted) = (plan.settings.seed.to_string(), plan.settings.noise);
    let lot = |suite: &Suite, case: &Case<Stored>| {
        case.key.as_ref().filter(|_| wanted > 0).map(|_| Digest::of_all([&seed, &suite.name, &case.id]))
    };
    let mut all: Vec<Digest> =
        suites.iter().flat_map(|suite| suite.cases.iter().filter_map(|case| lot(suite, case))).collect();
    all.sort_unstable();
    let first_blank = all.get(wanted).filter(|_| plan.shard.is_some());
    let mut own: Vec<(Digest, Job<'a>)> =
        jobs.iter().filter_map(|job| Some((lot(job.suite, job.case)?, *job))).collect();
    own.retain(|(lot, job)| first_blank.is_none_or(|blank| lot < blank) && fits(job));
    own.sort_unstable_by_key(|(lot, _)| *lot);
    own.into_iter().take(wanted).map(|(_, job)| job).collect()
}
