//! Starts proxies, replays cases through them and calls the judge.
//!
//! Invariants:
//! - It does not know which proxy is ours. Each is a spec, started as a process and measured over HTTP.
//! - All that can be refused is refused before the first case runs.
//! - One case is in flight for each stub, which ties exchanges to cases without marking a request.
//! - A cluster stays on one lane and, in every arm, on one model server.
//! - It records; it computes no figure of a row.

mod bench;
mod fleet;
mod jobs;
mod journal;
mod judge;
mod lane;
mod outlook;
mod passage;
mod proxy;
mod replay;
mod rig;
mod timing;
mod trial;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use pressgauge_fetch::Cache;
use pressgauge_input::Encoding;
use pressgauge_model::{Endpoint, Location};
use pressgauge_run::{CaseRecord, Manifest, RunWriter, Settings, Shard, SuiteInfo};
use pressgauge_suites::{CONTROL, Data, Options, Source, Suite};
use pressgauge_wire::Digest;

pub use judge::{JudgeTask, calibrate};
pub use outlook::{Outlook, SuiteOutlook, foresee};
pub use passage::{Passage, Received};
pub use proxy::{ArmPlan, BuiltInSpecs};
pub use rig::{Remains, Rig};
pub use timing::{Timing, time, time_on_the_wire};

use crate::fleet::Fleet;
use crate::journal::Journal;
use crate::lane::Lane;
use crate::replay::Replay;

/// A run, as the user asked for it.
#[non_exhaustive]
pub struct Plan {
    pub settings: Settings,
    pub suites: Vec<SuitePlan>,
    pub arms: Vec<ArmPlan>,
    pub model: Option<ModelPlan>,
    pub out: PathBuf,
    /// How many cases are in flight at once; by default one for each model server.
    pub lanes: Option<NonZeroUsize>,
    pub shard: Option<Shard>,
    /// The arguments with which anyone can repeat it.
    pub command: Vec<String>,
}

#[non_exhaustive]
pub struct SuitePlan {
    pub source: Source,
    /// Keeps its first cases only.
    pub limit: Option<usize>,
    /// Of those, keeps a seeded choice of this many from each cluster.
    pub per_cluster: Option<usize>,
    pub encoding: Encoding,
}

#[derive(Default)]
#[non_exhaustive]
pub struct ModelPlan {
    /// By default the one model that the endpoints serve or, on Ollama, our default.
    pub name: Option<String>,
    /// By default the model judges its own answers. Only a named judge is asked whether two answers agree.
    pub judge: Option<String>,
    /// In tokens.
    pub window: Option<u64>,
    /// Without any, Ollama is found or installed.
    pub endpoints: Vec<Endpoint>,
    /// After this long without an answer, a server hangs.
    pub timeout: Option<Duration>,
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

impl Plan {
    /// With no model.
    pub fn new(settings: Settings, suites: Vec<SuitePlan>, arms: Vec<ArmPlan>, out: PathBuf) -> Plan {
        Plan { settings, suites, arms, model: None, out, lanes: None, shard: None, command: Vec::new() }
    }

    fn lanes(&self) -> usize {
        self.lanes.map_or(self.servers(), NonZeroUsize::get)
    }

    fn servers(&self) -> usize {
        self.model.as_ref().map_or(1, |model| model.endpoints.len().max(1))
    }

    /// Adds the controls, and reads the suites.
    async fn complete(&mut self, host: &Host) -> Result<Vec<Suite>> {
        // The vocabulary takes a while to load, and the first reply needs it.
        let tokenizer = self.settings.tokenizer;
        std::thread::spawn(move || tokenizer.count("a"));
        if self.model.is_some() {
            host.specs.add_controls(&mut self.arms)?;
            let control = Source::BuiltIn(CONTROL.to_owned());
            if self.suites.iter().all(|suite| suite.source != control) {
                self.suites.push(SuitePlan::new(control, None));
            }
        }
        proxy::refuse_name_clashes(&self.arms)?;
        RunWriter::check_folder(&self.out)?;
        let mut suites: Vec<Suite> = Vec::new();
        for plan in &self.suites {
            let suite = plan.load(&self.settings, host).await?;
            if suites.iter().any(|other| other.name == suite.name) {
                bail!("two suites are named `{}`; name each once, or rename one of the files", suite.name);
            }
            suites.push(suite);
        }
        Ok(suites)
    }
}

impl SuitePlan {
    pub fn new(source: Source, limit: Option<usize>) -> SuitePlan {
        SuitePlan { source, limit, per_cluster: None, encoding: Encoding::default() }
    }

    pub async fn load(&self, settings: &Settings, host: &Host) -> Result<Suite> {
        let (&SuitePlan { limit, per_cluster, encoding, .. }, &Settings { seed, order, dialect, stream, .. }) =
            (self, settings);
        let suite = self
            .source
            .load(&Options { seed, limit, per_cluster, order, dialect, stream, encoding }, &host.data)
            .await?;
        if let Source::File(path) = &self.source {
            let (path, formats, cases) = (path.display(), suite.formats.join(" and "), suite.cases.len());
            host.cache.progress().note(&format!("Read {path} as {formats}. Cases: {cases}."));
        }
        if let Some(caveat) = &suite.caveat {
            host.cache.progress().note(&format!("{}: {caveat}", suite.name));
        }
        Ok(suite)
    }
}

/// Carries out a plan, or the rest of it if its folder holds the start.
pub async fn evaluate(mut plan: Plan, host: &Host) -> Result<()> {
    let suites = plan.complete(host).await?;
    let mut manifest = prepare(&plan, &suites, host).await?;
    let fleet = Fleet::open(&plan, &suites, host).await?;
    [manifest.model, manifest.judge] =
        [&fleet.models, &fleet.judges].map(|models| Some(models.first()?.identity().clone()));
    manifest.model_sample = fleet.models.first().map(|model| model.sample().to_vec()).unwrap_or_default();

    let jobs = jobs::list(&suites, plan.shard, plan.servers());
    let mut journal = Journal::open(&plan.out, &manifest, &jobs)?;
    host.cache.progress().note(&journal.greeting());
    tracing::info!(cases = jobs.len(), arms = plan.arms.len(), lanes = plan.lanes(), "replaying");
    Replay::new(host, &plan, &suites, &jobs, &fleet.models, &mut journal).run().await?;
    if !fleet.judges.is_empty() {
        let is_named = plan.model.as_ref().is_some_and(|model| model.judge.is_some());
        judge::grade(&fleet.judges, plan.lanes(), is_named, &suites, &mut journal, host).await?;
    }
    journal.finish()
}

/// Installs each proxy and sees that it starts. The manifest names no model yet.
async fn prepare(plan: &Plan, suites: &[Suite], host: &Host) -> Result<Manifest> {
    let mut arms = Vec::new();
    for arm in &plan.arms {
        arms.push(arm.prepare(host).await?);
    }
    for arm in &plan.arms {
        let log = tempfile::NamedTempFile::new()?;
        Lane::through(arm, host, &plan.settings, log.path()).await?.close().await;
    }
    let mut manifest = Manifest::new(plan.settings.clone(), suites.iter().map(describe).collect::<Result<_>>()?, arms);
    (manifest.shard, manifest.command) = (plan.shard, plan.command.clone());
    Ok(manifest)
}

fn describe(suite: &Suite) -> Result<SuiteInfo> {
    let mut digests = Vec::with_capacity(suite.cases.len());
    for case in &suite.cases {
        digests.push(CaseRecord::of(&suite.name, case, Digest::of("")).digest(case.request.read()?.as_bytes()));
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
