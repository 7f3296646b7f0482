//! Holds JSON as it was written: key order, repeated keys, escapes and number spellings all survive.

use std::borrow::Cow;
use std::fmt;

/// A JSON value. Strings and keys are held without their quotes, with escapes as written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Json<'a> {
    /// A number, `true`, `false` or `null`.
    Literal(&'a str),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

/// The ways in which programs space JSON. Text that follows one can be restored to the byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Minified,
    /// All is on one line, with a space after each comma and colon.
    Spaced,
    Indented(u8),
}

impl<'a> Json<'a> {
    /// Returns the text of a string or a literal.
    pub(super) fn scalar(&self) -> Option<&str> {
        match self {
            Json::Literal(text) => Some(text),
            Json::String(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the text of a string, and `None` for any other value.
    pub(super) fn string(&self) -> Option<&str> {
        if let Json::String(text) = self { Some(text) } else { None }
    }

    /// Returns the fields of an object that has any.
    pub(crate) fn fields(&self) -> Option<&[(&'a str, Json<'a>)]> {
        if let Json::Object(fields) = self { Some(fields.as_slice()).filter(|fields| !fields.is_empty()) } else { None }
    }

    pub(super) fn field(&self, key: &str) -> Option<&Json<'a>> {
        self.fields()?.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Calls `visit` with the text of each string and literal in the value, in order.
    pub(super) fn for_each_scalar(&self, visit: &mut impl FnMut(&str)) {
        match self {
            Json::Array(items) => items.iter().for_each(|item| item.for_each_scalar(visit)),
            Json::Object(fields) => fields.iter().for_each(|(_, value)| value.for_each_scalar(visit)),
            scalar => visit(scalar.scalar().unwrap_or_default()),
        }
    }

    /// Estimates the value's length in bytes when it is minified.
    pub(crate) fn estimated_bytes(&self) -> usize {
        2 + match self {
            Json::Array(items) => items.iter().map(Json::estimated_bytes).sum(),
            Json::Object(fields) => fields.iter().map(|(key, value)| key.len() + 3 + value.estimated_bytes()).sum(),
            scalar => scalar.scalar().map_or(0, str::len),
        }
    }

    pub(crate) fn to_text(&self, style: Style) -> String {
        let mut out = String::new();
        self.write(style, 0, &mut out);
        out
    }

    pub(super) fn write(&self, style: Style, depth: usize, out: &mut String) {
        let separate = |index: usize, depth: usize, out: &mut String| {
            let comma = if style == Style::Spaced { ", " } else { "," };
            out.push_str(if index == 0 { "" } else { comma });
            if let Style::Indented(width) = style {
                out.push('\n');
                out.extend(std::iter::repeat_n(' ', depth * usize::from(width)));
            }
        };
        let (count, close) = match self {
            Json::Literal(literal) => return out.push_str(literal),
            Json::String(text) => return out.extend(["\"", text, "\""]),
            Json::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    separate(index, depth + 1, out);
                    item.write(style, depth + 1, out);
                }
                (items.len(), ']')
            }
            Json::Object(fields) => {
                out.push('{');
                for (index, (key, value)) in fields.iter().enumerate() {
                    separate(index, depth + 1, out);
                    out.extend(["\"", key, if style == Style::Minified { "\":" } else { "\": " }]);
                    value.write(style, depth + 1, out);
                }
                (fields.len(), '}')
            }
        };
        if count > 0 {
            separate(0, depth, out);
        }
        out.push(close);
    }
}

impl Style {
    /// Finds the style in which `json` is exactly `text`.
    pub(crate) fn of(json: &Json<'_>, text: &str) -> Option<Style> {
        let indent =
            text.split_once('\n').map(|(_, rest)| rest.bytes().take(9).take_while(|&byte| byte == b' ').count() as u8);
        let styles = indent.map_or(vec![Style::Minified, Style::Spaced], |width| vec![Style::Indented(width)]);
        styles.into_iter().find(|&style| json.to_text(style) == text)
    }

    pub(super) fn from_name(name: &str) -> Option<Style> {
        match name {
            "" => Some(Style::Minified),
            "spaced" => Some(Style::Spaced),
            _ => name.strip_prefix("indent=")?.parse().ok().filter(|width| *width < 10).map(Style::Indented),
        }
    }
}

impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Style::Minified => Ok(()),
            Style::Spaced => f.write_str("spaced"),
            Style::Indented(width) => write!(f, "indent={width}"),
        }
    }
}

/// Escapes a text for the inside of a JSON string.
pub(crate) fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

pub(crate) fn unescaped(written: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{written}\"")).ok()
}
