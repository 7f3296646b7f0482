//! The `[prices]` table of a user's configuration.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::Tariff;

/// What is set here holds for every model, and what is set under `models` for one.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceOverrides {
    pub(crate) input: Option<f64>,
    pub(crate) cached_input: Option<f64>,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
    pub(crate) output: Option<f64>,
    pub(crate) cache_minimum_tokens: Option<u64>,
    #[serde(default)]
    pub(crate) models: BTreeMap<String, PriceOverrides>,
}

impl PriceOverrides {
    /// Whether these prices are enough for a model that is not listed.
    pub(crate) fn are_whole(&self) -> bool {
        self.input.is_some() && self.output.is_some()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let prices = [self.input, self.cached_input, self.cache_write, self.cache_write_1h, self.output];
        ensure!(
            prices.iter().flatten().all(|price| price.is_finite() && *price >= 0.0),
            "a price must be a number, and not negative"
        );
        self.models.values().try_for_each(PriceOverrides::check)
    }

    /// The prices of the cache follow a new price of input, unless they are given too.
    pub(crate) fn apply_to(&self, tariff: &mut Tariff) {
        let factor = self.input.filter(|_| tariff.input > 0.0).map_or(1.0, |input| input / tariff.input);
        let follow = |given: Option<f64>, listed: Option<f64>| given.or(listed.map(|price| price * factor));
        tariff.cached_input = follow(self.cached_input, tariff.cached_input);
        tariff.cache_write = follow(self.cache_write, tariff.cache_write);
        tariff.cache_write_1h = follow(self.cache_write_1h, tariff.cache_write_1h);
        tariff.input = self.input.unwrap_or(tariff.input);
        tariff.output = self.output.unwrap_or(tariff.output);
        tariff.reasoning = tariff.reasoning.filter(|_| self.output.is_none());
        tariff.cache_minimum_tokens = self.cache_minimum_tokens.unwrap_or(tariff.cache_minimum_tokens);
    }
}
