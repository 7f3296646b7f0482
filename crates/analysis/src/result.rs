//! The counts and grades of one episode, which are all that a row needs of it.

use anyhow::Result;
use pressgauge_grade::{AnswerKey, NoAnswer, Score};
use pressgauge_pricing::Grounds;
use pressgauge_protocol::{Dialect, Digest, Layer};
use pressgauge_record::{Ending, EntryPlace, Incident, Outcome, Position};
use serde::{Deserialize, Serialize};

use crate::{Tokens, TokensBySource};

/// The version of the rules by which figures follow from a record. It rises when the same record gives other figures.
pub const METHOD: u32 = 3;
/// The method that last changed how answers are scored, and what can block a pass. A run by an earlier one cannot pass.
pub const SCORING_METHOD: u32 = 2;

/// One case, with its result on every arm.
#[derive(Debug)]
pub struct MeasuredCase {
    /// The place of its suite in the manifest.
    pub suite: usize,
    /// The place of the case in its suite.
    pub index: usize,
    pub facts: CaseFacts,
    /// The baseline's result comes first, and then that of each arm in the manifest. An unfinished run lacks some.
    pub results: Vec<Option<EpisodeResult>>,
    /// The result when the baseline was asked again.
    pub(crate) repeated: Option<EpisodeResult>,
    /// The result when the baseline was asked after a harmless change.
    pub(crate) harmless: Option<EpisodeResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseFacts {
    pub id: String,
    pub cluster: String,
    pub(crate) dialect: Dialect,
    pub(crate) request: Digest,
    /// The digest of the request and the answer key together. A case that is not put to a model has none.
    pub(crate) question: Option<Digest>,
    /// The round in which its cluster is put to the model.
    #[serde(default, skip_serializing_if = "pressgauge_record::is_zero")]
    pub(crate) round: u32,
}

/// Gives the digest by which a case is known in any run: that of its request and its answer key together.
pub(crate) fn question_digest(request: Digest, key: &AnswerKey) -> Result<Digest> {
    Ok(Digest::of_all([request.as_ref(), &serde_json::to_vec(key)?]))
}

/// One case on one arm. A published run stores it in this form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EpisodeResult {
    /// Where the record has the case and the episode. A run that was read from a published folder does not know that.
    #[serde(skip)]
    pub places: [EntryPlace; 2],
    #[serde(flatten)]
    pub findings: Findings,
    pub exchanges: u64,
    pub tokens: Tokens,
    /// The tokens that the proxy says it saved.
    pub claimed_saved: Option<i64>,
    /// The tokens of the model's replies, if a model answered.
    pub output_tokens: Option<u64>,
    /// What the grader made of the answer, without the judge. A case without an answer key has no score.
    pub score: Option<Score>,
    pub facts: Option<FactCounts>,
    pub position: Option<Position>,
    /// The digest of the answer's normal form, for a case without an answer key.
    #[serde(rename = "gist")]
    pub(crate) normal_answer: Option<Digest>,
    pub(crate) answer: Option<Digest>,
    pub(crate) sources: Vec<TokensBySource>,
    /// The dollars that it cost. The answers of a local model to a fixed request are priced apart.
    #[serde(rename = "input_cost")]
    pub cost: f64,
    /// How a case of traffic was priced. Only the baseline's result has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) traffic_pricing: Option<Box<TrafficPricing>>,
    /// The further input tokens that fetching every marker takes.
    pub(crate) fetch_tokens: Option<u64>,
    /// Only a live episode has this, and one that a provider answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<Box<Used>>,
}

/// What an episode used up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Used {
    /// The requests that the client sent.
    pub steps: u64,
    /// The dollars that it would have cost with an empty cache at its start.
    pub(crate) by_itself: f64,
    /// The dollars for the usage that a provider stated, whichever episode had filled its cache.
    pub(crate) billed: f64,
    pub(crate) grounds: Grounds,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TrafficPricing {
    pub(crate) grounds: Grounds,
    /// What a million tokens of an answer add to the cost. That is nothing where the log has the reply, which is paid for.
    pub(crate) answer_price: f64,
}

