//! Which of a document's marks did not reach the model.

use std::collections::HashSet;

use crate::document::Document;
use crate::input::RequestFrame;
use crate::outcome::Fault;
use crate::prober::{Arrival, Prober};
use crate::samples::{MARK_DIGITS, MARK_LETTERS};

/// An encoding that spells out this many marks would spell out all that it holds.
const ENOUGH_SPELT_OUT: usize = 3;

/// Sends a document, and gives what arrived, with the marks that did not.
///
/// An encoding may hold a mark without spelling it out. So where none is spelt out, a mark counts as lost only if
/// changing it changes nothing that the model reads.
pub(super) async fn lost_marks<'d>(
    prober: &mut Prober<'_>,
    frame: &RequestFrame,
    document: &'d Document,
) -> Result<(Arrival, HashSet<&'d str>), Fault> {
    let (arrival, view) = prober.view(frame, &document.text()).await?;
    let mut absent = marks_not_in(document, &arrival.text());
    if let Some(middle) = absent.get(absent.len() / 2)
        && document.marks().count() - absent.len() < ENOUGH_SPELT_OUT
    {
        let (start, last) = middle.split_at(middle.len() - 1);
        let other_digit = if last == "0" { "1" } else { "0" };
        let changed = [start, if last.contains(char::is_alphabetic) { "x" } else { other_digit }].concat();
        if prober.view(frame, &document.text().replace(middle, &changed)).await?.1 != view {
            absent.clear();
        }
    }
    Ok((arrival, absent.into_iter().collect()))
}

/// Lists the document's marks that the text does not spell out, in order.
pub(super) fn marks_not_in<'d>(document: &'d Document, text: &str) -> Vec<&'d str> {
    let text = text.to_ascii_lowercase();
    let words = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let present: HashSet<&[u8]> =
        words.flat_map(|word| word.windows(MARK_DIGITS).chain(word.windows(MARK_LETTERS))).collect();
    document.marks().filter(|mark| !present.contains(mark.as_bytes())).collect()
}
