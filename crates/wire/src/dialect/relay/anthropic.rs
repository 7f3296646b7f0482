//! Anthropic Messages, where each round adds blocks to one message.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Round, Splicer, extend, set};
use crate::dialect::{list, text};
use crate::raw::Object;
use crate::{Edits, ToolCall};

/// Where a streamed call's input gathers, until it is whole.
const INPUT_SO_FAR: &str = "partial_json";

#[derive(Default)]
pub(super) struct Anthropic {
    /// This round's blocks by their index, each with the index under which the client gets it.
    blocks: BTreeMap<u64, (Value, Option<usize>)>,
    /// The blocks of earlier rounds that the client gets.
    earlier: Vec<Value>,
    shown: usize,
}

impl Splicer for Anthropic {
    fn reply(&mut self, reply: &mut Value, round: &mut Round) {
        round.count(reply);
        let Some(blocks) = reply["content"].as_array() else { return };
        (0..).zip(blocks).for_each(|(index, block)| self.start(index, block.clone(), round));
        set(reply, "content", self.earlier.iter().chain(self.shown_now()).cloned().collect::<Vec<_>>());
        self.finish(reply, round);
    }

    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool {
        let index = event["index"].as_u64();
        match (text(&event["type"]).as_str(), index) {
            ("message_start", _) => {
                round.usage = event["message"]["usage"].clone();
                return round.is_first;
            }
            ("content_block_start", Some(index)) => self.start(index, event["content_block"].clone(), round),
            ("content_block_delta", Some(index)) => {
                self.blocks.get_mut(&index).into_iter().for_each(|(block, _)| grow(block, &event["delta"]))
            }
            ("message_delta", _) => {
                // These counts are totals, and some of those at the start are not repeated.
                let counts = event["usage"].as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
                round.usage = round
                    .usage
                    .as_object()
                    .into_iter()
                    .flatten()
                    .chain(counts)
                    .map(|(name, count)| (name.clone(), count.clone()))
                    .collect();
                if !round.is_first {
                    set(event, "usage", round.total_usage());
                }
                event.get_mut("delta").into_iter().for_each(|delta| self.finish(delta, round));
            }
            _ => {}
        }
        match index.and_then(|index| self.blocks.get(&index)) {
            Some((_, shown_as)) => shown_as.map(|index| set(event, "index", index)).is_some(),
            None => !round.goes_on || event["type"] == "error",
        }
    }

    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits) {
        let shown: Vec<Value> = self.shown_now().cloned().collect();
        self.earlier.extend(shown);
        // The API refuses an empty text, though it may send one.
        let said =
            std::mem::take(&mut self.blocks).into_values().map(|(block, _)| block).filter(|block| block["text"] != "");
        let result = |(call, result): &(&ToolCall, &str)| json!({"type": "tool_result", "tool_use_id": call.id, "content": result});
        let turns = [
            json!({"role": "assistant", "content": said.collect::<Vec<_>>()}),
            json!({"role": "user", "content": results.iter().map(result).collect::<Vec<_>>()}),
        ];
        edits.append(request, "messages", &turns);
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
}

impl Anthropic {
    fn start(&mut self, index: u64, block: Value, round: &mut Round) {
        let is_thinking = |block: &Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
        // The API takes back a run of thinking blocks only as one request gave it.
        let is_hidden = (block["type"] == "tool_use" && round.is_ours(&block["name"]))
            || (is_thinking(&block) && self.earlier.iter().any(is_thinking));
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
    }
}

fn grow(block: &mut Value, delta: &Value) {
    ["text", "thinking", "signature", INPUT_SO_FAR].iter().for_each(|name| extend(block, name, &delta[name]));
    if let Some(citation) = delta.get("citation") {
        set(block, "citations", [list(&block["citations"]), std::slice::from_ref(citation)].concat());
    }
}
