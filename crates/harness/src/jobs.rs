//! Which cases a run holds, in which order, and on which model server.

use anyhow::Result;
use pressgauge_backend::Wanted;
use pressgauge_protocol::Digest;
use pressgauge_record::{RetrievalMode, Settings, Shard, by_cluster};
use pressgauge_tasks::{Case, StoredCase, Suite};

use crate::Plan;

/// One case that the run plays on each of its arms.
pub(crate) struct Job<'a> {
    pub(crate) suite: &'a Suite,
    /// The place of the case in its suite.
    pub(crate) index: usize,
    /// The place of the job among all jobs.
    pub(crate) number: usize,
    /// The number of its cluster, counted over all suites.
    pub(crate) cluster: usize,
    pub(crate) cluster_size: usize,
}

impl Job<'_> {
    pub(crate) fn case(&self) -> &StoredCase {
        &self.suite.cases[self.index]
    }

    pub(crate) fn load(&self) -> Result<Case> {
        self.suite.load(self.case())
    }

    pub(crate) fn is_put_to_model(&self) -> bool {
        self.case().grading.is_some()
    }

    pub(crate) fn lacks_key(&self) -> bool {
        self.case().grading.is_some_and(|grading| grading.compares_with_baseline)
    }

    /// The kind of reply that can be right. It is the same on every arm, so that both sides of a pair are prompted alike.
    pub(crate) fn wanted(&self, settings: &Settings) -> Wanted {
        let may_call = settings.retrieval == RetrievalMode::Live
            || self.case().grading.is_some_and(|grading| grading.accepts_calls);
        if may_call { Wanted::WordsOrCalls } else { Wanted::Words }
    }
}

/// Lists the jobs by suite and then by cluster, so that the model can reuse a payload's prefix. Clusters are dealt out to
/// the shards in turn.
pub(crate) fn list(suites: &[Suite], shard: Option<Shard>) -> Vec<Job<'_>> {
    let clusters = suites.iter().flat_map(|suite| {
        by_cluster(suite.cases.iter().map(|case| &case.cluster)).into_iter().map(move |members| (suite, members))
    });
    let Shard { index: first, count } = shard.unwrap_or(Shard { index: 0, count: 1 });
    let mut jobs = Vec::new();
    for (cluster, (suite, members)) in clusters.skip(first).step_by(count).enumerate() {
        for &index in &members {
            jobs.push(Job { suite, index, number: jobs.len(), cluster, cluster_size: members.len() });
        }
    }
    jobs
}

/// Draws the jobs that the noise control asks again, in an order of their own.
///
/// Each case draws a lot from the seed and its name, so that neither a resume nor sharding changes the choice. A shard
/// cannot know which cases of the others fit the model's window, and so does not make up for those that do not.
pub(crate) fn draw_for_noise<'a>(
    jobs: &'a [Job<'a>],
    suites: &[Suite],
    plan: &Plan,
    fits: impl Fn(&Job<'_>) -> bool,
) -> Vec<&'a Job<'a>> {
    let (seed, wanted) = (plan.settings.seed.to_string(), plan.settings.noise);
    let lot = |suite: &Suite, case: &StoredCase| {
        (wanted > 0 && case.grading.is_some()).then(|| Digest::of_all([&*seed, &suite.name, &case.id]))
    };
    let mut all_lots: Vec<Digest> =
        suites.iter().flat_map(|suite| suite.cases.iter().filter_map(|case| lot(suite, case))).collect();
    all_lots.sort_unstable();
    let first_losing_lot = plan.shard.and(all_lots.get(wanted));
    let mut own: Vec<(Digest, &Job<'a>)> =
        jobs.iter().filter_map(|job| Some((lot(job.suite, job.case())?, job))).collect();
    own.retain(|(lot, job)| first_losing_lot.is_none_or(|losing| lot < losing) && fits(job));
    own.sort_unstable_by_key(|(lot, _)| *lot);
    own.into_iter().take(wanted).map(|(_, job)| job).collect()
}
