//! The parts of a request that our model is never shown, though a provider's model may answer differently for them.
//!
//! The readers name the fields that they turn into blocks and settings. Every other field ends up here, so a field
//! that no one has heard of yet counts too, unless it is listed below as having no effect.

use std::collections::{BTreeMap, HashSet};

use super::Dialect;
use super::reader::Reader;
use crate::diff::same_json;
use crate::raw::Object;
use crate::{Block, Error, Part, Request};

/// These decide how a reply is delivered, cached, billed or filed, and never what it says.
const WITHOUT_EFFECT: [&str; 19] = [
    "billing_policy",
    "cache_control",
    "client_metadata",
    "diagnostics",
    "eager_input_streaming",
    "inference_geo",
    "metadata",
    "prompt_cache_breakpoint",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "speed",
    "storage_routing",
    "stream",
    "stream_options",
    "user",
    "workspace_id",
];

/// A field with this value says the same as its absence.
const DEFAULTS: [(&str, &str); 16] = [
    ("background", "false"),
    ("caller", r#"{"type":"direct"}"#),
    ("defer_loading", "false"),
    ("frequency_penalty", "0"),
    ("is_error", "false"),
    ("logit_bias", "{}"),
    ("logprobs", "false"),
    ("n", "1"),
    ("parallel_tool_calls", "true"),
    ("presence_penalty", "0"),
    ("response_format", r#"{"type":"text"}"#),
    ("status", r#""completed""#),
    ("tool_choice", r#""auto""#),
    ("tool_choice", r#"{"type":"auto"}"#),
    ("top_p", "1"),
    ("truncation", r#""disabled""#),
];

/// A proxy can name its fields as it likes, and the names go into reports.
const MAX_NAME_CHARS: usize = 60;

/// What a field belongs to. If the model is shown that a tool or a call is gone, its fields may go with it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    Request,
    Tool(String),
    /// The call with this id, or its result.
    Call(String),
}

/// All that one request holds beside what our model is shown.
#[derive(Debug, Default)]
pub struct Unshown {
    /// The values under each name, as JSON, in the order of the body.
    values: BTreeMap<String, Vec<(Holder, String)>>,
    holders: HashSet<Holder>,
    max_tokens: Option<u64>,
}

impl Dialect {
    pub fn unshown(self, body: &[u8]) -> Result<Unshown, Error> {
        let mut reader = Reader::noting_unshown();
        let request = self.codec().read_request(&Object::root(body)?, &mut reader)?;
        let mut unshown = Unshown { max_tokens: request.settings.max_tokens, ..reader.unshown.unwrap_or_default() };
        unshown.add_pairing(&request);
        Ok(unshown)
    }
}

impl Holder {
    pub(super) fn of(part: &Part) -> Holder {
        match part {
            Part::Definition { tool } => Holder::Tool(tool.clone()),
            Part::Call { id, .. } | Part::Result { id, .. } => Holder::Call(id.clone()),
            _ => Holder::Request,
        }
    }
}

impl Unshown {
    /// Each way in which `arrived` differs from this, such as "`verbosity` changed".
    pub fn changes_to(&self, arrived: &Unshown) -> Vec<String> {
        let lacks_call_of = |one: &Unshown, other: &Unshown| {
            other.holders.difference(&one.holders).any(|holder| matches!(holder, Holder::Call(_)))
        };
        // Where calls have gone and others have come, they may be the same calls under new ids.
        let may_have_new_ids = lacks_call_of(self, arrived) && lacks_call_of(arrived, self);
        let compared = |unshown: &'_ Unshown, name: &str| -> Vec<(Option<Holder>, String)> {
            let keep = |(holder, value): &(Holder, String)| match holder {
                Holder::Request => Some((None, value.clone())),
                _ if self.holders.contains(holder) && arrived.holders.contains(holder) => {
                    Some((Some(holder.clone()), value.clone()))
                }
                Holder::Call(_) if may_have_new_ids => Some((None, value.clone())),
                _ => None,
            };
            let mut values: Vec<_> = unshown.values.get(name).into_iter().flatten().filter_map(keep).collect();
            // The model is shown the order of the tools, so their fields need not keep theirs.
            values.sort_by_key(
                |(holder, _)| if let Some(Holder::Tool(name)) = holder { name.clone() } else { String::new() },
            );
            values
        };
        let only_arrived = arrived.values.keys().filter(|name| !self.values.contains_key(*name));
        let mut changes = Vec::new();
        for name in self.values.keys().chain(only_arrived) {
            let (old, new) = (compared(self, name), compared(arrived, name));
            let verb = match new.len().cmp(&old.len()) {
                std::cmp::Ordering::Less => "removed",
                std::cmp::Ordering::Greater => "added",
                _ if old.iter().zip(&new).all(|(old, new)| old.0 == new.0 && same_json(&old.1, &new.1)) => continue,
                _ => "changed",
            };
            changes.push(format!("{name} {verb}"));
        }
        // Our model is given the limit, but its short replies say nothing of what the limit would cut from a long one.
        if arrived.max_tokens.unwrap_or(u64::MAX) < self.max_tokens.unwrap_or(u64::MAX) {
            changes.push("the output limit (`max_tokens`) lowered".to_owned());
        }
        changes
    }

    pub(super) fn add(&mut self, holder: Holder, name: String, json: &str) {
        self.values.entry(name.chars().take(MAX_NAME_CHARS).collect()).or_default().push((holder, json.to_owned()));
    }

    pub(super) fn add_fields(&mut self, object: &Object<'_>, holder: Holder, read: &[&str]) {
        for (name, value) in object.fields().filter(|(name, _)| !read.contains(name) && !WITHOUT_EFFECT.contains(name))
        {
            let json = value.minified();
            let is_default = DEFAULTS.iter().any(|(field, default)| *field == name && same_json(default, &json));
            if !is_default && json != "null" && json != "[]" {
                self.add(holder.clone(), format!("`{name}`"), &json);
            }
        }
    }

    pub(super) fn note_holder(&mut self, part: &Part) {
        self.holders.insert(Holder::of(part));
    }

    /// Our model sees no ids, and takes the first result for that of the first call. So a result that answers
    /// another call than the next in line is something that it is not shown.
    fn add_pairing(&mut self, request: &Request) {
        let mut waiting: Vec<&str> = Vec::new();
        for block in &request.blocks {
            match &block.part {
                Part::Call { id, .. } => waiting.push(id),
                Part::Result { id, .. } => {
                    let Some(place) = waiting.iter().position(|call| call == id) else { continue };
                    waiting.remove(place);
                    if place > 0 {
                        self.add(
                            Holder::of(&block.part),
                            "a result out of its call's order".to_owned(),
                            &place.to_string(),
                        );
                    }
                }
                _ => {}
            }
        }
    }
}

/// Whether a provider that binds a signed thinking block to all that came before it could refuse `later`: the model
/// thought after reading `earlier`, and `later` no longer starts with that.
pub fn unbinds_thinking(earlier: &Request, later: &Request) -> bool {
    let is_signed = |block: &Block| {
        block.part == Part::Attachment
            && Object::root(block.text.as_bytes()).is_ok_and(|part| part.string("type").ends_with("thinking"))
    };
    let signed = |request: &Request| request.blocks.iter().filter(|block| is_signed(block)).count();
    signed(later) > signed(earlier) && !later.joined().starts_with(&earlier.joined())
}
