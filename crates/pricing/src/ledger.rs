//! What a conversation would have cost behind a proxy.

use std::collections::HashMap;
use std::sync::Arc;

use pressgauge_protocol::Request;

use crate::cache::{PromptCache, SizedPrompt, begin_conversation};
use crate::conditions::{CacheSigns, Conditions};
use crate::invoice::ModelledCall;
use crate::{Baseline, BaselineCall, Basis, ByKind, Charge, PriceList, PromptShape, RecordedCall};

/// Prices on one arm the conversations that an [`Invoice`](crate::Invoice) has priced, in the same order.
pub struct ProxyLedger<'a> {
    list: &'a PriceList,
    caches: HashMap<String, PromptCache>,
    /// For the hash of each opening that was sent, how often it arrived with each hash.
    openings: HashMap<u64, HashMap<u64, u32>>,
}

/// What reached the provider because of one step.
#[derive(Debug, Clone, Default)]
pub enum ArrivedStep {
    /// The calls, in their order.
    Calls(Vec<ArrivedCall>),
    /// The proxy failed the step, or its saving cannot be counted. It costs no less than it did without the proxy.
    #[default]
    WithoutSaving,
}

/// A request that reached the provider because of one step.
#[derive(Debug, Clone)]
pub struct ArrivedCall {
    pub prompt: Arc<PromptShape>,
    pub reason: Reason,
    /// The tokens of its reply, by our own count.
    pub reply_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason {
    /// It stands in place of the request that the agent sent.
    Step,
    /// It hands the model what the model fetched.
    Fetch,
    /// The proxy made this call of its own, to the model of this name.
    ProxysOwn(String),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ProxyCharge {
    pub all: Charge,
    /// The dollars among those that went on fetches.
    pub fetches: f64,
    /// The dollars among those that went on the proxy's own calls.
    pub own_calls: f64,
}

impl Reason {
    /// Says why each request of a step arrived. Each comes with whether it hands back a fetch.
    pub fn of_each(sent: &Request, arrived: &[(&Request, bool)]) -> Vec<Reason> {
        // A call of the proxy's own, such as one for a summary, has few messages and may go to a cheaper model.
        let likeness = |request: &Request| (request.blocks.len(), request.settings.model == sent.settings.model);
        let unasked = arrived.iter().enumerate().filter(|(_, (_, is_fetch))| !is_fetch);
        let step = unasked.max_by_key(|(_, (request, _))| likeness(request)).map(|(place, _)| place);
        let reason = |(place, (request, is_fetch)): (usize, &(&Request, bool))| match is_fetch {
            true => Reason::Fetch,
            false if Some(place) == step => Reason::Step,
            false => Reason::ProxysOwn(request.settings.model.clone()),
        };
        arrived.iter().enumerate().map(reason).collect()
    }
}

impl<'a> ProxyLedger<'a> {
    pub fn new(list: &'a PriceList) -> ProxyLedger<'a> {
        ProxyLedger { list, caches: HashMap::new(), openings: HashMap::new() }
    }

    /// Prices each call of a conversation, from what arrived for it.
    pub fn add_conversation<'s>(
        &mut self,
        baseline: &Baseline,
        steps: impl IntoIterator<Item = &'s ArrivedStep>,
    ) -> Vec<ProxyCharge> {
        begin_conversation(&mut self.caches, baseline.follows_in_cache);
        let steps = Vec::from_iter(steps);
        for (call, step) in baseline.calls.iter().zip(&steps) {
            let (Some(sent), ArrivedStep::Calls(arrived)) = (&call.modelled, step) else { continue };
            let arrived_as = self.openings.entry(sent.prompt.shape.opening.prefix).or_default();
            arrived
                .iter()
                .filter(|call| call.reason == Reason::Step)
                .for_each(|call| *arrived_as.entry(call.prompt.opening.prefix).or_default() += 1);
        }
        let charge = |(call, step): (&BaselineCall, &ArrivedStep)| match step {
            ArrivedStep::Calls(arrived) if arrived.iter().any(|call| call.reason == Reason::Step) => {
                self.charge(call, arrived)
            }
            _ => self.charge_without_saving(call),
        };
        baseline.calls.iter().zip(steps).map(charge).collect()
    }

    fn charge(&mut self, baseline: &BaselineCall, arrived: &[ArrivedCall]) -> ProxyCharge {
        let mut charge = ProxyCharge { all: baseline.charge, ..ProxyCharge::default() };
        let Some(sent) = &baseline.modelled else { return charge };
        // The last reply of a step is the agent's own, which the baseline has paid for. Any before it asks for a fetch.
        let mut earlier_reply_tokens = 0;
        for call in arrived {
            match &call.reason {
                Reason::Step => {
                    let input = self.serve(sent, call, sent.conditions);
                    charge.all +=
                        baseline.prices.charge(ByKind { output: sent.input.tokens.output, ..input }) - sent.input;
                }
                Reason::Fetch => {
                    let input = self.serve(sent, call, sent.conditions.afterwards());
                    let fetch = baseline
                        .prices
                        .for_further_call()
                        .charge(ByKind { output: sent.ratio * earlier_reply_tokens as f64, ..input });
                    charge.all += fetch;
                    charge.fetches += fetch.dollars.total();
                }
                Reason::ProxysOwn(model) => {
                    let own = self.own_call(baseline, sent, call, model);
                    charge.all += own;
                    charge.own_calls += own.dollars.total();
                    continue;
                }
            }
            earlier_reply_tokens = call.reply_tokens;
        }
        charge
    }

    fn charge_without_saving(&mut self, baseline: &BaselineCall) -> ProxyCharge {
        let as_sent = baseline.modelled.as_ref().map(|sent| ArrivedCall {
            prompt: sent.prompt.shape.clone(),
            reason: Reason::Step,
            reply_tokens: 0,
        });
        let charge = self.charge(baseline, as_sent.as_slice());
        if charge.all.dollars.total() < baseline.charge.dollars.total() {
            ProxyCharge { all: baseline.charge, ..charge }
        } else {
            charge
        }
    }

    /// What the log leaves out of a prompt is taken to pass through the proxy unchanged.
    fn serve(&mut self, sent: &ModelledCall, call: &ArrivedCall, conditions: Conditions) -> ByKind {
        let size = sent.prompt.size + sent.ratio * (call.prompt.tokens() as f64 - sent.prompt.shape.tokens() as f64);
        let prompt = SizedPrompt { shape: call.prompt.clone(), size, ..sent.prompt };
        // An opening that a proxy writes anew each time, as with a time stamp, cannot be wholly warm from other conversations.
        let (sent_as, arrived_as) = (sent.prompt.shape.opening.prefix, call.prompt.opening.prefix);
        let is_unique =
            self.openings.get(&sent_as).is_some_and(|seen| seen.len() > 1 && seen.get(&arrived_as) == Some(&1));
        let conditions = match is_unique && arrived_as != sent_as {
            true => conditions.for_unique_prompt(&prompt, &sent.prompt),
            false => conditions,
        };
        conditions.serve(self.caches.entry(sent.model.clone()).or_default(), &prompt, &sent.prompt)
    }

    /// A call to a model that is not listed is priced as the conversation's own model is.
    fn own_call(&mut self, baseline: &BaselineCall, sent: &ModelledCall, call: &ArrivedCall, model: &str) -> Charge {
        let own = self
            .list
            .prices_of(&RecordedCall { model: Some(model.to_owned()), ..RecordedCall::default() }, ByKind::default());
        let prices = if own.basis == Basis::Listed { own } else { baseline.prices.for_further_call() };
        let signs = CacheSigns { has_marks: call.prompt.has_marks(), was_used: false };
        let prompt = SizedPrompt {
            shape: call.prompt.clone(),
            size: sent.ratio * call.prompt.tokens() as f64,
            unlogged_prefix: 0.0,
        };
        let cache = self.caches.entry(format!("the proxy's calls to {model}")).or_default();
        let input = Conditions::usual(&prices.tariff, signs, None).serve(cache, &prompt, &prompt);
        prices.charge(ByKind { output: sent.ratio * call.reply_tokens as f64, ..input })
    }
}
