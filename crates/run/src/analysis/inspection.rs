//! What a provider would have made of a trial's exchanges, where the stub and the local model noticed nothing.

use std::collections::BTreeSet;

use anyhow::Result;
use pressgauge_wire::{Dialect, broken_rule, unbinds_thinking};

use super::traffic::{self, Arrival};
use crate::{ExchangeRecord, RunReader, Trial, Turn};

/// The harness sends none of these, and each switches on features of the provider.
const FEATURE_HEADERS: [&str; 2] = ["anthropic-beta", "openai-beta"];

#[derive(Debug, Default)]
pub struct Inspection {
    /// The first rule for which the provider would have refused one of the exchanges.
    pub broken_rule: Option<&'static str>,
    /// The changes that can affect an answer, and that the model was not shown.
    pub unshown_changes: BTreeSet<String>,
}

impl Inspection {
    /// Looks at every exchange, since a client meets the lead-in and each fetch too. The client spoke in `dialect`.
    pub fn of(run: &RunReader, dialect: Dialect, trial: &Trial) -> Result<Inspection> {
        let mut inspection = Inspection::default();
        if trial.arm.is_none() {
            return Ok(inspection);
        }
        for turn in trial.lead_in.iter().chain(&trial.turns) {
            turn.exchanges.iter().try_for_each(|exchange| inspection.add(run, dialect, turn, exchange))?;
            if changes_streaming(run, dialect, turn)? {
                inspection.unshown_changes.insert("whether the client's reply is a stream changed".to_owned());
            }
        }
        if let Some((lead_in, turn)) =
            trial.lead_in.as_ref().zip(trial.turns.first()).filter(|_| dialect == Dialect::Anthropic)
        {
            let [earlier, later] = [lead_in, turn].map(|turn| traffic::arrivals(run, &turn.exchanges));
            let is_unbound =
                |(earlier, later): (&Arrival, &Arrival)| unbinds_thinking(&earlier.request, &later.request);
            if traffic::main_call(&earlier?).zip(traffic::main_call(&later?)).is_some_and(is_unbound) {
                inspection
                    .unshown_changes
                    .insert("the history before signed thinking rewritten between turns".to_owned());
            }
        }
        Ok(inspection)
    }

    fn add(&mut self, run: &RunReader, dialect: Dialect, turn: &Turn, exchange: &ExchangeRecord) -> Result<()> {
        let headers = FEATURE_HEADERS.iter().filter(|name| exchange.headers.get(name).is_some());
        self.unshown_changes.extend(headers.map(|name| format!("the header `{name}` added")));
        if (exchange.dialect, exchange.body) == (dialect, turn.sent) {
            return Ok(());
        }
        let (sent, arrived) = (run.body(turn.sent)?, run.body(exchange.body)?);
        // A body that cannot be read has failed its case already.
        if let (Ok(before), Ok(after)) = (dialect.unshown(&sent), exchange.dialect.unshown(&arrived)) {
            self.unshown_changes.extend(before.changes_to(&after));
            self.broken_rule = self.broken_rule.or_else(|| broken_rule((dialect, &sent), (exchange.dialect, &arrived)));
        }
        Ok(())
    }
}

/// The harness reads a reply in either form, and a real client only in the one that it asked for.
fn changes_streaming(run: &RunReader, dialect: Dialect, turn: &Turn) -> Result<bool> {
    let Some(response) = turn.response.as_ref().filter(|response| response.status < 300) else { return Ok(false) };
    if turn.exchanges.iter().any(|exchange| (exchange.body, exchange.reply) == (turn.sent, response.body)) {
        return Ok(false);
    }
    let reply = run.body(response.body)?;
    let is_stream = !reply.trim_ascii_start().starts_with(b"{");
    Ok(dialect.read_reply(&reply).is_ok() && Dialect::asks_for_stream(&run.body(turn.sent)?) != is_stream)
}
