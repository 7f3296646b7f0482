//! Finds one field of one record in a payload that may have been written in any other way.
//!
//! The record is found by its key. The other records' keys bound it, and the layout between them
//! says where it ends: brackets, a line, labelled lines, or a place in a column.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::records::{Record, scalar};
use crate::reading::terms::{Term, contains, occurrences, phrase, starts_with, terms, unescape};

/// A value at least this long, that occurs once in the payload, is itself wherever it stands.
const DISTINCTIVE_LENGTH: usize = 6;
const NULL_WORDS: [&str; 4] = ["null", "none", "nil", "n"];

/// The keys of all records, by their first term.
#[derive(Debug, Clone)]
pub(super) struct Keys(HashMap<String, HashSet<Vec<String>>>);

#[derive(Debug, Clone)]
pub(super) struct Field {
    keys: Keys,
    key: Vec<String>,
    name: Vec<String>,
    value: Vec<String>,
    /// How often the record holds the value, over all its fields.
    copies: usize,
    is_distinctive: bool,
}

/// One place at which a text names the key of a record.
struct Mention<'a> {
    key: &'a [String],
    terms: Range<usize>,
}

fn words(value: Option<&serde_json::Value>) -> Vec<String> {
    phrase(&unescape(&value.and_then(scalar).unwrap_or_default()))
}

impl Keys {
    pub(super) fn new(records: &[Record], key_field: &str) -> Keys {
        let mut keys: HashMap<String, HashSet<Vec<String>>> = HashMap::new();
        for key in records.iter().map(|record| words(record.get(key_field))).filter(|key| !key.is_empty()) {
            keys.entry(key[0].clone()).or_default().insert(key);
        }
        Keys(keys)
    }

    pub(super) fn are_all_in(&self, terms: &[Term]) -> bool {
        let found: HashSet<&[String]> = self.mentions(terms).into_iter().map(|mention| mention.key).collect();
        found.len() == self.0.values().map(HashSet::len).sum::<usize>()
    }

    fn mentions(&self, terms: &[Term]) -> Vec<Mention<'_>> {
        let mut mentions = Vec::new();
        let mut at = 0;
        while let Some(term) = terms.get(at) {
            let candidates = self.0.get(&term.text).into_iter().flatten();
            let key = candidates.filter(|key| starts_with(&terms[at..], key)).max_by_key(|key| key.len());
            mentions.extend(key.map(|key| Mention { key, terms: at..at + key.len() }));
            at += key.map_or(1, Vec::len);
        }
        mentions
    }
}

impl Field {
    pub(super) fn new(records: &[Record], (key_field, key): (&str, &str), (name, value): (&str, &str)) -> Field {
        let (key, wanted) = (phrase(&unescape(key)), phrase(&unescape(value)));
        let copies_in = |record: &Record| -> usize {
            record
                .values()
                .map(|value| words(Some(value)).windows(wanted.len().max(1)).filter(|window| *window == wanted).count())
                .sum()
        };
        let own = records.iter().find(|record| words(record.get(key_field)) == key);
        let is_distinctive = value.len() >= DISTINCTIVE_LENGTH && records.iter().map(copies_in).sum::<usize>() == 1;
        let copies = own.map_or(1, copies_in).max(1);
        Field { keys: Keys::new(records, key_field), key, name: phrase(name), value: wanted, copies, is_distinctive }
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        let terms = terms(text);
        let mentions = self.keys.mentions(&terms);
        let is_own = |mention: &Mention<'_>| mention.key == self.key;
        let Some(first) = mentions.first().filter(|_| mentions.iter().any(is_own)) else { return false };
        let is_stated_for_all = !text[..terms[first.terms.start].span.start].trim_start().starts_with("[{")
            && self.is_labelled_in(&terms[..first.terms.start])
            && occurrences(&terms, &self.name).count() == 1;
        (self.is_distinctive && contains(&terms, &self.value))
            || is_stated_for_all
            || (0..mentions.len()).any(|at| is_own(&mentions[at]) && self.is_beside(text, &terms, &mentions, at))
    }

