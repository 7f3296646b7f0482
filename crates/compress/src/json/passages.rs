//! Lines that the long texts of one column repeat, such as a signature or a form's instructions.

use foldhash::HashMap;

use super::columns::Cell;
use super::tree::Json;

const OPEN: char = '«';
const CLOSE: char = '»';
/// A shorter line costs little more than its number.
const MIN_BYTES: usize = 48;
/// As it is written in a JSON string.
const BREAK: &str = "\\n";

pub(super) struct Passages<'t> {
    pub(super) lines: Vec<&'t str>,
    numbers: HashMap<&'t str, usize>,
}

impl<'t> Passages<'t> {
    pub(super) fn of(cells: &[Cell<'t, '_>]) -> Option<Passages<'t>> {
        let texts = || {
            cells
                .iter()
                .flatten()
                .filter_map(|cell| if let Json::String(text) = cell { Some(text.as_ref()) } else { None })
        };
        let (mut counts, mut lines) = (HashMap::<&str, usize>::default(), Vec::new());
        // A text that holds JSON is better off as a table.
        for line in texts()
            .filter(|text| text.len() >= MIN_BYTES && !text.starts_with(['[', '{']))
            .flat_map(|text| text.split_inclusive(BREAK))
        {
            let count = counts.entry(line).or_default();
            *count += 1;
            lines.extend(
                (*count == 2 && line.len() >= MIN_BYTES && crate::estimate::tokens(line) >= MIN_BYTES / 4)
                    .then_some(line),
            );
        }
        let numbers = (1..).zip(&lines).map(|(number, line)| (*line, number)).collect();
        (!lines.is_empty() && !texts().any(|text| text.contains(OPEN))).then_some(Passages { lines, numbers })
    }

    pub(super) fn taken_out_of(&self, text: &str) -> String {
        let written = |line: &str| {
            self.numbers.get(line).map_or_else(|| line.to_owned(), |number| format!("{OPEN}{number}{CLOSE}"))
        };
        text.split_inclusive(BREAK).map(written).collect()
    }
}

/// The pieces of a text, with each number replaced by its line.
pub(super) fn put_back<'a>(text: &'a str, lines: &'a [Json<'_>]) -> Option<Vec<&'a str>> {
    let mut parts = text.split(OPEN);
    let mut pieces = vec![parts.next()?];
    for part in parts {
        let (number, rest) = part.split_once(CLOSE)?;
        pieces.extend([lines.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.scalar()?, rest]);
    }
    Some(pieces)
}
