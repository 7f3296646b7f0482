//! Whether the answer to a case is still in what the model reads.

mod field;
mod locate;
mod records;

use pressgauge_wire::{Part, Request};
use serde::{Deserialize, Serialize};

pub use records::records_left_out;
pub(crate) use records::scalar;

use self::field::Field;
use crate::terms::{contains, phrase, terms, unescape};

/// What must reach the model for a case to be answerable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Evidence {
    /// The record whose `key_field` is `key` has `value` in `field`.
    Field { key_field: String, key: String, field: String, value: String },
    /// These words, in this order.
    Text { text: String },
    /// The answer is computed from `field` over all records, and is written nowhere.
    Computed { key_field: String, field: String },
}

/// Evidence, with what the original request says about how to recognise it.
#[derive(Debug, Clone)]
pub struct Sought {
    question: String,
    target: Target,
}

#[derive(Debug, Clone)]
enum Target {
    Field(Field),
    Text(Vec<String>),
    EveryRecord { keys: field::Keys, field: Vec<String> },
}

impl Evidence {
    pub fn is_computed(&self) -> bool {
        matches!(self, Evidence::Computed { .. })
    }

    pub fn in_request(&self, sent: &Request) -> Sought {
        let target = match self {
            Evidence::Text { text } => Target::Text(phrase(&unescape(text))),
            Evidence::Field { key_field, key, field, value } => {
                Target::Field(Field::new(&records::with_field(sent, key_field), (key_field, key), (field, value)))
            }
            Evidence::Computed { key_field, field } => Target::EveryRecord {
                keys: field::Keys::new(&records::with_field(sent, key_field), key_field),
                field: phrase(field),
            },
        };
        // A question names the record that it asks about, which proves nothing. In a lone message
        // with no tool result, though, the question and its context are one text.
        let has_other_context = sent.tool_results().next().is_some();
        let question = sent.question().filter(|_| has_other_context).map(|block| block.text.clone());
        Sought { question: question.unwrap_or_default(), target }
    }
}

impl Sought {
    pub fn is_in(&self, arrived: &Request) -> bool {
        let mut texts = Vec::new();
        for block in arrived.joined_blocks() {
            match block.part {
                Part::User if !self.question.is_empty() => texts.push(block.text.replace(&self.question, "")),
                Part::System | Part::User | Part::Assistant | Part::Result { .. } => texts.push(block.text),
                _ => {}
            }
        }
        let mut texts = texts.iter().map(|text| unescape(text));
        match &self.target {
            Target::Field(field) => texts.any(|text| field.is_in(&text)),
            Target::Text(phrase) => texts.any(|text| contains(&terms(&text), phrase)),
            Target::EveryRecord { keys, field } => {
                let terms: Vec<_> = texts.flat_map(|text| terms(&text)).collect();
                keys.are_all_in(&terms) && contains(&terms, field)
            }
        }
    }
}
