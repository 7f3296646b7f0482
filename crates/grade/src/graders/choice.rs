//! Grades a reply to a multiple-choice question.

use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::reading::afterword::before_afterword;
use crate::reading::answer_label::after_answer_label;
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
        let indices = picked(&self.choices, answer.text);
        let mark = match indices.contains(&self.answer) {
            true if !is_one_letter(&indices) => Mark::CannotTell,
            is_right => Mark::of(is_right),
        };
        Score::new(mark, indices.last().map(|&index| letter(index).to_string()))
    }

    fn number_of_choices(&self) -> Option<usize> {
        Some(self.choices.len())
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
/// a choice, and then a letter that stands alone. There are several if the reply speaks of several options and settles on none.
fn picked(choices: &[String], reply: &str) -> Vec<usize> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\s*(\[]*([A-Za-z])(?:[.:)\]*](?:\W|$)|\s*$|\s*\n| is\b)"));
    // The letters A and I are also words, so more must follow them.
    const LETTER: &str = r"([B-HJ-Z]\b|[AI](?:[^\w ]|$| [^a-z]| is\b))";
    static CALLED_THE_ANSWER: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i:answer|choice|option)(?: is[\s:]|\**:)[\s*(\[]*{LETTER}")));
    static SPOKEN_OF: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i:answer|choice|option)[\s*(\[]+{LETTER}")));
    static ALONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([B-HJ-Z]\b|[AI](?:[^\w ']|$| is\b))"));
    let last = |pattern: &Regex, text: &str| letters_given(pattern, text, choices).pop();
    let by_text = |text: &str| {
        let (first, others) = choices.split_first()?;
        first_named(first, others, text)
            .and_then(|named| choices.iter().position(|choice| choice == named.value && !named.is_doubtful))
    };
    let called_the_answer = before_afterword(reply)
        .and_then(|answering| last(&CALLED_THE_ANSWER, answering))
        .or_else(|| last(&CALLED_THE_ANSWER, reply));
    let is_list = repeats_the_list(choices, reply);
    let opening = match after_answer_label(reply) {
        _ if is_list => None,
        // The label names the first choice only if nothing after it names one.
        Some(rest) => {
            let first_line = rest.lines().next().unwrap_or_default();
            (last(&OPENING, first_line).or(called_the_answer).or_else(|| by_text(first_line)))
                .or_else(|| last(&OPENING, reply))
        }
        None => last(&OPENING, reply),
    };
    let spoken_of = letters_given(&SPOKEN_OF, reply, choices);
    match opening.or(called_the_answer) {
        Some(index) => vec![index],
        None if !spoken_of.is_empty() || is_list => spoken_of,
        None => {
            // A reply that lists several letters has picked none.
            let alone = || Some(letters_given(&ALONE, reply, choices)).filter(|found| is_one_letter(found))?.pop();
            Vec::from_iter(by_text(reply).or_else(alone))
        }
    }
}

fn is_one_letter(indices: &[usize]) -> bool {
    indices.iter().all(|index| *index == indices[0])
}

/// Gives the index of each choice whose letter the pattern captures. In "not B", "B is wrong" and "B or C", the letter is not given.
fn letters_given(letter_pattern: &Regex, text: &str, choices: &[String]) -> Vec<usize> {
    static DENIAL_BEFORE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i:\bnot|n't|cannot|never|\bor)(?: be)?(?: (?i:answer|choice|option))?[\s*(\[]*$"));
    static DENIAL_AFTER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[)\]*]*(?: (?:is|was) (?:wrong|incorrect|false|untrue|not|a (?:\w+ )?(?:myth|misconception))\b| isn't|,? or\b)",
        )
    });
    let starts = letter_pattern.captures_iter(text).filter_map(|found| Some(found.get(1)?.start()));
    let given = starts.filter(|&at| !DENIAL_BEFORE.is_match(&text[..at]) && !DENIAL_AFTER.is_match(&text[at + 1..]));
    let indices = given.map(|at| usize::from(text.as_bytes()[at].to_ascii_uppercase() - b'A'));
    indices.filter(|&index| index < choices.len()).collect()
}

/// A reply that repeats the list of choices opens with the first, and has not picked it.
fn repeats_the_list(choices: &[String], reply: &str) -> bool {
    let is_listed = |(index, choice): (usize, &String)| {
        let mut lines = reply.lines().map(|line| line.trim_start_matches([' ', '(', '*']));
        lines.any(|line| line.starts_with(letter(index)) && line.contains(choice))
    };
    choices.len() > 1 && reply.trim_start().starts_with(['A', '(']) && choices.iter().enumerate().all(is_listed)
}
