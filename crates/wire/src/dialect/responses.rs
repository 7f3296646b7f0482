//! OpenAI Responses.

use serde_json::{Map, Value, json};

use super::reader::{Reader, messages, speaker};
use super::{Codec, Envelope, definitions, fields, list, text};
use crate::raw::Object;
use crate::{Error, Finish, Part, Reply, Request, ToolCall, events};

pub(super) struct Responses;

impl Codec for Responses {
    fn read_request(&self, root: &Object<'_>) -> Result<Request, Error> {
        let mut reader = Reader::default();
        reader.definitions(root.objects("tools")?, "parameters");
        reader.top_level(&Part::System, root.get("instructions"));
        match root.get("input").filter(|input| input.json().starts_with('"')) {
            Some(input) => reader.top_level(&Part::User, Some(input)),
            None => {
                for item in messages(root, "input")? {
                    reader.enter(&item);
                    let (id, tool) = (item.string("call_id"), item.string("name"));
                    match item.string("type").as_str() {
                        "" | "message" => reader.content(&speaker(&item)?, item.get("content")),
                        "function_call" => reader.text(Part::Call { id, tool }, item.get("arguments")),
                        "custom_tool_call" => reader.text(Part::Call { id, tool }, item.get("input")),
                        "local_shell_call" => {
                            reader.text(Part::Call { id, tool: "local_shell".to_owned() }, item.get("action"))
                        }
                        "function_call_output" | "custom_tool_call_output" => {
                            reader.content(&Part::Result { id, tool }, item.get("output"));
                        }
                        _ => reader.attachment(&item),
                    }
                }
            }
        }
        Ok(reader.finish(root, root.parse("max_output_tokens"), Vec::new()))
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
        let capped = reply.finish == Finish::Capped;
        let status = if capped { "incomplete" } else { "completed" };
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
            "incomplete_details": capped.then(|| json!({"reason": "max_output_tokens"})),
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
        Some(Reply {
            text: of_type("message")
                .flat_map(|message| list(&message["content"]))
                .map(|part| text(&part["text"]))
                .collect(),
            calls: of_type("function_call").map(call).collect(),
            finish: if body["status"] == "incomplete" { Finish::Capped } else { Finish::Complete },
        })
    }

    fn read_events(&self, events: &[Value]) -> Option<Reply> {
        let is_last = |event: &&Value| event["type"] == "response.completed" || event["type"] == "response.incomplete";
        self.read_reply(&events.iter().rfind(is_last)?["response"])
    }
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
