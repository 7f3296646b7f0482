//! Joins the rounds of Anthropic's Messages API, where each round adds blocks to one message.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::round::{NOT_FETCHED_RESULT, ReplyJoiner, Round, renumber};
use super::usage;
use crate::dialect::codec::anthropic::{read_call, write_result};
use crate::dialect::outline::continued_thread;
use crate::dialect::thinking::is_thinking;
use crate::json::{carry_over, entries, extend, remove, set, text};
use crate::raw::Object;
use crate::{Edits, ToolCall};

/// The field in which a streamed call's input is collected until it is whole.
const INPUT_SO_FAR: &str = "partial_json";
/// These fields say how one round ended, and hold for no other.
const PER_ROUND_FIELDS: [&str; 5] = ["content", "usage", "stop_reason", "stop_sequence", "stop_details"];

#[derive(Default)]
pub(super) struct Anthropic {
    /// This round's blocks by their index, each with the index under which the client gets it.
    blocks: BTreeMap<u64, (Value, Option<usize>)>,
    /// The blocks of earlier rounds that the client gets.
    earlier_blocks: Vec<Value>,
    /// The number of blocks that the client has been sent.
    shown_count: usize,
    /// The message with which the client's stream began.
    opening: Value,
    /// The id of this round's message.
    id: String,
    /// The fields that hidden events and replies had beside their blocks. The client gets them at the end.
    held_back: Value,
}

/// A message as the provider holds it in a thread, where the client knows it in another form.
#[derive(Serialize, Deserialize)]
struct StoredMessage {
    /// The id of the last round. A stream has given the client that of the first.
    id: String,
    /// The hidden calls that the provider still wants results for.
    open_calls: Vec<String>,
}

impl ReplyJoiner for Anthropic {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.merge_usage(reply);
        let Some(blocks) = reply["content"].as_array() else { return };
        (0..).zip(blocks).for_each(|(index, block)| self.start_block(index, block.clone(), round));
        set(reply, "content", self.earlier_blocks.iter().chain(self.shown_blocks()).cloned().collect::<Vec<_>>());
        self.id = text(&reply["id"]);
        self.finish_round(reply, round);
        carry_over(&self.held_back, reply, &PER_ROUND_FIELDS);
        if round.has_next_round {
            self.held_back = reply.clone();
        }
    }

    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool {
        let index = event["index"].as_u64();
        match (text(&event["type"]).as_str(), index) {
            ("message_start", _) => {
                self.start_message(&event["message"], round);
                return round.is_first;
            }
            ("content_block_start", Some(index)) => self.start_block(index, event["content_block"].clone(), round),
            ("content_block_delta", Some(index)) => {
                if let Some((block, _)) = self.blocks.get_mut(&index) {
                    apply_delta(block, &event["delta"]);
                }
            }
            ("content_block_stop", Some(index)) if event["incomplete"] == true => {
                // The block is no part of the message, and the next one takes its index.
                let Some((_, client_index)) = self.blocks.remove(&index) else { return true };
                self.shown_count -= usize::from(client_index.is_some());
                return renumber(event, "index", client_index);
            }
            ("message_delta", _) => {
                self.end_message(event, round);
                return !round.has_next_round;
            }
            ("message_stop", _) => return !round.has_next_round,
            _ => {}
        }
        match index.and_then(|index| self.blocks.get(&index)) {
            Some(&(_, client_index)) => renumber(event, "index", client_index),
            None => true,
        }
    }

    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits) {
        let shown: Vec<Value> = self.shown_blocks().cloned().collect();
        self.earlier_blocks.extend(shown);
        // The API refuses an empty text, though it may send one.
        let said =
            std::mem::take(&mut self.blocks).into_values().map(|(block, _)| block).filter(|block| block["text"] != "");
        let results: Vec<Value> = results.iter().map(|(call, result)| write_result(&call.id, result)).collect();
        let answer = json!({"role": "user", "content": results});
        match continued_thread(request) {
            // The provider holds all that was sent and said, and lets a message be continued only once.
            Some(thread) => {
                edits.set(&thread, "previous_message_id", json!(self.id));
                edits.set(request, "messages", json!([answer]));
            }
            None => {
                let said = json!({"role": "assistant", "content": said.collect::<Vec<_>>()});
                edits.append(request, "messages", &[said, answer]);
            }
        }
    }

    /// Keeps the original bytes of each call's input, because parsing may have rounded a number that the client reads.
    fn write_reply(&self, reply: &Value, original: &[u8]) -> Vec<u8> {
        fn blocks(body: &[u8]) -> Vec<Object<'_>> {
            Object::root(body).map(|root| root.objects("content")).unwrap_or_default()
        }
        let (bytes, mut edits) = (reply.to_string().into_bytes(), Edits::default());
        let input_by_id = |block| Some((Object::text(&block, "id"), block.get("input")?.json()));
        let inputs: BTreeMap<_, _> = blocks(original).into_iter().filter_map(input_by_id).collect();
        for call in blocks(&bytes) {
            if let Some(input) = inputs.get(&*call.text("id")) {
                edits.set(&call, "input", input);
            }
        }
        edits.apply(&bytes).unwrap_or(bytes)
    }

    fn tool_choice_none(&self) -> &'static str {
        r#"{"type":"none"}"#
    }
}

