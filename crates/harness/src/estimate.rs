//! What a run would take, found by sending its cases through the proxies with no model behind them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use pressgauge_backend::{
    Backend, DEFAULT_MODEL, Forecast, ModelChoice, NotDownloaded, OllamaLocation, PaceSource, Question,
};
use pressgauge_grade::graders::agreement::harmlessly_changed;
use pressgauge_record::{Entry, Purpose, RunReader, Settings, by_cluster};
use pressgauge_stats::{ClusterTally, Look, Paired};
use pressgauge_support::private_temporary_folder;
use pressgauge_tasks::Suite;

use crate::backends::{self, model_of};
use crate::evaluate::prepare_arms;
use crate::jobs::{self, Job};
use crate::journal::Journal;
use crate::judging::{Judges, task_of_named_judge};
use crate::player::Player;
use crate::rounds::Rounds;
use crate::schedule::Schedule;
use crate::{Host, Plan, provider_estimate};

#[derive(Debug, Clone)]
pub struct RunEstimate {
    pub suites: Vec<SuiteEstimate>,
    /// The number of arms, with the baseline counted as one.
    pub arms: usize,
    pub lanes: usize,
    /// The calls that the answer cache cannot serve, if a model is to be asked.
    pub model_calls: Option<u64>,
    pub cached_answers: u64,
    /// Whether the run stops a row that is settled, and so may take fewer calls and less time.
    pub can_stop_early: bool,
    /// The most calls that the judge can take, which is one for each answer.
    pub judge_calls: u64,
    /// The time that the run would take, without the judge, downloads and installs.
    pub time: Duration,
    pub pace_source: PaceSource,
    /// The name of the model, if the run would have to download it first.
    pub model_to_download: Option<String>,
    /// The arms whose prompts could not be seen, and were taken to be new.
    pub not_installed: Vec<String>,
    /// Says in words what a provider would charge.
    pub spending: Option<String>,
    /// The episodes of a user's own agent, which the calls and the time leave out.
    pub episodes_of_agents: usize,
}

#[derive(Debug, Clone)]
pub struct SuiteEstimate {
    pub name: String,
    /// The number of cases in this shard.
    pub cases: usize,
    pub clusters: usize,
    /// The least margin within which the whole suite could show a harmless proxy to be: if no pair
    /// disagrees, and if a tenth do. A suite that is not scored has none.
    pub margins: Option<[f64; 2]>,
}

/// Estimates a run. This asks the model nothing, downloads neither it nor a proxy, and leaves no run folder.
pub async fn estimate_run(mut plan: Plan, host: &Host) -> Result<RunEstimate> {
    let suites = plan.add_controls_and_load_suites(host).await?;
    let backends = open_without_download(&plan, host).await?;
    let (arms, lanes) = (plan.arms.len() + 1, plan.lanes());
    let not_installed: Vec<_> = plan.arms.extract_if(.., |arm| !arm.is_installed(host)).collect();
    // Nobody knows when a row will be settled, so the estimate is for a run in which none is.
    let (stops, rounds) = (plan.rounds(&suites), Vec::from_iter(suites.iter().map(|_| Rounds::default())));
    let all_jobs = jobs::list(&suites, &rounds, plan.shard);
    let spending = plan.provider().map(|_| provider_estimate::describe(&plan, &all_jobs, 0.0)).transpose()?;
    // A user's agent is not started, since what it does follows from replies that only a model can give.
    let is_of_agent = |job: &Job<'_>| job.suite.runs_commands();
    let episodes_of_agents = all_jobs
        .iter()
        .filter(|job| is_of_agent(job))
        .map(|job| 1 + plan.arms.iter().filter(|arm| arm.plays(&job.suite.name)).count())
        .sum();
    let suite_estimates =
        suites.iter().zip(&stops).map(|(suite, rounds)| SuiteEstimate::of(suite, rounds, &all_jobs)).collect();
    let jobs = Vec::from_iter(
        (0..).zip(all_jobs.into_iter().filter(|job| !is_of_agent(job))).map(|(number, job)| Job { number, ..job }),
    );

    let folder =
        private_temporary_folder(&host.cache.path("")).or_else(|_| private_temporary_folder(&std::env::temp_dir()))?;
    let started = Instant::now();
    let journal = RefCell::new(Journal::open(folder.path(), &prepare_arms(&plan, &suites, host).await?, &jobs)?);
    Schedule::new(Player::new(host, &plan, &[], None, &journal), &suites, &rounds, &jobs)
        .run(&Judges::default())
        .await?;
    let time_without_model = started.elapsed();

    let mut forecast = Forecast::new(model_of(&backends));
    let asked: Vec<&Job<'_>> = jobs.iter().filter(|job| plan.model.is_some() && job.is_put_to_model()).collect();
    add_what_arrived(journal.borrow().writer.reader(), &asked, &plan.settings, &mut forecast)?;
    for job in asked.iter().filter(|job| job.lacks_key()) {
        let case = job.load()?;
        if let Some(changed) = harmlessly_changed(case.dialect, &case.request) {
            forecast.add(Question::new(&case.dialect.read_request(changed.as_bytes())?));
        }
    }
    let noise = jobs::draw_for_noise(&jobs, &suites, &stops, &plan, |_| plan.model.is_some());
    for job in not_installed.iter().flat_map(|_| &asked).chain(&noise) {
        forecast.add_uncached(&job.load()?.read()?);
    }
    let by_suite = asked.chunk_by(|a, b| a.suite.name == b.suite.name);
    let judged_cases: usize =
        by_suite.filter(|jobs| task_of_named_judge(jobs[0].suite, &plan).is_some()).map(<[_]>::len).sum();
    let local_model = plan.model.as_ref().filter(|model| model.provider.is_none());
    let model_name = match model_of(&backends) {
        Some(model) => model.identity.name.as_str(),
        None => local_model.and_then(|model| model.name.as_deref()).unwrap_or(DEFAULT_MODEL),
    };
    let (model_time, pace_source) = forecast.time(model_name);
    // One server shares its processor among its lanes, which a pace that was learnt with them includes.
    let parallel = if pace_source == PaceSource::LastRun { lanes } else { lanes.min(plan.servers()) };
    Ok(RunEstimate {
        suites: suite_estimates,
        spending,
        episodes_of_agents,
        can_stop_early: stops.iter().any(|rounds| rounds.count() > 1) && plan.shard.is_none(),
        arms,
        lanes,
        model_calls: plan.model.as_ref().map(|_| forecast.calls()),
        cached_answers: forecast.cached_answers,
        judge_calls: (judged_cases * arms) as u64,
        time: time_without_model + model_time.div_f64(parallel as f64),
        pace_source,
        model_to_download: (local_model.is_some() && backends.is_empty()).then(|| model_name.to_owned()),
        not_installed: not_installed.iter().map(|arm| arm.arm().to_string()).collect(),
    })
}

