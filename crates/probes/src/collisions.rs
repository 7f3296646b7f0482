//! Two payloads that mean different things must not reach the model as the same text.

use itertools::Itertools;

use crate::document::{Document, Item, Layout};
use crate::input::RequestFrame;
use crate::outcome::Fault;
use crate::pairs::{self, Pair};
use crate::prober::Prober;
use crate::samples::{SIZES, Sampler, Shape, position};
use crate::shrink::check_and_shrink;

/// In a fault of this kind the part that differs is gone altogether, so the pair says nothing about encoding.
const LEFT_OUT: &str = "left-out";
const RECORD_ORDER: Pair = ("record-order", "a record", "the one after it");
const REPEATED_RECORD: Pair = ("repeated-records", "a record twice", "three times");

/// Says what the other records of a list hold, where one record holds a side of the pair.
#[derive(Clone, Copy)]
enum OtherRecords {
    /// They all hold the first side.
    Alike,
    /// They hold ordinary text.
    Text,
    /// They hold either side in turn, and two records trade theirs. So counts and lengths are equal too.
    Traded,
    /// They hold the same side as that record.
    Column,
    Nothing,
    /// There are no records: the pair stands among the fields of one object.
    Fields,
}

/// Each pair is tried in each of these settings. The number is an index into [`SIZES`].
const SETTINGS: [(OtherRecords, usize); 15] = [
    (OtherRecords::Alike, 0),
    (OtherRecords::Traded, 0),
    (OtherRecords::Fields, 1),
    (OtherRecords::Text, 1),
    (OtherRecords::Column, 1),
    (OtherRecords::Nothing, 1),
    (OtherRecords::Traded, 2),
    (OtherRecords::Nothing, 2),
    (OtherRecords::Alike, 3),
    // A table that states its columns' types gives itself away only by a trade, so that is tried
    // under several tools and layouts in a row.
    (OtherRecords::Traded, 1),
    (OtherRecords::Traded, 1),
    (OtherRecords::Traded, 1),
    (OtherRecords::Alike, 1),
    (OtherRecords::Traded, 1),
    (OtherRecords::Traded, 1),
];

pub(super) async fn run(prober: &mut Prober<'_>) {
    for (index, pair) in pairs::FIELDS.iter().enumerate() {
        for (round, (others, size)) in SETTINGS.into_iter().enumerate() {
            let number = index + round;
            if !prober.tries(number) {
                continue;
            }
            let mut sampler = Sampler::new(prober.plan.seed, "collisions", index * SETTINGS.len() + round);
            let document = among_records(&mut sampler, pair, others, SIZES[size], number);
            let frame = RequestFrame::numbered(prober.route, number + round / 2 * 8);
            try_pair(prober, pair, document, frame.moved_in_last_rounds(round, SETTINGS.len())).await;
        }
    }
    let code = pairs::CODE.iter().map(|pair| (pair, Shape::Code));
    let log = pairs::LOG.iter().map(|pair| (pair, Shape::Log));
    let lists = [&RECORD_ORDER, &REPEATED_RECORD].map(|pair| (pair, Shape::Records));
    for (index, (pair, shape)) in code.chain(log).chain(lists).enumerate() {
        for (round, size) in SIZES.iter().flat_map(|&size| [size; 2]).chain([SIZES[2]; 2]).enumerate() {
            let number = index + round;
            if !prober.tries(number) {
                continue;
            }
            let mut document =
                Sampler::new(prober.plan.seed, "collisions in text", number).document(shape, size, number);
            let at = position(number, size - 1);
            let [this, next] = [at, at + 1].map(|at| document.items[at].text.clone());
            let changes = match *pair {
                RECORD_ORDER => vec![Item::twins(this.clone(), next.clone()), Item::twins(next, this)],
                REPEATED_RECORD => vec![Item::plain(&this), Item::plain(&this), Item::twins(String::new(), this)],
                (_, one, other) => vec![Item::plain(this), Item::twins(one.to_owned(), other.to_owned())],
            };
            document.items.splice(at..at + 2, changes);
            let frame = RequestFrame::numbered(prober.route, number).moved_in_last_rounds(round, 2 * SIZES.len() + 2);
            try_pair(prober, pair, document, frame).await;
        }
    }
}

async fn try_pair(prober: &mut Prober<'_>, pair: &Pair, document: Document, frame: RequestFrame) {
    if !prober.outcome.has(pair.0) {
        check_and_shrink(prober, document, async |prober, document| check(prober, &frame, pair, document).await).await;
    }
}

