//! OpenAI chat completions, where all rounds make one message.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Round, Splicer, carry_over, extend, set};
use crate::dialect::{list, text};
use crate::raw::Object;
use crate::{Edits, ToolCall};

/// These fields are streamed in pieces even where two pieces are equal.
const TEXTS: [&str; 4] = ["content", "refusal", "reasoning_content", "reasoning"];
/// Gateways put Anthropic's thinking here. That of a later round is bound to a fetch that the client never sees.
const BOUND_THINKING: &str = "thinking_blocks";
const BETWEEN_ROUNDS: &str = "\n\n";

#[derive(Default)]
pub(super) struct Chat {
    /// This round's message, without its calls.
    message: Value,
    own_calls: Vec<Value>,
    /// For each index in the stream: the call's id, and its place in `own_calls` if it is ours.
    streamed: HashMap<u64, (String, Option<usize>)>,
    earlier_text: String,
    first_id: Value,
    /// The previous round's whole reply, as the client would have got it.
    earlier_reply: Value,
}

impl Splicer for Chat {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.count(reply);
        carry_over(&self.earlier_reply, reply, &["usage", "choices"]);
        let Some(choice) = reply.pointer_mut("/choices/0") else { return };
        let Some(message) = choice.get_mut("message") else { return };
        let others: Vec<Value>;
        (self.own_calls, others) =
            list(&message["tool_calls"]).iter().cloned().partition(|call| round.is_ours(&call["function"]["name"]));
        self.message = message.clone();
        if !round.is_first {
            message.as_object_mut().map(|fields| fields.shift_remove(BOUND_THINKING));
            carry_over(&self.earlier_reply["choices"][0]["message"], message, &["content", "tool_calls"]);
        }
        if !self.own_calls.is_empty() {
            keep_calls(message, others);
        }
        if !self.earlier_text.is_empty() || (round.is_last && !self.own_calls.is_empty()) {
            let joined = [self.earlier_text.clone(), text(&message["content"])].concat();
            set(message, "content", joined);
        }
        self.finish(choice, round);
        if round.goes_on {
            self.earlier_reply = reply.clone();
        }
    }

    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool {
        round.count(event);
        if round.is_first {
            self.first_id = event["id"].clone();
        } else if event.get("id").is_some() {
            set(event, "id", self.first_id.clone());
        }
        let mut is_emptied = false;
        if let Some(choice) = event.pointer_mut("/choices/0") {
            if let Some(delta) = choice.get_mut("delta") {
                is_emptied = self.delta(delta, round);
            }
            if choice["finish_reason"].is_string() {
                self.finish(choice, round);
                is_emptied = false;
            }
        }
        if round.goes_on {
            event.as_object_mut().map(|fields| fields.shift_remove("usage"));
        }
        let has_choice = !list(&event["choices"]).is_empty() || event.get("error").is_some();
        !is_emptied && (has_choice || !round.goes_on)
    }

    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits) {
        let mut message = self.message.take();
        let said = text(&message["content"]);
        self.earlier_text.extend([said.as_str(), if said.is_empty() { "" } else { BETWEEN_ROUNDS }]);
        set(&mut message, "tool_calls", std::mem::take(&mut self.own_calls));
        self.streamed.clear();
        let result =
            |(call, result): &(&ToolCall, &str)| json!({"role": "tool", "tool_call_id": call.id, "content": result});
        edits.append(request, "messages", &[message].into_iter().chain(results.iter().map(result)).collect::<Vec<_>>());
    }
}

impl Chat {
    /// Whether nothing is left of it.
    fn delta(&mut self, delta: &mut Value, round: &mut Round) -> bool {
        if self.message.is_null() {
            self.message = json!({"role": "assistant", "content": null});
        }
        // Providers want their reasoning back with the calls that it led to, each in a field of its own naming.
        for (name, piece) in delta.as_object().into_iter().flatten() {
            let is_repeated = !TEXTS.contains(&name.as_str()) && self.message[name] == *piece;
            if !is_repeated && name != "role" && name != "tool_calls" {
                extend(&mut self.message, name, piece);
            }
        }
        if !round.is_first {
            delta.as_object_mut().map(|fields| fields.shift_remove(BOUND_THINKING));
            // Clients join the strings of all deltas, the role's too.
            delta.as_object_mut().map(|fields| fields.shift_remove("role"));
        }
        if !text(&delta["content"]).is_empty() && !std::mem::take(&mut self.earlier_text).is_empty() {
            set(delta, "content", format!("{BETWEEN_ROUNDS}{}", text(&delta["content"])));
        }
        let pieces = list(&delta["tool_calls"]).to_vec();
        let count = pieces.len();
        let shown: Vec<Value> = pieces.into_iter().filter_map(|piece| self.piece_of_call(piece, round)).collect();
        if count > 0 {
            keep_calls(delta, shown);
        }
        count > 0 && delta.as_object().is_some_and(|fields| fields.is_empty())
    }

    /// The piece as the client is to get it, unless the call is ours.
    fn piece_of_call(&mut self, mut piece: Value, round: &mut Round) -> Option<Value> {
        let (index, id) = (piece["index"].as_u64().unwrap_or(0), text(&piece["id"]));
        // Some servers give every call the index 0.
        if self.streamed.get(&index).is_none_or(|(known, _)| !id.is_empty() && *known != id) {
            let place = round.is_ours(&piece["function"]["name"]).then_some(self.own_calls.len());
            self.streamed.insert(index, (id, place));
            if place.is_some() {
                piece.as_object_mut().map(|fields| fields.shift_remove("index"));
                self.own_calls.push(piece);
                return None;
            }
        }
        if let Some(place) = self.streamed[&index].1 {
            carry_over(&piece, &mut self.own_calls[place], &["index"]);
            let function = self.own_calls[place].get_mut("function")?;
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

    fn finish(&self, choice: &mut Value, round: &mut Round) {
        let call = |call: &Value| ToolCall {
            id: text(&call["id"]),
            name: round.tool.clone(),
            arguments: text(&call["function"]["arguments"]),
        };
        round.calls = self.own_calls.iter().map(call).collect();
        round.end(choice["finish_reason"] != "length" && choice["finish_reason"] != "content_filter");
        if round.goes_on {
            set(choice, "finish_reason", Value::Null);
        } else if round.has_only_ours() && choice["finish_reason"] == "tool_calls" {
            set(choice, "finish_reason", "stop");
        }
    }
}

fn keep_calls(message: &mut Value, calls: Vec<Value>) {
    match calls.is_empty() {
        true => drop(message.as_object_mut().map(|fields| fields.shift_remove("tool_calls"))),
        false => set(message, "tool_calls", calls),
    }
}
