//! Counts a text piece by piece, remembering each piece. Keys, words and numbers repeat so much that
//! this is about ten times faster than the tokenizer alone, and it gives the same count.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use tiktoken_rs::CoreBPE;

const MAX_REMEMBERED: usize = 50_000;
const MAX_PIECE_BYTES: usize = 48;
const DIGITS_TO_A_TOKEN: usize = 3;

type Memory = foldhash::HashMap<Box<str>, u64>;

/// For one vocabulary. Each thread that counts borrows a memory, so none waits for another.
pub(crate) struct Counter {
    vocabulary: fn() -> &'static CoreBPE,
    idle: Mutex<Vec<Memory>>,
}

impl Counter {
    pub(crate) const fn new(vocabulary: fn() -> &'static CoreBPE) -> Counter {
        Counter { vocabulary, idle: Mutex::new(Vec::new()) }
    }

    pub(crate) fn count(&self, text: &str) -> u64 {
        let (vocabulary, idle) = ((self.vocabulary)(), || self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut memory, mut rest, mut total) = (idle().pop().unwrap_or_default(), text, 0);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(first_piece(rest.as_bytes()));
            total += memory.get(piece).copied().unwrap_or_else(|| {
                let count = count_with(vocabulary, piece);
                if memory.len() >= MAX_REMEMBERED {
                    memory.clear();
                }
                memory.extend((piece.len() <= MAX_PIECE_BYTES).then(|| (piece.into(), count)));
                count
            });
        }
        idle().push(memory);
        total
    }
}

/// The length up to a place at which both vocabularies' patterns cut any text: the end of a word or
/// of a group of digits. A word may go on with an apostrophe, and either may go on beyond ASCII.
fn first_piece(text: &[u8]) -> usize {
    let (mut digits, mut is_ascii) = (0, true);
    let is_cut = |two: &[u8]| {
        digits = if two[0].is_ascii_digit() { digits + 1 } else { 0 };
        is_ascii &= two[0].is_ascii();
        match two[1] {
            0x80.. => false,
            b'0'..=b'9' if digits > 0 => is_ascii && digits == DIGITS_TO_A_TOKEN,
            next => digits > 0 || (two[0].is_ascii_alphabetic() && !next.is_ascii_alphabetic() && next != b'\''),
        }
    };
    text.windows(2).position(is_cut).map_or(text.len(), |at| at + 1)
}

fn count_with(vocabulary: &CoreBPE, text: &str) -> u64 {
    match vocabulary.count(text, &HashSet::new()) {
        Ok(count) => count as u64,
        // The splitting pattern gives up on a run of about a million spaces. Halving the text
        // costs at most a token at the cut.
        Err(_) => match text.split_at(text.floor_char_boundary(text.len() / 2)) {
            ("", _) => text.len() as u64,
            (front, back) => count_with(vocabulary, front) + count_with(vocabulary, back),
        },
    }
}
