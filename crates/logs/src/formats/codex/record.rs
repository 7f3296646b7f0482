//! The fields of a rollout's record that say which calls were made. The text is passed over.

use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::records::parse_loosely;

/// Codex names the types of a record and of its payload within this many bytes.
const HEAD_BYTES: usize = 160;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) timestamp: Value,
    pub(super) ordinal: Value,
    pub(super) payload: Payload,
    /// This and `role` belong to the first layout, in which nothing is wrapped as a payload.
    pub(super) id: Value,
    role: Value,
}

/// The fields of every type of payload. They are loosely typed, since one name can mean several things.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload {
    #[serde(rename = "type")]
    pub(super) kind: Value,
    role: Value,
    pub(super) id: Value,
    pub(super) cwd: Value,
    pub(super) source: Value,
    pub(super) forked_from_id: Value,
    pub(super) history_base: Value,
    pub(super) subagent_history_start_ordinal: Value,
    pub(super) turn_id: Value,
    pub(super) model: Value,
    pub(super) service_tier: Value,
    pub(super) thread_settings: Value,
    pub(super) truncation_policy: Value,
    pub(super) info: Value,
    pub(super) usage: Value,
    pub(super) num_turns: Value,
    pub(super) error: Option<IgnoredAny>,
    replacement_history: Option<Vec<Payload>>,
}

/// What an item of the Responses API means for the course of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Item {
    Answer,
    /// The model reasoned, or used a tool that the provider runs.
    Work,
    ToolCall,
    Result,
    OtherInput,
}

/// What the start of a line shows, before it is parsed.
pub(super) enum Glance {
    Result,
    /// An event that repeats an item for the screen.
    Display,
    Other,
}

impl Record {
    pub(super) fn parse(text: &str) -> Option<Record> {
        serde_json::from_str(text).ok().or_else(|| serde_json::from_value(parse_loosely(text).ok()?).ok())
    }

    pub(super) fn item(&self) -> Option<Item> {
        let (kind, role) = match self.kind.as_str() {
            "response_item" => (self.payload.kind.as_str().unwrap_or_default(), &self.payload.role),
            kind @ ("message" | "reasoning") => (kind, &self.role),
            kind if kind.ends_with("_call") || kind.ends_with("_call_output") => (kind, &self.role),
            _ => return None,
        };
        Some(match kind {
            "message" | "" if role == "assistant" => Item::Answer,
            "reasoning" | "web_search_call" | "image_generation_call" => Item::Work,
            _ if kind.ends_with("_call") => Item::ToolCall,
            _ if kind.ends_with("_output") => Item::Result,
            _ => Item::OtherInput,
        })
    }
}

impl Payload {
    /// Whether the provider wrote the summary of this compaction, which it returns encrypted.
    pub(super) fn has_encrypted_summary(&self) -> bool {
        let mut items = self.replacement_history.iter().flatten();
        items.any(|item| item.kind == "compaction" || item.kind == "compaction_summary")
    }
}

impl Item {
    pub(super) fn is_from_model(self) -> bool {
        matches!(self, Item::Answer | Item::Work | Item::ToolCall)
    }
}

impl Glance {
    pub(super) fn at(line: &[u8]) -> Glance {
        const BETWEEN_TYPES: &[u8] = br#"","payload":{"type":""#;
        let head = &line[..line.len().min(HEAD_BYTES)];
        let Some(at) = memmem::find(head, BETWEEN_TYPES) else { return Glance::Other };
        let (outer, inner) = (&head[..at], &head[at + BETWEEN_TYPES.len()..]);
        let Some(inner) = memchr::memchr(b'"', inner).map(|end| &inner[..end]) else { return Glance::Other };
        if outer.ends_with(b"\"response_item") && inner.ends_with(b"_output") {
            Glance::Result
        } else if outer.ends_with(b"\"event_msg") && (inner == b"item_completed" || inner.ends_with(b"_end")) {
            Glance::Display
        } else {
            Glance::Other
        }
    }
}
