//! OpenAI Responses.

use serde_json::{Map, Value, json};

use super::reader::{Loading, Reader, messages, speaker};
use super::unshown::Holder;
use super::{Codec, Envelope, definitions, fields, list, text};
use crate::raw::Object;
use crate::{Error, Finish, Part, Reply, Request, ToolCall, events};

pub(super) struct Responses;

impl Codec for Responses {
    fn read_request(&self, root: &Object<'_>, reader: &mut Reader) -> Result<Request, Error> {
        reader.other_fields(root, Holder::Request, &["input", "instructions", "tools", "max_output_tokens"]);
        reader.definitions(root.objects("tools")?, "parameters", Loading::MayBeDeferred);
        reader.top_level(&Part::System, root.get("instructions"));
        match root.get("input").filter(|input| input.json().starts_with('"')) {
            Some(input) => reader.top_level(&Part::User, Some(input)),
            None => messages(root, "input")?.iter().try_for_each(|item| read_item(reader, item))?,
        }
        let limit = reader.setting(root, "max_output_tokens");
        Ok(reader.finish(root, limit, Vec::new()))
    }

    fn write_request(&self, request: &Request) -> Map<String, Value> {
        let input = request.blocks.iter().filter_map(|block| match &block.part {
            Part::System | Part::User | Part::Assistant => {
                Some(json!({"role": block.part.role(), "content": block.text}))
            }
            Part::Call { id, tool } => {
                Some(json!({"type": "function_call", "call_id": id, "name": tool, "arguments": block.text}))
            }
            Part::Result { id, .. } => {
                Some(json!({"type": "function_call_output", "call_id": id, "output": block.text}))
            }
            Part::Definition { .. } | Part::Attachment => None,
        });
        let tool = |function: Map<String, Value>| -> Value {
            fields(json!({"type": "function"})).into_iter().chain(function).collect()
        };
        let settings = &request.settings;
        fields(json!({
            "model": settings.model,
            "input": input.collect::<Vec<_>>(),
            "tools": definitions(request).map(tool).collect::<Vec<_>>(),
            "max_output_tokens": settings.max_tokens,
            "temperature": settings.temperature,
        }))
    }