impl Anthropic {
    fn start_message(&mut self, message: &Value, round: &mut Round) {
        self.id = text(&message["id"]);
        round.usage = message["usage"].clone();
        if round.is_first {
            self.opening = message.clone();
            return;
        }
        // The client gets no second `message_start`, so what is new in this one waits for `message_delta`.
        for (name, value) in entries(message) {
            let is_carried = !["id", "type", "role", "delta"].iter().chain(&PER_ROUND_FIELDS).any(|own| own == name);
            if is_carried && self.opening[name] != *value {
                set(&mut self.held_back, name, value.clone());
            }
        }
    }

    /// Makes a round's `message_delta` into that of all rounds.
    fn end_message(&mut self, event: &mut Value, round: &mut Round) {
        // These counts are totals, and some of those at the start are not repeated.
        let counts = entries(&event["usage"]).filter(|(_, count)| !count.is_null());
        let all_counts = entries(&round.usage).chain(counts);
        round.usage = all_counts.map(|(name, count)| (name.clone(), count.clone())).collect();
        if !round.is_first {
            let mut for_client = usage::for_client(&round.earlier_usage, &round.usage);
            usage::override_announced_counts(&self.opening["usage"], &mut for_client);
            if round.client_ignores_zeros {
                usage::avoid_zeros(&self.opening["usage"], &mut for_client);
            }
            set(event, "usage", for_client);
        }
        if let Some(delta) = event.get_mut("delta") {
            self.finish_round(delta, round);
            carry_over(&self.held_back["delta"], delta, &PER_ROUND_FIELDS);
        }
        carry_over(&self.held_back, event, &PER_ROUND_FIELDS);
        if round.has_next_round {
            self.held_back = event.clone();
        }
    }

    fn start_block(&mut self, index: u64, block: Value, round: &mut Round) {
        // Thinking is bound to all that came before it. After a hidden call, the client could never send it back.
        let follows_hidden_call =
            !round.is_first || self.blocks.values().any(|(_, client_index)| client_index.is_none());
        let is_hidden = (block["type"] == "tool_use" && round.is_proxy_call(&block["name"]))
            || (is_thinking(&text(&block["type"])) && follows_hidden_call);
        self.blocks.insert(index, (block, (!is_hidden).then_some(self.shown_count)));
        self.shown_count += usize::from(!is_hidden);
    }

    fn shown_blocks(&self) -> impl Iterator<Item = &Value> {
        self.blocks.values().filter(|(_, client_index)| client_index.is_some()).map(|(block, _)| block)
    }

    /// Collects the hidden calls, decides whether another round follows, and corrects the `stop_reason` in `ending`.
    fn finish_round(&mut self, ending: &mut Value, round: &mut Round) {
        for (block, _) in self.blocks.values_mut() {
            let streamed = remove(block, INPUT_SO_FAR);
            if let Some(input) = streamed.and_then(|input| serde_json::from_str::<Value>(input.as_str()?).ok()) {
                set(block, "input", input);
            }
        }
        let hidden = self.blocks.values().filter(|(_, client_index)| client_index.is_none());
        round.calls = hidden.filter_map(|(block, _)| read_call(block)).collect();
        round.end(ending["stop_reason"] == "tool_use");
        if round.has_only_proxy_calls() && ending["stop_reason"] == "tool_use" {
            set(ending, "stop_reason", "end_turn");
        }
        let id_known_to_client = self.opening["id"].as_str().unwrap_or(&self.id);
        if !round.has_next_round && (id_known_to_client != self.id || !round.calls.is_empty()) {
            let open_calls = round.calls.iter().map(|call| call.id.clone()).collect();
            round.notes.push((
                id_known_to_client.to_owned(),
                json!(StoredMessage { id: self.id.clone(), open_calls }).to_string(),
            ));
        }
    }
}

/// Makes a request in a thread continue from the message that the provider really holds.
pub(super) fn restore_hidden_state(request: &Object<'_>, edits: &mut Edits, note: impl Fn(&str) -> Option<String>) {
    let Some(thread) = continued_thread(request) else { return };
    let held = note(&thread.text("previous_message_id")).and_then(|note| serde_json::from_str(&note).ok());
    let Some(StoredMessage { id, open_calls }) = held else { return };
    edits.set(&thread, "previous_message_id", json!(id));
    if let Some(message) = request.objects("messages").first() {
        let results: Vec<Value> = open_calls.iter().map(|id| write_result(id, NOT_FETCHED_RESULT)).collect();
        edits.prepend_content(message, &results);
    }
}

/// Builds a block from its deltas, so that the next round can send it back whole.
fn apply_delta(block: &mut Value, delta: &Value) {
    let fields = entries(delta).filter(|(name, _)| *name != "type");
    match text(&delta["type"]).as_str() {
        "text_delta" => extend(block, "text", &delta["text"]),
        "thinking_delta" => extend(block, "thinking", &delta["thinking"]),
        "citations_delta" => extend(block, "citations", &json!([delta["citation"]])),
        // Each of these events holds the whole value so far.
        "compaction_delta" => fields.for_each(|(name, value)| set(block, name, value.clone())),
        _ => fields.for_each(|(name, piece)| extend(block, name, piece)),
    }
}
