//! JSON that stands among other lines: one value, or a run of JSON Lines.

use crate::json::{Json, Parser, Style, Writer};
use crate::{Goal, MIN_BYTES};

const VALUE: &str = "json(";
const LINES: &str = "json_lines(";

/// A block, written shorter, and the number of lines that it stands for.
pub(super) struct Block {
    pub(super) written: String,
    pub(super) lines: usize,
    pub(super) is_lossy: bool,
}

/// The block at the start of `text`, or else the number of bytes in which none can start.
pub(super) fn at(text: &str, goal: Goal<'_>) -> Result<Block, usize> {
    let (first, length) = value_at(text)?;
    let style = Style::of(&first, &text[..length]).ok_or(length)?;
    let (mut values, mut end) = (vec![first], length);
    while let Some(next) = text.get(end + 1..).filter(|_| !matches!(style, Style::Indented(_))) {
        match value_at(next) {
            Ok((value, length)) if value.written(style) == next[..length] => {
                values.push(value);
                end += 1 + length;
            }
            _ => break,
        }
    }
    let (opening, json) = if values.len() == 1 { (VALUE, values.swap_remove(0)) } else { (LINES, Json::Array(values)) };
    let mut writer = Writer::new(goal, 0);
    writer.out = format!("{opening}{style})");
    writer.value(&json);
    match end >= MIN_BYTES && 10 * writer.out.len() < 9 * end {
        true => Ok(Block { is_lossy: writer.is_lossy, written: writer.out, lines: text[..end].split('\n').count() }),
        false => Err(end),
    }
}

/// The text that a block stands for, and what follows the block.
pub(super) fn read(text: &str) -> Option<(String, &str)> {
    let mut parser = Parser::with_tables(text);
    let is_lines = parser.eat(LINES);
    (is_lines || parser.eat(VALUE)).then_some(())?;
    let original = match parser.styled()? {
        (style, Json::Array(values)) if is_lines => {
            values.iter().map(|value| value.written(style)).collect::<Vec<_>>().join("\n")
        }
        (style, value) => value.written(style),
    };
    Some((original, parser.rest))
}

/// A list or an object that ends where a line does, with its length; or else how far it was sound.
fn value_at(text: &str) -> Result<(Json<'_>, usize), usize> {
    let mut parser = Parser::json(text);
    let value = text.starts_with(['[', '{']).then(|| parser.value()).flatten();
    let length = text.len() - parser.rest.len();
    value.filter(|_| parser.rest.is_empty() || parser.rest.starts_with('\n')).map(|value| (value, length)).ok_or(length)
}
