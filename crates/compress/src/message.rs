//! Shortens what is not a tool's result: a tool's description, a user's message, and worked examples.

use std::ops::Range;

use crate::text::{LOSSY_HEADING, sentences};
use crate::{Compressed, Goal, Level, compress_result, line_ends, words};

const PARAGRAPH_BREAK: &str = "\n\n";
/// One example shows a form, and a second what may vary in it.
const EXAMPLES_KEPT: usize = 2;
const MIN_EXAMPLES: usize = 4;
const MAX_LABEL_BYTES: usize = 20;
/// A sentence with one of these says how a tool must be called, not what it is for.
const RULE_WORDS: [&str; 10] =
    ["always", "cannot", "default", "defaults", "format", "must", "never", "not", "only", "required"];

/// Shortens the description of a tool or of a parameter to its opening and its rules.
pub fn compress_description(text: &str, level: Level) -> Option<Compressed> {
    let opening_sentences = match level {
        Level::Lossless | Level::Plain | Level::Safe | Level::Agent => return None,
        Level::Medium | Level::Prose => 3,
        Level::Strong => 1,
    };
    let all = sentences::split(text);
    let is_rule_word = |word: &str| RULE_WORDS.iter().any(|rule| word.eq_ignore_ascii_case(rule));
    let is_rule = |sentence: &str| words::words(sentence).any(is_rule_word);
    let kept: Vec<usize> = (0..all.len()).filter(|&at| at < opening_sentences || is_rule(all[at])).collect();
    let written = format!("{} {LOSSY_HEADING}{} sentences]", sentences::join(&all, &kept), all.len() - kept.len());
    Compressed::lossy(line_ends::match_final_end(text, written), text)
}

/// At [`Level::Prose`], shortens the examples or the context in a user's message. The paragraph that
/// asks stays whole, and so does a message of one paragraph.
pub fn compress_message(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    if goal.level != Level::Prose {
        return None;
    }
    line_ends::compress_keeping(text, |text| shorten_message(text, goal))
}

fn shorten_message(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let paragraphs: Vec<&str> = text.split_inclusive(PARAGRAPH_BREAK).collect();
    if let Some(WorkedExamples { first, spare, notice }) = WorkedExamples::among(&paragraphs) {
        let [opening, kept, question] =
            [0..first, first..spare.start, spare.end..paragraphs.len()].map(|range| paragraphs[range].concat());
        return Compressed::lossy([&opening, &notice, PARAGRAPH_BREAK, &kept, &question].concat(), text);
    }
    let (context, question) = context_and_question(text)?;
    let mut shortened = compress_result(&text[context.clone()], goal.asking(question))?;
    shortened.text = [&text[..context.start], &shortened.text, &text[context.end..]].concat();
    shortened.improves_on(text).then_some(shortened)
}

/// The worked examples before a question, by their places among the texts of a prompt.
pub struct WorkedExamples {
    /// The place of the first example, which stays.
    pub first: usize,
    /// The places of the examples that can go.
    pub spare: Range<usize>,
    /// This goes before the first example. Next to the question, a model takes it for a request to write the missing ones.
    pub notice: String,
}

impl WorkedExamples {
    /// Finds the examples among texts that end with a question, if there are enough to leave some out.
    /// Examples are told by a label, such as `Q:`, with which they and the question all open.
    pub fn among(texts: &[&str]) -> Option<WorkedExamples> {
        fn label(text: &str) -> Option<&str> {
            let (label, _) = text.trim_start().split_once(':')?;
            ((1..=MAX_LABEL_BYTES).contains(&label.len()) && label.chars().all(char::is_alphabetic)).then_some(label)
        }
        let (question, earlier) = texts.split_last()?;
        let wanted = label(question)?;
        let count = earlier.iter().rev().take_while(|text| label(text) == Some(wanted)).count();
        let first = earlier.len() - count;
        (count >= MIN_EXAMPLES).then(|| WorkedExamples {
            first,
            spare: first + EXAMPLES_KEPT..earlier.len(),
            notice: format!("{LOSSY_HEADING}{} of {count} examples]", count - EXAMPLES_KEPT),
        })
    }
}

/// Splits a message into the range of its context and its question. The question is the first paragraph if that
/// ends with a question mark and the message does not. Otherwise it is the last paragraph, together with the one
/// before if that one asks and the last does not.
fn context_and_question(text: &str) -> Option<(Range<usize>, &str)> {
    let body = text.trim_end();
    let (first, rest) = body.split_once(PARAGRAPH_BREAK)?;
    if first.ends_with('?') && !rest.ends_with('?') {
        return Some((body.len() - rest.len()..body.len(), first));
    }
    let last = body.rfind(PARAGRAPH_BREAK)?;
    let is_question_earlier = body[..last].trim_end().ends_with('?') && !body[last..].contains('?');
    let end = if is_question_earlier { body[..last].rfind(PARAGRAPH_BREAK)? } else { last };
    Some((0..end, &body[end..]))
}
