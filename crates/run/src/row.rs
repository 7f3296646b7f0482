//! One suite on one arm, beside the baseline. Serialised, this is a row of `summary.json`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pressgauge_stats::{Interval, Paired, Verdict};
use pressgauge_suites::Order;
use pressgauge_wire::{Dialect, Layer};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Arm, RetrievalMode, Role, Warning};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Row {
    pub suite: String,
    #[serde(flatten)]
    pub arm: Arm,
    pub role: Role,
    /// `None` where the cases are in several.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    pub order: Option<Order>,
    pub retrieval: RetrievalMode,
    pub cases: u64,
    pub exercised: u64,
    /// The cases that failed on this arm, for any cause.
    pub errors: u64,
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
    /// The share of requests in which the model reads anything else than was sent.
    pub touched: f64,
    /// The pairs whose prompt was the baseline's, so that one answer serves both.
    pub identical_by_construction: u64,
    /// The share of the saving that comes from cases with no pair.
    pub saving_without_pair: Option<f64>,
    pub fates: Fates,
    pub facts: Option<Facts>,
    /// The share of the cases with a marker that may fetch before the saving is gone.
    pub break_even_retrieval_rate: Option<f64>,
    pub sources: Vec<Source>,
    pub output_tokens: Option<Sides<u64>>,
    pub cost: Option<Sides<f64>>,
    /// The benchmark's own scores, over all pairs.
    pub metrics: BTreeMap<String, Sides<f64>>,
    pub judge: Option<JudgeFigures>,
    #[serde(flatten)]
    pub overhead: Overhead,
}

/// What was measured. There is no way to hold an accuracy without a compression.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Figures {
    /// No request reached the stub, and no model was asked.
    Nothing {
        tokens_before: u64,
    },
    Compression(Tokens),
    Both {
        tokens: Tokens,
        all: Accuracy,
        tested: Option<Accuracy>,
    },
    /// There is no answer key.
    Agreement {
        tokens: Tokens,
        all: Agreement,
        tested: Option<Agreement>,
    },
}

/// A case that failed, or never reached the stub, is credited with no saving.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Sent by the client.
    pub before: u64,
    /// In the first exchange or, if the proxy made several with no retrieval, in the largest.
    pub after: u64,
    /// In all exchanges.
    pub net: u64,
    /// `before`, had the JSON tool results been minified; `None` if there are none.
    pub minified: Option<u64>,
    /// The part of the saving that is whitespace.
    pub whitespace_saved: i64,
}

/// An accuracy, with the compression of exactly the same cases.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Accuracy {
    pub compression: f64,
    /// Over all exchanges.
    pub compression_net: f64,
    pub paired: Paired,
}

/// How often an arm gives the baseline's answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Agreement {
    /// Its `arm` is that share, and its `baseline` the same share under a harmless change.
    pub beside_harmless: Accuracy,
    /// Of the arm's share alone.
    pub interval: Interval,
}

/// Where the evidence is a list of facts, such as the signals in a log: what became of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub total: u64,
    pub visible: u64,
    /// Not visible until they were fetched.
    pub retrievable: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sides<T> {
    pub baseline: T,
    pub proxy: T,
}

/// What became of the answers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Fates {
    pub visible: u64,
    pub retrievable: u64,
    pub lost: u64,
    /// Answers computed over many records, of which all arrived.
    pub computed_whole: u64,
    pub computed_retrievable: u64,
    pub computed_partial: u64,
}

/// The tokens of one role, and of one tool where the role has tools.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub role: Cow<'static, str>,
    pub tool: Option<String>,
    pub before: u64,
    pub after: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct JudgeFigures {
    /// Whether the row rests on the judge. If not, its grades decide nothing.
    pub calibrated: bool,
    pub j: Option<f64>,
    pub j_low: Option<f64>,
    pub accuracy: Option<Sides<f64>>,
}

/// Measured once for the arm, on content of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Overhead {
    pub latency_p50_ms: Option<f64>,
    pub latency_p95_ms: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub conversation: Option<Conversation>,
}

/// A conversation that grows by one tool result a turn.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The share of each upstream prompt that the next one starts with.
    pub prefix_stability: f64,
    pub tokens: Sides<u64>,
    pub cost: Sides<f64>,
}

impl Figures {
    pub fn tokens(&self) -> Option<Tokens> {
        match *self {
            Figures::Nothing { .. } => None,
            Figures::Compression(tokens) | Figures::Both { tokens, .. } | Figures::Agreement { tokens, .. } => {
                Some(tokens)
            }
        }
    }

