//! The requests of an episode, read from their recorded bytes: what the client sent, and what reached the stub.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use pressgauge_pricing::{ArrivedCall, ArrivedStep, PromptShape, Reason};
use pressgauge_protocol::{Comparison, Dialect, Digest, Layer, Reply, Request, Tokenizer, compare};
use pressgauge_record::{Cause, Exchange, RunReader, Step};

use crate::{Tokens, tokens};

/// Reads the bodies of one case. The arms often share a body, which is then read and counted only once.
pub(super) struct Bodies<'a> {
    pub(super) run: &'a RunReader,
    prompts: RefCell<KnownPrompts>,
}

type KnownPrompts = HashMap<(Dialect, Digest), Option<Rc<Prompt>>>;

/// A request that could be read.
pub(super) struct Prompt {
    pub(super) body: Vec<u8>,
    pub(super) request: Request,
    pub(super) tokens: u64,
    minified_tokens: OnceCell<Option<u64>>,
    shape: OnceCell<Arc<PromptShape>>,
}

/// A request that reached the stub and could be read.
pub(super) struct Arrival<'a> {
    pub(super) exchange: &'a Exchange,
    pub(super) prompt: Rc<Prompt>,
}

/// One step of a task, with everything that reached the stub because of it, its fetches included.
pub(super) struct StepTraffic<'a> {
    pub(super) sent: Rc<Prompt>,
    pub(super) arrivals: Vec<Arrival<'a>>,
    /// How each arrival that is no fetch differs from what was sent. A fetch only adds to the exchange before it.
    pub(super) comparisons: Vec<Comparison>,
    /// Whether the proxy failed the episode, so that nothing of it is taken to have reached the model.
    has_failed: bool,
}

impl<'a> Bodies<'a> {
    pub(super) fn new(run: &'a RunReader) -> Bodies<'a> {
        Bodies { run, prompts: RefCell::default() }
    }

    /// Gives `None` for a body that is no request of this dialect.
    pub(super) fn prompt(&self, dialect: Dialect, digest: Digest) -> Result<Option<Rc<Prompt>>> {
        if let Some(known) = self.prompts.borrow().get(&(dialect, digest)) {
            return Ok(known.clone());
        }
        let body = self.run.body(digest)?;
        let prompt = dialect.read_request(&body).ok().map(|request| {
            let tokens = self.run.manifest().settings.tokenizer.count_request(&request);
            Rc::new(Prompt { body, request, tokens, minified_tokens: OnceCell::new(), shape: OnceCell::new() })
        });
        self.prompts.borrow_mut().insert((dialect, digest), prompt.clone());
        Ok(prompt)
    }

    /// Frees the prompts so far. Those of a live episode are many, and the next episode shares few of them.
    pub(super) fn forget(&self) {
        self.prompts.take();
    }

    pub(super) fn sent(&self, dialect: Dialect, digest: Digest) -> Result<Rc<Prompt>> {
        self.prompt(dialect, digest)?.context("a request that the client sent cannot be read")
    }

    pub(super) fn reply(&self, dialect: Dialect, digest: Digest) -> Result<Option<Reply>> {
        Ok(dialect.read_reply(&self.run.body(digest)?).ok())
    }

    pub(super) fn arrivals<'s>(&self, steps: impl IntoIterator<Item = &'s Step>) -> Result<Vec<Arrival<'s>>> {
        self.arrivals_of(steps.into_iter().flat_map(|step| &step.exchanges))
    }

    pub(super) fn arrivals_of<'s>(
        &self,
        exchanges: impl IntoIterator<Item = &'s Exchange>,
    ) -> Result<Vec<Arrival<'s>>> {
        let mut arrivals = Vec::new();
        for exchange in exchanges {
            arrivals.extend(self.prompt(exchange.dialect, exchange.body)?.map(|prompt| Arrival { exchange, prompt }));
        }
        Ok(arrivals)
    }
}

impl Prompt {
    pub(super) fn shape(&self, tokenizer: Tokenizer) -> Arc<PromptShape> {
        self.shape.get_or_init(|| PromptShape::of(&self.request, tokenizer).into()).clone()
    }
}

