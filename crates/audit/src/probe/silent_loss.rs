//! Where content is gone, the text must say so.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::document::Document;
use super::finding::{Fault, Outcome};
use super::input::{Frame, Place};
use super::prober::{Arrival, Prober};
use super::samples::{MARK_DIGITS, MARK_LETTERS, SIZES, Sampler, Shape};
use super::shrink::examine;

const SHAPES: [Shape; 15] = [
    Shape::Records,
    Shape::WideRecords,
    Shape::NestedRecords,
    Shape::LongRecords,
    Shape::Numbers,
    Shape::Strings,
    Shape::Fields,
    Shape::LongString,
    Shape::Log,
    Shape::UniformLog,
    Shape::SearchHits,
    Shape::Diff,
    Shape::Code,
    Shape::Prose,
    Shape::Csv,
];
const LARGEST: usize = 2500;
/// An encoding that spells out this many marks would spell out all that it holds.
const SPELT_OUT: usize = 3;

/// The ways in which a text says that something is missing.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    crate::pattern(concat!(
        r"(?i)…|\.\.\.|omit|omis|left.out|truncat|drop|remov|elid|skip|hidden|withh[eo]ld|retriev|sampl|snip|abridg|summar|",
        r"fold|collaps|trim|prun|filter|exclud|redact|partial|remain|shorten|discard|delet|suppress|stripp|clipp|missing|",
        r"incomplete|excerpt|preview|offload|similar|dedup|\b(?:more|cut|rest|etc|kept|showing|shown|only|others?|further|",
        r"lost|lossy)\b|not (?:includ|list|display)|\b(?:first|last|top) \d|\d+ (?:out )?of \d+|compressed (?:from|to) \d",
    ))
});

pub(super) async fn run(prober: &mut Prober<'_>, outcome: &mut Outcome) {
    let mut inputs: Vec<(Shape, usize, Option<Place>)> = Vec::new();
    for shape in SHAPES {
        let is_bulky =
            matches!(shape, Shape::WideRecords | Shape::NestedRecords | Shape::LongRecords | Shape::Diff | Shape::Code);
        let sizes: &[usize] = if is_bulky {
            &[2, 6, 12, 20, 30, 60, 150, 300]
        } else {
            &[SIZES[0], 12, SIZES[1], 60, SIZES[2], SIZES[3], LARGEST]
        };
        // Twice, and so from two tools: a compressor that spares one tool would hide what it does at that size.
        inputs.extend(sizes.iter().flat_map(|&size| [(shape, size, None); 2]));
    }
    for place in [Place::History, Place::UserMessage, Place::SystemMessage] {
        let shapes = [Shape::Records, Shape::Log, Shape::Prose];
        inputs.extend(shapes.into_iter().flat_map(|shape| [SIZES[1], SIZES[3]].map(|size| (shape, size, Some(place)))));
    }
    inputs.extend([SIZES[0], 60].map(|size| (Shape::Names, size, Some(Place::Definitions))));
    for (number, (shape, size, place)) in inputs.into_iter().enumerate() {
        if !outcome.has(shape.name()) && prober.tries(number) {
            let mut frame = Frame::numbered(prober.route, number + number / 8);
            frame.place = place.unwrap_or(frame.place);
            let document = Sampler::new(prober.seed, "silent loss", number).document(shape, size, number);
            examine(outcome, document, async |document| check(prober, &frame, shape, document).await).await;
        }
    }
}

async fn check(prober: &mut Prober<'_>, frame: &Frame, shape: Shape, document: &Document) -> Result<(), Fault> {
    let (arrival, view) = prober.view(frame, &document.text()).await?;
    let gone = gone(prober, frame, document, &arrival.text(), &view).await?;
    let units_gone =
        document.units.iter().filter(|unit| unit.marks.iter().all(|mark| gone.contains(mark.as_str()))).count();
    if gone.is_empty()
        || !prober.markers(&arrival).is_empty()
        || gives_notice(&arrival, document.units.len(), units_gone)
    {
        return Ok(());
    }
    let (gone, all) = (gone.len(), document.marks().count());
    let summary = format!(
        "{gone} of {all} values are gone, and nothing says so ({}, {frame}, on {})",
        document.size(),
        frame.route
    );
    Err(Fault::new(shape.name(), summary, vec![arrival.case]))
}

/// The marks that did not arrive. An encoding may hold a mark without spelling it out, so where
/// none is spelt out, a mark is gone only if changing it changes nothing.
pub(super) async fn gone<'d>(
    prober: &mut Prober<'_>,
    frame: &Frame,
    document: &'d Document,
    text: &str,
    view: &str,
) -> Result<HashSet<&'d str>, Fault> {
    let absent = absent(document, text);
    let Some(middle) = absent.get(absent.len() / 2) else { return Ok(HashSet::new()) };
    if document.marks().count() - absent.len() < SPELT_OUT {
        let changed: String = middle
            .chars()
            .take(middle.len() - 1)
            .chain([if middle.ends_with(char::is_alphabetic) {
                'x'
            } else if middle.ends_with('0') {
                '1'
            } else {
                '0'
            }])
            .collect();
        if prober.view(frame, &document.text().replace(middle, &changed)).await?.1 != view {
            return Ok(HashSet::new());
        }
    }
    Ok(absent.into_iter().collect())
}

/// The document's marks that the text does not spell out, in order.
pub(super) fn absent<'d>(document: &'d Document, text: &str) -> Vec<&'d str> {
    let text = text.to_ascii_lowercase();
    let present: HashSet<&[u8]> = [MARK_DIGITS, MARK_LETTERS]
        .into_iter()
        .flat_map(|length| {
            let words = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
            words.flat_map(move |word| word.windows(length))
        })
        .collect();
    document.marks().filter(|mark| !present.contains(mark.as_bytes())).collect()
}

/// Whether the arrival has words of omission that were not sent, or counts what is missing.
fn gives_notice(arrival: &Arrival, units: usize, units_gone: usize) -> bool {
    let (sent, arrived) = (arrival.sent_text(), arrival.text());
    let numbers = |text: &str| {
        let mut counts: HashMap<usize, usize> = HashMap::new();
        let numbers =
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.trim_matches('x').parse().ok());
        numbers.for_each(|number| *counts.entry(number).or_default() += 1);
        counts
    };
    let (old, new) = (numbers(&sent), numbers(&arrived));
    let sent_notices = notices(&sent);
    let is_stated = |count: usize| new.get(&count) > old.get(&count);
    notices(&arrived).iter().any(|(words, count)| Some(count) > sent_notices.get(words))
        || (units_gone > 0 && (is_stated(units) || (is_stated(units_gone) && 2 * units_gone != units)))
}

/// Each with the letters around it, because a generated word may hold one by chance.
fn notices(text: &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for found in NOTICE.find_iter(text) {
        let start = text[..found.start()].trim_end_matches(char::is_alphabetic).len();
        let end = text.len() - text[found.end()..].trim_start_matches(char::is_alphabetic).len();
        *counts.entry(&text[start..end]).or_default() += 1;
    }
    counts
}
