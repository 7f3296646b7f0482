//! Tells distinct failures from repeats, and says which of them a lossy level must show.
//!
//! Two reports are of the same failure if they differ only in their time stamps. Two failures are of
//! the same kind if they differ only in ids, which are words with a digit in them.

use foldhash::{HashMap, HashSet};

use crate::collections::get_or_grow;
use crate::time_stamps;
use crate::words::has_digit;

/// Past this many failures of one kind, a count stands for the others.
const MAX_SHOWN_OF_A_KIND: usize = 50;

/// Failures that differ only in their ids, in the order in which they first occur.
pub(crate) struct FailureKind {
    /// What the failures have in common: their text, with `0` in place of each id.
    pub(crate) template: String,
    pub(crate) failures: Vec<Failure>,
}

pub(crate) struct Failure {
    /// The report without its time stamps, with one space between its words.
    pub(crate) text: String,
    /// The indices of the lines or records that report the failure. There is at least one.
    pub(crate) places: Vec<usize>,
    /// Whether the failure must be shown. A count is enough for the others.
    pub(crate) must_be_shown: bool,
}

/// Sorts reports, each with its place, into kinds. The kinds come in the order in which they first occur.
pub(crate) fn group_by_kind(reports: impl Iterator<Item = (usize, impl AsRef<str>)>) -> Vec<FailureKind> {
    let mut kinds: Vec<FailureKind> = Vec::new();
    let (mut by_template, mut by_text) = (HashMap::<String, usize>::default(), HashMap::default());
    for (place, report) in reports {
        let (kind, failure) = *by_text.entry(time_stamps::remove(report.as_ref())).or_insert_with_key(|text| {
            let kind = *by_template.entry(template(text)).or_insert_with_key(|template| {
                kinds.push(FailureKind { template: template.clone(), failures: Vec::new() });
                kinds.len() - 1
            });
            let failures = &mut kinds[kind].failures;
            let must_be_shown = failures.len() < MAX_SHOWN_OF_A_KIND;
            failures.push(Failure { text: text.clone(), places: Vec::new(), must_be_shown });
            (kind, failures.len() - 1)
        });
        kinds[kind].failures[failure].places.push(place);
    }
    kinds.iter_mut().filter(|kind| kind.failures.len() > MAX_SHOWN_OF_A_KIND).for_each(show_each_code);
    kinds
}

/// A number that takes few values among many failures is a code, such as a status, and not an id.
/// The first failure with each value is shown however late it comes.
fn show_each_code(kind: &mut FailureKind) {
    let mut first_with_value: Vec<(HashSet<&str>, Vec<usize>)> = Vec::new();
    for (at, failure) in kind.failures.iter().enumerate() {
        for (slot, value) in failure.text.split(is_separator).filter(|piece| has_digit(piece)).enumerate() {
            let (values, firsts) = get_or_grow(&mut first_with_value, slot);
            if firsts.len() <= MAX_SHOWN_OF_A_KIND && values.insert(value) {
                firsts.push(at);
            }
        }
    }
    let firsts_by_slot = first_with_value.into_iter().map(|(_, firsts)| firsts);
    let shown: Vec<usize> = firsts_by_slot.filter(|firsts| firsts.len() <= MAX_SHOWN_OF_A_KIND).flatten().collect();
    shown.into_iter().for_each(|at| kind.failures[at].must_be_shown = true);
}

fn template(text: &str) -> String {
    let mut template = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        template.extend([if has_digit(word) { "0" } else { word }, &piece[word.len()..]]);
    }
    template
}

/// A hyphen does not separate, so that a UUID is one id even where a part of it has no digit.
fn is_separator(c: char) -> bool {
    !c.is_alphanumeric() && c != '-'
}
