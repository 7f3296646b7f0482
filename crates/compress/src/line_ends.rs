//! Keeps a text's line ends: a line that stays has its own, and a line that is added has the usual one.
//!
//! Every method ends the lines that it adds with LF, and copies the ends of the others. A text that
//! mostly has CRLF is handed to it with LF and CRLF swapped, and its output is swapped back. The added
//! lines then end with CRLF, and each copied line ends as it did, however the text mixes the two.

use std::borrow::Cow;

use crate::Compressed;

const CRLF: &str = "\r\n";

/// Returns the line end that most lines of a text have. It is LF in a tie, and for a text of one line.
pub(crate) fn usual(text: &str) -> &'static str {
    let is_mostly_crlf = text.contains('\r') && 2 * text.matches(CRLF).count() > text.matches('\n').count();
    if is_mostly_crlf { CRLF } else { "\n" }
}

/// Runs a method that adds lines with LF, so that they get the usual line end of the text.
pub(crate) fn compress_keeping(text: &str, method: impl FnOnce(&str) -> Option<Compressed>) -> Option<Compressed> {
    if usual(text) != CRLF {
        return method(text);
    }
    method(&swapped(text)).map(|compressed| Compressed { text: swapped(&compressed.text), ..compressed })
}

/// Returns a compressed text as its method wrote it. Its first line is always an added line, so its
/// end tells whether [`compress_keeping`] swapped the ends.
pub(crate) fn as_written(compressed: &str) -> Cow<'_, str> {
    if added_line_end(compressed) == CRLF { swapped(compressed).into() } else { compressed.into() }
}

/// Returns the line end that a line should have if it is added to a compressed text, which is that of its first line.
pub fn added_line_end(compressed: &str) -> &'static str {
    if compressed.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r')) { CRLF } else { "\n" }
}

/// Undoes [`compress_keeping`], given the function that undoes its method.
pub(crate) fn expand_keeping(compressed: &str, expand: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    match as_written(compressed) {
        Cow::Borrowed(written) => expand(written),
        Cow::Owned(written) => expand(&written).map(|original| swapped(&original)),
    }
}

/// Turns LF into CRLF and CRLF into LF. Longer runs of CR are paired off in the same way, two with
/// three and so on, so that swapping twice gives back any text.
fn swapped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        match (line.strip_suffix('\n'), split(line).1.len()) {
            (Some(unended), end_bytes) if end_bytes % 2 == 0 => out.extend([&unended[..unended.len() - 1], "\n"]),
            (Some(unended), _) => out.extend([unended, CRLF]),
            (None, _) => out.push_str(line),
        }
    }
    out
}

/// Splits a text before its last line end, which may be empty.
pub(crate) fn split(text: &str) -> (&str, &str) {
    text.split_at(text.strip_suffix('\n').unwrap_or(text).trim_end_matches('\r').len())
}

/// Returns the lines of a text, and the end of each. A last line that has no end gets LF, since an added
/// line may follow it; [`match_final_end`] takes that away again.
pub(crate) fn lines_and_ends(text: &str) -> (Vec<&str>, Vec<&str>) {
    let ended = |(line, end)| (line, if str::ends_with(end, '\n') { end } else { "\n" });
    text.split_inclusive('\n').map(split).map(ended).unzip()
}

/// Returns the end of the line on which the words of a text stop, or nothing if no line break follows them.
pub(crate) fn after_last_word(text: &str) -> &str {
    let space = &text[text.trim_end().len()..];
    space.find('\n').map_or("", |at| split(&space[..=at]).1)
}

/// Gives a compressed text a final line end exactly if the original has one.
pub(crate) fn match_final_end(original: &str, mut compressed: String) -> String {
    if !(original.ends_with('\n') && compressed.ends_with('\n')) {
        compressed.truncate(compressed.trim_end_matches(['\r', '\n']).len());
        compressed.push_str(split(original).1);
    }
    compressed
}
