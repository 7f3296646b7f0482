//! A list of objects as a heading and one line to a record:
//!
//! ```text
//! [3 rows: id,name,note
//! 1,alpha,null
//! 2,"1",""
//! 3,gamma,
//! ]
//! ```
//!
//! A cell is JSON, or a string without its quotes where that cannot be misread. An empty cell is a
//! missing key.

use std::collections::HashMap;

use crate::json::{Json, Parser, join};
use crate::{Level, select};

pub(crate) const HEADING: &str = " rows: ";
pub(crate) const LOSSY_HEADING: &str = " unremarkable ones left out: ";
const MIN_ROWS: usize = 3;
/// Past this many cells for each one filled, the commas cost more than the keys did.
const MAX_SPARSENESS: usize = 4;

pub(crate) type Row<'t, 'a> = Vec<Option<&'t Json<'a>>>;

/// Writes `items` as a table and returns `true`, if they fit one.
pub(crate) fn write(items: &[Json<'_>], level: Level, question: &str, out: &mut String) -> bool {
    let Some((columns, rows)) = tabulate(items) else { return false };
    let kept = select::rows_to_keep(&rows, level, question);
    match rows.len() - kept.len() {
        0 => out.push_str(&format!("[{}{HEADING}", rows.len())),
        left_out => out.push_str(&format!("[{} of {} rows, {left_out}{LOSSY_HEADING}", kept.len(), rows.len())),
    }
    join(&columns, out, |column, out| write_cell(&Json::String(column), out));
    for row in kept {
        out.push('\n');
        join(&rows[row], out, |cell, out| cell.iter().for_each(|cell| write_cell(cell, out)));
    }
    out.push_str("\n]");
    true
}

/// Whether the text after a `[` is a table's heading.
pub(crate) fn starts_at(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(HEADING)
}

pub(crate) fn read<'a>(parser: &mut Parser<'a>) -> Option<Json<'a>> {
    let count: usize = parser.until(&[' ']).parse().ok()?;
    parser.eat(HEADING).then_some(())?;
    let name = |cell: Option<Json<'a>>| if let Some(Json::String(name)) = cell { Some(name) } else { None };
    let columns: Vec<&str> = read_line(parser)?.into_iter().map(name).collect::<Option<_>>()?;
    let mut records = Vec::new();
    for _ in 0..count {
        let cells = read_line(parser).filter(|cells| cells.len() == columns.len())?;
        records.push(Json::Object(
            columns.iter().zip(cells).filter_map(|(column, cell)| Some((*column, cell?))).collect(),
        ));
    }
    parser.eat("]").then_some(Json::Array(records))
}

/// The columns and rows of a list of objects whose keys all follow one order.
fn tabulate<'t, 'a>(items: &'t [Json<'a>]) -> Option<(Vec<&'a str>, Vec<Row<'t, 'a>>)> {
    let fields = |item: &'t Json<'a>| if let Json::Object(fields) = item { Some(fields.as_slice()) } else { None };
    let records: Vec<&[(&str, Json<'_>)]> =
        items.iter().map(fields).collect::<Option<_>>().filter(|_| items.len() >= MIN_ROWS)?;
    let columns = column_order(&records);
    let filled: usize = records.iter().map(|record| record.len()).sum();
    if columns.is_empty() || columns.len() * records.len() > filled * MAX_SPARSENESS {
        return None;
    }
    let row = |record: &'t [(&'a str, Json<'a>)]| {
        let mut fields = record.iter().peekable();
        let cells =
            columns.iter().map(|column| fields.next_if(|(key, _)| key == column).map(|(_, value)| value)).collect();
        fields.peek().is_none().then_some(cells)
    };
    let rows = records.into_iter().map(row).collect::<Option<_>>()?;
    Some((columns, rows))
}

/// Each key goes after the key that preceded it where it was first seen.
fn column_order<'a>(records: &[&[(&'a str, Json<'a>)]]) -> Vec<&'a str> {
    let mut successors: HashMap<Option<&str>, Option<&str>> = HashMap::from([(None, None)]);
    for record in records {
        let mut previous = None;
        for (key, _) in *record {
            if !successors.contains_key(&Some(*key)) {
                let displaced = successors.insert(previous, Some(key)).flatten();
                successors.insert(Some(key), displaced);
            }
            previous = Some(*key);
        }
    }
    let after = |key: Option<&'a str>| successors.get(&key).copied().flatten();
    std::iter::successors(after(None), |key| after(Some(key))).collect()
}

fn write_cell(cell: &Json<'_>, out: &mut String) {
    match cell {
        Json::String(text) if can_go_bare(text) => out.push_str(text),
        other => other.write_minified(out),
    }
}

fn read_line<'a>(parser: &mut Parser<'a>) -> Option<Vec<Option<Json<'a>>>> {
    let mut cells = Vec::new();
    loop {
        cells.push(if parser.rest.starts_with(['"', '[', '{']) {
            Some(parser.value()?)
        } else {
            let bare = Some(parser.until(&[',', '\n'])).filter(|bare| !bare.is_empty());
            bare.map(|bare| if is_literal(bare) { Json::Literal(bare) } else { Json::String(bare) })
        });
        if !parser.eat(",") {
            return parser.eat("\n").then_some(cells);
        }
    }
}

fn can_go_bare(text: &str) -> bool {
    !text.is_empty()
        && text.trim() == text
        && !text.starts_with(['[', '{', ']'])
        && !text.contains([',', '\\'])
        && !is_literal(text)
}

/// Anything that a reader could take for a number, a truth value or null.
fn is_literal(text: &str) -> bool {
    matches!(text, "true" | "false" | "null") || text.parse::<f64>().is_ok()
}
