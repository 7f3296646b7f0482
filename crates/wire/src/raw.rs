//! Walks a JSON body without rebuilding it, so that every value knows its place in the bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::Error;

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

pub(crate) struct Object<'a> {
    pub(crate) node: Node<'a>,
    fields: Vec<(Cow<'a, str>, Node<'a>)>,
}

impl<'a> Node<'a> {
    pub(crate) fn json(self) -> &'a str {
        self.json
    }

    pub(crate) fn minified(self) -> String {
        minify(self.json).unwrap_or_else(|| self.json.to_owned())
    }

    pub(crate) fn span(self) -> Range<usize> {
        let start = self.json.as_ptr().addr() - self.body.as_ptr().addr();
        start..start + self.json.len()
    }

    pub(crate) fn object(self) -> Option<Object<'a>> {
        // A failed parse would quote the whole value in its error.
        self.json.starts_with('{').then(|| Object::read(self).ok())?
    }

    pub(crate) fn items(self) -> Option<Vec<Node<'a>>> {
        let items: Vec<&RawValue> = self.json.starts_with('[').then(|| self.parse())??;
        Some(items.into_iter().map(|item| self.child(item)).collect())
    }

    /// The string's text and whether that is exact. Clients that cut text in the middle of an
    /// emoji send half a surrogate pair, which a Rust string cannot hold.
    pub(crate) fn text(self) -> Option<(String, bool)> {
        if !self.json.starts_with('"') {
            return None;
        }
        let bytes = serde_json::Deserializer::from_str(self.json).deserialize_bytes(StringBytes).ok()?;
        Some(match String::from_utf8(bytes) {
            Ok(text) => (text, true),
            Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), false),
        })
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.json).ok()
    }

    fn child(self, value: &'a RawValue) -> Node<'a> {
        Node { body: self.body, json: value.get() }
    }
}

impl<'a> Object<'a> {
    pub(crate) fn root(body: &'a [u8]) -> Result<Object<'a>, Error> {
        let json = std::str::from_utf8(body).map_err(|error| Error::shape(format!("it is not UTF-8: {error}")))?;
        Ok(Object::read(Node { body, json })?)
    }

    fn read(node: Node<'a>) -> serde_json::Result<Object<'a>> {
        let mut deserializer = serde_json::Deserializer::from_str(node.json);
        let fields = deserializer.deserialize_map(Fields(node))?;
        deserializer.end()?;
        Ok(Object { node, fields })
    }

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

    /// The field's text, or an empty string.
    pub(crate) fn string(&self, name: &str) -> String {
        self.get(name).and_then(Node::text).map(|(text, _)| text).unwrap_or_default()
    }

    /// The objects listed in a field; none if the field is missing.
    pub(crate) fn objects(&self, name: &str) -> Result<Vec<Object<'a>>, Error> {
        let Some(list) = self.get(name) else { return Ok(Vec::new()) };
        let items = list.items().ok_or_else(|| Error::shape(format!("`{name}` is not a list")))?;
        let object = |(index, item): (usize, Node<'a>)| {
            item.object().ok_or_else(|| Error::shape(format!("`{name}[{index}]` is not an object")))
        };
        items.into_iter().enumerate().map(object).collect()
    }
}

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct Fields<'a>(Node<'a>);

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Vec<(Cow<'a, str>, Node<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = Vec::new();
        while let Some((Name(name), value)) = map.next_entry::<Name<'a>, &RawValue>()? {
            fields.push((name, self.0.child(value)));
        }
        Ok(fields)
    }
}

struct StringBytes;

impl Visitor<'_> for StringBytes {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}
