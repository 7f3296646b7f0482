//! Turns a list of messages into a transcript, with a call for each reply.

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Block, CacheLifetime, Dialect};
use serde_json::{Value, json};

use super::items;
use super::recorded::{recorded_in, unique_id};
use crate::transcript::{Transcript, blocks_of};
use crate::{Detail, LogFile, Notes, Prompt};

pub(in crate::formats) struct MessageReader {
    pub(in crate::formats) transcript: Transcript,
    /// Whether the agent was set to mark its prompts for the cache, which a log without usage cannot otherwise show.
    pub(in crate::formats) marks_for_cache: bool,
    /// The model of a call that names none itself.
    pub(super) model: Option<String>,
    /// The bytes of text in each call's prompt.
    pub(super) prompt_sizes: Vec<usize>,
    detail: Detail,
    history_size: usize,
    has_question: bool,
    /// While the newest message is part of a reply, this holds the `id` of that reply, which may be null.
    open_reply: Option<Value>,
}

impl MessageReader {
    pub(in crate::formats) fn new(name: String, dialect: Dialect, model: Option<&str>, detail: Detail) -> Self {
        MessageReader {
            transcript: Transcript::new(name, dialect),
            marks_for_cache: false,
            model: model.filter(|name| !name.is_empty()).map(str::to_owned),
            prompt_sizes: Vec::new(),
            detail,
            history_size: 0,
            has_question: false,
            open_reply: None,
        }
    }

    /// Adds the next message, with whatever it says itself about its call.
    pub(in crate::formats) fn add(&mut self, message: &Value, notes: &mut Notes) {
        if is_from_model(message) {
            self.add_reply(message, message, recorded_in(message), notes);
        } else {
            self.add_history(message, notes);
        }
    }

    /// Adds what the model said. `response` is the provider's whole answer, as far as the log has it.
    pub(in crate::formats) fn add_reply(
        &mut self,
        message: &Value,
        response: &Value,
        recorded: RecordedCall,
        notes: &mut Notes,
    ) {
        let is_billed = |recorded: &RecordedCall| recorded.usage.is_some() || recorded.stated_cost.is_some();
        // A greeting with which a program opens the conversation comes from no model.
        if !self.has_question && !is_billed(&recorded) {
            return self.add_history(message, notes);
        }
        // One reply may be several messages or items, of which one has the usage, or each repeats it.
        match self.open_reply.as_ref().zip(self.transcript.conversation.calls.last_mut()) {
            Some(_) if !is_billed(&recorded) => {}
            Some((id, call)) if !is_billed(&call.recorded) || (id.is_string() && *id == response["id"]) => {
                call.id = unique_id(response, &recorded);
                call.recorded = RecordedCall { model: recorded.model.or(call.recorded.model.take()), ..recorded };
                self.open_reply = Some(response["id"].clone());
            }
            _ => {
                self.begin_call(unique_id(response, &recorded), recorded);
                self.open_reply = Some(response["id"].clone());
            }
        }
        self.history_size += text_size(message);
        if self.detail == Detail::Full {
            self.transcript.push_reply(self.blocks(message, notes));
        }
    }

    /// Adds a call whose reply the agent threw away, so that no later prompt holds it.
    pub(in crate::formats) fn add_discarded_call(
        &mut self,
        reply: Option<&Value>,
        response: &Value,
        recorded: RecordedCall,
        notes: &mut Notes,
    ) {
        self.begin_call(unique_id(response, &recorded), recorded);
        self.open_reply = None;
        if let Some(reply) = reply.filter(|_| self.detail == Detail::Full) {
            let tip = self.transcript.tip;
            self.transcript.push_reply(self.blocks(reply, notes));
            self.transcript.tip = tip;
        }
    }

    /// Adds a message that no call has written, whatever its role.
    pub(in crate::formats) fn add_history(&mut self, message: &Value, notes: &mut Notes) {
        if message["role"].is_string() || message["call_id"].is_string() {
            let is_instruction = message["role"] == "system" || message["role"] == "developer";
            self.has_question |= !is_instruction && !is_from_model(message);
            self.open_reply = None;
        }
        self.history_size += text_size(message);
        if self.detail == Detail::Full {
            self.transcript.push(self.blocks(message, notes));
        }
    }

