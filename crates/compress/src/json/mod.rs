//! Compresses JSON by writing its lists of objects as tables:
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
mod parse;
mod read;
mod record_list;
mod repeated_lines;
mod rules;
mod select;
mod summary;
mod syntax;
mod tree;
mod write;

use std::borrow::Cow;

pub(crate) use self::parse::Parser;
pub(crate) use self::read::parser_with_tables;
pub(crate) use self::record_list::{RecordList, parse_json_or_lines, part_to_search};
use self::syntax::{EMBEDDED, HEADING, LOSSY_HEADING, LOSSY_RECORDS};
pub(crate) use self::tree::{Json, Style, escaped, unescaped};
pub(crate) use self::write::Writer;
use crate::{Compressed, Goal, Level, line_ends};

/// Compresses JSON. Returns `None` for text that is not JSON, and `Some(None)` for JSON that is best left alone.
pub(crate) fn compress(text: &str, goal: Goal<'_>) -> Option<Option<Compressed>> {
    let unescaped = without_needless_escapes(text);
    let json = parse::json(&unescaped)?;
    let mut writer = Writer::new(goal, text.len() / 2);
    writer.value(&json);
    let compressed = Compressed { text: line_ends::match_final_end(text, writer.out), is_lossy: writer.is_lossy };
    // Estimating the tokens takes a good part of the whole time, and is needed only in a close case.
    // `plain` removes only spaces, which cost more tokens than bytes.
    let (sure_percent, close_percent) = if goal.level == Level::Plain { (80, 95) } else { (50, 90) };
    let percent = 100 * compressed.text.len() as u64 / text.len() as u64;
    Some((percent < sure_percent || (percent < close_percent && compressed.saves_tokens(text))).then_some(compressed))
}

/// Turns tables back into minified JSON. Returns `None` unless the text is JSON with a table in it.
pub(crate) fn expand(text: &str) -> Option<String> {
    let json = is_more_than_json(text).then(|| parser_with_tables(text).whole_text())??;
    Some(line_ends::match_final_end(text, json.to_text(Style::Minified)))
}

/// Whether [`expand`] might change the text. It does not do all the work to be sure, since a short
/// text may stand for a huge one.
pub(crate) fn may_expand(text: &str) -> bool {
    let mut parser = parser_with_tables(text);
    parser.expansion_budget = Some(text.len().saturating_mul(4));
    is_more_than_json(text) && (parser.whole_text().is_some() || parser.expansion_budget.is_none())
}

fn is_more_than_json(text: &str) -> bool {
    (text.contains(HEADING) || text.contains(EMBEDDED)) && parse::json(text).is_none()
}

pub(crate) fn has_table(text: &str) -> bool {
    let is_lossy_heading = |line: &str| line.contains(LOSSY_HEADING) || line.contains(LOSSY_RECORDS);
    let is_heading = |rest: &str| syntax::is_heading(rest) || rest.lines().next().is_some_and(is_lossy_heading);
    text.split(['[', '{']).skip(1).any(is_heading) && parse::json(text).is_none()
}

/// `\u00e9` costs several tokens where `é` costs one. Marks and characters that cannot be seen stay escaped.
fn without_needless_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains("\\u") || parse::json(text).is_none() {
        return text.into();
    }
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        let code = escape.strip_prefix('u').and_then(|digits| u32::from_str_radix(digits.get(..4)?, 16).ok());
        let (escape, after) = escape.split_at(if code.is_some() { 5 } else { 1 });
        out.push_str(before);
        match code.and_then(char::from_u32).filter(|c| !c.is_ascii() && c.is_alphabetic()) {
            Some(letter) => out.push(letter),
            None => out.extend(["\\", escape]),
        }
        rest = after;
    }
    (out + rest).into()
}
