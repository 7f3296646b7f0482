//! Finds which of several values a reply names first.

use std::cmp::Reverse;

use super::numbers::{Word, spelt_out, without_padding, words};

/// "isn't" is read as the two words "isn" and "t".
const NEGATIONS: [&str; 6] = ["neither", "never", "nor", "not", "t", "cannot"];
/// These may stand between a negation and what it denies, as in "not in May".
const SMALL_WORDS: [&str; 12] = ["a", "an", "at", "be", "been", "by", "equal", "in", "on", "the", "to", "yet"];

/// A value that a reply gives as its answer.
pub(super) struct Named<'a> {
    pub(super) value: &'a str,
    /// Whether a person could not be sure that it is meant, as in "40 or 50".
    pub(super) is_doubtful: bool,
}

/// How closely a reply's words must match. A looser match counts only where no value has a closer one, because
/// "the one that failed is 7" names 7.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Exact,
    /// A number in words, or with more zeros at its end: `29.50` for 29.5.
    OtherSpelling,
    /// `3.1` for 3.10, which is right for an amount and wrong for a version.
    FewerZeros,
}

pub(super) fn first_named<'a>(answer: &'a str, rivals: &'a [String], reply: &str) -> Option<Named<'a>> {
    let said = words(reply);
    let candidates: Vec<(&str, Vec<Word>)> =
        std::iter::once(answer).chain(rivals.iter().map(String::as_str)).map(|value| (value, words(value))).collect();
    let mut found = Vec::new();
    for (value, wanted) in &candidates {
        if wanted.is_empty() {
            // A value of signs alone, such as `>=`, has no words. Its place is after the words that come before it.
            let place = reply.find(value.trim()).map(|at| words(&reply[..at]).len());
            found.extend(place.map(|at| (Closeness::Exact, at, Reverse(value.len()), *value, 0)));
            continue;
        }
        let matches = |(at, window): (usize, &[Word])| {
            let closeness = window.iter().zip(wanted).map(|(said, wanted)| closeness(said, wanted, value));
            let loosest = closeness.collect::<Option<Vec<_>>>()?.into_iter().max()?;
            // Of two that start together, such as `York` and `York Minster`, the longer is the one named.
            (!is_denied(&said, at)).then_some((loosest, at, Reverse(value.len()), *value, wanted.len()))
        };
        found.extend(said.windows(wanted.len()).enumerate().filter_map(matches).min());
    }
    let (closeness, start, _, value, length) = found.into_iter().min()?;
    let is_alternative = |word: Option<&Word>| {
        word.is_some_and(|word| {
            (word.is_number && said[start].is_number && word.text != said[start].text)
                || candidates
                    .iter()
                    .any(|(other, words)| *other != value && words.first().is_some_and(|first| first.text == word.text))
        })
    };
    let is_or = |at: usize| said.get(at).is_some_and(|word| word.text == "or" && !word.gap.contains(['.', '\n']));
    let is_hedged = length > 0
        && ((is_or(start + length) && is_alternative(said.get(start + length + 1)))
            || (start >= 2 && is_or(start - 1) && is_alternative(said.get(start - 2))));
    Some(Named { value, is_doubtful: is_hedged || closeness == Closeness::FewerZeros })
}

fn closeness(said: &Word, wanted: &Word, value: &str) -> Option<Closeness> {
    // The choice `A` is not the article.
    let is_capital_letter = value.trim().len() == 1 && wanted.written.bytes().all(|byte| byte.is_ascii_uppercase());
    if said.text == wanted.text {
        return (!is_capital_letter || said.written == wanted.written).then_some(Closeness::Exact);
    }
    if said.is_number && wanted.is_number && without_padding(&said.text) == without_padding(&wanted.text) {
        let is_amount = said.is_money || wanted.is_money || said.text.len() > wanted.text.len();
        return Some(if is_amount { Closeness::OtherSpelling } else { Closeness::FewerZeros });
    }
    let spells =
        |word: &Word, number: &Word| number.is_number && spelt_out(word).is_some_and(|digits| digits == number.text);
    (spells(said, wanted) || spells(wanted, said)).then_some(Closeness::OtherSpelling)
}

/// Whether the word at this place follows a negation in the same clause, as in "it is not 40".
pub(super) fn is_denied(said: &[Word], at: usize) -> bool {
    let is_same_clause = |at: usize| !said[at].gap.contains(['.', ',', ';', ':', '\n', '!', '?']);
    let mut earlier = (0..at).rev().take_while(|&before| is_same_clause(before + 1)).map(|before| &said[before]);
    earlier.find(|word| !SMALL_WORDS.contains(&word.text.as_str())).is_some_and(is_negation)
}

pub(super) fn is_negation(word: &Word) -> bool {
    NEGATIONS.contains(&word.text.as_str()) && (word.text != "t" || word.gap == "'" || word.gap == "’")
}
