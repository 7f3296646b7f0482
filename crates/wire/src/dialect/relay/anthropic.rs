//! Anthropic Messages, where each round adds blocks to one message.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::thread::{self, HeldMessage, tool_result};
use super::{Round, Splicer, carry_over, extend, set, usage};
use crate::dialect::outline::thinking::is_thinking;
use crate::dialect::text;
use crate::raw::Object;
use crate::{Edits, ToolCall};

/// Where a streamed call's input gathers, until it is whole.
const INPUT_SO_FAR: &str = "partial_json";
/// These fields say how one round ended, and hold for no other.
const OF_ONE_ROUND: [&str; 5] = ["content", "usage", "stop_reason", "stop_sequence", "stop_details"];

#[derive(Default)]
pub(super) struct Anthropic {
    /// This round's blocks by their index, each with the index under which the client gets it.
    blocks: BTreeMap<u64, (Value, Option<usize>)>,
    /// The blocks of earlier rounds that the client gets.
    earlier: Vec<Value>,
    shown: usize,
    /// The message with which the client's stream began.
    opening: Value,
    /// The id of this round's message.
    id: String,
    /// What hidden events and replies said beside their blocks, which the client gets at the end.
    held_back: Value,
    notes: Vec<(String, String)>,
}

impl Splicer for Anthropic {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.count(reply);
        let Some(blocks) = reply["content"].as_array() else { return };
        (0..).zip(blocks).for_each(|(index, block)| self.start(index, block.clone(), round));
        set(reply, "content", self.earlier.iter().chain(self.shown_now()).cloned().collect::<Vec<_>>());
        self.id = text(&reply["id"]);
        self.finish(reply, round);
        carry_over(&self.held_back, reply, &OF_ONE_ROUND);
        if round.goes_on {
            self.held_back = reply.clone();
        }
    }

    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool {
        let index = event["index"].as_u64();
        match (text(&event["type"]).as_str(), index) {
            ("message_start", _) => {
                self.open(&event["message"], round);
                return round.is_first;
            }
            ("content_block_start", Some(index)) => self.start(index, event["content_block"].clone(), round),
            ("content_block_delta", Some(index)) => {
                self.blocks.get_mut(&index).into_iter().for_each(|(block, _)| grow(block, &event["delta"]))
            }
            ("content_block_stop", Some(index)) if event["incomplete"] == true => {
                // The block is no part of the message, and the next one takes its index.
                let Some((_, shown_as)) = self.blocks.remove(&index) else { return true };
                self.shown -= usize::from(shown_as.is_some());
                return shown_as.map(|index| set(event, "index", index)).is_some();
            }
            ("message_delta", _) => {
                self.close(event, round);
                return !round.goes_on;
            }
            ("message_stop", _) => return !round.goes_on,
            _ => {}
        }
        match index.and_then(|index| self.blocks.get(&index)) {
            Some((_, shown_as)) => shown_as.map(|index| set(event, "index", index)).is_some(),
            None => true,
        }
    }

    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits) {
        let shown: Vec<Value> = self.shown_now().cloned().collect();
        self.earlier.extend(shown);
        // The API refuses an empty text, though it may send one.
        let said =
            std::mem::take(&mut self.blocks).into_values().map(|(block, _)| block).filter(|block| block["text"] != "");
        let results: Vec<Value> = results.iter().map(|(call, result)| tool_result(&call.id, result)).collect();
        let answer = json!({"role": "user", "content": results});
        match thread::continued(request) {
            // The provider holds all that was sent and said, and lets a message be continued only once.
            Some(thread) => {
                thread::continue_from(&thread, &self.id, edits);
                edits.set(request, "messages", json!([answer]).to_string());
            }
            None => {
                let said = json!({"role": "assistant", "content": said.collect::<Vec<_>>()});
                edits.append(request, "messages", &[said, answer]);
            }
        }
    }

    /// A call's input is the client's to read, and parsing may have rounded a number in it.
    fn written(&self, reply: &Value, original: &[u8]) -> Vec<u8> {
        fn blocks(body: &[u8]) -> Vec<Object<'_>> {
            Object::root(body).and_then(|root| root.objects("content")).unwrap_or_default()
        }
        let (written, mut edits) = (reply.to_string().into_bytes(), Edits::default());
        let inputs: BTreeMap<String, &str> = blocks(original)
            .iter()
            .filter_map(|block| Some((block.string("id"), block.get("input")?.json())))
            .collect();
        for call in blocks(&written) {
            inputs.get(&call.string("id")).into_iter().for_each(|input| edits.set(&call, "input", (*input).to_owned()));
        }
        edits.apply(&written).unwrap_or(written)
    }

    fn no_tools(&self) -> &'static str {
        r#"{"type":"none"}"#
    }

    fn take_notes(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.notes)
    }
}

