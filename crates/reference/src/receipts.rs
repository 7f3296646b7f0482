//! Keeps what the provider says of each round's cost, and turns that into money.

use std::sync::Arc;
use std::time::SystemTime;

use pressgauge_pricing::{Basis, PriceList, PromptShape, RecordedCall, RunningBill};
use pressgauge_protocol::{Receipt, Request, Tokenizer};

use crate::store::Money;

/// The parts of a request's replies that state a usage. They are read later, when no client waits for that.
#[derive(Default)]
pub(crate) struct Receipts {
    /// The time of the request, in milliseconds since 1970.
    time: Option<i64>,
    rounds: Vec<Vec<u8>>,
}

impl Receipts {
    pub(crate) fn new(time: SystemTime) -> Receipts {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).ok().and_then(|time| time.as_millis().try_into().ok());
        Receipts { time, rounds: vec![Vec::new()] }
    }

    pub(crate) fn begin_round(&mut self) {
        self.rounds.push(Vec::new());
    }

    /// Takes a whole reply, or one event of a stream.
    pub(crate) fn read(&mut self, part: &[u8]) {
        if let Some(round) = self.rounds.last_mut().filter(|_| Receipt::may_be_in(part)) {
            round.extend_from_slice(part);
        }
    }

    /// Gives the model's name and the request's cost, or `None` if the provider stated no usage.
    /// `changed` is the request as it was forwarded, unless that is the one that was sent.
    pub(crate) fn price(
        &self,
        bill: &mut RunningBill,
        prices: &PriceList,
        sent: &Request,
        changed: Option<&Request>,
    ) -> Option<(String, Money)> {
        let call = |reply: &Vec<u8>| RecordedCall {
            time: self.time,
            ..RecordedCall::of_exchange(&sent.settings.model, Some(reply), prices)
        };
        let rounds: Vec<RecordedCall> = self.rounds.iter().map(call).collect();
        let shape_of = |request: &Request| Arc::new(PromptShape::of(request, Tokenizer::default()));
        let sent = shape_of(sent);
        let forwarded = changed.map_or_else(|| sent.clone(), shape_of);
        let cost = bill.add(prices, sent, forwarded, &rounds)?;
        let has_assumed_prices = matches!(cost.basis, Basis::Assumed | Basis::UnknownModel);
        let money = Money { requests: 1, paid: cost.paid, without_proxy: cost.without_proxy, has_assumed_prices };
        Some((prices.name_of(rounds[0].model.as_deref()?), money))
    }
}
