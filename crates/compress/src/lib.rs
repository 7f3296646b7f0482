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
//! - What is left out is stated in the text, and no distinct failure is left out unseen.
//! - A line that stays keeps its line end, and a line that is added gets the text's usual one.
//! - Time and memory grow in line with the input. Tokens are estimated, never counted.

pub mod agent;
mod collections;
mod compressed;
mod estimate;
mod excerpt;
mod failure_words;
mod failures;
mod goal;
mod json;
mod line_ends;
mod message;
mod question;
mod text;
mod time_stamps;
mod tool_result;
mod words;

use std::borrow::Cow;

pub use compressed::Compressed;
pub use estimate::tokens as estimate_tokens;
pub use excerpt::{Wanted, excerpt};
pub use goal::{Embedder, Goal, Level, UnknownLevel};
pub use line_ends::added_line_end;
pub use message::{WorkedExamples, compress_description, compress_message};
pub use tool_result::compress_result;

/// This first line marks text that [`expand`] would otherwise take for compressed.
const VERBATIM: &str = "[verbatim]";

/// Compresses JSON, logs, search results, diffs, source code and prose. Other text, and text that
/// would not shrink by a tenth, comes back as it was.
///
/// The one text that grows is one that [`expand`] would change: it gets a short first line.
/// At [`Level::Safe`] not even that text changes.
pub fn compress(text: &str, level: Level) -> Cow<'_, str> {
    compress_for(text, level, "")
}

/// Compresses as [`compress`] does, and keeps what `question` mentions.
pub fn compress_for<'a>(text: &'a str, level: Level, question: &str) -> Cow<'a, str> {
    match compress_result(text, Goal::new(level).asking(question)) {
        Some(compressed) => compressed.text.into(),
        None if level == Level::Safe => text.into(),
        None if may_expand(text) => [VERBATIM, line_ends::usual(text), text].concat().into(),
        None => text.into(),
    }
}

/// Undoes [`Level::Lossless`] and [`Level::Plain`]: JSON comes back minified, and other text as it was.
pub fn expand(text: &str) -> Cow<'_, str> {
    let undo = |written: &str| text::expand(written).or_else(|| json::expand(written));
    match after_verbatim(text) {
        Some(original) => original.into(),
        None => line_ends::expand_keeping(text, undo).map_or(text.into(), Cow::from),
    }
}

fn may_expand(text: &str) -> bool {
    let written = line_ends::as_written(text);
    after_verbatim(text).is_some() || text::may_expand(&written) || json::may_expand(&written)
}

fn after_verbatim(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(VERBATIM)?;
    rest.strip_prefix('\n').or_else(|| rest.strip_prefix("\r\n"))
}

/// Whether text looks compressed, and yet [`expand`] cannot undo it: something was left out, or the
/// text was cut or changed.
pub fn is_beyond_expanding(text: &str) -> bool {
    (json::has_table(text) || text::has_heading(text)) && expand(text) == text
}
