//! The same input must give the same output, and history must stay as it was sent before. Otherwise
//! a provider's prompt cache is lost, and a result cannot be reproduced.

use std::time::{Duration, Instant};

use itertools::{Itertools, iproduct};
use pressgauge_protocol::{Block, Part, Reply};
use pressgauge_stub::Script;

use crate::document::Document;
use crate::input::{RequestFrame, TOOLS, call, opening};
use crate::outcome::Fault;
use crate::prober::{Arrival, Prober};
use crate::samples::{SIZES, Sampler, Shape};
use crate::shrink::check_and_shrink;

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
/// This pause makes a clock in the output show, even one that counts whole seconds.
const PAUSE: Duration = Duration::from_millis(1100);
/// Each is a number of turns and the size of their results.
const CONVERSATIONS: [(usize, usize); 4] = [(4, 30), (8, 150), (30, 8), (14, 400)];

pub(super) async fn run(prober: &mut Prober<'_>) {
    let mut firsts = Vec::new();
    for (number, (size, shape)) in iproduct!(SIZES, SHAPES).enumerate() {
        let frame = RequestFrame::numbered(prober.route, number + number / SHAPES.len());
        let document = Sampler::new(prober.plan.seed, "stability", number).document(shape, size, number);
        firsts.extend(prober.deliver(frame.case(&document.text())).await);
        check_and_shrink(prober, document, async |prober, document| repeat(prober, &frame, document).await).await;
    }
    let started = Instant::now();
    for (index, (turns, size)) in CONVERSATIONS.into_iter().enumerate() {
        let checked = converse(prober, index, turns, size).await;
        prober.outcome.add_if_failed(checked);
    }
    tokio::time::sleep(PAUSE.saturating_sub(started.elapsed())).await;
    let checked = resend(prober, &firsts, "later", "when it is sent again later").await;
    prober.outcome.add_if_failed(checked);
    let checked = match prober.restart().await {
        Ok(true) => resend(prober, &firsts, "after-restart", "after a restart").await,
        Ok(false) => Ok(()),
        Err(error) => {
            let first_case = firsts.into_iter().take(1).map(|first| first.case).collect_vec();
            Err(Fault::new("after-restart", format!("{error:#}"), first_case))
        }
    };
    prober.outcome.add_if_failed(checked);
}

async fn repeat(prober: &mut Prober<'_>, frame: &RequestFrame, document: &Document) -> Result<(), Fault> {
    let first = prober.deliver(frame.case(&document.text())).await?;
    for _ in 1..REPEATS {
        send_again(prober, &first, "repeat", &format!("the next time ({}, {frame})", document.size())).await?;
    }
    Ok(())
}

/// The smallest inputs come first, so the first that differs is the example.
async fn resend(prober: &mut Prober<'_>, firsts: &[Arrival], kind: &str, when: &str) -> Result<(), Fault> {
    let is_known_unstable = prober.outcome.has("repeat") || prober.outcome.has("later");
    for first in firsts.iter().filter(|_| !is_known_unstable) {
        send_again(prober, first, kind, when).await?;
    }
    Ok(())
}

async fn send_again(prober: &mut Prober<'_>, first: &Arrival, kind: &str, when: &str) -> Result<(), Fault> {
    if prober.deliver(first.case.clone()).await?.request.joined() == first.request.joined() {
        return Ok(());
    }
    Err(Fault::new(kind, format!("the same request arrives differently {when}"), vec![first.case.clone(); 2]))
}

/// Stops at the first turn that changes an earlier one, so the example is as short as it can be.
async fn converse(prober: &mut Prober<'_>, index: usize, turns: usize, size: usize) -> Result<(), Fault> {
    let mut sampler = Sampler::new(prober.plan.seed, "conversation", index);
    let nonce = sampler.word();
    let mut blocks = opening(&TOOLS, &nonce);
    blocks.push(Block::new(Part::User, "Find out why the release failed."));
    let (mut cases, mut before) = (Vec::new(), Vec::new());
    let mut send = async |blocks: &mut Vec<Block>, reply: Reply| {
        let mut case = prober.route.case(blocks.clone());
        case.skips_lead_in = true;
        let trace = prober.proxy.send(case.dialect, &case.request, Script::saying(reply.clone())).await;
        let arrival = prober.arrival(case, &trace)?;
        cases.push(arrival.case.clone());
        blocks.extend(reply.blocks());
        let now = arrival.request.joined_blocks();
        let Some(role) = first_changed_role(&std::mem::replace(&mut before, now), &before) else { return Ok(()) };
        let number = cases.len();
        let summary = format!("request {number} of a conversation changes an earlier {role} (results of {size} items)");
        Err(Fault::new("history", summary, cases.clone()))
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

/// Gives the role of the first earlier block that is no longer as it was. A further tool is no change to a turn.
fn first_changed_role(before: &[Block], now: &[Block]) -> Option<&'static str> {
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
