//! What the words of a line say about its worth.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use foldhash::{HashMap, HashSet};

const FAILURES: [&str; 23] = [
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
const DOUBTS: [&str; 8] = ["cannot", "expected", "invalid", "missing", "unable", "unexpected", "warn", "warning"];
const SUCCESSES: [&str; 5] = ["ok", "PASS", "PASSED", "SKIPPED", "XFAIL"];
/// The signs with which test runners mark a failure, wherever they stand in a line.
const FAILURE_SIGNS: [char; 5] = ['✕', '✖', '✗', '✘', '❌'];
/// What test runners put at the start of a line about a test that failed, and about one that did not.
const FAILURE_OPENINGS: [&str; 4] = ["●", "× ", "not ok", "Failure/Error"];
const SUCCESS_OPENINGS: [&str; 9] = ["✓", "✔", "√", "✅", "ok ", "PASS ", "PASSED ", "--- PASS", "=== RUN"];
/// The values with which a field such as `errors=0` says that nothing failed.
const NO_FAILURES: [&str; 6] = ["0", "false", "nil", "None", "none", "null"];
/// A question's words that name nothing.
const FILLERS: &str = "about all and any are can did does find for from has have how its many much not please show that the \
    their there these this was were what when where which who why with you";

/// Letters, digits and underscores.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// From 0 to 3: how plainly a line reports a failure. A word inside a path or a name reports nothing.
pub(crate) fn severity(line: &str) -> f32 {
    let (mut severity, mut passes) = (if has_failure_sign(line) { 3.0 } else { 0.0 }, false);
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
        passes |= SUCCESSES.contains(&word);
        severity = f32::max(
            severity,
            match is_among(&FAILURES) || is_named_error {
                true if !is_in_capitals && is_count_of_none(before, word, after) => 0.0,
                true if is_label => 3.0,
                true => 2.0,
                false if is_among(&DOUBTS) || (is_label && word.ends_with("Warning")) => 0.8,
                false => 0.0,
            },
        );
    }
    if passes && severity < 3.0 { 0.0 } else { severity }
}

/// Whether a line reports a failure, and is not a test that passed with such a word in its name.
pub(crate) fn reports_failure(line: &str) -> bool {
    // Beside a verdict such as `PASSED`, the `KeyError` of `test_lookup[KeyError]` reports nothing.
    let is_pass = || {
        line.split(' ').any(|word| SUCCESSES.contains(&word))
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
        NO_FAILURES.iter().filter_map(|none| value.trim_start_matches(' ').strip_prefix(none)).any(is_whole)
    };
    let value = after.strip_prefix('"').unwrap_or(after).strip_prefix([':', '=']);
    before.ends_with(" 0 ") || before == "0 " || value.is_some_and(is_none)
}

/// Whether a value tells of a failure or a warning, even within a name such as `payment_failed`.
pub(crate) fn tells_of_trouble(value: &str) -> bool {
    static TROUBLE: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        AhoCorasick::builder().ascii_case_insensitive(true).build(FAILURES.iter().chain(&["warn"])).ok()
    });
    TROUBLE.as_ref().is_some_and(|trouble| trouble.is_match(value))
}

/// The first word of failure in a line, and the next two that are no numbers.
pub(crate) fn complaint(line: &str) -> Vec<&str> {
    let is_failure = |word: &&str| severity(word) > 0.0;
    words(line).skip_while(|word| !is_failure(word)).filter(|word| !has_digit(word)).take(3).collect()
}

/// What a question mentions.
pub(crate) struct Asked {
    /// In lower case, as are the sets.
    text: String,
    /// Its words, without the fillers.
    words: HashSet<String>,
    /// What stands between its spaces, such as `v1.2` or `a.js`.
    values: HashSet<String>,
    /// Its words that can only be names, such as `load_all` or `j531`.
    names: HashSet<String>,
}

impl Asked {
    pub(crate) fn new(question: &str) -> Asked {
        let text = question.to_lowercase();
        let is_telling = |word: &&str| (word.len() >= 3 || has_digit(word)) && !is_filler(word);
        let is_name = |word: &&str| {
            let is_camel =
                word.as_bytes().windows(2).any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase());
            word.len() >= 3 && (has_digit(word) || word.contains('_') || is_camel)
        };
        let values = text.split_whitespace().map(|value| value.trim_matches(|c: char| !c.is_alphanumeric()));
        Asked {
            words: words(&text).filter(is_telling).map(str::to_owned).collect(),
            values: values.filter(|value| !value.is_empty() && !is_filler(value)).map(str::to_owned).collect(),
            names: words(question).filter(is_name).map(str::to_lowercase).collect(),
            text,
        }
    }

    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.values.contains(lowered(word).as_ref()) || self.words.contains(lowered(word).as_ref())
    }

    /// Whether it spells out all of a value.
    pub(crate) fn has_value(&self, value: &str) -> bool {
        value.len() <= self.text.len() && {
            let value = lowered(value);
            self.values.contains(value.as_ref()) || (value.trim().contains(' ') && self.text.contains(value.as_ref()))
        }
    }

    /// Whether a text holds one of its names.
    pub(crate) fn is_named_in(&self, text: &str) -> bool {
        !self.names.is_empty() && words(&lowered(text)).any(|word| self.names.contains(word))
    }

    /// Whether it has a name that some line holds, and only a few do.
    pub(crate) fn singles_out(&self, lines: &[&str]) -> bool {
        const FEW: usize = 3;
        !self.names.is_empty()
            && counted(&found(&self.names, lines.iter().copied())).values().any(|&count| count <= FEW)
    }

    /// For each line, how well it answers: each word counts for more, the fewer lines have it.
    pub(crate) fn relevance<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<f32> {
        let found = found(&self.words, lines);
        let counts = counted(&found);
        found.iter().map(|words| words.iter().map(|word| 1.0 / counts[word] as f32).sum()).collect()
    }
}

/// The wanted words of each line, each once.
fn found<'w, 'a>(wanted: &'w HashSet<String>, lines: impl Iterator<Item = &'a str>) -> Vec<Vec<&'w str>> {
    let found_in = |line: &str| {
        let lower = lowered(if wanted.is_empty() { "" } else { line });
        let mut found: Vec<&str> = words(&lower).filter_map(|word| wanted.get(word)).map(String::as_str).collect();
        found.sort_unstable();
        found.dedup();
        found
    };
    lines.map(found_in).collect()
}

fn counted<'w>(found: &[Vec<&'w str>]) -> HashMap<&'w str, usize> {
    let mut counts = HashMap::default();
    found.iter().flatten().for_each(|word| *counts.entry(*word).or_default() += 1);
    counts
}

fn lowered(text: &str) -> Cow<'_, str> {
    match text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        true => text.to_lowercase().into(),
        false => text.into(),
    }
}

/// The word must be in lower case.
pub(crate) fn is_filler(word: &str) -> bool {
    FILLERS.split(' ').any(|filler| filler == word)
}

pub(crate) fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}
