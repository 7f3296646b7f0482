//! Plays one pass over some jobs, by cluster, with each lane taking the next cluster of its server.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use pressgauge_analysis::Demand;
use pressgauge_backend::{Backend, Spending};
use pressgauge_grade::graders::agreement::harmlessly_changed;
use pressgauge_record::{Arm, Cause, Episode, Outcome, Purpose, ServedBy};
use pressgauge_tasks::LiveTask;

use crate::agent::AgentEpisode;
use crate::answering::Answering;
use crate::budget::Budget;
use crate::episode::{self, EpisodePlan, PlayedEpisode};
use crate::jobs::Job;
use crate::journal::{EpisodeSummary, Journal};
use crate::lane::Lane;
use crate::step_trace::StepTrace;
use crate::time_left::{TimeLeft, guess_share_of_baseline};
use crate::{ArmPlan, Host, Plan};

/// After this many model errors in a row, the server is taken to be gone.
const MAX_MODEL_ERRORS: u32 = 10;
/// In the estimate of the time left, a case that asks the model counts as this many that do not. It counts as one more for
/// each [`BYTES_PER_WEIGHT`] of its share of the payload.
const MODEL_WEIGHT: usize = 20;
const BYTES_PER_WEIGHT: usize = 16;

/// The lanes take turns on one thread, and none holds the journal while it waits.
pub(crate) struct Player<'a> {
    pub(crate) host: &'a Host,
    pub(crate) plan: &'a Plan,
    /// There is one back end for each server, or none if no model is asked.
    pub(crate) backends: &'a [Arc<dyn Backend>],
    pub(crate) journal: &'a RefCell<Journal>,
    pub(crate) budget: Budget,
    pub(crate) time_left: RefCell<TimeLeft>,
    /// For each server, the number of episodes in a row that ended in a model error.
    model_errors: Vec<Cell<u32>>,
    /// This is set when a lane fails. The others end the episode that they are in, so that its answer is kept.
    is_stopping: Cell<bool>,
}

/// One pass over some jobs. The baseline has no arm.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub(crate) arm: Option<&'a Arm>,
    pub(crate) purpose: Purpose,
    /// Says which of the jobs are put to the model.
    pub(crate) demand: Demand,
}

pub(crate) const BASELINE: Pass<'_> = Pass { arm: None, purpose: Purpose::Measure, demand: Demand::Everything };

