//! Finds where a reply has given its answer and goes on with something else.

use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;

/// Gives the part of a reply before it checks or explains its answer, or before it goes on with the next example of a prompt's
/// series. A reply that does none of these has no such part.
pub(crate) fn before_afterword(reply: &str) -> Option<&str> {
    static AFTERWORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\n[ #*]*(?:q|question|check|verification|explanation)[ *]*:"));
    Some(&reply[..AFTERWORD.find(reply)?.start()])
}
