//! What a provider would have made of an episode's exchanges, where the stub and the local model noticed nothing.

use std::collections::BTreeSet;

use anyhow::Result;
use pressgauge_protocol::{Dialect, broken_rule, invalidates_signed_thinking};
use pressgauge_record::{Episode, Exchange, RunReader, ServedBy, Step};

use super::traffic::{Bodies, main_call};

const STREAMING_CHANGED: &str = "whether the client's reply is a stream changed";

#[derive(Debug, Default)]
pub struct Inspection {
    /// The first rule for which the provider would have refused one of the exchanges.
    pub broken_rule: Option<&'static str>,
    /// The changes that can affect an answer, and that the model was not shown.
    pub unshown_changes: BTreeSet<String>,
}

impl Inspection {
    /// Looks at every exchange, since a client meets the lead-in and each fetch too. The client spoke in `dialect`.
    pub fn of(run: &RunReader, dialect: Dialect, episode: &Episode) -> Result<Inspection> {
        Inspection::with_bodies(&Bodies::new(run), dialect, episode)
    }

    pub(super) fn with_bodies(bodies: &Bodies<'_>, dialect: Dialect, episode: &Episode) -> Result<Inspection> {
        let mut inspection = Inspection::default();
        if episode.arm.is_none() {
            return Ok(inspection);
        }
        // A provider is shown all that arrives, and says for itself what it will not take.
        let is_local = !bodies.run.manifest().uses_provider();
        for step in &episode.steps {
            let dialect = step.dialect.unwrap_or(dialect);
            for exchange in step.exchanges.iter().filter(|exchange| is_local || exchange.served == ServedBy::Script) {
                inspection.add(bodies, dialect, step, exchange)?;
            }
            if changes_streaming(bodies.run, dialect, step)? {
                inspection.unshown_changes.insert(STREAMING_CHANGED.to_owned());
            }
        }
        if !is_local {
            inspection.unshown_changes.retain(|change| change == STREAMING_CHANGED);
        }
        let own_steps =
            Vec::from_iter(episode.steps.iter().filter(|step| step.cause != pressgauge_record::Cause::Fetch));
        let is_anthropic =
            |steps: &&[&Step]| steps.iter().all(|step| step.dialect.unwrap_or(dialect) == Dialect::Anthropic);
        for neighbours in own_steps.windows(2).filter(is_anthropic).filter(|_| is_local) {
            let (earlier, later) = (bodies.arrivals([neighbours[0]])?, bodies.arrivals([neighbours[1]])?);
            if let (Some(earlier), Some(later)) = (main_call(&earlier), main_call(&later))
                && invalidates_signed_thinking(&earlier.request, &later.request)
                && !has_client_invalidated_thinking(bodies, neighbours)?
            {
                inspection
                    .unshown_changes
                    .insert("the history before signed thinking rewritten between turns".to_owned());
            }
        }
        Ok(inspection)
    }

    fn add(&mut self, bodies: &Bodies<'_>, dialect: Dialect, step: &Step, exchange: &Exchange) -> Result<()> {
        for name in
            Dialect::FEATURE_HEADERS.into_iter().filter(|name| exchange.headers.get(name) != step.headers.get(name))
        {
            let change = if step.headers.get(name).is_none() { "added" } else { "changed" };
            self.unshown_changes.insert(format!("the header `{name}` {change}"));
        }
        if (exchange.dialect, exchange.body) == (dialect, step.sent) {
            return Ok(());
        }
        // A body that cannot be read has failed its episode already.
        if let Some((sent, arrived)) =
            bodies.prompt(dialect, step.sent)?.zip(bodies.prompt(exchange.dialect, exchange.body)?)
            && let (Ok(before), Ok(after)) = (dialect.unshown(&sent.body), exchange.dialect.unshown(&arrived.body))
        {
            self.unshown_changes.extend(before.changes_to(&after));
            self.broken_rule =
                self.broken_rule.or_else(|| broken_rule((dialect, &sent.body), (exchange.dialect, &arrived.body)));
        }
        Ok(())
    }
}

/// An agent may rewrite its own history, and that is none of the proxy's doing.
fn has_client_invalidated_thinking(bodies: &Bodies<'_>, neighbours: &[&Step]) -> Result<bool> {
    let (earlier, later) =
        (bodies.sent(Dialect::Anthropic, neighbours[0].sent)?, bodies.sent(Dialect::Anthropic, neighbours[1].sent)?);
    Ok(neighbours[1].dialect.is_some() && invalidates_signed_thinking(&earlier.request, &later.request))
}

/// The harness reads a reply in either form, but a real client reads only the one that it asked for.
fn changes_streaming(run: &RunReader, dialect: Dialect, step: &Step) -> Result<bool> {
    let Some(response) = step.response.as_ref().filter(|response| response.status < 300) else { return Ok(false) };
    if step.exchanges.iter().any(|exchange| (exchange.body, exchange.reply) == (step.sent, response.body)) {
        return Ok(false);
    }
    let reply = run.body(response.body)?;
    let is_stream = !reply.trim_ascii_start().starts_with(b"{");
    Ok(dialect.read_reply(&reply).is_ok() && Dialect::asks_for_stream(&run.body(step.sent)?) != is_stream)
}
