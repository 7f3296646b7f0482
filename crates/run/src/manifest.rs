//! What a run set out to do. A run resumes only if this has not changed.

use std::fmt;
use std::str::FromStr;

use pressgauge_model::Identity;
use pressgauge_suites::{DataFile, Order};
use pressgauge_wire::{Dialect, Digest, Tokenizer};
use serde::{Deserialize, Serialize};

use crate::{FORMAT, differences};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    pub format: u32,
    /// The version that began the run.
    pub pressgauge: String,
    pub settings: Settings,
    pub suites: Vec<SuiteInfo>,
    pub arms: Vec<ArmInfo>,
    pub model: Option<Identity>,
    pub judge: Option<Identity>,
    /// How the model began its replies to a few fixed prompts, where its server gives no digest of its weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub model_sample: Vec<String>,
    /// Set if it holds only a part of the suites' cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The arguments with which anyone can repeat it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// What was changed after the answers were known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rescored: Vec<String>,
}

/// Every `count`th cluster, starting with the one at `index`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    pub seed: u64,
    pub order: Order,
    pub dialect: Option<Dialect>,
    pub stream: bool,
    pub retrieval: RetrievalMode,
    /// How many baseline cases are asked again.
    pub noise: usize,
    /// In points.
    pub margin: f64,
    pub tokenizer: Tokenizer,
    pub prices: Prices,
    /// How many requests each arm's added latency is timed on.
    pub latency_runs: usize,
}

/// When the stub, in the model's place, fetches what a proxy left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RetrievalMode {
    #[default]
    Never,
    /// Exactly when the answer is missing: a best case, since no model knows that.
    Needed,
    Always,
    Live,
}

/// In money for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub output: f64,
    /// A shorter prefix is not cached.
    pub cache_minimum_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteInfo {
    pub name: String,
    pub cases: usize,
    /// Of every case's id, request and answer key.
    pub digest: Digest,
    pub order: Option<Order>,
    pub data: Vec<DataFile>,
    pub caveat: Option<String>,
}

/// One proxy at one level. The baseline is the absence of one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arm {
    pub proxy: String,
    pub level: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ArmInfo {
    #[serde(flatten)]
    pub arm: Arm,
    pub role: Role,
    pub version: Option<String>,
    /// Of the spec and the program files that it names.
    pub fingerprint: Digest,
    pub claimed_saved_header: Option<String>,
    /// What a reader of its rows must know.
    pub caveat: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    UnderTest,
    Control,
    /// The control that must be found degraded before anything is called preserved.
    DamageControl,
}

impl Manifest {
    /// A whole run of this version, with no model.
    pub fn new(settings: Settings, suites: Vec<SuiteInfo>, arms: Vec<ArmInfo>) -> Manifest {
        Manifest {
            format: FORMAT,
            pressgauge: env!("CARGO_PKG_VERSION").to_owned(),
            settings,
            suites,
            arms,
            model: None,
            judge: None,
            model_sample: Vec::new(),
            shard: None,
            command: Vec::new(),
            rescored: Vec::new(),
        }
    }

    /// The ways in which `other` plans another run than this, in words.
    pub fn differences(&self, other: &Manifest) -> Vec<String> {
        let plan = |manifest: &Manifest| {
            let mut plan = Manifest { pressgauge: String::new(), command: Vec::new(), ..manifest.clone() };
            plan.model_sample.clear();
            // A caveat may quote a network error, which is worded differently each time.
            plan.suites.iter_mut().for_each(|suite| suite.caveat = None);
            let mut plan = serde_json::to_value(plan).unwrap_or_default();
            plan["shard"] = manifest.shard.map(|shard| shard.to_string()).into();
            plan
        };
        differences(&plan(self), &plan(other))
    }

    /// Whether the models of the two go by one name and yet answer differently. Another processor may change a
    /// single reply, so most of the sample must differ.
    pub(crate) fn has_other_weights_than(&self, other: &Manifest) -> bool {
        let changed = self.model_sample.iter().zip(&other.model_sample).filter(|(old, new)| old != new);
        2 * changed.count() > self.model_sample.len()
    }

    /// The baseline, and then each arm.
    pub fn all_arms(&self) -> impl Iterator<Item = Option<&Arm>> {
        std::iter::once(None).chain(self.arms.iter().map(|info| Some(&info.arm)))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Shard { index, count }).filter(|shard| shard.index < shard.count);
        shard.ok_or("give I/N with I counted from 0, such as 0/4 to 3/4")
    }
}

impl Prices {
    pub(crate) fn input_cost(&self, tokens: u64, shared_prefix: u64) -> f64 {
        let cached = if shared_prefix >= self.cache_minimum_tokens { shared_prefix.min(tokens) } else { 0 };
        ((tokens - cached) as f64 * self.input + cached as f64 * self.cached_input) / 1e6
    }

    pub(crate) fn output_cost(&self, tokens: u64) -> f64 {
        tokens as f64 * self.output / 1e6
    }
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            seed: 1,
            order: Order::default(),
            dialect: None,
            stream: false,
            retrieval: RetrievalMode::default(),
            noise: 0,
            margin: 5.0,
            tokenizer: Tokenizer::default(),
            prices: Prices::default(),
            latency_runs: 20,
        }
    }
}

impl Default for Prices {
    fn default() -> Prices {
        Prices { input: 3.0, cached_input: 0.3, output: 15.0, cache_minimum_tokens: 1024 }
    }
}

impl Arm {
    /// The name of a proxy's only level, where its spec lists none.
    pub const DEFAULT_LEVEL: &str = "default";

    /// Whether a user's `NAME` or `NAME:LEVEL` takes in this arm.
    pub fn goes_by(&self, name: &str) -> bool {
        name == self.proxy || name == format!("{}:{}", self.proxy, self.level)
    }

    /// A name for the arm's files, without an extension.
    pub fn file_name(&self) -> String {
        format!("{}-{}", self.proxy, self.level).replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_")
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level.as_str() {
            Arm::DEFAULT_LEVEL => f.pad(&self.proxy),
            level => f.pad(&format!("{}:{level}", self.proxy)),
        }
    }
}

impl fmt::Display for RetrievalMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            RetrievalMode::Never => "never",
            RetrievalMode::Needed => "needed",
            RetrievalMode::Always => "always",
            RetrievalMode::Live => "live",
        })
    }
}

impl FromStr for RetrievalMode {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<RetrievalMode, Self::Err> {
        serde_json::from_value(name.into())
    }
}
