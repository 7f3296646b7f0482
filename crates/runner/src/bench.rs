//! What is measured once for each arm, on content of its own and without the model. A failure
//! leaves a figure unmeasured; the cases have already said what is wrong with the proxy.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use pressgauge_run::{Arm, Bench, Settings};
use pressgauge_suites::{ScriptedTurn, growing_conversation, unique_request};
use pressgauge_wire::Dialect;

use crate::journal::Journal;
use crate::lane::Lane;
use crate::passage::Passage;
use crate::proxy::Proxy;
use crate::timing::added_milliseconds;

const WARM_UPS: usize = 2;
/// A slow proxy is timed on fewer requests, but on no fewer than this.
const MIN_RUNS: usize = 5;
const TIME_BUDGET: Duration = Duration::from_secs(15);

pub(crate) async fn measure(
    lane: &mut Lane<'_>,
    direct: &mut Lane<'_>,
    arm: Arm,
    dialect: Dialect,
    settings: &Settings,
    journal: &RefCell<&mut Journal>,
) -> Result<Bench> {
    let mut bench = Bench {
        arm,
        dialect,
        conversation: Vec::new(),
        repeat_was_cached: false,
        added_milliseconds: Vec::new(),
        peak_memory_bytes: None,
    };
    if lane.revive().await.is_ok() {
        let turns = growing_conversation(settings.seed, dialect, settings.stream)?;
        let passages = lane.without_strays(async |lane| converse(lane, dialect, &turns).await).await;
        let store = |passage: Passage| journal.borrow_mut().store(passage);
        bench.conversation = passages.into_iter().map(store).collect::<Result<_>>()?;
    }
    if !bench.conversation.is_empty() {
        let turn = unique_request(settings.seed, 0, dialect, settings.stream)?;
        let first = lane.send_scripted(dialect, &turn.request, &turn.reply).await;
        let second = lane.send_scripted(dialect, &turn.request, &turn.reply).await;
        bench.repeat_was_cached = !first.exchanges.is_empty() && second.succeeded() && second.exchanges.is_empty();
        bench.added_milliseconds = time(lane, direct, dialect, settings).await?;
    }
    bench.peak_memory_bytes = lane.proxy.as_ref().and_then(Proxy::peak_memory);
    Ok(bench)
}

/// None if one of the turns fails.
async fn converse(lane: &mut Lane<'_>, dialect: Dialect, turns: &[ScriptedTurn]) -> Vec<Passage> {
    let mut passages = Vec::new();
    for turn in turns {
        let passage = lane.send_scripted(dialect, &turn.request, &turn.reply).await;
        if !passage.succeeded() || passage.exchanges.is_empty() {
            return Vec::new();
        }
        passages.push(passage);
    }
    passages
}

/// Each request is new to the proxy, since a repeat is several times faster.
async fn time(lane: &mut Lane<'_>, direct: &mut Lane<'_>, dialect: Dialect, settings: &Settings) -> Result<Vec<f64>> {
    let started = Instant::now();
    let mut added = Vec::new();
    for index in 1..=settings.latency_runs.saturating_add(WARM_UPS) {
        if settings.latency_runs == 0 || (started.elapsed() > TIME_BUDGET && added.len() >= MIN_RUNS) {
            break;
        }
        let turn = unique_request(settings.seed, index, dialect, settings.stream)?;
        let Ok(milliseconds) = added_milliseconds(lane, direct, dialect, &turn).await else { return Ok(Vec::new()) };
        if index > WARM_UPS {
            added.push(milliseconds);
        }
    }
    Ok(added)
}
