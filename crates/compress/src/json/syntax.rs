//! Defines the marks of the table format and what may go without quotes, for both the writer and the reader.

use super::tree::{Json, Style};
use crate::words::split_digits;

/// This follows the number of rows in a table's heading.
pub(super) const HEADING: &str = " rows: ";
/// This takes the place of [`HEADING`] in a table from which rows were left out.
pub(super) const LOSSY_HEADING: &str = " others left out: ";
/// This says that records were left out of a list that is written as JSON.
pub(super) const LOSSY_RECORDS: &str = " records; left out: ";
/// This opens JSON that was the content of a string.
pub(super) const EMBEDDED: &str = "json(";
/// The name of the column that holds the keys of an object of objects.
pub(super) const KEY_COLUMN: &str = "(key)";

// Each of these opens the line of one kind of rule.
pub(super) const ALWAYS: &str = " each has ";
pub(super) const USUALLY: &str = " a cell of = means ";
pub(super) const REPEATED_LINE: &str = " in ";
pub(super) const LOOKUP: &str = " lookup ";

/// A piece of a formula that builds a text. The writer names a column by its index, and the reader by its path.
#[derive(Clone, Copy)]
pub(super) enum Piece<'t, Column = usize> {
    Fixed(&'t str),
    /// The text that this column has in the same row.
    From(Column),
    /// The text that follows the `=` in the cell.
    Gap,
}

/// Whether the text after a bracket is a table's heading.
pub(super) fn is_heading(text: &str) -> bool {
    split_digits(text).1.starts_with(HEADING)
}

/// Writes a scalar as a cell would hold it.
pub(super) fn cell_text(value: &Json<'_>) -> String {
    match value {
        Json::String(text) if needs_no_quotes(text) => text.to_string(),
        other => other.to_text(Style::Minified),
    }
}

/// Whether a key needs no quotes in the name of a column.
pub(super) fn is_plain_key(key: &str) -> bool {
    needs_no_quotes(key) && !key.contains(['.', '=', '{', '}', '@']) && !key.starts_with(KEY_COLUMN)
}

/// Whether a string needs no quotes in a cell.
pub(super) fn needs_no_quotes(text: &str) -> bool {
    // Anything that a reader could take for a number is quoted, not only what JSON would.
    let looks_literal = || matches!(text, "true" | "false" | "null") || text.parse::<f64>().is_ok();
    !text.is_empty()
        && !text.bytes().any(|byte| byte == b',' || byte == b'\\')
        && !text.starts_with(['[', '{', ']', '}', '='])
        && !text.starts_with(EMBEDDED)
        && text.trim().len() == text.len()
        && !looks_literal()
}
