//! Answers to scores.

mod agreement;
mod calls;
mod choice;
mod similarity;
mod spans;
mod value;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pressgauge_wire::Reply;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub use self::agreement::{gist, harmlessly_changed};
pub use self::calls::{ExpectedArgument, ExpectedCall};
pub(crate) use self::choice::letter;
pub(crate) use self::spans::UNANSWERABLE;
use crate::terms::{pattern, phrase};

/// An expected answer longer than this is prose, which a reply will not repeat word for word.
const MAX_VALUE_TERMS: usize = 8;

/// The expected answer, and the way to compare a reply with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Key {
    /// The reply works towards a number, and ends with it.
    FinalNumber {
        answer: String,
    },
    /// The reply must name the answer before it names any rival, so that listing them all earns nothing.
    Value {
        answer: String,
        rivals: Vec<String>,
    },
    /// Free text: for the judge, with similarity to fall back on.
    References(References),
    /// The reply must be one of these phrases, or decline if there is none.
    Spans {
        answers: Vec<String>,
        /// Whether a bare yes or no earns all or nothing.
        has_verdicts: bool,
    },
    /// The reply must pick the choice at this index, by its letter or its text.
    Choice {
        answer: usize,
        choices: Vec<String>,
    },
    Calls {
        calls: Vec<ExpectedCall>,
    },
    /// There is no answer key. The reply is compared with the baseline's, by its [`gist`].
    Baseline,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct References {
    pub question: String,
    pub right: Vec<String>,
    pub wrong: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    pub correct: bool,
    /// What was taken for the answer; `None` if the reply gave none, or is graded as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extracted: Option<String>,
    /// The benchmark's own scores, by their usual names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
}

impl Key {
    /// `None` for [`Key::Baseline`], which knows no right answer.
    pub fn score(&self, reply: &Reply) -> Option<Score> {
        let text = reply.text.as_str();
        let picked = |correct: bool, extracted: Option<String>| Score { correct, extracted, metrics: BTreeMap::new() };
        Some(match self {
            Key::FinalNumber { answer } => final_number(answer, text),
            Key::Value { answer, rivals } => {
                let named = value::first_named(answer, rivals, text);
                picked(named == Some(answer), named.map(str::to_owned))
            }
            Key::References(references) => similarity::score(references, text),
            // A call has no text, which must not pass for declining to answer.
            Key::Spans { answers, has_verdicts } => {
                spans::score(answers, *has_verdicts, reply.calls.first().map_or(text, |call| &call.id))
            }
            Key::Choice { answer, choices } => {
                let index = choice::picked(choices, text);
                picked(index == Some(*answer), index.map(|index| letter(index).to_string()))
            }
            Key::Calls { calls } => calls::score(calls, &reply.calls),
            Key::Baseline => return None,
        })
    }

    /// The expected answer, for people to read.
    pub fn expected(&self) -> String {
        match self {
            Key::FinalNumber { answer } | Key::Value { answer, .. } => answer.clone(),
            Key::References(references) => references.right.join(" | "),
            Key::Spans { answers, .. } if answers.is_empty() => UNANSWERABLE.to_owned(),
            Key::Spans { answers, .. } => answers.join(" | "),
            Key::Choice { answer, choices } => {
                format!("{}. {}", letter(*answer), choices.get(*answer).map_or("", String::as_str))
            }
            Key::Calls { calls } => {
                let write = |call: &ExpectedCall| {
                    let allowed = call
                        .arguments
                        .iter()
                        .map(|(name, argument)| format!("{name} in {}", serde_json::json!(argument.allowed)));
                    format!("{}({})", call.name, allowed.collect::<Vec<_>>().join(", "))
                };
                calls.iter().map(write).collect::<Vec<_>>().join(", ")
            }
            Key::Baseline => "what the baseline answers".to_owned(),
        }
    }

    pub(crate) fn for_answer(answer: String, mut rivals: Vec<String>, question: &str) -> Key {
        if let Some((_, number)) =
            answer.rsplit_once("#### ").filter(|(_, number)| number.trim().replace(',', "").parse::<f64>().is_ok())
        {
            return Key::FinalNumber { answer: number.trim().to_owned() };
        }
        if phrase(&answer).len() > MAX_VALUE_TERMS {
            return Key::References(References { question: question.to_owned(), right: vec![answer], wrong: rivals });
        }
        for [one, other] in [["yes", "no"], ["no", "yes"], ["true", "false"], ["false", "true"]] {
            if answer.eq_ignore_ascii_case(one) {
                rivals.push(other.to_owned());
            }
        }
        Key::Value { answer, rivals }
    }
}

/// lm-eval's two extractions. It compares strings, so that `$29.00` fails against `29`; this
/// compares numbers.
fn final_number(answer: &str, reply: &str) -> Score {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"#### (-?[0-9.,]+)"));
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(r"-?[$0-9.,]{2,}|-?[0-9]+"));
    let strict = MARKED.captures(reply).and_then(|found| found.get(1));
    let flexible = ANY.find_iter(reply).last();
    let number = |text: &str| text.replace([',', '$'], "").trim_end_matches('.').parse::<f64>().ok();
    let is_right = |found: Option<regex::Match<'_>>| {
        found.and_then(|found| number(found.as_str())).is_some_and(|found| Some(found) == number(answer))
    };
    let metrics = [("strict_match", is_right(strict)), ("flexible_extract", is_right(flexible))];
    Score {
        correct: is_right(flexible),
        extracted: flexible.map(|found| found.as_str().to_owned()),
        metrics: metrics.into_iter().map(|(name, right)| (name.to_owned(), f64::from(right))).collect(),
    }
}
