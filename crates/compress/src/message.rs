//! What is not a tool's result: a tool's description, a user's message, and worked examples.

use std::ops::Range;

use crate::text::{LOSSY_HEADING, sentences};
use crate::{Compressed, Goal, Level, compress_result, line_ends, words};

const PARAGRAPH: &str = "\n\n";
/// One example shows a form, and a second what may vary in it.
const EXAMPLES_KEPT: usize = 2;
const MIN_EXAMPLES: usize = 4;
const MAX_LABEL_BYTES: usize = 20;
/// A sentence with one of these says how a tool must be called, not what it is for.
const RULE_WORDS: [&str; 10] =
    ["always", "cannot", "default", "defaults", "format", "must", "never", "not", "only", "required"];

/// Shortens the description of a tool or of a parameter to its opening and its rules.
pub fn compress_description(text: &str, level: Level) -> Option<Compressed> {
    let opening = match level {
        Level::Lossless | Level::Plain | Level::Safe => return None,
        Level::Medium | Level::Prose => 3,
        Level::Strong => 1,
    };
    let all = sentences::split(text);
    let is_rule = |sentence: &str| {
        words::words(sentence).any(|word| RULE_WORDS.iter().any(|rule| word.eq_ignore_ascii_case(rule)))
    };
    let kept: Vec<usize> = (0..all.len()).filter(|&at| at < opening || is_rule(all[at])).collect();
    let written = format!("{} {LOSSY_HEADING}{} sentences]", sentences::join(&all, &kept), all.len() - kept.len());
    Some(Compressed::lossy(line_ends::ending_like(text, written))).filter(|shortened| shortened.improves_on(text))
}

/// At [`Level::Prose`], shortens the examples or the context in a user's message. The paragraph that
/// asks stays whole, and so does a message of one paragraph.
pub fn compress_message(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    (goal.level == Level::Prose).then(|| line_ends::keeping(text, |text| shorten_message(text, goal)))?
}

fn shorten_message(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let paragraphs: Vec<&str> = text.split_inclusive(PARAGRAPH).collect();
    let shortened = match spare_examples(&paragraphs) {
        Some((spare, notice)) => {
            let (kept, asked) = (paragraphs[..spare.start].concat(), paragraphs[spare.end..].concat());
            Compressed::lossy([&kept, &notice, PARAGRAPH, &asked].concat())
        }
        None => {
            let (context, question) = context_and_question(text)?;
            let shorter = compress_result(&text[context.clone()], goal.asking(question))?;
            Compressed { text: [&text[..context.start], &shorter.text, &text[context.end..]].concat(), ..shorter }
        }
    };
    Some(shortened).filter(|shortened| shortened.improves_on(text))
}

/// Of texts that end with a question, the worked examples that can go, and the notice to put in
/// their place. Examples are told by a label, such as `Q:`, with which they and the question all open.
pub fn spare_examples(texts: &[&str]) -> Option<(Range<usize>, String)> {
    fn label(text: &str) -> Option<&str> {
        let (label, _) = text.trim_start().split_once(':')?;
        Some(label)
            .filter(|label| (1..=MAX_LABEL_BYTES).contains(&label.len()) && label.chars().all(char::is_alphabetic))
    }
    let (question, earlier) = texts.split_last()?;
    let wanted = label(question)?;
    let count = earlier.iter().rev().take_while(|text| label(text) == Some(wanted)).count();
    let spare = (count >= MIN_EXAMPLES).then(|| earlier.len() - count + EXAMPLES_KEPT..earlier.len())?;
    Some((spare.clone(), format!("{LOSSY_HEADING}{} more examples]", spare.len())))
}

/// The question is the last paragraph that has a question mark with all after it, or else the last
/// paragraph; unless it is plainly the first.
fn context_and_question(text: &str) -> Option<(Range<usize>, &str)> {
    let body = text.trim_end();
    let (first, rest) = body.split_once(PARAGRAPH)?;
    if first.ends_with('?') && !rest.ends_with('?') {
        return Some((body.len() - rest.len()..body.len(), first));
    }
    let last = body.rfind(PARAGRAPH)?;
    let end = match body[..last].trim_end().ends_with('?') && !body[last..].contains('?') {
        true => body[..last].rfind(PARAGRAPH)?,
        false => last,
    };
    Some((0..end, &body[end..]))
}
