//! The structural rules for which a provider refuses a request with status 400, before any model reads it.

mod anthropic;
mod chat;
mod responses;

use std::collections::HashSet;

use serde_json::Value;

use super::Dialect;
use crate::raw::{Node, Object};

const RESULT_WITHOUT_CALL: &str = "a tool result answers no call that awaits one";
const CALL_WITHOUT_RESULT: &str = "a tool call is not followed by its result";
const EMPTY_CONTENT: &str = "a message has no content";
const CONTENT_OF_WRONG_TYPE: &str = "a content is neither a string nor a list of parts that its role may have";
const MALFORMED_CALL: &str = "a tool call lacks its id or its name, or has arguments of the wrong type";
const MALFORMED_TOOL: &str = "a tool's definition lacks a field, or its name or its schema is not allowed";
const CHOICE_OF_MISSING_TOOL: &str = "`tool_choice` asks for a tool that is not offered";
const MAX_TOOL_NAME_BYTES: usize = 128;

/// What a check of one request found.
#[derive(Default)]
struct Findings {
    broken: Vec<&'static str>,
    /// The ids of the calls whose results are still to come.
    awaited: Vec<String>,
    /// The ids of the results whose calls are in a history that the provider holds.
    answered_from_history: Vec<String>,
    /// The reasoning that the provider signed or encrypted, and takes back only unchanged.
    signed: Vec<String>,
    /// How much of that, counted from its end, led to the calls that the request answers. It must come back.
    signed_in_open_turn: usize,
}

/// The first rule that `arrived` breaks and `sent` does not. Each is a body with its dialect.
///
/// A rule that the client breaks too is not held against the proxy: the client's own provider may not have it.
pub fn broken_rule(sent: (Dialect, &[u8]), arrived: (Dialect, &[u8])) -> Option<&'static str> {
    if sent == arrived {
        return None;
    }
    let (sent, arrived) = (Findings::of(sent)?, Findings::of(arrived)?);
    let needed = &sent.signed[sent.signed.len() - sent.signed_in_open_turn..];
    if let Some(rule) = arrived.broken.iter().find(|rule| !sent.broken.contains(rule)) {
        Some(rule)
    } else if arrived.answered_from_history.iter().any(|id| !sent.answered_from_history.contains(id)) {
        Some(RESULT_WITHOUT_CALL)
    } else if sent.answered_from_history.iter().any(|id| !arrived.answered_from_history.contains(id)) {
        Some(CALL_WITHOUT_RESULT)
    } else if arrived.signed.iter().any(|reasoning| !sent.signed.contains(reasoning)) {
        Some("signed thinking or encrypted reasoning was altered")
    } else if needed.iter().any(|reasoning| !arrived.signed.contains(reasoning)) {
        Some("the signed thinking before the latest tool call is missing")
    } else {
        None
    }
}

impl Findings {
    fn of((dialect, body): (Dialect, &[u8])) -> Option<Findings> {
        let (root, mut findings) = (Object::root(body).ok()?, Findings::default());
        findings.require(!root.string("model").is_empty(), "`model` is missing");
        match dialect {
            Dialect::Chat => chat::check(&root, &mut findings),
            Dialect::Responses => responses::check(&root, &mut findings),
            Dialect::Anthropic => anthropic::check(&root, &mut findings),
        }
        findings.require_all_answered();
        Some(findings)
    }

    fn require(&mut self, holds: bool, otherwise: &'static str) {
        if !holds && !self.broken.contains(&otherwise) {
            self.broken.push(otherwise);
        }
    }

    fn answer(&mut self, call_id: &str) {
        let place = self.awaited.iter().position(|id| id == call_id);
        self.require(place.is_some(), RESULT_WITHOUT_CALL);
        place.map(|place| self.awaited.remove(place));
    }

    fn require_all_answered(&mut self) {
        self.require(self.awaited.is_empty(), CALL_WITHOUT_RESULT);
        self.awaited.clear();
    }

