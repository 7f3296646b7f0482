//! Finds the tool calls that a model wrote into its text. Each is returned as JSON with its `name` and `arguments`.

use std::sync::LazyLock;

use pressgauge_protocol::{Request, without_thinking};
use pressgauge_support::pattern;
use regex::Regex;
use serde_json::{Value, json};

use crate::ToolTemplate;
use crate::xml_calls::{self, UNREAD};

pub(crate) const CALL_OPEN: &str = "<tool_call>";
pub(crate) const CALL_CLOSE: &str = "</tool_call>";

/// A server finds a call by the control token before it, and a small model sometimes writes another of its control tokens there,
/// or a word such as "tool" between the two.
static CONTROL_TOKEN_BEFORE_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<\|\w+\|>\s*\w*\s*(\[?\s*\{\s*"name")"#));

/// Splits a text into what is left of it and its calls. A call that the model only thought about is no call.
pub(crate) fn take(text: &str, request: &Request, template: ToolTemplate) -> (String, Vec<Value>) {
    let answer = without_thinking(text);
    if let Some(calls) = untagged_calls(&answer, request).filter(|_| template == ToolTemplate::Ours) {
        return (String::new(), calls);
    }
    let (rest, mut calls) =
        take_tagged_calls(&CONTROL_TOKEN_BEFORE_CALL.replace_all(&answer, format!("{CALL_OPEN}$1")), request);
    let (rest, in_xml) = xml_calls::take(&rest, request);
    calls.extend(in_xml);
    (if calls.is_empty() { text.to_owned() } else { rest }, calls)
}

/// A call's arguments, as the JSON of an object. What is no object is kept as text, so that two different calls never
/// look alike.
pub(crate) fn arguments_of(call: &Value) -> String {
    let mut others = call.as_object().cloned().unwrap_or_default();
    others.retain(|field, _| !["name", "type", "id", "index"].contains(&field.as_str()));
    let given = ["arguments", "parameters", "args", "input"].iter().find_map(|field| call.get(field));
    match given.map(|given| given.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| given.clone())) {
        None => Value::Object(others),
        Some(Value::Null) => json!({}),
        Some(Value::String(text)) if text.trim().is_empty() => json!({}),
        Some(object @ Value::Object(_)) => object,
        Some(other) => json!({UNREAD: other}),
    }
    .to_string()
}

/// Separates the calls that a model wrote in our template's form from the rest of its text. One
/// that is not JSON, or names no tool on offer, stays text.
fn take_tagged_calls(text: &str, request: &Request) -> (String, Vec<Value>) {
    let mut sections = text.split(CALL_OPEN);
    let mut rest = sections.next().unwrap_or_default().to_owned();
    let mut calls = Vec::new();
    for section in sections {
        let (inside, after) = section.split_once(CALL_CLOSE).unwrap_or((section, ""));
        match calls_in(inside, request) {
            Some(written) => {
                calls.extend(written);
                rest.push_str(after);
            }
            None => rest.extend([CALL_OPEN, section]),
        }
    }
    (rest, calls)
}

/// The calls of a reply that holds nothing else. The tags are our template's demand, and not the client's, so a
/// proxy that makes the model drop them ("answer directly") has broken no call.
fn untagged_calls(text: &str, request: &Request) -> Option<Vec<Value>> {
    calls_in(text, request).filter(|calls| calls.iter().all(|call| call["arguments"].is_object()))
}

/// Reads one call, a list of them or several in a row, in a code fence or not.
fn calls_in(text: &str, request: &Request) -> Option<Vec<Value>> {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(text, |inside| inside.trim_start_matches(char::is_alphabetic));
    let mut calls = Vec::new();
    for value in serde_json::Deserializer::from_str(json).into_iter() {
        match value.ok()? {
            Value::Array(list) => calls.extend(list),
            call => calls.push(call),
        }
    }
    let is_offered = |call: &Value| call["name"].as_str().is_some_and(|name| request.offers_tool(name));
    (!calls.is_empty() && calls.iter().all(is_offered)).then_some(calls)
}
