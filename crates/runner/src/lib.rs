//! Starts proxies, replays cases through them and calls the judge.
//!
//! Invariants:
//! - It does not know which proxy is ours. Each is a spec, started as a process and measured over HTTP.
//! - All that can be refused is refused before the first case runs.
//! - One case is in flight for each stub, which ties exchanges to cases without marking a request.
//! - It records; it computes no figure of a row.

mod bench;
mod journal;
mod judge;
mod lane;
mod passage;
mod proxy;
mod replay;
mod rig;
mod timing;
mod trial;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use pressgauge_fetch::Cache;
use pressgauge_model::{Location, Model, Server};
use pressgauge_run::{FORMAT, Manifest, RunWriter, Settings, SuiteInfo};
use pressgauge_suites::{CONTROL, Data, Options, Source, Suite};
use pressgauge_wire::Digest;

pub use judge::{JudgeTask, calibrate};
pub use passage::{Passage, Received};
pub use proxy::{ArmPlan, BuiltInSpecs};
pub use rig::{Remains, Rig};
pub use timing::{Timing, time, time_on_the_wire};

use crate::journal::Journal;
use crate::lane::Lane;
use crate::replay::Replay;

/// A run, as the user asked for it.
pub struct Plan {
    pub settings: Settings,
    /// Each with the number of its cases to run, if not all.
    pub suites: Vec<(Source, Option<usize>)>,
    pub arms: Vec<ArmPlan>,
    pub model: Option<ModelPlan>,
    pub out: PathBuf,
}

pub struct ModelPlan {
    pub name: String,
    /// By default the model judges its own answers. Only a named judge is asked whether two answers agree.
    pub judge: Option<String>,
    /// In tokens.
    pub window: Option<u64>,
}

/// What the runner takes from the program around it.
pub struct Host {
    /// The pressgauge binary: `{self}` in a spec.
    pub program: PathBuf,
    pub cache: Cache,
    pub data: Data,
    /// The address of an Ollama that runs already.
    pub ollama_host: Option<String>,
    pub specs: BuiltInSpecs,
    /// The calibrations that come with the program, as JSON.
    pub calibrations: Vec<&'static str>,
}

impl Host {
    pub fn find_ollama(&self) -> Result<Location> {
        Location::find(self.ollama_host.as_deref(), &self.cache)
    }
}

/// Carries out a plan, or the rest of it if its folder holds the start.
pub async fn evaluate(mut plan: Plan, host: &Host) -> Result<()> {
    if plan.model.is_some() {
        host.specs.add_controls(&mut plan.arms)?;
        if !plan.suites.iter().any(|(source, _)| *source == Source::BuiltIn(CONTROL.to_owned())) {
            plan.suites.push((Source::BuiltIn(CONTROL.to_owned()), None));
        }
    }
    proxy::refuse_name_clashes(&plan.arms)?;
    RunWriter::check_folder(&plan.out)?;
    let suites = load_suites(&plan, host).await?;
    let mut arms = Vec::new();
    for arm in &plan.arms {
        arms.push(arm.prepare(host).await?);
    }
    for arm in &plan.arms {
        let log = tempfile::NamedTempFile::new()?;
        Lane::through(arm, host, &plan.settings, log.path()).await?.close().await;
    }
    let (model, judge) = open_models(plan.model.as_ref(), &suites, host).await?;

    let manifest = Manifest {
        format: FORMAT,
        pressgauge: env!("CARGO_PKG_VERSION").to_owned(),
        settings: plan.settings.clone(),
        suites: suites.iter().map(describe).collect::<Result<_>>()?,
        arms,
        model: model.as_ref().map(|model| model.identity().clone()),
        judge: judge.as_ref().map(|judge| judge.identity().clone()),
    };
    let mut journal = Journal::open(&plan.out, &manifest, host.cache.progress())?;
    journal.add_cases(&suites)?;
    Replay::new(host, &plan.settings, &suites, model, &mut journal).run(&plan.arms).await?;
    if let Some(judge) = judge {
        let is_named = plan.model.is_some_and(|model| model.judge.is_some());
        judge::grade(&judge, is_named, &suites, &mut journal, host).await?;
    }
    journal.finish()
}

async fn load_suites(plan: &Plan, host: &Host) -> Result<Vec<Suite>> {
    let settings = &plan.settings;
    let mut suites: Vec<Suite> = Vec::new();
    for (source, limit) in &plan.suites {
        let options = Options {
            seed: settings.seed,
            limit: *limit,
            order: settings.order,
            dialect: settings.dialect,
            stream: settings.stream,
        };
        let suite = source.load(&options, &host.data).await?;
        if suites.iter().any(|other| other.name == suite.name) {
            bail!("two suites are named `{}`; name each once, or rename one of the files", suite.name);
        }
        if let Source::File(path) = source {
            let (path, formats, cases) = (path.display(), suite.formats.join(" and "), suite.cases.len());
            host.cache.progress().note(&format!("Read {path} as {formats}. Cases: {cases}."));
        }
        if let Some(caveat) = &suite.caveat {
            host.cache.progress().note(&format!("{}: {caveat}", suite.name));
        }
        suites.push(suite);
    }
    Ok(suites)
}

/// The model that answers and, if any answer is free text, the one that judges.
async fn open_models(
    plan: Option<&ModelPlan>,
    suites: &[Suite],
    host: &Host,
) -> Result<(Option<Arc<Model>>, Option<Arc<Model>>)> {
    let Some(plan) = plan else { return Ok((None, None)) };
    let server = Arc::new(Server::start(host.find_ollama()?, &host.cache).await?);
    let open = async |name: &str| Model::open(server.clone(), name, plan.window, &host.cache).await.map(Arc::new);
    let model = open(&plan.name).await?;
    let judge = match &plan.judge {
        _ if suites.iter().all(|suite| JudgeTask::of(suite, plan.judge.is_some()).is_none()) => None,
        Some(name) => Some(open(name).await?),
        None => Some(model.clone()),
    };
    Ok((Some(model), judge))
}

fn describe(suite: &Suite) -> Result<SuiteInfo> {
    let mut digests = Vec::with_capacity(suite.cases.len());
    for case in &suite.cases {
        let about = serde_json::to_string(&(&case.id, &case.cluster, case.replays_lead_in, &case.key))?;
        digests.push(Digest::of_all([about, case.request.read()?]));
    }
    Ok(SuiteInfo {
        name: suite.name.clone(),
        cases: suite.cases.len(),
        digest: Digest::of_all(digests),
        order: suite.order,
        data: suite.data.clone(),
        caveat: suite.caveat.clone(),
    })
}