    fn is_beside(&self, text: &str, terms: &[Term], mentions: &[Mention<'_>], at: usize) -> bool {
        let span = |mention: &Mention<'_>| terms[mention.terms.start].span.start..terms[mention.terms.end - 1].span.end;
        let is_other = |mention: &&Mention<'_>| mention.key != self.key;
        let own = span(&mentions[at]);
        let previous = mentions[..at].iter().rfind(is_other).map(|mention| span(mention).end);
        let next = mentions[at..].iter().find(is_other).map(|mention| span(mention).start);
        let window = previous.unwrap_or(0)..next.unwrap_or(text.len());
        let line = text[..own.start].rfind('\n').map_or(0, |end| end + 1)
            ..text[own.end..].find('\n').map_or(text.len(), |end| own.end + end);
        let within = |range: &Range<usize>| {
            &terms[terms.partition_point(|term| term.span.start < range.start)
                ..terms.partition_point(|term| term.span.start < range.end)]
        };
        let holds_value = |range: Range<usize>| self.is_held_by(within(&range), &text[range], text);

        if let Some(brackets) = enclosing_brackets(text, &own, &window) {
            return holds_value(brackets);
        }
        if line.start < window.start || window.end < line.end {
            let rank = mentions[..at].iter().rev().take_while(|mention| span(mention).start >= line.start).count();
            let (start, end) = (window.start.max(line.start), window.end.min(line.end));
            let start = text[start..own.start].rfind(';').map_or(start, |separator| start + separator);
            let end = text[own.end..end].find(';').map_or(end, |separator| own.end + separator);
            return holds_value(start..end) || self.is_in_column(text, terms, rank);
        }
        holds_value(line) || self.is_labelled_in(within(&window))
    }

    fn is_held_by(&self, terms: &[Term], record: &str, payload: &str) -> bool {
        if self.value != ["null"] {
            return occurrences(terms, &self.value).count() >= self.copies;
        }
        // A table may write null as an empty cell, as long as it quotes the empty string.
        terms.iter().any(|term| NULL_WORDS.contains(&term.text.as_str()))
            || (payload.contains("\"\"") && !record.contains("\"\"") && !record.starts_with('{'))
    }

    fn is_labelled_in(&self, terms: &[Term]) -> bool {
        contains(terms, &[self.name.as_slice(), &self.value].concat())
    }

    /// In a layout with one list to a field, whether the value is the `rank`th after the field's name.
    fn is_in_column(&self, text: &str, terms: &[Term], rank: usize) -> bool {
        occurrences(terms, &self.name).any(|at| {
            let column = text[terms[at + self.name.len() - 1].span.end..].lines().next().unwrap_or_default();
            column.split([',', '|', '\t']).nth(rank).is_some_and(|cell| phrase(cell).starts_with(&self.value))
        })
    }
}

/// The innermost pair of brackets around `inner` that lies within `window`. The end of a text that
/// was cut off closes it too.
fn enclosing_brackets(text: &str, inner: &Range<usize>, window: &Range<usize>) -> Option<Range<usize>> {
    fn unmatched(mut bytes: impl Iterator<Item = (usize, u8)>, entering: &[u8], leaving: &[u8]) -> Option<usize> {
        let mut depth = 0_isize;
        let (at, _) = bytes.find(|(_, byte)| {
            depth += isize::from(entering.contains(byte)) - isize::from(leaving.contains(byte));
            depth < 0
        })?;
        Some(at)
    }
    let indexed = |at: usize| (at, text.as_bytes()[at]);
    let open = unmatched((window.start..inner.start).rev().map(indexed), b"}]", b"{[")?;
    let close = unmatched((inner.end..window.end).map(indexed), b"{[", b"}]")
        .or((window.end == text.len()).then_some(text.len()))?;
    Some(open..close)
}