    /// Makes these messages the whole history. The start that they share with the present one is stored once.
    pub(in crate::formats) fn replace_history(&mut self, messages: &[Value], notes: &mut Notes) {
        (self.has_question, self.open_reply) = (true, None);
        self.history_size = messages.iter().map(text_size).sum();
        if self.detail == Detail::UsageOnly {
            return;
        }
        let mut blocks = Vec::from_iter(messages.iter().flat_map(|message| self.blocks(message, notes)));
        blocks.retain(|block| !block.text.is_empty() || block.part.tool().is_some());
        let mut present = Vec::from_iter(self.transcript.history());
        present.reverse();
        let shared = present.iter().zip(&blocks).take_while(|((_, old), new)| old == *new).count();
        self.transcript.tip = present.get(shared).map_or(self.transcript.tip, |(before, _)| *before);
        self.transcript.push(blocks.into_iter().skip(shared));
    }

    pub(in crate::formats) fn emit(self, log: &mut LogFile<'_>) -> Result<()> {
        let mut conversation = self.transcript.finish(log.notes);
        if self.marks_for_cache && conversation.calls.iter().all(|call| call.recorded.usage.is_none()) {
            for call in &mut conversation.calls {
                if let Prompt::Rebuilt(prompt) = &mut call.prompt {
                    prompt.cache_mark = Some(CacheLifetime::FiveMinutes);
                }
            }
        }
        log.emit(conversation)
    }

    fn begin_call(&mut self, id: Option<String>, mut recorded: RecordedCall) {
        recorded.model = recorded.model.or_else(|| self.model.clone());
        self.prompt_sizes.push(self.history_size);
        self.transcript.begin_call(id, recorded);
    }

    fn blocks(&self, message: &Value, notes: &mut Notes) -> Vec<Block> {
        let parts = if is_whole_response(message) { items(&message["output"]) } else { std::slice::from_ref(message) };
        let read = |part| {
            blocks_of(self.transcript.dialect, part, notes).unwrap_or_else(|_| {
                notes.leave_out("records that are no message of a known kind", 1);
                Vec::new()
            })
        };
        parts.iter().flat_map(read).collect()
    }
}

/// Whether a message, an item or a whole response is something that a model writes.
pub(in crate::formats) fn is_from_model(message: &Value) -> bool {
    let is_item = |kind: &str| kind == "reasoning" || kind.ends_with("_call");
    message["role"] == "assistant" || is_whole_response(message) || message["type"].as_str().is_some_and(is_item)
}

fn is_whole_response(message: &Value) -> bool {
    message["object"] == "response"
}

pub(in crate::formats) fn dialect_of(messages: &[Value]) -> Dialect {
    if uses_chat_tools(messages) {
        return Dialect::Chat;
    }
    // Only the types of the parts tell the dialects apart, so their texts need not be written out again.
    let parts = messages.iter().flat_map(|message| items(&message["content"]));
    let kinds = Vec::from_iter(parts.map(|part| json!({"type": part["type"]})));
    let has_items = messages.iter().any(|message| message["role"].is_null() && is_from_model(message))
        || kinds.iter().any(|part| part["type"] == "input_text" || part["type"] == "output_text");
    let field = if has_items { "input" } else { "messages" };
    Dialect::of_body(json!({field: [{"content": kinds}]}).to_string().as_bytes())
}

/// Whether tools are called as in the chat API. Any other dialect would read the messages without those calls.
pub(in crate::formats) fn uses_chat_tools(messages: &[Value]) -> bool {
    messages.iter().any(|message| message["role"] == "tool" || !items(&message["tool_calls"]).is_empty())
}

fn text_size(message: &Value) -> usize {
    fn size(value: &Value) -> usize {
        match value {
            Value::String(text) => text.len(),
            Value::Array(values) => values.iter().map(size).sum(),
            Value::Object(fields) => fields.values().map(size).sum(),
            _ => 0,
        }
    }
    ["content", "tool_calls", "arguments", "output"].iter().map(|key| size(&message[key])).sum()
}
