//! The totals of what was paid.

use std::collections::BTreeMap;

use pressgauge_pricing::{BaselineCall, ByKind, Charge, Grounds, PriceList, RecordedCall};
use serde::Serialize;

/// One call of a log, with its price.
pub(crate) struct PaidCall {
    pub(crate) time: Option<i64>,
    pub(crate) charge: Charge,
    /// The one name of its model, however the log spells it.
    model: String,
    grounds: Grounds,
    surcharge_for_an_hour: f64,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Paid {
    pub(crate) calls: u64,
    #[serde(flatten)]
    pub(crate) charge: Charge,
    /// The times of the first call and of the last, in milliseconds since 1970.
    pub(crate) period: Option<[i64; 2]>,
    pub(crate) by_model: BTreeMap<String, Charge>,
    pub(crate) grounds: Grounds,
    pub(crate) stated: Option<StatedCost>,
}

/// The costs of those logs that state their own.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct StatedCost {
    pub(crate) stated: f64,
    /// What the same logs cost at our prices.
    pub(crate) priced: f64,
    /// The part of that which a log leaves out if it prices one-hour writes to the cache as five-minute ones.
    pub(crate) surcharge_for_an_hour: f64,
}

impl PaidCall {
    pub(crate) fn new(recorded: &RecordedCall, call: &BaselineCall, prices: &PriceList) -> PaidCall {
        PaidCall {
            time: recorded.time,
            charge: call.charge,
            model: recorded.model.as_deref().map_or_else(|| "(not named)".to_owned(), |model| prices.name_of(model)),
            grounds: Grounds::of(recorded, call),
            surcharge_for_an_hour: call.prices.surcharge_for_an_hour(call.charge.tokens),
        }
    }
}

impl Paid {
    /// Adds the output by which another copy of a call exceeds the tokens that were counted for it.
    pub(crate) fn add_later_output(&mut self, copy: &PaidCall, counted: f64) {
        let Charge { tokens, dollars } = copy.charge;
        if tokens.output > counted {
            let rest = |output: f64| ByKind { output: output * (1.0 - counted / tokens.output), ..ByKind::default() };
            let rest = Charge { tokens: rest(tokens.output), dollars: rest(dollars.output) };
            self.charge += rest;
            *self.by_model.entry(copy.model.clone()).or_default() += rest;
        }
    }

    /// Adds the calls of one file. A log may state one cost for them all, so they are compared with it together.
    pub(crate) fn add_file(&mut self, calls: Vec<PaidCall>) {
        let states_cost = calls.iter().any(|call| call.grounds.stated_cost.is_some());
        let mut own = StatedCost::default();
        for call in calls {
            self.calls += 1;
            self.charge += call.charge;
            self.grounds.add(&call.grounds);
            if let Some(time) = call.time {
                self.period = Some(self.period.map_or([time, time], |[first, last]| [first.min(time), last.max(time)]));
            }
            own.stated += call.grounds.stated_cost.unwrap_or_default();
            own.priced += call.charge.dollars.total();
            own.surcharge_for_an_hour += call.surcharge_for_an_hour;
            if call.charge.tokens.total() > 0.0 {
                *self.by_model.entry(call.model).or_default() += call.charge;
            }
        }
        if states_cost {
            let all = self.stated.get_or_insert_default();
            let gap = own.priced - own.stated;
            all.stated += own.stated;
            all.priced += own.priced;
            // A log that has the surcharge in its own cost needs no such explanation.
            all.surcharge_for_an_hour +=
                if gap > own.surcharge_for_an_hour / 2.0 { own.surcharge_for_an_hour } else { 0.0 };
        }
    }
}
