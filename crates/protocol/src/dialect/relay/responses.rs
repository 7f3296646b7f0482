//! Joins the rounds of OpenAI's Responses API, where each round adds items to one response.
//!
//! The provider may store each round, and check a later request against it. So what the client never
//! saw is noted under the ids that it did see, and put right when they come back.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::round::{NOT_FETCHED_RESULT, ReplyJoiner, Round, renumber};
use crate::dialect::codec::responses::{read_call, write_result};
use crate::json::{carry_over, list, set, text};
use crate::raw::Object;
use crate::{Edits, ToolCall};

#[derive(Default)]
pub(super) struct Responses {
    /// This round's items, once they are whole.
    items: Vec<Value>,
    /// The index under which the client gets each item of this round's stream, or `None` for a hidden item.
    client_index: HashMap<u64, Option<usize>>,
    /// The number of items that the client has been sent.
    shown_count: usize,
    /// The items of earlier rounds that the client gets.
    earlier_items: Vec<Value>,
    /// The previous round's response.
    earlier_response: Value,
    /// The id of the first response, because a stream must keep the id with which it began.
    first_id: Option<Value>,
    /// The number of the next event, once any was held back.
    sequence_number: Option<u64>,
}

/// What the proxy remembers under an id that the client has seen.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Note {
    /// The response is stored under this id, with these calls open.
    Response { id: String, open_calls: Vec<String> },
    /// A reasoning item that led to a hidden call. The provider refuses it without that call.
    Orphan,
}

impl ReplyJoiner for Responses {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.merge_usage(reply);
        if !list(&reply["output"]).is_empty() {
            self.items = list(&reply["output"]).to_vec();
        }
        let (proxy_calls, shown): (Vec<&Value>, Vec<&Value>) =
            self.items.iter().partition(|item| is_proxy_call(item, round));
        round.calls = proxy_calls.iter().copied().map(read_call).collect();
        round.end(reply["status"] == "completed" || reply["status"].is_null());
        if round.is_first && proxy_calls.is_empty() {
            return;
        }
        if !proxy_calls.is_empty() {
            let orphans = shown.iter().rev().take_while(|item| item["type"] == "reasoning");
            round.notes.extend(orphans.map(|item| (text(&item["id"]), json!(Note::Orphan).to_string())));
        }
        let id = self.first_id.as_ref().unwrap_or(&reply["id"]).clone();
        if !round.has_next_round && (id != reply["id"] || !proxy_calls.is_empty()) {
            let open_calls = round.calls.iter().map(|call| call.id.clone()).collect();
            round.notes.push((text(&id), json!(Note::Response { id: text(&reply["id"]), open_calls }).to_string()));
        }
        self.earlier_items.extend(shown.into_iter().cloned());
        set(reply, "output", self.earlier_items.clone());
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
                if let Some(response) = event.get_mut("response") {
                    self.reply(response, round);
                }
                !round.has_next_round
            }
            (kind @ ("response.output_item.added" | "response.output_item.done"), Some(index)) => {
                let is_shown = !is_proxy_call(&event["item"], round);
                self.client_index.entry(index).or_insert_with(|| {
                    self.shown_count += usize::from(is_shown);
                    is_shown.then(|| self.shown_count - 1)
                });
                if kind.ends_with("done") {
                    self.items.push(event["item"].clone());
                }
                true
            }
            _ => true,
        };
        if let Some(client_index) = index.and_then(|index| self.client_index.get(&index)) {
            is_shown = renumber(event, "output_index", *client_index);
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
        self.client_index.clear();
        // Reasoning that is neither stored nor carried in the item cannot be sent back.
        let is_stored = request.parse("store") != Some(false);
        let can_go_back =
            |item: &Value| is_stored || item["type"] != "reasoning" || item["encrypted_content"].is_string();
        let said = std::mem::take(&mut self.items).into_iter().filter(can_go_back);
        let results = results.iter().map(|(call, result)| write_result(&call.id, result));
        edits.append(request, "input", &said.chain(results).collect::<Vec<_>>());
    }
}

/// Makes a request fit what the provider stored.
pub(super) fn restore_hidden_state(request: &Object<'_>, edits: &mut Edits, note: impl Fn(&str) -> Option<String>) {
    let note = |id: &str| serde_json::from_str::<Note>(&note(id)?).ok();
    for item in request.objects("input") {
        if matches!(&*item.kind(), "reasoning" | "item_reference")
            && matches!(note(&item.text("id")), Some(Note::Orphan))
        {
            edits.remove_element(&item);
        }
    }
    if let Some(Note::Response { id, open_calls }) = note(&request.text("previous_response_id")) {
        edits.set(request, "previous_response_id", json!(id));
        edits.append(
            request,
            "input",
            &open_calls.iter().map(|id| write_result(id, NOT_FETCHED_RESULT)).collect::<Vec<_>>(),
        );
    }
}

fn is_proxy_call(item: &Value, round: &mut Round) -> bool {
    let awaits_client =
        (item["call_id"].is_string() && item["execution"] != "server") || item["type"] == "mcp_approval_request";
    awaits_client && round.is_proxy_call(&item["name"])
}