/// Opens the run's back ends. There are none if the model or its server would have to be downloaded.
async fn open_without_download(plan: &Plan, host: &Host) -> Result<Vec<Arc<dyn Backend>>> {
    let Some(model) = plan.model.as_ref().filter(|model| model.provider.is_none()) else { return Ok(Vec::new()) };
    if model.endpoints.is_empty() && matches!(host.find_ollama()?, OllamaLocation::Pinned { missing_bytes: 1.., .. }) {
        return Ok(Vec::new());
    }
    let choice = ModelChoice { may_download: false, ..backends::model_choice(model, host) };
    let opened = backends::open_on_each(&backends::servers(model, 1, host).await?, choice, model).await;
    opened.or_else(|error| if error.is::<NotDownloaded>() { Ok(Vec::new()) } else { Err(error) })
}

/// Adds the last exchange of each episode, which is the one that the model would be asked. Of a live task it adds them all.
fn add_what_arrived(
    run: &RunReader,
    asked: &[&Job<'_>],
    settings: &Settings,
    forecast: &mut Forecast<'_>,
) -> Result<()> {
    let asked: HashMap<_, _> =
        asked.iter().map(|job| ((&*job.suite.name, &*job.case().id), job.wanted(settings))).collect();
    run.for_each_entry(|entry| {
        if let Entry::Episode(episode) = entry
            && episode.purpose == Purpose::Measure
            && let Some(&wanted) = asked.get(&(&*episode.suite, &*episode.case))
        {
            let skipped = if episode.ending.is_some() { 0 } else { episode.exchanges().count().saturating_sub(1) };
            for exchange in episode.exchanges().skip(skipped) {
                let Ok(request) = exchange.dialect.read_request(&run.body(exchange.body)?) else { continue };
                forecast.add(Question { wanted, ..Question::new(&request) });
            }
        }
        Ok(())
    })
}

impl SuiteEstimate {
    fn of(suite: &Suite, rounds: &Rounds, jobs: &[Job<'_>]) -> SuiteEstimate {
        let own: Vec<&Job<'_>> = jobs.iter().filter(|job| job.suite.name == suite.name).collect();
        let clusters = by_cluster(suite.cases.iter().filter(|case| case.grading.is_some()).map(|case| &*case.cluster));
        let margin = |marks: fn(usize) -> (bool, bool)| {
            let tally = |members: &Vec<usize>| {
                let mut tally = ClusterTally::default();
                members.iter().map(|&position| marks(position)).for_each(|(baseline, arm)| tally.record(baseline, arm));
                tally
            };
            let paired = Paired::of(clusters.iter().map(tally))?.at(Look::after_round(rounds.count(), rounds.count()));
            Some(paired.delta - paired.interval.low)
        };
        let a_tenth_disagrees = |position: usize| (position % 20 != 4, position % 20 != 14);
        SuiteEstimate {
            name: suite.name.clone(),
            cases: own.len(),
            clusters: own.chunk_by(|a, b| a.cluster == b.cluster).count(),
            margins: margin(|_| (true, true))
                .zip(margin(a_tenth_disagrees))
                .map(|(least, likely)| [least, likely.max(least)]),
        }
    }
}