/// What an episode showed, without its numbers. Many episodes of a run have the same findings.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Findings {
    pub outcome: Outcome,
    /// How deeply the proxy changed the request, if anything reached the stub.
    pub layer: Option<Layer>,
    pub fate: Option<EvidenceFate>,
    /// Whether the judge accepted the answer, be it calibrated or not.
    pub judged: Option<bool>,
    /// Whether the judge's measured errors apply to that grade.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_be_misjudged: bool,
    /// Whether the answer is right. A calibrated judge decides that where there is one, and otherwise the grader does.
    pub correct: Option<bool>,
    /// Whether that grade is sure enough to rest a pass on.
    #[serde(default)]
    pub is_grade_certain: bool,
    /// The number of answers among which the model had to choose, if the question lists them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) number_of_choices: Option<usize>,
    /// Says why the reply is no answer, if it was cut off, empty or refused before it gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_answer: Option<NoAnswer>,
    /// Whether the answer is the baseline's, for a case without an answer key.
    pub agrees: Option<bool>,
    pub lacks_key: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_live: bool,
    /// What became of a live task, be it played by a model or by a script.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// Whether the case is outside the sample of its row, so that it has token counts and no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unasked: bool,
    /// Whether the model called the proxy's retrieval tool, and had to answer without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_refused_a_fetch: bool,
    pub(crate) parameter_changes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unshown_changes: Vec<String>,
    /// Whether a record of a JSON list left no trace, if the request has such a list and was changed.
    pub(crate) records_left_out: Option<bool>,
    #[serde(rename = "habits")]
    pub(crate) behaviour: ProxyBehaviour,
    pub(crate) incidents: Vec<Incident>,
}

/// What a proxy did in one episode, apart from compressing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProxyBehaviour {
    pub(crate) added_attachment: bool,
    pub(crate) called_again_unasked: bool,
    pub(crate) other_model: Option<String>,
    pub(crate) changed_temperature: bool,
    pub(crate) changed_reply: bool,
    /// It answered the lead-in itself, without calling the stub.
    pub(crate) skipped_lead_in: bool,
    pub(crate) marker_without_tool: bool,
    /// It left the output limit and the stop sequences alone.
    pub(crate) keeps_settings: bool,
}

/// What became of the evidence for a case's answer on the way to the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EvidenceFate {
    Visible,
    /// It was fetched, and was then visible.
    Retrievable,
    Lost,
    /// The answer is computed over many records, and all of them arrived.
    ComputedWhole,
    ComputedRetrievable,
    ComputedPartial,
}

/// What became of evidence that is a list of facts, such as the signals in a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FactCounts {
    pub total: u64,
    pub visible: u64,
    /// These facts were not visible until they were fetched.
    pub retrievable: u64,
}

impl Findings {
    /// Whether the proxy removed or rewrote anything that the model reads.
    pub fn is_exercised(&self) -> bool {
        self.layer == Some(Layer::ContentChanged)
    }

    /// Whether the model can have answered otherwise than on the baseline, or not at all.
    pub(crate) fn has_change(&self) -> bool {
        self.layer >= Some(Layer::ContentAdded) || self.outcome.is_proxy_failure()
    }

    /// Gives the findings as they would be if the model had not been asked.
    pub(crate) fn unasked(&self) -> Findings {
        Findings {
            outcome: if self.outcome.is_proxy_failure() && !self.is_live {
                self.outcome.clone()
            } else {
                Outcome::Answered
            },
            judged: None,
            may_be_misjudged: false,
            correct: None,
            is_grade_certain: false,
            number_of_choices: None,
            no_answer: None,
            agrees: None,
            ending: None,
            layer: self.layer.filter(|_| !self.is_live),
            is_unasked: true,
            was_refused_a_fetch: false,
            ..self.clone()
        }
    }
}

impl EpisodeResult {
    pub(crate) fn forget_answer(&mut self) {
        self.findings = self.findings.unasked();
        (self.output_tokens, self.score, self.normal_answer, self.answer) = (None, None, None, None);
        self.used = None;
        // Every request of a live task follows from an answer.
        if self.findings.is_live {
            (self.tokens, self.cost, self.exchanges, self.claimed_saved) = (Tokens::default(), 0.0, 0, None);
            self.sources.clear();
        }
    }
}

impl MeasuredCase {
    pub fn baseline(&self) -> Option<&EpisodeResult> {
        self.results.first()?.as_ref()
    }
}
