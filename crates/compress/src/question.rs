//! Finds what a question mentions, and scores lines and sentences by it.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::collections::count_each;
use crate::words::{has_digit, words};

/// Words that agree in this many letters are taken for forms of one word.
const STEM_LETTERS: usize = 5;

/// The words that name nothing, and so do not count in a question.
const STOP_WORDS: &str = "about all and any are can did does find for from has have how its many much not please show that the \
    their there these this was were what when where which who why with you";

/// The words, values and names that a question mentions. All are held in lower case.
pub(crate) struct QuestionTerms {
    /// The whole question.
    text: String,
    /// The question's words, without the stop words.
    words: HashSet<String>,
    /// What stands between the question's spaces, such as `v1.2` or `a.js`.
    values: HashSet<String>,
    /// The words that can only be names, such as `load_all` or `j531`.
    names: HashSet<String>,
}

impl QuestionTerms {
    pub(crate) fn new(question: &str) -> QuestionTerms {
        let text = question.to_lowercase();
        let is_keyword = |word: &&str| (word.len() >= 3 || has_digit(word)) && !is_stop_word(word);
        let is_name = |word: &&str| {
            let is_camel =
                word.as_bytes().windows(2).any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase());
            word.len() >= 3 && (has_digit(word) || word.contains('_') || is_camel)
        };
        let values = text.split_whitespace().map(|value| value.trim_matches(|c: char| !c.is_alphanumeric()));
        QuestionTerms {
            words: words(&text).filter(is_keyword).map(str::to_owned).collect(),
            values: values.filter(|value| !value.is_empty() && !is_stop_word(value)).map(str::to_owned).collect(),
            names: words(question).filter(is_name).map(str::to_lowercase).collect(),
            text,
        }
    }

    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.values.contains(lower_case(word).as_ref()) || self.words.contains(lower_case(word).as_ref())
    }

    /// Whether the question spells out all of a value.
    pub(crate) fn has_value(&self, value: &str) -> bool {
        value.len() <= self.text.len() && {
            let value = lower_case(value);
            self.values.contains(value.as_ref()) || (value.trim().contains(' ') && self.text.contains(value.as_ref()))
        }
    }

    /// Whether a text holds one of the question's names.
    pub(crate) fn is_named_in(&self, text: &str) -> bool {
        !self.names.is_empty() && words(&lower_case(text)).any(|word| self.names.contains(word))
    }

    /// Whether the question has a name that some line holds, and only a few do.
    pub(crate) fn singles_out(&self, lines: &[&str]) -> bool {
        const FEW: usize = 3;
        let found = || find_words(&self.names, lines.iter().copied());
        !self.names.is_empty() && count_each(found().iter().flatten()).values().any(|&count| count <= FEW)
    }

    /// Scores how well each line answers the question. A word counts for more, the fewer lines have it.
    pub(crate) fn relevance<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<f32> {
        score_by_rarity(&find_words(&self.words, lines), |lines_with_word| 1.0 / lines_with_word)
    }
}

/// Scores each sentence by the stems that it shares with the question. A stem counts for more, the fewer
/// sentences have it.
pub(crate) fn relevance_by_stems(sentences: &[&str], question: &str) -> Vec<f32> {
    fn stem(word: &str) -> String {
        word.trim_end_matches('s').chars().take(STEM_LETTERS).flat_map(char::to_lowercase).collect()
    }
    let is_keyword =
        |word: &&str| (word.len() >= 3 || (word.len() == 2 && has_digit(word))) && !is_stop_word(&word.to_lowercase());
    let stems: HashSet<String> = words(question).filter(is_keyword).map(stem).collect();
    let found_in = |sentence: &&str| sorted_distinct(words(sentence).filter_map(|word| stems.get(&stem(word))));
    let found: Vec<Vec<&str>> = sentences.iter().map(found_in).collect();
    score_by_rarity(&found, |sentences_with_stem| ((sentences.len() as f32 + 1.0) / sentences_with_stem).ln())
}

/// Sums the weights of each line's words. `weight` is given the number of lines that have the word.
fn score_by_rarity(words_by_line: &[Vec<&str>], weight: impl Fn(f32) -> f32) -> Vec<f32> {
    let counts = count_each(words_by_line.iter().flatten());
    words_by_line.iter().map(|words| words.iter().map(|word| weight(counts[word] as f32)).sum()).collect()
}

/// Lists, for each line, the wanted words that it has.
fn find_words<'w, 'a>(wanted: &'w HashSet<String>, lines: impl Iterator<Item = &'a str>) -> Vec<Vec<&'w str>> {
    let found_in = |line: &str| sorted_distinct(words(&lower_case(line)).filter_map(|word| wanted.get(word)));
    lines.map(|line| if wanted.is_empty() { Vec::new() } else { found_in(line) }).collect()
}

fn sorted_distinct<'w>(words: impl Iterator<Item = &'w String>) -> Vec<&'w str> {
    let mut words: Vec<&str> = words.map(String::as_str).collect();
    words.sort_unstable();
    words.dedup();
    words
}

fn lower_case(text: &str) -> Cow<'_, str> {
    let is_lower_case = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_lower_case { text.into() } else { text.to_lowercase().into() }
}

/// Whether a word, which must be in lower case, names nothing.
fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}
