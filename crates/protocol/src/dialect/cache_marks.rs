//! The `cache_control` marks, up to which Anthropic caches a prompt. Gateways take them in the chat dialect too.

use serde_json::{Value, json};

use crate::Edits;
use crate::raw::Object;
use crate::request::CacheLifetime;

const FIELD: &str = "cache_control";
/// A mark may stand in a part of a tool result, which is in a part of a message, which is in the request.
const MAX_DEPTH: usize = 3;

/// Gives the body without any of its marks, or `None` if it has none.
pub fn without_cache_marks(body: &[u8]) -> Option<Vec<u8>> {
    let mut edits = Edits::default();
    remove_marks(&Object::root(body).ok()?, 0, &mut edits);
    edits.apply(body)
}

fn remove_marks(object: &Object<'_>, depth: usize, edits: &mut Edits) {
    edits.remove_field(object, FIELD);
    for field in ["tools", "system", "messages", "content", "tool_calls"].into_iter().filter(|_| depth < MAX_DEPTH) {
        object.objects(field).iter().for_each(|inner| remove_marks(inner, depth + 1, edits));
    }
}

pub(super) fn mark_of(object: &Object<'_>) -> Option<CacheLifetime> {
    Some(if object.object(FIELD)?.text("ttl") == "1h" { CacheLifetime::OneHour } else { CacheLifetime::FiveMinutes })
}

pub(super) fn with_mark(mut part: Value, mark: Option<CacheLifetime>) -> Value {
    match mark {
        Some(CacheLifetime::FiveMinutes) => part[FIELD] = json!({"type": "ephemeral"}),
        Some(CacheLifetime::OneHour) => part[FIELD] = json!({"type": "ephemeral", "ttl": "1h"}),
        None => {}
    }
    part
}

/// Writes a text as content. Only a list of parts has room for a mark.
pub(super) fn marked_text(text: &str, mark: Option<CacheLifetime>) -> Value {
    if mark.is_some() { json!([with_mark(json!({"type": "text", "text": text}), mark)]) } else { text.into() }
}
