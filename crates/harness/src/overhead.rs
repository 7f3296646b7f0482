//! Records what an arm costs apart from any suite: its latency, its memory, and what it does to a growing conversation.
//!
//! This uses content of its own and no model. A failure leaves a figure unmeasured, since the cases have already said what
//! is wrong with the proxy.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use pressgauge_protocol::{Dialect, Reply};
use pressgauge_record::{Arm, OverheadRecord, Settings};
use pressgauge_stub::Script;
use pressgauge_tasks::{growing_conversation, unique_request};

use crate::episode::{EpisodePlan, play_without_late_requests};
use crate::journal::Journal;
use crate::lane::Lane;
use crate::proxy::running::RunningProxy;
use crate::timing::added_milliseconds;

const WARM_UPS: usize = 2;
/// A slow proxy is timed on fewer requests, but on no fewer than this.
const MIN_RUNS: usize = 5;
const TIME_BUDGET: Duration = Duration::from_secs(15);

pub(crate) async fn record_overhead(
    lane: &mut Lane<'_>,
    direct: &mut Lane<'_>,
    arm: Arm,
    dialect: Dialect,
    settings: &Settings,
    journal: &RefCell<Journal>,
) -> Result<OverheadRecord> {
    let task = growing_conversation(settings.seed, dialect, settings.stream)?;
    let plan = EpisodePlan { task: &task, new_script: &|| Script::saying(Reply::default()), is_history_new: false };
    let played = play_without_late_requests(lane, plan).await;
    let is_whole = played.succeeded()
        && played.steps.len() == task.steps.len()
        && played.traces().all(|step| !step.exchanges.is_empty());
    let (mut conversation, mut repeat_was_cached, mut added_milliseconds) = (Vec::new(), false, Vec::new());
    if is_whole {
        conversation = journal.borrow_mut().store_steps(played.steps)?;
        let step = unique_request(settings.seed, 0, dialect, settings.stream)?;
        let first = lane.send_scripted(dialect, &step.request, &step.reply).await;
        let second = lane.send_scripted(dialect, &step.request, &step.reply).await;
        repeat_was_cached = !first.exchanges.is_empty() && second.succeeded() && second.exchanges.is_empty();
        added_milliseconds = time_new_requests(lane, direct, dialect, settings).await?;
    }
    let peak_memory_bytes = lane.proxy.as_ref().and_then(RunningProxy::peak_memory);
    Ok(OverheadRecord { arm, dialect, conversation, repeat_was_cached, added_milliseconds, peak_memory_bytes })
}

/// Each request is new to the proxy, since a repeat is several times faster.
async fn time_new_requests(
    lane: &mut Lane<'_>,
    direct: &mut Lane<'_>,
    dialect: Dialect,
    settings: &Settings,
) -> Result<Vec<f64>> {
    let started = Instant::now();
    let mut added = Vec::new();
    for index in 1..=settings.latency_runs.saturating_add(WARM_UPS) {
        if settings.latency_runs == 0 || (started.elapsed() > TIME_BUDGET && added.len() >= MIN_RUNS) {
            break;
        }
        let step = unique_request(settings.seed, index, dialect, settings.stream)?;
        let Ok(milliseconds) = added_milliseconds(lane, direct, dialect, &step).await else { return Ok(Vec::new()) };
        if index > WARM_UPS {
            added.push(milliseconds);
        }
    }
    Ok(added)
}
