//! The order of work: by arm, then by cluster, with each lane taking the next cluster of its server.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use pressgauge_backend::{Backend, Canned, FetchPolicy, Fetching, Freshness};
use pressgauge_grade::graders::agreement::harmlessly_changed;
use pressgauge_protocol::Reply;
use pressgauge_record::{Arm, Cause, Entry, Episode, Outcome, Purpose, RetrievalMode};
use pressgauge_stub::Script;
use pressgauge_tasks::{Case, Suite};

use crate::episode::{self, EpisodePlan};
use crate::jobs::{self, Job};
use crate::journal::{EpisodeSummary, Journal};
use crate::lane::Lane;
use crate::overhead::record_overhead;
use crate::{ArmPlan, Host, Plan};

/// The stub says this where no model is asked. It is never scored.
const CANNED_REPLY: &str = "No model was asked.";
/// After this many model errors in a row, the server is taken to be gone.
const MAX_MODEL_ERRORS: u32 = 10;
/// In the estimate of the time left, a case that asks the model counts as this many that do not. It counts as one more for
/// each [`BYTES_PER_WEIGHT`] of its share of the payload.
const MODEL_WEIGHT: usize = 20;
const BYTES_PER_WEIGHT: usize = 16;
/// Without a model the number of the baseline's lanes cannot affect a result, so there are enough to keep two cores busy.
const LANES_WITHOUT_MODEL: usize = 4;

/// The lanes of a schedule take turns on one thread, and none holds the journal while it waits.
pub(crate) struct Schedule<'a> {
    host: &'a Host,
    plan: &'a Plan,
    suites: &'a [Suite],
    jobs: &'a [Job<'a>],
    /// There is one back end for each server, or none if no model is asked.
    backends: &'a [Arc<dyn Backend>],
    journal: RefCell<&'a mut Journal>,
    /// For each server, the number of episodes in a row that ended in a model error.
    model_errors: Vec<Cell<u32>>,
    /// This is set when a lane fails. The others end the episode that they are in, so that its answer is kept.
    is_stopping: Cell<bool>,
}

/// One pass over some jobs. The baseline has no arm.
#[derive(Clone, Copy)]
struct Pass<'a> {
    arm: Option<&'a Arm>,
    purpose: Purpose,
}

const BASELINE: Pass<'_> = Pass { arm: None, purpose: Purpose::Measure };

