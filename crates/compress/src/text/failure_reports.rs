//! Finds the reports of failures in each kind of text.

use super::line_shapes::{has_time, hit_path, looks_like_code};
use crate::failure_words::{has_failure_sign, reports_failure, severity};
use crate::words::{split_digits, strip_number};

pub(super) struct FailureReport {
    /// The index of the line or sentence that says that something failed.
    pub(super) place: usize,
    /// The indices of the other lines that are a part of the report.
    pub(super) nearby: Vec<usize>,
    pub(super) text: String,
}

/// Finds the failures in a log. Some tools say the same of every failure, and tell them apart on a line nearby.
/// Such a line is taken as a part of the report: the file above a linter's findings, the numbered name of a
/// test, or the place in the source.
pub(super) fn in_log(lines: &[&str]) -> Vec<FailureReport> {
    let (mut reports, mut file) = (Vec::new(), None);
    for (at, line) in lines.iter().enumerate() {
        if strip_number(line.trim_start()).is_none() {
            file = None;
        }
        if !reports_failure(line) {
            file = if is_file_name(line) { Some(at) } else { file };
            continue;
        }
        let name = (at.saturating_sub(2)..at).rfind(|&above| is_numbered_name(lines[above]));
        let source = Some(at + 1).filter(|&below| lines.get(below).is_some_and(|line| is_place_in_source(line)));
        let [name, source] = [name, source].map(|near| near.filter(|&near| !reports_failure(lines[near])));
        let parts: Vec<&str> = [file, name, Some(at), source].into_iter().flatten().map(|part| lines[part]).collect();
        let nearby = [file, name, source].into_iter().flatten().collect();
        reports.push(FailureReport { place: at, nearby, text: parts.join(" ") });
    }
    reports
}

/// Finds the failures in search results. `texts` has each of the lines without its path.
pub(super) fn in_hits(lines: &[&str], texts: &[&str]) -> Vec<FailureReport> {
    let report =
        |at: usize| FailureReport { place: at, nearby: Vec::new(), text: without_number_of_log_line(lines[at]) };
    (0..lines.len()).filter(|&at| is_failure(texts[at])).map(report).collect()
}

/// In prose a word such as "failed" is a topic, so only a label such as `ERROR` reports a failure.
pub(super) fn in_prose(sentences: &[&str]) -> Vec<FailureReport> {
    let report = |at: usize| FailureReport { place: at, nearby: Vec::new(), text: sentences[at].to_owned() };
    (0..sentences.len()).filter(|&at| severity(sentences[at]) >= 3.0).map(report).collect()
}

fn is_file_name(line: &str) -> bool {
    const MAX_BYTES: usize = 400;
    line.len() <= MAX_BYTES && line.contains('.') && line.contains(['/', '\\']) && !line.contains(' ')
}

/// Whether a line is like `3) testTotals(OrderTest)`.
fn is_numbered_name(line: &str) -> bool {
    strip_number(line.trim_start()).is_some_and(|rest| rest.starts_with(") "))
}

/// Whether a line is like ` --> src/order.rs:41:5` or `    order_test.go:41: totals differ`.
fn is_place_in_source(line: &str) -> bool {
    line.trim_start().starts_with("--> ") || (line.starts_with([' ', '\t']) && hit_path(line.trim_start()).is_some())
}

/// Whether a hit, given without its path, is a failure that a program reported. Source code that
/// raises or handles an error is not one.
fn is_failure(numbered: &str) -> bool {
    let after_number = split_digits(numbered).1;
    let after_column = || after_number.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    let text = after_number.strip_prefix('-').unwrap_or_else(after_column);
    let is_diagnostic = [" error", " fatal error"].iter().any(|label| text.starts_with(label));
    let is_verdict = |word: &str| word.bytes().all(|byte| byte.is_ascii_uppercase()) && reports_failure(word);
    let is_source = || text.starts_with([' ', '\t', '#']) || looks_like_code(text);
    let is_reported = || is_diagnostic || has_failure_sign(text) || text.split([' ', ':', '[', ']']).any(is_verdict);
    reports_failure(text) && (is_reported() || !is_source())
}

/// The number of a line that has a time stamp says no more than the stamp does, so it would make
/// each repeat of a failure look distinct.
fn without_number_of_log_line(line: &str) -> String {
    let Some(path) = hit_path(line) else { return line.to_owned() };
    let (path_and_separator, numbered) = line.split_at(path.len() + 1);
    let text = &split_digits(numbered).1[1..];
    if has_time(text) { format!("{path_and_separator} {text}") } else { line.to_owned() }
}