    /// What the verdict rests on, be it accuracy or agreement: over all pairs, and over the tested ones.
    pub fn compared(&self) -> Option<(Accuracy, Option<Accuracy>)> {
        match *self {
            Figures::Both { all, tested, .. } => Some((all, tested)),
            Figures::Agreement { all, tested, .. } => {
                Some((all.beside_harmless, tested.map(|tested| tested.beside_harmless)))
            }
            _ => None,
        }
    }

    /// What is really saved: over all exchanges of the tested pairs or, if there are none, of all cases.
    pub fn saving(&self) -> Option<f64> {
        let tested = self.compared().and_then(|(_, tested)| tested);
        tested.map(|tested| tested.compression_net).or(self.tokens().map(|tokens| tokens.net_compression()))
    }

    /// Whether further exchanges take back some of the compression.
    pub fn has_further_exchanges(&self) -> bool {
        self.tokens().is_some_and(|tokens| tokens.net > tokens.after)
    }

    /// Over the tested pairs or, if there are none, over all.
    pub fn agreement(&self) -> Option<Agreement> {
        if let Figures::Agreement { all, tested, .. } = *self { tested.or(Some(all)) } else { None }
    }

    pub fn all(&self) -> Option<Accuracy> {
        if let Figures::Both { all, .. } = *self { Some(all) } else { None }
    }

    pub fn tested(&self) -> Option<Accuracy> {
        if let Figures::Both { tested, .. } = *self { tested } else { None }
    }
}

impl Tokens {
    pub fn compression(&self) -> f64 {
        share_removed(self.before, self.after)
    }

    pub fn net_compression(&self) -> f64 {
        share_removed(self.before, self.net)
    }

    pub fn compression_of_minified(&self) -> Option<f64> {
        self.minified.map(|minified| share_removed(minified, self.after))
    }

    pub fn saved(&self) -> i64 {
        self.before.cast_signed() - self.after.cast_signed()
    }
}

fn share_removed(before: u64, after: u64) -> f64 {
    if before == 0 { 0.0 } else { 1.0 - after as f64 / before as f64 }
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tokens = self.tokens();
        let before = if let Figures::Nothing { tokens_before } = *self {
            Some(tokens_before)
        } else {
            tokens.map(|tokens| tokens.before)
        };
        let compared = self.compared();
        let mut fields = json!({
            "tokens_before": before,
            "tokens_after": tokens.map(|tokens| tokens.after),
            "tokens_net": tokens.map(|tokens| tokens.net),
            "compression": tokens.map(|tokens| tokens.compression()),
            "compression_net": tokens.map(|tokens| tokens.net_compression()),
            "compression_of_minified": tokens.and_then(|tokens| tokens.compression_of_minified()),
            "whitespace_saved": tokens.map(|tokens| tokens.whitespace_saved),
            "compression_of_pairs": compared.map(|(all, _)| all.compression),
        });
        let tested = compared.and_then(|(_, tested)| tested);
        let mut tested = json!({
            "compression": tested.map(|tested| tested.compression),
            "compression_net": tested.map(|tested| tested.compression_net),
        });
        let agreements =
            if let Figures::Agreement { all, tested, .. } = *self { [Some(all), tested] } else { [None; 2] };
        add_pairs(&mut fields, self.all(), agreements[0]);
        add_pairs(&mut tested, self.tested(), agreements[1]);
        fields["tested"] = tested;
        fields.serialize(serializer)
    }
}

fn add_pairs(fields: &mut Value, accuracy: Option<Accuracy>, agreement: Option<Agreement>) {
    let (paired, agreed) =
        (accuracy.map(|accuracy| accuracy.paired), agreement.map(|agreement| agreement.beside_harmless.paired));
    fields["pairs"] = paired.or(agreed).map_or(0, |paired| paired.pairs).into();
    fields["clusters"] = paired.or(agreed).map_or(0, |paired| paired.clusters).into();
    fields["accuracy_baseline"] = paired.map(|paired| paired.baseline).into();
    fields["accuracy"] = paired.map(|paired| paired.arm).into();
    fields["delta"] = paired.map(|paired| paired.delta).into();
    fields["delta_low"] = paired.map(|paired| paired.interval.low).into();
    fields["delta_high"] = paired.map(|paired| paired.interval.high).into();
    fields["agreement"] = agreed.map(|agreed| agreed.arm).into();
    fields["agreement_low"] = agreement.map(|agreement| agreement.interval.low).into();
    fields["agreement_high"] = agreement.map(|agreement| agreement.interval.high).into();
    fields["agreement_harmless"] = agreed.map(|agreed| agreed.baseline).into();
}
