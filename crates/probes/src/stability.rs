//! The same input must give the same output, and history must stay as it was sent before. Otherwise
//! a provider's prompt cache is lost, and a result cannot be reproduced. The one exception is a rare batch that shortens
//! the history by enough to pay for the cache that it costs.

use std::time::{Duration, Instant};

use itertools::{Itertools, iproduct};
use pressgauge_pricing::{PriceList, PriceOverrides};
use pressgauge_protocol::{Block, Part, Reply, Tokenizer};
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
/// A batch must be at least this many requests after the start or after the batch before it.
const MIN_REQUESTS_BETWEEN_BATCHES: usize = 4;
/// A batch must have paid for itself after this many turns.
const TURNS_TO_PAY_BACK: f64 = 20.0;
const NOTE_ON_BATCHES: &str =
    "The exceptions are rare batches that shorten the history. Each pays for the lost cache within 20 turns.";

pub(super) async fn run(prober: &mut Prober<'_>) {
    let mut firsts = Vec::new();
    for (number, (size, shape)) in iproduct!(SIZES, SHAPES).enumerate() {
        let frame = RequestFrame::numbered(prober.route, number + number / SHAPES.len());
        let document = Sampler::new(prober.plan.seed, "stability", number).document(shape, size, number);
        firsts.extend(prober.deliver(frame.case(&document.text())).await);
        check_and_shrink(prober, document, async |prober, document| repeat(prober, &frame, document).await).await;
    }
    let started = Instant::now();
    let mut has_batches = false;
    for (index, (turns, size)) in CONVERSATIONS.into_iter().enumerate() {
        let checked = converse(prober, index, turns, size).await;
        prober.outcome.add_if_failed(checked.map(|had_batch| has_batches |= had_batch));
    }
    if has_batches && !prober.outcome.has("history") {
        prober.outcome.notes.push(NOTE_ON_BATCHES.to_owned());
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

/// Stops at the first turn that changes an earlier one, so the example is as short as it can be. If there is none,
/// it says whether there was a batch.
async fn converse(prober: &mut Prober<'_>, index: usize, turns: usize, size: usize) -> Result<bool, Fault> {
    let mut sampler = Sampler::new(prober.plan.seed, "conversation", index);
    let nonce = sampler.word();
    let mut blocks = opening(&TOOLS, &nonce);
    blocks.push(Block::new(Part::User, "Find out why the release failed."));
    let (mut cases, mut before, mut latest_batch) = (Vec::new(), Vec::new(), 0);
    let mut send = async |blocks: &mut Vec<Block>, reply: Reply| {
        let mut case = prober.route.case(blocks.clone());
        case.skips_lead_in = true;
        let trace = prober.proxy.send(case.dialect, &case.request, Script::saying(reply.clone())).await;
        let arrival = prober.arrival(case, &trace)?;
        cases.push(arrival.case.clone());
        blocks.extend(reply.blocks());
        let now = arrival.request.joined_blocks();
        let earlier = std::mem::replace(&mut before, now);
        let Some(role) = first_changed_role(&earlier, &before) else { return Ok(()) };
        let number = cases.len();
        if number >= latest_batch + MIN_REQUESTS_BETWEEN_BATCHES
            && is_paying_batch(&earlier, &before, &arrival.request.settings.model)
        {
            latest_batch = number;
            return Ok(());
        }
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
    send(&mut blocks, Reply::text("That is all.")).await?;
    Ok(latest_batch > 0)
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

/// Whether only results and calls have changed, and have shrunk by enough to pay for all that must be read anew.
fn is_paying_batch(before: &[Block], now: &[Block], model: &str) -> bool {
    let prices =
        PriceList::with(&PriceOverrides::default()).unwrap_or_default().tariff_of(Some(model)).1.input_prices();
    let [before, now] = [before, now]
        .map(|blocks| blocks.iter().filter(|block| !matches!(block.part, Part::Definition { .. })).collect_vec());
    let from_change = before.iter().zip(&now).skip_while(|(old, new)| old == new).collect_vec();
    let may_change = |old: &Block, new: &Block| old == new || (old.part == new.part && old.part.tool().is_some());
    let tokens = |block: &Block| Tokenizer::default().count_block(block);
    let (old, new) = from_change.iter().fold((0, 0), |sums, (old, new)| (sums.0 + tokens(old), sums.1 + tokens(new)));
    now.len() >= before.len()
        && from_change.iter().all(|(old, new)| may_change(old, new))
        && old > new
        && (old - new) as f64 * prices.cache_read * TURNS_TO_PAY_BACK
            >= new as f64 * (prices.fresh_input - prices.cache_read)
}
