//! Walks a JSON body without rebuilding it, so that every value knows its place in the bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::Error;

/// The fields in which the dialects keep a conversation.
const CONVERSATION_FIELDS: [&str; 2] = ["messages", "input"];

/// Removes the whitespace between the tokens of a JSON text, keeping numbers and escapes as
/// written. Returns `None` for text that is not JSON.
pub fn minify(json: &str) -> Option<String> {
    serde_json::from_str::<&RawValue>(json).ok()?;
    let mut minified = String::with_capacity(json.len());
    let (mut in_string, mut escaped) = (false, false);
    for c in json.chars() {
        if in_string || !c.is_ascii_whitespace() {
            minified.push(c);
        }
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
    }
    Some(minified)
}

/// One value inside a body.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    body: &'a [u8],
    json: &'a str,
}

/// A JSON object inside a body. Its fields keep their order, and their values are not parsed yet.
#[derive(Clone)]
pub(crate) struct Object<'a> {
    pub(crate) node: Node<'a>,
    fields: Vec<(Cow<'a, str>, Node<'a>)>,
    /// The objects of the conversation in a request, with the start of their list. They are read in the same pass as the
    /// request itself, because each level that is read apart scans all of the text again.
    conversation: Option<(usize, Vec<Object<'a>>)>,
}

impl<'a> Node<'a> {
    pub(crate) fn json(self) -> &'a str {
        self.json
    }

    pub(crate) fn minified(self) -> String {
        minify(self.json).unwrap_or_else(|| self.json.to_owned())
    }

    /// The range of bytes that this value takes up in the body.
    pub(crate) fn span(self) -> Range<usize> {
        let start = self.json.as_ptr().addr() - self.body.as_ptr().addr();
        start..start + self.json.len()
    }

    pub(crate) fn object(self) -> Option<Object<'a>> {
        // The first byte is checked because a failed parse would copy the whole value into its error.
        if self.json.starts_with('{') { Object::read(self, &[]).ok() } else { None }
    }

    pub(crate) fn items(self) -> Option<Vec<Node<'a>>> {
        let items: Vec<&RawValue> = if self.json.starts_with('[') { self.parse()? } else { return None };
        Some(items.into_iter().map(|item| self.child(item)).collect())
    }

    /// Returns a string's text, and whether that text is exact. Clients that cut text in the middle of an
    /// emoji send half a surrogate pair, which a Rust string cannot hold.
    pub(crate) fn text(self) -> Option<(Cow<'a, str>, bool)> {
        let quoted = self.json.strip_prefix('"')?.strip_suffix('"')?;
        if !quoted.contains('\\') {
            return Some((quoted.into(), true));
        }
        let bytes = serde_json::Deserializer::from_str(self.json).deserialize_bytes(StringBytesVisitor).ok()?;
        Some(match String::from_utf8(bytes) {
            Ok(text) => (text.into(), true),
            Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned().into(), false),
        })
    }

    pub(crate) fn is_string(self) -> bool {
        self.json.starts_with('"')
    }

    pub(crate) fn is_empty_list(self) -> bool {
        self.json.strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.json).ok()
    }

    /// The part of this value from the first `opening` at or after `from` to the first `closing` at or after `last_end`.
    /// Both are places in the body, and only white space and separators may lie between each and its bracket.
    fn bracketed(self, from: usize, [opening, closing]: [char; 2], last_end: Option<usize>) -> Option<Node<'a>> {
        let find = |bracket: char, from: usize| Some(from + self.json.get(from..)?.find(bracket)?);
        let start = find(opening, from - self.span().start)?;
        let end = find(closing, last_end.map_or(start, |end| end - self.span().start))?;
        Some(Node { body: self.body, json: &self.json[start..=end] })
    }

    fn child(self, value: &'a RawValue) -> Node<'a> {
        Node { body: self.body, json: value.get() }
    }
}

