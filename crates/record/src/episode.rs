//! What happened when one task was played once on one arm. Bodies are named by their digest.

use std::fmt;

use pressgauge_protocol::{Dialect, Digest, Headers};
use serde::{Deserialize, Serialize};

use crate::Arm;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub suite: String,
    pub case: String,
    /// The baseline has no arm.
    pub arm: Option<Arm>,
    pub purpose: Purpose,
    pub outcome: Outcome,
    /// What went wrong on the way, whether or not a second try got past it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Incident>,
    /// How many retrieval markers the first exchange after the lead-in held.
    pub markers: usize,
    /// Whether a model could have called the retrieval tool in that exchange.
    pub can_fetch: bool,
    /// Whether the model called that tool in a run that gives it no such choice, and had to answer without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_refused_a_fetch: bool,
    /// Whether the model was left out of an episode that it could have answered, because no row needed the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unasked: bool,
    /// What became of a live task. Any other case has no ending, and nor has a task that the model's server failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    pub steps: Vec<Step>,
    /// The calls that the proxy made in a try that failed, or between two steps. They are kept on live tasks and at a provider,
    /// where they are a part of the cost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stray_exchanges: Vec<Exchange>,
}

/// Says how a live task ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ending {
    Solved,
    /// The agent stopped, and the check failed.
    Unsolved,
    StepLimit,
    TimeLimit,
    SpendingLimit,
    /// The agent stopped because its prompt had outgrown the model's window.
    WindowLimit,
}

/// One request by the client, with all that it caused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Format 1 did not say why a request was sent, so `format_1.rs` works that out.
    #[serde(default)]
    pub cause: Cause,
    pub sent: Digest,
    /// The dialect of the request, where a user's agent sent it. The harness speaks the dialect of the case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
    /// The headers with which such an agent switched on features of its provider.
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    pub headers: Headers,
    pub exchanges: Vec<Exchange>,
    /// What came back to the client. There is nothing after a crash or a hang.
    pub response: Option<Response>,
}

/// One request that reached the stub, with the stub's reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    #[serde(default)]
    pub cause: Cause,
    /// The path and the query.
    pub target: String,
    pub dialect: Dialect,
    pub headers: Headers,
    pub body: Digest,
    pub status: u16,
    pub reply: Digest,
    pub served: ServedBy,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Digest,
}

/// Says why a request was made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// It is a request of the task itself.
    #[default]
    Step,
    /// It repeats an earlier turn, so that the proxy meets the history as it would in use.
    LeadIn,
    /// It hands back what the model asked for in the exchange before.
    Fetch,
    /// The proxy made this further call, which nobody asked for.
    Unasked,
}

/// Says where the stub's reply came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ServedBy {
    Script,
    /// The stub called the proxy's retrieval tool in the model's place.
    Fetch,
    Model,
    /// The prompt does not fit the model's window.
    Overflow,
    ModelError(String),
    /// A provider would not take the request, for this reason.
    Refused(String),
    /// The body is not a request of its path's dialect.
    Unreadable(String),
    /// It was no chat request.
    Other,
}

/// Says why an episode was played.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// It is the episode that a row counts.
    Measure,
    /// The baseline is asked again, past the answer cache, to learn how much the model's answers vary.
    Noise,
    /// Every marker is fetched, to prove what can be had back and to learn what that costs.
    Retrieve,
    /// The baseline is asked again after a change that alters no meaning, for a case with no answer key.
    Harmless,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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

/// A failure of the proxy, after which the episode is tried once more.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Incident {
    Crash(String),
    Hang(String),
    RateLimit(String),
    /// The proxy answered with a server error, or with something that is no reply.
    Garbage(String),
}

/// Sets the cause of each exchange, from the cause of its step and from the exchange before it.
pub fn explain_exchanges(steps: &mut [Step], read_body: impl Fn(Digest) -> Option<Vec<u8>>) {
    let asks_for_a_tool = |exchange: &Exchange| {
        let reply = read_body(exchange.reply).and_then(|body| exchange.dialect.read_reply(&body).ok());
        reply.is_some_and(|reply| !reply.calls.is_empty())
    };
    let mut previous: Option<&Exchange> = None;
    for step in steps {
        if step.cause != Cause::Fetch {
            previous = None;
        }
        for exchange in &mut step.exchanges {
            exchange.cause = match previous {
                None if step.cause == Cause::LeadIn => Cause::LeadIn,
                None => Cause::Step,
                Some(previous) if previous.body != exchange.body && asks_for_a_tool(previous) => Cause::Fetch,
                Some(_) => Cause::Unasked,
            };
            if !matches!(exchange.served, ServedBy::Unreadable(_)) {
                previous = Some(exchange);
            }
        }
    }
}

impl Episode {
    pub fn lead_in(&self) -> Option<&Step> {
        self.steps.first().filter(|step| step.cause == Cause::LeadIn)
    }

    pub fn steps_after_lead_in(&self) -> &[Step] {
        &self.steps[usize::from(self.lead_in().is_some())..]
    }

    /// The exchanges after the lead-in, in order.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.steps_after_lead_in().iter().flat_map(|step| &step.exchanges)
    }

    /// The response that holds a model's answer, if a model was asked and the client got its reply.
    pub fn answer(&self) -> Option<&Response> {
        let was_asked = self.exchanges().any(|exchange| exchange.served == ServedBy::Model);
        if was_asked && self.outcome.has_reply() { self.steps.last()?.response.as_ref() } else { None }
    }
}

impl Step {
    pub(crate) fn bodies(&self) -> impl Iterator<Item = Digest> {
        let exchanged = self.exchanges.iter().flat_map(|exchange| [exchange.body, exchange.reply]);
        exchanged.chain([self.sent]).chain(self.response.as_ref().map(|response| response.body))
    }
}

impl ServedBy {
    /// Whether the request was answered, so that a provider would bill it.
    pub fn is_paid_for(&self) -> bool {
        matches!(self, ServedBy::Script | ServedBy::Fetch | ServedBy::Model)
    }
}

impl Ending {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Incident {
    pub fn causes_restart(&self) -> bool {
        matches!(self, Incident::Crash(_) | Incident::Hang(_))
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

    pub fn is_model_error(&self) -> bool {
        matches!(self, Outcome::ModelError(_))
    }

    pub fn name(&self) -> &'static str {
        self.into()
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
