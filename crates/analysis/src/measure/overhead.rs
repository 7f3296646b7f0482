//! An arm's latency and memory, and what it does to the provider's prompt cache.

use std::rc::Rc;

use anyhow::Result;
use pressgauge_pricing::input_cost_in_a_row;
use pressgauge_record::{OverheadRecord, RunReader};
use pressgauge_stats::percentile;
use serde::{Deserialize, Serialize};

use super::traffic::{Bodies, Prompt, main_call};
use crate::{ConversationOverhead, Overhead, Sides};

/// What was measured once for an arm. A published run stores it in this form.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MeasuredOverhead {
    pub(crate) overhead: Overhead,
    pub(crate) repeat_was_cached: bool,
}

pub(super) fn measure(run: &RunReader, record: &OverheadRecord) -> Result<MeasuredOverhead> {
    let overhead = Overhead {
        latency_p50_ms: percentile(&record.added_milliseconds, 0.5),
        latency_p95_ms: percentile(&record.added_milliseconds, 0.95),
        peak_memory_bytes: record.peak_memory_bytes,
        conversation: conversation(run, record)?,
    };
    Ok(MeasuredOverhead { overhead, repeat_was_cached: record.repeat_was_cached })
}

fn conversation(run: &RunReader, record: &OverheadRecord) -> Result<Option<ConversationOverhead>> {
    let (settings, bodies) = (&run.manifest().settings, Bodies::new(run));
    let (mut sent, mut arrived, mut main_calls) = (Vec::new(), Vec::new(), Vec::new());
    for step in &record.conversation {
        let arrivals = bodies.arrivals([step])?;
        sent.push(bodies.sent(record.dialect, step.sent)?);
        // A side call is paid for, but is no part of the conversation's history.
        main_calls.extend(main_call(&arrivals).cloned());
        arrived.extend(arrivals.into_iter().map(|arrival| arrival.prompt));
    }
    let tokens = |prompts: &[Rc<Prompt>]| prompts.iter().map(|prompt| prompt.tokens).sum::<u64>();
    let cost = |prompts: &[Rc<Prompt>]| {
        input_cost_in_a_row(prompts.iter().map(|prompt| prompt.shape(settings.tokenizer)), settings.prices)
    };
    let could_be_kept = tokens(&main_calls[..main_calls.len().saturating_sub(1)]);
    let kept =
        main_calls.windows(2).map(|pair| settings.tokenizer.count_shared_prefix(&pair[0].request, &pair[1].request));
    Ok((could_be_kept > 0).then(|| ConversationOverhead {
        prefix_stability: kept.sum::<u64>() as f64 / could_be_kept as f64,
        tokens: Sides { baseline: tokens(&sent), proxy: tokens(&arrived) },
        cost: Sides { baseline: cost(&sent), proxy: cost(&arrived) },
    }))
}