impl<'a> Object<'a> {
    pub(crate) fn root(body: &'a [u8]) -> Result<Object<'a>, Error> {
        let json = std::str::from_utf8(body).map_err(|error| Error::shape(format!("it is not UTF-8: {error}")))?;
        let node = Node { body, json };
        // The conversation may be a text, or malformed. Then it is left for its reader to say so.
        Ok(Object::read(node, &CONVERSATION_FIELDS).or_else(|_| Object::read(node, &[]))?)
    }

    fn read(node: Node<'a>, conversation_fields: &'static [&'static str]) -> serde_json::Result<Object<'a>> {
        let mut deserializer = serde_json::Deserializer::from_str(node.json);
        let object = deserializer.deserialize_map(FieldsVisitor { parent: node, conversation_fields })?;
        deserializer.end()?;
        Ok(object)
    }

    /// Whether this object is the whole body.
    pub(crate) fn is_root(&self) -> bool {
        self.node.json.len() == self.node.body.len()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, Node<'a>)> {
        self.fields.iter().map(|(name, value)| (&**name, *value))
    }

    /// The field's value, `null` included. Of repeated names the last counts, as in most parsers.
    pub(crate) fn field(&self, name: &str) -> Option<Node<'a>> {
        self.fields.iter().rev().find(|(key, _)| key == name).map(|(_, value)| *value)
    }

    /// The field's value, unless it is missing or `null`.
    pub(crate) fn get(&self, name: &str) -> Option<Node<'a>> {
        self.field(name).filter(|value| value.json != "null")
    }

    pub(crate) fn parse<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The field's text, or an empty string. It is borrowed from the body unless it has escapes.
    pub(crate) fn text(&self, name: &str) -> Cow<'a, str> {
        self.get(name).and_then(Node::text).map(|(text, _)| text).unwrap_or_default()
    }

    /// The text of the `type` field, by which every API tells its objects apart.
    pub(crate) fn kind(&self) -> Cow<'a, str> {
        self.text("type")
    }

    pub(crate) fn object(&self, name: &str) -> Option<Object<'a>> {
        self.get(name)?.object()
    }

    /// The objects listed in a field. There are none if the field is missing or is not a list of objects.
    pub(crate) fn objects(&self, name: &str) -> Vec<Object<'a>> {
        self.try_objects(name).unwrap_or_default()
    }

    /// The objects listed in a field. There are none if the field is missing, and any other value is an error.
    pub(crate) fn try_objects(&self, name: &str) -> Result<Vec<Object<'a>>, Error> {
        let Some(list) = self.get(name) else { return Ok(Vec::new()) };
        if let Some((_, objects)) = self.conversation.as_ref().filter(|(start, _)| *start == list.span().start) {
            return Ok(objects.clone());
        }
        let items = list.items().ok_or_else(|| Error::shape(format!("`{name}` is not a list")))?;
        let object = |(index, item): (usize, Node<'a>)| {
            item.object().ok_or_else(|| Error::shape(format!("`{name}[{index}]` is not an object")))
        };
        items.into_iter().enumerate().map(object).collect()
    }
}

/// The name of a field. The wrapper lets serde borrow it from the body, which it does not do for a bare `Cow`.
#[derive(serde::Deserialize)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads an object within `parent`. The object that it gives has the parent's node.
#[derive(Clone, Copy)]
struct FieldsVisitor<'a> {
    parent: Node<'a>,
    conversation_fields: &'static [&'static str],
}

impl<'a> DeserializeSeed<'a> for FieldsVisitor<'a> {
    type Value = Object<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Object<'a>, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for FieldsVisitor<'a> {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Object<'a>, M::Error> {
        let mut object = Object { node: self.parent, fields: Vec::new(), conversation: None };
        while let Some(FieldName(name)) = map.next_key()? {
            let value = match name {
                Cow::Borrowed(key) if self.conversation_fields.contains(&key) => {
                    let from = Node { json: key, ..self.parent }.span().end;
                    let (list, objects) = map.next_value_seed(ObjectsVisitor { parent: self.parent, from })?;
                    object.conversation = Some((list.span().start, objects));
                    list
                }
                _ => self.parent.child(map.next_value()?),
            };
            object.fields.push((name, value));
        }
        Ok(object)
    }
}

/// Reads a list of objects that starts after the place `from`, and gives it with its objects.
struct ObjectsVisitor<'a> {
    parent: Node<'a>,
    from: usize,
}

impl<'a> DeserializeSeed<'a> for ObjectsVisitor<'a> {
    type Value = (Node<'a>, Vec<Object<'a>>);

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'a> Visitor<'a> for ObjectsVisitor<'a> {
    type Value = (Node<'a>, Vec<Object<'a>>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut list: S) -> Result<Self::Value, S::Error> {
        let (mut objects, mut last_end, unclosed) = (Vec::new(), None, || de::Error::custom("a bracket is missing"));
        while let Some(object) =
            list.next_element_seed(FieldsVisitor { parent: self.parent, conversation_fields: &[] })?
        {
            let end_of_fields = object.fields.last().map(|(_, value)| value.span().end);
            let node =
                self.parent.bracketed(last_end.unwrap_or(self.from), ['{', '}'], end_of_fields).ok_or_else(unclosed)?;
            last_end = Some(node.span().end);
            objects.push(Object { node, ..object });
        }
        Ok((self.parent.bracketed(self.from, ['[', ']'], last_end).ok_or_else(unclosed)?, objects))
    }
}

/// Reads a JSON string as bytes, because serde_json accepts half a surrogate pair only then.
struct StringBytesVisitor;

impl Visitor<'_> for StringBytesVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}