/// Picks the call that stands for a step. Of several with no fetch between them the largest counts, so that a small one
/// cannot pass for a saving. Pricing charges every call, and so has no need of this caution.
pub(super) fn main_call<'a>(arrivals: &'a [Arrival<'_>]) -> Option<&'a Rc<Prompt>> {
    let own_calls = arrivals.iter().filter(|arrival| arrival.exchange.cause != Cause::Fetch);
    own_calls.map(|arrival| &arrival.prompt).max_by_key(|prompt| prompt.tokens)
}

impl<'a> StepTraffic<'a> {
    pub(super) fn new(sent: Rc<Prompt>, arrivals: Vec<Arrival<'a>>, has_failed: bool) -> StepTraffic<'a> {
        let own_calls = arrivals.iter().filter(|arrival| arrival.exchange.cause != Cause::Fetch);
        let difference = |arrival: &Arrival<'_>| {
            compare((&sent.body, &sent.request), (&arrival.prompt.body, &arrival.prompt.request))
        };
        StepTraffic { comparisons: own_calls.map(difference).collect(), sent, arrivals, has_failed }
    }

    pub(super) fn layer(&self) -> Option<Layer> {
        self.comparisons.iter().map(|comparison| comparison.layer).max()
    }

    /// The prompt that the model read in place of the one that was sent.
    pub(super) fn main(&self) -> Option<&Rc<Prompt>> {
        if self.has_failed { None } else { main_call(&self.arrivals) }
    }

    /// The main prompt, if the proxy added to what the model reads or changed it.
    pub(super) fn changed(&self) -> Option<&Request> {
        if self.layer() >= Some(Layer::ContentAdded) { Some(&self.main()?.request) } else { None }
    }

    /// The prompts that hand back what was fetched.
    pub(super) fn fetched(&self) -> impl Iterator<Item = &Prompt> {
        let fetches = self.arrivals.iter().filter(|arrival| !self.has_failed && arrival.exchange.cause == Cause::Fetch);
        fetches.map(|arrival| &*arrival.prompt)
    }

    fn is_countable(&self) -> bool {
        self.main().is_some_and(|main| !main.request.has_more_attachments_than(&self.sent.request))
    }

    pub(super) fn for_pricing(&self, bodies: &Bodies<'_>, tokenizer: Tokenizer) -> Result<ArrivedStep> {
        if !self.is_countable() {
            return Ok(ArrivedStep::WithoutSaving);
        }
        let requests = Vec::from_iter(
            self.arrivals.iter().map(|arrival| (&arrival.prompt.request, arrival.exchange.cause == Cause::Fetch)),
        );
        let call = |(Arrival { exchange, prompt }, reason): (&Arrival<'_>, Reason)| {
            // The reply to a lone call is the step's own, which the baseline has paid for.
            let reply = if self.arrivals.len() > 1 { bodies.reply(exchange.dialect, exchange.reply)? } else { None };
            Ok(ArrivedCall {
                prompt: prompt.shape(tokenizer),
                reason,
                reply_tokens: reply.map_or(0, |reply| tokenizer.count_reply(&reply)),
            })
        };
        self.arrivals
            .iter()
            .zip(Reason::of_each(&self.sent.request, &requests))
            .map(call)
            .collect::<Result<_>>()
            .map(ArrivedStep::Calls)
    }

    pub(super) fn tokens(&self, tokenizer: Tokenizer) -> Tokens {
        let (sent, is_countable) = (&self.sent, self.is_countable());
        let at_least = if is_countable { 0 } else { sent.tokens };
        Tokens {
            before: sent.tokens,
            of_baseline: None,
            after: self.main().map_or(0, |main| main.tokens).max(at_least),
            net: self.arrivals.iter().map(|arrival| arrival.prompt.tokens).sum::<u64>().max(at_least),
            minified: *sent.minified_tokens.get_or_init(|| tokens::minified_tokens(tokenizer, &sent.request)),
            whitespace_saved: match self.changed() {
                Some(arrived) if is_countable => tokens::whitespace_saved(tokenizer, &sent.request, arrived),
                _ => 0,
            },
        }
    }
}
