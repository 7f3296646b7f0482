//! The reference compressor: text in, smaller text out, and back.
//!
//! ```
//! use pressgauge_compress::{Level, compress, expand};
//!
//! let rows: Vec<String> = (0..20).map(|id| format!(r#"{{"id":{id},"state":"open"}}"#)).collect();
//! let json = format!("[{}]", rows.join(","));
//! let small = compress(&json, Level::Lossless);
//! assert!(small.starts_with("[20 rows: id,state\n0,open\n"));
//! assert_eq!(expand(&small), json);
//! ```
//!
//! Invariants:
//! - No I/O, no async, and no knowledge of suites, dialects or any key or tool name.
//! - The same input gives the same output.
//! - What is left out is stated in the text.

mod json;
mod select;
mod table;

use std::borrow::Cow;
use std::str::FromStr;

use crate::json::{Json, Syntax};

/// Shorter text is not worth a model's having to read another layout.
const MIN_BYTES: usize = 200;
/// Marks text that [`expand`] would otherwise take for compressed JSON.
const VERBATIM: &str = "[verbatim]\n";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Keeps every value, type, key order and number spelling.
    #[default]
    Lossless,
    /// Also leaves out unremarkable records of long lists, down to about 40%.
    Medium,
    /// Also leaves out unremarkable records of all but the shortest lists, down to about 10%.
    Strong,
}

#[derive(Debug, thiserror::Error)]
#[error("the levels are lossless, medium and strong")]
pub struct UnknownLevel;

/// Compresses JSON. Other text, and JSON that would not shrink, comes back as it was.
pub fn compress(text: &str, level: Level) -> Cow<'_, str> {
    compress_for(text, level, "")
}

/// [`compress`], keeping the records that `question` mentions.
pub fn compress_for<'a>(text: &'a str, level: Level, question: &str) -> Cow<'a, str> {
    let Some(json) = json::parse(text, Syntax::Json) else {
        return if expand(text) == text { text.into() } else { format!("{VERBATIM}{text}").into() };
    };
    if text.len() < MIN_BYTES {
        return text.into();
    }
    let mut compressed = String::with_capacity(text.len() / 2);
    json.write(&mut compressed, &|items, out| table::write(items, level, question, out));
    if compressed.len() < text.len() - text.len() / 10 { compressed.into() } else { text.into() }
}

/// Undoes [`Level::Lossless`]: JSON comes back minified, and other text as it was.
pub fn expand(text: &str) -> Cow<'_, str> {
    if let Some(original) = text.strip_prefix(VERBATIM) {
        return original.into();
    }
    let tables = text.contains(table::HEADING).then(|| json::parse(text, Syntax::WithTables)).flatten();
    match tables.filter(|_| json::parse(text, Syntax::Json).is_none()) {
        Some(json) => Json::minified(&json).into(),
        None => text.into(),
    }
}

/// Whether text has a table's heading, and yet [`expand`] cannot undo it: records were left out, or
/// the text was cut or changed.
pub fn is_beyond_expanding(text: &str) -> bool {
    let is_heading = |rest: &str| {
        table::starts_at(rest) || rest.lines().next().is_some_and(|line| line.contains(table::LOSSY_HEADING))
    };
    text.split('[').skip(1).any(is_heading) && expand(text) == text && json::parse(text, Syntax::Json).is_none()
}

impl FromStr for Level {
    type Err = UnknownLevel;

    fn from_str(name: &str) -> Result<Level, UnknownLevel> {
        match name {
            "lossless" => Ok(Level::Lossless),
            "medium" => Ok(Level::Medium),
            "strong" => Ok(Level::Strong),
            _ => Err(UnknownLevel),
        }
    }
}
