//! The one reading of numbers, for keys and replies alike.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::terms::{pattern, terms};

/// Typesetters and models write a minus in all these ways.
const MINUS_SIGNS: [char; 7] = ['-', '−', '–', '‐', '‑', '﹣', '－'];
const NUMBER_WORDS: [&str; 21] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
];

/// A word or a number of a text.
#[derive(Debug, Clone)]
pub(super) struct Word {
    /// A word is in lower case. A number has its sign, a digit before its point, and no separators: `-€1,000.0` is `-1000`.
    pub(super) text: String,
    pub(super) is_number: bool,
    /// Whether it is a number with a currency beside it, so that zeros at its end say nothing.
    pub(super) is_money: bool,
    /// The word as it was written.
    pub(super) written: String,
    /// What stands between the word before and this one.
    pub(super) gap: String,
}

pub(super) fn words(text: &str) -> Vec<Word> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let units = "[kmgt]i?b|[kcm]m|[km]g|ms|ml|mph|lbs?|ft|oz|min|[ghsx]|st|nd|rd|th|[ap]m";
        pattern(&format!(
            r"^([0-9]+(?:\.[0-9]+)?(?:e-?[0-9]{{1,2}})?)(?:{units}|-(?:second|minute|hour|day|week|month|year)\b.*)?$"
        ))
    });
    let text = without_thousands_separators(text);
    let (mut words, mut previous_end) = (Vec::<Word>::new(), 0);
    for term in terms(&text) {
        let (gap, after) = (&text[previous_end..term.span.start], &text[term.span.end..]);
        let written = &text[term.span.clone()];
        let mut word = Word {
            text: term.text,
            is_number: false,
            is_money: false,
            written: written.to_owned(),
            gap: gap.to_owned(),
        };
        previous_end = term.span.end;
        if let Some(digits) = NUMBER.captures(&written.to_lowercase()).map(|found| found[1].to_owned()) {
            let opening = Opening::read(gap, words.last());
            // In "9 minus 4" the word is the operation, and no sign.
            let is_subtraction = words.iter().nth_back(1).is_some_and(|word| word.is_number);
            let is_adjacent = gap.chars().all(|c| c == ' ' || is_currency(c));
            let is_sign = |last: &mut Word| last.text == "negative" || (last.text == "minus" && !is_subtraction);
            let is_said_negative = is_adjacent && words.pop_if(is_sign).is_some();
            let digits = if opening.has_point { format!("0.{digits}") } else { digits };
            word.text = signed(&plain_digits(&digits), opening.is_negative || is_said_negative);
            word.is_money = gap.contains(is_currency) || after.trim_start_matches(' ').starts_with(is_currency);
            word.is_number = true;
        }
        words.push(word);
    }
    words
}

/// The number that is all of a text, but for its currency and such.
pub(super) fn only_number(text: &str) -> Option<Word> {
    <[Word; 1]>::try_from(words(text)).ok().map(|[word]| word).filter(|word| word.is_number)
}

/// The digits of a small number that is written as a word.
pub(super) fn spelt_out(word: &Word) -> Option<String> {
    NUMBER_WORDS.iter().position(|name| *name == word.text).map(|number| number.to_string())
}

/// A number without the zeros that end its fraction, as in `29.50`.
pub(super) fn without_padding(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// What the signs before a number's first digit add to it.
struct Opening {
    has_point: bool,
    is_negative: bool,
}

impl Opening {
    fn read(gap: &str, previous: Option<&Word>) -> Opening {
        // The last dot of "Well...5" is no decimal point, and neither is the full stop in "(above).5".
        let before_point = gap.strip_suffix('.').filter(|rest| !rest.ends_with(['.', ')']));
        let rest = before_point.unwrap_or(gap);
        // A currency may stand on either side of the sign, and may have a space after it.
        let rest = rest.trim_end_matches([' ', '\u{a0}']).strip_suffix(is_currency).unwrap_or(rest);
        let rest = rest.strip_suffix(['*', '`']).map_or(rest, |rest| rest.trim_end_matches(['*', '`']));
        let before_sign = rest.strip_suffix(MINUS_SIGNS);
        // A dash right after a word or an amount, as in "10–15" or "5%-7%", joins the two.
        let joins = |before: &str| {
            before.ends_with(MINUS_SIGNS) || (previous.is_some() && before.chars().all(|c| "%)".contains(c)))
        };
        Opening { has_point: before_point.is_some(), is_negative: before_sign.is_some_and(|before| !joins(before)) }
    }
}

fn is_currency(sign: char) -> bool {
    matches!(sign, '$' | '¢'..='¥' | '₠'..='₿')
}

/// `3.0` is `3`, and `1e3` is `1000`. `3.10` is not `3.1`, since it may be a version.
fn plain_digits(digits: &str) -> String {
    match digits.parse::<f64>() {
        Ok(value) if digits.contains('e') => value.to_string(),
        _ if without_padding(digits).contains('.') => digits.to_owned(),
        _ => without_padding(digits).to_owned(),
    }
}

fn signed(digits: &str, is_negative: bool) -> String {
    if is_negative && digits != "0" { format!("-{digits}") } else { digits.to_owned() }
}

fn without_thousands_separators(text: &str) -> String {
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\.[0-9]+)|\b[0-9]{1,3}(?:(?:[,'’\u{a0}\u{2009}\u{202f}]|\{,\}|\\,)[0-9]{3})+\b"));
    let join = |found: &Captures<'_>| match found[0].starts_with('.') {
        // The digits after a point start no group: "0.5,100" is a list.
        true => found[0].to_owned(),
        false => found[0].chars().filter(char::is_ascii_digit).collect(),
    };
    GROUPED.replace_all(text, join).into_owned()
}
