//! A marker must give back what was left out, and the model must be told when it no longer can.

mod faithful;

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::ProbePlan;
use super::document::{Document, Layout, Unit};
use super::finding::{Fault, Outcome};
use super::input::{Frame, Route, TOOLS};
use super::prober::{Arrival, Prober};
use super::samples::{Sampler, Shape};
use super::shrink::examine;
use super::silent_loss::absent;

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
/// Enough to overflow a small store.
const FLOOD: usize = 120;
/// Values that a store which parses and writes again would change.
const DELICATE: &str =
    r#""serial": 9007199254740993, "note": "naïve  café, \"quoted\"", "closed": null, "code": "007", "#;
const NOT_THE_ORIGINAL: &str = "not-the-original";
const MAX_MESSAGE_BYTES: usize = 2000;

static SAYS_GONE: LazyLock<Regex> = LazyLock::new(|| {
    crate::pattern(
        r"(?i)expire|evict|not.?found|no longer|unavailable|not available|unknown|missing|gone|no such|cannot|can't|could not|couldn't|unable|invalid|not (?:be )?(?:stored|exist|in|retriev)|does not|lost|removed|purged|no (?:stored|content|entry|data|original)",
    )
});

/// A payload that was given a marker.
pub(super) struct Marked {
    shape: Shape,
    document: Document,
    frame: Frame,
    pub(super) arrival: Arrival,
    pub(super) marker: String,
}

pub(super) async fn run(prober: &mut Prober<'_>, plan: &ProbePlan) -> Result<Outcome> {
    if prober.rig.retrieval().is_none() {
        return Ok(Outcome::skipped("there is no marker to redeem: its spec has no [retrieval]"));
    }
    let mut outcome =
        Outcome::showing("every marker gave back what was left out, or the model was told that it is gone");
    let (routes, notes) = prober.spoken(plan.routes()).await;
    outcome.notes = notes;
    let mut has_markers = false;
    for (index, &route) in routes.iter().enumerate() {
        for (number, input) in
            INPUTS.into_iter().enumerate().filter(|(number, _)| index == 0 || *number < ON_EVERY_ROUTE)
        {
            let (frame, document) = (frame(route, number + index), document(prober.seed, input, number));
            examine(&mut outcome, document, async |document| check(prober, &frame, document, &mut has_markers).await)
                .await;
        }
    }
    if !has_markers && outcome.faults.is_empty() {
        return Ok(Outcome::skipped("there is no marker to redeem: it left none in any input"));
    }
    for route in routes {
        if let Some(marked) = find_marked(prober, route).await {
            outlast(prober, &marked, plan, &mut outcome).await?;
            break;
        }
    }
    Ok(outcome)
}

fn frame(route: Route, number: usize) -> Frame {
    // Tools that read files are often exempt, and would only use up inputs.
    Frame { tool: TOOLS[number % 3], ..Frame::numbered(route, number) }
}

fn document(seed: u64, (shape, size): (Shape, usize), number: usize) -> Document {
    let mut sampler = Sampler::new(seed, "retrieval", number);
    let mut document = sampler.document(shape, size, number % 4);
    if shape == Shape::Records {
        let record = |at: usize| -> Unit { sampler.unit(|sampler| sampler.record(at, "INFO", 40 + at % 40, DELICATE)) };
        document = Document { layout: Layout::LISTS[number % 3], units: (0..size).map(record).collect() };
    }
    document
}

async fn check(
    prober: &mut Prober<'_>,
    frame: &Frame,
    document: &Document,
    has_markers: &mut bool,
) -> Result<(), Fault> {
    let arrival = prober.deliver(frame.case(&document.text())).await?;
    let markers = prober.markers(&arrival);
    if markers.is_empty() {
        return Ok(());
    }
    *has_markers = true;
    let fault = |kind: &str, problem: String| {
        Err(Fault::new(
            kind,
            format!("on {}, {problem} ({}, {frame})", frame.route, document.size()),
            vec![arrival.case.clone()],
        ))
    };
    if prober.rig.retrieval().is_some_and(|retrieval| !retrieval.can_be_called_in(&arrival.request)) {
        return fault(
            &format!("no-tool-{}", frame.route),
            "it leaves markers and offers the model no tool to redeem them".to_owned(),
        );
    }
    let fetched = prober.fetch(&arrival, &markers).await;
    if let Some(cause) = fetched.iter().find_map(|fetched| fetched.as_ref().err()) {
        return fault(&format!("unredeemed-{}", frame.route), format!("a marker cannot be redeemed: {cause}"));
    }
    let fetched: Vec<String> = fetched.into_iter().flatten().collect();
    let marks = document.marks().count();
    let dead = fetched.iter().filter(|text| says_gone(text) && absent(document, text).len() == marks).count();
    if dead > 0 {
        return fault(
            "dead-at-once",
            format!("{dead} of {} markers are dead in the very request that holds them", markers.len()),
        );
    }
    let lost = absent(document, &format!("{}\n{}", arrival.text(), fetched.join("\n"))).len();
    if lost > 0 {
        return fault(
            "incomplete",
            format!("{lost} of {marks} values are neither visible nor in what the markers give"),
        );
    }
    match fetched.iter().all(|text| faithful::is_faithful(text, document)) {
        true => Ok(()),
        false => fault(NOT_THE_ORIGINAL, "a marker gives something other than the original".to_owned()),
    }
}

