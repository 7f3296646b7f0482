//! Groups lines that a program wrote from one format string.
//!
//! A word that is frequent in the text is taken for a part of the format, and any other for a value.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::words::has_digit;

const MIN_OCCURRENCES: usize = 4;

pub(super) struct Signatures {
    /// The group of each line. Groups are numbered as they first appear.
    groups: Vec<usize>,
    counts: Vec<usize>,
    has_fixed_word: Vec<bool>,
}

impl Signatures {
    pub(super) fn of(lines: &[&str]) -> Signatures {
        let mut occurrences: HashMap<&str, usize> = HashMap::default();
        lines
            .iter()
            .flat_map(|line| line.split(' '))
            .filter(|word| !has_digit(word))
            .for_each(|word| *occurrences.entry(word).or_default() += 1);
        let mut numbers: HashMap<u64, usize> = HashMap::default();
        let mut signatures =
            Signatures { groups: Vec::with_capacity(lines.len()), counts: Vec::new(), has_fixed_word: Vec::new() };
        for line in lines {
            let mut hasher = FixedState::default().build_hasher();
            let fixed = line
                .split(' ')
                .map(|word| Some(word).filter(|word| !has_digit(word) && occurrences[word] >= MIN_OCCURRENCES));
            signatures
                .has_fixed_word
                .push(fixed.inspect(|word| word.hash(&mut hasher)).flatten().map(str::len).sum::<usize>() > 0);
            let group = *numbers.entry(hasher.finish()).or_insert(signatures.counts.len());
            signatures.counts.resize(signatures.counts.len().max(group + 1), 0);
            signatures.counts[group] += 1;
            signatures.groups.push(group);
        }
        signatures
    }

    pub(super) fn group(&self, line: usize) -> usize {
        self.groups[line]
    }

    pub(super) fn has_fixed_word(&self, line: usize) -> bool {
        self.has_fixed_word[line]
    }

    pub(super) fn group_count(&self) -> usize {
        self.counts.len()
    }

    /// How many lines are like this one.
    pub(super) fn count(&self, line: usize) -> usize {
        self.counts[self.groups[line]]
    }

    /// For each line, whether it has a rare word in a place where its many fellows have one of a few, as with a status code.
    pub(super) fn odd_ones(&self, lines: &[&str]) -> Vec<bool> {
        const MANY_LINES: usize = 50;
        const FEW_WORDS: usize = 6;
        const RARE: usize = 2;
        let mut places: Vec<Vec<Vec<(&str, usize)>>> = vec![Vec::new(); self.counts.len()];
        for (line, &group) in lines.iter().zip(&self.groups).filter(|(_, group)| self.counts[**group] >= MANY_LINES) {
            for (place, word) in line.split(' ').enumerate() {
                let places = &mut places[group];
                places.resize(places.len().max(place + 1), Vec::new());
                match places[place].iter().position(|(known, _)| *known == word) {
                    Some(at) => places[place][at].1 += 1,
                    None if places[place].len() <= FEW_WORDS => places[place].push((word, 1)),
                    None => {}
                }
            }
        }
        let is_rare = |(word, seen): (&str, &Vec<(&str, usize)>)| {
            seen.len() <= FEW_WORDS && seen.iter().any(|&(known, count)| known == word && count <= RARE)
        };
        lines.iter().zip(&self.groups).map(|(line, &group)| line.split(' ').zip(&places[group]).any(is_rare)).collect()
    }

    /// For each group, the words that all its lines have in each place; `None` if they differ in number.
    pub(super) fn shared_words<'a>(&self, lines: &[&'a str]) -> Vec<Option<Vec<Option<&'a str>>>> {
        let mut shared: Vec<Option<Vec<Option<&'a str>>>> = Vec::with_capacity(self.counts.len());
        for (line, &group) in lines.iter().zip(&self.groups) {
            match shared.get_mut(group) {
                None => shared.push(Some(line.split(' ').map(Some).collect())),
                Some(Some(words)) if words.len() == line.split(' ').count() => {
                    words
                        .iter_mut()
                        .zip(line.split(' '))
                        .for_each(|(kept, word)| *kept = kept.filter(|kept| *kept == word));
                }
                Some(words) => *words = None,
            }
        }
        shared
    }
}
