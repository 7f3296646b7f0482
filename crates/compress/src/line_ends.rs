//! Keeps a text's line ends: a line that stays has its own, and a line that is added has the usual one.
//!
//! Every method ends the lines that it adds with LF, and copies the ends of the others. A text that
//! mostly has CRLF is handed to it with LF and CRLF swapped, and its output is swapped back. The added
//! lines then end with CRLF, and each copied line ends as it did, however the text mixes the two.

use std::borrow::Cow;

use crate::Compressed;

const CRLF: &str = "\r\n";

/// The line end that most lines of a text have. It is LF in a tie, and for a text of one line.
pub(crate) fn usual(text: &str) -> &'static str {
    let is_mostly_crlf = text.contains('\r') && 2 * text.matches(CRLF).count() > text.matches('\n').count();
    if is_mostly_crlf { CRLF } else { "\n" }
}

/// Runs a method that adds lines with LF, so that they get the usual line end of the text.
pub(crate) fn keeping(text: &str, method: impl FnOnce(&str) -> Option<Compressed>) -> Option<Compressed> {
    if usual(text) != CRLF {
        return method(text);
    }
    method(&swapped(text)).map(|compressed| Compressed { text: swapped(&compressed.text), ..compressed })
}

/// A compressed text as its method wrote it. The first line of one is always an added line, so its
/// end tells whether [`keeping`] swapped the ends.
pub(crate) fn as_written(compressed: &str) -> Cow<'_, str> {
    let is_swapped = compressed.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r'));
    if is_swapped { swapped(compressed).into() } else { compressed.into() }
}

/// Undoes [`keeping`], given the function that undoes its method.
pub(crate) fn expanding(compressed: &str, expand: impl FnOnce(&str) -> Option<String>) -> Option<String> {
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

/// A text without its last line end, and that line end, which may be empty.
pub(crate) fn split(text: &str) -> (&str, &str) {
    text.split_at(text.strip_suffix('\n').unwrap_or(text).trim_end_matches('\r').len())
}

/// The lines of a text, and the end of each. A last line that has no end gets LF, since an added
/// line may follow it; [`ending_like`] takes that away again.
pub(crate) fn lines_and_ends(text: &str) -> (Vec<&str>, Vec<&str>) {
    let ended = |(line, end)| (line, if str::ends_with(end, '\n') { end } else { "\n" });
    text.split_inclusive('\n').map(split).map(ended).unzip()
}

/// The end of the line on which the words of a text stop, or nothing if no line break follows them.
pub(crate) fn after_last_word(text: &str) -> &str {
    let space = &text[text.trim_end().len()..];
    space.find('\n').map_or("", |at| split(&space[..=at]).1)
}

/// Gives a compressed text a final line end exactly if the original has one.
pub(crate) fn ending_like(original: &str, mut compressed: String) -> String {
    if !(original.ends_with('\n') && compressed.ends_with('\n')) {
        compressed.truncate(compressed.trim_end_matches(['\r', '\n']).len());
        compressed.push_str(split(original).1);
    }
    compressed
}
