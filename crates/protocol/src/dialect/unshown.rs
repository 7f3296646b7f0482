//! The parts of a request that our model is never shown, though a provider's model may answer differently for them.
//!
//! The readers name the fields that they turn into blocks and settings. Every other field ends up here, so a field
//! that no one has heard of yet counts too, unless it is listed below as having no effect.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};

use crate::json::same_json;
use crate::raw::Object;
use crate::{Dialect, Part, Request, Settings};

/// These parameters decide how a reply is delivered, cached, billed or filed, and never what it says. A provider
/// refuses those of another, so each holds for its own dialects.
const PARAMETERS_WITHOUT_EFFECT: [(&[Dialect], &[&str]); 5] = [
    (Dialect::ALL, &["metadata", "service_tier", "stream"]),
    (
        OPENAI,
        &[
            "prompt_cache_key",
            "prompt_cache_options",
            "prompt_cache_retention",
            "safety_identifier",
            "stream_options",
            "user",
        ],
    ),
    // In Responses, `store` also decides what a later request can refer to.
    (&[Dialect::Chat], &["store"]),
    (&[Dialect::Responses], &["client_metadata", "storage_routing"]),
    (
        &[Dialect::Anthropic],
        &["billing_policy", "cache_control", "diagnostics", "inference_geo", "speed", "workspace_id"],
    ),
];

/// These fields of parts and tools have no effect on a reply either. Gateways take Anthropic's cache marks in chat too.
const FIELDS_WITHOUT_EFFECT: [(&[Dialect], &[&str]); 3] = [
    (OPENAI, &["prompt_cache_breakpoint"]),
    (&[Dialect::Chat, Dialect::Anthropic], &["cache_control"]),
    (&[Dialect::Anthropic], &["eager_input_streaming"]),
];

