//! The lines of `record.jsonl`. They say what happened and interpret little, so that a run can be
//! scored again. Bodies are named by their hash.

use std::fmt;

use pressgauge_stats::Discrimination;
use pressgauge_stub::Served;
use pressgauge_suites::{Case, Evidence, Key, Position};
use pressgauge_wire::{Dialect, Digest, Headers};
use serde::{Deserialize, Serialize};

use crate::Arm;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Entry {
    Case(CaseRecord),
    /// A later trial of the same case, arm and purpose replaces an earlier one.
    Trial(Box<Trial>),
    Bench(Bench),
    Judge(JudgeRecord),
    Grade(Grade),
    Finished,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseRecord {
    pub suite: String,
    pub id: String,
    pub cluster: String,
    pub dialect: Dialect,
    pub request: Digest,
    pub key: Option<Key>,
    pub evidence: Option<Evidence>,
    /// Whether the turn before it is a case too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_lead_in: bool,
    /// In a shard, its place among all the cases of its suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
}

/// One case on one arm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub suite: String,
    pub case: String,
    /// `None` is the baseline.
    pub arm: Option<Arm>,
    pub purpose: Purpose,
    pub outcome: Outcome,
    /// What went wrong on the way, whether or not a second try got past it.
    pub incidents: Vec<Incident>,
    /// How many retrieval markers the first exchange held.
    pub markers: usize,
    /// Whether a model could have called the retrieval tool.
    pub can_fetch: bool,
    pub lead_in: Option<Turn>,
    /// The measured request, then any in which the client handed back fetched content.
    pub turns: Vec<Turn>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Purpose {
    Measure,
    /// The baseline again, uncached.
    Noise,
    /// Fetches every marker, to prove what can be had back and to learn what that costs.
    Retrieve,
    /// The baseline after a change that alters no meaning, for a case with no answer key.
    Harmless,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    Answered,
    OutputCapped,
    ContextOverflow,
    ProxyError(String),
    /// What the proxy sent upstream breaks this rule of the provider. It is found in the bytes, and never recorded.
    InvalidRequest(String),
    NeverReachedStub,
    ModelError(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Incident {
    Crash(String),
    Hang(String),
    RateLimit(String),
    /// It answered with a server error, or with something that is no reply.
    Garbage(String),
}

/// One request from the client, with all that it caused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub sent: Digest,
    pub exchanges: Vec<ExchangeRecord>,
    pub response: Option<Response>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExchangeRecord {
    pub target: String,
    pub dialect: Dialect,
    pub headers: Headers,
    pub body: Digest,
    pub status: u16,
    pub reply: Digest,
    pub served: Served,
}

/// What came back to the client.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Digest,
}

/// What is measured once for an arm, apart from any suite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bench {
    pub arm: Arm,
    pub dialect: Dialect,
    /// The turns of a growing conversation; none if one of them failed.
    pub conversation: Vec<Turn>,
    /// Whether a request sent twice reached the stub only once.
    pub repeat_was_cached: bool,
    pub added_milliseconds: Vec<f64>,
    pub peak_memory_bytes: Option<u64>,
}

/// The judge of one suite's free-text answers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgeRecord {
    pub suite: String,
    /// Whether it says if an answer agrees with the baseline's, and not if it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compares: bool,
    /// The calibration, or why there is none.
    pub calibration: Result<Calibration, String>,
    /// The log-odds above which an answer is accepted.
    pub threshold: f64,
}

/// How well one model judges one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub format: u32,
    pub model: String,
    pub weights: String,
    pub task: String,
    /// Of the judge's prompt.
    pub prompt: Digest,
    /// Fitted on answers other than those counted.
    pub threshold: f64,
    pub counts: Discrimination,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    pub suite: String,
    pub case: String,
    /// Of the answer's text. The judge never learns which arm gave it.
    pub answer: Digest,
    pub accepted: bool,
}

impl CaseRecord {
    pub fn of<Body>(suite: &str, case: &Case<Body>, request: Digest) -> CaseRecord {
        CaseRecord {
            suite: suite.to_owned(),
            id: case.id.clone(),
            cluster: case.cluster.clone(),
            dialect: case.dialect,
            request,
            key: case.key.clone(),
            evidence: case.evidence.clone(),
            follows: case.follows,
            position: case.position,
            skips_lead_in: !case.replays_lead_in,
            index: None,
        }
    }

    /// Its part in its suite's digest, which is that of all these.
    pub fn digest(&self, request: &[u8]) -> Digest {
        let about = serde_json::to_vec(&(&self.id, &self.cluster, !self.skips_lead_in, &self.key));
        Digest::of_all([&about.unwrap_or_default(), request])
    }
}

impl Entry {
    /// The bodies that it names.
    pub fn bodies(&self) -> Vec<Digest> {
        let of_turn = |turn: &Turn| {
            let exchanged = turn.exchanges.iter().flat_map(|exchange| [exchange.body, exchange.reply]);
            exchanged.chain([turn.sent]).chain(turn.response.as_ref().map(|response| response.body)).collect::<Vec<_>>()
        };
        match self {
            Entry::Case(case) => vec![case.request],
            Entry::Trial(trial) => trial.lead_in.iter().chain(&trial.turns).flat_map(of_turn).collect(),
            Entry::Bench(bench) => bench.conversation.iter().flat_map(of_turn).collect(),
            _ => Vec::new(),
        }
    }
}

impl Incident {
    pub fn causes_restart(&self) -> bool {
        matches!(self, Incident::Crash(_) | Incident::Hang(_))
    }
}

impl Trial {
    /// The measured exchanges, in order.
    pub fn exchanges(&self) -> impl Iterator<Item = &ExchangeRecord> {
        self.turns.iter().flat_map(|turn| &turn.exchanges)
    }

    /// The response that holds a model's answer, if one was asked and the client got it.
    pub fn answer(&self) -> Option<&Response> {
        let was_asked = self.exchanges().any(|exchange| exchange.served == Served::Model);
        self.turns.last()?.response.as_ref().filter(|_| was_asked && self.outcome.has_reply())
    }
}

impl Outcome {
    pub fn has_reply(&self) -> bool {
        matches!(self, Outcome::Answered | Outcome::OutputCapped)
    }

    /// Whether the proxy is to blame for there being no reply, whatever became of the baseline.
    pub fn is_proxy_failure(&self) -> bool {
        matches!(self, Outcome::ProxyError(_) | Outcome::InvalidRequest(_) | Outcome::NeverReachedStub)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Answered => "answered",
            Outcome::OutputCapped => "output-capped",
            Outcome::ContextOverflow => "context-overflow",
            Outcome::ProxyError(_) => "proxy-error",
            Outcome::InvalidRequest(_) => "invalid-request",
            Outcome::NeverReachedStub => "never-reached-stub",
            Outcome::ModelError(_) => "model-error",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::ProxyError(cause) | Outcome::ModelError(cause) => write!(f, "{}: {cause}", self.name()),
            Outcome::InvalidRequest(rule) => write!(f, "{}: the provider would refuse it, since {rule}.", self.name()),
            _ => f.write_str(self.name()),
        }
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((j, interval)) = self.counts.j() else { return f.write_str("no answer was graded") };
        let (answers, mark) = (self.counts.answers(), Discrimination::PASS_MARK);
        write!(
            f,
            "J is {j:.2} ({:.2} to {:.2}) on {answers} answers, and its lower bound must reach {mark}",
            interval.low, interval.high
        )
    }
}
