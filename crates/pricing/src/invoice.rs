//! The invoice of one conversation, and the model of its cache from which a proxy's invoice follows.

use std::collections::HashMap;
use std::sync::Arc;

use pressgauge_protocol::BilledUsage;

use crate::cache::{PromptCache, SizedPrompt, begin_conversation};
use crate::calibration::Calibration;
use crate::conditions::{CacheSigns, Conditions};
use crate::{ByKind, CacheFit, CallPrices, Charge, PriceList, Prices, PromptShape, RecordedCall, Tariff};

/// One call as the agent made it.
#[derive(Debug, Clone, Default)]
pub struct SentCall {
    pub recorded: RecordedCall,
    /// A call whose prompt is not in the log is paid for as recorded, and no proxy changes it.
    pub prompt: Option<Arc<PromptShape>>,
    /// The tokens of its reply, by our own count. They matter only where the log has no usage.
    pub reply_tokens: u64,
}

/// Prices conversations one after another, as they were without a proxy.
pub struct Invoice<'a> {
    list: &'a PriceList,
    /// Each model has a cache of its own.
    caches: HashMap<String, PromptCache>,
    latest_had_usage: bool,
}

/// What one conversation cost.
pub struct Baseline {
    pub calls: Vec<BaselineCall>,
    pub fit: CacheFit,
    /// Whether its first prompt may be in the cache from the conversation before. Where there is usage, that says so instead.
    pub(crate) follows_in_cache: bool,
}

pub struct BaselineCall {
    /// The recorded usage at the model's prices or, where there is none, an estimate.
    pub charge: Charge,
    pub prices: CallPrices,
    /// A call that was not billed, or whose prompt is not in the log, is not modelled.
    pub(crate) modelled: Option<ModelledCall>,
}

pub(crate) struct ModelledCall {
    /// The name by which its model's cache is known.
    pub(crate) model: String,
    pub(crate) prompt: SizedPrompt,
    /// The number of the provider's tokens for one of ours.
    pub(crate) ratio: f64,
    pub(crate) conditions: Conditions,
    /// The input as the model of the cache has it, which is near to the recorded one.
    pub(crate) input: Charge,
}

