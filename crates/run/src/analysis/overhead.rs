//! An arm's latency, memory and prefix stability.

use anyhow::Result;
use pressgauge_stats::percentile;
use pressgauge_wire::Request;
use serde::{Deserialize, Serialize};

use super::traffic;
use crate::{Bench, Conversation, Overhead, RunReader, Sides};

#[derive(Serialize, Deserialize)]
pub(super) struct Benched {
    pub(super) overhead: Overhead,
    pub(super) repeat_was_cached: bool,
}

pub(super) fn measure(run: &RunReader, bench: &Bench) -> Result<Benched> {
    let overhead = Overhead {
        latency_p50_ms: percentile(&bench.added_milliseconds, 0.5),
        latency_p95_ms: percentile(&bench.added_milliseconds, 0.95),
        peak_memory_bytes: bench.peak_memory_bytes,
        conversation: conversation(run, bench)?,
    };
    Ok(Benched { overhead, repeat_was_cached: bench.repeat_was_cached })
}

fn conversation(run: &RunReader, bench: &Bench) -> Result<Option<Conversation>> {
    let settings = &run.manifest().settings;
    let read = |turn: &crate::Turn| Ok(bench.dialect.read_request(&run.body(turn.sent)?)?);
    let sent: Vec<Request> = bench.conversation.iter().map(read).collect::<Result<_>>()?;
    let (mut arrived, mut largest) = (Vec::new(), Vec::new());
    for turn in &bench.conversation {
        let arrivals = traffic::arrivals(run, &turn.exchanges)?;
        // A side call is paid for, but is no part of the conversation's history.
        largest.extend(traffic::main_call(&arrivals).map(|main| main.request.clone()));
        arrived.extend(arrivals.into_iter().map(|arrival| arrival.request));
    }
    let count =
        |requests: &[Request]| requests.iter().map(|request| settings.tokenizer.count_request(request)).sum::<u64>();
    let Some((_, all_but_last)) = largest.split_last().filter(|(_, earlier)| count(earlier) > 0) else {
        return Ok(None);
    };
    let kept: u64 = largest.windows(2).map(|pair| settings.tokenizer.count_shared_prefix(&pair[0], &pair[1])).sum();
    Ok(Some(Conversation {
        prefix_stability: kept as f64 / count(all_but_last) as f64,
        tokens: Sides { baseline: count(&sent), proxy: count(&arrived) },
        cost: Sides {
            baseline: traffic::input_cost(settings, None, &sent),
            proxy: traffic::input_cost(settings, None, &arrived),
        },
    }))
}
