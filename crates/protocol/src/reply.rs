//! A model's reply in no particular dialect, and the part of its text that is the answer.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::same_json;
use crate::{Block, Digest, Part, ToolCall};

/// The tags between which models write their reasoning, where a server does not take it out of the text.
const THINKING_TAGS: [[&str; 2]; 8] = [
    ["<think>", "</think>"],
    ["<thinking>", "</thinking>"],
    ["<thought>", "</thought>"],
    ["<reasoning>", "</reasoning>"],
    ["<seed:think>", "</seed:think>"],
    ["<|channel>thought", "<channel|>"],
    ["[THINK]", "[/THINK]"],
    ["<|channel|>analysis", "<|channel|>final<|message|>"],
];

/// What a model answers, in no particular dialect.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
}

/// The way in which a reply ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    #[default]
    Complete,
    /// The output limit ended the reply.
    Capped,
    /// The model or its server declined to answer, and said so apart from the text.
    Refused,
}

/// The token counts that a reply reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Reply {
        Reply { text: text.into(), ..Reply::default() }
    }

    /// The text that counts as the answer.
    pub fn answer_text(&self) -> Cow<'_, str> {
        without_thinking(&self.text)
    }

    /// A digest of the reply's text and calls. The ids of the calls are left out.
    pub fn digest(&self) -> Digest {
        let calls: String = self.calls.iter().map(|call| format!("\0{}\0{}", call.name, call.arguments)).collect();
        Digest::of(self.text.clone() + &calls)
    }

    /// Whether `received`, which came back through a proxy, still has this reply's text and calls.
    pub fn is_passed_on_as(&self, received: &Reply) -> bool {
        // A dialect may be unable to carry arguments that are no object, so those are not compared.
        let is_object = |call: &ToolCall| serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
        let is_same = |(given, got): (&ToolCall, &ToolCall)| {
            given.name == got.name && (!is_object(given) || same_json(&given.arguments, &got.arguments))
        };
        received.text.trim() == self.text.trim()
            && received.calls.len() == self.calls.len()
            && self.calls.iter().zip(&received.calls).all(is_same)
    }

    /// The reply that a request repeats at the start of `blocks`.
    pub fn at_start_of(blocks: &[Block]) -> Reply {
        let mut reply = Reply::default();
        for block in blocks {
            match &block.part {
                Part::Assistant => reply.text.push_str(&block.text),
                Part::Call { id, tool } => {
                    reply.calls.push(ToolCall { id: id.clone(), name: tool.clone(), arguments: block.text.clone() })
                }
                Part::Attachment => {}
                _ => break,
            }
        }
        reply
    }

    /// The reply as a later request would repeat it.
    pub fn blocks(&self) -> Vec<Block> {
        let text = (!self.text.is_empty()).then(|| Block::new(Part::Assistant, &self.text));
        text.into_iter().chain(self.calls.iter().map(Block::call)).collect()
    }
}

/// A model's text without its reasoning. A tag that is quoted as code is a part of the answer.
pub fn without_thinking(text: &str) -> Cow<'_, str> {
    let mut answer = Cow::Borrowed(text);
    for [opening, closing] in THINKING_TAGS {
        let lower_case = answer.to_ascii_lowercase();
        let (opening, closing) = (opening.to_ascii_lowercase(), closing.to_ascii_lowercase());
        let mut tags: Vec<(usize, &str)> =
            lower_case.match_indices(&opening).chain(lower_case.match_indices(&closing)).collect();
        tags.sort_unstable();
        let mut kept = String::new();
        let mut is_thinking = false;
        let mut copied_to = 0;
        let (mut fences, mut fences_counted_to) = (0, 0);
        for (at, tag) in tags {
            fences += if is_thinking { 0 } else { answer[fences_counted_to..at].matches("```").count() };
            fences_counted_to = at;
            let is_inline_code = answer[..at].ends_with('`') && answer[at + tag.len()..].starts_with('`');
            if at < copied_to || fences % 2 == 1 || is_inline_code || (is_thinking && tag == opening) {
                continue;
            }
            // Some templates open the reasoning in the prompt, so that the reply holds only its end.
            if tag == opening || (!is_thinking && copied_to > 0) {
                kept += &answer[copied_to..at];
            }
            copied_to = at + tag.len();
            is_thinking = tag == opening;
        }
        if copied_to > 0 {
            answer = (kept + if is_thinking { "" } else { &answer[copied_to..] }).trim().to_owned().into();
        }
    }
    answer
}
