//! Prices the calls of one episode so that no other episode can have paid for its cache.
//!
//! A provider has one cache for all arms. The arm that comes second would read what the first has written, and seem cheap. So an
//! episode is priced as if it began with an empty cache: a read that its own earlier calls cannot explain counts as a miss.

use pressgauge_protocol::BilledUsage;

use crate::{ByKind, Grounds, Invoice, PriceList, SentCall};

/// A call is compared with this many before it. An agent's helpers take turns with it, and are fewer.
const CALLS_LOOKED_BACK: usize = 64;

#[derive(Debug, Clone, Default)]
pub struct EpisodeCost {
    /// The dollars that it would have cost by itself.
    pub by_itself: f64,
    /// The dollars for the usage as the provider stated it.
    pub billed: f64,
    pub grounds: Grounds,
}

impl EpisodeCost {
    /// A call with no usage is priced by the model of the cache.
    pub fn of(calls: &[SentCall], list: &PriceList) -> EpisodeCost {
        let by_itself = |(place, call): (usize, &SentCall)| {
            let mut call = call.clone();
            if let Some(usage) = call.recorded.usage {
                let own = usage_by_itself(&call, usage, &calls[place.saturating_sub(CALLS_LOOKED_BACK)..place], list);
                // A cost that the provider states is for the usage that it stated, and changes with it.
                let prices = list.prices_of(&call.recorded, usage.into());
                let stated_cost = call.recorded.stated_cost.map(|_| prices.charge(ByKind::from(own)).dollars.total());
                (call.recorded.usage, call.recorded.stated_cost) = (Some(own), stated_cost);
            }
            call
        };
        let price = |calls: &[SentCall]| Invoice::new(list).add_conversation(calls).calls;
        let (billed, own) = (price(calls), price(&Vec::from_iter(calls.iter().enumerate().map(by_itself))));
        let mut cost = EpisodeCost::default();
        for ((call, billed), own) in calls.iter().zip(billed).zip(own) {
            cost.by_itself += own.charge.dollars.total();
            cost.billed += call.recorded.usage.map_or(0.0, |_| billed.charge.dollars.total());
            cost.grounds.add(&Grounds::of(&call.recorded, &billed));
        }
        cost
    }
}

fn usage_by_itself(call: &SentCall, usage: BilledUsage, earlier_calls: &[SentCall], list: &PriceList) -> BilledUsage {
    let Some(prompt) = &call.prompt else { return usage };
    let (_, tariff) = list.tariff_of(call.recorded.model.as_deref());
    let left_in_cache = |earlier: &SentCall| {
        let (shape, paid) = (earlier.prompt.as_ref()?, earlier.recorded.usage?);
        let cached = if shape.has_marks() { paid.cached() } else { paid.input() };
        let share = f64::from(shape.shared_tokens(prompt)) / shape.tokens().max(1) as f64;
        (earlier.recorded.model == call.recorded.model)
            .then(|| cached.min((share * paid.input() as f64).round() as u64))
    };
    let explained =
        earlier_calls.iter().filter_map(left_in_cache).filter(|&size| size >= tariff.cache_minimum_tokens).max();
    let missed = usage.cache_read.saturating_sub(explained.unwrap_or(0));
    let mut own = BilledUsage { cache_read: usage.cache_read - missed, ..usage };
    if prompt.has_marks_for_an_hour() {
        own.cache_write_for_an_hour += missed;
    } else if prompt.has_marks() || usage.cache_write > 0 || tariff.cache_write.is_some() {
        own.cache_write += missed;
    } else {
        own.fresh_input += missed;
    }
    own
}
