//! The lines of `record.jsonl`. They say what happened and interpret little, so that a run can be scored again.

use std::collections::HashMap;
use std::hash::Hash;

use pressgauge_grade::{AnswerKey, Calibration, Evidence, JudgeTask};
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Dialect, Digest};
use serde::{Deserialize, Serialize};

use crate::{Arm, Episode, Step};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    Case(CaseRecord),
    /// A later episode of the same case, arm and purpose replaces an earlier one.
    Episode(Episode),
    Overhead(OverheadRecord),
    Judge(JudgeRecord),
    Grade(JudgeGrade),
    Finished,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseRecord {
    pub suite: String,
    pub id: String,
    pub cluster: String,
    pub dialect: Dialect,
    pub request: Digest,
    /// A case without a key is not put to a model.
    pub key: Option<AnswerKey>,
    pub evidence: Option<Evidence>,
    /// Whether the turn before it is a case too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_lead_in: bool,
    /// The place of the case among all the cases of its suite. Only a shard records it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// What is known of the call, if this case is one that an agent really made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<RecordedCall>,
    /// The round in which its cluster is put to the model, counted from 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub round: u32,
}

/// Where in its payload the answer to a case stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The payload's nominal length, in tokens.
    pub length: u32,
    /// The depth runs from 0 at the payload's start to 100 at its end.
    pub depth: u8,
}

/// What is measured once for an arm, apart from any suite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OverheadRecord {
    pub arm: Arm,
    pub dialect: Dialect,
    /// The steps of a growing conversation. There are none if one of them failed.
    pub conversation: Vec<Step>,
    /// Whether a request that was sent twice reached the stub only once.
    pub repeat_was_cached: bool,
    pub added_milliseconds: Vec<f64>,
    pub peak_memory_bytes: Option<u64>,
}

/// The judge of one suite's answers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgeRecord {
    pub suite: String,
    /// Whether the judge is asked if an answer agrees with the baseline's. Otherwise it is asked if an answer is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compares: bool,
    /// The calibration, or the reason why there is none.
    pub calibration: Result<Calibration, String>,
    /// The log-odds above which an answer is accepted.
    pub threshold: f64,
}

/// What the judge said of one answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgeGrade {
    pub suite: String,
    pub case: String,
    /// The digest of the answer. The judge never learns which arm gave it.
    pub answer: Digest,
    pub accepted: bool,
    /// Whether the answer repeats a reference, so that the judge cannot have erred.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sure: bool,
}

impl CaseRecord {
    /// The part that this case adds to the digest of its suite.
    pub fn digest(&self, request: &[u8]) -> Digest {
        let about = serde_json::to_vec(&(&self.id, &self.cluster, !self.skips_lead_in, &self.key));
        Digest::of_all([&about.unwrap_or_default(), request])
    }
}

impl JudgeRecord {
    /// The judge's J, if it passed its calibration. Only then do its grades decide anything.
    pub fn trusted_j(&self) -> Option<f64> {
        Some(self.calibration.as_ref().ok().filter(|calibration| calibration.passes())?.counts.j()?.0)
    }

    /// Whether the judge overrules this key's grader. It does so only for the kind of answer that it was calibrated on.
    pub fn decides_for(&self, key: &AnswerKey) -> bool {
        let task = if self.compares { JudgeTask::Agreement } else { JudgeTask::Truth };
        self.trusted_j().is_some() && key.judge_task() == Some(task)
    }
}

impl Entry {
    /// The bodies that the entry names.
    pub(crate) fn bodies(&self) -> Vec<Digest> {
        match self {
            Entry::Case(case) => vec![case.request],
            Entry::Episode(Episode { steps, stray_exchanges, .. }) => {
                let stray = stray_exchanges.iter().flat_map(|exchange| [exchange.body, exchange.reply]);
                steps.iter().flat_map(Step::bodies).chain(stray).collect()
            }
            Entry::Overhead(overhead) => overhead.conversation.iter().flat_map(Step::bodies).collect(),
            _ => Vec::new(),
        }
    }
}

/// Tells serde to leave out a round, or a count of rounds, that is zero.
pub fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// Takes the cluster of each case, and gives the indices of the cases in each cluster. Cases run in this order.
pub fn by_cluster<Cluster: Hash + Eq>(clusters: impl IntoIterator<Item = Cluster>) -> Vec<Vec<usize>> {
    let (mut ordinals, mut members) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (index, cluster) in clusters.into_iter().enumerate() {
        match *ordinals.entry(cluster).or_insert(members.len()) {
            ordinal if ordinal < members.len() => members[ordinal].push(index),
            _ => members.push(vec![index]),
        }
    }
    members
}
