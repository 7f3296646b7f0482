//! Finds the lines that the long texts of one column repeat, such as a signature or a form's instructions.

use foldhash::HashMap;

use super::columns::Cell;
use super::tree::Json;

const OPEN: char = '«';
const CLOSE: char = '»';
/// A shorter line costs little more than its number.
const MIN_BYTES: usize = 48;
/// A line break, as it is written in a JSON string.
const LINE_BREAK: &str = "\\n";

pub(super) struct RepeatedLines<'t> {
    pub(super) lines: Vec<&'t str>,
    numbers: HashMap<&'t str, usize>,
}

impl<'t> RepeatedLines<'t> {
    pub(super) fn of(cells: &[Cell<'t>]) -> Option<RepeatedLines<'t>> {
        let texts = || cells.iter().flatten().filter_map(|cell| cell.string());
        let (mut counts, mut lines) = (HashMap::<&str, usize>::default(), Vec::new());
        // A text that holds JSON is better off as a table.
        let long_texts = texts().filter(|text| text.len() >= MIN_BYTES && !text.starts_with(['[', '{']));
        for line in long_texts.flat_map(|text| text.split_inclusive(LINE_BREAK)) {
            let count = counts.entry(line).or_default();
            *count += 1;
            if *count == 2 && line.len() >= MIN_BYTES && crate::estimate::tokens(line) >= MIN_BYTES / 4 {
                lines.push(line);
            }
        }
        let numbers = (1..).zip(&lines).map(|(number, line)| (*line, number)).collect();
        (!lines.is_empty() && !texts().any(|text| text.contains(OPEN))).then_some(RepeatedLines { lines, numbers })
    }

    /// Replaces each repeated line in a text by its number.
    pub(super) fn replace_by_numbers(&self, text: &str) -> String {
        let written = |line: &str| {
            self.numbers.get(line).map_or_else(|| line.to_owned(), |number| format!("{OPEN}{number}{CLOSE}"))
        };
        text.split_inclusive(LINE_BREAK).map(written).collect()
    }
}

/// Returns the pieces of a text, with each number replaced by its line.
pub(super) fn replace_numbers<'t>(text: &'t str, lines: &'t [Json<'_>]) -> Option<Vec<&'t str>> {
    let mut parts = text.split(OPEN);
    let mut pieces = vec![parts.next()?];
    for part in parts {
        let (number, rest) = part.split_once(CLOSE)?;
        pieces.extend([lines.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.scalar()?, rest]);
    }
    Some(pieces)
}
