//! Tests the crate at its boundary. This file holds the requests that the tests share.

mod dialects;
mod diff;
mod edits;
mod fuzz;
mod outline;
mod redaction;
mod relay;
mod rules;
mod tokens;
mod unshown;

use pressgauge_protocol::{Block, Dialect, Part, Request, Settings, ToolCall};
use serde_json::{Value, json};

fn call() -> ToolCall {
    ToolCall { id: "call_1".into(), name: "look".into(), arguments: r#"{"at":"a b, c"}"#.into() }
}

/// A request with every kind of block that all dialects share.
fn conversation(result: &str) -> Request {
    let blocks = vec![
        Block::definition("look", "Looks.", &json!({"type": "object"})),
        Block::new(Part::System, "Be brief."),
        Block::new(Part::User, "Look."),
        Block::new(Part::Assistant, "Looking."),
        Block::call(&call()),
        Block::result(&call(), result),
        Block::new(Part::User, "And?"),
    ];
    Request { blocks, settings: Settings { model: "m".into(), max_tokens: Some(9), ..Settings::default() } }
}

/// A request in the middle of an agent's work, with two calls and their results.
fn agent_request(dialect: Dialect) -> Value {
    let schema = json!({"type": "object", "properties": {}, "additionalProperties": false});
    match dialect {
        Dialect::Chat => {
            let call =
                |id: &str| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}});
            json!({"model": "m", "max_tokens": 99, "response_format": {"type": "json_object"},
            "tools": [{"type": "function", "function": {"name": "look", "parameters": schema, "strict": true}}],
            "messages": [
                {"role": "user", "content": "Look, and give JSON.", "name": "ada"},
                {"role": "assistant", "content": null, "tool_calls": [call("a"), call("b")]},
                {"role": "tool", "tool_call_id": "a", "content": "One"},
                {"role": "tool", "tool_call_id": "b", "content": "Two"},
            ]})
        }
        Dialect::Responses => json!({"model": "m", "reasoning": {"effort": "high"},
        "tools": [{"type": "function", "name": "look", "parameters": schema}, {"type": "web_search"}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Look."}, {"type": "input_image", "file_id": "f"}]},
            {"type": "reasoning", "summary": [], "encrypted_content": "sealed"},
            {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "One"},
        ]}),
        _ => {
            let marked = |text: &str| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
            json!({"model": "m", "max_tokens": 99, "system": [marked("Be"), marked("brief"), marked("please")],
            "tools": [{"name": "look", "input_schema": schema}, {"name": "rare", "input_schema": schema, "defer_loading": true}],
            "messages": [
                {"role": "user", "content": [marked("Look.")]},
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": "sealed"},
                    {"type": "tool_use", "id": "a", "name": "look", "input": {}},
                ]},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "a", "content": "One", "is_error": true},
                    {"type": "text", "text": "Well?"},
                ]},
            ]})
        }
    }
}

/// The body with the value at each JSON pointer set, or removed where the value is `null`.
fn edited(body: &Value, edits: &[(&str, Value)]) -> Vec<u8> {
    let mut body = body.clone();
    for (pointer, value) in edits {
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        match (body.pointer_mut(parent).unwrap(), value) {
            (Value::Array(items), Value::Null) => drop(items.remove(name.parse().unwrap())),
            (Value::Array(items), _) => items.insert(name.parse().unwrap(), value.clone()),
            (object, Value::Null) => drop(object.as_object_mut().unwrap().shift_remove(name)),
            (object, _) => object[name] = value.clone(),
        }
    }
    body.to_string().into()
}
