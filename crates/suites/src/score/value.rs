//! Finds which of several values a reply names first.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::terms::{Term, occurrences, pattern, phrase, terms};

const NUMBER_WORDS: [&str; 13] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];

pub(super) fn first_named<'a>(answer: &'a str, rivals: &'a [String], reply: &str) -> Option<&'a str> {
    let reply = without_thousands_separators(reply);
    let reply_terms = terms(&reply);
    let candidates = || std::iter::once(answer).chain(rivals.iter().map(String::as_str));
    // Of two that start together, such as `York` and `York Minster`, the longer is the one named.
    let earliest = |find: &dyn Fn(&str) -> Option<usize>| {
        let found = candidates().filter_map(|value| Some((find(value)?, std::cmp::Reverse(value.len()), value)));
        found.min_by_key(|&(at, length, _)| (at, length)).map(|(_, _, value)| value)
    };
    let spelt_out = |value: &str| {
        let word = NUMBER_WORDS.get(value.parse::<usize>().ok()?)?;
        reply_terms.iter().position(|term| term.text == *word)
    };
    // As in a price: `29.50` for 29.5.
    let padded = |value: &str| {
        position(&format!("{value}0"), &reply, &reply_terms)
            .filter(|_| value.contains('.') && value.parse::<f64>().is_ok())
    };
    // Other spellings come second, because "the one that failed is 7" names 7.
    earliest(&|value| position(&without_thousands_separators(value), &reply, &reply_terms))
        .or_else(|| earliest(&|value| spelt_out(value).or_else(|| padded(value))))
}

fn position(value: &str, reply: &str, reply_terms: &[Term]) -> Option<usize> {
    let value = value.trim();
    let wanted = phrase(value);
    if wanted.is_empty() {
        return reply.find(value);
    }
    let is_number = value.parse::<f64>().is_ok_and(f64::is_finite);
    // The choice `A` is not the article.
    let is_capital_letter = value.len() == 1 && value.bytes().all(|byte| byte.is_ascii_uppercase());
    let spans = occurrences(reply_terms, &wanted).map(|at| reply_terms[at].span.clone());
    let mut matching = spans.filter(|span| {
        let sign_agrees = !is_number || reply[..span.start].ends_with(['-', '−']) == value.starts_with('-');
        sign_agrees && (!is_capital_letter || reply[span.clone()] == *value)
    });
    matching.next().map(|span| span.start)
}

fn without_thousands_separators(text: &str) -> String {
    static GROUPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]{1,3}(?:,[0-9]{3})+\b"));
    GROUPED.replace_all(text, |number: &Captures<'_>| number[0].replace(',', "")).into_owned()
}
