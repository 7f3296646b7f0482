//! Reads token counts under the names that tracers give them.
//!
//! Tracers disagree on whether `input` includes the cache's tokens, and on whether `output` includes the reasoning.
//! The stated total settles that where there is one, and the convention of the format where there is none.

use pressgauge_protocol::{BilledUsage, ServiceTier};
use serde_json::Value;

use super::export::number_of;

/// What a format's own rules say about counts such as that of the cached tokens.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Details {
    /// They are parts of the input and the output, as in OpenTelemetry.
    Included,
    /// They come on top of the input and the output, as in Langfuse.
    Beside,
}

#[derive(Default)]
struct Counts {
    input: u64,
    output: u64,
    total: u64,
    cache_read: u64,
    cache_write: u64,
    five_minute_write: u64,
    one_hour_write: u64,
    reasoning: u64,
    /// These two sum the counts that have no price of their own here, such as that of audio.
    other_input: u64,
    other_output: u64,
    tier: ServiceTier,
}

/// Gives `None` if no input is counted, since tracers write zeros for what they do not know.
pub(crate) fn usage_of<'a>(
    written: impl IntoIterator<Item = (&'a str, &'a Value)>,
    convention: Details,
) -> Option<BilledUsage> {
    let mut counts = Counts::default();
    written.into_iter().for_each(|(name, value)| counts.add(name, value));
    let Counts { input, output, total, cache_read, one_hour_write, reasoning, .. } = counts;
    let written = counts.cache_write.max(counts.five_minute_write + one_hour_write);
    let (cached, others) = (cache_read + written, counts.other_input + counts.other_output);
    let usual = convention == Details::Beside;
    let sum = |[cache, thought, other]: [bool; 3]| {
        input + output + u64::from(cache) * cached + u64::from(thought) * reasoning + u64::from(other) * others
    };
    let mut readings = itertools::iproduct!([false, true], [usual, !usual], [usual, !usual])
        .map(|(other, cache, thought)| [cache, thought, other]);
    let [cache_is_beside, reasoning_is_beside, others_are_beside] =
        readings.find(|&reading| sum(reading) == total).unwrap_or([usual, usual, false]);
    // A count cannot include one that is larger.
    let fresh_input = if cache_is_beside || input < cached { input } else { input - cached };
    let output = if reasoning_is_beside || output < reasoning { output + reasoning } else { output };
    let with_others =
        |count: u64, others: u64| (count + u64::from(others_are_beside) * others).min(BilledUsage::MAX_TOKENS);
    let usage = BilledUsage {
        fresh_input: with_others(fresh_input, counts.other_input),
        cache_read,
        cache_write: written - one_hour_write,
        cache_write_for_an_hour: one_hour_write,
        output: with_others(output, counts.other_output),
        reasoning,
        tier: counts.tier,
        ..BilledUsage::default()
    };
    Some(usage).filter(|usage| usage.input() > 0)
}

impl Counts {
    fn add(&mut self, name: &str, value: &Value) {
        if let Value::Object(details) = value {
            return details.iter().for_each(|(detail, value)| self.add(&format!("{name}.{detail}"), value));
        }
        let count = number_of(value).map_or(0, |count| (count as u64).min(BilledUsage::MAX_TOKENS));
        let name = name.to_lowercase().replace(['_', '.'], "").replace("tokens", "").replace("tokencount", "");
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if count == 0 || has(&["cost", "price", "miss", "uncached", "nocache"]) {
            return;
        }
        // LangChain files the tokens of a service tier under the tier's name.
        for (word, tier) in [("priority", ServiceTier::Priority), ("flex", ServiceTier::Flex)] {
            self.tier = if has(&[word]) { tier } else { self.tier };
        }
        let field = match name.as_str() {
            "input" | "prompt" => &mut self.input,
            "output" | "completion" | "candidates" => &mut self.output,
            "total" => &mut self.total,
            _ if has(&["1h"]) => &mut self.one_hour_write,
            _ if has(&["5m"]) => &mut self.five_minute_write,
            _ if has(&["cachecreat", "cachewrite", "cachedwrite"]) => &mut self.cache_write,
            _ if has(&["cache"]) => &mut self.cache_read,
            _ if has(&["reasoning", "thought"]) => &mut self.reasoning,
            _ if name.starts_with("input") => return self.other_input += count,
            _ if name.starts_with("output") => return self.other_output += count,
            _ => return,
        };
        // A span may give one count under the names of several conventions.
        *field = count.max(*field);
    }
}
