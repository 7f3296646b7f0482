//! What a run would take, found by sending its cases through the proxies with no model behind them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use pressgauge_fetch::private_temporary_folder;
use pressgauge_model::{Availability, DEFAULT_MODEL, Forecast, Freshness, Location, Model};
use pressgauge_run::{Entry, Purpose, RunReader, Settings};
use pressgauge_stats::{Paired, Tally};
use pressgauge_suites::{Key, Suite, by_cluster, harmlessly_changed};
use pressgauge_wire::Request;

use crate::jobs::{self, Job};
use crate::journal::Journal;
use crate::replay::Replay;
use crate::{Host, JudgeTask, Plan, fleet, prepare};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outlook {
    pub suites: Vec<SuiteOutlook>,
    /// The baseline included.
    pub arms: usize,
    pub lanes: usize,
    /// `None` if no model is to be asked.
    pub model_calls: Option<u64>,
    pub cached_answers: u64,
    /// At most: one for each different answer in free text.
    pub judge_calls: u64,
    /// Without the judge, downloads and installs.
    pub time: Duration,
    /// Whether the time rests on this model's pace in an earlier run.
    pub knows_pace: bool,
    /// The arms whose prompts could not be seen, and were taken to be new.
    pub not_installed: Vec<String>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SuiteOutlook {
    pub name: String,
    /// In this shard.
    pub cases: usize,
    pub clusters: usize,
    /// The least margin within which the whole suite could show a harmless proxy to be: if no pair
    /// disagrees, and if a tenth do. `None` if it is not scored.
    pub margins: Option<[f64; 2]>,
}

/// Asks the model nothing, downloads neither it nor a proxy, and leaves no run folder.
pub async fn foresee(mut plan: Plan, host: &Host) -> Result<Outlook> {
    let suites = plan.complete(host).await?;
    let model = present_model(&plan, host).await?;
    let (arms, lanes) = (plan.arms.len() + 1, plan.lanes());
    let unseen: Vec<_> = plan.arms.extract_if(.., |arm| !arm.is_installed(host)).collect();
    let jobs = jobs::list(&suites, plan.shard, plan.servers());

    let folder =
        private_temporary_folder(&host.cache.path("")).or_else(|_| private_temporary_folder(&std::env::temp_dir()))?;
    let started = Instant::now();
    let mut journal = Journal::open(folder.path(), &prepare(&plan, &suites, host).await?, &jobs)?;
    Replay::new(host, &plan, &suites, &jobs, &[], &mut journal).run().await?;
    let without_model = started.elapsed();

    let mut forecast = Forecast::default();
    let mut judge_calls = 0;
    if let Some(model_plan) = &plan.model {
        let asked: Vec<&Job<'_>> = jobs.iter().filter(|job| job.case.key.is_some()).collect();
        add_what_arrived(journal.writer.reader(), &asked, &plan.settings, model.as_deref(), &mut forecast)?;
        for job in &asked {
            let case = job.case.load()?;
            let changed = harmlessly_changed(case.dialect, &case.request).filter(|_| case.key == Some(Key::Baseline));
            if let Some(changed) = changed {
                let request = case.dialect.read_request(changed.as_bytes())?;
                forecast.add(&request, false, Freshness::Cached, model.as_deref());
            }
        }
        let noise = jobs::drawn(&jobs, &suites, &plan, |_| true);
        for job in unseen.iter().flat_map(|_| asked.iter().copied()).chain(&noise) {
            forecast.add_unknown(&request_of(job)?);
        }
        let is_judged = |job: &Job<'_>| JudgeTask::of(job.suite, model_plan.judge.is_some()).is_some();
        let judged_suites = asked.chunk_by(|a, b| a.place.0 == b.place.0).filter(|jobs| is_judged(jobs[0]));
        judge_calls = (judged_suites.map(<[_]>::len).sum::<usize>() * arms) as u64;
    }
    let (model_time, knows_pace) = forecast.time(model.as_deref());
    // One server shares its processor among its lanes, which a pace that was learnt with them includes.
    let parallel = if knows_pace { lanes } else { lanes.min(plan.servers()) };
    Ok(Outlook {
        suites: suites.iter().map(|suite| SuiteOutlook::of(suite, &jobs)).collect(),
        arms,
        lanes,
        model_calls: plan.model.as_ref().map(|_| forecast.calls()),
        cached_answers: forecast.cached(),
        judge_calls,
        time: without_model + model_time.div_f64(parallel as f64),
        knows_pace,
        not_installed: unseen.iter().map(|arm| arm.arm().to_string()).collect(),
    })
}

/// The model, unless it or Ollama would have to be downloaded.
async fn present_model(plan: &Plan, host: &Host) -> Result<Option<Arc<Model>>> {
    let Some(model) = &plan.model else { return Ok(None) };
    if model.endpoints.is_empty() && matches!(host.find_ollama()?, Location::Pinned { missing_bytes: 1.., .. }) {
        return Ok(None);
    }
    let servers = fleet::servers(model, 1, host).await?;
    for server in servers.iter().filter(|server| server.is_ollama()) {
        if Availability::of(model.name.as_deref().unwrap_or(DEFAULT_MODEL), Some(server)).await?
            != Availability::Present
        {
            return Ok(None);
        }
    }
    Ok(fleet::on_each(&servers, model.name.as_deref(), model, host).await?.into_iter().next())
}

/// The model is asked about the last exchange of each trial.
fn add_what_arrived(
    run: &RunReader,
    asked: &[&Job<'_>],
    settings: &Settings,
    model: Option<&Model>,
    forecast: &mut Forecast,
) -> Result<()> {
    let asked: HashMap<(&str, &str), bool> =
        asked.iter().map(|job| ((&*job.suite.name, &*job.case.id), job.wants_words(settings))).collect();
    run.for_each_entry(|entry| {
        if let Entry::Trial(trial) = entry
            && trial.purpose == Purpose::Measure
            && let Some(&wants_words) = asked.get(&(&*trial.suite, &*trial.case))
            && let Some(exchange) = trial.exchanges().last()
            && let Ok(request) = exchange.dialect.read_request(&run.body(exchange.body)?)
        {
            forecast.add(&request, wants_words, Freshness::Cached, model);
        }
        Ok(())
    })
}

fn request_of(job: &Job<'_>) -> Result<Request> {
    Ok(job.case.dialect.read_request(job.case.request.read()?.as_bytes())?)
}

impl SuiteOutlook {
    fn of(suite: &Suite, jobs: &[Job<'_>]) -> SuiteOutlook {
        let own: Vec<&Job<'_>> = jobs.iter().filter(|job| job.suite.name == suite.name).collect();
        let clusters = by_cluster(suite.cases.iter().filter(|case| case.key.is_some()).map(|case| &*case.cluster));
        let margin = |marks: fn(usize) -> (bool, bool)| {
            let tally = |members: &Vec<usize>| {
                let mut tally = Tally::default();
                members.iter().map(|&position| marks(position)).for_each(|(baseline, arm)| tally.record(baseline, arm));
                tally
            };
            Paired::of(clusters.iter().map(tally)).map(|paired| paired.delta - paired.interval.low)
        };
        let a_tenth_disagrees = |position: usize| (position % 20 != 4, position % 20 != 14);
        SuiteOutlook {
            name: suite.name.clone(),
            cases: own.len(),
            clusters: own.chunk_by(|a, b| a.cluster == b.cluster).count(),
            margins: margin(|_| (true, true))
                .zip(margin(a_tenth_disagrees))
                .map(|(least, likely)| [least, likely.max(least)]),
        }
    }
}
