//! What a run set out to do. A run resumes only if this has not changed.

use std::fmt;
use std::str::FromStr;

use pressgauge_model::Identity;
use pressgauge_suites::{DataFile, Order};
use pressgauge_wire::{Dialect, Digest, Tokenizer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version that began the run.
    pub pressgauge: String,
    pub settings: Settings,
    pub suites: Vec<SuiteInfo>,
    pub arms: Vec<ArmInfo>,
    pub model: Option<Identity>,
    pub judge: Option<Identity>,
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
    /// The first way in which `other` plans another run than this, in words.
    pub(crate) fn difference(&self, other: &Manifest) -> Option<String> {
        let plan = |manifest: &Manifest| {
            let mut plan = manifest.clone();
            plan.pressgauge.clear();
            // A caveat may quote a network error, which is worded differently each time.
            plan.suites.iter_mut().for_each(|suite| suite.caveat = None);
            serde_json::to_value(plan).unwrap_or_default()
        };
        first_difference("", &plan(self), &plan(other))
    }
}

fn first_difference(path: &str, old: &Value, new: &Value) -> Option<String> {
    let name = |item: &Value| match (item["name"].as_str(), item["proxy"].as_str().zip(item["level"].as_str())) {
        (Some(name), _) => name.to_owned(),
        (None, Some((proxy, level))) => format!("{proxy}:{level}"),
        _ if item.is_null() => "none".to_owned(),
        _ => item.to_string(),
    };
    let names = |items: &[Value]| items.iter().map(name).collect::<Vec<_>>().join(", ");
    let differs =
        |old: String, new: String| Some(format!("{} was {old} and is now {new}", path.trim_start_matches('.')));
    match (old, new) {
        _ if old == new => None,
        _ if path.ends_with(".fingerprint") => Some(format!(
            "the spec or the program of {} has changed",
            path.trim_start_matches(".arms.").trim_end_matches(".fingerprint")
        )),
        _ if path.ends_with(".digest") => {
            Some(format!("the content of {} has changed", path[1..].trim_end_matches(".digest")))
        }
        (Value::Object(old), Value::Object(_)) => {
            old.iter().find_map(|(key, old)| first_difference(&format!("{path}.{key}"), old, &new[key]))
        }
        (Value::Array(old), Value::Array(new)) if names(old) != names(new) => differs(names(old), names(new)),
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).find_map(|(old, new)| first_difference(&format!("{path}.{}", name(old)), old, new))
        }
        _ => differs(name(old), name(new)),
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
