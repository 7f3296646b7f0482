//! Compresses a tool's result, as JSON if it is JSON and as text otherwise.

use crate::compressed::{MAX_EXPANDED_BYTES, MIN_INPUT_BYTES};
use crate::{Compressed, Goal, Level, agent, json, line_ends, text};

/// Compresses a tool's result. Returns `None` if the result is best left as it is.
pub fn compress_result(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    if goal.level == Level::Safe || !(MIN_INPUT_BYTES..MAX_EXPANDED_BYTES / 8).contains(&text.len()) {
        return None;
    }
    if goal.level == Level::Agent {
        return agent::compress(text, goal);
    }
    line_ends::compress_keeping(text, |text| json::compress(text, goal).unwrap_or_else(|| text::compress(text, goal)))
}
