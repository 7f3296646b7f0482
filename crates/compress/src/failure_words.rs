//! Judges from the words of a line whether it reports a failure.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::words::{has_digit, words};

const FAILURE_WORDS: [&str; 23] = [
    "abort",
    "aborted",
    "assert",
    "assertion",
    "crash",
    "crashed",
    "critical",
    "denied",
    "error",
    "errors",
    "exception",
    "fail",
    "failed",
    "failure",
    "failures",
    "fatal",
    "panic",
    "panicked",
    "refused",
    "severe",
    "timeout",
    "traceback",
    "unhealthy",
];
const WARNING_WORDS: [&str; 8] =
    ["cannot", "expected", "invalid", "missing", "unable", "unexpected", "warn", "warning"];
const SUCCESS_WORDS: [&str; 5] = ["ok", "PASS", "PASSED", "SKIPPED", "XFAIL"];
/// The signs with which test runners mark a failure, wherever they stand in a line.
const FAILURE_SIGNS: [char; 5] = ['✕', '✖', '✗', '✘', '❌'];
/// What test runners put at the start of a line about a test that failed, and about one that did not.
const FAILURE_OPENINGS: [&str; 4] = ["●", "× ", "not ok", "Failure/Error"];
const SUCCESS_OPENINGS: [&str; 9] = ["✓", "✔", "√", "✅", "ok ", "PASS ", "PASSED ", "--- PASS", "=== RUN"];
/// The values with which a field such as `errors=0` says that nothing failed.
const NO_FAILURE_VALUES: [&str; 6] = ["0", "false", "nil", "None", "none", "null"];

/// Rates how plainly a line reports a failure, from 0 to 3. A word inside a path or a name reports nothing.
pub(crate) fn severity(line: &str) -> f32 {
    let mut severity: f32 = if has_failure_sign(line) { 3.0 } else { 0.0 };
    let mut passes = false;
    for word in words(line).filter(|word| word.len() >= 2) {
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        let (before, after) = (&line[..start], &line[start + word.len()..]);
        let runs_on = after.strip_prefix(['.', '-', '/']).is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        if before.ends_with(['/', '-', '\\']) || runs_on {
            continue;
        }
        let is_among = |list: &[&str]| list.iter().any(|known| word.eq_ignore_ascii_case(known));
        let is_named_error = word.len() > 6 && (word.ends_with("Error") || word.ends_with("Exception"));
        let is_in_capitals = word.bytes().all(|byte| byte.is_ascii_uppercase());
        let is_label = after.starts_with([':', '[', ']', '!']) || is_in_capitals;
        passes |= SUCCESS_WORDS.contains(&word);
        let severity_of_word = match is_among(&FAILURE_WORDS) || is_named_error {
            true if !is_in_capitals && is_count_of_none(before, word, after) => 0.0,
            true if is_label => 3.0,
            true => 2.0,
            false if is_among(&WARNING_WORDS) || (is_label && word.ends_with("Warning")) => 0.8,
            false => 0.0,
        };
        severity = severity.max(severity_of_word);
    }
    if passes && severity < 3.0 { 0.0 } else { severity }
}

/// Whether a line reports a failure, and is not a test that passed with such a word in its name.
pub(crate) fn reports_failure(line: &str) -> bool {
    // Beside a verdict such as `PASSED`, the `KeyError` of `test_lookup[KeyError]` reports nothing.
    let is_pass = || {
        line.split(' ').any(|word| SUCCESS_WORDS.contains(&word))
            && !has_failure_sign(line)
            && !line.split(' ').any(|word| words(word).count() == 1 && severity(word) >= 2.0)
    };
    severity(line) >= 2.0 && !opens_with(line, &SUCCESS_OPENINGS) && !is_pass()
}

/// Whether a line has a test runner's sign for a failure.
pub(crate) fn has_failure_sign(line: &str) -> bool {
    opens_with(line, &FAILURE_OPENINGS) || (!line.is_ascii() && line.contains(FAILURE_SIGNS))
}

fn opens_with(line: &str, openings: &[&str]) -> bool {
    openings.iter().any(|opening| line.trim_start().starts_with(opening))
}

/// Whether a word of failure is part of `0 failed`, `Failures: 0,` or `error=nil`.
fn is_count_of_none(before: &str, word: &str, after: &str) -> bool {
    let is_field =
        after.starts_with('=') || ["errors", "failed", "failures"].iter().any(|it| word.eq_ignore_ascii_case(it));
    let is_none = |value: &str| {
        let ends_field = |rest: &str| rest.is_empty() || rest.starts_with([',', ';', '}', ')']);
        // In `error: 0 rows were found`, the zero is a part of the message.
        let is_whole = |rest: &str| ends_field(rest) || (is_field && rest.starts_with(' '));
        NO_FAILURE_VALUES.iter().filter_map(|none| value.trim_start_matches(' ').strip_prefix(none)).any(is_whole)
    };
    let value = after.strip_prefix('"').unwrap_or(after).strip_prefix([':', '=']);
    before.ends_with(" 0 ") || before == "0 " || value.is_some_and(is_none)
}

/// Whether a value tells of a failure or a warning, even within a name such as `payment_failed`.
pub(crate) fn tells_of_trouble(value: &str) -> bool {
    static TROUBLE: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        AhoCorasick::builder().ascii_case_insensitive(true).build(FAILURE_WORDS.iter().chain(&["warn"])).ok()
    });
    TROUBLE.as_ref().is_some_and(|trouble| trouble.is_match(value))
}

/// Returns the first word of failure in a line and the next two that have no digit, which tell what kind it is.
pub(crate) fn failure_phrase(line: &str) -> Vec<&str> {
    let is_failure = |word: &&str| severity(word) > 0.0;
    words(line).skip_while(|word| !is_failure(word)).filter(|word| !has_digit(word)).take(3).collect()
}
