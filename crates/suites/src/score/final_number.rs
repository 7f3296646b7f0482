//! The number that a worked solution comes to.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::numbers::{Word, only_number, spelt_out, without_padding, words};
use super::{Mark, Score};
use crate::terms::pattern;

/// The last number of a reply that was cut off is a step on the way, so only a stated answer counts there.
pub(super) fn score(answer: &str, reply: &str, is_cut: bool) -> Score {
    let found = stated(reply).or_else(|| last_number(reply).filter(|_| !is_cut));
    let is_right =
        |found: &String| only_number(answer).is_some_and(|key| without_padding(&key.text) == without_padding(found));
    Score { mark: Mark::of(found.as_ref().is_some_and(is_right)), extracted: found, metrics: BTreeMap::new() }
}

/// The number after the first `####`, or else after the last words that announce an answer.
fn stated(reply: &str) -> Option<String> {
    // A heading such as "#### 1. Find the cost" is no answer.
    static MARKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)####[ \t]*([^\p{L}\n#]+(?:[\p{Ll}][^\n]*)?)$"));
    static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\\boxed\{((?:[^{}]|\{[^{}]*\})+)\}|\banswer(?: is\b:?|\**:)[\s*]*((?:[^.\n]|\.\S)+)")
    });
    let number_in = |statement: &str| {
        let result = statement.rsplit('=').next().unwrap_or(statement);
        words(result).into_iter().find(|word| word.is_number).map(|word| word.text)
    };
    let marked = MARKED.captures_iter(reply).find_map(|found| number_in(&found[1]));
    // A solution may open with the prompt's own "Answer:", and only then start on its work.
    let announced = || {
        let opens_work = |found: &regex::Captures<'_>| {
            let whole = found.get_match();
            reply[..whole.start()].trim().is_empty() && whole.as_str().to_lowercase().starts_with("answer:")
        };
        let statements = ANNOUNCED.captures_iter(reply).filter(|found| !opens_work(found));
        statements.filter_map(|found| number_in(found.get(1).or(found.get(2))?.as_str())).last()
    };
    marked.or_else(announced)
}

fn last_number(reply: &str) -> Option<String> {
    let said: Vec<Word> = words(reply);
    let in_digits = said.iter().rfind(|word| word.is_number).map(|word| word.text.clone());
    in_digits.or_else(|| said.iter().rev().find_map(spelt_out))
}

/// lm-eval's two extractions. It compares strings, so that `$29.00` fails against `29`; this compares numbers.
pub(super) fn metrics(answer: &str, reply: &str) -> BTreeMap<String, f64> {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"#### (-?[0-9.,]+)"));
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(r"-?[$0-9.,]{2,}|-?[0-9]+"));
    let number = |text: &str| text.replace([',', '$'], "").trim_end_matches('.').parse::<f64>().ok();
    let is_right = |found: Option<regex::Match<'_>>| {
        found.and_then(|found| number(found.as_str())).is_some_and(|found| Some(found) == number(answer))
    };
    let strict = is_right(MARKED.captures(reply).and_then(|found| found.get(1)));
    let metrics = [("strict_match", strict), ("flexible_extract", is_right(ANY.find_iter(reply).last()))];
    metrics.into_iter().map(|(name, right)| (name.to_owned(), f64::from(right))).collect()
}
