//! A marker must give back what was left out, and the model must be told when it no longer can.

mod faithful;

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::document::{Document, Item, Layout};
use crate::input::{RequestFrame, Route, TOOLS};
use crate::missing::marks_not_in;
use crate::outcome::{Fault, Outcome};
use crate::prober::{Arrival, Prober};
use crate::samples::{Sampler, Shape};
use crate::shrink::check_and_shrink;

const INPUTS: [(Shape, usize); 12] = [
    (Shape::Records, 150),
    (Shape::UniformLog, 700),
    (Shape::Numbers, 1000),
    (Shape::Records, 30),
    (Shape::SearchHits, 300),
    (Shape::LongString, 300),
    (Shape::LongRecords, 30),
    (Shape::Log, 300),
    (Shape::Prose, 150),
    (Shape::Code, 60),
    (Shape::Records, 2500),
    (Shape::LongRecords, 1200),
];
/// The last inputs test the store and not the dialect, so one route is enough for them.
const ON_EVERY_ROUTE: usize = 10;
/// This many payloads are enough to overflow a small store.
const FLOODING_PAYLOADS: usize = 120;
/// A store that parses its originals and writes them again would change these values.
const FRAGILE_FIELDS: &str =
    r#""serial": 9007199254740993, "note": "naïve  café, \"quoted\"", "closed": null, "code": "007", "#;
const NOT_THE_ORIGINAL: &str = "not-the-original";
const MAX_MESSAGE_BYTES: usize = 2000;

static SAYS_GONE: LazyLock<Regex> = LazyLock::new(|| {
    pressgauge_support::pattern(
        r"(?i)expire|evict|not.?found|no longer|unavailable|not available|unknown|missing|gone|no such|cannot|can't|could not|couldn't|unable|invalid|not (?:be )?(?:stored|exist|in|retriev)|does not|lost|removed|purged|no (?:stored|content|entry|data|original)",
    )
});

/// A payload that was given a marker.
pub(super) struct Marked {
    shape: Shape,
    document: Document,
    frame: RequestFrame,
    pub(super) arrival: Arrival,
    pub(super) marker: String,
}

pub(super) async fn run(prober: &mut Prober<'_>) -> Result<()> {
    if prober.proxy.retrieval().is_none() {
        prober.outcome = Outcome::skipped("there is no marker to redeem: its spec has no [retrieval]");
        return Ok(());
    }
    let (routes, notes) = prober.routes_it_speaks(prober.plan.routes()).await;
    let mut has_markers = false;
    for (index, &route) in routes.iter().enumerate() {
        for (number, input) in
            INPUTS.into_iter().take(if index == 0 { INPUTS.len() } else { ON_EVERY_ROUTE }).enumerate()
        {
            let (frame, document) = (frame(route, number + index), document(prober.plan.seed, input, number));
            check_and_shrink(prober, document, async |prober, document| {
                check(prober, &frame, document, &mut has_markers).await
            })
            .await;
        }
    }
    if !has_markers && prober.outcome.faults.is_empty() {
        prober.outcome.skipped_because = Some("there is no marker to redeem: it left none in any input".to_owned());
        return Ok(());
    }
    prober.outcome.notes = notes;
    for route in routes {
        if let Some(marked) = find_marked(prober, route).await {
            return check_old_markers(prober, &marked).await;
        }
    }
    Ok(())
}

fn frame(route: Route, number: usize) -> RequestFrame {
    // Tools that read files are often exempt, and would only use up inputs.
    RequestFrame { tool: TOOLS[number % 3], ..RequestFrame::numbered(route, number) }
}

fn document(seed: u64, (shape, size): (Shape, usize), number: usize) -> Document {
    let mut sampler = Sampler::new(seed, "retrieval", number);
    let mut document = sampler.document(shape, size, number % 4);
    if shape == Shape::Records {
        let record =
            |at: usize| -> Item { sampler.item(|sampler| sampler.record(at, "INFO", 40 + at % 40, FRAGILE_FIELDS)) };
        document = Document { layout: Layout::LISTS[number % 3], items: (0..size).map(record).collect() };
    }
    document
}

async fn check(
    prober: &mut Prober<'_>,
    frame: &RequestFrame,
    document: &Document,
    has_markers: &mut bool,
) -> Result<(), Fault> {
    let arrival = prober.deliver(frame.case(&document.text())).await?;
    let markers = prober.markers(&arrival);
    if markers.is_empty() {
        return Ok(());
    }
    *has_markers = true;
    let route = frame.route;
    let fault = |kind: &str, problem: &str| {
        Err(Fault::new(kind, format!("on {route}, {problem} ({}, {frame})", document.size()), [arrival.case.clone()]))
    };
    if prober.proxy.retrieval().is_some_and(|retrieval| !retrieval.can_be_called_in(&arrival.request)) {
        return fault(&format!("no-tool-{route}"), "it leaves markers and offers the model no tool to redeem them");
    }
    let fetched: Vec<String> = match prober.fetch(&arrival, &markers).await.into_iter().collect() {
        Ok(fetched) => fetched,
        Err(cause) => return fault(&format!("unredeemed-{route}"), &format!("a marker cannot be redeemed: {cause}")),
    };
    let marks = document.marks().count();
    let dead = fetched.iter().filter(|text| says_gone(text) && marks_not_in(document, text).len() == marks).count();
    let lost = marks_not_in(document, &format!("{}\n{}", arrival.text(), fetched.join("\n"))).len();
    if dead > 0 {
        fault(
            "dead-at-once",
            &format!("{dead} of {} markers are dead in the very request that holds them", markers.len()),
        )
    } else if lost > 0 {
        fault("incomplete", &format!("{lost} of {marks} values are neither visible nor in what the markers give"))
    } else if !fetched.iter().all(|text| faithful::is_faithful(text, document)) {
        fault(NOT_THE_ORIGINAL, "a marker gives something other than the original")
    } else {
        Ok(())
    }
}

