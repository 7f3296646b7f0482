//! JSON as it was written: key order, repeated keys, escapes and number spellings all survive.

use serde_json::value::RawValue;

use crate::table;

/// Deeper text is left alone, so that nothing here can overflow the stack.
const MAX_DEPTH: usize = 100;

/// Strings and keys are held without their quotes, with escapes as written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Json<'a> {
    /// A number, `true`, `false` or `null`.
    Literal(&'a str),
    String(&'a str),
    Array(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    WithTables,
}

/// Writes a list in its own way and returns `true`, or declines.
pub(crate) type ListWriter<'w> = dyn Fn(&[Json<'_>], &mut String) -> bool + 'w;

pub(crate) fn parse(text: &str, syntax: Syntax) -> Option<Json<'_>> {
    let is_json = |text: &str| serde_json::from_str::<&RawValue>(text).is_ok();
    if syntax == Syntax::Json && !is_json(text) {
        return None;
    }
    let mut parser = Parser { rest: text, depth: 0 };
    let json = parser.value()?;
    parser.skip_space();
    // The parser below finds the structure; serde_json judges the spelling.
    (parser.rest.is_empty() && (syntax == Syntax::Json || is_json(&json.minified()))).then_some(json)
}

impl Json<'_> {
    pub(crate) fn minified(&self) -> String {
        let mut out = String::new();
        self.write_minified(&mut out);
        out
    }

    pub(crate) fn write_minified(&self, out: &mut String) {
        self.write(out, &|_, _| false);
    }

    pub(crate) fn write(&self, out: &mut String, write_list: &ListWriter<'_>) {
        match self {
            Json::Literal(literal) => out.push_str(literal),
            Json::String(text) => out.extend(["\"", text, "\""]),
            Json::Array(items) if write_list(items, out) => {}
            Json::Array(items) => {
                out.push('[');
                join(items, out, |item, out| item.write(out, write_list));
                out.push(']');
            }
            Json::Object(fields) => {
                out.push('{');
                join(fields, out, |(key, value), out| {
                    out.extend(["\"", key, "\":"]);
                    value.write(out, write_list);
                });
                out.push('}');
            }
        }
    }
}

pub(crate) fn join<T>(items: &[T], out: &mut String, write: impl Fn(&T, &mut String)) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
}

pub(crate) struct Parser<'a> {
    pub(crate) rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub(crate) fn value(&mut self) -> Option<Json<'a>> {
        self.skip_space();
        self.depth += 1;
        let value = if self.depth > MAX_DEPTH {
            None
        } else if self.eat("{") {
            self.list("}", Self::field).map(Json::Object)
        } else if self.eat("[") {
            if table::starts_at(self.rest) { table::read(self) } else { self.list("]", Self::value).map(Json::Array) }
        } else if self.rest.starts_with('"') {
            self.string().map(Json::String)
        } else {
            Some(self.until(&[',', ']', '}', ' ', '\n', '\r', '\t']))
                .filter(|literal| !literal.is_empty())
                .map(Json::Literal)
        };
        self.depth -= 1;
        value
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub(crate) fn until(&mut self, stops: &[char]) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(stops).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub(crate) fn string(&mut self) -> Option<&'a str> {
        let content = self.rest.strip_prefix('"')?;
        let mut escaped = false;
        let end = content.bytes().position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        })?;
        self.rest = &content[end + 1..];
        Some(&content[..end])
    }

    fn field(&mut self) -> Option<(&'a str, Json<'a>)> {
        self.skip_space();
        let key = self.string()?;
        self.skip_space();
        self.eat(":").then_some(())?;
        Some((key, self.value()?))
    }

    fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        loop {
            self.skip_space();
            if self.eat(close) {
                return Some(items);
            }
            (items.is_empty() || self.eat(",")).then_some(())?;
            items.push(item(self)?);
        }
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\n', '\r', '\t']);
    }
}
