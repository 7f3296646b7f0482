//! Reads and writes OpenAI's chat completions API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::interface::{Codec, ReplyMetadata};
use super::reader::{RequestReader, ToolLoading, messages, role_of};
use crate::dialect::cache_marks::{marked_text, with_mark};
use crate::json::{extend, fields, list, text};
use crate::raw::Object;
use crate::{Error, Finish, Part, Reply, Request, ToolCall, events};

pub(super) struct Chat;

impl Codec for Chat {
    fn read_request(&self, root: &Object<'_>, reader: &mut RequestReader) -> Result<Request, Error> {
        let read = ["messages", "tools", "functions", "max_tokens", "max_completion_tokens", "stop"];
        reader.note_other_fields(root, None, &read);
        reader.definitions(root.try_objects("tools")?, "parameters", ToolLoading::MayBeDeferred);
        reader.definitions(root.try_objects("functions")?, "parameters", ToolLoading::MayBeDeferred);
        for message in messages(root, "messages")? {
            reader.enter(&message);
            let (part, read): (Part, &[&str]) = match &*message.text("role") {
                "tool" | "function" => (
                    Part::Result { id: message.text("tool_call_id").into(), tool: message.text("name").into() },
                    &["role", "content", "tool_call_id", "name"],
                ),
                _ => (role_of(&message)?, &["role", "content", "tool_calls", "function_call"]),
            };
            reader.content(&part, message.get("content"));
            reader.note_other_fields(&message, Some(&part), read);
            for call in message.try_objects("tool_calls")? {
                let Some(function) = call.object("function") else {
                    reader.attachment(&call);
                    continue;
                };
                let part = Part::Call { id: call.text("id").into(), tool: function.text("name").into() };
                reader.note_other_fields(&function, Some(&part), &["name", "arguments"]);
                reader.note_other_fields(&call, Some(&part), &["id", "type", "function", "index"]);
                reader.text(part, function.get("arguments"));
            }
            // The older form of a call has no id.
            if let Some(function) = message.object("function_call") {
                let part = Part::Call { id: String::new(), tool: function.text("name").into() };
                reader.note_other_fields(&function, Some(&part), &["name", "arguments"]);
                reader.text(part, function.get("arguments"));
            }
            reader.take_cache_mark(&message);
        }
        let stop = root.parse("stop").map(|one| vec![one]).or_else(|| reader.setting(root, "stop")).unwrap_or_default();
        let limit = reader.setting(root, "max_completion_tokens").or_else(|| reader.setting(root, "max_tokens"));
        Ok(reader.finish(root, limit, stop))
    }

    fn write_request(&self, request: &Request, tools: Vec<Value>) -> Map<String, Value> {
        let mut messages: Vec<Value> = Vec::new();
        for block in &request.blocks {
            match &block.part {
                Part::System | Part::User | Part::Assistant => {
                    messages.push(
                        json!({"role": block.part.role(), "content": marked_text(&block.text, block.cache_mark)}),
                    );
                }
                Part::Call { id, tool } => {
                    let calls = json!([write_call(id, tool, &block.text)]);
                    match messages.last_mut() {
                        Some(last) if last["role"] == "assistant" => extend(last, "tool_calls", &calls),
                        _ => messages.push(json!({"role": "assistant", "content": null, "tool_calls": calls})),
                    }
                }
                Part::Result { id, .. } => messages.push(with_mark(write_result(id, &block.text), block.cache_mark)),
                Part::Definition { .. } | Part::Attachment => {}
            }
        }
        let settings = &request.settings;
        fields(json!({
            "messages": messages,
            "tools": tools,
            "model": settings.model,
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "stop": settings.stop,
            "seed": settings.seed,
            "stream_options": settings.stream_usage.then(|| json!({"include_usage": true})),
        }))
    }

