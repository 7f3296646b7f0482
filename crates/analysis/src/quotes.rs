//! Cuts out of an answer what it quotes from its case, so that publishing the answer does not publish the data set.

use std::collections::HashMap;
use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// So many words in a row make a quote.
const QUOTE_WORDS: usize = 3;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Piece {
    Own(String),
    /// The start and the length of a quote in the source, in bytes.
    Quote([usize; 2]),
}

/// A text that answers may quote.
pub(crate) struct Source<'a> {
    text: &'a str,
    /// The first place of each run of [`QUOTE_WORDS`] words.
    phrases: HashMap<&'a str, usize>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(text: &'a str) -> Source<'a> {
        Source { text, phrases: phrases(text).into_iter().rev().map(|(start, phrase)| (phrase, start)).collect() }
    }

    pub(crate) fn cut_quotes_from(&self, answer: &str) -> Vec<Piece> {
        let (mut pieces, mut written) = (Vec::new(), 0);
        for (at, phrase) in phrases(answer) {
            let Some(&start) = self.phrases.get(phrase).filter(|_| at >= written) else { continue };
            let shared = answer[at..].chars().zip(self.text[start..].chars()).take_while(|(a, b)| a == b);
            let length = shared.map(|(character, _)| character.len_utf8()).sum();
            pieces.extend((at > written).then(|| Piece::Own(answer[written..at].to_owned())));
            pieces.push(Piece::Quote([start, length]));
            written = at + length;
        }
        pieces.extend((written < answer.len()).then(|| Piece::Own(answer[written..].to_owned())));
        pieces
    }
}

/// Puts the quotes back, or gives `None` if one is not in the source.
pub(crate) fn join(pieces: &[Piece], source: &str) -> Option<String> {
    pieces
        .iter()
        .map(|piece| match piece {
            Piece::Own(text) => Some(text.as_str()),
            Piece::Quote([start, length]) => source.get(*start..start.checked_add(*length)?),
        })
        .collect()
}

/// Lists each run of [`QUOTE_WORDS`] words with its place.
fn phrases(text: &str) -> Vec<(usize, &str)> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
    let words = Vec::from_iter(WORD.find_iter(text));
    words.windows(QUOTE_WORDS).map(|run| (run[0].start(), &text[run[0].start()..run[QUOTE_WORDS - 1].end()])).collect()
}
