//! Regular expressions that are part of the source.

use regex::Regex;

/// Compiles a regular expression that is written in our own source, where a mistake is a bug.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap_or_else(|error| unreachable!("a pattern in the source is wrong: {error}"))
}
