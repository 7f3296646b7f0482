//! Computes the `usage` of a reply that took several rounds.
//!
//! Agents take the input in `usage` for the size of their context, and compact the conversation when
//! it nears the window. So the client gets the last round's input, and the output of all rounds.

use serde_json::Value;

use crate::json::{entries, set};

/// These fields say what was produced or charged, and never how large the context is.
const SUMMED_FOR_CLIENT: [&str; 7] = [
    "output_tokens",
    "output_tokens_details",
    "completion_tokens",
    "completion_tokens_details",
    "server_tool_use",
    "cost",
    "cost_details",
];
/// Anthropic's input is the sum of these three counts.
const ANTHROPIC_INPUT: [&str; 3] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];

/// The usage that the client is told, given the sum of the earlier rounds and the usage of the last.
pub(super) fn for_client(earlier: &Value, last: &Value) -> Value {
    let mut usage = last.clone();
    for name in SUMMED_FOR_CLIENT.into_iter().filter(|name| !earlier[name].is_null()) {
        set(&mut usage, name, sum(&earlier[name], &last[name]));
    }
    let earlier_output = earlier["output_tokens"].as_u64().or(earlier["completion_tokens"].as_u64());
    if let Some((total, earlier_output)) = last["total_tokens"].as_u64().zip(earlier_output) {
        set(&mut usage, "total_tokens", total.saturating_add(earlier_output));
    }
    usage
}

/// Makes `usage` replace all that `message_start` announced for the first round, because a client
/// keeps an announced count that the end of the stream does not repeat.
pub(super) fn override_announced_counts(announced: &Value, usage: &mut Value) {
    for name in ANTHROPIC_INPUT {
        if announced[name].is_number() && usage[name].is_null() {
            set(usage, name, 0);
        }
    }
}

/// Claude Code also keeps an announced count when the stream ends with 0 for it, and so would count a
/// prompt twice that the first round wrote to the cache and the last round read. Moving one token from
/// the largest count keeps the sum exact.
pub(super) fn avoid_zeros(announced: &Value, usage: &mut Value) {
    for name in ANTHROPIC_INPUT {
        let largest = ANTHROPIC_INPUT.into_iter().filter_map(|other| Some((usage[other].as_u64()?, other))).max();
        if let Some((count @ 2.., largest)) = largest
            && usage[name] == 0
            && announced[name].as_u64().is_some_and(|count| count > 0)
        {
            set(usage, largest, count - 1);
            set(usage, name, 1);
        }
    }
}

/// Adds two usages field by field. Of values that are not numbers, the later one counts.
pub(super) fn sum(earlier: &Value, later: &Value) -> Value {
    match (earlier, later) {
        (Value::Object(old), Value::Object(new)) => {
            old.keys().chain(new.keys()).map(|key| (key.clone(), sum(&earlier[key], &later[key]))).collect()
        }
        (Value::Number(old), Value::Number(new)) => match old.as_u64().zip(new.as_u64()) {
            Some((old, new)) => old.saturating_add(new).into(),
            None => old.as_f64().zip(new.as_f64()).map(|(old, new)| old + new).into(),
        },
        (_, Value::Null) => earlier.clone(),
        _ => later.clone(),
    }
}

/// Each number in `usage` as `name=value`, such as `prompt_tokens_details.cached_tokens=5`. A name that
/// could not stand in a header is left out.
pub(super) fn list_counts(usage: &Value, prefix: &str) -> Vec<String> {
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let fields = entries(usage).filter(|(name, _)| is_plain(name));
    let counts = fields.flat_map(|(name, value)| match value {
        Value::Number(count) => vec![format!("{prefix}{name}={count}")],
        _ => list_counts(value, &format!("{prefix}{name}.")),
    });
    counts.collect()
}
