//! A document in each format. All escaping happens here.

mod html;
mod markdown;
mod terminal;

pub(crate) use html::html;
pub(crate) use markdown::markdown;
pub(crate) use terminal::terminal;

/// Writes out the characters with which text could drive a terminal or reorder a line. Newlines
/// and tabs stay.
pub fn printable(text: &str) -> String {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub(crate) fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Names and verdicts read from the left, and numbers from the right.
fn is_left_aligned(heading: &str) -> bool {
    matches!(heading, "proxy" | "verdict" | "day" | "source" | "ref")
}
