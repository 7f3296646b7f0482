//! Compresses JSON that stands among other lines: one value, or a run of JSON Lines.

use crate::compressed::MIN_INPUT_BYTES;
use crate::json::{Json, Parser, Style, Writer, parser_with_tables};
use crate::{Compressed, Goal};

const VALUE: &str = "json(";
const LINES: &str = "json_lines(";

/// Compresses the block at the start of `text`, and says how many lines it stands for. The error is the number of
/// bytes in which no block can start.
pub(super) fn compress_at_start(text: &str, goal: Goal<'_>) -> Result<(Compressed, usize), usize> {
    let (first, length) = value_at(text)?;
    let style = Style::of(&first, &text[..length]).ok_or(length)?;
    let (mut values, mut end) = (vec![first], length);
    while !matches!(style, Style::Indented(_))
        && let Some(next) = text.get(end + 1..)
        && let Ok((value, length)) = value_at(next)
        && value.to_text(style) == next[..length]
    {
        values.push(value);
        end += 1 + length;
    }
    let (opening, json) = if values.len() == 1 { (VALUE, values.swap_remove(0)) } else { (LINES, Json::Array(values)) };
    let mut writer = Writer::new(goal, 0);
    writer.out = format!("{opening}{style})");
    writer.value(&json);
    let lines = text[..end].split('\n').count();
    let is_worth_it = end >= MIN_INPUT_BYTES && 10 * writer.out.len() < 9 * end;
    if is_worth_it { Ok((Compressed { text: writer.out, is_lossy: writer.is_lossy }, lines)) } else { Err(end) }
}

/// Returns the text that a block stands for, and what follows the block.
pub(super) fn read(text: &str) -> Option<(String, &str)> {
    let mut parser = parser_with_tables(text);
    let is_lines = parser.eat(LINES);
    (is_lines || parser.eat(VALUE)).then_some(())?;
    let original = match parser.styled_value()? {
        (style, Json::Array(values)) if is_lines => {
            values.iter().map(|value| value.to_text(style)).collect::<Vec<_>>().join("\n")
        }
        (style, value) => value.to_text(style),
    };
    Some((original, parser.rest))
}

/// Parses a list or an object that ends where a line does, with its length. The error is how far the text was valid.
fn value_at(text: &str) -> Result<(Json<'_>, usize), usize> {
    let mut parser = Parser::json(text);
    let value = if text.starts_with(['[', '{']) { parser.value() } else { None };
    let length = text.len() - parser.rest.len();
    let ends_line = parser.rest.is_empty() || parser.rest.starts_with('\n');
    if ends_line && let Some(value) = value { Ok((value, length)) } else { Err(length) }
}
