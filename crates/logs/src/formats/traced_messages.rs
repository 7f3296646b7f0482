//! Turns the messages that a trace holds into blocks.
//!
//! A trace keeps whatever the traced library was given, and does not say which library that was. So one reader takes
//! the shapes of OpenAI, Anthropic, Gemini, Bedrock, the Vercel AI SDK, LangChain, OpenInference and the GenAI conventions.

use std::borrow::Cow;

use pressgauge_protocol::{Block, Part, Reply, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Notes;
use crate::records::parse_loosely;

/// Tracers write one of these in place of what they were told to hide, or found too long.
const PLACEHOLDERS: [&str; 4] = ["__REDACTED__", "[REDACTED]", "<truncated due to size", "[Scrubbed due to"];

/// What went into a span and what came out, each in any shape, and perhaps as a string of JSON.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TracedContent {
    /// The tools' definitions, for an input that has none.
    pub(super) tools: Value,
    /// The system prompt, for an input that has none.
    pub(super) system: Value,
    pub(super) input: Value,
    pub(super) output: Value,
}

impl TracedContent {
    /// Gives the prompt with the tools' definitions first, unless the trace lacks its text.
    pub(super) fn prompt(&self, notes: &mut Notes) -> Option<Vec<Block>> {
        let input = decoded(&self.input);
        let messages = match &*input {
            Value::String(text) if text.starts_with("[{\"") || text.starts_with("{\"") => {
                notes.leave_out("prompts that the tracer cut short", 1);
                return None;
            }
            Value::Object(_) if input["role"].is_null() => {
                first_of(&input, &["messages", "contents", "input", "prompt"])
            }
            messages => messages,
        };
        let mut reader = MessageReader::default();
        let settings = [&*input, &input["config"]];
        let own_tools = settings.map(|holder| first_of(holder, &["tools", "functions"]));
        reader.add_definitions(own_tools.into_iter().find(|tools| !tools.is_null()).unwrap_or(&self.tools));
        for holder in settings {
            let system = first_of(holder, &["system", "instructions", "system_instruction", "systemInstruction"]);
            reader.add_message(system, &Part::System);
        }
        reader.add_message(messages, &Part::User);
        if reader.blocks.iter().all(|block| block.part != Part::System) {
            let conversation = std::mem::take(&mut reader.blocks);
            reader.add_message(&decoded(&self.system), &Part::System);
            reader.blocks.extend(conversation);
        }
        let is_said = |block: &Block| !block.text.is_empty() && !matches!(block.part, Part::Call { .. });
        if !reader.blocks.iter().any(is_said) {
            return None;
        }
        notes.leave_out("images, reasoning and built-in tools' items", reader.attachments);
        reader.definitions.extend(reader.blocks);
        Some(reader.definitions)
    }

    pub(super) fn reply(&self) -> Option<Reply> {
        let output = decoded(&self.output);
        let choice = &first_of(&output, &["choices", "candidates", "generations"])[0];
        let mut reader = MessageReader::default();
        let message = [choice, &output["output"]].into_iter().find(|message| is_structured(message));
        reader.add_message(message.unwrap_or(&output), &Part::Assistant);
        if reader.blocks.is_empty()
            && reader.attachments > 0
            && message.is_none()
            && !output.to_string().contains("\"role\"")
        {
            // The model was asked for JSON, and this is its answer.
            reader.add_text(&text_of(&self.output), &Part::Assistant);
        }
        Some(Reply::at_start_of(&reader.blocks)).filter(|reply| *reply != Reply::default())
    }
}

#[derive(Default)]
struct MessageReader {
    definitions: Vec<Block>,
    blocks: Vec<Block>,
    /// The calls that have no result yet, each with whether its id was made up here.
    unanswered: Vec<(ToolCall, bool)>,
    attachments: usize,
}

impl MessageReader {
    fn add_definitions(&mut self, tools: &Value) {
        let tools = decoded(tools);
        let inner = first_of(
            &tools,
            &["tool", "json_schema", "function", "toolSpec", "function_declarations", "functionDeclarations"],
        );
        if let Value::Array(tools) = &*tools {
            tools.iter().for_each(|tool| self.add_definitions(tool));
        } else if !inner.is_null() {
            self.add_definitions(inner);
        } else if let Some(name) = tools["name"].as_str() {
            let schema =
                decoded(first_of(&tools, &["parameters", "input_schema", "inputSchema", "parameters_json_schema"]));
            let schema = if schema.is_object() { schema.into_owned() } else { json!({"type": "object"}) };
            self.definitions.push(Block::definition(name, string_of(&tools, &["description"]), &schema));
        }
    }

