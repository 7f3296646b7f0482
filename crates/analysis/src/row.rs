//! One suite on one arm, beside the baseline. Serialised, this is a row of `summary.json`.

use std::collections::BTreeMap;

use pressgauge_protocol::{Dialect, Layer};
use pressgauge_record::{Arm, CONTROL, Order, RetrievalMode, Role};
use pressgauge_stats::Verdict;
use serde::{Deserialize, Serialize};

use crate::{Compared, FactCounts, Figures, LiveFigures, Sides, TokensBySource, Warning};

#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub suite: String,
    #[serde(flatten)]
    pub arm: Arm,
    pub role: Role,
    /// The dialect of the cases, unless they are in several.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    pub order: Option<Order>,
    pub retrieval: RetrievalMode,
    pub cases: u64,
    /// The cases in which the proxy removed or rewrote something that the model reads.
    pub exercised: u64,
    /// The cases that failed on this arm, for any cause.
    pub errors: u64,
    /// Those of the errors for which the proxy is to blame.
    #[serde(skip)]
    pub failures: u64,
    /// The cases that went through the proxy and were not put to the model, because the row had stopped.
    pub unasked: u64,
    /// The cases that the baseline could not fit into the model's window.
    pub overflowed: u64,
    /// The replies that were cut off, empty or refused before they gave an answer.
    pub no_answer: Option<Sides<u64>>,
    /// The answers of which the grader cannot tell whether they are right.
    pub cannot_tell: Option<Sides<u64>>,
    pub restarts: u64,
    #[serde(flatten)]
    pub figures: Figures,
    pub claimed_saved: Option<i64>,
    pub evidence_visible: Option<f64>,
    /// The loss that counts as harm, as a share.
    pub margin: Option<f64>,
    pub verdict: Verdict,
    pub reason: String,
    pub warnings: Vec<Warning>,
    pub outcomes: BTreeMap<&'static str, u64>,
    pub layers: BTreeMap<Layer, u64>,
    pub parameter_changes: Vec<String>,
    /// The changes that can affect an answer, and that the model was not shown.
    pub unshown_changes: Vec<String>,
    /// The share of the cases that the proxy exercised, or to which it added something that the model reads.
    #[serde(rename = "touched")]
    pub share_changed: f64,
    /// The pairs whose prompt was the baseline's, so that one answer serves both.
    pub identical_by_construction: u64,
    /// The share of the saving that comes from cases with no pair.
    pub saving_without_pair: Option<f64>,
    pub fates: FateCounts,
    pub facts: Option<FactCounts>,
    /// The share of the cases with a marker that may fetch before the saving is gone.
    pub break_even_retrieval_rate: Option<f64>,
    pub sources: Vec<TokensBySource>,
    pub output_tokens: Option<Sides<u64>>,
    /// The dollars that the cases cost. For a log, the baseline is its recorded usage at its models' prices.
    pub cost: Option<Compared<f64>>,
    /// The dollars for the usage that a provider stated for the pairs, whichever arm had filled its cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_billed: Option<Sides<f64>>,
    /// Whether a provider charged more with the proxy, its cache apart. For traffic, `cost` is a model and may not show that.
    #[serde(skip)]
    pub(crate) was_dearer_at_provider: bool,
    #[serde(flatten)]
    pub live: Option<LiveFigures>,
    /// What the cost of traffic rests on.
    pub cost_grounds: Option<pressgauge_pricing::Grounds>,
    /// The benchmark's own scores, over all pairs.
    pub metrics: BTreeMap<String, Sides<f64>>,
    pub judge: Option<JudgeFigures>,
    #[serde(flatten)]
    pub overhead: Overhead,
    /// What it would take to decide this row, if it is undecided. A recommendation passes that on.
    #[serde(skip)]
    pub(crate) needs: Vec<Need>,
}

/// Counts the cases by what became of their evidence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct FateCounts {
    pub visible: u64,
    pub retrievable: u64,
    pub lost: u64,
    /// These answers are computed over many records, all of which arrived.
    pub computed_whole: u64,
    pub computed_retrievable: u64,
    pub computed_partial: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct JudgeFigures {
    /// Whether the row rests on the judge. If not, its grades decide nothing.
    pub calibrated: bool,
    pub j: Option<f64>,
    pub j_low: Option<f64>,
    /// The J by which the row's accuracy is corrected, if it is.
    pub j_of_correction: Option<f64>,
    /// The accuracy as the judge graded it, without any correction.
    pub accuracy: Option<Sides<f64>>,
}

/// What an arm costs in time and memory. It is measured once for the arm, on content of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Overhead {
    pub latency_p50_ms: Option<f64>,
    pub latency_p95_ms: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub conversation: Option<ConversationOverhead>,
}

/// What an arm does to a conversation that grows by one tool result in each step.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ConversationOverhead {
    /// The share of each upstream prompt that the next one starts with.
    pub prefix_stability: f64,
    pub tokens: Sides<u64>,
    pub cost: Sides<f64>,
}

/// Something that it would take to decide a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Need {
    Model,
    /// The largest exercised request that overflowed has this many tokens.
    Window {
        tokens: u64,
    },
    Clusters {
        has: u64,
        needs: u64,
    },
    StrongerModel,
}

impl Row {
    /// The cases that went through the proxy. A live task does that only if it is put to the model.
    pub fn cases_played(&self) -> u64 {
        if self.live.is_some() { self.cases - self.unasked } else { self.cases }
    }

    /// Whether the proxy is to blame for an error in each case that went through it, of which there was at least one.
    pub fn failed_every_case(&self) -> bool {
        self.failures > 0 && self.failures == self.cases_played()
    }
}

/// Leaves out the rows of the control suite, unless there are no others.
pub fn without_control_suite<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a Row> {
    let (on_control, others): (Vec<&Row>, Vec<&Row>) = rows.into_iter().partition(|row| row.suite == CONTROL);
    if others.is_empty() { on_control } else { others }
}
