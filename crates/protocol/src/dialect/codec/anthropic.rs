//! Reads and writes Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::interface::{Codec, ReplyMetadata};
use super::reader::{RequestReader, ToolLoading, messages, role_of};
use crate::dialect::cache_marks::{marked_text, with_mark};
use crate::json::{fields, list, text};
use crate::raw::{Node, Object};
use crate::{Error, Finish, Part, Reply, Request, ToolCall, events};

/// The output limit for a request that sets none. This API, unlike the others, requires one.
const DEFAULT_MAX_TOKENS: u64 = 1024;

pub(super) struct Anthropic;

/// Whether a body uses anything that only this dialect has.
pub(super) fn has_own_fields(root: &Object<'_>) -> bool {
    let is_own_part =
        |part: &Object<'_>| matches!(&*part.kind(), "tool_use" | "tool_result" | "thinking" | "image" | "document");
    ["system", "stop_sequences"].iter().any(|field| root.has(field))
        || root.objects("tools").iter().any(|tool| tool.has("input_schema"))
        || root.objects("messages").iter().any(|message| message.objects("content").iter().any(is_own_part))
}

impl Codec for Anthropic {
    fn read_request(&self, root: &Object<'_>, reader: &mut RequestReader) -> Result<Request, Error> {
        reader.note_other_fields(root, None, &["messages", "system", "tools", "max_tokens", "stop_sequences"]);
        reader.definitions(root.try_objects("tools")?, "input_schema", ToolLoading::MayBeDeferred);
        reader.top_level(&Part::System, root.get("system"));
        for message in messages(root, "messages")? {
            reader.enter(&message);
            reader.note_other_fields(&message, None, &["role", "content"]);
            let part = role_of(&message)?;
            match message.get("content").and_then(Node::items) {
                Some(items) => items.into_iter().for_each(|item| read_part(reader, &part, item)),
                None => reader.content(&part, message.get("content")),
            }
        }
        let (limit, stop) = (reader.setting(root, "max_tokens"), reader.setting(root, "stop_sequences"));
        Ok(reader.finish(root, limit, stop.unwrap_or_default()))
    }

    fn write_request(&self, request: &Request, tools: Vec<Value>) -> Map<String, Value> {
        let (mut system, mut system_mark) = (Vec::<&str>::new(), None);
        let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
        for block in &request.blocks {
            let (role, part) = match &block.part {
                Part::System => {
                    system.push(&block.text);
                    system_mark = block.cache_mark.or(system_mark);
                    continue;
                }
                Part::User | Part::Assistant if !block.text.is_empty() => (block.part.role(), write_text(&block.text)),
                Part::Call { id, tool } => ("assistant", write_call(id, tool, &block.text)),
                Part::Result { id, .. } => ("user", write_result(id, &block.text)),
                _ => continue,
            };
            let part = with_mark(part, block.cache_mark);
            match turns.last_mut() {
                // Two texts in one message would run together.
                Some((last, parts)) if *last == role && !(is_text(&part) && parts.last().is_some_and(is_text)) => {
                    parts.push(part)
                }
                _ => turns.push((role, vec![part])),
            }
        }
        let message = |(role, parts): (&str, Vec<Value>)| match parts.as_slice() {
            [only] if is_text(only) && only.get("cache_control").is_none() => {
                json!({"role": role, "content": only["text"]})
            }
            _ => json!({"role": role, "content": parts}),
        };
        let settings = &request.settings;
        fields(json!({
            "model": settings.model,
            "max_tokens": settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            "system": (!system.is_empty()).then(|| marked_text(&system.join("\n\n"), system_mark)),
            "messages": turns.into_iter().map(message).collect::<Vec<_>>(),
            "tools": tools,
            "temperature": settings.temperature,
            "stop_sequences": settings.stop,
        }))
    }

