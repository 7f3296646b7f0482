//! The prices of all models, and which of them hold for a call.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use pressgauge_protocol::BilledUsage;
use serde::{Deserialize, Serialize};

use crate::model_names::lookup_names;
use crate::{ByKind, Charge, PriceOverrides, RecordedCall, Tariff};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PriceList {
    /// The day on which the listed prices held.
    pub date: String,
    models: BTreeMap<String, Tariff>,
    /// The prices of a call whose model is not named, or is not listed.
    #[serde(default)]
    pub assumed: Prices,
    /// The prices that the user has given for every model, which hold for one that is not listed.
    #[serde(default)]
    given: Option<Tariff>,
    /// The models to which the user has given prices of their own.
    #[serde(skip)]
    pub own_models: Vec<String>,
}

/// What a million tokens are taken to cost, in dollars, where there is no model to look up.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub output: f64,
    /// The provider does not cache a prefix with fewer tokens than this.
    pub cache_minimum_tokens: u64,
}

/// Says what the cost of a call rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The model's prices are listed, or the user gave them.
    Listed,
    /// The model is not listed, so the cost is the one that the log states.
    Stated,
    /// The log states the cost and no usage.
    StatedWithoutUsage,
    /// The log names no model, so the assumed prices hold.
    Assumed,
    /// The model is not listed and the log states no cost. Whoever uses the assumed prices for it must say so.
    UnknownModel,
}

/// The prices that hold for one call.
#[derive(Debug, Clone)]
pub struct CallPrices {
    pub basis: Basis,
    pub tariff: Tariff,
    served: BilledUsage,
    /// This brings the tariff to the cost that the log states.
    factor: f64,
    /// The stated cost of a call whose tokens are not known. It is booked as fresh input.
    flat_cost: f64,
}

impl Default for Prices {
    fn default() -> Prices {
        Prices { input: 3.0, cached_input: 0.3, output: 15.0, cache_minimum_tokens: 1024 }
    }
}

impl From<Prices> for Tariff {
    fn from(Prices { input, cached_input, output, cache_minimum_tokens }: Prices) -> Tariff {
        Tariff { input, cached_input: Some(cached_input), output, cache_minimum_tokens, ..Tariff::default() }
    }
}

impl From<Prices> for PriceList {
    /// Makes a list with no model in it.
    fn from(assumed: Prices) -> PriceList {
        PriceList { assumed, ..PriceList::default() }
    }
}

impl PriceList {
    /// Gives the list that comes with pressgauge, as the user's own prices change it.
    pub fn with(overrides: &PriceOverrides) -> Result<PriceList> {
        overrides.check()?;
        let mut list: PriceList = pressgauge_support::parse_toml(include_str!("../prices.toml"), "prices.toml")?;
        for (name, tariff) in &mut list.models {
            // A model is looked for with dashes for its dots, and shown as its provider spells it.
            tariff.aliases.extend(name.contains('.').then(|| name.replace('.', "-")));
            overrides.apply_to(tariff);
        }
        let mut assumed = Tariff::from(list.assumed);
        overrides.apply_to(&mut assumed);
        let Tariff { input, cached_input, output, cache_minimum_tokens, .. } = assumed;
        list.assumed = Prices { input, cached_input: cached_input.unwrap_or(input), output, cache_minimum_tokens };
        list.given = overrides.are_whole().then(|| assumed.clone());
        for (name, own) in &overrides.models {
            let listed = list.listed(name);
            let is_whole = listed.is_some() || own.are_whole() || overrides.are_whole();
            ensure!(is_whole, "the model `{name}` is not listed, so its prices need both `input` and `output`");
            // Prices for one provider's or one date's name leave the model's other names alone.
            let [whole_name, .., bare_name] = lookup_names(name);
            let key = listed.filter(|_| whole_name == bare_name).map_or(whole_name, |(name, _)| name.to_owned());
            let tariff = Tariff { aliases: Vec::new(), ..listed.map_or(&assumed, |(_, tariff)| tariff).clone() };
            own.apply_to(list.models.entry(key.clone()).or_insert(tariff));
            list.own_models.push(key);
        }
        Ok(list)
    }

