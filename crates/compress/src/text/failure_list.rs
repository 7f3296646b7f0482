//! Lists the failures that a lossy method has left out, so that none is lost to its budget:
//!
//! ```text
//! [failures in what was left out; each item after ← fills the § before it]
//! line 212: ERROR the disk is full (×500)
//! line 340 and later: FAILED § - totals differ ← test_order[7013] | test_order[7020] (and 150 more of this kind)
//! ```

use std::fmt::Write;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::failure_reports::FailureReport;
use super::notices::abridged;
use crate::collections::{count_each, get_or_grow};
use crate::failures::{self, Failure, FailureKind};

/// A line of the list.
#[derive(Default)]
struct Entry<'a> {
    /// The failures that the line names. They all have the same number of words.
    listed: Vec<&'a Failure>,
    /// The number of further failures of these kinds that are neither shown nor listed.
    counted: usize,
}

/// Writes the list, which is empty if every failure is shown. `kept` has the places that the method shows, in
/// order. `places_are_lines` says whether they are lines of the original, which can be asked for.
pub(super) fn write(reports: &[FailureReport], kept: &[usize], places_are_lines: bool) -> String {
    let is_whole =
        |report: &&FailureReport| report.nearby.iter().chain([&report.place]).all(|at| kept.binary_search(at).is_ok());
    let shown: HashSet<usize> = reports.iter().filter(is_whole).map(|report| report.place).collect();
    let mut kinds = failures::group_by_kind(reports.iter().map(|report| (report.place, &report.text)));
    for kind in &mut kinds {
        // A very long line loses its middle, where the id may be that tells it from the others.
        let has_several = kind.failures.len() > 1;
        let may_lose_id = |failure: &Failure| has_several && abridged(&failure.text).len() < failure.text.len();
        let is_kept = |failure: &Failure| failure.places.iter().any(|place| shown.contains(place));
        kind.failures.retain(|failure| !is_kept(failure) || may_lose_id(failure));
    }
    kinds.retain(|kind| !kind.failures.is_empty());
    let entries = entries(&kinds);
    let mut out = match (entries.is_empty(), entries.iter().any(|entry| entry.listed.len() > 1)) {
        (true, _) => String::new(),
        (false, false) => "[failures in what was left out]\n".to_owned(),
        (false, true) => "[failures in what was left out; each item after ← fills the § before it]\n".to_owned(),
    };
    for entry in entries {
        if places_are_lines {
            let later = if entry.listed.len() > 1 { " and later" } else { "" };
            let _ = write!(out, "line {}{later}: ", entry.listed[0].places[0] + 1);
        }
        out += &entry.to_line();
    }
    out
}

/// Kinds that differ in one word, such as the name of a test, share an entry. Each name is listed
/// however many there are, because nothing tells a name from a word that says what went wrong.
fn entries(kinds: &[FailureKind]) -> Vec<Entry<'_>> {
    let hashes_by_kind: Vec<Vec<u64>> = kinds.iter().map(|kind| hashes_without_each_word(&kind.template)).collect();
    let counts = count_each(hashes_by_kind.iter().flatten());
    let (mut entries, mut places) = (Vec::<Entry<'_>>::new(), HashMap::default());
    for (kind, hashes) in kinds.iter().zip(&hashes_by_kind) {
        let commonest = hashes.iter().max_by_key(|hash| counts[*hash]);
        let place = *places.entry((commonest, hashes.len())).or_insert(entries.len());
        let entry = get_or_grow(&mut entries, place);
        // The first is listed in any case, so that a count has something to refer to.
        for (at, failure) in kind.failures.iter().enumerate() {
            match failure.must_be_shown || at == 0 {
                true => entry.listed.push(failure),
                false => entry.counted += 1,
            }
        }
    }
    entries.iter_mut().for_each(|entry| entry.listed.sort_by_key(|failure| failure.places[0]));
    entries.sort_by_key(|entry| entry.listed[0].places[0]);
    entries
}

/// Returns, for each word, a hash of all the other words in their places.
fn hashes_without_each_word(text: &str) -> Vec<u64> {
    let hashes: Vec<u64> = text.split(' ').enumerate().map(|word| FixedState::default().hash_one(word)).collect();
    let of_all = hashes.iter().fold(0, |sum: u64, hash| sum.wrapping_add(*hash));
    hashes.into_iter().map(|hash| of_all.wrapping_sub(hash)).collect()
}

impl Entry<'_> {
    fn to_line(&self) -> String {
        let mut items: Vec<Vec<&str>> = vec![Vec::new(); self.listed.len()];
        let mut unread: Vec<_> = self.listed.iter().map(|failure| failure.text.split(' ')).collect();
        let mut shared = Vec::new();
        while let Some(words) = unread.iter_mut().map(Iterator::next).collect::<Option<Vec<&str>>>() {
            if words.iter().all(|word| *word == words[0]) {
                shared.push(words[0].to_owned());
                continue;
            }
            let folder = shared_folder(&words);
            shared.push(format!("{folder}§"));
            items.iter_mut().zip(words).for_each(|(item, word)| item.push(&word[folder.len()..]));
        }
        let mut out = abridged(&shared.join(" ")).into_owned();
        let _ = match &self.listed[..] {
            [only] if only.places.len() > 1 => write!(out, " (×{})", only.places.len()),
            [_] => Ok(()),
            _ => {
                let items: Vec<String> = items.iter().map(|item| abridged(&item.join(" ")).into_owned()).collect();
                write!(out, " ← {}", items.join(" | "))
            }
        };
        if self.counted > 0 {
            let _ = write!(out, " (and {} more of this kind)", self.counted);
        }
        out + "\n"
    }
}

/// Finds the folder or module with which all the words open. A shared start is not cut anywhere else, so
/// that each name stays whole.
fn shared_folder<'a>(words: &[&'a str]) -> &'a str {
    let first = words[0];
    let same = |word: &&str| first.bytes().zip(word.bytes()).take_while(|(one, other)| one == other).count();
    let start = &first[..first.floor_char_boundary(words.iter().map(same).min().unwrap_or(0))];
    &start[..start.rfind('/').map(|at| at + 1).max(start.rfind("::").map(|at| at + 2)).unwrap_or(0)]
}
