//! Makes any text fit to show, whatever characters it holds and however long it is.

use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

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

/// Breaks a text into lines of at most this width. A longer word is shortened.
pub(crate) fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in one_line(text).split(' ').map(|word| shorten(word, width)) {
        match lines.last_mut() {
            Some(line) if line.is_empty() => *line = word,
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", &word]),
            _ => lines.push(word),
        }
    }
    lines
}

/// Cuts a name to a width. It cuts from the middle, because a proxy's levels differ at the end.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let end: Vec<char> = fitting(text.chars().rev(), width / 2).collect();
    fitting(text.chars(), width - 1 - width / 2).chain(['…']).chain(end.into_iter().rev()).collect()
}

fn fitting(chars: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    let mut used = 0;
    chars.take_while(move |c| {
        used += c.width().unwrap_or(0);
        used <= width
    })
}
