//! Turns the messages and tools of a request into blocks, in the ways that all dialects share.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::dialect::cache_marks::mark_of;
use crate::dialect::unshown::{FieldOwner, UnshownFields};
use crate::raw::{Node, Object};
use crate::request::Place;
use crate::{Block, Error, Part, Request, Settings};

/// Documents within documents that are nested deeper count as attachments, so that no body can overflow the stack.
const MAX_NESTING: usize = 8;

/// Collects the blocks of one request while a codec walks its body.
#[derive(Default)]
pub(super) struct RequestReader {
    /// The number of contents and namespaces that enclose the value being read.
    nesting: usize,
    blocks: Vec<Block>,
    /// The bytes of the message or definition being read.
    element: Option<Range<usize>>,
    /// The ids of the calls that a program made. Their results go back to that program, and not to the model.
    program_calls: HashSet<String>,
    /// The definitions that enter the prompt only once a search has found them.
    deferred: Vec<Block>,
    /// The parts that become no text for the model. They are collected only if the caller asked for them.
    pub(super) unshown: Option<UnshownFields>,
}

impl RequestReader {
    pub(super) fn collecting_unshown(unshown: UnshownFields) -> RequestReader {
        RequestReader { unshown: Some(unshown), ..RequestReader::default() }
    }

    /// Records that the blocks to come belong to this message or definition.
    pub(super) fn enter(&mut self, element: &Object<'_>) {
        self.element = Some(element.node.span());
    }

    /// Notes as unshown every field of an object other than those that the caller has `read`. The fields belong to the
    /// tool or the call that `owner` names, and otherwise to the request.
    pub(super) fn note_other_fields(&mut self, object: &Object<'_>, owner: Option<&Part>, read: &[&str]) {
        if let Some(unshown) = &mut self.unshown {
            unshown.add_fields(object, owner.map_or(FieldOwner::Request, FieldOwner::of), read);
        }
    }

    /// Notes a whole value as unshown. The name is formatted only if the caller asked for the unshown parts.
    fn note_unshown(&mut self, name: fmt::Arguments<'_>, json: &str) {
        if let Some(unshown) = &mut self.unshown {
            unshown.add(FieldOwner::Request, &name.to_string(), json);
        }
    }

