//! Reads what a provider says it has billed, in the words of any dialect.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::events;

/// The tokens of one call, by the price at which each is billed. No token is in two of the input's fields.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BilledUsage {
    /// The input that was neither read from the provider's cache nor written to it.
    pub fresh_input: u64,
    pub cache_read: u64,
    /// The input that was written to the cache for its default lifetime.
    pub cache_write: u64,
    pub cache_write_for_an_hour: u64,
    /// All output, the reasoning included.
    pub output: u64,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
    pub web_searches: u64,
    pub tier: ServiceTier,
    /// Whether the client had the call processed in one region, which costs more.
    pub is_regional: bool,
    /// Whether it is the sum of several calls, so that its size says nothing of the length of a prompt.
    pub is_sum: bool,
}

/// A way of being served that has prices of its own.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ServiceTier {
    #[default]
    Standard,
    Batch,
    Flex,
    Priority,
    Fast,
}

/// What a whole reply says about its own cost.
#[derive(Debug, Default)]
pub struct Receipt {
    pub model: Option<String>,
    pub usage: Option<BilledUsage>,
    /// Some gateways state the cost, in dollars.
    pub cost: Option<f64>,
    /// The time of the reply, in seconds since 1970.
    pub created: Option<i64>,
}

#[derive(Deserialize)]
struct WrittenUsage {
    input_tokens: Option<Count>,
    prompt_tokens: Option<Count>,
    output_tokens: Option<Count>,
    completion_tokens: Option<Count>,
    total_tokens: Option<Count>,
    cache_read_input_tokens: Option<Count>,
    cache_creation_input_tokens: Option<Count>,
    cache_creation: Option<Details>,
    prompt_cache_hit_tokens: Option<Count>,
    input_tokens_details: Option<Details>,
    prompt_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    server_tool_use: Option<Details>,
    service_tier: Option<String>,
    speed: Option<String>,
    inference_geo: Option<String>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<Count>,
    cache_write_tokens: Option<Count>,
    ephemeral_1h_input_tokens: Option<Count>,
    reasoning_tokens: Option<Count>,
    web_search_requests: Option<Count>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Value")]
struct Count(u64);

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Count, Self::Error> {
        BilledUsage::count(&written).map(Count).ok_or("a count of tokens must be a number")
    }
}

/// The fields by which a request asks for a service that has prices of its own.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct AskedService {
    service_tier: Option<Value>,
    speed: Option<Value>,
    inference_geo: Option<Value>,
}

impl AskedService {
    pub fn of(body: &[u8]) -> AskedService {
        serde_json::from_slice(body).unwrap_or_default()
    }
}

impl BilledUsage {
    /// No call has this many tokens, and the sum over many calls must not overflow.
    pub const MAX_TOKENS: u64 = 1 << 36;

    /// Reads a count of tokens. A file that has been through another program may have it as `100.0` or as `"100"`.
    pub fn count(written: &Value) -> Option<u64> {
        let number: f64 = written.as_f64().or_else(|| written.as_str()?.trim().parse().ok())?;
        (number >= 0.0).then_some((number as u64).min(BilledUsage::MAX_TOKENS))
    }

    /// Reads a `usage` object as Anthropic, OpenAI or a gateway writes it. It gives `None` if that counts no input.
    pub fn parse(json: &str) -> Option<BilledUsage> {
        let written: WrittenUsage = serde_json::from_str(json).ok()?;
        let count = |tokens: Option<Count>| tokens.map_or(0, |Count(tokens)| tokens);
        // Anthropic's `input_tokens` leaves out what the cache was used for. Every other count of the input includes it.
        let includes_cache = written.prompt_tokens.is_some() || written.input_tokens_details.is_some();
        let input = count(Some(written.prompt_tokens.or(written.input_tokens)?));
        let details = written.prompt_tokens_details.or(written.input_tokens_details).unwrap_or_default();
        let cache_read =
            count(written.cache_read_input_tokens.max(details.cached_tokens).max(written.prompt_cache_hit_tokens));
        let all_written = count(written.cache_creation_input_tokens.max(details.cache_write_tokens));
        let for_an_hour =
            count(written.cache_creation.and_then(|details| details.ephemeral_1h_input_tokens)).min(all_written);
        let output_details = written.completion_tokens_details.or(written.output_tokens_details).unwrap_or_default();
        let (mut output, reasoning) =
            (count(written.completion_tokens.or(written.output_tokens)), count(output_details.reasoning_tokens));
        // Some providers count the reasoning beside the output, which shows in their total.
        if written.total_tokens == Some(Count(input + output + reasoning)) {
            output += reasoning;
        }
        let tier =
            [written.speed, written.service_tier].into_iter().flatten().filter_map(|name| name.parse().ok()).max();
        Some(BilledUsage {
            fresh_input: if includes_cache { input.saturating_sub(cache_read + all_written) } else { input },
            cache_read,
            cache_write: all_written - for_an_hour,
            cache_write_for_an_hour: for_an_hour,
            output,
            reasoning: reasoning.min(output),
            web_searches: count(written.server_tool_use.and_then(|details| details.web_search_requests)),
            tier: tier.unwrap_or_default(),
            is_regional: written.inference_geo.is_some_and(|region| region == "us"),
            is_sum: false,
        })
    }

    /// The size of the whole prompt.
    pub fn input(&self) -> u64 {
        self.fresh_input + self.cached()
    }

    /// The input that was read from the cache or written to it.
    pub fn cached(&self) -> u64 {
        self.cache_read + self.cache_write + self.cache_write_for_an_hour
    }
}

impl Receipt {
    /// Whether a reply or an event may state a usage. OpenAI puts an empty one into each event of a stream.
    pub fn may_be_in(part: &[u8]) -> bool {
        const FIELD: &[u8] = b"\"usage\":";
        memchr::memmem::find_iter(part, FIELD).any(|at| part[at + FIELD.len()..].trim_ascii_start().starts_with(b"{"))
    }

    /// Reads a reply of any dialect, plain or streamed.
    pub fn of_reply(body: &[u8]) -> Receipt {
        let text = String::from_utf8_lossy(body);
        let pieces = if text.trim_start().starts_with('{') { vec![text.to_string()] } else { events::data(&text) };
        let (mut receipt, mut usage, mut tier) = (Receipt::default(), serde_json::Map::new(), None);
        for event in pieces.iter().filter_map(|piece| serde_json::from_str::<Value>(piece).ok()) {
            for part in [&event["message"], &event["response"], &event] {
                receipt.model =
                    part["model"].as_str().filter(|name| !name.is_empty()).map(str::to_owned).or(receipt.model);
                receipt.created = part["created"]
                    .as_i64()
                    .or(part["created_at"].as_i64())
                    .filter(|&time| time > 0)
                    .or(receipt.created);
                tier = part["service_tier"].as_str().and_then(|name| name.parse().ok()).or(tier);
                // A stream gives its counts in several events, and the later ones are totals.
                let counts = part["usage"].as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
                usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
            }
        }
        receipt.cost = usage.get("cost").and_then(Value::as_f64);
        let usage = BilledUsage::parse(&Value::Object(usage).to_string());
        Receipt { usage: usage.map(|usage| BilledUsage { tier: tier.unwrap_or(usage.tier), ..usage }), ..receipt }
    }
}
