//! What the three request readers have in common.

use std::collections::HashSet;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::unshown::{Holder, Unshown};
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
    /// The ids of the calls that a program made. Their results go back to that program, and not to the model.
    program_calls: HashSet<String>,
    /// The definitions that enter the prompt only once a search has found them.
    deferred: Vec<Block>,
    /// Gathers all that becomes no text for the model, if the caller asked for that.
    pub(super) unshown: Option<Unshown>,
}

impl Reader {
    pub(super) fn noting_in(unshown: Unshown) -> Reader {
        Reader { unshown: Some(unshown), ..Reader::default() }
    }

    /// Says that the blocks to come belong to this message or definition.
    pub(super) fn enter(&mut self, element: &Object<'_>) {
        self.element = Some(element.node.span());
    }

    /// Notes every field of an object other than those that the caller has `read`.
    pub(super) fn other_fields(&mut self, object: &Object<'_>, holder: Holder, read: &[&str]) {
        if let Some(unshown) = &mut self.unshown {
            unshown.add_fields(object, holder, read);
        }
    }

    /// Reads a parameter. One of another type is no setting that the model is given, and so is unshown.
    pub(super) fn setting<T: DeserializeOwned>(&mut self, root: &Object<'_>, name: &str) -> Option<T> {
        let (value, setting) = (root.get(name)?, root.parse(name));
        if let Some(unshown) = self.unshown.as_mut().filter(|_| setting.is_none()) {
            unshown.add(Holder::Request, format!("a malformed `{name}`"), value.json());
        }
        setting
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
        if matches!(part, Part::Result { .. }) && self.blocks[count..].iter().all(|block| block.part != *part) {
            self.push(part.clone(), String::new(), None);
        }
    }

    pub(super) fn content_part(&mut self, part: &Part, item: Node<'_>) {
        let Some(object) = item.object() else { return self.text(part.clone(), Some(item)) };
        let source = object.get("source").and_then(Node::object);
        let source_type = source.as_ref().map(|source| source.string("type")).unwrap_or_default();
        let (holding, field) = match (object.string("type").as_str(), source_type.as_str()) {
            ("text" | "input_text" | "output_text", _) => (Some(&object), "text"),
            ("refusal", _) => (Some(&object), "refusal"),
            _ if self.nesting > MAX_NESTING => (None, ""),
            ("search_result", _) => (Some(&object), "content"),
            ("document", "text") => (source.as_ref(), "data"),
            ("document", "content") => (source.as_ref(), "content"),
            _ => (None, ""),
        };
        let Some(holding) = holding else {
            self.attachment(&object);
            return self.load_deferred(&object);
        };
        match field {
            "content" => self.content(part, holding.get(field)),
            _ => self.text(part.clone(), holding.get(field)),
        }
        let field_in_part = if std::ptr::eq(holding, &object) { field } else { "source" };
        self.other_fields(&object, Holder::of(part), &["type", field_in_part]);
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
        let json = json_without_cache_hint(object);
        if let Some(unshown) = &mut self.unshown {
            unshown.add(Holder::Request, format!("the `{}` part", object.string("type")), &json);
        }
        self.push(Part::Attachment, json, None);
    }

    /// Whether a call, or the result of the call with this id, belongs to a program that the model wrote.
    pub(super) fn is_for_program(&mut self, item: &Object<'_>, id: &str) -> bool {
        if item.get("caller").and_then(Node::object).is_some_and(|caller| caller.string("type") != "direct") {
            self.program_calls.insert(id.to_owned());
        }
        self.program_calls.contains(id)
    }

    /// Reads the definitions in `tools`; `schema_field` is the dialect's name for the parameters.
    pub(super) fn definitions(&mut self, tools: Vec<Object<'_>>, schema_field: &str, loading: Loading) {
        for tool in tools {
            self.enter(&tool);
            if tool.string("type") == "namespace" && self.nesting < MAX_NESTING {
                self.namespace(&tool, schema_field, loading);
                continue;
            }
            let definition = self.definition(&tool, schema_field);
            if loading == Loading::MayBeDeferred && tool.parse("defer_loading") == Some(true) {
                if let Some(unshown) = &mut self.unshown {
                    unshown.add(Holder::Request, "a deferred tool".to_owned(), &definition.text);
                }
                self.deferred.push(definition);
            } else {
                self.add(definition);
            }
        }
    }

    fn namespace(&mut self, namespace: &Object<'_>, schema_field: &str, loading: Loading) {
        if let Some(description) = namespace.get("description") {
            self.text(Part::System, Some(description));
        }
        self.other_fields(namespace, Holder::Request, &["type", "description", "tools"]);
        self.nesting += 1;
        self.definitions(namespace.objects("tools").unwrap_or_default(), schema_field, loading);
        self.nesting -= 1;
    }

    fn definition(&mut self, tool: &Object<'_>, schema_field: &str) -> Block {
        let nested = tool.get("function").and_then(Node::object);
        let function = nested.as_ref().unwrap_or(tool);
        let (kind, name) = (tool.string("type"), function.string("name"));
        let is_function = matches!(kind.as_str(), "" | "function") || function.get(schema_field).is_some();
        let part = Part::Definition { tool: if name.is_empty() { kind.clone() } else { name.clone() } };
        let mut text = format!("{{\"name\":{}", Value::from(name));
        if is_function {
            if function.get("description").is_some() {
                text += &format!(",\"description\":{}", Value::from(function.string("description")));
            }
            if let Some(schema) = function.get(schema_field) {
                text += &format!(",\"parameters\":{}", normalised(schema));
            }
            text += "}";
        } else {
            text = json_without_cache_hint(tool);
        }
        if is_function || kind == "custom" {
            self.other_fields(function, Holder::of(&part), &["type", "name", "description", schema_field]);
            if nested.is_some() {
                self.other_fields(tool, Holder::of(&part), &["type", "function"]);
            }
        } else if let Some(unshown) = &mut self.unshown {
            // The provider runs such a tool, or has a prompt of its own for it. Our model can do neither.
            unshown.add(Holder::Request, format!("the `{kind}` tool"), &text);
        }
        Block { part, text, place: Place { element: self.element.clone(), string: None } }
    }

    /// A reference to a deferred tool puts its definition into the prompt at that place.
    fn load_deferred(&mut self, part: &Object<'_>) {
        if self.deferred.is_empty() {
            return;
        }
        let found = part.get("content").and_then(Node::object).and_then(|found| found.objects("tool_references").ok());
        let added = part.get("tool").and_then(Node::object).map(|tool| tool.string("name"));
        let names = found.iter().flatten().chain([part]).map(|reference| reference.string("tool_name"));
        for name in names.chain(added).collect::<Vec<_>>() {
            if let Some(at) = self.deferred.iter().position(|block| block.part.tool() == Some(&name)) {
                let definition = self.deferred.remove(at);
                self.add(Block::new(definition.part, definition.text));
            }
        }
    }

    pub(super) fn finish(&mut self, root: &Object<'_>, max_tokens: Option<u64>, stop: Vec<String>) -> Request {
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
        Request { blocks: std::mem::take(&mut self.blocks), settings }
    }

    pub(super) fn push(&mut self, part: Part, text: String, string: Option<Range<usize>>) {
        self.add(Block { part, text, place: Place { element: self.element.clone(), string } });
    }

    fn add(&mut self, block: Block) {
        if let Some(unshown) = &mut self.unshown {
            unshown.note_holder(&block.part);
        }
        self.blocks.push(block);
    }
}

/// Whether `defer_loading` keeps a definition out of the prompt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loading {
    MayBeDeferred,
    /// A search has returned it.
    Found,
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
