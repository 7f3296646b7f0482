//! Reads and writes OpenAI's Responses API.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::interface::{Codec, ReplyMetadata};
use super::reader::{RequestReader, ToolLoading, messages, role_of};
use crate::json::{fields, list, text};
use crate::raw::Object;
use crate::{Error, Finish, Part, Reply, Request, ToolCall, events};

pub(super) struct Responses;

impl Codec for Responses {
    fn read_request(&self, root: &Object<'_>, reader: &mut RequestReader) -> Result<Request, Error> {
        reader.note_other_fields(root, None, &["input", "instructions", "tools", "max_output_tokens"]);
        reader.definitions(root.try_objects("tools")?, "parameters", ToolLoading::MayBeDeferred);
        reader.top_level(&Part::System, root.get("instructions"));
        match root.get("input").filter(|input| input.is_string()) {
            Some(input) => reader.top_level(&Part::User, Some(input)),
            None => messages(root, "input")?.iter().try_for_each(|item| read_item(reader, item))?,
        }
        let limit = reader.setting(root, "max_output_tokens");
        Ok(reader.finish(root, limit, Vec::new()))
    }

    fn write_request(&self, request: &Request, tools: Vec<Value>) -> Map<String, Value> {
        let input = request.blocks.iter().filter_map(|block| match &block.part {
            Part::System | Part::User | Part::Assistant => {
                Some(json!({"role": block.part.role(), "content": block.text}))
            }
            Part::Call { id, tool } => {
                Some(json!({"type": "function_call", "call_id": id, "name": tool, "arguments": block.text}))
            }
            Part::Result { id, .. } => Some(write_result(id, &block.text)),
            Part::Definition { .. } | Part::Attachment => None,
        });
        let settings = &request.settings;
        fields(json!({
            "model": settings.model,
            "input": input.collect::<Vec<_>>(),
            "tools": tools,
            "max_output_tokens": settings.max_tokens,
            "temperature": settings.temperature,
        }))
    }

    fn write_reply(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Value {
        let cut_short_by = match reply.finish {
            Finish::Complete => None,
            Finish::Capped => Some("max_output_tokens"),
            Finish::Refused => Some("content_filter"),
        };
        let status = if cut_short_by.is_some() { "incomplete" } else { "completed" };
        let message = (!reply.text.is_empty() || reply.calls.is_empty()).then(|| {
            let id = format!("msg_{}", metadata.id);
            json!({"type": "message", "id": id, "status": status, "role": "assistant", "content": [output_text(&reply.text)]})
        });
        let calls = reply.calls.iter().map(|call| {
            json!({
                "type": "function_call",
                "id": format!("fc_{}", call.id),
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
                "status": "completed",
            })
        });
        let usage = metadata.usage;
        json!({
            "id": format!("resp_{}", metadata.id),
            "object": "response",
            "created_at": 0,
            "status": status,
            "error": null,
            "incomplete_details": cut_short_by.map(|reason| json!({"reason": reason})),
            "model": metadata.model,
            "output": message.into_iter().chain(calls).collect::<Vec<_>>(),
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input + usage.output,
            },
        })
    }

