//! Makes the calls of a run agree with the totals that SWE-agent and mini-swe-agent write as `model_stats`.

use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::BilledUsage;
use serde_json::Value;

use super::{MessageReader, cost_of};
use crate::{Call, Notes};

/// A damaged count must not fill the memory with calls.
const MAX_UNLOGGED_CALLS: usize = 1000;
const BYTES_PER_TOKEN: f64 = 4.0;
/// A smaller difference between two sums of dollars comes from rounding.
const ROUNDING: f64 = 1e-9;

pub(in crate::formats) struct RunTotals {
    calls: usize,
    cost: Option<f64>,
}

impl RunTotals {
    pub(in crate::formats) fn of(model_stats: &Value) -> RunTotals {
        let calls = model_stats["api_calls"].as_u64().and_then(|calls| calls.try_into().ok());
        RunTotals { calls: calls.unwrap_or(0), cost: cost_of(&model_stats["instance_cost"]) }
    }

    /// The number of calls that the run counted and that have not been read.
    pub(in crate::formats) fn unread_calls(&self, reader: &MessageReader) -> usize {
        self.calls.saturating_sub(reader.transcript.conversation.calls.len())
    }

    /// Adds the calls that left no message, and shares the cost that no call states among those that state none.
    pub(in crate::formats) fn apply(&self, reader: &mut MessageReader, notes: &mut Notes) {
        let unlogged = self.unread_calls(reader).min(MAX_UNLOGGED_CALLS);
        let (calls, sizes) = (&mut reader.transcript.conversation.calls, &mut reader.prompt_sizes);
        if unlogged > 0 {
            notes.note("A run counts more calls than it has replies. The others have no prompt to replay.");
            let model = calls.last().map_or(&reader.model, |call| &call.recorded.model).clone();
            let time = calls.last().and_then(|call| call.recorded.time);
            let recorded = RecordedCall { model, time, ..RecordedCall::default() };
            calls.extend((0..unlogged).map(|_| Call { recorded: recorded.clone(), ..Call::default() }));
            sizes.resize(calls.len(), sizes.iter().sum::<usize>() / sizes.len().max(1));
        }

        let stated: f64 = calls.iter().filter_map(|call| call.recorded.stated_cost).sum();
        let Some(rest) = self.cost.map(|cost| cost - stated).filter(|rest| *rest > ROUNDING) else { return };
        let unpriced = calls.iter_mut().zip(sizes).filter(|(call, _)| call.recorded.stated_cost.is_none());
        let weighted = Vec::from_iter(unpriced.map(|(call, size)| (weight(call.recorded.usage, *size), call)));
        let whole: f64 = weighted.iter().map(|(weight, _)| weight).sum();
        if whole == 0.0 {
            return notes.note("A run states a higher cost than its calls do. The calls' own costs are used.");
        }
        notes.note("A run states only its whole cost, which is shared among its calls by their size.");
        for (weight, call) in weighted {
            call.recorded.stated_cost = Some(rest * (weight / whole));
        }
    }
}

/// Weighs a call by the usual ratios of prices. This decides only its share, and never the sum.
fn weight(usage: Option<BilledUsage>, prompt_size: usize) -> f64 {
    usage.map_or(1.0 + prompt_size as f64 / BYTES_PER_TOKEN, |usage| {
        (usage.input() - usage.cache_read) as f64 + 0.1 * usage.cache_read as f64 + 5.0 * usage.output as f64
    })
}
