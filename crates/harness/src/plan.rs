//! A run, as the user asked for it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use pressgauge_backend::Endpoint;
use pressgauge_pricing::PriceList;
use pressgauge_record::{CONTROL, Manifest, RetrievalMode, RunWriter, Settings, Shard, read_manifest};
use pressgauge_support::Encoding;
use pressgauge_tasks::{Options, Suite, SuiteSource};

use crate::proxy::arm_plan::refuse_name_clashes;
use crate::proxy::built_in::CUT_QUESTION;
use crate::rounds::Rounds;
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
    /// Whether a row is no longer put to the model once its verdict is settled.
    pub stops_settled_rows: bool,
    /// The time by which the run is to end. The rows that are not settled by then stay so.
    pub deadline: Option<Instant>,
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
    /// The model that judges, in place of the default judge. Only such a model is asked whether two answers agree.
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
        let begun = read_manifest(&self.out).ok();
        begun.iter().for_each(|begun| self.keep_method_of(begun));
        let mut suites: Vec<Suite> = Vec::new();
        for plan in &self.suites {
            let suite = plan.load(&self.settings, host).await?;
            if suites.iter().any(|other| other.name == suite.name) {
                bail!("two suites are named `{}`; name each once, or rename one of the files", suite.name);
            }
            suites.push(suite);
        }
        if self.model.is_some()
            && begun.is_none_or(|begun| begun.arms.iter().any(|info| info.arm.proxy == CUT_QUESTION))
        {
            let without_payload = suites.iter().filter(|suite| suite.needs_only_its_questions);
            host.specs
                .add_question_control(&mut self.arms, without_payload.map(|suite| suite.name.clone()).collect())?;
            refuse_name_clashes(&self.arms)?;
        }
        Ok(suites)
    }

    /// A run that is resumed goes on as it began, also where the defaults have changed since.
    fn keep_method_of(&mut self, begun: &Manifest) {
        self.stops_settled_rows &= begun.suites.iter().any(|suite| suite.rounds > 0);
        if let Some((plan, judge)) = self.model.as_mut().zip(begun.judge.as_ref()) {
            plan.judge.get_or_insert_with(|| judge.name.clone());
        }
    }

    /// Gives the rounds of each suite. With `live` retrieval the tokens depend on the model too, so every case is asked.
    pub(crate) fn rounds(&self, suites: &[Suite]) -> Vec<Rounds> {
        let stops = self.stops_settled_rows && self.model.is_some() && self.settings.retrieval != RetrievalMode::Live;
        suites
            .iter()
            .map(|suite| if stops { Rounds::of(suite, self.settings.seed) } else { Rounds::default() })
            .collect()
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