    /// Reads a parameter. A value of another type gives the model no setting, and so is unshown.
    pub(super) fn setting<T: DeserializeOwned>(&mut self, root: &Object<'_>, name: &str) -> Option<T> {
        let value = root.get(name)?;
        let setting = value.parse();
        if setting.is_none() {
            self.note_unshown(format_args!("a malformed `{name}`"), value.json());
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
        if let Some(items) = content.and_then(Node::items) {
            for item in items {
                match item.object() {
                    Some(object) => self.content_part(part, &object),
                    None => self.text(part.clone(), Some(item)),
                }
            }
        } else if content.is_some() {
            self.text(part.clone(), content);
        }
        self.nesting -= 1;
        // A result with no text still answers its call.
        if matches!(part, Part::Result { .. }) && self.blocks[count..].iter().all(|block| block.part != *part) {
            self.push(part.clone(), String::new(), None);
        }
    }

    /// Reads one typed part of a content list. A part that holds no text is an attachment.
    pub(super) fn content_part(&mut self, part: &Part, object: &Object<'_>) {
        let (kind, may_nest) = (object.kind(), self.nesting <= MAX_NESTING);
        let source = if kind == "document" && may_nest { object.object("source") } else { None };
        let (field, value, is_nested) = match (&*kind, source) {
            ("text" | "input_text" | "output_text", _) => ("text", object.get("text"), false),
            ("refusal", _) => ("refusal", object.get("refusal"), false),
            ("search_result", _) if may_nest => ("content", object.get("content"), true),
            (_, Some(source)) if source.kind() == "text" => ("source", source.get("data"), false),
            (_, Some(source)) if source.kind() == "content" => ("source", source.get("content"), true),
            _ => {
                self.attachment(object);
                self.take_cache_mark(object);
                return self.load_deferred(object);
            }
        };
        if is_nested {
            self.content(part, value)
        } else {
            self.text(part.clone(), value)
        }
        self.note_other_fields(object, Some(part), &["type", field]);
        self.take_cache_mark(object);
    }

    /// Gives an object's mark, if it has one, to the last block that was read.
    pub(super) fn take_cache_mark(&mut self, object: &Object<'_>) {
        if let Some((mark, last)) = mark_of(object).zip(self.blocks.last_mut()) {
            last.cache_mark = Some(mark);
        }
    }

    /// Reads a string, or any other value as its JSON.
    pub(super) fn text(&mut self, part: Part, value: Option<Node<'_>>) {
        match value.and_then(Node::text) {
            Some((text, true)) => self.push(part, text.into_owned(), value.map(Node::span)),
            Some((inexact, false)) => self.push(part, inexact.into_owned(), None),
            None => self.push(part, value.map(Node::minified).unwrap_or_default(), None),
        }
    }

    /// Reads a part or an item that our model cannot be shown as text.
    pub(super) fn attachment(&mut self, object: &Object<'_>) {
        let json = json_without_cache_hint(object);
        self.note_unshown(format_args!("the `{}` part", object.kind()), &json);
        self.push(Part::Attachment, json, None);
    }

    /// Whether a call, or the result of the call with this id, belongs to a program that the model wrote.
    pub(super) fn belongs_to_program(&mut self, item: &Object<'_>, id: &str) -> bool {
        if item.object("caller").is_some_and(|caller| caller.kind() != "direct") {
            self.program_calls.insert(id.to_owned());
        }
        self.program_calls.contains(id)
    }

    /// Reads the definitions in `tools`; `schema_field` is the dialect's name for the parameters.
    pub(super) fn definitions(&mut self, tools: Vec<Object<'_>>, schema_field: &str, loading: ToolLoading) {
        for tool in tools {
            self.enter(&tool);
            if tool.kind() == "namespace" && self.nesting < MAX_NESTING {
                self.namespace(&tool, schema_field, loading);
                continue;
            }
            let definition = self.definition(&tool, schema_field);
            if loading == ToolLoading::MayBeDeferred && tool.parse("defer_loading") == Some(true) {
                self.note_unshown(format_args!("a deferred tool"), &definition.text);
                self.deferred.push(definition);
            } else {
                self.blocks.push(definition);
            }
        }
    }

    fn namespace(&mut self, namespace: &Object<'_>, schema_field: &str, loading: ToolLoading) {
        if let Some(description) = namespace.get("description") {
            self.text(Part::System, Some(description));
        }
        self.note_other_fields(namespace, None, &["type", "description", "tools"]);
        self.nesting += 1;
        self.definitions(namespace.objects("tools"), schema_field, loading);
        self.nesting -= 1;
    }

    fn definition(&mut self, tool: &Object<'_>, schema_field: &str) -> Block {
        let nested = tool.object("function");
        let function = nested.as_ref().unwrap_or(tool);
        let (kind, name) = (tool.kind(), function.text("name"));
        let is_function = matches!(&*kind, "" | "function") || function.has(schema_field);
        let part = Part::Definition { tool: if name.is_empty() { &kind } else { &name }.to_string() };
        let text = if is_function { function_json(function, schema_field) } else { json_without_cache_hint(tool) };
        if is_function || kind == "custom" {
            self.note_other_fields(function, Some(&part), &["type", "name", "description", schema_field]);
            if nested.is_some() {
                self.note_other_fields(tool, Some(&part), &["type", "function"]);
            }
        } else {
            // The provider runs such a tool, or has a prompt of its own for it. Our model can do neither.
            self.note_unshown(format_args!("the `{kind}` tool"), &text);
        }
        Block { part, text, cache_mark: mark_of(tool), place: self.place() }
    }

    /// Puts the definition of each deferred tool that this part refers to into the prompt, at this place.
    fn load_deferred(&mut self, part: &Object<'_>) {
        if self.deferred.is_empty() {
            return;
        }
        let found = part.object("content").map(|content| content.objects("tool_references")).unwrap_or_default();
        let added = part.object("tool").map(|tool| tool.text("name"));
        for name in found.iter().chain([part]).map(|reference| reference.text("tool_name")).chain(added) {
            if let Some(at) = self.deferred.iter().position(|block| block.part.tool() == Some(&name)) {
                let definition = self.deferred.remove(at);
                self.blocks.push(Block::new(definition.part, definition.text));
            }
        }
    }

    pub(super) fn finish(&mut self, root: &Object<'_>, max_tokens: Option<u64>, stop: Vec<String>) -> Request {
        // A mark on the request itself stands for one on its last block.
        self.take_cache_mark(root);
        let stream_options = root.object("stream_options");
        let settings = Settings {
            model: root.text("model").into(),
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
        self.blocks.push(Block { part, text, cache_mark: None, place: Place { string, ..self.place() } });
    }

    /// Reads a call whose arguments are an object.
    pub(super) fn call_with_object(&mut self, call: Part, arguments: Option<Node<'_>>) {
        let place = Place { arguments: arguments.map(Node::span), ..self.place() };
        self.blocks.push(Block { place, ..Block::new(call, arguments.map(normalised_json).unwrap_or_default()) });
    }

    fn place(&self) -> Place {
        Place { element: self.element.clone(), ..Place::default() }
    }
}

/// Whether `defer_loading` keeps a definition out of the prompt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ToolLoading {
    MayBeDeferred,
    /// A search has returned the definition, so it is in the prompt.
    Found,
}

/// The messages of a request, of which there must be at least one.
pub(super) fn messages<'a>(root: &Object<'a>, field: &str) -> Result<Vec<Object<'a>>, Error> {
    let messages = root.try_objects(field)?;
    if messages.is_empty() {
        return Err(Error::shape(format!("`{field}` is missing or empty")));
    }
    Ok(messages)
}

pub(super) fn role_of(message: &Object<'_>) -> Result<Part, Error> {
    match &*message.text("role") {
        "system" | "developer" => Ok(Part::System),
        "user" => Ok(Part::User),
        "assistant" => Ok(Part::Assistant),
        role => Err(Error::shape(format!("a message has the unknown role {role:?}"))),
    }
}

/// Writes a value in one standard form. The provider parses it before the model reads it, so its spacing and escapes
/// are no part of the prompt.
pub(super) fn normalised_json(value: Node<'_>) -> String {
    value.parse::<Value>().map_or_else(|| value.minified(), |value| value.to_string())
}

/// Writes a function's definition in the one form that all dialects share.
fn function_json(function: &Object<'_>, schema_field: &str) -> String {
    let mut json = format!("{{\"name\":{}", Value::from(function.text("name")));
    if function.has("description") {
        json += &format!(",\"description\":{}", Value::from(function.text("description")));
    }
    if let Some(schema) = function.get(schema_field) {
        json += &format!(",\"parameters\":{}", normalised_json(schema));
    }
    json + "}"
}

fn json_without_cache_hint(object: &Object<'_>) -> String {
    let fields = object.fields().filter(|(name, _)| *name != "cache_control");
    let fields: Vec<String> =
        fields.map(|(name, value)| format!("{}:{}", Value::from(name), normalised_json(value))).collect();
    format!("{{{}}}", fields.join(","))
}
