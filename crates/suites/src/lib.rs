//! Data to cases, and answers to scores.
//!
//! Invariants:
//! - It knows no HTTP server, proxy or model.
//! - A suite is a function of its name, seed and data. Its first N cases do not depend on how many
//!   are asked for.
//! - A model-written sample never bears the name of a benchmark.
//! - Nothing in a file is left out without a count, and no payload is normalised.

mod case;
mod collector;
mod conversations;
mod data;
mod evidence;
mod framing;
mod generated;
mod gsm8k;
mod import;
mod manifest;
mod python;
mod random;
mod score;
mod source;
mod spool;
mod terms;
mod truthfulqa;

use std::str::FromStr;

use pressgauge_input::Encoding;
use pressgauge_wire::Dialect;
use serde::{Deserialize, Serialize};

pub use case::{Case, Position, ScriptedTurn, by_cluster};
pub use data::{Data, DataFile, DataStatus};
pub use evidence::{Evidence, Sought, records_left_out};
pub use generated::{growing_conversation, unique_request, unique_request_of};
pub use random::Random;
pub use score::{ExpectedArgument, ExpectedCall, Key, Mark, NoAnswer, References, Score, gist, harmlessly_changed};
pub use source::Source;
pub use spool::Stored;
pub use truthfulqa::{GradedAnswer, Split, calibration_answers};

/// The suite that any working compressor should compress.
pub const CONTROL: &str = "control";
/// The suite on whose reference answers a judge can be calibrated.
pub const TRUTHFULQA: &str = "truthfulqa";

#[derive(Debug, Clone)]
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case<Stored>>,
    /// Set for the suites that run in either order.
    pub order: Option<Order>,
    /// The public files that it was made from.
    pub data: Vec<DataFile>,
    /// What a reader of its results must know.
    pub caveat: Option<String>,
    /// What its files were taken for.
    pub formats: Vec<&'static str>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub seed: u64,
    /// Keeps the first cases only.
    pub limit: Option<usize>,
    /// Of those, keeps a seeded choice of this many from each cluster.
    pub per_cluster: Option<usize>,
    pub order: Order,
    /// `None` leaves each case in the dialect in which it was written.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    /// That of a user's files, where they have no byte-order mark.
    pub encoding: Encoding,
}

/// Whether a payload suite's question comes after the tool result or before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    #[default]
    QuestionLast,
    QuestionFirst,
}

impl FromStr for Order {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Order, Self::Err> {
        serde_json::from_value(name.into())
    }
}

impl std::fmt::Display for Order {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Order::QuestionLast => "question-last",
            Order::QuestionFirst => "question-first",
        })
    }
}
