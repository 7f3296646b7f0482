//! A strict parser of JSON that borrows from its text, and can read tables too.

use super::tree::{Json, Style, escaped};
use super::{EMBEDDED, read};

/// Deeper JSON is taken for text, so that nothing here can overflow the stack.
const MAX_DEPTH: usize = 48;
/// JSON in a string in a string may each be that deep, and a lookup adds levels of its own.
const MAX_DEPTH_WITH_TABLES: usize = 8 * MAX_DEPTH;

pub(crate) struct Parser<'a> {
    pub(crate) rest: &'a str,
    reads_tables: bool,
    depth: usize,
    /// The bytes that tables may still add; `None` once they have asked for more.
    pub(super) allowance: Option<usize>,
}

impl<'a> Parser<'a> {
    pub(crate) fn json(text: &'a str) -> Parser<'a> {
        Parser { rest: text, reads_tables: false, depth: 0, allowance: Some(crate::MAX_BYTES) }
    }

    pub(crate) fn with_tables(text: &'a str) -> Parser<'a> {
        Parser { reads_tables: true, ..Parser::json(text) }
    }

    /// The value that is all of the text.
    pub(crate) fn whole(&mut self) -> Option<Json<'a>> {
        let json = self.value()?;
        self.skip_space();
        self.rest.is_empty().then_some(json)
    }

    pub(crate) fn value(&mut self) -> Option<Json<'a>> {
        self.skip_space();
        self.depth += 1;
        let value = match *self.rest.as_bytes().first()? {
            _ if self.depth > if self.reads_tables { MAX_DEPTH_WITH_TABLES } else { MAX_DEPTH } => None,
            b'"' => self.string().map(|text| Json::String(text.into())),
            b'[' | b'{' if self.reads_tables && read::is_heading(&self.rest[1..]) => read::table(self),
            b'[' => self.list(b']', Self::value).map(Json::Array),
            b'{' => self.list(b'}', Self::field).map(Json::Object),
            b'j' if self.reads_tables && self.eat(EMBEDDED) => {
                let text = self.styled().map(|(style, json)| escaped(&json.written(style)))?;
                self.spend(text.len()).map(|()| Json::String(text.into()))
            }
            _ => Some(self.until(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(&byte)))
                .filter(|word| is_literal(word))
                .map(Json::Literal),
        };
        self.depth -= 1;
        value
    }

    /// What follows an opening such as `json(`: a style, a bracket and a value.
    pub(crate) fn styled(&mut self) -> Option<(Style, Json<'a>)> {
        let style = Style::named(self.until(|byte| byte == b')'))?;
        self.expect(")")?;
        Some((style, self.value()?))
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        self.expect(token).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Option<()> {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest)
    }

    /// `stops` must say the same of every byte past ASCII.
    pub(super) fn until(&mut self, stops: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.bytes().position(stops).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Option<()> {
        self.allowance = self.allowance?.checked_sub(bytes);
        self.allowance.map(drop)
    }

    pub(super) fn string(&mut self) -> Option<&'a str> {
        let content = self.rest.strip_prefix('"')?;
        let (bytes, mut at) = (content.as_bytes(), 0);
        loop {
            at += bytes.get(at..)?.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')?;
            at += match bytes[at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
        self.rest = &content[at + 1..];
        Some(&content[..at])
    }

    fn field(&mut self) -> Option<(&'a str, Json<'a>)> {
        self.skip_space();
        let key = self.string()?;
        self.skip_space();
        self.expect(":")?;
        Some((key, self.value()?))
    }

    fn list<T>(&mut self, close: u8, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.rest = &self.rest[1..];
        let mut items = Vec::new();
        loop {
            self.skip_space();
            if *self.rest.as_bytes().first()? == close {
                self.rest = &self.rest[1..];
                return Some(items);
            }
            if items.is_empty() {
                items.reserve(8)
            } else {
                self.expect(",")?
            }
            items.push(item(self)?);
        }
    }

    fn skip_space(&mut self) {
        self.until(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
    }
}

/// A number by JSON's grammar, `true`, `false` or `null`.
pub(super) fn is_literal(word: &str) -> bool {
    fn after_digits(text: &str) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_ascii_digit())).filter(|rest| rest.len() < text.len())
    }
    let is_number = || {
        let unsigned = word.strip_prefix('-').unwrap_or(word);
        let rest = unsigned.strip_prefix('0').or_else(|| after_digits(unsigned))?;
        let rest = rest.strip_prefix('.').map_or(Some(rest), after_digits)?;
        let exponent =
            rest.strip_prefix(['e', 'E']).map(|exponent| exponent.strip_prefix(['+', '-']).unwrap_or(exponent));
        exponent.map_or(Some(rest), after_digits).map(str::is_empty)
    };
    matches!(word, "true" | "false" | "null") || is_number() == Some(true)
}
