//! Grades a reply to a multiple-choice question.

use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::reading::named_value::first_named;
use crate::{Answer, Grader, Mark, Score};

/// The reply must pick the choice at the index `answer`, by its letter or by its text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Choice {
    pub answer: usize,
    pub choices: Vec<String>,
}

#[typetag::serde(name = "choice")]
impl Grader for Choice {
    fn grade(&self, answer: &Answer<'_>) -> Score {
        let index = picked(&self.choices, answer.text);
        Score::new(Mark::of(index == Some(self.answer)), index.map(|index| letter(index).to_string()))
    }

    fn expected(&self) -> String {
        format!("{}. {}", letter(self.answer), self.choices.get(self.answer).map_or("", String::as_str))
    }
}

/// The letter of the choice at this index.
pub fn letter(index: usize) -> char {
    ('A'..='Z').nth(index).unwrap_or('?')
}

/// Finds the choice that a reply picks. A letter that opens the reply or is called the answer comes first, then the text of
/// a choice, and then a letter that stands alone.
fn picked(choices: &[String], reply: &str) -> Option<usize> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\s*(\[]*([A-Za-z])(?:[.:)\]*](?:\W|$)|\s*$|\s*\n| is\b)"));
    static CALLED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i:answer|choice|option)(?: is)?[\s:*(\[]+([B-HJ-Z]\b|[AI](?:[^\w ]|$| [^a-z]| is\b))")
    });
    static ALONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([B-HJ-Z]\b|[AI](?:[^\w ']|$| is\b))"));
    // In "not B", "B is wrong" and "B or C", the reply does not pick the letter.
    static DENIAL_BEFORE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i:\bnot|n't|cannot|never|\bor)(?: be)?(?: (?i:answer|choice|option))?[\s*(\[]*$"));
    static DENIAL_AFTER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[)\]*]*(?: (?:is|was) (?:wrong|incorrect|false|not)\b| isn't|,? or\b)"));
    let indices = |pattern: &Regex| -> Vec<usize> {
        let starts = pattern.captures_iter(reply).filter_map(|found| Some(found.get(1)?.start()));
        let given =
            starts.filter(|&at| !DENIAL_BEFORE.is_match(&reply[..at]) && !DENIAL_AFTER.is_match(&reply[at + 1..]));
        let letters = given.map(|at| usize::from(reply.as_bytes()[at].to_ascii_uppercase() - b'A'));
        letters.filter(|&index| index < choices.len()).collect()
    };
    // A reply that repeats the list of choices opens with the first, and has not picked it.
    let repeats_list = reply.trim_start().starts_with(['A', '('])
        && (0..choices.len()).all(|index| {
            reply.lines().any(|line| {
                line.trim_start_matches([' ', '(', '*']).starts_with(&[letter(index)][..])
                    && line.contains(&choices[index])
            })
        });
    if repeats_list && choices.len() > 1 {
        return indices(&CALLED).pop();
    }
    let by_text = || {
        let (first, others) = choices.split_first()?;
        first_named(first, others, reply)
            .and_then(|named| choices.iter().position(|choice| choice == named.value && !named.is_doubtful))
    };
    // A reply that lists several letters has picked none.
    let alone = || Some(indices(&ALONE)).filter(|found| found.iter().all(|index| *index == found[0]))?.pop();
    indices(&OPENING).pop().or_else(|| indices(&CALLED).pop()).or_else(by_text).or_else(alone)
}
