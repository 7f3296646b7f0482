//! Finds which of several values a reply names first.

use std::cmp::Reverse;

use super::stance::{Stance, comparison, stance};
use super::words::{SOME_CURRENCY, Word, spelt_out, without_padding, words};

/// A value that a reply gives as its answer.
pub(crate) struct Mention<'a> {
    pub(crate) value: &'a str,
    /// Whether a person could not be sure that it is meant.
    pub(crate) is_doubtful: bool,
}

/// How closely a reply's words must match. A looser match counts only where no value has a closer one, because
/// "the one that failed is 7" names 7.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Closeness {
    Exact,
    /// The number is written in words, or with more zeros at its end, as `29.50` is for 29.5.
    OtherSpelling,
    /// The words may mean another value. An example is `3.1` for 3.10, which is right for an amount and wrong for a version.
    Doubtful,
}

pub(crate) fn first_named<'a>(answer: &'a str, rivals: &'a [String], reply: &str) -> Option<Mention<'a>> {
    let said = words(reply);
    let first_place = |value: &'a str| {
        let wanted = words(value);
        if wanted.is_empty() {
            // A value of signs alone, such as `>=`, has no words. Its place is after the words that come before it.
            let place = words(&reply[..reply.find(value.trim())?]).len();
            return Some((Closeness::Exact, place, Reverse(value.len()), value, false));
        }
        let matches = |at: usize| {
            let place = at..at + wanted.len();
            let closeness = closeness(said.get(place.clone())?, &wanted)?;
            // In "there is no way to tell", the word is no answer to a question.
            let is_article = wanted[0].text == "no" && at > 0 && said.get(at + 1).is_some_and(|next| next.gap == " ");
            let stance = Some(stance(&said, place)).filter(|stance| *stance != Stance::Denies)?;
            let is_doubtful = stance == Stance::LeavesOpen || closeness == Closeness::Doubtful;
            // Of two that start together, such as `York` and `York Minster`, the longer is the one named.
            (!is_article || wanted.len() > 1).then_some((closeness, at, Reverse(value.len()), value, is_doubtful))
        };
        (0..said.len()).filter_map(matches).min()
    };
    let candidates = std::iter::once(answer).chain(rivals.iter().map(String::as_str));
    candidates.filter_map(first_place).min().map(|(.., value, is_doubtful)| Mention { value, is_doubtful })
}

/// Says how closely some words of a reply match as many words of a key, if they match at all.
pub(crate) fn closeness(said: &[Word], wanted: &[Word]) -> Option<Closeness> {
    // The choice `A` is not the article.
    let is_capital_letter =
        |word: &Word| word.written.len() == 1 && word.written.bytes().all(|byte| byte.is_ascii_uppercase());
    if matches!(wanted, [only] if is_capital_letter(only) && only.written != said[0].written) {
        return None;
    }
    let each: Option<Vec<Closeness>> =
        said.iter().zip(wanted).map(|(said, wanted)| closeness_of_word(said, wanted)).collect();
    each?.into_iter().max()
}

fn closeness_of_word(said: &Word, wanted: &Word) -> Option<Closeness> {
    let [said_currency, wanted_currency] =
        [said, wanted].map(|word| word.currency.filter(|sign| *sign != SOME_CURRENCY));
    let [said_bound, wanted_bound] = [said, wanted].map(comparison);
    // A dash after a longer word is punctuation, unless the key has one too.
    let ends_alike =
        said.ending == wanted.ending || (said.ending == "-" && wanted.ending.is_empty() && said.written.len() > 2);
    let has_other_currency = said_currency.zip(wanted_currency).is_some_and(|(said, wanted)| said != wanted);
    let has_other_bound = said_bound.zip(wanted_bound).is_some_and(|(said, wanted)| said != wanted);
    if !ends_alike || has_other_currency || has_other_bound {
        return None;
    }
    let spells =
        |word: &Word, number: &Word| number.is_number && spelt_out(word).is_some_and(|digits| digits == number.text);
    let closeness = if said.text == wanted.text {
        Closeness::Exact
    } else if said.is_number && wanted.is_number && without_padding(&said.text) == without_padding(&wanted.text) {
        let is_amount = said.currency.or(wanted.currency).is_some() || said.text.len() > wanted.text.len();
        if is_amount { Closeness::OtherSpelling } else { Closeness::Doubtful }
    } else {
        (spells(said, wanted) || spells(wanted, said)).then_some(Closeness::OtherSpelling)?
    };
    Some(if said_bound == wanted_bound { closeness } else { Closeness::Doubtful })
}
