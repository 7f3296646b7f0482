//! Parses JSON strictly, borrowing from its text.

use super::syntax::{EMBEDDED, is_heading};
use super::tree::{Json, Style, escaped};
use crate::compressed::MAX_EXPANDED_BYTES;
use crate::words::strip_number;

/// Deeper JSON is taken for text, so that nothing here can overflow the stack.
const MAX_DEPTH: usize = 48;
/// JSON in a string in a string may each be that deep, and a lookup adds levels of its own.
const MAX_DEPTH_WITH_TABLES: usize = 8 * MAX_DEPTH;

/// Parses a text that is one JSON value and nothing else.
pub(super) fn json(text: &str) -> Option<Json<'_>> {
    Parser::json(text).whole_text()
}

pub(crate) struct Parser<'a> {
    pub(crate) rest: &'a str,
    /// The function that reads a table. Without one, the parser accepts only JSON.
    pub(super) read_table: Option<fn(&mut Parser<'a>) -> Option<Json<'a>>>,
    depth: usize,
    /// The length of the latest list or object at each of the first few depths. The next one there is likely to be as long.
    latest_lengths: [u8; 8],
    /// The number of bytes that tables may still expand to. It is `None` once they have asked for more.
    pub(super) expansion_budget: Option<usize>,
}

impl<'a> Parser<'a> {
    pub(crate) fn json(text: &'a str) -> Parser<'a> {
        Parser {
            rest: text,
            read_table: None,
            depth: 0,
            latest_lengths: [0; 8],
            expansion_budget: Some(MAX_EXPANDED_BYTES),
        }
    }

    /// Reads a value that is all of the remaining text.
    pub(crate) fn whole_text(&mut self) -> Option<Json<'a>> {
        let json = self.value()?;
        self.skip_space();
        self.rest.is_empty().then_some(json)
    }

    pub(crate) fn value(&mut self) -> Option<Json<'a>> {
        self.skip_space();
        self.depth += 1;
        let reads_tables = self.read_table.is_some();
        let max_depth = if reads_tables { MAX_DEPTH_WITH_TABLES } else { MAX_DEPTH };
        let value = match *self.rest.as_bytes().first()? {
            _ if self.depth > max_depth => None,
            b'"' => self.string().map(|text| Json::String(text.into())),
            b'[' | b'{' if reads_tables && is_heading(&self.rest[1..]) => self.read_table?(self),
            b'[' => self.list(b']', Self::value).map(Json::Array),
            b'{' => self.list(b'}', Self::field).map(Json::Object),
            b'j' if reads_tables && self.eat(EMBEDDED) => {
                let text = self.styled_value().map(|(style, json)| escaped(&json.to_text(style)))?;
                self.spend_budget(text.len()).map(|()| Json::String(text.into()))
            }
            _ => {
                let word = self.take_until(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(&byte));
                is_literal(word).then_some(Json::Literal(word))
            }
        };
        self.depth -= 1;
        value
    }

    /// Reads what follows an opening such as `json(`: a style, a bracket and a value.
    pub(crate) fn styled_value(&mut self) -> Option<(Style, Json<'a>)> {
        let style = Style::from_name(self.take_until(|byte| byte == b')'))?;
        self.expect(")")?;
        Some((style, self.value()?))
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        self.expect(token).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Option<()> {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest)
    }

    /// Takes the text up to the first byte that `stops` accepts. `stops` must treat all bytes past ASCII alike.
    pub(super) fn take_until(&mut self, stops: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.bytes().position(stops).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes bytes from the expansion budget, so that a short text cannot expand without bound.
    pub(super) fn spend_budget(&mut self, bytes: usize) -> Option<()> {
        self.expansion_budget = self.expansion_budget?.checked_sub(bytes);
        self.expansion_budget.map(drop)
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
                if let Some(length) = self.latest_lengths.get_mut(self.depth) {
                    *length = items.len().try_into().unwrap_or(0);
                }
                return Some(items);
            }
            if items.is_empty() {
                items.reserve_exact(self.latest_lengths.get(self.depth).copied().unwrap_or(0).into())
            } else {
                self.expect(",")?
            }
            items.push(item(self)?);
        }
    }

    fn skip_space(&mut self) {
        self.take_until(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
    }
}

/// Whether a word is a number by JSON's grammar, `true`, `false` or `null`.
pub(super) fn is_literal(word: &str) -> bool {
    let after_number = || {
        let unsigned = word.strip_prefix('-').unwrap_or(word);
        let rest = unsigned.strip_prefix('0').or_else(|| strip_number(unsigned))?;
        let rest = rest.strip_prefix('.').map_or(Some(rest), strip_number)?;
        let Some(exponent) = rest.strip_prefix(['e', 'E']) else { return Some(rest) };
        strip_number(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
    };
    matches!(word, "true" | "false" | "null") || after_number() == Some("")
}
