//! The settings that decide what a run measures.

use std::str::FromStr;

use pressgauge_pricing::Prices;
use pressgauge_protocol::{Dialect, Tokenizer};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub seed: u64,
    pub order: Order,
    /// The dialect into which all cases are translated. Without one, each is sent as it was written.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    pub retrieval: RetrievalMode,
    /// How many baseline cases are asked again, to learn how much the model's answers vary.
    pub noise: usize,
    /// The loss of accuracy that counts as harm, in points.
    pub margin: f64,
    pub tokenizer: Tokenizer,
    /// The prices of a request that names no listed model.
    pub prices: Prices,
    /// How many requests each arm's added latency is timed on.
    pub latency_runs: usize,
}

/// Whether the question of a generated case comes after the tool result or before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    #[default]
    QuestionLast,
    QuestionFirst,
}

/// Says when the stub, in the model's place, fetches what a proxy left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RetrievalMode {
    #[default]
    Never,
    /// It fetches exactly when the answer is missing. That is a best case, since no model knows when it is.
    Needed,
    Always,
    /// The model decides for itself.
    Live,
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

// Names are parsed by serde, because its error lists the known ones.
impl FromStr for Order {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Order, Self::Err> {
        serde_json::from_value(name.into())
    }
}

impl FromStr for RetrievalMode {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<RetrievalMode, Self::Err> {
        serde_json::from_value(name.into())
    }
}