impl Anthropic {
    fn open(&mut self, message: &Value, round: &mut Round) {
        (self.id, round.usage) = (text(&message["id"]), message["usage"].clone());
        if round.is_first {
            self.opening = message.clone();
            return;
        }
        // The client gets no second `message_start`, so what is new in this one waits for `message_delta`.
        for (name, value) in message.as_object().into_iter().flatten() {
            let is_carried = !["id", "type", "role", "delta"].iter().chain(&OF_ONE_ROUND).any(|own| own == name);
            if is_carried && self.opening[name] != *value {
                set(&mut self.held_back, name, value.clone());
            }
        }
    }

    /// Makes a round's `message_delta` into that of all rounds.
    fn close(&mut self, event: &mut Value, round: &mut Round) {
        // These counts are totals, and some of those at the start are not repeated.
        let counts = event["usage"].as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        let all_counts = round.usage.as_object().into_iter().flatten().chain(counts);
        round.usage = all_counts.map(|(name, count)| (name.clone(), count.clone())).collect();
        if !round.is_first {
            let mut told = usage::for_client(&round.earlier_usage, &round.usage);
            usage::supersede(&self.opening["usage"], &mut told);
            if round.client_ignores_zeros {
                usage::avoid_zeros(&self.opening["usage"], &mut told);
            }
            set(event, "usage", told);
        }
        if let Some(delta) = event.get_mut("delta") {
            self.finish(delta, round);
            carry_over(&self.held_back["delta"], delta, &OF_ONE_ROUND);
        }
        carry_over(&self.held_back, event, &OF_ONE_ROUND);
        if round.goes_on {
            self.held_back = event.clone();
        }
    }

    fn start(&mut self, index: u64, block: Value, round: &mut Round) {
        // Thinking is bound to all that came before it. After a hidden call, the client could never send it back.
        let follows_hidden_call = !round.is_first || self.blocks.values().any(|(_, shown_as)| shown_as.is_none());
        let is_hidden = (block["type"] == "tool_use" && round.is_ours(&block["name"]))
            || (is_thinking(&text(&block["type"])) && follows_hidden_call);
        self.blocks.insert(index, (block, (!is_hidden).then_some(self.shown)));
        self.shown += usize::from(!is_hidden);
    }

    fn shown_now(&self) -> impl Iterator<Item = &Value> {
        self.blocks.values().filter(|(_, shown_as)| shown_as.is_some()).map(|(block, _)| block)
    }

    fn finish(&mut self, ending: &mut Value, round: &mut Round) {
        for (block, _) in self.blocks.values_mut() {
            let streamed = block.as_object_mut().and_then(|fields| fields.shift_remove(INPUT_SO_FAR));
            if let Some(input) = streamed.and_then(|input| serde_json::from_str::<Value>(input.as_str()?).ok()) {
                set(block, "input", input);
            }
        }
        let hidden = self.blocks.values().filter(|(block, shown_as)| shown_as.is_none() && block["type"] == "tool_use");
        let call = |(block, _): &(Value, _)| ToolCall {
            id: text(&block["id"]),
            name: text(&block["name"]),
            arguments: block["input"].to_string(),
        };
        round.calls = hidden.map(call).collect();
        round.end(ending["stop_reason"] == "tool_use");
        if round.has_only_ours() && ending["stop_reason"] == "tool_use" {
            set(ending, "stop_reason", "end_turn");
        }
        let known_as = self.opening["id"].as_str().unwrap_or(&self.id);
        if !round.goes_on && (known_as != self.id || !round.calls.is_empty()) {
            let open_calls = round.calls.iter().map(|call| call.id.clone()).collect();
            self.notes.push((known_as.to_owned(), json!(HeldMessage { id: self.id.clone(), open_calls }).to_string()));
        }
    }
}

/// Builds a block from its deltas, so that the next round can send it back whole.
fn grow(block: &mut Value, delta: &Value) {
    let fields = delta.as_object().into_iter().flatten().filter(|(name, _)| *name != "type");
    match text(&delta["type"]).as_str() {
        "text_delta" => extend(block, "text", &delta["text"]),
        "thinking_delta" => extend(block, "thinking", &delta["thinking"]),
        "citations_delta" => extend(block, "citations", &json!([delta["citation"]])),
        // Each of these events holds the whole value so far.
        "compaction_delta" => fields.for_each(|(name, value)| set(block, name, value.clone())),
        _ => fields.for_each(|(name, piece)| extend(block, name, piece)),
    }
}