    fn write_reply(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Value {
        let content = (!reply.text.is_empty() || reply.calls.is_empty()).then_some(&reply.text);
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if !reply.calls.is_empty() {
            message["tool_calls"] =
                reply.calls.iter().map(|call| write_call(&call.id, &call.name, &call.arguments)).collect();
        }
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": write_finish(reply)});
        let mut body = completion("chat.completion", metadata, vec![choice]);
        body["usage"] = write_usage(metadata);
        body
    }

    fn write_events(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Vec<String> {
        let chunk = |choices: Vec<Value>| completion("chat.completion.chunk", metadata, choices);
        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        deltas.extend(events::pieces(&reply.text).map(|piece| json!({"content": piece})));
        for (index, call) in reply.calls.iter().enumerate() {
            let mut opening = write_call(&call.id, &call.name, "");
            opening["index"] = index.into();
            deltas.push(json!({"tool_calls": [opening]}));
            let more = |piece: &str| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
            deltas.extend(events::pieces(&call.arguments).map(more));
        }
        let unfinished = |delta: Value| chunk(vec![json!({"index": 0, "delta": delta, "finish_reason": null})]);
        let mut chunks: Vec<Value> = deltas.into_iter().map(unfinished).collect();
        chunks.push(chunk(vec![json!({"index": 0, "delta": {}, "finish_reason": write_finish(reply)})]));
        if metadata.stream_usage {
            let mut last = chunk(Vec::new());
            last["usage"] = write_usage(metadata);
            chunks.push(last);
        }
        chunks.iter().map(events::unnamed).chain([events::unnamed("[DONE]")]).collect()
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let message = choice.get("message")?;
        let calls = list(&message["tool_calls"]).iter().map(read_call).collect();
        let is_refusal = !text(&message["refusal"]).is_empty();
        let finish = if is_refusal { Finish::Refused } else { read_finish(&choice["finish_reason"]) };
        Some(Reply { text: text(&message["content"]), calls, finish })
    }

    fn read_events(&self, events: &[Value]) -> Option<Reply> {
        let mut reply_text = String::new();
        let mut calls: BTreeMap<u64, ToolCall> = BTreeMap::new();
        let mut ended = None;
        let mut is_refusal = false;
        for choice in events.iter().map(|event| &event["choices"][0]) {
            reply_text += &text(&choice["delta"]["content"]);
            is_refusal |= !text(&choice["delta"]["refusal"]).is_empty();
            for delta in list(&choice["delta"]["tool_calls"]) {
                let call = calls.entry(delta["index"].as_u64().unwrap_or(0)).or_default();
                if call.id.is_empty() {
                    call.id = text(&delta["id"]);
                }
                call.name += &text(&delta["function"]["name"]);
                call.arguments += &text(&delta["function"]["arguments"]);
            }
            if choice["finish_reason"].is_string() {
                ended = Some(read_finish(&choice["finish_reason"]));
            }
        }
        let finish = ended.map(|finish| if is_refusal { Finish::Refused } else { finish })?;
        Some(Reply { text: reply_text, calls: calls.into_values().collect(), finish })
    }
}

pub(in crate::dialect) fn read_call(call: &Value) -> ToolCall {
    let function = &call["function"];
    ToolCall { id: text(&call["id"]), name: text(&function["name"]), arguments: text(&function["arguments"]) }
}

pub(in crate::dialect) fn write_result(call_id: &str, result: &str) -> Value {
    json!({"role": "tool", "tool_call_id": call_id, "content": result})
}

fn write_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn completion(object: &str, metadata: &ReplyMetadata<'_>, choices: Vec<Value>) -> Value {
    json!({"id": format!("chatcmpl-{}", metadata.id), "object": object, "created": 0, "model": metadata.model, "choices": choices})
}

fn write_usage(metadata: &ReplyMetadata<'_>) -> Value {
    let usage = metadata.usage;
    json!({"prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.input + usage.output})
}

fn write_finish(reply: &Reply) -> &'static str {
    match reply.finish {
        Finish::Capped => "length",
        Finish::Refused => "content_filter",
        Finish::Complete if reply.calls.is_empty() => "stop",
        Finish::Complete => "tool_calls",
    }
}

pub(in crate::dialect) fn read_finish(reason: &Value) -> Finish {
    match reason.as_str() {
        Some("length") => Finish::Capped,
        Some("content_filter") => Finish::Refused,
        _ => Finish::Complete,
    }
}
