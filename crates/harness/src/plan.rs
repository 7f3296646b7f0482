//! A run, as the user asked for it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use pressgauge_backend::{CAPABLE_MODEL, Endpoint, ProviderAccess, SpendingStop};
use pressgauge_pricing::PriceList;
use pressgauge_record::{Arm, CONTROL, Manifest, RetrievalMode, Role, RunWriter, Settings, Shard, read_manifest};
use pressgauge_support::Encoding;
use pressgauge_tasks::{Options, Suite, SuiteSource};

use crate::proxy::arm_plan::refuse_name_clashes;
use crate::proxy::built_in::{CUT_OBSERVATIONS, CUT_QUESTION};
use crate::rounds::Rounds;
use crate::{ArmPlan, Host};

/// A real agent's first prompt alone is larger than the usual window.
const WINDOW_FOR_AGENTS: u64 = 32_768;

#[derive(Default)]
pub struct Plan {
    pub settings: Settings,
    pub prices: PriceList,
    pub suites: Vec<SuitePlan>,
    pub arms: Vec<ArmPlan>,
    pub model: Option<ModelPlan>,
    pub out: PathBuf,
    /// The folder that the user named, where the run is only one part of what a command keeps there.
    pub enclosing_out: Option<PathBuf>,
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
    /// For a proxy or a level, the number of clusters that are put to the model. The suite then has one look, and does not stop.
    pub asked: BTreeMap<String, usize>,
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
    /// If there is a provider, it answers in place of any server.
    pub provider: Option<ProviderPlan>,
}

pub struct ProviderPlan {
    pub access: ProviderAccess,
    /// The dollars that the whole run may spend, with all that it spent before a resume.
    pub max_spend: f64,
}

impl Plan {
    pub(crate) fn lanes(&self) -> usize {
        self.lanes.map_or(self.servers(), NonZeroUsize::get)
    }

    pub(crate) fn provider(&self) -> Option<&ProviderPlan> {
        self.model.as_ref()?.provider.as_ref()
    }

    pub(crate) fn servers(&self) -> usize {
        self.model.as_ref().map_or(1, |model| model.endpoints.len().max(1))
    }

