//! Joins the rounds of OpenAI's chat completions API, where all rounds make one message.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::round::{ReplyJoiner, Round};
use crate::dialect::codec::chat::{read_call, read_finish, write_result};
use crate::json::{carry_over, entries, extend, list, remove, set, text};
use crate::raw::Object;
use crate::{Edits, Finish, ToolCall};

/// These fields are streamed in pieces even where two pieces are equal.
const TEXT_FIELDS: [&str; 4] = ["content", "refusal", "reasoning_content", "reasoning"];
/// The field in which gateways put Anthropic's thinking. The thinking of a later round is bound to a fetch that the
/// client never sees.
const BOUND_THINKING: &str = "thinking_blocks";
const BETWEEN_ROUNDS: &str = "\n\n";

#[derive(Default)]
pub(super) struct Chat {
    /// This round's message, without its calls.
    message: Value,
    proxy_calls: Vec<Value>,
    /// The id of the call at each index of the stream, with its place in `proxy_calls` if it has one.
    streamed: HashMap<u64, (String, Option<usize>)>,
    earlier_text: String,
    first_id: Value,
    /// The previous round's whole reply, as the client would have got it.
    earlier_reply: Value,
}

impl ReplyJoiner for Chat {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.merge_usage(reply);
        carry_over(&self.earlier_reply, reply, &["usage", "choices"]);
        let Some(choice) = reply.pointer_mut("/choices/0") else { return };
        let Some(message) = choice.get_mut("message") else { return };
        let calls = list(&message["tool_calls"]).iter().cloned();
        let (proxy_calls, others): (Vec<Value>, Vec<Value>) =
            calls.partition(|call| round.is_proxy_call(&call["function"]["name"]));
        self.proxy_calls = proxy_calls;
        self.message = message.clone();
        if !round.is_first {
            remove(message, BOUND_THINKING);
            carry_over(&self.earlier_reply["choices"][0]["message"], message, &["content", "tool_calls"]);
        }
        if !self.proxy_calls.is_empty() {
            set_calls(message, others);
        }
        if !self.earlier_text.is_empty() || (round.is_last && !self.proxy_calls.is_empty()) {
            let joined = [self.earlier_text.clone(), text(&message["content"])].concat();
            set(message, "content", joined);
        }
        self.finish_round(choice, round);
        if round.has_next_round {
            self.earlier_reply = reply.clone();
        }
    }

    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool {
        round.merge_usage(event);
        if round.is_first {
            self.first_id = event["id"].clone();
        } else if event.get("id").is_some() {
            set(event, "id", self.first_id.clone());
        }
        let mut is_emptied = false;
        if let Some(choice) = event.pointer_mut("/choices/0") {
            if let Some(delta) = choice.get_mut("delta") {
                is_emptied = self.filter_delta(delta, round);
            }
            if choice["finish_reason"].is_string() {
                self.finish_round(choice, round);
                is_emptied = false;
            }
        }
        if round.has_next_round {
            remove(event, "usage");
        }
        let has_choice = !list(&event["choices"]).is_empty() || event.get("error").is_some();
        !is_emptied && (has_choice || !round.has_next_round)
    }

    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits) {
        let mut message = self.message.take();
        let said = text(&message["content"]);
        self.earlier_text.extend([said.as_str(), if said.is_empty() { "" } else { BETWEEN_ROUNDS }]);
        set(&mut message, "tool_calls", std::mem::take(&mut self.proxy_calls));
        self.streamed.clear();
        let results = results.iter().map(|(call, result)| write_result(&call.id, result));
        edits.append(request, "messages", &[message].into_iter().chain(results).collect::<Vec<_>>());
    }
}

impl Chat {
    /// Adds a delta to this round's message, and removes what the client must not see. Returns whether the delta
    /// held calls and is left empty.
    fn filter_delta(&mut self, delta: &mut Value, round: &mut Round) -> bool {
        if self.message.is_null() {
            self.message = json!({"role": "assistant", "content": null});
        }
        // Providers want their reasoning back with the calls that it led to, each in a field of its own naming.
        for (name, piece) in entries(delta) {
            let is_repeated = !TEXT_FIELDS.contains(&name.as_str()) && self.message[name] == *piece;
            if !is_repeated && name != "role" && name != "tool_calls" {
                extend(&mut self.message, name, piece);
            }
        }
        if !round.is_first {
            remove(delta, BOUND_THINKING);
            // Clients join the strings of all deltas, the role's too.
            remove(delta, "role");
        }
        if !text(&delta["content"]).is_empty() && !self.earlier_text.is_empty() {
            self.earlier_text.clear();
            set(delta, "content", format!("{BETWEEN_ROUNDS}{}", text(&delta["content"])));
        }
        let pieces = list(&delta["tool_calls"]).to_vec();
        if pieces.is_empty() {
            return false;
        }
        set_calls(delta, pieces.into_iter().filter_map(|piece| self.filter_call_delta(piece, round)).collect());
        delta.as_object().is_some_and(|fields| fields.is_empty())
    }

    /// Returns a piece of a call as the client is to get it, or `None` if the call is to the proxy's tool.
    fn filter_call_delta(&mut self, mut piece: Value, round: &mut Round) -> Option<Value> {
        let (index, id) = (piece["index"].as_u64().unwrap_or(0), text(&piece["id"]));
        // Some servers give every call the index 0.
        if self.streamed.get(&index).is_none_or(|(known, _)| !id.is_empty() && *known != id) {
            let place = round.is_proxy_call(&piece["function"]["name"]).then_some(self.proxy_calls.len());
            self.streamed.insert(index, (id, place));
            if place.is_some() {
                remove(&mut piece, "index");
                self.proxy_calls.push(piece);
                return None;
            }
        }
        if let Some(place) = self.streamed[&index].1 {
            carry_over(&piece, &mut self.proxy_calls[place], &["index"]);
            let function = self.proxy_calls[place].get_mut("function")?;
            extend(function, "arguments", &piece["function"]["arguments"]);
            return None;
        }
        let hidden =
            self.streamed.iter().filter(|(other, (_, place))| **other < index && place.is_some()).count() as u64;
        if hidden > 0 {
            set(&mut piece, "index", index - hidden);
        }
        Some(piece)
    }

    fn finish_round(&self, choice: &mut Value, round: &mut Round) {
        round.calls = self.proxy_calls.iter().map(read_call).collect();
        round.end(read_finish(&choice["finish_reason"]) == Finish::Complete);
        if round.has_next_round {
            set(choice, "finish_reason", Value::Null);
        } else if round.has_only_proxy_calls() && choice["finish_reason"] == "tool_calls" {
            set(choice, "finish_reason", "stop");
        }
    }
}

fn set_calls(message: &mut Value, calls: Vec<Value>) {
    if calls.is_empty() {
        remove(message, "tool_calls");
    } else {
        set(message, "tool_calls", calls);
    }
}
