//! What a proxy needs of a request beside its blocks: the tools' descriptions, and room for a tool of its own.

mod schema_keyword;

pub(super) mod tools;

use crate::json::fields;
use crate::raw::{Node, Object};
use crate::request::Place;
use crate::{Block, Dialect, Edits, Error, Part};

/// Descriptions deeper in a schema are left as they are.
const MAX_SCHEMA_DEPTH: usize = 16;

/// The top level of a request.
pub struct RequestOutline<'a> {
    pub(super) dialect: Dialect,
    pub(super) root: Object<'a>,
}

/// Whether a proxy can add a tool, and answer the calls to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolSupport {
    /// The model is free to call the tool.
    Callable,
    /// The tool can stand in the list, but nothing may depend on it: the choice of tool or the form of
    /// the answer is forced, or the provider holds the history.
    ListedOnly,
    /// The tool cannot be added, or a call to it could not be answered.
    Unsupported,
}

impl Dialect {
    pub fn outline(self, body: &[u8]) -> Result<RequestOutline<'_>, Error> {
        Ok(RequestOutline { dialect: self, root: Object::root(body)? })
    }
}

impl RequestOutline<'_> {
    /// Reads the request itself, without parsing the body again.
    pub fn request(&self) -> Result<crate::Request, Error> {
        self.dialect.read_parsed_request(&self.root)
    }

    pub fn tool_support(&self) -> ToolSupport {
        let root = &self.root;
        if root.parse::<u64>("n").is_some_and(|choices| choices > 1)
            || root.parse("background") == Some(true)
            || ["functions", "conversation", "prompt"].iter().any(|field| root.has(field))
        {
            ToolSupport::Unsupported
        } else if forces_tool_choice(root) || forces_format(root) || self.has_history_at_provider() {
            ToolSupport::ListedOnly
        } else {
            ToolSupport::Callable
        }
    }

    /// Whether the model may have tools, or has used some in these blocks of the request. A continued thread keeps
    /// those with which it was created.
    pub fn may_have_tools(&self, blocks: &[Block]) -> bool {
        blocks.iter().any(|block| block.part.tool().is_some())
            || continued_thread(&self.root).is_some()
            || !tools::all(&self.root).is_empty()
    }

    pub fn has_tool(&self, name: &str) -> bool {
        tools::all(&self.root).iter().any(|tool| tools::name_of(tool) == name)
    }

    /// Adds a [`Block::definition`] after the client's tools.
    pub fn add_tool(&self, edits: &mut Edits, definition: &Block) {
        if continued_thread(&self.root).is_some() && tools::all(&self.root).is_empty() {
            // The thread got the tool when it was created, and the provider refuses any other list.
            return;
        }
        let mut function = fields(serde_json::from_str(&definition.text).unwrap_or_default());
        if self.dialect == Dialect::Responses {
            // Unless told otherwise, this API makes every parameter required.
            function.shift_insert(0, "strict".to_owned(), false.into());
        }
        let tool = self.dialect.write_tool(function);
        edits.append(tools::tool_list_in_input(&self.root).as_ref().unwrap_or(&self.root), "tools", &[tool]);
    }

    /// The description of each function and of each of its parameters, for [`Edits::replace`].
    pub fn descriptions(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for function in tools::editable_functions(&self.root) {
            let Some(schema) = tools::schema_of(&function) else { continue };
            let mut found = Vec::from_iter(function.get("description"));
            find_descriptions(schema, 0, &mut found);
            for (node, (text, is_exact)) in found.into_iter().filter_map(|node| Some((node, node.text()?))) {
                let place = Place { string: is_exact.then(|| node.span()), ..Place::default() };
                blocks
                    .push(Block { place, ..Block::new(Part::Definition { tool: function.text("name").into() }, text) });
            }
        }
        blocks
    }

    /// Whether the provider may keep this prompt, so that a later request can go on from it without repeating it.
    pub fn may_be_kept_by_provider(&self) -> bool {
        self.root.has("thread") || (self.dialect == Dialect::Responses && self.root.parse("store") != Some(false))
    }

    /// Whether the client has told the provider to clear old results, or to compact or cut the conversation.
    pub fn may_drop_history(&self) -> bool {
        let edits = self.root.get("context_management").map_or("", Node::json);
        edits.contains("clear_tool_uses") || edits.contains("compact") || self.root.text("truncation") == "auto"
    }

    pub fn has_history_at_provider(&self) -> bool {
        self.root.has("previous_response_id") || continued_thread(&self.root).is_some()
    }
}

/// The request's Anthropic `thread`, if it brings only the new messages of a conversation that the provider holds.
pub(super) fn continued_thread<'a>(request: &Object<'a>) -> Option<Object<'a>> {
    request.object("thread").filter(|thread| thread.kind() == "continue")
}

/// Whether `tool_choice` is anything but `auto`.
pub(super) fn forces_tool_choice(request: &Object<'_>) -> bool {
    let is_free = |choice: Node<'_>| {
        choice.object().map_or_else(|| choice.json() == "\"auto\"", |choice| choice.kind() == "auto")
    };
    !request.get("tool_choice").is_none_or(is_free)
}

/// Whether the answer must be JSON. The texts of two rounds could not be joined into one JSON value.
fn forces_format(request: &Object<'_>) -> bool {
    let nested = ["text", "output_config"].map(|field| request.object(field)?.get("format"));
    let formats = ["response_format", "output_format"].map(|field| request.get(field)).into_iter().chain(nested);
    formats.flatten().filter_map(Node::object).any(|format| format.kind() != "text")
}

/// Finds the descriptions in a schema. It follows only the keywords that hold schemas, so a parameter named
/// `description`, or a default value, is never taken for one.
fn find_descriptions<'a>(schema: Node<'a>, depth: usize, found: &mut Vec<Node<'a>>) {
    let Some(schema) = schema.object() else { return };
    for (keyword, value) in schema.fields() {
        let inner: Vec<Node<'a>> = match keyword {
            "properties" | "$defs" | "definitions" => {
                value.object().iter().flat_map(Object::fields).map(|(_, inner)| inner).collect()
            }
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => value.items().unwrap_or_default(),
            "items" | "additionalProperties" => vec![value],
            _ => Vec::new(),
        };
        if keyword == "description" {
            found.push(value);
        } else if depth + 1 < MAX_SCHEMA_DEPTH {
            inner.into_iter().for_each(|inner| find_descriptions(inner, depth + 1, found));
        }
    }
}
