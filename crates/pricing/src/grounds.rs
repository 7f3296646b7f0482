//! What a cost rests on, wherever that is less than recorded usage at listed prices.

use std::collections::BTreeSet;

use itertools::Itertools;
use pressgauge_support::{quantity, with_commas};
use serde::{Deserialize, Serialize};

use crate::{BaselineCall, Basis, Prices, RecordedCall};

const MODELS_NAMED: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grounds {
    /// The tokens of these calls are our own estimate.
    pub calls_without_usage: u64,
    /// These calls have no usage either, and cost what their logs state.
    pub calls_at_stated_cost: u64,
    /// These calls are priced at the assumed prices.
    pub calls_without_model: u64,
    /// These calls were served in a tier whose price is not listed, and are priced as standard ones.
    pub calls_in_unlisted_tier: u64,
    /// These models are not listed, and cost what their logs state.
    pub models_at_stated_cost: BTreeSet<String>,
    /// These models are not listed and their logs state no cost, so they are priced at the assumed prices.
    pub unknown_models: BTreeSet<String>,
    /// The sum of the costs that the logs state, if any does.
    pub stated_cost: Option<f64>,
}

impl Grounds {
    pub fn of(recorded: &RecordedCall, call: &BaselineCall) -> Grounds {
        // A call that used nothing costs nothing at any price.
        let basis = Some(call.prices.basis).filter(|_| call.charge.tokens.total() + call.charge.dollars.total() > 0.0);
        let model_if = |wanted: Basis| {
            BTreeSet::from_iter(
                (basis == Some(wanted))
                    .then(|| recorded.model.clone().unwrap_or_else(|| "a model without a name".to_owned())),
            )
        };
        Grounds {
            calls_without_usage: (recorded.usage.is_none() && basis != Some(Basis::StatedWithoutUsage)).into(),
            calls_at_stated_cost: (basis == Some(Basis::StatedWithoutUsage)).into(),
            calls_without_model: (basis == Some(Basis::Assumed)).into(),
            calls_in_unlisted_tier: recorded
                .usage
                .is_some_and(|usage| call.prices.tariff.tier_factor(usage.tier).is_none())
                .into(),
            models_at_stated_cost: model_if(Basis::Stated),
            unknown_models: model_if(Basis::UnknownModel),
            stated_cost: recorded.stated_cost,
        }
    }

    pub fn add(&mut self, other: &Grounds) {
        self.calls_without_usage += other.calls_without_usage;
        self.calls_at_stated_cost += other.calls_at_stated_cost;
        self.calls_without_model += other.calls_without_model;
        self.calls_in_unlisted_tier += other.calls_in_unlisted_tier;
        self.models_at_stated_cost.extend(other.models_at_stated_cost.iter().cloned());
        self.unknown_models.extend(other.unknown_models.iter().cloned());
        self.stated_cost = self.stated_cost.into_iter().chain(other.stated_cost).reduce(|one, other| one + other);
    }

    /// Whether any part of the cost is an estimate.
    pub fn is_estimate(&self) -> bool {
        self.calls_without_usage + self.calls_without_model + self.calls_in_unlisted_tier > 0
            || !self.unknown_models.is_empty()
    }

    /// Says in sentences which parts of the cost are not recorded usage at listed prices.
    pub fn doubts(&self, assumed: Prices) -> Vec<String> {
        let calls = |count: u64| (count > 0).then(|| quantity(with_commas(count), "call"));
        let names = |models: &BTreeSet<String>| {
            let others = (models.len() > MODELS_NAMED).then(|| format!("and {} more", models.len() - MODELS_NAMED));
            Some(models.iter().take(MODELS_NAMED).cloned().chain(others).join(", ")).filter(|names| !names.is_empty())
        };
        let guess = format!(
            "an estimate at ${} for a million tokens of input and ${} of output",
            assumed.input, assumed.output
        );
        let doubts = [
            calls(self.calls_without_usage).map(|calls| format!("No usage is recorded for {calls}, so that cost is an estimate from the logged text alone.")),
            calls(self.calls_at_stated_cost).map(|calls| format!("No usage is recorded for {calls}, so that cost is the one that the log states, and its tokens are an estimate.")),
            calls(self.calls_without_model).map(|calls| format!("No model is named for {calls}, so that cost is {guess}.")),
            names(&self.unknown_models).map(|names| format!("No price is listed for {names}, so that cost is {guess}. Give the real ones under [prices].")),
            names(&self.models_at_stated_cost).map(|names| format!("No price is listed for {names}, so that cost is the one that the log states.")),
            calls(self.calls_in_unlisted_tier).map(|calls| format!("No price is listed for the faster service of {calls}, so that cost is the standard one, and too low.")),
        ];
        doubts.into_iter().flatten().collect()
    }
}
