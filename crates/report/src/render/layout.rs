//! What the formats share.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Names and verdicts read from the left, and numbers from the right.
pub(super) fn is_left_aligned(heading: &str) -> bool {
    [
        "proxy",
        "verdict",
        "day",
        "source",
        "ref",
        "first to second",
        "second is",
        "suite",
        "result",
        "part",
        "model",
        "conversation",
        "paid for",
    ]
    .contains(&heading)
}

/// Writes a relative path as a URL.
pub(super) fn link(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(path, ESCAPED).to_string()
}