    /// Adds a message, or a list of them. `speaker` says whose it is if it does not say so itself.
    fn add_message(&mut self, message: &Value, speaker: &Part) {
        if let Value::Array(messages) = message {
            return match (messages.first().and_then(Value::as_str).and_then(speaker_named), messages.as_slice()) {
                (Some(speaker), [_, content]) => self.add_content(content, &speaker),
                _ => messages.iter().for_each(|message| self.add_message(message, speaker)),
            };
        }
        // LangChain names the speaker by a class or a type, outside of the message's own fields.
        let class = message["id"].as_array().and_then(|path| path.last()).and_then(Value::as_str);
        let named =
            [message["role"].as_str(), class, message["type"].as_str()].into_iter().flatten().find_map(speaker_named);
        let content = first_of(message, &["content", "parts", "contents"]);
        let inner = first_of(message, &["message", "kwargs", "data"]);
        let is_part = named.is_none() && message["type"].is_string() && message["type"] != "message";
        let speaker = named.as_ref().unwrap_or(speaker);
        let calls =
            [message, &message["additional_kwargs"]].map(|holder| first_of(holder, &["tool_calls", "toolCalls"]));
        let calls = calls.into_iter().find(|calls| !calls.is_null()).unwrap_or(&Value::Null);
        if content.is_null() && inner.is_object() {
            return self.add_message(inner, speaker);
        } else if is_part || (named.is_none() && content.is_null() && calls.is_null()) {
            return self.add_content(message, speaker);
        } else if content["parts"].is_array() {
            return self.add_message(content, speaker);
        } else if content["function"]["name"].is_string() || content["input_schema"].is_object() {
            // Langfuse's handler for LangChain lists the tools' definitions among the messages.
            return self.add_definitions(content);
        }
        // Some tracers write the list of a message's parts as a string.
        let parts = decoded(content);
        let parts =
            parts.as_array().filter(|parts| !parts.is_empty() && parts.iter().all(|part| kind_of(part).is_some()));
        let has_results = parts.is_some_and(|parts| parts.iter().any(|part| kind_of(part) == Some(PartKind::Result)));
        match (speaker, parts) {
            (Part::Result { .. }, _) if !has_results => self.add_result(message, content),
            (Part::Result { .. }, Some(parts)) => parts.iter().for_each(|part| self.add_content(part, &Part::User)),
            (_, Some(parts)) => parts.iter().for_each(|part| self.add_content(part, speaker)),
            _ if content.is_object() && kind_of(content).is_none() => self.add_text(&content.to_string(), speaker),
            _ => self.add_content(content, speaker),
        }
        decoded(calls).as_array().into_iter().flatten().for_each(|call| self.add_call(call));
        self.add_call(&message["function_call"]);
    }

    fn add_content(&mut self, content: &Value, speaker: &Part) {
        match (content, kind_of(content)) {
            (Value::Null, _) => {}
            (Value::Array(parts), _) => parts.iter().for_each(|part| self.add_content(part, speaker)),
            (_, Some(PartKind::Call)) => self.add_call(content),
            (_, Some(PartKind::Result)) => {
                let result = unwrapped(content, RESULT_WRAPPERS);
                self.add_result(result, first_of(result, &["content", "output", "result", "response"]));
            }
            (Value::Object(_), Some(PartKind::Attachment) | None) => self.attachments += 1,
            _ => self.add_text(&text_of(content), speaker),
        }
    }

    fn add_text(&mut self, text: &str, speaker: &Part) {
        if !text.is_empty() && !is_placeholder(text) {
            self.blocks.push(Block::new(speaker.clone(), text));
        }
    }

    fn add_call(&mut self, call: &Value) {
        let call = unwrapped(call, CALL_WRAPPERS);
        let function = unwrapped(call, &["function"]);
        let (id, name) = (string_of(call, CALL_IDS), string_of(function, &["name", "toolName"]));
        // LangChain has an Anthropic model's call both among the parts and among the calls.
        if name.is_empty() || self.unanswered.iter().any(|(earlier, _)| earlier.id == id) {
            return;
        }
        let arguments = match first_of(function, &["arguments", "args", "input"]) {
            Value::Null => "{}".to_owned(),
            Value::String(text) => text.clone(),
            arguments => arguments.to_string(),
        };
        let own_id = if id.is_empty() { format!("traced_{}", self.blocks.len()) } else { id.to_owned() };
        let call = ToolCall { id: own_id, name: name.to_owned(), arguments };
        self.blocks.push(Block::call(&call));
        self.unanswered.push((call, id.is_empty()));
    }

    /// Gemini has no ids, and some tracers drop them, so a result may have to find its call by name or by order.
    fn add_result(&mut self, result: &Value, content: &Value) {
        let (id, name) = (string_of(result, CALL_IDS), string_of(result, &["name", "toolName"]));
        let open = || self.unanswered.iter();
        let found = (open().position(|(call, _)| call.id == id))
            .or_else(|| open().position(|(call, is_made_up)| (*is_made_up || id.is_empty()) && call.name == name))
            .or_else(|| open().position(|(_, is_made_up)| *is_made_up || id.is_empty()));
        let text = Some(text_of(content)).filter(|text| !is_placeholder(text)).unwrap_or_default();
        let call = match found {
            Some(at) => self.unanswered.remove(at).0,
            None if id.is_empty() => return self.add_text(&text, &Part::User),
            None => {
                // Providers refuse a result without its call, which the trace lacks.
                let name = if name.is_empty() { "tool" } else { name };
                let call = ToolCall { id: id.to_owned(), name: name.to_owned(), arguments: "{}".to_owned() };
                self.blocks.push(Block::call(&call));
                call
            }
        };
        self.blocks.push(Block::result(&call, text));
    }
}

