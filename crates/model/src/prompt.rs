//! Turns a request into Ollama's messages, and a completion back into a reply.

use pressgauge_wire::{Block, Finish, Part, Reply, Request, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::chat::Completion;

/// The turn markers of an imported ChatML model. Tools are already text by the time it runs.
pub(crate) const CHATML: &str =
    "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";

const CALL_OPEN: &str = "<tool_call>";
const CALL_CLOSE: &str = "</tool_call>";

/// Who writes tool definitions, calls and results into the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolTemplate {
    /// The model's own template, which was seen to render all three.
    Native,
    /// Ours, which turns them into plain system, assistant and user text.
    Ours,
}

/// The `messages` and `tools` of a chat request.
pub(crate) fn conversation(request: &Request, template: ToolTemplate) -> Value {
    let (definitions, turns): (Vec<Block>, Vec<Block>) =
        request.joined_blocks().into_iter().partition(|block| matches!(block.part, Part::Definition { .. }));
    match template {
        ToolTemplate::Ours => {
            let tools = (!definitions.is_empty()).then(|| message("system", &tool_list(&definitions, &turns)));
            json!({"messages": tools.into_iter().chain(turns.iter().map(as_text)).collect::<Vec<_>>()})
        }
        ToolTemplate::Native => {
            let tool = |definition: &Block| json!({"type": "function", "function": parsed(&definition.text)});
            json!({"messages": native_messages(&turns), "tools": definitions.iter().map(tool).collect::<Vec<_>>()})
        }
    }
}

fn tool_list(definitions: &[Block], turns: &[Block]) -> String {
    let list: String = definitions.iter().flat_map(|definition| ["\n", &definition.text]).collect();
    // An earlier call shows the form already, and a small model that is told as well calls for no reason.
    match turns.iter().any(|block| matches!(block.part, Part::Call { .. })) {
        true => format!("Tools:{list}"),
        false => {
            format!("Tools:{list}\nTo call one, write its \"name\" and \"arguments\" as JSON in {CALL_OPEN} tags.")
        }
    }
}

fn as_text(block: &Block) -> Value {
    match &block.part {
        Part::Call { tool, .. } => {
            let call = format!("{{\"name\":{},\"arguments\":{}}}", Value::from(tool.as_str()), block.text);
            message("assistant", &format!("{CALL_OPEN}{call}{CALL_CLOSE}"))
        }
        // Given tags around a result, small models write a result of their own in place of an answer.
        Part::Result { tool, .. } => message("user", &format!("Result of {tool}:\n{}", block.text)),
        Part::System | Part::User | Part::Assistant => message(block.part.role(), &block.text),
        _ => message("user", "[attachment]"),
    }
}

fn native_messages(turns: &[Block]) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for block in turns {
        match &block.part {
            Part::Call { tool, .. } => {
                let call = json!({"function": {"name": tool, "arguments": parsed(&block.text)}});
                // Some templates render a message's text or its calls, never both, so calls get their own.
                match messages.last_mut().and_then(|last| last.get_mut("tool_calls")?.as_array_mut()) {
                    Some(calls) => calls.push(call),
                    None => messages.push(json!({"role": "assistant", "content": "", "tool_calls": [call]})),
                }
            }
            Part::Result { tool, .. } => {
                messages.push(json!({"role": "tool", "content": block.text, "tool_name": tool}))
            }
            _ => messages.push(as_text(block)),
        }
    }
    messages
}

fn message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

fn parsed(object: &str) -> Value {
    serde_json::from_str::<Value>(object).ok().filter(Value::is_object).unwrap_or_else(|| json!({"text": object}))
}

/// The request without its tools and calls, if it ends with a result and was answered with a call.
pub(crate) fn without_calls(request: &Request, reply: &Reply) -> Option<Request> {
    let is_call = !reply.calls.is_empty() || reply.text.starts_with(CALL_OPEN);
    (is_call && matches!(request.blocks.last()?.part, Part::Result { .. })).then(|| {
        let mut again = request.clone();
        again.blocks.retain(|block| !matches!(block.part, Part::Definition { .. } | Part::Call { .. }));
        again
    })
}

/// `id` makes the ids of the reply's calls unique to its prompt.
pub(crate) fn reply(completion: Completion, request: &Request, id: &str) -> Reply {
    let (text, written_calls) = take_written_calls(&completion.text, request);
    let call = |(index, call): (usize, &Value)| ToolCall {
        id: format!("call_{id}{index}"),
        name: call["name"].as_str().unwrap_or_default().to_owned(),
        arguments: call
            .get("arguments")
            .filter(|arguments| arguments.is_object())
            .map_or("{}".to_owned(), Value::to_string),
    };
    let calls = completion.calls.iter().chain(&written_calls).enumerate().map(call).collect();
    Reply { text, calls, finish: if completion.capped { Finish::Capped } else { Finish::Complete } }
}

/// Separates the calls that a model wrote in our template's form from the rest of its text. One
/// that is not JSON, or names no tool on offer, stays text.
fn take_written_calls(text: &str, request: &Request) -> (String, Vec<Value>) {
    let mut sections = text.split(CALL_OPEN);
    let mut rest = sections.next().unwrap_or_default().to_owned();
    let mut calls = Vec::new();
    for section in sections {
        let (inside, after) = section.split_once(CALL_CLOSE).unwrap_or((section, ""));
        let written = match serde_json::from_str(inside) {
            Ok(Value::Array(list)) => list,
            other => other.into_iter().collect(),
        };
        if !written.is_empty()
            && written.iter().all(|call| call["name"].as_str().is_some_and(|name| request.offers_tool(name)))
        {
            calls.extend(written);
            rest.push_str(after);
        } else {
            rest.extend([CALL_OPEN, section]);
        }
    }
    (rest, calls)
}
