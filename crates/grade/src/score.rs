//! What a grader makes of one reply.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    /// The grade that decides a verdict: the one that a person would give.
    #[serde(alias = "correct", deserialize_with = "mark_or_flag")]
    pub mark: Mark,
    /// The text that was taken for the answer. There is none if the reply gave none, or is graded as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extracted: Option<String>,
    /// The benchmark's own scores, by their usual names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Right,
    #[default]
    Wrong,
    /// The reply is nearer to a true reference than to a false one, or was cut off in the sentence that names the key.
    /// That gives a figure, but proves too little for a pass.
    #[strum(to_string = "probably right")]
    ProbablyRight,
    #[strum(to_string = "probably wrong")]
    ProbablyWrong,
    #[strum(to_string = "cannot tell")]
    CannotTell,
    /// The reply was cut off, empty or refused before it gave an answer.
    #[strum(to_string = "no answer")]
    NoAnswer,
}

impl Score {
    /// A score without any metrics of a benchmark.
    pub fn new(mark: Mark, extracted: Option<String>) -> Score {
        Score { mark, extracted, metrics: BTreeMap::new() }
    }

    pub fn with_metrics<const N: usize>(self, metrics: [(&str, f64); N]) -> Score {
        Score { metrics: metrics.map(|(name, value)| (name.to_owned(), value)).into(), ..self }
    }
}

impl Mark {
    pub fn of(is_right: bool) -> Mark {
        if is_right { Mark::Right } else { Mark::Wrong }
    }

    /// Says how the reply counts in an accuracy. A reply of which the grader cannot tell does not count.
    pub fn is_right(self) -> Option<bool> {
        (self != Mark::CannotTell).then_some(matches!(self, Mark::Right | Mark::ProbablyRight))
    }

    pub fn is_certain(self) -> bool {
        matches!(self, Mark::Right | Mark::Wrong | Mark::NoAnswer)
    }
}

/// Runs that version 0.1 published hold only whether an answer was right.
fn mark_or_flag<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Mark, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Bool(is_right) => Ok(Mark::of(is_right)),
        name => serde_json::from_value(name).map_err(serde::de::Error::custom),
    }
}
