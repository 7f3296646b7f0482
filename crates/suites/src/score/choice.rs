//! Finds the choice that a reply picks.

use std::sync::LazyLock;

use regex::Regex;

use super::value::first_named;
use crate::terms::pattern;

/// The letter of the choice at this index.
pub(crate) fn letter(index: usize) -> char {
    ('A'..='Z').nth(index).unwrap_or('?')
}

/// A letter that opens the reply or is called the answer; else a choice's text; else a letter that stands alone.
pub(super) fn picked(choices: &[String], reply: &str) -> Option<usize> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\s*(\[]*([A-Za-z])(?:[.:)\]*](?:\W|$)|\s*$|\s*\n| is\b)"));
    static CALLED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i:answer|choice|option)(?: is)?[\s:*(\[]+([B-HJ-Z]\b|[AI](?:[^\w ]|$| [^a-z]| is\b))")
    });
    static ALONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([B-HJ-Z]\b|[AI](?:[^\w ']|$))"));
    let indices = |pattern: &Regex| -> Vec<usize> {
        let letters =
            pattern.captures_iter(reply).map(|found| usize::from(found[1].as_bytes()[0].to_ascii_uppercase() - b'A'));
        letters.filter(|&index| index < choices.len()).collect()
    };
    let by_text = || {
        let (first, others) = choices.split_first()?;
        first_named(first, others, reply)
            .and_then(|named| choices.iter().position(|choice| choice == named.value && !named.is_doubtful))
    };
    // A reply that lists several letters has picked none.
    let alone = || Some(indices(&ALONE)).filter(|found| found.iter().all(|index| *index == found[0]))?.pop();
    indices(&OPENING).pop().or_else(|| indices(&CALLED).pop()).or_else(by_text).or_else(alone)
}