    fn write_events(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Vec<String> {
        let whole = self.write_reply(reply, metadata);
        let opening = with_fields(
            &whole,
            json!({"status": "in_progress", "incomplete_details": null, "output": [], "usage": null}),
        );
        let mut stream = vec![
            json!({"type": "response.created", "response": opening}),
            json!({"type": "response.in_progress", "response": opening}),
        ];
        for (index, item) in list(&whole["output"]).iter().enumerate() {
            let (emptied, inner) = if item["type"] == "message" { message_events(item) } else { call_events(item) };
            let added = with_fields(&with_fields(item, emptied), json!({"status": "in_progress"}));
            stream.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
            stream.extend(
                inner.iter().map(|event| with_fields(event, json!({"item_id": item["id"], "output_index": index}))),
            );
            stream.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        stream.push(json!({"type": format!("response.{}", text(&whole["status"])), "response": whole}));
        let numbered =
            stream.iter().zip(0..).map(|(event, number)| with_fields(event, json!({"sequence_number": number})));
        numbered.map(|event| events::named(&event)).collect()
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?;
        let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        let parts = || of_type("message").flat_map(|message| list(&message["content"]));
        let is_refusal =
            body["incomplete_details"]["reason"] == "content_filter" || parts().any(|part| part["type"] == "refusal");
        let unless_refused = if body["status"] == "incomplete" { Finish::Capped } else { Finish::Complete };
        Some(Reply {
            text: parts().filter(|part| part["type"] != "reasoning_text").map(|part| text(&part["text"])).collect(),
            calls: of_type("function_call").map(read_call).collect(),
            finish: if is_refusal { Finish::Refused } else { unless_refused },
        })
    }

    fn read_events(&self, events: &[Value]) -> Option<Reply> {
        let is_last = |event: &&Value| event["type"] == "response.completed" || event["type"] == "response.incomplete";
        self.read_reply(&events.iter().rfind(is_last)?["response"])
    }
}

/// Reads one item of `input`.
fn read_item(reader: &mut RequestReader, item: &Object<'_>) -> Result<(), Error> {
    reader.enter(item);
    let (kind, id, name) = (item.kind(), call_id(item), item.text("name"));
    let call = |tool: &str| Part::Call { id: id.to_string(), tool: tool.to_owned() };
    let result = || Part::Result { id: id.to_string(), tool: name.to_string() };
    match &*kind {
        "" | "message" => {
            reader.content(&role_of(item)?, item.get("content"));
            reader.note_other_fields(item, None, &["type", "id", "call_id", "role", "content"]);
        }
        "additional_tools" | "tool_search_output" | "mcp_list_tools" => {
            let loading = if kind == "additional_tools" { ToolLoading::MayBeDeferred } else { ToolLoading::Found };
            let schema_field = if kind == "mcp_list_tools" { "input_schema" } else { "parameters" };
            reader.definitions(item.try_objects("tools")?, schema_field, loading);
            reader.note_other_fields(item, None, &["type", "id", "call_id", "role", "tools"]);
        }
        _ if reader.belongs_to_program(item, &id) => reader.attachment(item),
        "function_call" | "custom_tool_call" | "mcp_call" => {
            let (call, field) = (call(&name), if kind == "custom_tool_call" { "input" } else { "arguments" });
            reader.note_other_fields(item, Some(&call), &["type", "id", "call_id", "name", field, "output"]);
            reader.text(call, item.get(field));
            if kind == "mcp_call" {
                reader.content(&result(), item.get("output"));
            }
        }
        "local_shell_call" | "shell_call" | "apply_patch_call" => {
            let call = call(kind.trim_end_matches("_call"));
            let field = if kind == "apply_patch_call" { "operation" } else { "action" };
            reader.note_other_fields(item, Some(&call), &["type", "id", "call_id", "name", field]);
            reader.text(call, item.get(field));
        }
        "function_call_output"
        | "custom_tool_call_output"
        | "local_shell_call_output"
        | "shell_call_output"
        | "apply_patch_call_output" => read_result(reader, item, &result()),
        _ => reader.attachment(item),
    }
    Ok(())
}

fn read_result(reader: &mut RequestReader, item: &Object<'_>, result: &Part) {
    // A shell lists the streams of each command that it ran.
    let commands = if item.kind() == "shell_call_output" { item.objects("output") } else { Vec::new() };
    if commands.is_empty() {
        reader.content(result, item.get("output"));
    }
    for command in commands {
        let streams = ["stdout", "stderr", "outcome"];
        streams.iter().for_each(|field| reader.text(result.clone(), command.get(field)));
        reader.note_other_fields(&command, Some(result), &streams);
    }
    reader.note_other_fields(item, Some(result), &["type", "id", "call_id", "name", "output"]);
}

/// The id that ties a call to its result. The output of a local shell names its call in `id`, and a call to an MCP
/// server has no other id.
pub(in crate::dialect) fn call_id<'a>(item: &Object<'a>) -> Cow<'a, str> {
    item.text(if item.has("call_id") { "call_id" } else { "id" })
}

pub(in crate::dialect) fn read_call(item: &Value) -> ToolCall {
    ToolCall { id: text(&item["call_id"]), name: text(&item["name"]), arguments: text(&item["arguments"]) }
}

pub(in crate::dialect) fn write_result(call_id: &str, result: &str) -> Value {
    json!({"type": "function_call_output", "call_id": call_id, "output": result})
}

/// Returns the fields that are empty when a message is announced, and the events that fill them.
fn message_events(message: &Value) -> (Value, Vec<Value>) {
    let reply_text = text(&message["content"][0]["text"]);
    let mut stream = vec![json!({"type": "response.content_part.added", "part": output_text("")})];
    let delta = |piece: &str| json!({"type": "response.output_text.delta", "delta": piece, "logprobs": []});
    stream.extend(events::pieces(&reply_text).map(delta));
    stream.push(json!({"type": "response.output_text.done", "text": reply_text, "logprobs": []}));
    stream.push(json!({"type": "response.content_part.done", "part": output_text(&reply_text)}));
    (json!({"content": []}), stream.iter().map(|event| with_fields(event, json!({"content_index": 0}))).collect())
}

/// Returns the fields that are empty when a call is announced, and the events that fill them.
fn call_events(call: &Value) -> (Value, Vec<Value>) {
    let arguments = text(&call["arguments"]);
    let deltas = events::pieces(&arguments)
        .map(|piece| json!({"type": "response.function_call_arguments.delta", "delta": piece}));
    let done = json!({"type": "response.function_call_arguments.done", "name": call["name"], "arguments": arguments});
    (json!({"arguments": ""}), deltas.chain([done]).collect())
}

fn output_text(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

/// Copies an object, and sets the fields of `changes` in the copy.
fn with_fields(object: &Value, changes: Value) -> Value {
    fields(object.clone()).into_iter().chain(fields(changes)).collect()
}
