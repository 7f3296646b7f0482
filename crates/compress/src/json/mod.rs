//! JSON with its lists of objects as tables:
//!
//! ```text
//! [3 rows: id,note,owner,size.width
//!  each has url=f"https://example.com/items/{id}" @1
//!  lookup owner="name" in [2 rows: name,city
//! ada,Oslo
//! bo,Lima
//! ]
//! 1,null,ada,4
//! 2,"",bo,5
//! 3,,ada,"6"
//! ]
//! ```
//!
//! A cell is JSON, or a string without its quotes where that cannot be misread. An empty cell is a
//! missing key. A line that starts with a space is a rule: something that is stated once.
//!
//! At `plain`, and where a lossy level keeps only a few, records stay JSON, one to a line.

mod columns;
mod listing;
mod parse;
mod passages;
mod read;
mod rules;
mod select;
mod summary;
mod tree;
mod write;

use std::borrow::Cow;

pub(crate) use self::listing::{Listing, narrow, records};
pub(crate) use self::parse::Parser;
pub(crate) use self::tree::{Json, Style};
pub(crate) use self::write::Writer;
use crate::{Compressed, Goal, Level, line_ends};

const HEADING: &str = " rows: ";
const LOSSY_HEADING: &str = " others left out: ";
/// The same, for records that are written as JSON.
const LOSSY_RECORDS: &str = " records; left out: ";
/// Opens JSON that was the content of a string.
const EMBEDDED: &str = "json(";

/// `None` for text that is not JSON, and `Some(None)` for JSON that is best left alone.
pub(crate) fn compress(text: &str, goal: Goal<'_>) -> Option<Option<Compressed>> {
    let unescaped = without_needless_escapes(text);
    let json = Parser::json(&unescaped).whole()?;
    let mut writer = Writer::new(goal, text.len() / 2);
    writer.value(&json);
    let compressed = Compressed { text: line_ends::ending_like(text, writer.out), is_lossy: writer.is_lossy };
    // Estimating the tokens takes a good part of the whole time, and is needed only in a close case.
    // `plain` removes only spaces, which cost more tokens than bytes.
    let (surely, perhaps) = if goal.level == Level::Plain { (80, 95) } else { (50, 90) };
    let percent = 100 * compressed.text.len() as u64 / text.len() as u64;
    Some((percent < surely || (percent < perhaps && compressed.saves_tokens(text))).then_some(compressed))
}

/// `None` unless the text is JSON with a table in it.
pub(crate) fn expand(text: &str) -> Option<String> {
    let json = is_more_than_json(text).then(|| Parser::with_tables(text).whole())??;
    Some(line_ends::ending_like(text, json.written(Style::Minified)))
}

/// Whether [`expand`] might change the text. It does not do all the work to be sure, since a short
/// text may stand for a huge one.
pub(crate) fn may_expand(text: &str) -> bool {
    let mut parser = Parser::with_tables(text);
    parser.allowance = Some(text.len().saturating_mul(4));
    is_more_than_json(text) && (parser.whole().is_some() || parser.allowance.is_none())
}

fn is_more_than_json(text: &str) -> bool {
    (text.contains(HEADING) || text.contains(EMBEDDED)) && Parser::json(text).whole().is_none()
}

pub(crate) fn has_table(text: &str) -> bool {
    let is_heading = |rest: &str| {
        read::is_heading(rest)
            || rest.lines().next().is_some_and(|line| line.contains(LOSSY_HEADING) || line.contains(LOSSY_RECORDS))
    };
    text.split(['[', '{']).skip(1).any(is_heading) && Parser::json(text).whole().is_none()
}

/// `\u00e9` costs several tokens where `é` costs one. Marks and characters that cannot be seen stay escaped.
fn without_needless_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains("\\u") || Parser::json(text).whole().is_none() {
        return text.into();
    }
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        let code = escape.strip_prefix('u').and_then(|digits| u32::from_str_radix(digits.get(..4)?, 16).ok());
        out.push_str(before);
        match code.and_then(char::from_u32).filter(|c| !c.is_ascii() && c.is_alphabetic()) {
            Some(letter) => out.push(letter),
            None => out.extend(["\\", &escape[..if code.is_some() { 5 } else { 1 }]]),
        }
        rest = &escape[if code.is_some() { 5 } else { 1 }..];
    }
    (out + rest).into()
}
