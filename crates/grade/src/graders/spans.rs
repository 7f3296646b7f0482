//! Grades a phrase by exact match and F1, as SQuAD's and HotpotQA's own scripts compute them.

use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::reading::similarity::shared_grams;
use crate::reading::words::{only_number, without_padding};
use crate::{Answer, Grader, Mark, NoAnswer, Score};

/// What the model is told to say where a passage has no answer. The benchmark expects an empty text.
pub const UNANSWERABLE: &str = "unanswerable";
const VERDICT_WORDS: [&str; 3] = ["yes", "no", "noanswer"];

/// The reply must be one of these phrases. If there is none, the question is unanswerable and the reply must say so.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spans {
    pub answers: Vec<String>,
    /// Whether a bare yes or no on either side earns all or nothing, as in HotpotQA.
    pub has_verdicts: bool,
}

#[typetag::serde(name = "spans")]
impl Grader for Spans {
    fn grade(&self, answer: &Answer<'_>) -> Score {
        let text = answer.reply.answer_text();
        // A call has no text, which must not pass for declining to answer.
        let mut score =
            score(&self.answers, self.has_verdicts, answer.reply.calls.first().map_or(&text, |call| &call.id));
        // The whole reply is taken for the answer, so having extracted it does not show that the model gave one.
        if score.mark != Mark::Right && NoAnswer::of(answer.reply).is_some() {
            score.extracted = None;
        }
        score
    }

    fn expected(&self) -> String {
        if self.answers.is_empty() { UNANSWERABLE.to_owned() } else { self.answers.join(" | ") }
    }

    fn stated_answer(&self) -> Option<&str> {
        self.answers.first().map(String::as_str)
    }
}

fn score(answers: &[String], has_verdicts: bool, reply: &str) -> Score {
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
    let mark = Mark::of(if said.is_empty() { correct } else { answers.iter().any(is_right) });
    Score::new(mark, Some(said.join(" "))).with_metrics(metrics)
}

/// The words of a text as the benchmarks compare them: in lower case, and without ASCII punctuation and articles.
fn words(text: &str) -> Vec<String> {
    static ARTICLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:a|an|the)\b"));
    let bare = text.to_lowercase().replace(|c: char| c.is_ascii_punctuation(), "");
    ARTICLE.replace_all(&bare, " ").split_whitespace().map(str::to_owned).collect()
}