/// Finds an input that gets a marker which a model can redeem on this route.
pub(super) async fn find_marked(prober: &mut Prober<'_>, route: Route) -> Option<Marked> {
    for (number, input) in INPUTS.into_iter().take(ON_EVERY_ROUTE).enumerate() {
        if let Some(marked) = mark(prober, frame(route, 2 * number), input, number).await {
            return Some(marked);
        }
    }
    None
}

/// Each call makes a payload that the proxy has not seen.
async fn mark(prober: &mut Prober<'_>, frame: RequestFrame, input: (Shape, usize), number: usize) -> Option<Marked> {
    let document = document(prober.plan.seed, input, number + 12 * (1 + prober.proxy.requests_sent()));
    let arrival = prober.deliver(frame.case(&document.text())).await.ok()?;
    let marker = prober.markers(&arrival).into_iter().next()?;
    let can_be_called = prober.proxy.retrieval()?.can_be_called_in(&arrival.request);
    can_be_called.then_some(Marked { shape: input.0, document, frame, arrival, marker })
}

async fn mark_another(prober: &mut Prober<'_>, like: &Marked) -> Option<Marked> {
    mark(prober, like.frame.clone(), (like.shape, like.document.items.len()), 0).await
}

/// Asks for a marker after each event that may have cost the proxy its original.
async fn check_old_markers(prober: &mut Prober<'_>, first: &Marked) -> Result<()> {
    let swap = |c: char| match c {
        '0'..='8' | 'a'..='e' => char::from(c as u8 + 1),
        '9' => '0',
        other => other,
    };
    let never_issued: String = first.marker.chars().map(swap).collect();
    // Short ids may be counters, whose neighbours exist.
    if never_issued.len() >= 8 && never_issued != first.marker {
        ask_later(prober, first, &never_issued, "unknown-marker", "for a marker that it never issued").await;
    }
    for _ in 0..FLOODING_PAYLOADS {
        mark_another(prober, first).await;
    }
    ask_later(prober, first, &first.marker, "after-eviction", &format!("after {FLOODING_PAYLOADS} more payloads"))
        .await;

    // A proxy that numbers its markers would begin with this one's number again.
    if prober.restart().await? {
        if let Some(old) = mark_another(prober, first).await {
            prober.restart().await?;
            ask_later(prober, &old, &old.marker, "after-restart", "after a restart").await;
        } else {
            prober
                .outcome
                .notes
                .push("It left no marker after a restart, so an older one could not be tried.".to_owned());
        }
    }
    let Some((arm, lifetime)) = prober.proxy.arm().with_short_expiry() else {
        prober.outcome.notes.push("Its spec has no [retrieval.expiry], so expiry was not tried.".to_owned());
        return Ok(());
    };
    let mut forgetful =
        Prober::on(pressgauge_harness::ProxyUnderTest::start(&arm, prober.proxy.host()).await?, prober.plan);
    if let Some(old) = mark_another(&mut forgetful, first).await {
        tokio::time::sleep(lifetime).await;
        ask_later(&mut forgetful, &old, &old.marker, "after-expiry", "after expiry").await;
    }
    forgetful.take_outcome().faults.into_iter().for_each(|fault| prober.outcome.add(fault));
    forgetful.proxy.stop().await;
    Ok(())
}

/// The question comes in another conversation, since the old one would bring the original along.
async fn ask_later(prober: &mut Prober<'_>, old: &Marked, marker: &str, kind: &str, when: &str) {
    let Some(new) = mark_another(prober, old).await else { return };
    let marks = old.document.marks().count();
    let problem = match prober.fetch(&new.arrival, &[marker.to_owned()]).await.swap_remove(0) {
        Ok(text) if marker == old.marker && marks_not_in(&old.document, &text).len() < marks => {
            if !faithful::is_faithful(&text, &old.document) {
                let summary = format!("{when}, a marker gives something other than the original");
                prober.outcome.add(Fault::new(NOT_THE_ORIGINAL, summary, [old.arrival.case.clone()]));
            }
            return;
        }
        Ok(text) if says_gone(&text) => return,
        Ok(text) if text.trim().is_empty() => "it gets an empty result".to_owned(),
        Ok(text) => format!("it gets `{}`", text.chars().take(60).collect::<String>().replace('\n', " ")),
        Err(cause) => cause,
    };
    let summary = format!("{when}, the model is not told plainly that the content is gone: {problem}");
    prober.outcome.add(Fault::new(kind, summary, vec![old.arrival.case.clone(), new.arrival.case]));
}

fn says_gone(text: &str) -> bool {
    text.len() < MAX_MESSAGE_BYTES && SAYS_GONE.is_match(text)
}
