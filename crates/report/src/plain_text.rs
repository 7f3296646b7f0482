//! Makes any text safe to show, whatever characters it holds.

use itertools::Itertools;

/// Writes out the characters with which text could drive a terminal or reorder a line. Newlines
/// and tabs stay.
pub fn printable(text: &str) -> String {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_active(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

pub(crate) fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().join(" "))
}
