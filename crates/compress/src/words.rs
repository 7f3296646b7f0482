//! What the words of a line say about its worth.

use foldhash::HashSet;

const FAILURES: [&str; 20] = [
    "abort",
    "aborted",
    "assert",
    "assertion",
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
    "timeout",
    "traceback",
];
const DOUBTS: [&str; 8] = ["cannot", "expected", "invalid", "missing", "unable", "unexpected", "warn", "warning"];
const SUCCESSES: [&str; 5] = ["ok", "PASS", "PASSED", "SKIPPED", "XFAIL"];
const FAILURE_SIGNS: [char; 5] = ['●', '✕', '✗', '✘', '❌'];
/// A question's words that name nothing.
const FILLERS: &str = "about all and any are can did does find for from has have how its many much not please show that the \
    their there these this was were what when where which who why with you";

/// Letters, digits and underscores.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// From 0 to 3: how plainly a line reports a failure. A word inside a path or a name reports nothing.
pub(crate) fn severity(line: &str) -> f32 {
    let (mut severity, mut passes) = (if line.trim_start().starts_with(FAILURE_SIGNS) { 3.0 } else { 0.0 }, false);
    for word in words(line).filter(|word| word.len() >= 2) {
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        let (before, after) = (&line[..start], &line[start + word.len()..]);
        let runs_on = after.strip_prefix(['.', '-', '/']).is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        if before.ends_with(['/', '-', '\\']) || runs_on {
            continue;
        }
        let is_among = |list: &[&str]| list.iter().any(|known| word.eq_ignore_ascii_case(known));
        let is_named_error = word.len() > 6 && (word.ends_with("Error") || word.ends_with("Exception"));
        let is_label = after.starts_with([':', '[', ']', '!']) || word.bytes().all(|byte| byte.is_ascii_uppercase());
        passes |= SUCCESSES.contains(&word);
        severity = f32::max(
            severity,
            match is_among(&FAILURES) || is_named_error {
                true if before.ends_with(" 0 ") || before == "0 " => 0.0,
                true if is_label => 3.0,
                true => 2.0,
                false if is_among(&DOUBTS) || (is_label && word.ends_with("Warning")) => 0.8,
                false => 0.0,
            },
        );
    }
    if passes && severity < 3.0 { 0.0 } else { severity }
}

/// The first word of failure in a line, and the next two that are no numbers.
pub(crate) fn complaint(line: &str) -> Vec<&str> {
    let is_failure = |word: &&str| severity(word) > 0.0;
    words(line)
        .skip_while(|word| !is_failure(word))
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        .take(3)
        .collect()
}

/// For each line, how well it answers a question: each of its words counts for more, the fewer lines have it.
pub(crate) fn relevance<'a>(lines: impl Iterator<Item = &'a str>, question: &str) -> Vec<f32> {
    let is_telling = |word: &String| word.len() >= 3 && !FILLERS.split(' ').any(|filler| filler == word);
    let asked: HashSet<String> = words(question).map(str::to_lowercase).filter(is_telling).collect();
    let found_in = |line: &str| {
        let lower = if asked.is_empty() { String::new() } else { line.to_lowercase() };
        let mut found: Vec<&str> = words(&lower).filter_map(|word| asked.get(word)).map(String::as_str).collect();
        found.sort_unstable();
        found.dedup();
        found
    };
    let found: Vec<Vec<&str>> = lines.map(found_in).collect();
    let mut counts: foldhash::HashMap<&str, f32> = foldhash::HashMap::default();
    found.iter().flatten().for_each(|word| *counts.entry(word).or_default() += 1.0);
    found.iter().map(|words| words.iter().map(|word| 1.0 / counts[word]).sum()).collect()
}
