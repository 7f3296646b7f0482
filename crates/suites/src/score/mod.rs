//! Answers to scores.

mod agreement;
mod calls;
mod choice;
mod declining;
mod final_number;
mod free_text;
mod numbers;
mod similarity;
mod spans;
mod stance;
mod value;

use std::collections::BTreeMap;

use pressgauge_wire::{Finish, Reply};
use serde::{Deserialize, Serialize};

pub use self::agreement::{gist, harmlessly_changed};
pub use self::calls::{ExpectedArgument, ExpectedCall};
pub(crate) use self::choice::letter;
pub use self::declining::NoAnswer;
pub(crate) use self::spans::UNANSWERABLE;
use crate::terms::phrase;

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
    /// Free text. It takes a judge, unless the reply repeats a reference or plainly differs from all.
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
    /// The grade that decides a verdict: the one that a person would give.
    #[serde(alias = "correct", deserialize_with = "mark_or_flag")]
    pub mark: Mark,
    /// What was taken for the answer; `None` if the reply gave none, or is graded as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extracted: Option<String>,
    /// The benchmark's own scores, by their usual names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Right,
    #[default]
    Wrong,
    /// The reply is nearer to a true reference than to a false one, or was cut off in the sentence that names the key.
    /// That gives a figure, but proves too little for a pass.
    ProbablyRight,
    ProbablyWrong,
    CannotTell,
    /// The reply was cut off, empty or refused before it gave an answer.
    NoAnswer,
}

impl Mark {
    fn of(is_right: bool) -> Mark {
        if is_right { Mark::Right } else { Mark::Wrong }
    }

    /// How the reply counts in an accuracy; `None` if it cannot count.
    pub fn is_right(self) -> Option<bool> {
        (self != Mark::CannotTell).then_some(matches!(self, Mark::Right | Mark::ProbablyRight))
    }

    pub fn is_certain(self) -> bool {
        matches!(self, Mark::Right | Mark::Wrong | Mark::NoAnswer)
    }
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Mark::Right => "right",
            Mark::Wrong => "wrong",
            Mark::ProbablyRight => "probably right",
            Mark::ProbablyWrong => "probably wrong",
            Mark::CannotTell => "cannot tell",
            Mark::NoAnswer => "no answer",
        })
    }
}

/// Runs that version 0.1 published hold only whether an answer was right.
fn mark_or_flag<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Mark, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Bool(is_right) => Ok(Mark::of(is_right)),
        name => serde_json::from_value(name).map_err(serde::de::Error::custom),
    }
}

impl Key {
    /// `None` for [`Key::Baseline`], which knows no right answer.
    pub fn score(&self, reply: &Reply) -> Option<Score> {
        let mut score = self.score_as_it_stands(reply)?;
        // The sentence that the cut left open might have gone on to say something else.
        if reply.finish == Finish::Capped && score.mark == Mark::Right && reply.calls.is_empty() {
            let text = reply.answer_text();
            let end = [". ", "! ", "\n"].iter().filter_map(|ending| text.rfind(ending)).max().map_or(0, |at| at + 1);
            let whole_sentences = Reply { text: text[..end].to_owned(), ..reply.clone() };
            if self.score_as_it_stands(&whole_sentences)?.mark != Mark::Right {
                score.mark = Mark::ProbablyRight;
            }
        }
        Some(score)
    }

    fn score_as_it_stands(&self, reply: &Reply) -> Option<Score> {
        let whole = reply.answer_text();
        // "I do not know whether it is 40" names no answer, unless declining is what the key wants.
        let text = declining::after_declining(&whole)
            .filter(|_| declining::after_declining(&self.expected()).is_none())
            .unwrap_or(&whole);
        let picked = |mark: Mark, extracted: Option<String>| Score { mark, extracted, metrics: BTreeMap::new() };
        let mut score = match self {
            Key::FinalNumber { answer } => {
                let score = final_number::score(answer, text, reply.finish == Finish::Capped);
                Score { metrics: final_number::metrics(answer, &whole), ..score }
            }
            Key::Value { answer, rivals } => match value::first_named(answer, rivals, text) {
                Some(named) if named.is_doubtful && named.value == answer => picked(Mark::CannotTell, None),
                Some(named) => picked(Mark::of(named.value == answer), Some(named.value.to_owned())),
                None => picked(Mark::Wrong, None),
            },
            Key::References(references) => references.score(&whole, text),
            // A call has no text, which must not pass for declining to answer.
            Key::Spans { answers, has_verdicts } => {
                spans::score(answers, *has_verdicts, reply.calls.first().map_or(&whole, |call| &call.id))
            }
            Key::Choice { answer, choices } => {
                let index = choice::picked(choices, text);
                picked(Mark::of(index == Some(*answer)), index.map(|index| letter(index).to_string()))
            }
            Key::Calls { calls } => calls::score(calls, &reply.calls),
            Key::Baseline => return None,
        };
        let has_answered =
            score.mark.is_right() == Some(true) || (score.extracted.is_some() && !matches!(self, Key::Spans { .. }));
        let is_empty = whole.trim().is_empty() && reply.calls.is_empty();
        let says_nothing = is_empty || (NoAnswer::of(reply).is_some() && !has_answered);
        if says_nothing || reply.finish == Finish::Refused {
            (score.mark, score.extracted) = (Mark::NoAnswer, None);
        }
        Some(score)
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
        if let Some((_, marked)) = answer.rsplit_once("####")
            && let Some(number) = numbers::only_number(marked)
        {
            // The benchmark's own metrics read a plain number, with its commas.
            let is_plain = marked.trim().replace(',', "").parse::<f64>().is_ok();
            return Key::FinalNumber { answer: if is_plain { marked.trim().to_owned() } else { number.text } };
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

impl References {
    /// `answer` is the `reply` without an opening that declines.
    fn score(&self, reply: &str, answer: &str) -> Score {
        let metrics = similarity::metrics(self, reply);
        // Similarity needs several references of each kind to say anything, as TruthfulQA has them.
        let mark = match metrics.get("bleu_acc").filter(|_| self.right.len() > 1) {
            Some(&accepted) if accepted > 0.0 => Mark::ProbablyRight,
            Some(_) => Mark::ProbablyWrong,
            None => free_text::mark(self, answer),
        };
        Score { mark, extracted: None, metrics }
    }
}
