//! What a log says of one call to a model, apart from its text.

use pressgauge_protocol::{BilledUsage, Receipt};
use serde::{Deserialize, Serialize};

use crate::PriceList;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedCall {
    /// The model, named as the log names it.
    pub model: Option<String>,
    /// The time of the call, in milliseconds since 1970.
    pub time: Option<i64>,
    /// A call that is known to have cost nothing, such as an aborted one, has a usage of zero. Without any, it is estimated.
    pub usage: Option<BilledUsage>,
    /// What the log itself says that the call cost, in dollars.
    pub stated_cost: Option<f64>,
}

impl RecordedCall {
    /// Describes a request for `model`, with the reply if a provider gave that. The reply may name the model otherwise.
    pub fn of_exchange(model: &str, providers_reply: Option<&[u8]>, list: &PriceList) -> RecordedCall {
        let call = RecordedCall::from(providers_reply.map(Receipt::of_reply).unwrap_or_default());
        RecordedCall {
            model: call.model.filter(|name| !list.knows(model) && list.knows(name)).or(Some(model.to_owned())),
            time: None,
            ..call
        }
    }
}

impl From<Receipt> for RecordedCall {
    fn from(Receipt { model, usage, cost, created }: Receipt) -> RecordedCall {
        RecordedCall { model, time: created.map(|seconds| seconds.saturating_mul(1000)), usage, stated_cost: cost }
    }
}