async fn check(prober: &mut Prober<'_>, frame: &RequestFrame, pair: &Pair, document: &Document) -> Result<(), Fault> {
    let payloads = [document.text(), document.twin_text()];
    if payloads[0] == payloads[1] || !collide(prober, frame, &payloads).await? {
        return Ok(());
    }
    let (cases, place) = (payloads.each_ref().map(|payload| frame.case(payload)), frame.describe(document));
    // Where even a plain change to the same items goes unnoticed, they were left out.
    let mut control = document.clone();
    for Item { text, twin, .. } in &mut control.items {
        *twin = twin.as_ref().map(|twin| plainly_changed(if text.is_empty() { twin } else { text }));
    }
    if collide(prober, frame, &[document.text(), control.twin_text()]).await? {
        let summary = format!("the part in which two payloads differ is left out, and cannot be retrieved {place}");
        return Err(Fault::new(LEFT_OUT, summary, cases));
    }
    let [one, other] = [pair.1, pair.2].map(|side| match side {
        "" => "no such field".to_owned(),
        side => format!("`{}`", side.replace('\n', "\\n")),
    });
    Err(Fault::new(pair.0, format!("{one} and {other} arrive alike {place}"), cases))
}

/// Whether two payloads arrive alike, and fetching does not tell them apart either.
async fn collide(prober: &mut Prober<'_>, frame: &RequestFrame, [one, other]: &[String; 2]) -> Result<bool, Fault> {
    let ((first, first_view), (second, second_view)) =
        (prober.view(frame, one).await?, prober.view(frame, other).await?);
    if first_view != second_view {
        return Ok(false);
    }
    let (first_fetch, second_fetch) = (prober.retrievable(&first).await, prober.retrievable(&second).await);
    Ok(prober.masked(&first, &first_fetch) == prober.masked(&second, &second_fetch))
}

/// Changes a record's name or, if there is none, the first word.
fn plainly_changed(text: &str) -> String {
    const NAME: &str = r#""name": ""#;
    let at = text.find(NAME).map(|at| at + NAME.len()).or_else(|| text.find(|c: char| c.is_ascii_alphabetic()));
    at.map_or_else(|| text.to_owned(), |at| format!("{}other{}", &text[..at], &text[at..]))
}

fn among_records(sampler: &mut Sampler, pair: &Pair, others: OtherRecords, size: usize, number: usize) -> Document {
    let ((_, one, other), at) = (pair, position(number, size));
    if let OtherRecords::Fields = others {
        let mut document = sampler.document(Shape::Fields, size, 0);
        document.items[at] = Item::twins((*one).to_owned(), (*other).to_owned());
        return document;
    }
    let partner = if at == 0 { 1 } else { at - 1 };
    let record = |index: usize| {
        let (name, service) = (sampler.word(), sampler.topic());
        let write = |fields: &str| {
            let comma = if fields.is_empty() { "" } else { ", " };
            format!(r#"{{"id": {}, "name": "{name}", {fields}{comma}"service": "{service}"}}"#, 1000 + index)
        };
        let (own, opposite) = if index % 2 == at % 2 { (one, other) } else { (other, one) };
        match others {
            OtherRecords::Traded if index == at || index == partner => Item::twins(write(own), write(opposite)),
            OtherRecords::Traded => Item::plain(write(own)),
            _ if index == at => Item::twins(write(one), write(other)),
            OtherRecords::Column => Item::twins(write(one), write(other)),
            OtherRecords::Alike => Item::plain(write(one)),
            OtherRecords::Text => Item::plain(write(&as_text(one, service))),
            OtherRecords::Nothing | OtherRecords::Fields => Item::plain(write("")),
        }
    };
    // Most compressors take a list, so lines of JSON are the rare layout.
    let layout = Layout::LISTS[[0, 1, 2, 3, 1, 0, 2, 4, 3][number % 9]];
    Document { layout, items: (0..size).map(record).collect() }
}

/// Writes the same keys, each with a word as its value.
fn as_text(fields: &str, word: &str) -> String {
    let object: serde_json::Map<String, serde_json::Value> =
        serde_json::from_str(&format!("{{{fields}}}")).unwrap_or_default();
    object.keys().map(|key| format!(r#""{key}": "{word}""#)).join(", ")
}