impl<'a> Player<'a> {
    pub(crate) fn new(
        host: &'a Host,
        plan: &'a Plan,
        backends: &'a [Arc<dyn Backend>],
        spending: Option<Arc<Spending>>,
        journal: &'a RefCell<Journal>,
    ) -> Player<'a> {
        let budget = Budget::new(plan.deadline.filter(|_| !backends.is_empty()), spending, plan.lanes());
        let model_errors = vec![Cell::new(0); plan.servers()];
        Player {
            host,
            plan,
            backends,
            journal,
            budget,
            time_left: RefCell::default(),
            model_errors,
            is_stopping: false.into(),
        }
    }

    pub(crate) fn done(&self, job: &Job<'_>, pass: Pass<'_>) -> Option<EpisodeSummary> {
        self.journal.borrow().done(job, pass.arm, pass.purpose)
    }

    /// Picks the jobs that the pass has yet to play. A pass that asks nothing leaves a model's error in the record.
    pub(crate) fn pending(&self, jobs: impl IntoIterator<Item = &'a Job<'a>>, pass: Pass<'_>) -> Vec<&'a Job<'a>> {
        let is_pending = |job: &&Job<'_>| match pass.demand {
            Demand::Nothing => self.journal.borrow().tried(job, pass.arm, pass.purpose).is_none(),
            _ if !self.is_in_plan(job, pass) => false,
            _ => self.done(job, pass).is_none_or(|episode| episode.is_unasked),
        };
        jobs.into_iter().filter(is_pending).collect()
    }

    /// Whether the plan lets this pass put the job to the model. The baseline has no limit.
    fn is_in_plan(&self, job: &Job<'_>, pass: Pass<'_>) -> bool {
        pass.arm.is_none_or(|arm| job.rank < self.plan.suites[job.suite_place].clusters_asked_of(arm))
    }

    /// Weighs the pending jobs of an arm or of the baseline, and adds them to the estimate of the time left.
    pub(crate) fn expect_work(
        &self,
        jobs: impl IntoIterator<Item = &'a Job<'a>>,
        arm: Option<&ArmPlan>,
        pass: Pass<'_>,
    ) -> u64 {
        let weigh = |job: &&Job<'_>| {
            let weight = self.weight(job, pass);
            if weight > 1 {
                let row = (job.suite_place, pass.arm.cloned());
                self.time_left.borrow_mut().expect(row, guess_share_of_baseline(arm, job.suite), weight);
            }
            weight
        };
        self.pending(jobs, pass).iter().map(weigh).sum()
    }

    /// Moves the progress bar on by an episode, which took one of the lanes so long.
    fn report_progress(&self, job: &Job<'_>, pass: Pass<'_>, taken: Duration) {
        let (progress, weight, mut time_left) =
            (self.host.cache.progress(), self.weight(job, pass), self.time_left.borrow_mut());
        // Beside an episode that asks the model, any other takes no time to speak of.
        if weight > 1 {
            time_left.learn((job.suite_place, pass.arm.cloned()), weight, taken / self.plan.lanes() as u32);
            let until_deadline = self.plan.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            progress.expect_end_in(time_left.estimate().min(until_deadline.unwrap_or(Duration::MAX)));
        }
        progress.advance(weight);
    }

    fn weight(&self, job: &Job<'_>, pass: Pass<'_>) -> u64 {
        let with_model = MODEL_WEIGHT + job.case().request_bytes as usize / job.cluster_size / BYTES_PER_WEIGHT;
        match pass.purpose {
            Purpose::Retrieve => 0,
            _ if self.can_be_asked(job) && pass.demand == Demand::Everything => with_model as u64,
            _ => 1,
        }
    }

    fn can_be_asked(&self, job: &Job<'_>) -> bool {
        !self.backends.is_empty() && job.is_put_to_model()
    }

    /// Clusters are dealt out to the servers in turn, and stay there on every arm.
    fn server_of(&self, job: &Job<'_>) -> usize {
        job.cluster % self.plan.servers()
    }

    /// Plays the pending jobs in their order. A pass that asks the model ends early when the time is up.
    pub(crate) async fn play_all(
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
        // Without its harmless change, an answer of the baseline would make every other change look like harm.
        let may_be_cut_short = pass.demand != Demand::Nothing && pass.purpose != Purpose::Harmless;
        let is_out_of_time = || may_be_cut_short && !self.budget.allows_more();
        for (at, job) in jobs.iter().enumerate().take_while(|_| !self.is_stopping.get() && !is_out_of_time()) {
            // A live model did not give the reply that a later turn repeats, and after a resume no earlier turn was seen at
            // all. A proxy may notice either.
            let is_history_new = !self.backends.is_empty() || (at == 0 && pass.purpose == Purpose::Measure);
            let started = Instant::now();
            let episode = self.play(lane, job, pass, is_history_new).await?;
            let Episode { suite, case, purpose, outcome, .. } = &episode;
            tracing::debug!(suite, case, arm, ?purpose, outcome = outcome.name(), "played");
            // An episode that the cap on spending has cut short says nothing, and is played again on a resume.
            if outcome.is_model_error() && self.budget.is_out_of_money() {
                break;
            }
            if pass.demand == Demand::Everything || outcome.is_model_error() {
                self.count_model_errors(job, pass, outcome)?;
            }
            self.journal.borrow_mut().add_episode(job, episode)?;
            self.report_progress(job, pass, started.elapsed());
        }
        Ok(())
    }

    /// Stops the run when a server has failed too often in a row.
    fn count_model_errors(&self, job: &Job<'_>, pass: Pass<'_>, outcome: &Outcome) -> Result<()> {
        let errors = &self.model_errors[self.server_of(job)];
        // On a resume, the cases that the model always refuses come one after another. So only a new case counts.
        let is_new = self.journal.borrow().tried(job, pass.arm, pass.purpose).is_none_or(|tried| tried.is_unasked);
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
        let has_overflowed = self.done(job, BASELINE).is_some_and(|baseline| baseline.overflowed);
        // The model is asked only where its answer can make a pair.
        let model = self.backends.get(self.server_of(job)).filter(|_| job.is_put_to_model() && !has_overflowed);
        let answering = Answering::new(job, &case, pass, model, lane.retrieval.as_ref(), &self.plan.settings)?;
        let (new_script, started) = (|| answering.new_script(), Instant::now());
        let counts_every_call = pass.demand != Demand::Nothing && (job.is_live() || self.plan.provider().is_some());
        lane.strays = counts_every_call.then(Vec::new);
        let played = match &case.live {
            // Without the model a live task has no requests, so there is nothing to send through the proxy.
            Some(_) if pass.demand == Demand::Nothing => PlayedEpisode::new(),
            Some(LiveTask::Command(task)) => {
                let agent = AgentEpisode {
                    task,
                    new_script: &new_script,
                    log: &self.log_of_agent(job, pass),
                    cache: &self.host.cache,
                    prices: &self.plan.prices,
                    tokenizer: self.plan.settings.tokenizer,
                    uses_provider: self.plan.provider().is_some(),
                };
                agent.play(lane).await?
            }
            _ => {
                let plan = EpisodePlan { task: &*case.task(), new_script: &new_script, is_history_new };
                let played = episode::play(lane, plan).await;
                // An agent's episode gathers its own, because it must then take the agent's secrets out of them.
                if counts_every_call {
                    lane.gather_late_exchanges().await;
                }
                played
            }
        };
        let (strays, mut journal) = (lane.strays.take().unwrap_or_default(), self.journal.borrow_mut());

        let first_step = played.steps.iter().find(|(cause, _)| *cause == Cause::Step);
        let offered = lane.retrieval.as_ref().filter(|_| !job.is_live()).and_then(|retrieval| {
            let exchange = first_step?.1.exchanges.first()?;
            let arrived = exchange.request()?;
            Some((retrieval.markers(&arrived).len(), retrieval.can_be_called_in(&arrived)))
        });
        let (markers, can_fetch) = offered.unwrap_or_default();
        let exchanges = || played.traces().flat_map(StepTrace::exchanges);
        let was_asked = exchanges().any(|exchange| exchange.served == ServedBy::Model);
        if pass.purpose == Purpose::Measure {
            let (in_transit, in_model) = match job.is_live() {
                true => (Duration::ZERO, started.elapsed()),
                false => (
                    played.traces().map(StepTrace::time_in_transit).sum(),
                    exchanges().map(|exchange| exchange.busy).sum(),
                ),
            };
            self.budget.learn((job.suite_place, pass.arm.cloned()), in_transit, was_asked.then_some(in_model));
        }
        let is_unasked = match pass.demand {
            Demand::Everything => false,
            Demand::ChangedCases => !was_asked && played.outcome.has_reply(),
            Demand::Nothing => pass.purpose == Purpose::Measure,
        };
        Ok(Episode {
            suite: job.suite.name.clone(),
            case: case.id.clone(),
            arm: pass.arm.cloned(),
            purpose: pass.purpose,
            outcome: played.outcome,
            ending: played.ending,
            incidents: played.incidents,
            markers,
            can_fetch,
            was_refused_a_fetch: answering.has_refused_a_fetch(),
            is_unasked: is_unasked && self.can_be_asked(job),
            steps: journal.store_steps(played.steps)?,
            stray_exchanges: strays
                .into_iter()
                .map(|(cause, exchange)| journal.store_exchange(cause, exchange, None))
                .collect::<Result<_>>()?,
        })
    }

    fn log_of_agent(&self, job: &Job<'_>, pass: Pass<'_>) -> PathBuf {
        let for_file = |name: &str| {
            String::from_iter(name.chars().take(40).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }))
        };
        let again = if pass.purpose == Purpose::Noise { ".again" } else { "" };
        let (suite, task, arm) = (
            for_file(&job.suite.name),
            for_file(&job.case().id),
            pass.arm.map_or("baseline".to_owned(), Arm::file_name),
        );
        self.journal.borrow().writer.log_path(&format!("{suite}.{}-{task}.{arm}{again}", job.index + 1))
    }
}
