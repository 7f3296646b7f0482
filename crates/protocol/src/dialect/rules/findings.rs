//! Collects the rules that one request breaks, with the checks that all dialects share.

use std::collections::HashSet;

use serde_json::Value;

use crate::json::{entries, list};
use crate::raw::{Node, Object};

pub(super) const RESULT_WITHOUT_CALL: &str = "a tool result answers no call that awaits one";
pub(super) const CALL_WITHOUT_RESULT: &str = "a tool call is not followed by its result";
pub(super) const EMPTY_CONTENT: &str = "a message has no content";
pub(super) const CONTENT_OF_WRONG_TYPE: &str =
    "a content is neither a string nor a list of parts that its role may have";
pub(super) const MALFORMED_CALL: &str = "a tool call lacks its id or its name, or has arguments of the wrong type";
pub(super) const MALFORMED_TOOL: &str = "a tool's definition lacks a field, or its name or its schema is not allowed";
pub(super) const CHOICE_OF_MISSING_TOOL: &str = "`tool_choice` asks for a tool that is not offered";
pub(super) const CALL_OUTSIDE_ASSISTANT: &str = "a tool call stands outside an assistant's message";
pub(super) const CALL_ID_TOO_LONG: &str = "the id of a tool call is too long";
const MAX_TOOL_NAME_BYTES: usize = 128;

/// The findings of a check of one request.
#[derive(Default)]
pub(super) struct Findings {
    /// The rules that the request breaks, in the order in which they were found.
    pub(super) broken: Vec<&'static str>,
    /// The ids of the calls whose results are still to come.
    pub(super) unanswered_calls: Vec<String>,
    /// The ids of the results whose calls are in a history that the provider holds.
    pub(super) results_of_stored_calls: Vec<String>,
    /// The reasoning that the provider signed or encrypted, and takes back only unchanged.
    pub(super) signed: Vec<String>,
    /// The number of items at the end of `signed` that led to the calls which the request answers. They must come back.
    pub(super) signed_in_open_turn: usize,
}

impl Findings {
    /// Records that `rule` is broken unless `holds` is true.
    pub(super) fn require(&mut self, holds: bool, rule: &'static str) {
        if !holds && !self.broken.contains(&rule) {
            self.broken.push(rule);
        }
    }

    /// Checks that a result answers a call that has none yet.
    pub(super) fn check_result(&mut self, call_id: &str) {
        if let Some(place) = self.unanswered_calls.iter().position(|id| id == call_id) {
            self.unanswered_calls.remove(place);
        } else {
            self.require(false, RESULT_WITHOUT_CALL);
        }
    }

    pub(super) fn require_all_answered(&mut self) {
        self.require(self.unanswered_calls.is_empty(), CALL_WITHOUT_RESULT);
        self.unanswered_calls.clear();
    }

    /// Checks the functions on offer, and the one that `chosen` names.
    pub(super) fn check_functions(
        &mut self,
        functions: &[Object<'_>],
        schema_field: &str,
        chosen: Option<&Object<'_>>,
    ) {
        let mut names = HashSet::new();
        for function in functions {
            self.require(is_identifier(&function.text("name"), MAX_TOOL_NAME_BYTES), MALFORMED_TOOL);
            self.require(names.insert(function.text("name")), "two tools have one name");
            self.require(function.get("description").is_none_or(Node::is_string), MALFORMED_TOOL);
            let Some(schema) = function.get(schema_field) else { continue };
            let schema: Value = schema.parse().unwrap_or_default();
            self.require(schema.is_object() && schema.get("type").is_none_or(|kind| kind == "object"), MALFORMED_TOOL);
            self.require(is_json_schema(&schema), "a tool's parameters are no valid JSON Schema");
            if function.parse("strict") == Some(true) {
                let rule = "the schema of a strict tool allows further properties, or does not require one";
                self.require(is_closed(&schema, schema_field == "parameters"), rule);
            }
        }
        let chosen = chosen.map(|choice| choice.text("name")).unwrap_or_default();
        self.require(chosen.is_empty() || names.contains(&chosen), CHOICE_OF_MISSING_TOOL);
    }

    /// Checks that a request for JSON has the word in its prompt. OpenAI requires that,
    /// because a model that is not asked for JSON may write spaces without end.
    pub(super) fn check_json_mode(&mut self, format: Option<Node<'_>>, prompt: Option<Node<'_>>) {
        if format.and_then(Node::object).is_some_and(|format| format.kind() == "json_object") {
            let mentions_json = prompt.is_some_and(|prompt| prompt.json().to_ascii_lowercase().contains("json"));
            self.require(mentions_json, "the answer must be JSON, and no message has the word JSON");
        }
    }
}

/// Whether content is a string, or a list of typed parts whose texts are strings.
pub(super) fn is_content(content: Node<'_>, allows_type: impl Fn(&str) -> bool) -> bool {
    let is_part = |part: Object<'_>| {
        let kind = part.kind();
        !kind.is_empty()
            && allows_type(&kind)
            && (!kind.ends_with("text") || part.get("text").is_some_and(Node::is_string))
    };
    content.is_string()
        || content.items().is_some_and(|parts| parts.into_iter().all(|part| part.object().is_some_and(is_part)))
}

/// Whether an OpenAI call has a name that is allowed, and its arguments as a string.
pub(super) fn is_valid_call(function: &Object<'_>) -> bool {
    is_identifier(&function.text("name"), usize::MAX) && function.get("arguments").is_some_and(Node::is_string)
}

pub(super) fn is_identifier(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Checks the keywords that a compressor is likeliest to abbreviate.
fn is_json_schema(schema: &Value) -> bool {
    const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    let is_type_or_types = |kind: &Value| kind.as_array().map_or(is_type(kind), |kinds| kinds.iter().all(is_type));
    let has_valid_keywords = schema.get("type").is_none_or(is_type_or_types)
        && ["required", "enum"].iter().all(|keyword| schema.get(keyword).is_none_or(Value::is_array));
    schema.is_boolean() || (schema.is_object() && has_valid_keywords && inner_schemas(schema).all(is_json_schema))
}

/// Whether each object in a schema forbids further properties and, if `requires_all`, requires all of its own.
fn is_closed(schema: &Value, requires_all: bool) -> bool {
    let mut names = entries(&schema["properties"]).map(|(name, _)| name);
    let is_required = |name: &String| list(&schema["required"]).iter().any(|required| required == name);
    let is_itself_closed = schema["type"] != "object"
        || (schema["additionalProperties"] == false && (!requires_all || names.all(is_required)));
    is_itself_closed && inner_schemas(schema).all(|inner| is_closed(inner, requires_all))
}

fn inner_schemas(schema: &Value) -> impl Iterator<Item = &Value> {
    let named = ["properties", "$defs"].into_iter().flat_map(|keyword| entries(&schema[keyword]));
    let items = schema.get("items").filter(|items| !items.is_array());
    named.map(|(_, inner)| inner).chain(items).chain(list(&schema["anyOf"]))
}
