//! Prices traffic, whose cases cost what they do only because of the cases before them in their conversation.

use anyhow::Result;
use pressgauge_pricing::{ArrivedStep, Grounds, Invoice, PriceList, ProxyLedger, SentCall};

use crate::MeasuredCase;
use crate::result::TrafficPricing;

/// A case that is measured, and whose cost is still to be filled in if it is traffic.
pub(super) struct UnpricedCase {
    pub(super) case: MeasuredCase,
    pub(super) sent: Option<SentCall>,
    /// What arrived on each arm, beginning with the baseline.
    pub(super) arrived: Vec<ArrivedStep>,
}

/// Holds the cases of one cluster back until it is whole.
pub(super) struct ConversationPricer<'a> {
    invoice: Invoice<'a>,
    /// There is one ledger for each arm but the baseline.
    ledgers: Vec<ProxyLedger<'a>>,
    waiting: Vec<UnpricedCase>,
}

impl<'a> ConversationPricer<'a> {
    pub(super) fn new(prices: &'a PriceList, arms: usize) -> ConversationPricer<'a> {
        ConversationPricer {
            invoice: Invoice::new(prices),
            ledgers: (0..arms).map(|_| ProxyLedger::new(prices)).collect(),
            waiting: Vec::new(),
        }
    }

    /// Takes the next case, and hands `visit` those whose cost is known by now, in the order in which they came.
    pub(super) fn add(&mut self, next: UnpricedCase, visit: &mut impl FnMut(MeasuredCase) -> Result<()>) -> Result<()> {
        if self.waiting.last().is_some_and(|latest| latest.case.facts.cluster != next.case.facts.cluster) {
            self.flush(visit)?;
        }
        if next.sent.is_none() && self.waiting.is_empty() {
            return visit(next.case);
        }
        self.waiting.push(next);
        Ok(())
    }

    pub(super) fn flush(&mut self, visit: &mut impl FnMut(MeasuredCase) -> Result<()>) -> Result<()> {
        let mut traffic = Vec::from_iter(self.waiting.iter_mut().filter(|waiting| waiting.sent.is_some()));
        let calls = Vec::from_iter(traffic.iter_mut().filter_map(|waiting| waiting.sent.take()));
        let baseline = self.invoice.add_conversation(&calls);
        for ((waiting, sent), call) in traffic.iter_mut().zip(&calls).zip(&baseline.calls) {
            let Some(result) = &mut waiting.case.results[0] else { continue };
            let is_reply_paid_for = sent.recorded.usage.is_some() || sent.reply_tokens > 0;
            let answer_price = if is_reply_paid_for { 0.0 } else { call.prices.tariff.output };
            result.cost = call.charge.dollars.total();
            result.traffic_pricing =
                Some(Box::new(TrafficPricing { grounds: Grounds::of(&sent.recorded, call), answer_price }));
        }
        for (arm, ledger) in (1..).zip(&mut self.ledgers) {
            let charges = ledger.add_conversation(&baseline, traffic.iter().map(|waiting| &waiting.arrived[arm]));
            for (waiting, charge) in traffic.iter_mut().zip(charges) {
                waiting.case.results[arm].iter_mut().for_each(|result| result.cost = charge.all.dollars.total());
            }
        }
        self.waiting.drain(..).try_for_each(|waiting| visit(waiting.case))
    }
}
