//! What a reader must tell the user about a file: what it left out, and what limits the rest.

use std::collections::BTreeMap;

use itertools::Itertools;

#[derive(Debug, Default)]
pub struct Notes {
    sentences: Vec<String>,
    left_out: BTreeMap<&'static str, u64>,
}

impl Notes {
    /// Counts something that is not replayed. `what` is a plural, such as "retries".
    pub fn leave_out(&mut self, what: &'static str, count: usize) {
        if count > 0 {
            *self.left_out.entry(what).or_default() += count as u64;
        }
    }

    pub fn count_left_out(&self, what: &str) -> u64 {
        self.left_out.get(what).copied().unwrap_or(0)
    }

    /// Adds a sentence, unless it is there already.
    pub fn note(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.sentences.contains(&sentence) {
            self.sentences.push(sentence);
        }
    }

    pub fn extend(&mut self, other: Notes) {
        other.sentences.into_iter().for_each(|sentence| self.note(sentence));
        other.left_out.into_iter().for_each(|(what, count)| self.leave_out(what, count as usize));
    }

    pub fn into_sentences(mut self) -> Vec<String> {
        let counts = self.left_out.iter().map(|(what, count)| format!("{what} ({count})")).join("; ");
        self.sentences.extend((!counts.is_empty()).then(|| format!("Left out: {counts}.")));
        self.sentences
    }
}

impl AsMut<Notes> for Notes {
    fn as_mut(&mut self) -> &mut Notes {
        self
    }
}