const CALL_IDS: &[&str] = &["call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id"];
const CALL_WRAPPERS: &[&str] = &["tool_call", "functionCall", "function_call", "toolUse"];
const RESULT_WRAPPERS: &[&str] = &["functionResponse", "function_response", "toolResult"];

#[derive(PartialEq)]
enum PartKind {
    Text,
    Call,
    Result,
    Attachment,
}

/// Says what a part of a message is. Data that only happens to stand in a message has no kind.
fn kind_of(part: &Value) -> Option<PartKind> {
    let part = unwrapped(part, &["message_content"]);
    let has = |names: &[&str]| first_of(part, names).is_object();
    let has_only = |name: &str| {
        let is_other = |(key, value): (&String, &Value)| key != name && !key.starts_with("thought") && !value.is_null();
        !part[name].is_null() && part.as_object().is_some_and(|fields| !fields.iter().any(is_other))
    };
    Some(match string_of(part, &["type"]) {
        "text" | "input_text" | "output_text" => PartKind::Text,
        "tool_use" | "tool_call" | "tool-call" | "function_call" | "custom_tool_call" => PartKind::Call,
        "function" if !part["function"]["arguments"].is_null() => PartKind::Call,
        "tool_result" | "tool-result" | "tool_call_response" | "function_call_output" | "custom_tool_call_output" => {
            PartKind::Result
        }
        // A folder's listing has items of these types too, but none of them holds a file.
        "image" | "file" | "document" if first_of(part, &["source", "data", "image", "file"]).is_null() => return None,
        "image" | "image_url" | "input_image" | "input_file" | "input_audio" | "file" | "document" | "blob" | "uri"
        | "thinking" | "redacted_thinking" | "reasoning" => PartKind::Attachment,
        _ if has(CALL_WRAPPERS) || part["toolName"].is_string() => PartKind::Call,
        _ if has(RESULT_WRAPPERS) => PartKind::Result,
        _ if part["thought"] == true || has(&["reasoningContent", "cachePoint", "inlineData", "inline_data"]) => {
            PartKind::Attachment
        }
        _ if has_only("text") || has_only("json") || part["completion"].is_string() => PartKind::Text,
        _ => return None,
    })
}

fn speaker_named(name: &str) -> Option<Part> {
    let name = name.to_lowercase();
    Some(match name.trim_start_matches("messagerole.").trim_end_matches("chunk").trim_end_matches("message") {
        "system" | "developer" => Part::System,
        "user" | "human" => Part::User,
        "assistant" | "ai" | "model" | "chatbot" => Part::Assistant,
        "tool" | "function" | "tool-response" => Part::Result { id: String::new(), tool: String::new() },
        _ => return None,
    })
}

/// The text that a model is given for a part or for a tool's result. Data is given as JSON.
pub(super) fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) if !parts.is_empty() && parts.iter().all(|part| kind_of(part).is_some()) => {
            parts.iter().filter(|part| kind_of(part) != Some(PartKind::Attachment)).map(text_of).collect()
        }
        // The Vercel AI SDK wraps each result with its type.
        _ if content["type"].is_string()
            && content.as_object().is_some_and(|fields| fields.len() == 2 && fields.contains_key("value")) =>
        {
            text_of(&content["value"])
        }
        _ if kind_of(content) == Some(PartKind::Text) => {
            text_of(first_of(unwrapped(content, &["message_content"]), &["text", "content", "json", "completion"]))
        }
        _ => content.to_string(),
    }
}

/// Reads a string that holds JSON, which exports may have encoded twice. Any other value stays as it is.
pub(super) fn decoded(value: &Value) -> Cow<'_, Value> {
    let json = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{', '"']));
    match json.and_then(|text| parse_loosely(text).ok()) {
        Some(inner @ Value::String(_)) => Cow::Owned(decoded(&inner).into_owned()),
        Some(inner) => Cow::Owned(inner),
        None => Cow::Borrowed(value),
    }
}

/// The first of these fields that holds something, or else null.
pub(super) fn first_of<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().map(|name| &object[name]).find(|value| !is_blank(value)).unwrap_or(&Value::Null)
}

/// The first of these fields that holds some text, or else an empty string.
pub(super) fn string_of<'a>(object: &'a Value, names: &[&str]) -> &'a str {
    names.iter().filter_map(|name| object[name].as_str()).find(|text| !text.is_empty()).unwrap_or_default()
}

pub(super) fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn unwrapped<'a>(value: &'a Value, wrappers: &[&str]) -> &'a Value {
    Some(first_of(value, wrappers)).filter(|inner| inner.is_object()).unwrap_or(value)
}

fn is_structured(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

fn is_placeholder(text: &str) -> bool {
    text.len() < 100 && PLACEHOLDERS.iter().any(|placeholder| text.starts_with(placeholder))
}
