//! Exact match and F1, as SQuAD's and HotpotQA's own scripts compute them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::numbers::{only_number, without_padding};
use super::similarity::shared_grams;
use super::{Mark, Score};
use crate::terms::pattern;

/// What the model is told to say where a passage has no answer. The benchmark expects an empty text.
pub(crate) const UNANSWERABLE: &str = "unanswerable";
const VERDICT_WORDS: [&str; 3] = ["yes", "no", "noanswer"];

/// With no answers, the question is unanswerable. `has_verdicts` gives no part of a point where
/// either side is a bare yes or no, as HotpotQA does.
pub(super) fn score(answers: &[String], has_verdicts: bool, reply: &str) -> Score {
    let said = Some(words(reply)).filter(|said| *said != [UNANSWERABLE]).unwrap_or_default();
    let mut expected: Vec<Vec<String>> =
        answers.iter().map(|answer| words(answer)).filter(|words| !words.is_empty()).collect();
    if expected.is_empty() {
        expected.push(Vec::new());
    }
    let is_verdict = |words: &[String]| has_verdicts && VERDICT_WORDS.iter().any(|verdict| words == [*verdict]);
    let f1 = |answer: &Vec<String>| match *answer == said {
        true => 1.0,
        false if is_verdict(answer) || is_verdict(&said) => 0.0,
        false => 2.0 * shared_grams(1, answer, &said) as f64 / (answer.len() + said.len()) as f64,
    };
    let correct = expected.contains(&said);
    let metrics = [("exact_match", f64::from(correct)), ("f1", expected.iter().map(f1).fold(0.0, f64::max))];
    // The benchmark drops signs and points with all other punctuation, so that -40 would equal 40, and 2.5 equal 25.
    let numbers = |answer: &String| only_number(answer).zip(only_number(reply));
    let is_right = |answer: &String| match numbers(answer) {
        Some((key, said)) => without_padding(&key.text) == without_padding(&said.text),
        None => correct && words(answer) == said,
    };
    Score {
        mark: Mark::of(if said.is_empty() { correct } else { answers.iter().any(is_right) }),
        extracted: Some(said.join(" ")),
        metrics: BTreeMap::from(metrics.map(|(name, value)| (name.to_owned(), value))),
    }
}

/// In lower case, without ASCII punctuation and articles.
fn words(text: &str) -> Vec<String> {
    static ARTICLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:a|an|the)\b"));
    let bare = text.to_lowercase().replace(|c: char| c.is_ascii_punctuation(), "");
    ARTICLE.replace_all(&bare, " ").split_whitespace().map(str::to_owned).collect()
}
