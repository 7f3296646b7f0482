//! What the three request readers have in common.

use std::ops::Range;

use serde_json::Value;

use crate::raw::{Node, Object};
use crate::request::Place;
use crate::{Block, Error, Part, Request, Settings};

/// Documents within documents that are nested deeper count as attachments, so that no body can overflow the stack.
const MAX_NESTING: usize = 8;

#[derive(Default)]
pub(super) struct Reader {
    nesting: usize,
    blocks: Vec<Block>,
    element: Option<Range<usize>>,
}

impl Reader {
    /// Says that the blocks to come belong to this message or definition.
    pub(super) fn enter(&mut self, element: &Object<'_>) {
        self.element = Some(element.node.span());
    }

    /// Reads a text that stands outside the list of messages.
    pub(super) fn top_level(&mut self, part: &Part, content: Option<Node<'_>>) {
        self.element = None;
        self.content(part, content);
    }

    /// Reads content given as a string or as a list of typed parts.
    pub(super) fn content(&mut self, part: &Part, content: Option<Node<'_>>) {
        let count = self.blocks.len();
        self.nesting += 1;
        match content.map(|content| (content, content.items())) {
            Some((_, Some(items))) => items.into_iter().for_each(|item| self.content_part(part, item)),
            Some((content, None)) => self.text(part.clone(), Some(content)),
            None => {}
        }
        self.nesting -= 1;
        // A result with no text still answers its call.
        if matches!(part, Part::Result { .. })
            && self.blocks[count..].iter().all(|block| block.part == Part::Attachment)
        {
            self.push(part.clone(), String::new(), None);
        }
    }

    pub(super) fn content_part(&mut self, part: &Part, item: Node<'_>) {
        let Some(object) = item.object() else { return self.text(part.clone(), Some(item)) };
        match object.string("type").as_str() {
            "text" | "input_text" | "output_text" => self.text(part.clone(), object.get("text")),
            "refusal" => self.text(part.clone(), object.get("refusal")),
            _ if self.nesting > MAX_NESTING => self.attachment(&object),
            "search_result" => self.content(part, object.get("content")),
            "document" => {
                match object.get("source").and_then(Node::object).map(|source| (source.string("type"), source)) {
                    Some((kind, source)) if kind == "text" => self.text(part.clone(), source.get("data")),
                    Some((kind, source)) if kind == "content" => self.content(part, source.get("content")),
                    _ => self.attachment(&object),
                }
            }
            _ => self.attachment(&object),
        }
    }

    /// Reads a string, or any other value as its JSON.
    pub(super) fn text(&mut self, part: Part, value: Option<Node<'_>>) {
        match value.map(|value| (value, value.text())) {
            Some((value, Some((text, exact)))) => self.push(part, text, exact.then(|| value.span())),
            Some((value, None)) => self.push(part, value.minified(), None),
            None => self.push(part, String::new(), None),
        }
    }

    pub(super) fn attachment(&mut self, object: &Object<'_>) {
        self.push(Part::Attachment, json_without_cache_hint(object), None);
    }

    /// Reads the definitions in `tools`; `schema_field` is the dialect's name for the parameters.
    pub(super) fn definitions(&mut self, tools: Vec<Object<'_>>, schema_field: &str) {
        for tool in tools {
            self.enter(&tool);
            let function = tool.get("function").and_then(Node::object);
            let function = function.as_ref().unwrap_or(&tool);
            let name = function.string("name");
            let is_function =
                matches!(tool.string("type").as_str(), "" | "function") || function.get(schema_field).is_some();
            let text = if is_function {
                let mut text = format!("{{\"name\":{}", Value::from(name.as_str()));
                if function.get("description").is_some() {
                    text += &format!(",\"description\":{}", Value::from(function.string("description")));
                }
                if let Some(schema) = function.get(schema_field) {
                    text += &format!(",\"parameters\":{}", normalised(schema));
                }
                text + "}"
            } else {
                json_without_cache_hint(&tool)
            };
            self.push(Part::Definition { tool: if name.is_empty() { tool.string("type") } else { name } }, text, None);
        }
    }

    pub(super) fn finish(self, root: &Object<'_>, max_tokens: Option<u64>, stop: Vec<String>) -> Request {
        let stream_options = root.get("stream_options").and_then(Node::object);
        let settings = Settings {
            model: root.string("model"),
            max_tokens,
            temperature: root.parse("temperature"),
            stop,
            seed: root.parse("seed"),
            stream: root.parse("stream").unwrap_or(false),
            stream_usage: stream_options.and_then(|options| options.parse("include_usage")).unwrap_or(false),
        };
        Request { blocks: self.blocks, settings }
    }

    pub(super) fn push(&mut self, part: Part, text: String, string: Option<Range<usize>>) {
        self.blocks.push(Block { part, text, place: Place { element: self.element.clone(), string } });
    }
}

/// The messages of a request, of which there must be at least one.
pub(super) fn messages<'a>(root: &Object<'a>, field: &str) -> Result<Vec<Object<'a>>, Error> {
    let messages = root.objects(field)?;
    if messages.is_empty() {
        return Err(Error::shape(format!("`{field}` is missing or empty")));
    }
    Ok(messages)
}

pub(super) fn speaker(message: &Object<'_>) -> Result<Part, Error> {
    match message.string("role").as_str() {
        "system" | "developer" => Ok(Part::System),
        "user" => Ok(Part::User),
        "assistant" => Ok(Part::Assistant),
        role => Err(Error::shape(format!("a message has the unknown role {role:?}"))),
    }
}

/// A value that the provider parses before the model reads it, so that its spacing and escapes
/// are no part of the prompt.
pub(super) fn normalised(value: Node<'_>) -> String {
    value.parse::<Value>().map_or_else(|| value.minified(), |value| value.to_string())
}

fn json_without_cache_hint(object: &Object<'_>) -> String {
    let fields = object.fields().filter(|(name, _)| *name != "cache_control");
    let fields: Vec<String> =
        fields.map(|(name, value)| format!("{}:{}", Value::from(name), normalised(value))).collect();
    format!("{{{}}}", fields.join(","))
}
