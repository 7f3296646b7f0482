//! What a run set out to do. A run resumes only if this has not changed.

use std::fmt;
use std::str::FromStr;

use pressgauge_backend::ModelIdentity;
use pressgauge_pricing::PriceList;
use pressgauge_protocol::Digest;
use serde::{Deserialize, Serialize};

use crate::{Arm, ArmInfo, Order, Role, Settings, differences};

/// The version of the run folder's format.
pub const RUN_FORMAT: u32 = 2;
/// The name of the suite that any working compressor should compress.
pub const CONTROL: &str = "control";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version of pressgauge that began the run.
    pub pressgauge: String,
    pub settings: Settings,
    /// The prices of the models that its traffic was sent to, as they were when the run began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price_list: Option<PriceList>,
    pub suites: Vec<SuiteInfo>,
    pub arms: Vec<ArmInfo>,
    pub model: Option<ModelIdentity>,
    pub judge: Option<ModelIdentity>,
    /// How the model began its replies to a few fixed prompts, where its server gives no digest of its weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub model_sample: Vec<String>,
    /// The part of the cases that this folder holds, if it does not hold all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The arguments with which anyone can repeat it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// What was changed after the answers were known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rescored: Vec<String>,
}

/// A shard holds every `count`th cluster, starting with the one at `index`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteInfo {
    pub name: String,
    pub cases: usize,
    /// The digest of every case's id, request and answer key.
    pub digest: Digest,
    /// The order in which its cases were built, if it can be built in either.
    pub order: Option<Order>,
    pub data: Vec<DataFile>,
    /// What a reader of its rows must know.
    pub caveat: Option<String>,
    /// The number of rounds in which its cases are put to the model, with a look at the rows after each. It is zero if the
    /// run asks every case and does not stop.
    #[serde(default, skip_serializing_if = "crate::is_zero")]
    pub rounds: u32,
    /// Whether each case is a task that an agent works on, step by step, until it is solved or not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_live: bool,
}

/// A public file that a suite was made from, with its credit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataFile {
    /// Its place in a data folder.
    pub path: String,
    pub url: String,
    pub sha256: String,
    pub bytes: u64,
    pub licence: String,
    pub credit: String,
}

impl Manifest {
    /// Plans a whole run of this version, with no model.
    pub fn new(settings: Settings, suites: Vec<SuiteInfo>, arms: Vec<ArmInfo>) -> Manifest {
        Manifest {
            format: RUN_FORMAT,
            pressgauge: env!("CARGO_PKG_VERSION").to_owned(),
            settings,
            price_list: None,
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
            let mut plan = Manifest { format: 0, pressgauge: String::new(), command: Vec::new(), ..manifest.clone() };
            plan.model_sample.clear();
            // Prices change with the version, and a run keeps those with which it began.
            plan.price_list = None;
            // A caveat may quote a network error, which is worded differently each time.
            plan.suites.iter_mut().for_each(|suite| suite.caveat = None);
            // The controls come with pressgauge and do the same in every version, so an upgrade does not make another run.
            plan.arms.iter_mut().filter(|arm| arm.role != Role::UnderTest).for_each(|control| control.version = None);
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

    /// Whether the requests went to a real provider, which saw all of them and stated its usage.
    pub fn uses_provider(&self) -> bool {
        self.model.as_ref().is_some_and(ModelIdentity::is_at_provider)
    }

    /// The prices by which the run's traffic is priced.
    pub fn prices(&self) -> PriceList {
        self.price_list.clone().unwrap_or_else(|| self.settings.prices.into())
    }

    /// Lists the suite of each row that the whole run has.
    pub fn suites_of_planned_rows(&self) -> impl Iterator<Item = &SuiteInfo> {
        self.arms.iter().flat_map(|arm| self.suites.iter().filter(|suite| arm.plays(&suite.name)))
    }

    /// Lists the baseline, and then each arm.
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
