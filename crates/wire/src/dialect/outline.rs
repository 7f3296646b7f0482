//! What a proxy needs of a request beside its blocks: the tools' descriptions, and room for a tool of its own.

mod schema_keyword;
pub(super) mod thinking;
pub(super) mod tools;

use serde_json::{Value, json};

use super::relay::thread;
use super::{Dialect, fields};
use crate::raw::{Node, Object};
use crate::request::Place;
use crate::{Block, Edits, Error, Part};

/// Descriptions deeper in a schema are left as they are.
const MAX_SCHEMA_DEPTH: usize = 16;

/// The top level of a request.
pub struct Outline<'a> {
    pub(super) dialect: Dialect,
    pub(super) root: Object<'a>,
}

/// Whether a proxy can add a tool, and answer the calls to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RoomForTool {
    /// The model is free to call it.
    Free,
    /// It can stand in the list, but nothing may depend on it: the choice of tool or the form of
    /// the answer is forced, or the provider holds the history.
    Idle,
    /// It cannot be added, or a call to it could not be answered.
    None,
}

impl Dialect {
    pub fn outline(self, body: &[u8]) -> Result<Outline<'_>, Error> {
        Ok(Outline { dialect: self, root: Object::root(body)? })
    }
}

impl Outline<'_> {
    pub fn room_for_tool(&self) -> RoomForTool {
        let root = &self.root;
        if root.parse::<u64>("n").is_some_and(|choices| choices > 1)
            || root.parse("background") == Some(true)
            || ["functions", "conversation", "prompt"].iter().any(|field| root.get(field).is_some())
        {
            RoomForTool::None
        } else if forces_tool_choice(root) || forces_format(root) || self.has_history_at_provider() {
            RoomForTool::Idle
        } else {
            RoomForTool::Free
        }
    }

    /// Whether the model may have tools. A continued thread keeps those with which it was created.
    pub fn may_have_tools(&self) -> bool {
        thread::continued(&self.root).is_some() || !tools::all(&self.root).is_empty()
    }

    pub fn has_tool(&self, name: &str) -> bool {
        tools::all(&self.root).iter().any(|tool| tools::name_of(tool) == name)
    }

    /// Adds a [`Block::definition`] after the client's tools.
    pub fn add_tool(&self, edits: &mut Edits, definition: &Block) {
        if thread::continued(&self.root).is_some() && tools::all(&self.root).is_empty() {
            // The thread got the tool when it was created, and the provider refuses any other list.
            return;
        }
        let mut function = fields(serde_json::from_str(&definition.text).unwrap_or_default());
        let tool: Value = match self.dialect {
            Dialect::Chat => json!({"type": "function", "function": function}),
            // Unless told otherwise, this API makes every parameter required.
            Dialect::Responses => {
                fields(json!({"type": "function", "strict": false})).into_iter().chain(function).collect()
            }
            Dialect::Anthropic => {
                let schema = function.shift_remove("parameters");
                function.into_iter().chain(schema.map(|schema| ("input_schema".to_owned(), schema))).collect()
            }
        };
        edits.append(tools::holder_in_input(&self.root).as_ref().unwrap_or(&self.root), "tools", &[tool]);
    }

    /// The description of each function and of each of its parameters, for [`Edits::replace`].
    pub fn descriptions(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for function in tools::editable(&self.root).into_iter().map(tools::function_of) {
            let Some(schema) = schema_of(&function) else { continue };
            let mut found = Vec::from_iter(function.get("description"));
            describe(schema, 0, &mut found);
            for (node, (text, is_exact)) in found.into_iter().filter_map(|node| Some((node, node.text()?))) {
                let place = Place { element: None, string: is_exact.then(|| node.span()) };
                blocks.push(Block { part: Part::Definition { tool: function.string("name") }, text, place });
            }
        }
        blocks
    }

    fn has_history_at_provider(&self) -> bool {
        self.root.get("previous_response_id").is_some() || thread::continued(&self.root).is_some()
    }
}

fn schema_of<'a>(function: &Object<'a>) -> Option<Node<'a>> {
    function.get("parameters").or(function.get("input_schema"))
}

pub(super) fn forces_tool_choice(request: &Object<'_>) -> bool {
    let is_free = |choice: Node<'_>| {
        choice.object().map_or_else(|| choice.json() == "\"auto\"", |choice| choice.string("type") == "auto")
    };
    !request.get("tool_choice").is_none_or(is_free)
}

/// The texts of two rounds would make no one JSON value.
fn forces_format(request: &Object<'_>) -> bool {
    let nested = ["text", "output_config"].map(|field| request.get(field)?.object()?.get("format"));
    let formats = ["response_format", "output_format"].map(|field| request.get(field)).into_iter().chain(nested);
    formats.flatten().filter_map(Node::object).any(|format| format.string("type") != "text")
}

/// It follows the keywords that hold schemas, so a parameter named `description`, or a default value, is never taken for one.
fn describe<'a>(schema: Node<'a>, depth: usize, found: &mut Vec<Node<'a>>) {
    let Some(schema) = schema.object().filter(|_| depth < MAX_SCHEMA_DEPTH) else { return };
    for (keyword, value) in schema.fields() {
        let inner: Vec<Node<'a>> = match keyword {
            "properties" | "$defs" | "definitions" => {
                value.object().iter().flat_map(Object::fields).map(|(_, inner)| inner).collect()
            }
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => value.items().unwrap_or_default(),
            "items" | "additionalProperties" => vec![value],
            _ => Vec::new(),
        };
        found.extend((keyword == "description").then_some(value));
        inner.into_iter().for_each(|inner| describe(inner, depth + 1, found));
    }
}
