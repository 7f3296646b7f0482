//! The order of work: by arm, then by cluster, so that the model can reuse a payload's prefix.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use pressgauge_model::{Freshness, Model};
use pressgauge_run::{Arm, Entry, Incident, Outcome, Purpose, RetrievalMode, Settings, Trial};
use pressgauge_stub::{Fetching, Script, Source};
use pressgauge_suites::{Case, Key, Random, Stored, Suite, harmlessly_changed};
use pressgauge_wire::Reply;

use crate::journal::Journal;
use crate::lane::Lane;
use crate::{ArmPlan, Host, bench, trial};

/// What the stub says where no model is asked. It is never scored.
const CANNED: &str = "No model was asked.";
/// With this many in a row, the server is gone.
const MAX_MODEL_ERRORS: u32 = 10;
/// For the time left: a case that asks the model counts as this many that do not, and as one more
/// for each so many bytes of its share of the payload.
const MODEL_WEIGHT: usize = 20;
const BYTES_PER_WEIGHT: usize = 16;
const NOISE_STREAM: u32 = 100;

type Job<'a> = (&'a Suite, &'a Case<Stored>);

pub(crate) struct Replay<'a> {
    host: &'a Host,
    settings: &'a Settings,
    jobs: Vec<Job<'a>>,
    cluster_sizes: HashMap<(&'a str, &'a str), usize>,
    model: Option<Arc<Model>>,
    journal: &'a mut Journal,
    model_errors: u32,
    /// Cleared once waiting out a rate limit has not helped, until a case gets through.
    may_wait: bool,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(
        host: &'a Host,
        settings: &'a Settings,
        suites: &'a [Suite],
        model: Option<Arc<Model>>,
        journal: &'a mut Journal,
    ) -> Replay<'a> {
        let jobs: Vec<Job<'a>> =
            suites.iter().flat_map(|suite| by_cluster(suite).into_iter().map(move |case| (suite, case))).collect();
        let mut cluster_sizes = HashMap::new();
        jobs.iter().for_each(|(suite, case)| {
            *cluster_sizes.entry((suite.name.as_str(), case.cluster.as_str())).or_default() += 1
        });
        Replay { host, settings, jobs, cluster_sizes, model, journal, model_errors: 0, may_wait: true }
    }

    pub(crate) async fn run(mut self, plans: &'a [ArmPlan]) -> Result<()> {
        let progress = self.host.cache.progress();
        let arms: Vec<Option<Arm>> = std::iter::once(None).chain(plans.iter().map(|plan| Some(plan.arm()))).collect();
        let pending = arms.iter().flat_map(|arm| self.pending(&self.jobs, arm.as_ref(), Purpose::Measure));
        progress.begin("Replaying", pending.map(|job| self.weight(job)).sum());

        let mut direct = Lane::direct(self.settings).await?;
        self.play_all(&mut direct, &self.jobs.clone(), None, Purpose::Measure).await?;
        for plan in plans {
            self.run_arm(plan, &mut direct).await?;
        }
        let keyless = self.answered_jobs().into_iter().filter(|(_, case)| case.key == Some(Key::Baseline)).collect();
        let controls = [
            ("Trying a harmless change", keyless, Purpose::Harmless),
            ("Asking again", self.noise_jobs(), Purpose::Noise),
        ];
        for (task, jobs, purpose) in controls.into_iter().filter(|(_, jobs, _)| !jobs.is_empty()) {
            progress.begin(task, self.pending(&jobs, None, purpose).into_iter().map(|job| self.weight(job)).sum());
            self.play_all(&mut direct, &jobs, None, purpose).await?;
        }
        progress.end();
        Ok(())
    }

    async fn run_arm(&mut self, plan: &'a ArmPlan, direct: &mut Lane<'a>) -> Result<()> {
        let arm = plan.arm();
        // The bench comes last, so an arm that has one lacks only what the model failed on.
        if self.journal.is_benched(&arm) && self.pending(&self.jobs, Some(&arm), Purpose::Measure).is_empty() {
            return Ok(());
        }
        let mut lane =
            Lane::through(plan, self.host, self.settings, &self.journal.writer.log_path(&arm.file_name())).await?;
        self.may_wait = true;
        self.play_all(&mut lane, &self.jobs.clone(), Some(&arm), Purpose::Measure).await?;

        // After the measured cases, because a proxy may learn from what is fetched.
        let can_fetch = |(suite, case): &Job<'_>| {
            self.journal.done(&suite.name, &case.id, Some(&arm), Purpose::Measure).is_some_and(|done| done.can_fetch)
        };
        let marked: Vec<Job<'a>> = self
            .jobs
            .iter()
            .copied()
            .filter(|job| self.settings.retrieval != RetrievalMode::Always && can_fetch(job))
            .collect();
        self.play_all(&mut lane, &marked, Some(&arm), Purpose::Retrieve).await?;

        if !self.journal.is_benched(&arm) {
            self.host.cache.progress().detail(&format!("{arm}, timing"));
            let dialect = self.jobs.first().map(|(_, case)| case.dialect).unwrap_or_default();
            let bench = bench::measure(&mut lane, direct, arm, dialect, self.settings, self.journal).await?;
            self.journal.add(&Entry::Bench(bench))?;
        }
        lane.close().await;
        Ok(())
    }

    fn pending(&self, jobs: &[Job<'a>], arm: Option<&Arm>, purpose: Purpose) -> Vec<Job<'a>> {
        jobs.iter()
            .copied()
            .filter(|(suite, case)| self.journal.done(&suite.name, &case.id, arm, purpose).is_none())
            .collect()
    }

    fn weight(&self, (suite, case): Job<'a>) -> u64 {
        let sharers = self.cluster_sizes.get(&(suite.name.as_str(), case.cluster.as_str())).copied().unwrap_or(1);
        let with_model = MODEL_WEIGHT + case.request.bytes() / sharers / BYTES_PER_WEIGHT;
        if self.model.is_some() && case.key.is_some() { with_model as u64 } else { 1 }
    }

    fn answered_jobs(&self) -> Vec<Job<'a>> {
        let is_answered = |(suite, case): &Job<'_>| {
            self.journal.done(&suite.name, &case.id, None, Purpose::Measure).is_some_and(|done| done.has_answer)
        };
        self.jobs.iter().copied().filter(is_answered).collect()
    }

    /// A seeded choice of the answered cases, in an order of its own.
    fn noise_jobs(&self) -> Vec<Job<'a>> {
        let answered = self.answered_jobs();
        let drawn = Random::stream(self.settings.seed, NOISE_STREAM, 0).distinct(self.settings.noise, answered.len());
        drawn.into_iter().map(|index| answered[index]).collect()
    }

    async fn play_all(
        &mut self,
        lane: &mut Lane<'_>,
        jobs: &[Job<'a>],
        arm: Option<&Arm>,
        purpose: Purpose,
    ) -> Result<()> {
        let progress = self.host.cache.progress();
        for job in self.pending(jobs, arm, purpose) {
            progress.detail(&format!("{}, {}", arm.map_or("baseline".to_owned(), Arm::to_string), job.0.name));
            let trial = self.play(lane, job, arm, purpose).await?;
            self.model_errors = if matches!(trial.outcome, Outcome::ModelError(_)) { self.model_errors + 1 } else { 0 };
            if self.model_errors >= MAX_MODEL_ERRORS {
                bail!(
                    "the model failed {MAX_MODEL_ERRORS} times in a row ({}); mend that, then resume with the same --out",
                    trial.outcome
                );
            }
            self.journal.add(&Entry::Trial(Box::new(trial)))?;
            progress.advance(if purpose == Purpose::Retrieve { 0 } else { self.weight(job) });
        }
        Ok(())
    }

    async fn play(&mut self, lane: &mut Lane<'_>, job: Job<'_>, arm: Option<&Arm>, purpose: Purpose) -> Result<Trial> {
        let (suite, mut case) = (job.0, job.1.load()?);
        if purpose == Purpose::Harmless {
            case.request = harmlessly_changed(case.dialect, &case.request).unwrap_or(case.request);
        }
        let mut script = Script::new(self.source(job, purpose));
        if let Some(retrieval) = &lane.retrieval {
            script = script.fetching(retrieval.clone(), self.fetching(&case, purpose)?);
        }
        let lead_in = match case.follows {
            // A live model did not give the reply that this turn repeats, and a proxy may notice that.
            true => case.previous_turn().filter(|_| self.model.is_some() && arm.is_some()),
            false => case.lead_in(),
        };
        let played = trial::play(lane, &case, lead_in.as_ref(), &script, self.may_wait).await;
        self.may_wait =
            played.incidents.iter().filter(|incident| matches!(incident, Incident::RateLimit(_))).count() < 2;

        let first = played.turns.first().and_then(|turn| turn.exchanges.first());
        let marked = lane.retrieval.as_ref().zip(first).and_then(|(retrieval, exchange)| {
            let arrived = exchange.dialect?.read_request(&exchange.body).ok()?;
            Some((retrieval.markers(&arrived).len(), retrieval.can_be_called_in(&arrived)))
        });
        let (markers, can_fetch) = marked.unwrap_or_default();
        Ok(Trial {
            suite: suite.name.clone(),
            case: case.id.clone(),
            arm: arm.cloned(),
            purpose,
            outcome: played.outcome,
            incidents: played.incidents,
            markers,
            can_fetch,
            lead_in: played.lead_in.map(|passage| self.journal.store(passage)).transpose()?,
            turns: played.turns.into_iter().map(|passage| self.journal.store(passage)).collect::<Result<_>>()?,
        })
    }

    /// The model is asked only where its answer can make a pair.
    fn source(&self, (suite, case): Job<'_>, purpose: Purpose) -> Source {
        let overflowed = self
            .journal
            .done(&suite.name, &case.id, None, Purpose::Measure)
            .is_some_and(|baseline| baseline.overflowed);
        match (self.model.clone().filter(|_| case.key.is_some() && !overflowed), purpose) {
            (Some(model), Purpose::Measure | Purpose::Harmless) => Source::Live(model, Freshness::Cached),
            (Some(model), Purpose::Noise) => Source::Live(model, Freshness::Uncached),
            _ => Source::Canned(case.reply.clone().unwrap_or_else(|| Reply::text(CANNED))),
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

/// The cases in their order, but with each cluster together.
fn by_cluster(suite: &Suite) -> Vec<&Case<Stored>> {
    let mut first_seen: HashMap<&str, usize> = HashMap::new();
    for (position, case) in suite.cases.iter().enumerate() {
        first_seen.entry(&case.cluster).or_insert(position);
    }
    let mut cases: Vec<_> = suite.cases.iter().collect();
    cases.sort_by_key(|case| first_seen.get(case.cluster.as_str()).copied());
    cases
}