/// A field with this value says the same as its absence.
const DEFAULTS: [(&[Dialect], &str, &str); 16] = [
    (Dialect::ALL, "caller", r#"{"type":"direct"}"#),
    (Dialect::ALL, "defer_loading", "false"),
    (OPENAI, "parallel_tool_calls", "true"),
    (OPENAI, "tool_choice", r#""auto""#),
    (OPENAI, "top_p", "1"),
    (&[Dialect::Chat], "frequency_penalty", "0"),
    (&[Dialect::Chat], "logit_bias", "{}"),
    (&[Dialect::Chat], "logprobs", "false"),
    (&[Dialect::Chat], "n", "1"),
    (&[Dialect::Chat], "presence_penalty", "0"),
    (&[Dialect::Chat], "response_format", r#"{"type":"text"}"#),
    (&[Dialect::Responses], "background", "false"),
    (&[Dialect::Responses], "status", r#""completed""#),
    (&[Dialect::Responses], "truncation", r#""disabled""#),
    (&[Dialect::Anthropic], "is_error", "false"),
    (&[Dialect::Anthropic], "tool_choice", r#"{"type":"auto"}"#),
];

const OPENAI: &[Dialect] = &[Dialect::Chat, Dialect::Responses];

/// The length at which a name is cut. A proxy can name its fields as it likes, and the names go into reports.
const MAX_NAME_CHARS: usize = 60;

/// The thing that a field belongs to. If the model is shown that a tool or a call is gone, its fields may go with it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum FieldOwner {
    Request,
    Tool(String),
    /// The call with this id, or its result.
    Call(String),
}

/// All that one request holds beside what our model is shown.
#[derive(Debug, Default)]
pub struct UnshownFields {
    /// The values under each name, as JSON, in the order of the body.
    values: BTreeMap<String, Vec<(FieldOwner, String)>>,
    /// The tools and calls that the model is shown.
    owners: HashSet<FieldOwner>,
    dialect: Dialect,
    settings: Settings,
}

impl FieldOwner {
    pub(super) fn of(part: &Part) -> FieldOwner {
        match part {
            Part::Definition { tool } => FieldOwner::Tool(tool.clone()),
            Part::Call { id, .. } | Part::Result { id, .. } => FieldOwner::Call(id.clone()),
            _ => FieldOwner::Request,
        }
    }
}

impl UnshownFields {
    /// Lists each way in which `arrived` differs from this request, such as "`verbosity` changed".
    pub fn changes_to(&self, arrived: &UnshownFields) -> Vec<String> {
        let lacks_call_of = |one: &UnshownFields, other: &UnshownFields| {
            other.owners.difference(&one.owners).any(|owner| matches!(owner, FieldOwner::Call(_)))
        };
        // Where calls have gone and others have come, they may be the same calls under new ids.
        let may_have_new_ids = lacks_call_of(self, arrived) && lacks_call_of(arrived, self);
        let compared = |unshown: &'_ UnshownFields, name: &str| -> Vec<(Option<FieldOwner>, String)> {
            let keep = |(owner, value): &(FieldOwner, String)| match owner {
                FieldOwner::Request => Some((None, value.clone())),
                _ if self.owners.contains(owner) && arrived.owners.contains(owner) => {
                    Some((Some(owner.clone()), value.clone()))
                }
                FieldOwner::Call(_) if may_have_new_ids => Some((None, value.clone())),
                _ => None,
            };
            let mut values: Vec<_> = unshown.values.get(name).into_iter().flatten().filter_map(keep).collect();
            // The model is shown the order of the tools, so their fields need not keep theirs.
            values.sort_by_key(|(owner, _)| match owner {
                Some(FieldOwner::Tool(name)) => name.clone(),
                _ => String::new(),
            });
            values
        };
        let only_arrived = arrived.values.keys().filter(|name| !self.values.contains_key(*name));
        let mut changes = Vec::new();
        for name in self.values.keys().chain(only_arrived) {
            let (old, new) = (compared(self, name), compared(arrived, name));
            let verb = match new.len().cmp(&old.len()) {
                Ordering::Less => "removed",
                Ordering::Greater => "added",
                _ if old.iter().zip(&new).all(|(old, new)| old.0 == new.0 && same_json(&old.1, &new.1)) => continue,
                _ => "changed",
            };
            changes.push(format!("{name} {verb}"));
        }
        // Our model is given these settings, but its short replies say nothing of what they would cut from a long one.
        let (old, new) = (&self.settings, &arrived.settings);
        if new.max_tokens.unwrap_or(u64::MAX) < old.max_tokens.unwrap_or(u64::MAX) {
            changes.push("the output limit (`max_tokens`) lowered".to_owned());
        }
        if new.stop.iter().any(|stop| !old.stop.contains(stop)) {
            changes.push("a stop sequence added".to_owned());
        }
        changes
    }

    pub(super) fn new(dialect: Dialect) -> UnshownFields {
        UnshownFields { dialect, ..UnshownFields::default() }
    }

    pub(super) fn add(&mut self, owner: FieldOwner, name: &str, json: &str) {
        self.values.entry(name.chars().take(MAX_NAME_CHARS).collect()).or_default().push((owner, json.to_owned()));
    }

    pub(super) fn add_fields(&mut self, object: &Object<'_>, owner: FieldOwner, read: &[&str]) {
        let lists: &[_] = if object.is_root() { &PARAMETERS_WITHOUT_EFFECT } else { &FIELDS_WITHOUT_EFFECT };
        let dialect = self.dialect;
        let has_no_effect =
            |name: &str| lists.iter().any(|(dialects, names)| dialects.contains(&dialect) && names.contains(&name));
        for (name, value) in object.fields().filter(|(name, _)| !read.contains(name) && !has_no_effect(name)) {
            let json = value.minified();
            let is_default = DEFAULTS.iter().any(|(dialects, field, default)| {
                *field == name && dialects.contains(&dialect) && same_json(default, &json)
            });
            if !is_default && json != "null" && json != "[]" {
                self.add(owner.clone(), &format!("`{name}`"), &json);
            }
        }
    }

    /// Notes what only the whole request shows: its settings, its tools and calls, and the order of its results.
    ///
    /// Our model sees no ids, and takes the first result for that of the first call. So it is not shown that a result
    /// answers another call than the next in line.
    pub(super) fn finish(mut self, request: &Request) -> UnshownFields {
        self.settings = request.settings.clone();
        self.owners = request.blocks.iter().map(|block| FieldOwner::of(&block.part)).collect();
        let mut waiting: Vec<&str> = Vec::new();
        for block in &request.blocks {
            match &block.part {
                Part::Call { id, .. } => waiting.push(id),
                Part::Result { id, .. } => {
                    let Some(place) = waiting.iter().position(|call| call == id) else { continue };
                    waiting.remove(place);
                    if place > 0 {
                        let name = "a result out of its call's order";
                        self.add(FieldOwner::of(&block.part), name, &place.to_string());
                    }
                }
                _ => {}
            }
        }
        self
    }
}
