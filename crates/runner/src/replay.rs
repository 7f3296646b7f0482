//! The order of work: by arm, then by cluster, with each lane taking the next cluster of its server.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use pressgauge_model::{Freshness, Model};
use pressgauge_run::{Arm, Entry, Outcome, Purpose, RetrievalMode, Settings, Trial};
use pressgauge_stub::{Fetching, Script, Source};
use pressgauge_suites::{Case, Key, Suite, harmlessly_changed};
use pressgauge_wire::Reply;

use crate::jobs::{self, Job};
use crate::journal::{Done, Journal};
use crate::lane::Lane;
use crate::{ArmPlan, Host, Plan, bench, trial};

/// What the stub says where no model is asked. It is never scored.
const CANNED: &str = "No model was asked.";
/// With this many in a row, the server is gone.
const MAX_MODEL_ERRORS: u32 = 10;
/// For the time left: a case that asks the model counts as this many that do not, and as one more
/// for each so many bytes of its share of the payload.
const MODEL_WEIGHT: usize = 20;
const BYTES_PER_WEIGHT: usize = 16;
const IDLE_LANES: usize = 4;

/// Its lanes take turns on one thread, and none holds the journal while it waits.
pub(crate) struct Replay<'a> {
    host: &'a Host,
    plan: &'a Plan,
    settings: &'a Settings,
    suites: &'a [Suite],
    jobs: &'a [Job<'a>],
    /// One for each server.
    models: &'a [Arc<Model>],
    journal: RefCell<&'a mut Journal>,
    /// In a row, for each server.
    model_errors: Vec<Cell<u32>>,
    /// Set when a lane fails. The others end the case that they are on, so that its answer is kept.
    is_stopping: Cell<bool>,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(
        host: &'a Host,
        plan: &'a Plan,
        suites: &'a [Suite],
        jobs: &'a [Job<'a>],
        models: &'a [Arc<Model>],
        journal: &'a mut Journal,
    ) -> Replay<'a> {
        let (settings, model_errors) = (&plan.settings, vec![Cell::new(0); plan.servers()]);
        Replay {
            host,
            plan,
            settings,
            suites,
            jobs,
            models,
            journal: journal.into(),
            model_errors,
            is_stopping: false.into(),
        }
    }

    pub(crate) async fn run(&self) -> Result<()> {
        let progress = self.host.cache.progress();
        let arms: Vec<Option<Arm>> =
            [None].into_iter().chain(self.plan.arms.iter().map(|plan| Some(plan.arm()))).collect();
        progress
            .begin("Replaying", arms.iter().map(|arm| self.work_left(self.jobs, arm.as_ref(), Purpose::Measure)).sum());

        let mut direct = Vec::new();
        // With no model and no proxy, nothing can tell how many there are.
        for _ in 0..self.plan.lanes().max(if self.models.is_empty() { IDLE_LANES } else { 1 }) {
            direct.push(Lane::direct(self.settings).await?);
        }
        self.play_all(&mut direct, self.jobs, None, Purpose::Measure).await?;
        for plan in &self.plan.arms {
            self.run_arm(plan, &mut direct[0]).await?;
        }
        let answered = self.jobs_where(None, |done| done.has_answer);
        let keyless = answered.iter().copied().filter(|job| job.case.key == Some(Key::Baseline)).collect();
        let controls = [
            ("Trying a harmless change", keyless, Purpose::Harmless),
            ("Asking again", self.noise_jobs(), Purpose::Noise),
        ];
        for (task, jobs, purpose) in controls.into_iter().filter(|(_, jobs, _)| !jobs.is_empty()) {
            progress.begin(task, self.work_left(&jobs, None, purpose));
            self.play_all(&mut direct, &jobs, None, purpose).await?;
        }
        progress.end();
        Ok(())
    }

    async fn run_arm(&self, plan: &'a ArmPlan, direct: &mut Lane<'a>) -> Result<()> {
        let arm = plan.arm();
        let is_benched = self.journal.borrow().is_benched(&arm);
        // The bench comes last, so an arm that has one lacks only what the model failed on.
        let clusters =
            self.pending(self.jobs, Some(&arm), Purpose::Measure).chunk_by(|a, b| a.cluster == b.cluster).count();
        if is_benched && clusters == 0 {
            return Ok(());
        }
        let count = if plan.is_started_by_us() { self.plan.lanes().min(clusters.max(1)) } else { 1 };
        let name = |lane: usize| if lane == 0 { arm.file_name() } else { format!("{}.{lane}", arm.file_name()) };
        let logs: Vec<_> = (0..count).map(|lane| self.journal.borrow().writer.log_path(&name(lane))).collect();
        let mut lanes = Lane::several_through(plan, self.host, self.settings, &logs).await?;
        self.play_all(&mut lanes, self.jobs, Some(&arm), Purpose::Measure).await?;

        // After the measured cases, because a proxy may learn from what is fetched.
        let marked =
            self.jobs_where(Some(&arm), |done| done.can_fetch && self.settings.retrieval != RetrievalMode::Always);
        self.play_all(&mut lanes, &marked, Some(&arm), Purpose::Retrieve).await?;

        if !is_benched {
            self.host.cache.progress().detail(&format!("{arm}, timing"));
            let dialect = self.jobs.first().map(|job| job.case.dialect).unwrap_or_default();
            let bench = bench::measure(&mut lanes[0], direct, arm, dialect, self.settings, &self.journal).await?;
            self.journal.borrow_mut().add(&Entry::Bench(bench))?;
        }
        join_all(lanes.into_iter().map(Lane::close)).await;
        Ok(())
    }

    fn pending(&self, jobs: &[Job<'a>], arm: Option<&Arm>, purpose: Purpose) -> Vec<Job<'a>> {
        jobs.iter().copied().filter(|job| self.journal.borrow().done(job, arm, purpose).is_none()).collect()
    }

    fn jobs_where(&self, arm: Option<&Arm>, is_wanted: impl Fn(Done) -> bool) -> Vec<Job<'a>> {
        let is_wanted = |job: &Job<'_>| self.journal.borrow().done(job, arm, Purpose::Measure).is_some_and(&is_wanted);
        self.jobs.iter().copied().filter(is_wanted).collect()
    }

    fn work_left(&self, jobs: &[Job<'a>], arm: Option<&Arm>, purpose: Purpose) -> u64 {
        self.pending(jobs, arm, purpose).iter().map(|job| self.weight(job)).sum()
    }

    fn weight(&self, job: &Job<'_>) -> u64 {
        let with_model = MODEL_WEIGHT + job.case.request.bytes() / job.cluster_size / BYTES_PER_WEIGHT;
        if !self.models.is_empty() && job.case.key.is_some() { with_model as u64 } else { 1 }
    }

    fn noise_jobs(&self) -> Vec<Job<'a>> {
        let baseline = |job: &Job<'_>| self.journal.borrow().done(job, None, Purpose::Measure);
        let drawn =
            jobs::drawn(self.jobs, self.suites, self.plan, |job| baseline(job).is_none_or(|done| !done.overflowed));
        drawn.into_iter().filter(|job| baseline(job).is_some_and(|done| done.has_answer)).collect()
    }

    async fn play_all(
        &self,
        lanes: &mut [Lane<'_>],
        jobs: &[Job<'a>],
        arm: Option<&Arm>,
        purpose: Purpose,
    ) -> Result<()> {
        let pending = self.pending(jobs, arm, purpose);
        // With fewer lanes than servers, a lane serves several.
        let mut queues = vec![VecDeque::new(); lanes.len().min(self.plan.servers())];
        let count = queues.len();
        pending.chunk_by(|a, b| a.cluster == b.cluster).for_each(|jobs| queues[jobs[0].server % count].push_back(jobs));
        let queues = &RefCell::new(queues);
        let work = async |(index, lane): (usize, &mut Lane<'_>)| {
            let next = || queues.borrow_mut()[index % count].pop_front();
            while let Some(cluster) = next() {
                self.play_cluster(lane, cluster, arm, purpose).await.inspect_err(|_| self.is_stopping.set(true))?;
            }
            Ok(())
        };
        let ended: Vec<Result<()>> = join_all(lanes.iter_mut().enumerate().map(work)).await;
        ended.into_iter().collect()
    }

    async fn play_cluster(
        &self,
        lane: &mut Lane<'_>,
        jobs: &[Job<'a>],
        arm: Option<&Arm>,
        purpose: Purpose,
    ) -> Result<()> {
        let progress = self.host.cache.progress();
        progress.detail(&format!("{}, {}", arm.map_or("baseline".to_owned(), Arm::to_string), jobs[0].suite.name));
        for (at, job) in jobs.iter().enumerate().take_while(|_| !self.is_stopping.get()) {
            // A live model did not give the reply that a later turn repeats, and after a resume no
            // earlier turn was seen at all. A proxy may notice either.
            let repeats_previous_turn = !self.models.is_empty() || (at == 0 && purpose == Purpose::Measure);
            let trial = self.play(lane, job, arm, purpose, repeats_previous_turn).await?;
            let arm_name = || arm.map_or("baseline".to_owned(), Arm::to_string);
            tracing::debug!(
                suite = trial.suite,
                case = trial.case,
                arm = arm_name(),
                ?purpose,
                outcome = trial.outcome.name(),
                "played"
            );
            let errors = &self.model_errors[job.server];
            // On a resume, the cases that the model always refuses come one after another.
            let is_new = !self.journal.borrow().was_tried(job, arm, purpose);
            errors.set(if matches!(trial.outcome, Outcome::ModelError(_)) {
                errors.get() + u32::from(is_new)
            } else {
                0
            });
            if errors.get() >= MAX_MODEL_ERRORS {
                let endpoint = self.plan.model.as_ref().and_then(|model| model.endpoints.get(job.server));
                let place = endpoint.map(|endpoint| format!(" at {endpoint}")).unwrap_or_default();
                bail!(
                    "the model{place} failed {MAX_MODEL_ERRORS} times in a row ({}); mend that, then resume with the same --out",
                    trial.outcome
                );
            }
            self.journal.borrow_mut().add_trial(job, trial)?;
            progress.advance(if purpose == Purpose::Retrieve { 0 } else { self.weight(job) });
        }
        Ok(())
    }

    async fn play(
        &self,
        lane: &mut Lane<'_>,
        job: &Job<'_>,
        arm: Option<&Arm>,
        purpose: Purpose,
        repeats_previous_turn: bool,
    ) -> Result<Trial> {
        let mut case = job.case.load()?;
        if purpose == Purpose::Harmless {
            case.request = harmlessly_changed(case.dialect, &case.request).unwrap_or(case.request);
        }
        let mut script = Script::new(self.source(job, purpose)).wanting_words(job.wants_words(self.settings));
        if let Some(retrieval) = &lane.retrieval {
            script = script.fetching(retrieval.clone(), self.fetching(&case, purpose)?);
        }
        let played = trial::play(lane, &case, repeats_previous_turn, &script).await;

        let first = played.turns.first().and_then(|turn| turn.exchanges.first());
        let marked = lane.retrieval.as_ref().zip(first).and_then(|(retrieval, exchange)| {
            let arrived = exchange.dialect?.read_request(&exchange.body).ok()?;
            Some((retrieval.markers(&arrived).len(), retrieval.can_be_called_in(&arrived)))
        });
        let (markers, can_fetch) = marked.unwrap_or_default();
        let mut journal = self.journal.borrow_mut();
        Ok(Trial {
            suite: job.suite.name.clone(),
            case: case.id.clone(),
            arm: arm.cloned(),
            purpose,
            outcome: played.outcome,
            incidents: played.incidents,
            markers,
            can_fetch,
            lead_in: played.lead_in.map(|passage| journal.store(passage)).transpose()?,
            turns: played.turns.into_iter().map(|passage| journal.store(passage)).collect::<Result<_>>()?,
        })
    }

    /// The model is asked only where its answer can make a pair.
    fn source(&self, job: &Job<'_>, purpose: Purpose) -> Source {
        let baseline = self.journal.borrow().done(job, None, Purpose::Measure);
        let can_pair = job.case.key.is_some() && !baseline.is_some_and(|baseline| baseline.overflowed);
        match (self.models.get(job.server).cloned().filter(|_| can_pair), purpose) {
            (Some(model), Purpose::Measure | Purpose::Harmless) => Source::Live(model, Freshness::Cached),
            (Some(model), Purpose::Noise) => Source::Live(model, Freshness::Uncached),
            _ => Source::Canned(job.case.reply.clone().unwrap_or_else(|| Reply::text(CANNED))),
        }
    }

    fn fetching(&self, case: &Case, purpose: Purpose) -> Result<Fetching> {
        Ok(match (self.settings.retrieval, &case.evidence) {
            _ if purpose == Purpose::Retrieve => Fetching::Always,
            (RetrievalMode::Always, _) => Fetching::Always,
            (RetrievalMode::Live, _) => Fetching::Freely,
            (RetrievalMode::Needed, Some(evidence)) => {
                Fetching::Unless(evidence.in_request(&case.dialect.read_request(case.request.as_bytes())?))
            }
            (RetrievalMode::Never | RetrievalMode::Needed, _) => Fetching::Never,
        })
    }
}
