//! Remembers what the prompt shows, and finds it again in a new observation.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::numbered_lines::{Line, split_lines};

/// A repeat is found by its first few lines.
const KEY_LINES: usize = 3;
/// Of the places that start with the same lines, only the latest few are compared.
const MAX_PLACES: usize = 4;

/// The texts that the prompt shows word for word, each under an id of the caller's choice. A later text has a larger id.
#[derive(Default)]
pub struct ShownTexts {
    texts: HashMap<usize, ShownPart>,
    /// For the hash of a few lines in a row, the ids of the texts that have them and the places in those.
    places: HashMap<u64, Vec<(usize, usize)>>,
    /// For the hash of an object's first field, the id of the latest text that showed the object.
    objects: HashMap<u64, usize>,
}

/// What one text shows, by itself or by referring to an earlier one. A new text is compared with the latest that matches, so
/// that a value which has changed and changed back is shown again.
#[derive(Default)]
pub struct ShownPart {
    pub(super) lines: Vec<ShownLine>,
    /// The hash of each field, if the text is an object of JSON.
    pub(super) fields: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ShownLine {
    /// The hash of the line without its number.
    pub(super) content: u64,
    pub(super) number: Option<u32>,
}

/// Lines of a new observation that stand in the same order in an earlier text.
pub(super) struct Repeat {
    pub(super) lines: Range<usize>,
    pub(super) source: usize,
}

impl ShownPart {
    /// The part that a text shows if nothing is left out of it.
    pub fn of(text: &str) -> ShownPart {
        ShownPart { lines: split_lines(text).iter().map(ShownLine::of).collect(), fields: Vec::new() }
    }
}

impl ShownLine {
    pub(super) fn of(line: &Line<'_>) -> ShownLine {
        ShownLine { content: hash((line.content, line.end.len() > 1)), number: line.number }
    }
}

impl ShownTexts {
    pub fn add(&mut self, id: usize, part: ShownPart) {
        for (at, lines) in part.lines.windows(KEY_LINES).enumerate() {
            let places = self.places.entry(key_of(lines)).or_default();
            if places.len() == MAX_PLACES {
                places.remove(0);
            }
            places.push((id, at));
        }
        self.objects.extend(part.fields.first().map(|first_field| (*first_field, id)));
        self.texts.insert(id, part);
    }

    /// Forgets a text that has left the prompt, so that nothing refers to it any more. The texts that refer to it must leave with it.
    pub fn remove(&mut self, id: usize) {
        let Some(part) = self.texts.remove(&id) else { return };
        for key in part.lines.windows(KEY_LINES).map(key_of) {
            if let Some(places) = self.places.get_mut(&key) {
                places.retain(|(text, _)| *text != id);
                if places.is_empty() {
                    self.places.remove(&key);
                }
            }
        }
    }

    /// Finds the repeats in order, each as long as it can be. With `needs_numbers`, a numbered line repeats only one
    /// that was shown with the same number.
    pub(super) fn repeats_in(&self, lines: &[ShownLine], needs_numbers: bool) -> Vec<Repeat> {
        let is_same = |(new, old): &(&ShownLine, &ShownLine)| {
            old.content == new.content && (!needs_numbers || new.number.is_none() || new.number == old.number)
        };
        let (mut repeats, mut start) = (Vec::new(), 0);
        while !self.places.is_empty() && start + KEY_LINES <= lines.len() {
            let places = self.places.get(&key_of(&lines[start..start + KEY_LINES])).into_iter().flatten();
            let lengths = places.filter_map(|&(source, at)| {
                let old = self.texts.get(&source)?.lines.get(at..)?;
                Some((source, lines[start..].iter().zip(old).take_while(is_same).count()))
            });
            match lengths.filter(|(_, length)| *length >= KEY_LINES).max() {
                Some((source, length)) => {
                    repeats.push(Repeat { lines: start..start + length, source });
                    start += length;
                }
                None => start += 1,
            }
        }
        repeats
    }

    /// Finds the latest object that was shown with this first field, and gives its text's id and its fields.
    pub(super) fn object_with(&self, first_field: u64) -> Option<(usize, &[u64])> {
        let id = *self.objects.get(&first_field)?;
        Some((id, &self.texts.get(&id)?.fields))
    }
}

fn key_of(lines: &[ShownLine]) -> u64 {
    lines.iter().fold(0, |key: u64, line| key.rotate_left(21) ^ line.content)
}

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
