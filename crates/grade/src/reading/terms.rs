//! Text as a list of terms, so that a value can be found whatever quotes and separators surround it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::{Captures, Regex};

/// A word, number or identifier, in lower case. `3.8.6` and `job-3` are one term each, so neither
/// holds the term `3`.
#[derive(Debug, Clone)]
pub struct Term {
    pub text: String,
    pub span: Range<usize>,
}

pub fn terms(text: &str) -> Vec<Term> {
    // Scripts without spaces between words give one term to a character.
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}";
        let word = format!(r"[[\p{{L}}\p{{N}}\p{{M}}]--[{unspaced}]]+");
        pattern(&format!(r"[{unspaced}]|{word}(?:[._-]{word})*"))
    });
    TERM.find_iter(text).map(|found| Term { text: canonical(found.as_str()), span: found.range() }).collect()
}

/// The terms of a value that is to be looked for.
pub fn phrase(text: &str) -> Vec<String> {
    terms(text).into_iter().map(|term| term.text).collect()
}

pub(crate) fn starts_with(terms: &[Term], phrase: &[String]) -> bool {
    !phrase.is_empty() && terms.len() >= phrase.len() && terms.iter().zip(phrase).all(|(term, word)| term.text == *word)
}

/// Finds the index of each term at which the phrase starts.
pub(crate) fn occurrences<'a>(terms: &'a [Term], phrase: &'a [String]) -> impl Iterator<Item = usize> + 'a {
    (0..terms.len()).filter(move |&at| starts_with(&terms[at..], phrase))
}

pub(crate) fn contains(terms: &[Term], phrase: &[String]) -> bool {
    occurrences(terms, phrase).next().is_some()
}

/// Undoes JSON's escapes, however often applied: compressors put their tables inside JSON strings.
pub(crate) fn unescape(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\+([nrt"/]|u[0-9a-fA-F]{4})"#));
    ESCAPE.replace_all(text, |escape: &Captures<'_>| match &escape[1] {
        "n" => '\n'.to_string(),
        "r" | "t" => ' '.to_string(),
        kept @ ("\"" | "/") => kept.to_owned(),
        code => u32::from_str_radix(&code[1..], 16).ok().and_then(char::from_u32).unwrap_or(' ').to_string(),
    })
}

/// Gives a term its one spelling: `3.0` is `3`. `3.10` is not `3.1`, since it may be a version.
fn canonical(term: &str) -> String {
    match term.split_once('.') {
        Some((whole, fraction))
            if whole.bytes().all(|byte| byte.is_ascii_digit()) && fraction.bytes().all(|byte| byte == b'0') =>
        {
            whole.to_owned()
        }
        _ => term.to_lowercase(),
    }
}
