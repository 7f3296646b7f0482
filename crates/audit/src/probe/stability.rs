//! The same input must give the same output, and history must stay as it was sent before. Otherwise
//! a provider's prompt cache is lost, and a result cannot be reproduced.

use std::time::{Duration, Instant};

use pressgauge_stub::Script;
use pressgauge_suites::Case;
use pressgauge_wire::{Block, Part, Reply, Request};

use super::document::Document;
use super::finding::{Fault, Outcome};
use super::input::{Frame, Route, TOOLS, call, opening};
use super::prober::{Arrival, Prober};
use super::samples::{SIZES, Sampler, Shape};
use super::shrink::examine;

const SHAPES: [Shape; 8] = [
    Shape::Records,
    Shape::Log,
    Shape::NestedRecords,
    Shape::SearchHits,
    Shape::Numbers,
    Shape::Code,
    Shape::Prose,
    Shape::Diff,
];
const REPEATS: usize = 3;
/// So that a clock in the output shows, even one that counts whole seconds.
const PAUSE: Duration = Duration::from_millis(1100);
/// Each is a number of turns and the size of their results.
const CONVERSATIONS: [(usize, usize); 4] = [(4, 30), (8, 150), (30, 8), (14, 400)];

pub(super) async fn run(prober: &mut Prober<'_>) -> Outcome {
    let mut outcome = Outcome::showing("the same input gave the same output, and no earlier turn changed");
    let mut firsts = Vec::new();
    for number in 0..SHAPES.len() * SIZES.len() {
        let frame = Frame::numbered(prober.route, number + number / SHAPES.len());
        let document = Sampler::new(prober.seed, "stability", number).document(
            SHAPES[number % SHAPES.len()],
            SIZES[number / SHAPES.len()],
            number,
        );
        firsts.extend(prober.deliver(frame.case(&document.text())).await);
        examine(&mut outcome, document, async |document| repeat(prober, &frame, document).await).await;
    }
    let started = Instant::now();
    for (index, (turns, size)) in CONVERSATIONS.into_iter().enumerate() {
        if let Err(fault) = converse(prober, index, turns, size).await {
            outcome.add(fault);
        }
    }
    tokio::time::sleep(PAUSE.saturating_sub(started.elapsed())).await;
    resend(prober, &firsts, "later", "when it is sent again later", &mut outcome).await;
    match prober.rig.restart().await {
        Ok(true) => resend(prober, &firsts, "after-restart", "after a restart", &mut outcome).await,
        Ok(false) => outcome.notes.push("It cannot be restarted from here, so that was not tried.".to_owned()),
        Err(error) => outcome.add(Fault::new(
            "after-restart",
            format!("{error:#}"),
            firsts.into_iter().take(1).map(|first| first.case).collect(),
        )),
    }
    outcome
}

async fn repeat(prober: &mut Prober<'_>, frame: &Frame, document: &Document) -> Result<(), Fault> {
    let first = prober.deliver(frame.case(&document.text())).await?;
    for _ in 1..REPEATS {
        if read(&prober.deliver(first.case.clone()).await?.request) != read(&first.request) {
            let summary = format!("the same request arrives differently the next time ({}, {frame})", document.size());
            return Err(Fault::new("repeat", summary, vec![first.case; 2]));
        }
    }
    Ok(())
}

/// The smallest inputs come first, so the first that differs is the example.
async fn resend(prober: &mut Prober<'_>, firsts: &[Arrival], kind: &str, when: &str, outcome: &mut Outcome) {
    if outcome.has("repeat") || outcome.has("later") {
        return;
    }
    for first in firsts {
        match prober.deliver(first.case.clone()).await {
            Ok(again) if read(&again.request) == read(&first.request) => {}
            Ok(_) => {
                return outcome.add(Fault::new(
                    kind,
                    format!("the same request arrives differently {when}"),
                    vec![first.case.clone(); 2],
                ));
            }
            Err(fault) => return outcome.add(fault),
        }
    }
}

/// Stops at the first turn that changes an earlier one, so the example is as short as it can be.
async fn converse(prober: &mut Prober<'_>, index: usize, turns: usize, size: usize) -> Result<(), Fault> {
    let mut sampler = Sampler::new(prober.seed, "conversation", index);
    let nonce = sampler.word();
    let mut blocks = opening(&TOOLS, &nonce);
    blocks.push(Block::new(Part::User, "Find out why the release failed."));
    let (mut cases, mut before) = (Vec::new(), Vec::new());
    let mut send = async |blocks: &mut Vec<Block>, reply: Reply| {
        let route: Route = prober.route;
        let mut case: Case = route.case(blocks.clone());
        case.replays_lead_in = false;
        let passage = prober.rig.send(case.dialect, &case.request, Script::saying(reply.clone())).await;
        let arrival = prober.arrival(case, &passage)?;
        cases.push(arrival.case.clone());
        blocks.extend(reply.blocks());
        let now = arrival.request.joined_blocks();
        match changed(&std::mem::replace(&mut before, now), &before) {
            None => Ok(()),
            Some(role) => {
                let summary = format!(
                    "request {} of a conversation changes an earlier {role} (results of {size} items)",
                    cases.len()
                );
                Err(Fault::new("history", summary, cases.clone()))
            }
        }
    };
    for turn in 0..turns {
        let call = call(TOOLS[(turn + index) % TOOLS.len()], &format!("{nonce}{turn}"));
        send(&mut blocks, Reply { calls: vec![call.clone()], ..Reply::default() }).await?;
        let document = sampler.document(SHAPES[turn % 5], size, turn);
        blocks.push(Block::result(&call, document.text()));
        // A new question tempts a compressor to choose anew from old results.
        if turn % 2 == 1 {
            send(&mut blocks, Reply::text("I have it.")).await?;
            let mark = document.marks().nth(size / 2 + 1).unwrap_or_default();
            blocks.push(Block::new(Part::User, format!("What about {mark} in {}?", sampler.topic())));
        }
    }
    send(&mut blocks, Reply::text("That is all.")).await
}

/// The role of the first earlier block that is no longer as it was. A further tool is no change to a turn.
fn changed(before: &[Block], now: &[Block]) -> Option<&'static str> {
    let is_tool = |block: &&Block| matches!(block.part, Part::Definition { .. });
    let mut later = now.iter().filter(|block| !is_tool(block));
    let is_changed = |old: &&Block| if is_tool(old) { !now.contains(old) } else { later.next() != Some(*old) };
    before.iter().find(is_changed).map(|block| match &block.part {
        Part::System => "system prompt",
        Part::User => "user message",
        Part::Assistant => "assistant message",
        other => other.role(),
    })
}

fn read(request: &Request) -> Vec<Block> {
    request.joined_blocks()
}