impl<'a> Invoice<'a> {
    pub fn new(list: &'a PriceList) -> Invoice<'a> {
        Invoice { list, caches: HashMap::new(), latest_had_usage: false }
    }

    pub fn add_conversation(&mut self, calls: &[SentCall]) -> Baseline {
        let usages = || calls.iter().filter_map(|call| call.recorded.usage.map(ByKind::from));
        let has_usage = usages().next().is_some();
        let follows_in_cache = !std::mem::replace(&mut self.latest_had_usage, has_usage) && !has_usage;
        begin_conversation(&mut self.caches, follows_in_cache);

        let size = |call: &SentCall| Some([call.prompt.as_ref()?.tokens() as f64, call.recorded.usage?.input() as f64]);
        let calibration =
            Calibration::of(&Vec::from_iter(calls.iter().filter_map(size).filter(|[_, theirs]| *theirs > 0.0)));
        let signs = CacheSigns {
            has_marks: calls.iter().flat_map(|call| &call.prompt).any(|prompt| prompt.has_marks()),
            was_used: usages().any(|tokens| tokens.cache_read + tokens.written() > 0.0),
        };
        let mut fit = CacheFit::default();
        let calls = calls.iter().map(|call| self.add_call(call, calibration, signs, &mut fit)).collect();
        Baseline { calls, fit, follows_in_cache }
    }

    fn add_call(
        &mut self,
        call: &SentCall,
        calibration: Calibration,
        signs: CacheSigns,
        fit: &mut CacheFit,
    ) -> BaselineCall {
        let recorded = call.recorded.usage.map(ByKind::from);
        let Some(shape) = call.prompt.clone().filter(|_| recorded.is_none_or(|tokens| tokens.input() > 0.0)) else {
            let prices = self.list.prices_of(&call.recorded, recorded.unwrap_or_default());
            return BaselineCall { charge: prices.charge(recorded.unwrap_or_default()), prices, modelled: None };
        };
        let (prompt, ratio) = sized(shape, recorded.map(|tokens| tokens.input()), calibration);
        let (_, tariff) = self.list.tariff_of(call.recorded.model.as_deref());
        let mut conditions = Conditions::usual(&tariff, signs, call.recorded.time);
        let model = self.list.name_of(call.recorded.model.as_deref().unwrap_or_default());
        let is_first = !self.caches.contains_key(&model);
        let cache = self.caches.entry(model.clone()).or_default();
        if let Some(recorded) = recorded {
            let predicted = conditions.predict(cache, &prompt);
            conditions = conditions.learn(cache, &prompt, recorded, is_first);
            if !is_first {
                fit.add_call(predicted, recorded, conditions.was_cold);
            }
        }
        let input = conditions.serve(cache, &prompt, &prompt);
        let tokens = recorded.unwrap_or(ByKind { output: ratio * call.reply_tokens as f64, ..input });
        let prices = self.list.prices_of(&call.recorded, tokens);
        let modelled = ModelledCall {
            model,
            prompt,
            ratio,
            conditions,
            input: prices.charge(ByKind { output: tokens.output, ..input }),
        };
        BaselineCall { charge: prices.charge(tokens), prices, modelled: Some(modelled) }
    }
}

/// Prices the input of prompts that are from no log and are sent in a row, at the assumed prices and with an automatic cache.
pub fn input_cost_in_a_row(prompts: impl IntoIterator<Item = Arc<PromptShape>>, assumed: Prices) -> f64 {
    let (tariff, mut cache) = (Tariff::from(assumed), PromptCache::default());
    let conditions = Conditions::usual(&tariff, CacheSigns::default(), None);
    let cost = |shape: Arc<PromptShape>| {
        let prompt = SizedPrompt { size: shape.tokens() as f64, shape, unlogged_prefix: 0.0 };
        tariff.dollars(conditions.serve(&mut cache, &prompt, &prompt), &BilledUsage::default()).input()
    };
    prompts.into_iter().map(cost).sum()
}

/// Gives a prompt the size that was recorded or, failing that, one that follows from the other calls.
pub(crate) fn sized(shape: Arc<PromptShape>, recorded: Option<f64>, calibration: Calibration) -> (SizedPrompt, f64) {
    let ours = shape.tokens() as f64;
    let size = recorded.unwrap_or(calibration.unlogged_prefix + calibration.ratio * ours);
    // A client may have sent less than its log holds, and a proxy cannot remove more than was sent.
    let ratio = calibration.ratio.min(size / ours.max(1.0));
    (SizedPrompt { shape, size, unlogged_prefix: calibration.unlogged_prefix.min(size - ratio * ours).max(0.0) }, ratio)
}

impl BaselineCall {
    /// Gives what each block of the prompt cost, by whether it was read from the cache, written to it, or neither.
    pub fn dollars_by_block(&self) -> Vec<f64> {
        let Some(ModelledCall { prompt, ratio, .. }) = &self.modelled else { return Vec::new() };
        let mut before = 0;
        let dollars = |end: &crate::shape::BlockEnd| {
            let [start, stop] =
                [std::mem::replace(&mut before, end.last_piece.tokens_so_far), end.last_piece.tokens_so_far];
            let [from, to] = [start, stop].map(|tokens| prompt.size_at(tokens));
            let price =
                (self.dollars_of_prefix(to) - self.dollars_of_prefix(from)) / (to - from).max(f64::MIN_POSITIVE);
            price * ratio * f64::from(stop - start)
        };
        prompt.shape.blocks.iter().map(dollars).collect()
    }

    /// Gives what the part of the prompt cost that stands before all that the log holds.
    pub fn dollars_of_unlogged_prefix(&self) -> f64 {
        self.modelled.as_ref().map_or(0.0, |call| self.dollars_of_prefix(call.prompt.unlogged_prefix))
    }

    fn dollars_of_prefix(&self, mut size: f64) -> f64 {
        let Charge { tokens, dollars } = self.charge;
        let in_order = [
            (tokens.cache_read, dollars.cache_read),
            (tokens.written(), dollars.written()),
            (tokens.fresh_input, dollars.fresh_input),
        ];
        let part = |(tokens, dollars): (f64, f64)| {
            let taken = size.min(tokens);
            size -= taken;
            if taken > 0.0 { dollars * taken / tokens } else { 0.0 }
        };
        in_order.into_iter().map(part).sum()
    }
}