    /// Keeps only these models, so that a run can store the prices by which it was priced.
    pub fn narrowed_to<'a>(&self, models: impl IntoIterator<Item = &'a String>) -> PriceList {
        let models = models
            .into_iter()
            .filter_map(|name| self.listed(name))
            .map(|(name, tariff)| (name.to_owned(), tariff.clone()));
        PriceList { models: models.collect(), own_models: Vec::new(), ..self.clone() }
    }

    /// Whether the list or the user gives this model's prices, so that they are no guess.
    pub fn knows(&self, model: &str) -> bool {
        self.tariff_of(Some(model)).0 == Basis::Listed
    }

    /// Prices a call to a model that has no use of a cache.
    pub fn cost_without_cache(&self, model: &str, input_tokens: u64, output_tokens: u64) -> f64 {
        let tokens = ByKind { fresh_input: input_tokens as f64, output: output_tokens as f64, ..ByKind::default() };
        self.tariff_of(Some(model)).1.dollars(tokens, &BilledUsage::default()).total()
    }

    /// The one name of a model, whatever date or provider a log adds to it.
    pub fn name_of(&self, model: &str) -> String {
        self.listed(model).map_or(model, |(name, _)| name).to_owned()
    }

    /// Gives the prices that hold for a call which used these tokens.
    pub fn prices_of(&self, call: &RecordedCall, tokens: ByKind) -> CallPrices {
        let (basis, tariff) = self.tariff_of(call.model.as_deref());
        let prices = CallPrices { basis, tariff, served: call.usage.unwrap_or_default(), factor: 1.0, flat_cost: 0.0 };
        let is_priced_by_usage = basis == Basis::Listed && call.usage.is_some();
        let Some(stated) = call.stated_cost.filter(|cost| !is_priced_by_usage && *cost > 0.0) else { return prices };
        let basis = if call.usage.is_some() { Basis::Stated } else { Basis::StatedWithoutUsage };
        match prices.charge(tokens).dollars.total() {
            0.0 => CallPrices { basis, flat_cost: stated, ..prices },
            by_tariff => CallPrices { basis, factor: stated / by_tariff, ..prices },
        }
    }

    /// Gives the prices of a model, and what they rest on if a call states no cost.
    pub fn tariff_of(&self, model: Option<&str>) -> (Basis, Tariff) {
        match model.and_then(|model| self.listed(model)).map(|(_, tariff)| tariff).or(self.given.as_ref()) {
            Some(tariff) => (Basis::Listed, tariff.clone()),
            None => (if model.is_some() { Basis::UnknownModel } else { Basis::Assumed }, self.assumed.into()),
        }
    }

    fn listed(&self, model: &str) -> Option<(&str, &Tariff)> {
        let find = |name: &String| {
            self.models
                .get_key_value(name)
                .or_else(|| self.models.iter().find(|(_, tariff)| tariff.aliases.contains(name)))
        };
        lookup_names(model).iter().unique().find_map(find).map(|(name, tariff)| (name.as_str(), tariff))
    }
}

impl CallPrices {
    pub fn charge(&self, tokens: ByKind) -> Charge {
        let dollars = self.tariff.dollars(tokens, &self.served) * self.factor;
        Charge { tokens, dollars: ByKind { fresh_input: dollars.fresh_input + self.flat_cost, ..dollars } }
    }

    /// Gives what the one-hour writes among these tokens cost beyond the price of five-minute writes.
    pub fn surcharge_for_an_hour(&self, tokens: ByKind) -> f64 {
        let short_lived = ByKind { cache_write: tokens.written(), cache_write_1h: 0.0, ..tokens };
        (self.charge(tokens) - self.charge(short_lived)).dollars.total()
    }

    /// Gives the prices of a further call that is served in the same way, and neither reasons nor searches.
    pub fn for_further_call(&self) -> CallPrices {
        CallPrices {
            served: BilledUsage { reasoning: 0, web_searches: 0, ..self.served },
            flat_cost: 0.0,
            ..self.clone()
        }
    }
}
