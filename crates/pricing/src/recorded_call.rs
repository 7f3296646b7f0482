//! What a log says of one call to a model, apart from its text.

use pressgauge_protocol::{BilledUsage, Receipt};
use serde::{Deserialize, Serialize};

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

impl From<Receipt> for RecordedCall {
    fn from(Receipt { model, usage, cost, created }: Receipt) -> RecordedCall {
        RecordedCall { model, time: created.map(|seconds| seconds.saturating_mul(1000)), usage, stated_cost: cost }
    }
}
