//! Groups lines that a program wrote from one format string.
//!
//! A word that is frequent in the text is taken for a part of the format, and any other for a value.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::collections::{count_each, get_or_grow};
use crate::words::has_digit;

const MIN_OCCURRENCES: usize = 4;

/// The lines of a text, grouped by the format that they were written from.
#[derive(Default)]
pub(super) struct LineGroups {
    /// The group of each line. Groups are numbered as they first appear.
    pub(super) of_line: Vec<usize>,
    /// The number of lines in each group.
    pub(super) sizes: Vec<usize>,
    /// Whether each line has a word that is taken for a part of its format.
    pub(super) has_fixed_word: Vec<bool>,
}

impl LineGroups {
    pub(super) fn of(lines: &[&str]) -> LineGroups {
        let occurrences = count_each(lines.iter().flat_map(|line| line.split(' ')).filter(|word| !has_digit(word)));
        let is_fixed = |word: &&str| !has_digit(word) && occurrences[word] >= MIN_OCCURRENCES;
        let mut group_of_hash: HashMap<u64, usize> = HashMap::default();
        let mut groups = LineGroups::default();
        groups.of_line.reserve(lines.len());
        for line in lines {
            let mut hasher = FixedState::default().build_hasher();
            let mut fixed_bytes = 0;
            for fixed in line.split(' ').map(|word| Some(word).filter(is_fixed)) {
                fixed.hash(&mut hasher);
                fixed_bytes += fixed.map_or(0, str::len);
            }
            let group = *group_of_hash.entry(hasher.finish()).or_insert(groups.sizes.len());
            *get_or_grow(&mut groups.sizes, group) += 1;
            groups.of_line.push(group);
            groups.has_fixed_word.push(fixed_bytes > 0);
        }
        groups
    }

    /// Counts the lines that are in the same group as this one, itself included.
    pub(super) fn size_of_group_with(&self, line: usize) -> usize {
        self.sizes[self.of_line[line]]
    }

    /// Says for each line whether it has a rare word in a place where the many lines of its group have one of a few,
    /// as with a status code.
    pub(super) fn lines_with_rare_word(&self, lines: &[&str]) -> Vec<bool> {
        const MANY_LINES: usize = 50;
        const FEW_WORDS: usize = 6;
        const RARE: usize = 2;
        let mut places: Vec<Vec<Vec<(&str, usize)>>> = vec![Vec::new(); self.sizes.len()];
        for (line, &group) in lines.iter().zip(&self.of_line).filter(|(_, group)| self.sizes[**group] >= MANY_LINES) {
            for (place, word) in line.split(' ').enumerate() {
                let seen = get_or_grow(&mut places[group], place);
                match seen.iter().position(|(known, _)| *known == word) {
                    Some(at) => seen[at].1 += 1,
                    None if seen.len() <= FEW_WORDS => seen.push((word, 1)),
                    None => {}
                }
            }
        }
        let is_rare = |(word, seen): (&str, &Vec<(&str, usize)>)| {
            seen.len() <= FEW_WORDS && seen.iter().any(|&(known, count)| known == word && count <= RARE)
        };
        lines.iter().zip(&self.of_line).map(|(line, &group)| line.split(' ').zip(&places[group]).any(is_rare)).collect()
    }

    /// Returns, for each group, the word that all its lines have in each place. A group whose lines differ in their
    /// number of words gets `None`.
    pub(super) fn shared_words<'a>(&self, lines: &[&'a str]) -> Vec<Option<Vec<Option<&'a str>>>> {
        let mut shared: Vec<Option<Vec<Option<&'a str>>>> = Vec::with_capacity(self.sizes.len());
        for (line, &group) in lines.iter().zip(&self.of_line) {
            match shared.get_mut(group) {
                None => shared.push(Some(line.split(' ').map(Some).collect())),
                Some(Some(words)) if words.len() == line.split(' ').count() => {
                    for (kept, word) in words.iter_mut().zip(line.split(' ')) {
                        kept.take_if(|kept| *kept != word);
                    }
                }
                Some(words) => *words = None,
            }
        }
        shared
    }
}