    fn write_reply(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Value {
        let reply_text = (!reply.text.is_empty()).then(|| write_text(&reply.text));
        let calls = reply.calls.iter().map(|call| write_call(&call.id, &call.name, &call.arguments));
        let stop_reason = match reply.finish {
            Finish::Capped => "max_tokens",
            Finish::Refused => "refusal",
            Finish::Complete if reply.calls.is_empty() => "end_turn",
            Finish::Complete => "tool_use",
        };
        json!({
            "id": format!("msg_{}", metadata.id),
            "type": "message",
            "role": "assistant",
            "model": metadata.model,
            "content": reply_text.into_iter().chain(calls).collect::<Vec<_>>(),
            "stop_reason": stop_reason,
            "stop_sequence": null,
            "usage": {"input_tokens": metadata.usage.input, "output_tokens": metadata.usage.output},
        })
    }

    fn write_events(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Vec<String> {
        let whole = self.write_reply(reply, metadata);
        let mut opening = whole.clone();
        opening["content"] = json!([]);
        opening["stop_reason"] = Value::Null;
        opening["usage"]["output_tokens"] = 0.into();
        let mut stream = vec![json!({"type": "message_start", "message": opening})];
        for (index, part) in list(&whole["content"]).iter().enumerate() {
            let (content, field, empty, delta_type, delta_field) = match is_text(part) {
                true => (text(&part["text"]), "text", json!(""), "text_delta", "text"),
                false => (part["input"].to_string(), "input", json!({}), "input_json_delta", "partial_json"),
            };
            let mut start = part.clone();
            start[field] = empty;
            stream.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
            stream.extend(events::pieces(&content).map(|piece| {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": delta_type, delta_field: piece}})
            }));
            stream.push(json!({"type": "content_block_stop", "index": index}));
        }
        stream.push(json!({
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": null},
            "usage": {"output_tokens": metadata.usage.output},
        }));
        stream.push(json!({"type": "message_stop"}));
        stream.iter().map(events::named).collect()
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let parts = body["content"].as_array()?;
        Some(Reply {
            text: parts.iter().filter(|part| is_text(part)).map(|part| text(&part["text"])).collect(),
            calls: parts.iter().filter_map(read_call).collect(),
            finish: read_finish(&body["stop_reason"]),
        })
    }

    fn read_events(&self, events: &[Value]) -> Option<Reply> {
        let mut reply = Reply::default();
        let mut calls: BTreeMap<Option<u64>, (ToolCall, String)> = BTreeMap::new();
        for event in events {
            let (index, delta) = (event["index"].as_u64(), &event["delta"]);
            reply.text += &(text(&event["content_block"]["text"]) + &text(&delta["text"]));
            if let Some(call) = read_call(&event["content_block"]) {
                calls.insert(index, (call, String::new()));
            }
            if let Some((_, streamed)) = calls.get_mut(&index) {
                *streamed += &text(&delta["partial_json"]);
            }
            if delta["stop_reason"].is_string() {
                reply.finish = read_finish(&delta["stop_reason"]);
            }
        }
        let complete = |(call, arguments): (ToolCall, String)| {
            if arguments.is_empty() { call } else { ToolCall { arguments, ..call } }
        };
        reply.calls = calls.into_values().map(complete).collect();
        events.iter().any(|event| event["type"] == "message_stop").then_some(reply)
    }
}

fn read_part(reader: &mut RequestReader, role: &Part, item: Node<'_>) {
    let Some(object) = item.object() else { return reader.text(role.clone(), Some(item)) };
    let (id, is_call) = match &*object.kind() {
        "tool_use" | "mcp_tool_use" => (object.text("id"), true),
        "tool_result" | "mcp_tool_result" => (object.text("tool_use_id"), false),
        _ => return reader.content_part(role, &object),
    };
    if reader.belongs_to_program(&object, &id) {
        reader.attachment(&object);
    } else if is_call {
        let call = Part::Call { id: id.into(), tool: object.text("name").into() };
        reader.note_other_fields(&object, Some(&call), &["type", "id", "name", "input"]);
        reader.call_with_object(call, object.get("input"));
    } else {
        let result = Part::Result { id: id.into(), tool: String::new() };
        reader.note_other_fields(&object, Some(&result), &["type", "tool_use_id", "content"]);
        reader.content(&result, object.get("content"));
    }
    reader.take_cache_mark(&object);
}

fn is_text(part: &Value) -> bool {
    part["type"] == "text"
}

fn write_text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn write_call(id: &str, name: &str, arguments: &str) -> Value {
    let input = match serde_json::from_str::<Map<String, Value>>(arguments) {
        Ok(input) => Value::Object(input),
        Err(_) if arguments.trim().is_empty() => json!({}),
        Err(_) => json!({"arguments": arguments}),
    };
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

pub(in crate::dialect) fn write_result(call_id: &str, result: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": call_id, "content": result})
}

pub(in crate::dialect) fn read_call(part: &Value) -> Option<ToolCall> {
    (part["type"] == "tool_use").then(|| ToolCall {
        id: text(&part["id"]),
        name: text(&part["name"]),
        arguments: part["input"].to_string(),
    })
}

fn read_finish(reason: &Value) -> Finish {
    match reason.as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => Finish::Capped,
        Some("refusal") => Finish::Refused,
        _ => Finish::Complete,
    }
}
