//! OpenAI Responses, where each round adds items to one response.
//!
//! The provider may store each round, and check a later request against it. So what the client never
//! saw is noted under the ids that it did see, and put right when they come back.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Round, Splicer, UNANSWERED, carry_over, set};
use crate::dialect::{list, text};
use crate::raw::Object;
use crate::{Edits, ToolCall};

#[derive(Default)]
pub(super) struct Responses {
    /// This round's items, once they are whole.
    items: Vec<Value>,
    /// For each index in this round's stream, that under which the client gets the item.
    shown_as: HashMap<u64, Option<usize>>,
    shown: usize,
    /// The items of earlier rounds that the client gets.
    earlier: Vec<Value>,
    /// The previous round's response.
    earlier_response: Value,
    /// A stream must keep the id with which it began.
    first_id: Option<Value>,
    /// The number of the next event, once any was held back.
    sequence_number: Option<u64>,
    notes: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Note {
    /// The response is stored under this id, with these calls open.
    Response { id: String, open_calls: Vec<String> },
    /// A reasoning item that led to a hidden call. The provider refuses it without that call.
    Orphan,
}

impl Splicer for Responses {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.count(reply);
        if !list(&reply["output"]).is_empty() {
            self.items = list(&reply["output"]).to_vec();
        }
        let (ours, shown): (Vec<&Value>, Vec<&Value>) = self.items.iter().partition(|item| is_ours(item, round));
        let call = |item: &&Value| ToolCall {
            id: text(&item["call_id"]),
            name: text(&item["name"]),
            arguments: text(&item["arguments"]),
        };
        round.calls = ours.iter().map(call).collect();
        round.end(reply["status"] == "completed" || reply["status"].is_null());
        if round.is_first && ours.is_empty() {
            return;
        }
        let mut notes: Vec<(&Value, Note)> = Vec::new();
        let orphans = shown.iter().rev().take_while(|item| !ours.is_empty() && item["type"] == "reasoning");
        notes.extend(orphans.map(|item| (&item["id"], Note::Orphan)));
        let id = self.first_id.as_ref().unwrap_or(&reply["id"]).clone();
        if !round.goes_on && (id != reply["id"] || !ours.is_empty()) {
            let open_calls = round.calls.iter().map(|call| call.id.clone()).collect();
            notes.push((&id, Note::Response { id: text(&reply["id"]), open_calls }));
        }
        self.notes.extend(notes.into_iter().map(|(id, note)| (text(id), json!(note).to_string())));
        self.earlier.extend(shown.into_iter().cloned());
        set(reply, "output", self.earlier.clone());
        set(reply, "id", id);
        carry_over(&self.earlier_response, reply, &["usage", "status", "completed_at"]);
        self.earlier_response = reply.clone();
    }

    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool {
        let index = event["output_index"].as_u64();
        let mut is_shown = match (text(&event["type"]).as_str(), index) {
            ("response.created" | "response.queued" | "response.in_progress", _) => {
                self.first_id.get_or_insert_with(|| event["response"]["id"].clone());
                round.is_first
            }
            ("response.completed" | "response.incomplete" | "response.failed", _) => {
                event.get_mut("response").into_iter().for_each(|response| self.reply(response, round));
                !round.goes_on
            }
            (kind @ ("response.output_item.added" | "response.output_item.done"), Some(index)) => {
                let is_shown = !is_ours(&event["item"], round);
                self.shown_as.entry(index).or_insert_with(|| {
                    self.shown += usize::from(is_shown);
                    is_shown.then(|| self.shown - 1)
                });
                self.items.extend(kind.ends_with("done").then(|| event["item"].clone()));
                true
            }
            _ => true,
        };
        if let Some(shown_as) = index.and_then(|index| self.shown_as.get(&index)) {
            is_shown = shown_as.map(|index| set(event, "output_index", index)).is_some();
        }
        match (&mut self.sequence_number, event["sequence_number"].as_u64()) {
            (Some(next), Some(_)) if is_shown => {
                set(event, "sequence_number", std::mem::replace(next, next.saturating_add(1)))
            }
            (None, number) if !is_shown => self.sequence_number = number,
            _ => {}
        }
        is_shown
    }

    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits) {
        self.shown_as.clear();
        // Reasoning that is neither stored nor carried in the item cannot be sent back.
        let is_stored = request.parse("store") != Some(false);
        let can_go_back =
            |item: &Value| is_stored || item["type"] != "reasoning" || item["encrypted_content"].is_string();
        let said = std::mem::take(&mut self.items).into_iter().filter(can_go_back);
        edits.append(
            request,
            "input",
            &said.chain(results.iter().map(|(call, result)| output(&call.id, result))).collect::<Vec<_>>(),
        );
    }

    fn take_notes(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.notes)
    }
}

/// Makes a request fit what the provider stored.
pub(super) fn mend(request: &Object<'_>, edits: &mut Edits, note: impl Fn(&str) -> Option<String>) {
    let note = |id: String| serde_json::from_str::<Note>(&note(&id)?).ok();
    for item in request.objects("input").unwrap_or_default() {
        if matches!(item.string("type").as_str(), "reasoning" | "item_reference")
            && matches!(note(item.string("id")), Some(Note::Orphan))
        {
            edits.remove_element(&item);
        }
    }
    if let Some(Note::Response { id, open_calls }) = note(request.string("previous_response_id")) {
        edits.set(request, "previous_response_id", json!(id).to_string());
        edits.append(request, "input", &open_calls.iter().map(|id| output(id, UNANSWERED)).collect::<Vec<_>>());
    }
}

fn is_ours(item: &Value, round: &mut Round) -> bool {
    let awaits_client =
        (item["call_id"].is_string() && item["execution"] != "server") || item["type"] == "mcp_approval_request";
    awaits_client && round.is_ours(&item["name"])
}

fn output(call_id: &str, result: &str) -> Value {
    json!({"type": "function_call_output", "call_id": call_id, "output": result})
}
