//! OpenAI chat completions.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::reader::{Loading, Reader, messages, speaker};
use super::unshown::Holder;
use super::{Codec, Envelope, definitions, fields, list, text};
use crate::raw::{Node, Object};
use crate::{Error, Finish, Part, Reply, Request, ToolCall, events};

pub(super) struct Chat;

impl Codec for Chat {
    fn read_request(&self, root: &Object<'_>, reader: &mut Reader) -> Result<Request, Error> {
        let read = ["messages", "tools", "functions", "max_tokens", "max_completion_tokens", "stop"];
        reader.other_fields(root, Holder::Request, &read);
        reader.definitions(root.objects("tools")?, "parameters", Loading::MayBeDeferred);
        reader.definitions(root.objects("functions")?, "parameters", Loading::MayBeDeferred);
        for message in messages(root, "messages")? {
            reader.enter(&message);
            let (part, read): (Part, &[&str]) = match message.string("role").as_str() {
                "tool" | "function" => (
                    Part::Result { id: message.string("tool_call_id"), tool: message.string("name") },
                    &["role", "content", "tool_call_id", "name"],
                ),
                _ => (speaker(&message)?, &["role", "content", "tool_calls", "function_call"]),
            };
            reader.content(&part, message.get("content"));
            reader.other_fields(&message, Holder::of(&part), read);
            for call in message.objects("tool_calls")? {
                match call.get("function").and_then(Node::object) {
                    Some(function) => {
                        read_call(reader, call.string("id"), &function);
                        reader.other_fields(
                            &call,
                            Holder::Call(call.string("id")),
                            &["id", "type", "function", "index"],
                        );
                    }
                    None => reader.attachment(&call),
                }
            }
            if let Some(function) = message.get("function_call").and_then(Node::object) {
                read_call(reader, String::new(), &function);
            }
        }
        let stop = root.parse("stop").map(|one| vec![one]).or_else(|| reader.setting(root, "stop")).unwrap_or_default();
        let limit = reader.setting(root, "max_completion_tokens").or_else(|| reader.setting(root, "max_tokens"));
        Ok(reader.finish(root, limit, stop))
    }

    fn write_request(&self, request: &Request) -> Map<String, Value> {
        let mut messages: Vec<Value> = Vec::new();
        for block in &request.blocks {
            match &block.part {
                Part::System | Part::User | Part::Assistant => {
                    messages.push(json!({"role": block.part.role(), "content": block.text}));
                }
                Part::Call { id, tool } => {
                    if messages.last().is_none_or(|last| last["role"] != "assistant") {
                        messages.push(json!({"role": "assistant", "content": null}));
                    }
                    if let Some(message) = messages.last_mut() {
                        let mut calls = list(&message["tool_calls"]).to_vec();
                        calls.push(write_call(id, tool, &block.text));
                        message["tool_calls"] = calls.into();
                    }
                }
                Part::Result { id, .. } => {
                    messages.push(json!({"role": "tool", "tool_call_id": id, "content": block.text}))
                }
                Part::Definition { .. } | Part::Attachment => {}
            }
        }
        let tools: Vec<Value> =
            definitions(request).map(|function| json!({"type": "function", "function": function})).collect();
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

    fn write_reply(&self, reply: &Reply, envelope: &Envelope<'_>) -> Value {
        let content = Some(&reply.text).filter(|text| !text.is_empty() || reply.calls.is_empty());
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if !reply.calls.is_empty() {
            message["tool_calls"] =
                reply.calls.iter().map(|call| write_call(&call.id, &call.name, &call.arguments)).collect();
        }
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason(reply)});
        let mut body = completion("chat.completion", envelope, vec![choice]);
        body["usage"] = usage(envelope);
        body
    }

    fn write_events(&self, reply: &Reply, envelope: &Envelope<'_>) -> Vec<String> {
        let chunk = |choices: Vec<Value>| completion("chat.completion.chunk", envelope, choices);
        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        deltas.extend(events::pieces(&reply.text).map(|piece| json!({"content": piece})));
        for (index, call) in reply.calls.iter().enumerate() {
            let mut opening = write_call(&call.id, &call.name, "");
            opening["index"] = index.into();
            deltas.push(json!({"tool_calls": [opening]}));
            let more = |piece: &str| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
            deltas.extend(events::pieces(&call.arguments).map(more));
        }
        let mut chunks: Vec<Value> = deltas
            .into_iter()
            .map(|delta| chunk(vec![json!({"index": 0, "delta": delta, "finish_reason": null})]))
            .collect();
        chunks.push(chunk(vec![json!({"index": 0, "delta": {}, "finish_reason": finish_reason(reply)})]));
        if envelope.stream_usage {
            let mut last = chunk(Vec::new());
            last["usage"] = usage(envelope);
            chunks.push(last);
        }
        chunks.iter().map(events::unnamed).chain([events::unnamed("[DONE]")]).collect()
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let message = choice.get("message")?;
        let call = |call: &Value| ToolCall {
            id: text(&call["id"]),
            name: text(&call["function"]["name"]),
            arguments: text(&call["function"]["arguments"]),
        };
        let calls = list(&message["tool_calls"]).iter().map(call).collect();
        let is_refusal = !text(&message["refusal"]).is_empty();
        let finish = if is_refusal { Finish::Refused } else { finish(&choice["finish_reason"]) };
        Some(Reply { text: text(&message["content"]), calls, finish })
    }

    fn read_events(&self, events: &[Value]) -> Option<Reply> {
        let mut said = String::new();
        let mut calls: BTreeMap<u64, ToolCall> = BTreeMap::new();
        let mut ended = None;
        for choice in events.iter().map(|event| &event["choices"][0]) {
            said += &text(&choice["delta"]["content"]);
            for delta in list(&choice["delta"]["tool_calls"]) {
                let call = calls.entry(delta["index"].as_u64().unwrap_or(0)).or_default();
                if call.id.is_empty() {
                    call.id = text(&delta["id"]);
                }
                call.name += &text(&delta["function"]["name"]);
                call.arguments += &text(&delta["function"]["arguments"]);
            }
            if choice["finish_reason"].is_string() {
                ended = Some(finish(&choice["finish_reason"]));
            }
        }
        let is_refusal = events.iter().any(|event| !text(&event["choices"][0]["delta"]["refusal"]).is_empty());
        let finish = ended.map(|finish| if is_refusal { Finish::Refused } else { finish })?;
        Some(Reply { text: said, calls: calls.into_values().collect(), finish })
    }
}

fn read_call(reader: &mut Reader, id: String, function: &Object<'_>) {
    reader.other_fields(function, Holder::Call(id.clone()), &["name", "arguments"]);
    reader.text(Part::Call { id, tool: function.string("name") }, function.get("arguments"));
}

fn write_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn completion(object: &str, envelope: &Envelope<'_>, choices: Vec<Value>) -> Value {
    json!({"id": format!("chatcmpl-{}", envelope.id), "object": object, "created": 0, "model": envelope.model, "choices": choices})
}

fn usage(envelope: &Envelope<'_>) -> Value {
    let usage = envelope.usage;
    json!({"prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.input + usage.output})
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.finish {
        Finish::Capped => "length",
        Finish::Refused => "content_filter",
        Finish::Complete if reply.calls.is_empty() => "stop",
        Finish::Complete => "tool_calls",
    }
}

fn finish(reason: &Value) -> Finish {
    match reason.as_str() {
        Some("length") => Finish::Capped,
        Some("content_filter") => Finish::Refused,
        _ => Finish::Complete,
    }
}