    fn write_reply(&self, reply: &Reply, envelope: &Envelope<'_>) -> Value {
        let cut_short_by = match reply.finish {
            Finish::Complete => None,
            Finish::Capped => Some("max_output_tokens"),
            Finish::Refused => Some("content_filter"),
        };
        let status = if cut_short_by.is_some() { "incomplete" } else { "completed" };
        let message = (!reply.text.is_empty() || reply.calls.is_empty()).then(|| {
            let id = format!("msg_{}", envelope.id);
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
        let usage = envelope.usage;
        json!({
            "id": format!("resp_{}", envelope.id),
            "object": "response",
            "created_at": 0,
            "status": status,
            "error": null,
            "incomplete_details": cut_short_by.map(|reason| json!({"reason": reason})),
            "model": envelope.model,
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

    fn write_events(&self, reply: &Reply, envelope: &Envelope<'_>) -> Vec<String> {
        let whole = self.write_reply(reply, envelope);
        let opening =
            with(&whole, json!({"status": "in_progress", "incomplete_details": null, "output": [], "usage": null}));
        let mut stream = vec![
            json!({"type": "response.created", "response": opening}),
            json!({"type": "response.in_progress", "response": opening}),
        ];
        for (index, item) in list(&whole["output"]).iter().enumerate() {
            let (emptied, inner) = if item["type"] == "message" { message_events(item) } else { call_events(item) };
            let added = with(&with(item, emptied), json!({"status": "in_progress"}));
            stream.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
            stream.extend(inner.iter().map(|event| with(event, json!({"item_id": item["id"], "output_index": index}))));
            stream.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        stream.push(json!({"type": format!("response.{}", text(&whole["status"])), "response": whole}));
        stream
            .iter()
            .enumerate()
            .map(|(number, event)| events::named(&with(event, json!({"sequence_number": number}))))
            .collect()
    }

    fn read_reply(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?;
        let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        let call = |call: &Value| ToolCall {
            id: text(&call["call_id"]),
            name: text(&call["name"]),
            arguments: text(&call["arguments"]),
        };
        let parts = || of_type("message").flat_map(|message| list(&message["content"]));
        let is_refusal =
            body["incomplete_details"]["reason"] == "content_filter" || parts().any(|part| part["type"] == "refusal");
        Some(Reply {
            text: parts().filter(|part| part["type"] != "reasoning_text").map(|part| text(&part["text"])).collect(),
            calls: of_type("function_call").map(call).collect(),
            finish: match body["status"] == "incomplete" {
                _ if is_refusal => Finish::Refused,
                true => Finish::Capped,
                false => Finish::Complete,
            },
        })
    }

    fn read_events(&self, events: &[Value]) -> Option<Reply> {
        let is_last = |event: &&Value| event["type"] == "response.completed" || event["type"] == "response.incomplete";
        self.read_reply(&events.iter().rfind(is_last)?["response"])
    }
}

fn read_item(reader: &mut Reader, item: &Object<'_>) -> Result<(), Error> {
    reader.enter(item);
    let kind = item.string("type");
    // The output of a local shell names its call in `id`, and a call to an MCP server has no other id.
    let id = item.string(if item.get("call_id").is_some() { "call_id" } else { "id" });
    let call = |tool: String| Part::Call { id: id.clone(), tool };
    let result = Part::Result { id: id.clone(), tool: item.string("name") };
    let (holder, fields_read) = match kind.as_str() {
        "" | "message" => {
            reader.content(&speaker(item)?, item.get("content"));
            (Holder::Request, ["content", ""])
        }
        "additional_tools" | "tool_search_output" | "mcp_list_tools" => {
            let loading = if kind == "additional_tools" { Loading::MayBeDeferred } else { Loading::Found };
            let schema_field = if kind == "mcp_list_tools" { "input_schema" } else { "parameters" };
            reader.definitions(item.objects("tools")?, schema_field, loading);
            (Holder::Request, ["tools", ""])
        }
        _ if reader.is_for_program(item, &id) => {
            reader.attachment(item);
            return Ok(());
        }
        "function_call" | "custom_tool_call" | "mcp_call" => {
            let field = if kind == "custom_tool_call" { "input" } else { "arguments" };
            reader.text(call(item.string("name")), item.get(field));
            if kind == "mcp_call" {
                reader.content(&result, item.get("output"));
            }
            (Holder::of(&result), [field, "output"])
        }
        "local_shell_call" | "shell_call" | "apply_patch_call" => {
            let field = if kind == "apply_patch_call" { "operation" } else { "action" };
            reader.text(call(kind.trim_end_matches("_call").to_owned()), item.get(field));
            (Holder::of(&result), [field, ""])
        }
        "shell_call_output" if item.objects("output").is_ok_and(|commands| !commands.is_empty()) => {
            for command in item.objects("output")? {
                let streams = ["stdout", "stderr", "outcome"];
                streams.iter().for_each(|field| reader.text(result.clone(), command.get(field)));
                reader.other_fields(&command, Holder::of(&result), &streams);
            }
            (Holder::of(&result), ["output", ""])
        }
        "function_call_output"
        | "custom_tool_call_output"
        | "local_shell_call_output"
        | "shell_call_output"
        | "apply_patch_call_output" => {
            reader.content(&result, item.get("output"));
            (Holder::of(&result), ["output", ""])
        }
        _ => {
            reader.attachment(item);
            return Ok(());
        }
    };
    let name = if holder == Holder::Request { "role" } else { "name" };
    reader.other_fields(item, holder, &[["type", "id", "call_id", name].as_slice(), &fields_read].concat());
    Ok(())
}

/// The fields that are empty when the item is announced, and the events that fill them.
fn message_events(message: &Value) -> (Value, Vec<Value>) {
    let said = text(&message["content"][0]["text"]);
    let mut stream = vec![json!({"type": "response.content_part.added", "part": output_text("")})];
    stream.extend(
        events::pieces(&said)
            .map(|piece| json!({"type": "response.output_text.delta", "delta": piece, "logprobs": []})),
    );
    stream.push(json!({"type": "response.output_text.done", "text": said, "logprobs": []}));
    stream.push(json!({"type": "response.content_part.done", "part": output_text(&said)}));
    (json!({"content": []}), stream.iter().map(|event| with(event, json!({"content_index": 0}))).collect())
}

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

fn with(object: &Value, changes: Value) -> Value {
    fields(object.clone()).into_iter().chain(fields(changes)).collect()
}
