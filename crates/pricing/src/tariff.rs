//! The prices of one model, and the rules of its provider's prompt cache.

use std::collections::BTreeMap;

use pressgauge_protocol::{BilledUsage, ServiceTier};
use serde::{Deserialize, Serialize};

use crate::ByKind;

pub const TOKENS_PER_PRICE: f64 = 1e6;
/// Where a provider reports writes to its cache and no price is listed for them, they cost what Anthropic's do.
const WRITE_FACTORS: [f64; 2] = [1.25, 2.0];
const BATCH_FACTOR: f64 = 0.5;

/// Prices are in dollars for a million tokens. `prices.toml` explains each field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tariff {
    pub input: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    pub cache_write_1h: Option<f64>,
    pub output: f64,
    pub reasoning: Option<f64>,
    /// Without a rule, a conversation with cache marks is cached by them, and any other automatically.
    pub cache: Option<CacheRule>,
    #[serde(default)]
    pub cache_minimum_tokens: u64,
    pub long_context: Option<LongContext>,
    #[serde(default)]
    pub tiers: BTreeMap<ServiceTier, f64>,
    pub regional: Option<f64>,
    pub web_search: Option<f64>,
    #[serde(default)]
    pub(crate) aliases: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CacheRule {
    /// The provider caches a prompt only up to a `cache_control` mark.
    Marks,
    /// The provider caches every prefix unasked.
    Automatic,
    None,
}

/// A whole call costs more by these factors once its prompt is larger than `above`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    above: u64,
    input_factor: f64,
    output_factor: f64,
}

impl Tariff {
    /// Prices the tokens of one call. `served` says how the call was served, and what it used apart from these tokens.
    pub fn dollars(&self, tokens: ByKind, served: &BilledUsage) -> ByKind {
        let long = self.long_context.filter(|long| tokens.input() > long.above as f64 && !served.is_sum);
        let (input_factor, output_factor) = long.map_or((1.0, 1.0), |long| (long.input_factor, long.output_factor));
        let mut dollars = tokens.zip(self.input_prices() * input_factor, |count, price| count * price);
        let reasoning = tokens.output.min(served.reasoning as f64);
        dollars.output = output_factor
            * ((tokens.output - reasoning) * self.output + reasoning * self.reasoning.unwrap_or(self.output));
        let region_factor = self.regional.filter(|_| served.is_regional).unwrap_or(1.0);
        dollars = dollars * (self.tier_factor(served.tier).unwrap_or(1.0) * region_factor / TOKENS_PER_PRICE);
        dollars.output += served.web_searches as f64 * self.web_search.unwrap_or(0.0);
        dollars
    }

    /// The price of each kind of input, on the standard tier and in a prompt of ordinary length.
    pub fn input_prices(&self) -> ByKind {
        ByKind {
            cache_read: self.cached_input.unwrap_or(self.input),
            cache_write: self.cache_write.unwrap_or(self.input * WRITE_FACTORS[0]),
            cache_write_1h: self.cache_write_1h.unwrap_or(self.input * WRITE_FACTORS[1]),
            fresh_input: self.input,
            output: 0.0,
        }
    }

    /// Gives `None` for a tier whose price is not known, which is then priced as the standard one.
    pub fn tier_factor(&self, tier: ServiceTier) -> Option<f64> {
        self.tiers.get(&tier).copied().or(match tier {
            ServiceTier::Standard => Some(1.0),
            ServiceTier::Batch | ServiceTier::Flex => Some(BATCH_FACTOR),
            ServiceTier::Priority | ServiceTier::Fast => None,
        })
    }
}