    pub(crate) async fn add_controls_and_load_suites(&mut self, host: &Host) -> Result<Vec<Suite>> {
        // The vocabulary takes a while to load, and the first reply needs it.
        let tokenizer = self.settings.tokenizer;
        std::thread::spawn(move || tokenizer.count("a"));
        if self.model.is_some() {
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
        if self.model.is_some() {
            self.choose_model_for(&mut suites)?;
            self.add_controls(&suites, begun.as_ref(), host)?;
        }
        // With `live` retrieval the tokens depend on the model, so a case that is not asked would overstate the saving.
        if self.settings.retrieval == RetrievalMode::Live {
            self.suites.iter_mut().for_each(|suite| suite.asked.clear());
        }
        refuse_name_clashes(&self.arms)?;
        Ok(suites)
    }

    /// Fits the defaults to live tasks, and has the cases ask a provider for the user's model.
    fn choose_model_for(&mut self, suites: &mut [Suite]) -> Result<()> {
        let Some(model) = &mut self.model else { return Ok(()) };
        if model.provider.is_none() {
            if model.endpoints.is_empty() && suites.iter().any(Suite::is_live) {
                model.name.get_or_insert_with(|| CAPABLE_MODEL.to_owned());
                model.window = model.window.or(suites.iter().any(Suite::runs_commands).then_some(WINDOW_FOR_AGENTS));
            }
            return Ok(());
        }
        for suite in suites.iter_mut().filter(|suite| suite.name != CONTROL) {
            suite.asked_model = model.name.clone();
            ensure!(
                model.name.is_some() || suite.runs_commands() || !suite.models.is_empty(),
                "the provider must be told which model is to answer {}; name it with --model",
                suite.name
            );
            let mut asked = model.name.iter().chain(suite.models.iter().filter(|_| model.name.is_none()));
            if let Some(unknown) = asked.find(|name| !self.prices.knows(name)) {
                bail!(SpendingStop::UnknownModel(unknown.clone()));
            }
        }
        // A provider's model sees a proxy's retrieval tool, and nothing can keep it from calling that.
        let can_fetch = self.arms.iter().any(|arm| arm.spec.retrieval.is_some());
        let has_fixed_requests = suites.iter().any(|suite| suite.name != CONTROL && !suite.is_live());
        if can_fetch && has_fixed_requests && self.settings.retrieval == RetrievalMode::Never {
            ensure!(
                self.deadline.is_none(),
                "with --provider, a proxy that has retrieval is asked every case; drop --budget"
            );
            self.settings.retrieval = RetrievalMode::Live;
        }
        Ok(())
    }

    fn add_controls(&mut self, suites: &[Suite], begun: Option<&Manifest>, host: &Host) -> Result<()> {
        let names = |is_wanted: fn(&Suite) -> bool| {
            Vec::from_iter(suites.iter().filter(|suite| is_wanted(suite)).map(|suite| suite.name.clone()))
        };
        let (live, fixed) = (names(Suite::is_live), names(|suite| !suite.is_live()));
        let has_chosen_damage_control = self.arms.iter().any(|arm| arm.role == Role::DamageControl);
        if live.is_empty() || fixed != [CONTROL] {
            // At a provider every arm costs money, so only the control that a verdict needs is added.
            let (suites, only_damage_control) =
                (if live.is_empty() { Vec::new() } else { fixed }, self.provider().is_some());
            host.specs.add_controls(&mut self.arms, &suites, only_damage_control)?;
        }
        if !has_chosen_damage_control {
            host.specs.add_damage_control(CUT_OBSERVATIONS, &mut self.arms, live)?;
        }
        if begun.is_none_or(|begun| begun.arms.iter().any(|info| info.arm.proxy == CUT_QUESTION)) {
            host.specs.add_damage_control(
                CUT_QUESTION,
                &mut self.arms,
                names(|suite| suite.needs_only_its_questions),
            )?;
        }
        Ok(())
    }

    /// A run that is resumed goes on as it began, also where the defaults have changed since.
    fn keep_method_of(&mut self, begun: &Manifest) {
        self.stops_settled_rows &= begun.suites.iter().any(|suite| suite.rounds > 0);
        if let Some((plan, judge)) = self.model.as_mut().zip(begun.judge.as_ref()) {
            plan.judge.get_or_insert_with(|| judge.name.clone());
        }
    }

    /// Gives the rounds of each suite. With `live` retrieval the tokens depend on the model too, so every case is asked.
    /// A live task that is not asked is not played either, and has no tokens.
    pub(crate) fn rounds(&self, suites: &[Suite]) -> Vec<Rounds> {
        let stops = self.stops_settled_rows && self.model.is_some();
        let can_stop = |suite: &Suite| suite.is_live() || self.settings.retrieval != RetrievalMode::Live;
        let rounds_of = |(suite, plan): (&Suite, &SuitePlan)| match plan.asked.is_empty() {
            true if stops && can_stop(suite) => Rounds::of(suite, self.settings.seed),
            true => Rounds::default(),
            false => Rounds::of(suite, self.settings.seed).without_looks(),
        };
        suites.iter().zip(&self.suites).map(rounds_of).collect()
    }
}

impl SuitePlan {
    pub fn new(source: SuiteSource, limit: Option<usize>) -> SuitePlan {
        SuitePlan { source, limit, per_cluster: None, encoding: Encoding::default(), asked: BTreeMap::new() }
    }

    /// The number of clusters that an arm puts to the model at most. The name of a level goes before that of its proxy.
    pub(crate) fn clusters_asked_of(&self, arm: &Arm) -> usize {
        let named = self.asked.iter().filter(|(name, _)| arm.goes_by(name)).max_by_key(|(name, _)| name.len());
        named.map_or(usize::MAX, |(_, clusters)| *clusters)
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
