//! Grades a worked solution by the number that it comes to.

use std::sync::LazyLock;

use pressgauge_protocol::Finish;
use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::reading::afterword::before_afterword;
use crate::reading::stance::{Stance, stance};
use crate::reading::words::{Word, only_number, spelt_out, without_padding, words};
use crate::{Answer, Grader, Mark, Score};

/// The reply works towards a number, and must end with this one.
#[derive(Debug, Serialize, Deserialize)]
pub struct FinalNumber {
    pub answer: String,
}

/// A number that a reply ends on, and whether the reply means it.
type Conclusion = (String, Stance);

#[typetag::serde(name = "final-number")]
impl Grader for FinalNumber {
    fn grade(&self, answer: &Answer<'_>) -> Score {
        let key = only_number(&self.answer);
        let is_key = |(number, stance): &Conclusion| {
            *stance != Stance::Denies
                && key.as_ref().is_some_and(|key| without_padding(&key.text) == without_padding(number))
        };
        let answering = before_afterword(answer.text);
        let mut found = (answering.map(stated_numbers).filter(|stated| !stated.is_empty()))
            .unwrap_or_else(|| stated_numbers(answer.text));
        // The last number of a reply that was cut off is a step on the way, so only a stated answer counts there.
        if found.is_empty() && answer.reply.finish != Finish::Capped {
            let closing_words = words(last_statement(answer.text));
            found.extend(number_in_bold(&closing_words).or_else(|| last_number(answer.text)));
            // In "She earns 18 in 7 days", the last number is not the answer. Such a reply must not count as surely wrong.
            if !found.iter().any(is_key) {
                let others = numbers_among(&closing_words).into_iter().chain(answering.and_then(last_number));
                found.extend(others.filter(is_key));
            }
        }
        let mark = match found.iter().any(is_key) {
            true if found.iter().all(|found| is_key(found) && found.1 == Stance::Gives) => Mark::Right,
            true => Mark::CannotTell,
            false => Mark::Wrong,
        };
        Score::new(mark, found.into_iter().next().map(|(number, _)| number))
            .with_metrics(lm_eval_metrics(&self.answer, &answer.reply.answer_text()))
    }

    fn expected(&self) -> String {
        self.answer.clone()
    }
}

/// The number after each `####`, or else the one after the last words that announce an answer.
fn stated_numbers(reply: &str) -> Vec<Conclusion> {
    // A heading such as "#### 1. Find the cost" is no answer.
    static MARKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)####[ \t]*([^\p{L}\n#]+(?:[\p{Ll}][^\n]*)?)$"));
    static NUMBERED_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]+[.)] +\p{L}"));
    static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\\boxed\{((?:[^{}]|\{[^{}]*\})+)\}|\banswer(?: is\b:?|\**:)[\s*]*((?:[^.\n]|\.\S)+)")
    });
    let number_in = |statement: &str| {
        let said = words(statement.rsplit('=').next().unwrap_or(statement));
        conclusion(&said, said.iter().position(|word| word.is_number)?)
    };
    let marks = MARKED.captures_iter(reply).filter(|found| !NUMBERED_HEADING.is_match(&found[1]));
    let marked: Vec<Conclusion> = marks.filter_map(|found| number_in(&found[1])).collect();
    if !marked.is_empty() {
        return marked;
    }
    // A solution may open with the prompt's own "Answer:", and only then start on its work.
    let opens_work = |found: &regex::Captures<'_>| {
        let whole = found.get_match();
        let line = reply[found.get(2).map_or(whole.end(), |statement| statement.start())..].lines().next();
        reply[..whole.start()].trim().is_empty()
            && whole.as_str().to_lowercase().starts_with("answer:")
            && line.and_then(only_number).is_none()
    };
    let statements = ANNOUNCED.captures_iter(reply).filter(|found| !opens_work(found));
    statements.filter_map(|found| number_in(found.get(1).or(found.get(2))?.as_str())).last().into_iter().collect()
}

/// The last statement runs from the last full stop, line break or equals sign that something follows.
fn last_statement(reply: &str) -> &str {
    let text = reply.trim_end();
    let start = [". ", "\n", "="].iter().filter_map(|sign| Some(text.rfind(sign)? + sign.len())).max();
    &text[start.unwrap_or(0)..]
}

fn numbers_among(said: &[Word]) -> Vec<Conclusion> {
    (0..said.len()).filter(|&at| said[at].is_number).filter_map(|at| conclusion(said, at)).collect()
}

/// Gives the number that is set in bold type, if only one is.
fn number_in_bold(said: &[Word]) -> Option<Conclusion> {
    let mut is_bold = false;
    let in_bold = (0..said.len()).filter(|&at| {
        is_bold ^= said[at].gap.matches("**").count() % 2 == 1;
        is_bold && said[at].is_number
    });
    let [at] = Vec::from_iter(in_bold)[..] else { return None };
    conclusion(said, at)
}

fn last_number(reply: &str) -> Option<Conclusion> {
    let said = words(reply);
    let in_words = || said.iter().rposition(|word| spelt_out(word).is_some());
    conclusion(&said, said.iter().rposition(|word| word.is_number).or_else(in_words)?)
}

fn conclusion(said: &[Word], at: usize) -> Option<Conclusion> {
    let word = said.get(at)?;
    Some((spelt_out(word).unwrap_or_else(|| word.text.clone()), stance(said, at..at + 1)))
}

/// Extracts the answer in lm-eval's two ways. lm-eval compares strings, so that `$29.00` fails against `29`. This compares numbers.
fn lm_eval_metrics(answer: &str, reply: &str) -> [(&'static str, f64); 2] {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"#### (-?[0-9.,]+)"));
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(r"-?[$0-9.,]{2,}|-?[0-9]+"));
    let number = |text: &str| text.replace([',', '$'], "").trim_end_matches('.').parse::<f64>().ok();
    let is_right = |found: Option<regex::Match<'_>>| {
        found.and_then(|found| number(found.as_str())).is_some_and(|found| Some(found) == number(answer))
    };
    let strict = is_right(MARKED.captures(reply).and_then(|found| found.get(1)));
    [("strict_match", strict.into()), ("flexible_extract", is_right(ANY.find_iter(reply).last()).into())]
}
