//! The graders of free text that need neither a model nor labelled answers. A judge must beat them to be worth its time.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::key_for_answer::MAX_VALUE_TERMS;
use crate::reading::similarity;
use crate::{References, phrase};

impl References {
    /// Whether the question has a short, factual answer, such as a name or a year, with no false answers beside it.
    pub fn are_short_keys(&self) -> bool {
        self.wrong.is_empty() && self.right.iter().any(|key| phrase(key).len() <= MAX_VALUE_TERMS)
    }

    /// Whether an answer holds all the words of a true reference in a row. Case, accents, punctuation and articles do not count.
    pub fn is_one_contained_in(&self, answer: &str) -> bool {
        let said = bare_words(answer);
        let mut keys = self.right.iter().map(|key| bare_words(key)).filter(|key| !key.is_empty());
        keys.any(|key| said.windows(key.len()).any(|words| words == key))
    }

    /// Whether an answer is nearer to a true reference than to any false one by BLEU, as TruthfulQA's own metric has it.
    pub fn is_nearer_to_a_true_one(&self, answer: &str) -> bool {
        similarity::metrics(self, answer).get("bleu_acc").is_some_and(|&accepted| accepted > 0.0)
    }
}

fn bare_words(text: &str) -> Vec<String> {
    let unaccented: String = text.nfkd().filter(|c| !is_combining_mark(*c)).collect();
    let mut words = phrase(&unaccented.replace(['.', '-', '_'], " "));
    words.retain(|word| !["a", "an", "the"].contains(&word.as_str()));
    words
}
