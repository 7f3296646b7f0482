//! Writes the notices with which lossy methods say what they left out.

use std::borrow::Cow;
use std::ops::Range;

/// Of a longer line, only about this many bytes are shown.
const MAX_LINE_BYTES: usize = 600;

/// This opens the line that says what a lossy method left out.
pub(crate) const LOSSY_HEADING: &str = "[left out: ";

/// Writes the notice that stands for lines that were left out, with the numbers with which they can be asked for.
pub(super) fn gap_notice(lines: Range<usize>) -> String {
    match lines.len() {
        1 => format!("[… line {}]", lines.end),
        _ => format!("[… lines {}-{}]", lines.start + 1, lines.end),
    }
}

/// Leaves out the middle of a very long line.
pub(super) fn abridged(line: &str) -> Cow<'_, str> {
    if line.len() <= MAX_LINE_BYTES + 100 {
        return line.into();
    }
    let (head, tail) =
        (line.floor_char_boundary(MAX_LINE_BYTES * 2 / 3), line.ceil_char_boundary(line.len() - MAX_LINE_BYTES / 3));
    format!("{}[… {} bytes]{}", &line[..head], tail - head, &line[tail..]).into()
}