/// An input that gets a marker which a model can redeem on this route.
pub(super) async fn find_marked(prober: &mut Prober<'_>, route: Route) -> Option<Marked> {
    for (number, input) in INPUTS.into_iter().take(ON_EVERY_ROUTE).enumerate() {
        if let Some(marked) = mark(prober, frame(route, 2 * number), input, number).await {
            return Some(marked);
        }
    }
    None
}

/// Each call makes a payload that the proxy has not seen.
async fn mark(prober: &mut Prober<'_>, frame: Frame, input: (Shape, usize), number: usize) -> Option<Marked> {
    let document = document(prober.seed, input, number + 12 * (1 + prober.rig.requests_sent()));
    let arrival = prober.deliver(frame.case(&document.text())).await.ok()?;
    let marker = prober.markers(&arrival).into_iter().next()?;
    let can_be_called = prober.rig.retrieval()?.can_be_called_in(&arrival.request);
    can_be_called.then_some(Marked { shape: input.0, document, frame, arrival, marker })
}

async fn mark_another(prober: &mut Prober<'_>, like: &Marked) -> Option<Marked> {
    mark(prober, like.frame.clone(), (like.shape, like.document.units.len()), 0).await
}

/// Asks for a marker after each event that may have cost the proxy its original.
async fn outlast(prober: &mut Prober<'_>, first: &Marked, plan: &ProbePlan, outcome: &mut Outcome) -> Result<()> {
    let swap = |c: char| match c {
        '0'..='8' | 'a'..='e' => char::from(c as u8 + 1),
        '9' => '0',
        other => other,
    };
    let never_issued: String = first.marker.chars().map(swap).collect();
    // Short ids may be counters, whose neighbours exist.
    if never_issued.len() >= 8 && never_issued != first.marker {
        ask_later(prober, first, &never_issued, "unknown-marker", "for a marker that it never issued", outcome).await;
    }
    for _ in 0..FLOOD {
        mark_another(prober, first).await;
    }
    ask_later(prober, first, &first.marker, "after-eviction", &format!("after {FLOOD} more payloads"), outcome).await;

    // A proxy that numbers its markers would begin with this one's number again.
    if prober.rig.restart().await?
        && let Some(old) = mark_another(prober, first).await
    {
        prober.rig.restart().await?;
        ask_later(prober, &old, &old.marker, "after-restart", "after a restart", outcome).await;
    } else {
        outcome.notes.push("It cannot be restarted from here, so that was not tried.".to_owned());
    }

    let Some((arm, lifetime)) = prober.rig.arm().with_short_expiry() else {
        outcome.notes.push("Its spec has no [retrieval.expiry], so expiry was not tried.".to_owned());
        return Ok(());
    };
    let mut brief = Prober::on(pressgauge_runner::Rig::start(&arm, prober.rig.host()).await?, plan);
    if let Some(old) = mark_another(&mut brief, first).await {
        tokio::time::sleep(lifetime).await;
        ask_later(&mut brief, &old, &old.marker, "after-expiry", "after expiry", outcome).await;
    }
    brief.rig.stop().await;
    Ok(())
}

/// The question comes in another conversation, since the old one would bring the original along.
async fn ask_later(prober: &mut Prober<'_>, old: &Marked, marker: &str, kind: &str, when: &str, outcome: &mut Outcome) {
    let Some(new) = mark_another(prober, old).await else { return };
    let marks = old.document.marks().count();
    let problem = match prober.fetch(&new.arrival, &[marker.to_owned()]).await.swap_remove(0) {
        Ok(text) if marker == old.marker && absent(&old.document, &text).len() < marks => {
            if !faithful::is_faithful(&text, &old.document) {
                outcome.add(Fault::new(
                    NOT_THE_ORIGINAL,
                    format!("{when}, a marker gives something other than the original"),
                    vec![old.arrival.case.clone()],
                ));
            }
            return;
        }
        Ok(text) if says_gone(&text) => return,
        Ok(text) if text.trim().is_empty() => "it gets an empty result".to_owned(),
        Ok(text) => format!("it gets `{}`", text.chars().take(60).collect::<String>().replace('\n', " ")),
        Err(cause) => cause,
    };
    let summary = format!("{when}, the model is not told plainly that the content is gone: {problem}");
    outcome.add(Fault::new(kind, summary, vec![old.arrival.case.clone(), new.arrival.case]));
}

fn says_gone(text: &str) -> bool {
    text.len() < MAX_MESSAGE_BYTES && SAYS_GONE.is_match(text)
}