    /// Checks the functions on offer, and the one that `chosen` names.
    fn check_functions(&mut self, functions: &[Object<'_>], schema_field: &str, chosen: Option<String>) {
        let mut names = HashSet::new();
        for function in functions {
            self.require(is_identifier(&function.string("name"), MAX_TOOL_NAME_BYTES), MALFORMED_TOOL);
            self.require(names.insert(function.string("name")), "two tools have one name");
            self.require(function.get("description").is_none_or(is_string), MALFORMED_TOOL);
            let schema = function.get(schema_field).map(|schema| schema.parse::<Value>().unwrap_or_default());
            let describes_object =
                |schema: &Value| schema.is_object() && schema.get("type").is_none_or(|kind| kind == "object");
            self.require(schema.as_ref().is_none_or(describes_object), MALFORMED_TOOL);
            self.require(schema.as_ref().is_none_or(is_json_schema), "a tool's parameters are no valid JSON Schema");
            if function.parse("strict") == Some(true) {
                let otherwise = "the schema of a strict tool allows further properties, or does not require one";
                self.require(
                    schema.as_ref().is_none_or(|schema| is_closed(schema, schema_field == "parameters")),
                    otherwise,
                );
            }
        }
        self.require(chosen.is_none_or(|name| name.is_empty() || names.contains(&name)), CHOICE_OF_MISSING_TOOL);
    }

    /// OpenAI wants the word in the prompt, because a model that is not asked for JSON may write spaces without end.
    fn check_json_mode(&mut self, format: Option<Node<'_>>, prompt: Option<Node<'_>>) {
        if format.and_then(Node::object).is_some_and(|format| format.string("type") == "json_object") {
            let mentions_json = prompt.is_some_and(|prompt| prompt.json().to_ascii_lowercase().contains("json"));
            self.require(mentions_json, "the answer must be JSON, and no message has the word JSON");
        }
    }
}

/// Checks the keywords that a compressor is likeliest to abbreviate.
fn is_json_schema(schema: &Value) -> bool {
    const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    schema.is_boolean()
        || (schema.is_object()
            && schema
                .get("type")
                .is_none_or(|kind| is_type(kind) || kind.as_array().is_some_and(|kinds| kinds.iter().all(is_type)))
            && ["required", "enum"].iter().all(|keyword| schema.get(keyword).is_none_or(Value::is_array))
            && inner_schemas(schema).all(is_json_schema))
}

/// Whether each object in a schema forbids further properties and, if `requires_all`, requires all of its own.
fn is_closed(schema: &Value, requires_all: bool) -> bool {
    let mut names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let is_required = |name: &String| super::list(&schema["required"]).iter().any(|required| required == name);
    let is_itself_closed = schema["type"] != "object"
        || (schema["additionalProperties"] == false && (!requires_all || names.all(is_required)));
    is_itself_closed && inner_schemas(schema).all(|inner| is_closed(inner, requires_all))
}

fn inner_schemas(schema: &Value) -> impl Iterator<Item = &Value> {
    let named = ["properties", "$defs"].into_iter().filter_map(|keyword| schema[keyword].as_object()).flatten();
    let items = schema.get("items").filter(|items| !items.is_array());
    named.map(|(_, inner)| inner).chain(items).chain(super::list(&schema["anyOf"]))
}

/// Whether content is a string, or a list of typed parts whose texts are strings.
fn is_content(content: Node<'_>, allows_type: impl Fn(&str) -> bool) -> bool {
    let is_part = |part: Object<'_>| {
        let kind = part.string("type");
        !kind.is_empty() && allows_type(&kind) && (!kind.ends_with("text") || part.get("text").is_some_and(is_string))
    };
    is_string(content)
        || content.items().is_some_and(|parts| parts.into_iter().all(|part| part.object().is_some_and(is_part)))
}

fn is_string(value: Node<'_>) -> bool {
    value.json().starts_with('"')
}

fn is_empty_list(value: Node<'_>) -> bool {
    value.json().strip_prefix('[').is_some_and(|rest| rest.trim() == "]")
}

fn is_identifier(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn objects<'a>(parent: &Object<'a>, name: &str) -> Vec<Object<'a>> {
    parent.objects(name).unwrap_or_default()
}

fn inner<'a>(parent: &Object<'a>, name: &str) -> Option<Object<'a>> {
    parent.get(name)?.object()
}