impl<'a> Schedule<'a> {
    pub(crate) fn new(
        host: &'a Host,
        plan: &'a Plan,
        suites: &'a [Suite],
        jobs: &'a [Job<'a>],
        backends: &'a [Arc<dyn Backend>],
        journal: &'a mut Journal,
    ) -> Schedule<'a> {
        let model_errors = vec![Cell::new(0); plan.servers()];
        Schedule {
            host,
            plan,
            suites,
            jobs,
            backends,
            journal: journal.into(),
            model_errors,
            is_stopping: false.into(),
        }
    }

    pub(crate) async fn run(&self) -> Result<()> {
        let progress = self.host.cache.progress();
        let work_on_arms =
            self.plan.arms.iter().map(|plan| self.work_left(self.jobs, Pass { arm: Some(&plan.arm()), ..BASELINE }));
        progress.begin("Replaying", self.work_left(self.jobs, BASELINE) + work_on_arms.sum::<u64>());

        let mut direct = Vec::new();
        for _ in 0..self.plan.lanes().max(if self.backends.is_empty() { LANES_WITHOUT_MODEL } else { 1 }) {
            direct.push(Lane::direct(&self.plan.settings).await?);
        }
        self.play_all(&mut direct, self.jobs, BASELINE).await?;
        for plan in &self.plan.arms {
            self.run_arm(plan, &mut direct[0]).await?;
        }
        let has_answer = |job: &&Job<'_>| self.done(job, BASELINE).is_some_and(|episode| episode.has_answer);
        let fits = |job: &Job<'_>| self.done(job, BASELINE).is_none_or(|episode| !episode.overflowed);
        let controls = [
            ("Trying a harmless change", Purpose::Harmless, self.jobs.iter().filter(|job| job.lacks_key()).collect()),
            ("Asking again", Purpose::Noise, jobs::draw_for_noise(self.jobs, self.suites, self.plan, fits)),
        ];
        for (activity, purpose, mut jobs) in controls {
            jobs.retain(has_answer);
            if !jobs.is_empty() {
                progress.begin(activity, self.work_left(jobs.iter().copied(), Pass { arm: None, purpose }));
                self.play_all(&mut direct, jobs, Pass { arm: None, purpose }).await?;
            }
        }
        progress.end();
        Ok(())
    }

    async fn run_arm(&self, plan: &'a ArmPlan, direct: &mut Lane<'a>) -> Result<()> {
        let (arm, settings) = (plan.arm(), &self.plan.settings);
        let measuring = Pass { arm: Some(&arm), purpose: Purpose::Measure };
        let has_overhead = self.journal.borrow().has_overhead_of(&arm);
        // The overhead is recorded last, so an arm that has it lacks only the episodes that the model failed on.
        let clusters = self.pending(self.jobs, measuring).chunk_by(|a, b| a.cluster == b.cluster).count();
        if has_overhead && clusters == 0 {
            return Ok(());
        }
        let count = if plan.is_started_by_us() { self.plan.lanes().min(clusters.max(1)) } else { 1 };
        let name = |lane: usize| if lane == 0 { arm.file_name() } else { format!("{}.{lane}", arm.file_name()) };
        let logs: Vec<_> = (0..count).map(|lane| self.journal.borrow().writer.log_path(&name(lane))).collect();
        let mut lanes = Lane::several_through(plan, self.host, settings, &logs).await?;
        self.play_all(&mut lanes, self.jobs, measuring).await?;

        // Markers are fetched only after the measured episodes, because a proxy may learn from what is fetched.
        if settings.retrieval != RetrievalMode::Always {
            let marked =
                self.jobs.iter().filter(|job| self.done(job, measuring).is_some_and(|episode| episode.can_fetch));
            self.play_all(&mut lanes, marked, Pass { purpose: Purpose::Retrieve, ..measuring }).await?;
        }
        if !has_overhead {
            self.host.cache.progress().detail(&format!("{arm}, timing"));
            let dialect = self.jobs.first().map(|job| job.case().dialect).unwrap_or_default();
            let overhead = record_overhead(&mut lanes[0], direct, arm, dialect, settings, &self.journal).await?;
            self.journal.borrow_mut().add(&Entry::Overhead(overhead))?;
        }
        join_all(lanes.into_iter().map(Lane::close)).await;
        Ok(())
    }

    fn done(&self, job: &Job<'_>, pass: Pass<'_>) -> Option<EpisodeSummary> {
        self.journal.borrow().done(job, pass.arm, pass.purpose)
    }

    fn pending(&self, jobs: impl IntoIterator<Item = &'a Job<'a>>, pass: Pass<'_>) -> Vec<&'a Job<'a>> {
        jobs.into_iter().filter(|job| self.done(job, pass).is_none()).collect()
    }

    fn work_left(&self, jobs: impl IntoIterator<Item = &'a Job<'a>>, pass: Pass<'_>) -> u64 {
        self.pending(jobs, pass).iter().map(|job| self.weight(job)).sum()
    }

    fn weight(&self, job: &Job<'_>) -> u64 {
        let with_model = MODEL_WEIGHT + job.case().request_bytes as usize / job.cluster_size / BYTES_PER_WEIGHT;
        if !self.backends.is_empty() && job.is_put_to_model() { with_model as u64 } else { 1 }
    }

    /// Clusters are dealt out to the servers in turn, and stay there on every arm.
    fn server_of(&self, job: &Job<'_>) -> usize {
        job.cluster % self.plan.servers()
    }

    async fn play_all(
        &self,
        lanes: &mut [Lane<'_>],
        jobs: impl IntoIterator<Item = &'a Job<'a>>,
        pass: Pass<'_>,
    ) -> Result<()> {
        let pending = self.pending(jobs, pass);
        // Each server has a queue of clusters. With fewer lanes than servers, a queue serves several.
        let count = lanes.len().min(self.plan.servers());
        let mut queues = vec![VecDeque::new(); count];
        for cluster in pending.chunk_by(|a, b| a.cluster == b.cluster) {
            queues[self.server_of(cluster[0]) % count].push_back(cluster);
        }
        let queues = &RefCell::new(queues);
        let work = async |(index, lane): (usize, &mut Lane<'_>)| {
            let next = || queues.borrow_mut()[index % count].pop_front();
            while let Some(cluster) = next() {
                self.play_cluster(lane, cluster, pass).await.inspect_err(|_| self.is_stopping.set(true))?;
            }
            Ok(())
        };
        join_all(lanes.iter_mut().enumerate().map(work)).await.into_iter().collect()
    }

    async fn play_cluster(&self, lane: &mut Lane<'_>, jobs: &[&Job<'a>], pass: Pass<'_>) -> Result<()> {
        let (progress, arm) = (self.host.cache.progress(), Arm::label(pass.arm));
        progress.detail(&format!("{arm}, {}", jobs[0].suite.name));
        for (at, job) in jobs.iter().enumerate().take_while(|_| !self.is_stopping.get()) {
            // A live model did not give the reply that a later turn repeats, and after a resume no earlier turn was seen at
            // all. A proxy may notice either.
            let is_history_new = !self.backends.is_empty() || (at == 0 && pass.purpose == Purpose::Measure);
            let episode = self.play(lane, job, pass, is_history_new).await?;
            let Episode { suite, case, purpose, outcome, .. } = &episode;
            tracing::debug!(suite, case, arm, ?purpose, outcome = outcome.name(), "played");
            self.count_model_errors(job, pass, outcome)?;
            self.journal.borrow_mut().add_episode(job, episode)?;
            progress.advance(if pass.purpose == Purpose::Retrieve { 0 } else { self.weight(job) });
        }
        Ok(())
    }

    /// Stops the run when a server has failed too often in a row.
    fn count_model_errors(&self, job: &Job<'_>, pass: Pass<'_>, outcome: &Outcome) -> Result<()> {
        let errors = &self.model_errors[self.server_of(job)];
        // On a resume, the cases that the model always refuses come one after another. So only a new case counts.
        let is_new = self.journal.borrow().tried(job, pass.arm, pass.purpose).is_none();
        errors.set(if outcome.is_model_error() { errors.get() + u32::from(is_new) } else { 0 });
        let endpoint = self.plan.model.as_ref().and_then(|model| model.endpoints.get(self.server_of(job)));
        ensure!(
            errors.get() < MAX_MODEL_ERRORS,
            "the model{} failed {MAX_MODEL_ERRORS} times in a row ({outcome}); mend that, then resume with the same --out",
            endpoint.map(|endpoint| format!(" at {endpoint}")).unwrap_or_default()
        );
        Ok(())
    }

    async fn play(&self, lane: &mut Lane<'_>, job: &Job<'_>, pass: Pass<'_>, is_history_new: bool) -> Result<Episode> {
        let mut case = job.load()?;
        if pass.purpose == Purpose::Harmless {
            case.request = harmlessly_changed(case.dialect, &case.request).unwrap_or(case.request);
        }
        let answerer = self.answerer(job, &case, pass.purpose);
        let fetching = match &lane.retrieval {
            Some(retrieval) => self.fetch_policy(&case, pass.purpose)?.map(|policy| (retrieval.clone(), policy)),
            None => None,
        };
        let new_script = || {
            let mut script = Script::new(match fetching.clone() {
                Some((retrieval, policy)) => Arc::new(Fetching::new(retrieval, policy, answerer.clone())),
                None => answerer.clone(),
            });
            script.wanted = job.wanted(&self.plan.settings);
            script.freshness = if pass.purpose == Purpose::Noise { Freshness::Uncached } else { Freshness::Cached };
            script
        };
        let played =
            episode::play(lane, EpisodePlan { task: &*case.task(), new_script: &new_script, is_history_new }).await;

        let first_step = played.steps.iter().find(|(cause, _)| *cause == Cause::Step);
        let offered = lane.retrieval.as_ref().and_then(|retrieval| {
            let exchange = first_step?.1.exchanges.first()?;
            let arrived = exchange.request()?;
            Some((retrieval.markers(&arrived).len(), retrieval.can_be_called_in(&arrived)))
        });
        let (markers, can_fetch) = offered.unwrap_or_default();
        Ok(Episode {
            suite: job.suite.name.clone(),
            case: case.id,
            arm: pass.arm.cloned(),
            purpose: pass.purpose,
            outcome: played.outcome,
            incidents: played.incidents,
            markers,
            can_fetch,
            steps: self.journal.borrow_mut().store_steps(played.steps)?,
        })
    }

    /// The model is asked only where its answer can make a pair.
    fn answerer(&self, job: &Job<'_>, case: &Case, purpose: Purpose) -> Arc<dyn Backend> {
        let has_overflowed = self.done(job, BASELINE).is_some_and(|baseline| baseline.overflowed);
        match self.backends.get(self.server_of(job)) {
            Some(backend) if job.is_put_to_model() && !has_overflowed && purpose != Purpose::Retrieve => {
                backend.clone()
            }
            _ => Arc::new(Canned(case.reply.clone().unwrap_or_else(|| Reply::text(CANNED_REPLY)))),
        }
    }

    /// Says when the stub fetches in the model's place. There is no policy where the model decides for itself.
    fn fetch_policy(&self, case: &Case, purpose: Purpose) -> Result<Option<FetchPolicy>> {
        let mode = if purpose == Purpose::Retrieve { RetrievalMode::Always } else { self.plan.settings.retrieval };
        Ok(match (mode, &case.evidence) {
            (RetrievalMode::Live, _) => None,
            (RetrievalMode::Needed, Some(evidence)) => {
                let expected = evidence.in_request(&case.read()?);
                Some(Arc::new(move |request| !expected.is_in(request)))
            }
            (mode, _) => Some(Arc::new(move |_| mode == RetrievalMode::Always)),
        })
    }
}
