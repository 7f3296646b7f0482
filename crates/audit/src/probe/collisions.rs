//! Two payloads that mean different things must not reach the model as the same text.

use super::document::{Document, Layout, Unit};
use super::finding::{Fault, Outcome};
use super::input::Frame;
use super::pairs::{self, Pair};
use super::prober::Prober;
use super::samples::{SIZES, Sampler, Shape, position};
use super::shrink::examine;

/// The part that differs is gone altogether, so the pair says nothing about encoding.
const LEFT_OUT: &str = "left-out";
const RECORD_ORDER: Pair = ("record-order", "a record", "the one after it");
const REPEATED_RECORD: Pair = ("repeated-records", "a record twice", "three times");

/// What the other records hold, where one holds a side of the pair.
#[derive(Clone, Copy)]
enum Company {
    /// The first side.
    Alike,
    /// Ordinary text.
    Text,
    /// Either side in turn, and two records trade theirs. So counts and lengths are equal too.
    Traded,
    /// The same side as that record.
    Column,
    Nothing,
    /// There are no records: the pair stands among the fields of one object.
    Fields,
}

/// Each pair is tried in each of these, with the index of a size.
const SETTINGS: [(Company, usize); 15] = [
    (Company::Alike, 0),
    (Company::Traded, 0),
    (Company::Fields, 1),
    (Company::Text, 1),
    (Company::Column, 1),
    (Company::Nothing, 1),
    (Company::Traded, 2),
    (Company::Nothing, 2),
    (Company::Alike, 3),
    // A table that states its columns' types gives itself away only by a trade, so that is tried
    // under several tools and layouts in a row.
    (Company::Traded, 1),
    (Company::Traded, 1),
    (Company::Traded, 1),
    (Company::Alike, 1),
    (Company::Traded, 1),
    (Company::Traded, 1),
];

pub(super) async fn run(prober: &mut Prober<'_>, outcome: &mut Outcome) {
    for (index, pair) in pairs::FIELDS.iter().enumerate() {
        for (round, (company, size)) in SETTINGS.into_iter().enumerate() {
            let number = index + round;
            if !prober.tries(number) {
                continue;
            }
            let mut sampler = Sampler::new(prober.seed, "collisions", index * SETTINGS.len() + round);
            let document = among_records(&mut sampler, pair, company, SIZES[size], number);
            try_pair(
                prober,
                outcome,
                pair,
                document,
                Frame::numbered(prober.route, number + round / 2 * 8).aged(round, SETTINGS.len()),
            )
            .await;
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
            let mut document = Sampler::new(prober.seed, "collisions in text", number).document(shape, size, number);
            let at = position(number, size - 1);
            let [this, next] = [at, at + 1].map(|at| document.units[at].text.clone());
            let changes = match *pair {
                RECORD_ORDER => vec![Unit::twins(this.clone(), next.clone()), Unit::twins(next, this)],
                REPEATED_RECORD => vec![Unit::plain(&this), Unit::plain(&this), Unit::twins(String::new(), this)],
                (_, one, other) => vec![Unit::plain(this), Unit::twins(one.to_owned(), other.to_owned())],
            };
            document.units.splice(at..at + 2, changes);
            try_pair(
                prober,
                outcome,
                pair,
                document,
                Frame::numbered(prober.route, number).aged(round, 2 * SIZES.len() + 2),
            )
            .await;
        }
    }
}

async fn try_pair(prober: &mut Prober<'_>, outcome: &mut Outcome, pair: &Pair, document: Document, frame: Frame) {
    if !outcome.has(pair.0) {
        examine(outcome, document, async |document| check(prober, &frame, pair, document).await).await;
    }
}

async fn check(
    prober: &mut Prober<'_>,
    frame: &Frame,
    (kind, one, other): &Pair,
    document: &Document,
) -> Result<(), Fault> {
    let payloads = [document.text(), document.twin_text()];
    if payloads[0] == payloads[1] || !collide(prober, frame, &payloads).await? {
        return Ok(());
    }
    let cases = payloads.iter().map(|payload| frame.case(payload)).collect();
    let place = format!("({}, {frame}, on {})", document.size(), frame.route);
    // Where even a plain change to the same units goes unnoticed, they were left out.
    let mut control = document.clone();
    for unit in control.units.iter_mut().filter(|unit| unit.twin.is_some()) {
        unit.twin = Some(plainly_changed(if unit.text.is_empty() {
            unit.twin.as_deref().unwrap_or_default()
        } else {
            &unit.text
        }));
    }
    Err(match collide(prober, frame, &[payloads[0].clone(), control.twin_text()]).await? {
        true => Fault::new(
            LEFT_OUT,
            format!("the part in which two payloads differ is left out, and cannot be retrieved {place}"),
            cases,
        ),
        false => {
            let side = |side: &str| {
                if side.is_empty() { "no such field".to_owned() } else { format!("`{}`", side.replace('\n', "\\n")) }
            };
            Fault::new(kind, format!("{} and {} arrive alike {place}", side(one), side(other)), cases)
        }
    })
}

/// Whether two payloads arrive alike, and fetching does not tell them apart either.
pub(super) async fn collide(prober: &mut Prober<'_>, frame: &Frame, [one, other]: &[String; 2]) -> Result<bool, Fault> {
    let ((first, first_view), (second, second_view)) =
        (prober.view(frame, one).await?, prober.view(frame, other).await?);
    if first_view != second_view {
        return Ok(false);
    }
    let (first_fetch, second_fetch) = (prober.retrievable(&first).await, prober.retrievable(&second).await);
    Ok(prober.masked(&first, &first_fetch) == prober.masked(&second, &second_fetch))
}

/// With a record's name, or else the first word, made another.
fn plainly_changed(text: &str) -> String {
    const NAME: &str = r#""name": ""#;
    let at = text.find(NAME).map(|at| at + NAME.len()).or_else(|| text.find(|c: char| c.is_ascii_alphabetic()));
    at.map_or_else(|| text.to_owned(), |at| format!("{}other{}", &text[..at], &text[at..]))
}

fn among_records(
    sampler: &mut Sampler,
    (_, one, other): &Pair,
    company: Company,
    size: usize,
    number: usize,
) -> Document {
    let at = position(number, size);
    if let Company::Fields = company {
        let mut document = sampler.document(Shape::Fields, size, 0);
        document.units[at] = Unit::twins((*one).to_owned(), (*other).to_owned());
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
        match company {
            Company::Traded if index == at || index == partner => Unit::twins(write(own), write(opposite)),
            Company::Traded => Unit::plain(write(own)),
            _ if index == at => Unit::twins(write(one), write(other)),
            Company::Column => Unit::twins(write(one), write(other)),
            Company::Alike => Unit::plain(write(one)),
            Company::Text => Unit::plain(write(&as_text(one, service))),
            Company::Nothing | Company::Fields => Unit::plain(write("")),
        }
    };
    // Most compressors take a list, so lines of JSON are the rare layout.
    let layout = Layout::LISTS[[0, 1, 2, 3, 1, 0, 2, 4, 3][number % 9]];
    Document { layout, units: (0..size).map(record).collect() }
}

/// The same keys, each with a word as its value.
fn as_text(fields: &str, word: &str) -> String {
    let object: serde_json::Map<String, serde_json::Value> =
        serde_json::from_str(&format!("{{{fields}}}")).unwrap_or_default();
    object.keys().map(|key| format!(r#""{key}": "{word}""#)).collect::<Vec<_>>().join(", ")
}
