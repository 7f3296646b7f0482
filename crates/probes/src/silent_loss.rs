//! Where content is gone, the text must say so.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::document::Document;
use crate::input::{Place, RequestFrame};
use crate::missing::lost_marks;
use crate::outcome::Fault;
use crate::prober::{Arrival, Prober};
use crate::samples::{SIZES, Sampler, Shape};
use crate::shrink::check_and_shrink;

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
/// This matches the ways in which a text says that something is missing.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pressgauge_support::pattern(concat!(
        r"(?i)…|\.\.\.|omit|omis|left.out|truncat|drop|remov|elid|skip|hidden|withh[eo]ld|retriev|sampl|snip|abridg|summar|",
        r"fold|collaps|trim|prun|filter|exclud|redact|partial|remain|shorten|discard|delet|suppress|stripp|clipp|missing|",
        r"incomplete|excerpt|preview|offload|similar|dedup|\b(?:more|cut|rest|etc|kept|showing|shown|only|others?|further|",
        r"lost|lossy)\b|not (?:includ|list|display)|\b(?:first|last|top) \d|\d+ (?:out )?of \d+|compressed (?:from|to) \d",
    ))
});

pub(super) async fn run(prober: &mut Prober<'_>) {
    let mut inputs: Vec<(Shape, usize, Option<Place>)> = Vec::new();
    for shape in SHAPES {
        let is_bulky =
            matches!(shape, Shape::WideRecords | Shape::NestedRecords | Shape::LongRecords | Shape::Diff | Shape::Code);
        let sizes: &[usize] = if is_bulky {
            &[2, 6, 12, 20, 30, 60, 150, 300]
        } else {
            &[SIZES[0], 12, SIZES[1], 60, SIZES[2], SIZES[3], LARGEST]
        };
        // Each size comes from two tools, since a compressor that spares one tool would hide what it does at that size.
        inputs.extend(sizes.iter().flat_map(|&size| [(shape, size, None); 2]));
    }
    for place in [Place::History, Place::UserMessage, Place::SystemMessage] {
        let shapes = [Shape::Records, Shape::Log, Shape::Prose];
        inputs.extend(shapes.into_iter().flat_map(|shape| [SIZES[1], SIZES[3]].map(|size| (shape, size, Some(place)))));
    }
    inputs.extend([SIZES[0], 60].map(|size| (Shape::Names, size, Some(Place::Definitions))));
    for (number, (shape, size, place)) in inputs.into_iter().enumerate() {
        if !prober.outcome.has(&shape.to_string()) && prober.tries(number) {
            let mut frame = RequestFrame::numbered(prober.route, number + number / 8);
            frame.place = place.unwrap_or(frame.place);
            let document = Sampler::new(prober.plan.seed, "silent loss", number).document(shape, size, number);
            check_and_shrink(prober, document, async |prober, document| check(prober, &frame, shape, document).await)
                .await;
        }
    }
}

async fn check(prober: &mut Prober<'_>, frame: &RequestFrame, shape: Shape, document: &Document) -> Result<(), Fault> {
    let (arrival, gone) = lost_marks(prober, frame, document).await?;
    let items_gone =
        document.items.iter().filter(|item| item.marks.iter().all(|mark| gone.contains(mark.as_str()))).count();
    if gone.is_empty()
        || !prober.markers(&arrival).is_empty()
        || gives_notice(&arrival, document.items.len(), items_gone)
    {
        return Ok(());
    }
    let (gone, all) = (gone.len(), document.marks().count());
    let summary = format!("{gone} of {all} values are gone, and nothing says so {}", frame.describe(document));
    Err(Fault::new(shape, summary, [arrival.case]))
}

/// Whether the arrival has words of omission that were not sent, or counts what is missing.
fn gives_notice(arrival: &Arrival, items: usize, items_gone: usize) -> bool {
    let (sent, arrived) = (arrival.sent_text(), arrival.text());
    let numbers = |text: &str| {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        words.filter_map(|word| word.trim_matches('x').parse::<usize>().ok()).counts()
    };
    let (old, new) = (numbers(&sent), numbers(&arrived));
    let sent_notices = notices(&sent);
    let is_stated = |count: usize| new.get(&count) > old.get(&count);
    notices(&arrived).iter().any(|(words, count)| Some(count) > sent_notices.get(words))
        || (items_gone > 0 && (is_stated(items) || (is_stated(items_gone) && 2 * items_gone != items)))
}

/// Counts each notice together with the letters around it, because a generated word may hold one by chance.
fn notices(text: &str) -> HashMap<&str, usize> {
    let whole_word = |found: regex::Match<'_>| {
        let start = text[..found.start()].trim_end_matches(char::is_alphabetic).len();
        &text[start..text.len() - text[found.end()..].trim_start_matches(char::is_alphabetic).len()]
    };
    NOTICE.find_iter(text).map(whole_word).counts()
}
