//! Turns a request into the messages that a model reads.

use std::collections::HashMap;

use pressgauge_protocol::{Block, Part, Request};
use serde_json::{Map, Value, json};

use crate::ToolTemplate;
use crate::written_calls::{CALL_CLOSE, CALL_OPEN};

/// The turn markers of an imported ChatML model. Tools are already text by the time it runs.
pub(crate) const CHATML: &str =
    "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";

/// Writes the `messages` and `tools` of a chat request. `wants_words` says that no call can be the right answer.
pub(crate) fn conversation(request: &Request, template: ToolTemplate, wants_words: bool) -> Value {
    let (definitions, turns): (Vec<Block>, Vec<Block>) =
        request.joined_blocks().into_iter().partition(|block| matches!(block.part, Part::Definition { .. }));
    match template {
        ToolTemplate::Ours => {
            let tools = (!definitions.is_empty()).then(|| message("system", &tool_list(&definitions, &turns)));
            let turns = match wants_words && awaits_reply_to_result(&turns) {
                true => without_calls(&turns),
                false => turns.iter().map(as_text).collect(),
            };
            json!({"messages": tools.into_iter().chain(turns).collect::<Vec<_>>()})
        }
        ToolTemplate::Native => {
            let tool = |definition: &Block| json!({"type": "function", "function": parsed(&definition.text)});
            json!({"messages": native_messages(&turns), "tools": definitions.iter().map(tool).collect::<Vec<_>>()})
        }
    }
}

/// Ollama keeps only some keywords of a tool's schema. The others move into the description beside them, since a
/// verdict would otherwise cover changes to keywords that the model never saw.
pub(crate) fn spell_out_keywords(function: &mut Value) {
    let Some(schema) = function.get_mut("parameters") else { return };
    let unknown = take_unknown_keywords(schema, &["type", "properties", "required", "items", "$defs"]);
    add_to_description(function, unknown);
}

fn take_unknown_keywords(schema: &mut Value, kept: &[&str]) -> Map<String, Value> {
    let Some(keywords) = schema.as_object_mut() else { return Map::new() };
    let unknown: Map<String, Value>;
    (*keywords, unknown) = std::mem::take(keywords).into_iter().partition(|(name, _)| kept.contains(&name.as_str()));
    let properties =
        keywords.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    for property in properties {
        let unknown = take_unknown_keywords(property, &["type", "description", "enum", "items"]);
        add_to_description(property, unknown);
    }
    unknown
}

fn add_to_description(described: &mut Value, keywords: Map<String, Value>) {
    if !keywords.is_empty() {
        let text = format!("{} {}", described["description"].as_str().unwrap_or_default(), Value::from(keywords));
        described["description"] = text.trim_start().into();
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
        Part::Result { tool, .. } => result(tool, &block.text),
        Part::System | Part::User | Part::Assistant => message(block.part.role(), &block.text),
        _ => message("user", "[attachment]"),
    }
}

fn awaits_reply_to_result(turns: &[Block]) -> bool {
    let latest = turns.iter().rfind(|block| matches!(block.part, Part::Assistant | Part::Result { .. }));
    latest.is_some_and(|block| block.part != Part::Assistant)
}

/// Leaves out the calls, and moves their arguments into the headings of the results.
///
/// Where the latest assistant turn is a call, a small model copies it in place of an answer, and does so more on some arms
/// than on others. So `assistant: <tool_call>{"name":"look","arguments":{"at":1}}</tool_call>` followed by
/// `user: Result of look: …` becomes the single turn `user: Result of look {"at":1}: …`.
fn without_calls(turns: &[Block]) -> Vec<Value> {
    let mut arguments: HashMap<&str, &str> = HashMap::new();
    let mut messages = Vec::new();
    for block in turns {
        match &block.part {
            Part::Call { id, .. } => _ = arguments.insert(id, block.text.trim()),
            Part::Result { id, tool } => match arguments.get(id.as_str()).filter(|text| !["", "{}"].contains(text)) {
                Some(arguments) => messages.push(result(&format!("{tool} {arguments}"), &block.text)),
                None => messages.push(as_text(block)),
            },
            _ => messages.push(as_text(block)),
        }
    }
    messages
}

/// Writes a result under a plain heading. Given tags around a result, small models write a result of their own in place of an answer.
fn result(source: &str, text: &str) -> Value {
    message("user", &format!("Result of {source}:\n{text}"))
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

#[cfg(test)]
mod tests {
    use pressgauge_protocol::Dialect;

    use super::*;

    fn written(arguments: &str, later: &[Value], wants_words: bool) -> Vec<String> {
        let call = json!({"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": arguments}});
        let opening = [
            message("user", "Is it raining?"),
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": "1", "content": "Dry"}),
        ];
        let tools = json!([{"type": "function", "function": {"name": "get_weather"}}]);
        let body = json!({"model": "any", "messages": ([&opening, later].concat()), "tools": tools});
        let request = Dialect::Chat.read_request(body.to_string().as_bytes()).unwrap();
        let written = conversation(&request, ToolTemplate::Ours, wants_words);
        written["messages"].as_array().unwrap().iter().map(|turn| turn["content"].as_str().unwrap().into()).collect()
    }

    #[test]
    fn a_result_that_awaits_words_comes_with_its_arguments_and_no_call_to_copy() {
        let (tools, question) = ("Tools:\n{\"name\":\"get_weather\"}", "Is it raining?");
        assert_eq!(written("{}", &[], true), [tools, question, "Result of get_weather:\nDry"]);
        assert_eq!(
            written(r#"{"city":"Oslo"}"#, &[message("user", "Be brief.")], true),
            [tools, question, "Result of get_weather {\"city\":\"Oslo\"}:\nDry", "Be brief."]
        );
    }

    #[test]
    fn a_call_is_shown_where_one_may_be_wanted_or_its_result_was_answered() {
        let answered = [message("assistant", "No."), message("user", "Sure?")];
        for turns in [written("{}", &[], false), written("{}", &answered, true)] {
            assert_eq!(turns[2], r#"<tool_call>{"name":"get_weather","arguments":{}}</tool_call>"#);
        }
    }

    #[test]
    fn a_keyword_that_ollama_would_drop_joins_the_description() {
        let schema = |days: Value| json!({"type": "object", "properties": {"days": days}});
        let mut function = json!({"parameters": schema(json!({"description": "How many.", "maximum": 7}))});
        function["parameters"]["minProperties"] = 1.into();
        spell_out_keywords(&mut function);
        let parameters = schema(json!({"description": r#"How many. {"maximum":7}"#}));
        assert_eq!(function, json!({"parameters": parameters, "description": r#"{"minProperties":1}"#}));
    }
}
