//! Chooses the grader for an answer that a user has written down.

use crate::graders::final_number::FinalNumber;
use crate::graders::free_text::FreeText;
use crate::graders::value::NamedValue;
use crate::reading::words::only_number;
use crate::{AnswerKey, References, phrase};

/// An expected answer with more terms than this is prose, which a reply will not repeat word for word.
pub(crate) const MAX_VALUE_TERMS: usize = 8;

/// `rivals` are the wrong answers that a reply might name instead.
pub fn key_for_answer(answer: String, mut rivals: Vec<String>, question: &str) -> AnswerKey {
    if let Some((_, marked)) = answer.rsplit_once("####")
        && let Some(number) = only_number(marked)
    {
        // The benchmark's own metrics read a plain number, with its commas.
        let is_plain = marked.trim().replace(',', "").parse::<f64>().is_ok();
        return FinalNumber { answer: if is_plain { marked.trim().to_owned() } else { number.text } }.into();
    }
    if phrase(&answer).len() > MAX_VALUE_TERMS {
        return FreeText(References { question: question.to_owned(), right: vec![answer], wrong: rivals }).into();
    }
    for [one, opposite] in [["yes", "no"], ["no", "yes"], ["true", "false"], ["false", "true"]] {
        if answer.eq_ignore_ascii_case(one) {
            rivals.push(opposite.to_owned());
        }
    }
    NamedValue { answer, rivals }.into()
}
