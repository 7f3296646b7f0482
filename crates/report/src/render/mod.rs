//! A document in each format. All escaping happens here.

mod html;
mod markdown;
mod terminal;

pub(crate) use html::{GENERATOR, escape as escape_markup, html, html_with_cases};
pub(crate) use markdown::markdown;
pub(crate) use terminal::terminal;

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
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Names and verdicts read from the left, and numbers from the right.
fn is_left_aligned(heading: &str) -> bool {
    matches!(
        heading,
        "proxy" | "verdict" | "day" | "source" | "ref" | "first to second" | "second is" | "suite" | "result" | "part"
    )
}

/// A relative path as a URL.
fn link(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte);
    path.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}
