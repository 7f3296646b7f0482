//! What must reach the model, and the search for it in a request.

use pressgauge_protocol::{Block, Part, Request};
use serde::{Deserialize, Serialize};

use super::field::{self, Field};
use super::records;
use crate::reading::terms::{contains, phrase, terms, unescape};

/// What must reach the model for a case to be answerable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Evidence {
    /// The record whose `key_field` is `key` has `value` in `field`.
    Field { key_field: String, key: String, field: String, value: String },
    /// These words must stand in this order.
    Text { text: String },
    /// The answer is computed from `field` over all records, and is written nowhere.
    Computed { key_field: String, field: String },
    /// Each of these texts must be there: to the letter if `exact`, and otherwise word for word.
    Facts { texts: Vec<String>, exact: bool },
    /// Each of these tools must be defined, with these arguments.
    Tools { tools: Vec<(String, Vec<String>)> },
}

/// Evidence, with what the original request says about how to recognise it.
#[derive(Debug, Clone)]
pub struct ExpectedEvidence {
    question: String,
    target: Target,
}

#[derive(Debug, Clone)]
enum Target {
    Field(Field),
    Text(Vec<String>),
    EveryRecord { keys: field::Keys, field: Vec<String> },
    Tools(Vec<(String, Vec<String>)>),
    Facts { texts: Vec<String>, exact: bool },
}

impl Evidence {
    pub fn is_computed(&self) -> bool {
        matches!(self, Evidence::Computed { .. })
    }

    /// The texts that a report highlights. Each may come with a second text, which counts only where it stands near the first.
    pub fn texts_to_highlight(&self) -> Vec<(&str, Option<&str>)> {
        match self {
            Evidence::Field { key, value, .. } => vec![(key, Some(value))],
            Evidence::Text { text } | Evidence::Computed { field: text, .. } => vec![(text, None)],
            Evidence::Facts { texts, .. } => texts.iter().map(|text| (text.as_str(), None)).collect(),
            Evidence::Tools { tools } => tools.iter().map(|(name, _)| (name.as_str(), None)).collect(),
        }
    }

    /// Prepares the search, from the request as it was sent.
    pub fn in_request(&self, sent: &Request) -> ExpectedEvidence {
        let target = match self {
            Evidence::Text { text } => Target::Text(phrase(&unescape(text))),
            Evidence::Tools { tools } => Target::Tools(tools.clone()),
            Evidence::Facts { texts, exact } => Target::Facts { texts: texts.clone(), exact: *exact },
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
        ExpectedEvidence { question: question.unwrap_or_default(), target }
    }
}

impl ExpectedEvidence {
    pub fn is_in(&self, arrived: &Request) -> bool {
        let texts = self.texts(arrived);
        let mut unescaped = texts.iter().map(|text| unescape(text));
        match &self.target {
            Target::Field(field) => unescaped.any(|text| field.is_in(&text)),
            Target::Text(phrase) => unescaped.any(|text| contains(&terms(&text), phrase)),
            Target::EveryRecord { keys, field } => {
                let terms: Vec<_> = unescaped.flat_map(|text| terms(&text)).collect();
                keys.are_all_in(&terms) && contains(&terms, field)
            }
            Target::Tools(tools) => tools.iter().all(|(name, arguments)| {
                let mut definitions = arrived
                    .blocks
                    .iter()
                    .filter(|block| matches!(&block.part, Part::Definition { tool } if tool == name));
                definitions.any(|definition| arguments.iter().all(|argument| definition.text.contains(argument)))
            }),
            Target::Facts { .. } => !self.facts_in(arrived).contains(&false),
        }
    }

    /// Whether each fact is there. It is empty for evidence that is not a list of facts.
    pub fn facts_in(&self, arrived: &Request) -> Vec<bool> {
        let Target::Facts { texts: facts, exact } = &self.target else { return Vec::new() };
        let texts = self.texts(arrived);
        if *exact {
            return facts.iter().map(|fact| texts.iter().any(|text| text.contains(fact))).collect();
        }
        let terms: Vec<_> = texts.iter().flat_map(|text| terms(&unescape(text))).collect();
        facts.iter().map(|fact| contains(&terms, &phrase(&unescape(fact)))).collect()
    }

    fn texts(&self, arrived: &Request) -> Vec<String> {
        let text = |block: Block| match block.part {
            Part::User if !self.question.is_empty() => Some(block.text.replace(&self.question, "")),
            Part::System | Part::User | Part::Assistant | Part::Result { .. } => Some(block.text),
            _ => None,
        };
        arrived.joined_blocks().into_iter().filter_map(text).collect()
    }
}
