//! Anthropic's threads, in which the provider holds the conversation under the id of its latest message.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::UNANSWERED;
use crate::Edits;
use crate::raw::{Node, Object};

/// What the provider holds for a message that the client knows in another form.
#[derive(Serialize, Deserialize)]
pub(super) struct HeldMessage {
    /// The id of the last round. A stream has given the client that of the first.
    pub(super) id: String,
    /// The hidden calls that the provider still wants results for.
    pub(super) open_calls: Vec<String>,
}

/// The request's `thread`, if it brings only the new messages of a conversation.
pub(in crate::dialect) fn continued<'a>(request: &Object<'a>) -> Option<Object<'a>> {
    request.get("thread").and_then(Node::object).filter(|thread| thread.string("type") == "continue")
}

pub(super) fn continue_from(thread: &Object<'_>, id: &str, edits: &mut Edits) {
    edits.set(thread, "previous_message_id", json!(id).to_string());
}

/// Makes a request continue from the message that the provider really holds.
pub(super) fn mend(request: &Object<'_>, edits: &mut Edits, note: impl Fn(&str) -> Option<String>) {
    let Some(thread) = continued(request) else { return };
    let held = note(&thread.string("previous_message_id")).and_then(|note| serde_json::from_str(&note).ok());
    let Some(HeldMessage { id, open_calls }) = held else { return };
    continue_from(&thread, &id, edits);
    if let Some(message) = request.objects("messages").unwrap_or_default().first() {
        let results: Vec<Value> = open_calls.iter().map(|id| tool_result(id, UNANSWERED)).collect();
        edits.prepend_content(message, &results);
    }
}

pub(super) fn tool_result(call_id: &str, result: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": call_id, "content": result})
}
