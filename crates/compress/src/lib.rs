//! The reference compressor: text in, smaller text out, and back.
//!
//! ```
//! use pressgauge_compress::{Level, compress, expand};
//!
//! let rows: Vec<String> = (0..20).map(|id| format!(r#"{{"id":{id},"state":"open"}}"#)).collect();
//! let json = format!("[{}]", rows.join(","));
//! let small = compress(&json, Level::Lossless);
//! assert!(small.starts_with("[20 rows: id\n each has state=\"open\" @1\n0\n1\n"));
//! assert_eq!(expand(&small), json);
//! ```
//!
//! Invariants:
//! - No I/O, no async, and no knowledge of suites, dialects or any key or tool name.
//! - The same input gives the same output.
//! - What is left out is stated in the text.
//! - Time and memory grow in line with the input. Tokens are estimated, never counted.

mod estimate;
mod json;
mod text;
mod words;

use std::borrow::Cow;
use std::str::FromStr;

/// Shorter text is not worth a model's having to read another layout.
const MIN_BYTES: usize = 200;
/// Marks text that [`expand`] would otherwise take for compressed.
const VERBATIM: &str = "[verbatim]\n";
/// [`expand`] gives up on text that would grow past this, which [`compress`] never writes.
const MAX_BYTES: usize = 1 << 30;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Keeps every byte of a text, and of JSON every value, type, key order and number spelling.
    #[default]
    Lossless,
    /// Also leaves out what is unremarkable in long lists, logs, search results and diffs.
    Medium,
    /// Leaves out more, and from shorter ones too.
    Strong,
}

#[derive(Debug, thiserror::Error)]
#[error("the levels are lossless, medium and strong")]
pub struct UnknownLevel;

/// How much may be left out, and what must not be.
#[derive(Clone, Copy)]
struct Goal<'a> {
    level: Level,
    question: &'a str,
}

/// Compresses JSON, logs, search results and diffs. Other text, and text that would not shrink by a
/// tenth, comes back as it was.
///
/// The one text that grows is one that [`expand`] would change: it gets a short first line.
pub fn compress(text: &str, level: Level) -> Cow<'_, str> {
    compress_for(text, level, "")
}

/// [`compress`], keeping what `question` mentions.
pub fn compress_for<'a>(text: &'a str, level: Level, question: &str) -> Cow<'a, str> {
    let goal = Goal { level, question };
    let is_worth_trying = (MIN_BYTES..MAX_BYTES / 8).contains(&text.len());
    let compressed =
        is_worth_trying.then(|| json::compress(text, goal).unwrap_or_else(|| text::compress(text, goal))).flatten();
    match compressed {
        Some(compressed) => compressed.into(),
        None if text.starts_with(VERBATIM) || text::after_heading(text).is_some() || json::may_expand(text) => {
            format!("{VERBATIM}{text}").into()
        }
        None => text.into(),
    }
}

/// Undoes [`Level::Lossless`]: JSON comes back minified, and other text as it was.
pub fn expand(text: &str) -> Cow<'_, str> {
    match text.strip_prefix(VERBATIM) {
        Some(original) => original.into(),
        None => text::expand(text).or_else(|| json::expand(text)).map_or(text.into(), Cow::from),
    }
}

/// Whether text looks compressed, and yet [`expand`] cannot undo it: something was left out, or the
/// text was cut or changed.
pub fn is_beyond_expanding(text: &str) -> bool {
    (json::has_table(text) || text::has_heading(text)) && expand(text) == text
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
