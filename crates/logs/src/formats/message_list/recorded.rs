//! Reads what a message, or a provider's response that is kept beside it, says about its call.

use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::BilledUsage;
use serde_json::Value;

use crate::time;

/// Providers make longer ids at random. A shorter one is a count that a mock or a local server repeats.
const MIN_RANDOM_ID_BYTES: usize = 20;
/// As seconds this is the year 5138, and as milliseconds 1973.
const LEAST_MILLISECONDS: f64 = 1e11;
/// This is the end of the year 9999.
const MOST_MILLISECONDS: f64 = 2.534e14;

pub(in crate::formats) fn recorded_in(response: &Value) -> RecordedCall {
    let tier = response["service_tier"].as_str().and_then(|name| name.parse().ok());
    let usage = response.get("usage").and_then(|usage| BilledUsage::parse(&usage.to_string()));
    RecordedCall {
        model: response["model"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
        time: ["created", "created_at", "timestamp"].iter().find_map(|key| time_of(&response[key])),
        usage: usage.map(|usage| BilledUsage { tier: tier.unwrap_or(usage.tier), ..usage }),
        stated_cost: cost_of(&response["cost"]).or(cost_of(&response["usage"]["cost"])),
    }
}

/// Reads a cost in dollars. Agents write zero where they do not know a model's price, so zero states nothing.
pub(in crate::formats) fn cost_of(cost: &Value) -> Option<f64> {
    cost.as_f64().filter(|cost| cost.is_finite() && *cost > 0.0)
}

/// A mock may repeat even a long id, so the time and the usage are part of it.
pub(super) fn unique_id(response: &Value, recorded: &RecordedCall) -> Option<String> {
    let id = response["id"].as_str().filter(|id| id.len() >= MIN_RANDOM_ID_BYTES)?;
    let (time, usage) = recorded.time.zip(recorded.usage)?;
    Some(format!("{id} {time} {} {}", usage.input(), usage.output))
}

fn time_of(written: &Value) -> Option<i64> {
    let Some(number) = written.as_f64() else { return time::milliseconds(written.as_str()?) };
    let milliseconds = if number < LEAST_MILLISECONDS { number * 1000.0 } else { number };
    (LEAST_MILLISECONDS..MOST_MILLISECONDS).contains(&milliseconds).then_some(milliseconds as i64)
}
