//! A run, as the user asked for it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use pressgauge_backend::Endpoint;
use pressgauge_pricing::PriceList;
use pressgauge_record::{CONTROL, RunWriter, Settings, Shard};
use pressgauge_support::Encoding;
use pressgauge_tasks::{Options, Suite, SuiteSource};

use crate::proxy::arm_plan::refuse_name_clashes;
use crate::{ArmPlan, Host};

#[derive(Default)]
pub struct Plan {
    pub settings: Settings,
    pub prices: PriceList,
    pub suites: Vec<SuitePlan>,
    pub arms: Vec<ArmPlan>,
    pub model: Option<ModelPlan>,
    pub out: PathBuf,
    /// How many episodes are in flight at once. By default there is one for each model server.
    pub lanes: Option<NonZeroUsize>,
    pub shard: Option<Shard>,
    /// The arguments with which anyone can repeat it.
    pub command: Vec<String>,
}

pub struct SuitePlan {
    pub source: SuiteSource,
    /// Only so many cases from the start of the suite are kept.
    pub limit: Option<usize>,
    /// Of those, a seeded choice of this many is kept from each cluster.
    pub per_cluster: Option<usize>,
    pub encoding: Encoding,
}

#[derive(Default)]
pub struct ModelPlan {
    /// Without a name, the model is the only one that the endpoints serve or, on Ollama, our default.
    pub name: Option<String>,
    /// By default the model judges its own answers. Only a named judge is asked whether two answers agree.
    pub judge: Option<String>,
    /// The size of the model's window, in tokens.
    pub window: Option<u64>,
    /// Without any endpoint, Ollama is found or installed.
    pub endpoints: Vec<Endpoint>,
    /// After this long without an answer, a server is taken to hang.
    pub timeout: Option<Duration>,
}

impl Plan {
    pub(crate) fn lanes(&self) -> usize {
        self.lanes.map_or(self.servers(), NonZeroUsize::get)
    }

    pub(crate) fn servers(&self) -> usize {
        self.model.as_ref().map_or(1, |model| model.endpoints.len().max(1))
    }

    pub(crate) async fn add_controls_and_load_suites(&mut self, host: &Host) -> Result<Vec<Suite>> {
        // The vocabulary takes a while to load, and the first reply needs it.
        let tokenizer = self.settings.tokenizer;
        std::thread::spawn(move || tokenizer.count("a"));
        if self.model.is_some() {
            host.specs.add_controls(&mut self.arms)?;
            let control = SuiteSource::BuiltIn(CONTROL.to_owned());
            if self.suites.iter().all(|suite| suite.source != control) {
                self.suites.push(SuitePlan::new(control, None));
            }
        }
        refuse_name_clashes(&self.arms)?;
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
    pub fn new(source: SuiteSource, limit: Option<usize>) -> SuitePlan {
        SuitePlan { source, limit, per_cluster: None, encoding: Encoding::default() }
    }

    pub async fn load(&self, settings: &Settings, host: &Host) -> Result<Suite> {
        let (&SuitePlan { limit, per_cluster, encoding, .. }, &Settings { seed, order, dialect, stream, .. }) =
            (self, settings);
        let suite = self
            .source
            .load(&Options { seed, limit, per_cluster, order, dialect, stream, encoding }, &host.data)
            .await?;
        if let SuiteSource::File(path) = &self.source {
            let (path, formats, cases) = (path.display(), suite.formats.join(" and "), suite.cases.len());
            host.cache.progress().note(&format!("Read {path} as {formats}. Cases: {cases}."));
        }
        if let Some(caveat) = &suite.caveat {
            host.cache.progress().note(&format!("{}: {caveat}", suite.name));
        }
        Ok(suite)
    }
}
