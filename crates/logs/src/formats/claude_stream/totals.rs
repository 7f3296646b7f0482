//! Brings the calls of a stream up to the totals of its `result` lines.
//!
//! A message is printed before its output has been counted, and some calls are never printed: those that compact the
//! conversation, that read a web page for it, or that end a subagent's work.

use std::collections::HashSet;

use indexmap::IndexMap;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::BilledUsage;
use serde_json::Value;

use crate::Call;

/// What each model has used. Early versions give one total for all models, which stands here under an empty name.
type SpendingByModel = IndexMap<String, Spending>;

#[derive(Default)]
pub(super) struct Totals {
    by_model: SpendingByModel,
    /// The output of the main conversation alone.
    main_output: u64,
    /// The totals as the newest `result` line gives them.
    running: SpendingByModel,
    seen_results: HashSet<String>,
    newest_result: Option<String>,
}

pub(super) struct ShownCall<'a> {
    pub(super) recorded: &'a mut RecordedCall,
    pub(super) is_main: bool,
    pub(super) is_final: bool,
    pub(super) size: usize,
}

#[derive(Clone, Copy, Default)]
struct Spending {
    usage: BilledUsage,
    cost: Option<f64>,
}

impl Totals {
    /// Adds a `result` line. `shown_input` is the input of the messages since the one before.
    pub(super) fn add(&mut self, result: &Value, id: Option<String>, shown_input: u64) {
        if id.as_ref().is_some_and(|id| !self.seen_results.insert(id.clone())) {
            return;
        }
        self.newest_result = id;
        let main_usage = BilledUsage::parse(&result["usage"].to_string());
        self.main_output += main_usage.map_or(0, |usage| usage.output);
        let running = read_models(&result["modelUsage"]).unwrap_or_else(|| {
            let cost = ["total_cost_usd", "total_cost", "cost_usd"].iter().find_map(|key| dollars(&result[key]));
            IndexMap::from([(String::new(), Spending { usage: main_usage.unwrap_or_default(), cost })])
        });
        // The totals of a resumed conversation include what earlier files hold, and newer versions say how much is new.
        let new = read_models(&result["model_usage_since_last_result"]);
        for (model, spending) in new.unwrap_or_else(|| self.growth(&running, shown_input)) {
            self.by_model.entry(model).or_default().add(spending);
        }
        if !running.is_empty() {
            self.running = running;
        }
    }

    /// Totals run on from turn to turn, but a program that was started again may count from zero. The messages tell which.
    fn growth(&self, running: &SpendingByModel, shown_input: u64) -> SpendingByModel {
        let input = |models: &SpendingByModel| models.values().map(|spending| spending.usage.input()).sum::<u64>();
        let has_run_on = input(running)
            .checked_sub(input(&self.running))
            .is_some_and(|growth| growth.abs_diff(shown_input) <= input(running).abs_diff(shown_input));
        let grown = |(model, now): (&String, &Spending)| {
            let before = self.running.get(model).filter(|_| has_run_on).copied().unwrap_or_default();
            let cost = now.cost.map(|cost| (cost - before.cost.unwrap_or(0.0)).max(0.0));
            (model.clone(), Spending { usage: combine(now.usage, before.usage, u64::saturating_sub), cost })
        };
        running.iter().map(grown).collect()
    }

    /// Completes the usage and the cost of the calls that were shown, and gives a call for the rest of each model's.
    pub(super) fn settle(&self, shown: Vec<ShownCall<'_>>) -> Vec<Call> {
        let shown_main_output = sum(shown.iter().filter(|call| call.is_main)).output;
        let mut missing_main_output = self.main_output.saturating_sub(shown_main_output);
        let mut unshown = Vec::new();
        for ((model, spending), calls) in self.by_model.iter().zip(self.group_by_model(shown)) {
            if let Some(recorded) = spending.settle(calls, &mut missing_main_output) {
                let id = self.newest_result.as_ref().map(|result| format!("{result}/{model}"));
                let model = Some(model.clone()).filter(|model| !model.is_empty());
                unshown.push(Call { id, recorded: RecordedCall { model, ..recorded }, ..Call::default() });
            }
        }
        unshown
    }

    /// The totals name a model as it was asked for, and a message names it as the provider or a gateway does.
    fn group_by_model<'a>(&self, shown: Vec<ShownCall<'a>>) -> Vec<Vec<ShownCall<'a>>> {
        let mut groups = Vec::from_iter(self.by_model.keys().map(|_| Vec::new()));
        let mut unclaimed = Vec::from_iter(self.by_model.values().map(|spending| spending.usage.input()));
        let by_name = |call: &ShownCall<'_>| {
            let name = without_context_size(call.recorded.model.as_deref()?);
            let alike = self.by_model.keys().enumerate().filter(|(_, key)| key.contains(name) || name.contains(*key));
            alike.min_by_key(|(_, key)| key.len().abs_diff(name.len())).map(|(index, _)| index)
        };
        let mut shown = Vec::from_iter(shown.into_iter().map(|call| (by_name(&call), call)));
        shown.sort_by_key(|(index, _)| index.is_none());
        for (index, call) in shown {
            let input = call.usage().input();
            let with_most_room =
                || (0..groups.len()).filter(|&at| unclaimed[at] >= input).max_by_key(|&at| unclaimed[at]);
            if let Some(index) = index.or_else(with_most_room) {
                unclaimed[index] = unclaimed[index].saturating_sub(input);
                groups[index].push(call);
            }
        }
        groups
    }
}

impl Spending {
    fn add(&mut self, more: Spending) {
        self.usage = combine(self.usage, more.usage, u64::saturating_add);
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|a, b| a + b).filter(|cost| cost.is_finite());
    }

    /// Shares one model's totals out among its calls, and gives what none of them accounts for.
    fn settle(&self, calls: Vec<ShownCall<'_>>, missing_main_output: &mut u64) -> Option<RecordedCall> {
        let mut missing = combine(self.usage, sum(calls.iter()), u64::saturating_sub);
        // Most versions do not say in their totals for how long the cache was written.
        let written = |usage: BilledUsage| usage.cache_write + usage.cache_write_for_an_hour;
        let missing_writes = written(self.usage).saturating_sub(written(sum(calls.iter())));
        missing.cache_write_for_an_hour = missing.cache_write_for_an_hour.min(missing_writes);
        missing.cache_write = missing_writes - missing.cache_write_for_an_hour;
        let mut missing_output = std::mem::take(&mut missing.output);
        let is_spent = missing_output > 0 || self.cost.is_some_and(|cost| cost > 0.0);
        let has_rest = missing != BilledUsage::default() || (calls.is_empty() && is_spent);

        let mut rest = RecordedCall { usage: Some(BilledUsage { is_sum: true, ..missing }), ..RecordedCall::default() };
        let size = calls.iter().map(|call| call.size).sum::<usize>() / calls.len().max(1);
        let rest_as_call = ShownCall { recorded: &mut rest, is_main: false, is_final: false, size };
        let mut calls: Vec<ShownCall<'_>> = calls;
        calls.extend(has_rest.then_some(rest_as_call));

        let for_main = missing_output.min(*missing_main_output);
        if share_output(&mut calls, for_main, |call| call.is_main && !call.is_final) {
            missing_output -= for_main;
            *missing_main_output -= for_main;
        }
        let takers: [fn(&ShownCall<'_>) -> bool; 3] =
            [|call| !call.is_main && !call.is_final, |call| !call.is_final, |_| true];
        takers.into_iter().find(|&takes| share_output(&mut calls, missing_output, takes));

        let (whole_weight, count) = (calls.iter().map(ShownCall::price_weight).sum::<f64>(), calls.len() as f64);
        for call in calls {
            let share = if whole_weight > 0.0 { call.price_weight() / whole_weight } else { 1.0 / count };
            call.recorded.stated_cost = self.cost.map(|cost| cost * share);
            // The totals cover this call, so an estimate of it would be counted twice.
            if self.usage.input() > 0 {
                call.recorded.usage.get_or_insert_default();
            }
        }
        has_rest.then_some(rest)
    }
}

impl ShownCall<'_> {
    fn usage(&self) -> BilledUsage {
        self.recorded.usage.unwrap_or_default()
    }

    /// The cost in tokens of fresh input, at the ratios that Anthropic's prices share.
    fn price_weight(&self) -> f64 {
        let usage = self.usage();
        let written = (usage.cache_write + usage.cache_write_for_an_hour) as f64;
        usage.fresh_input as f64 + 1.25 * written + 0.1 * usage.cache_read as f64 + 5.0 * usage.output as f64
    }
}

/// Adds `tokens` to the output of the calls that `takes` picks, by the size of their replies. It says whether any did.
fn share_output(calls: &mut [ShownCall<'_>], mut tokens: u64, takes: fn(&ShownCall<'_>) -> bool) -> bool {
    let takers = Vec::from_iter(calls.iter_mut().filter(|call| takes(call)));
    let mut size_left: u128 = takers.iter().map(|call| call.size as u128 + 1).sum();
    let has_takers = !takers.is_empty();
    for call in takers {
        let share = (u128::from(tokens) * (call.size as u128 + 1) / size_left) as u64;
        (tokens, size_left) = (tokens - share, size_left - (call.size as u128 + 1));
        if share > 0 {
            call.recorded.usage.get_or_insert_default().output += share;
        }
    }
    has_takers
}

fn read_models(models: &Value) -> Option<SpendingByModel> {
    let mut by_model = SpendingByModel::new();
    for (model, written) in models.as_object()? {
        let count = |key: &str| BilledUsage::count(&written[key]).unwrap_or(0);
        let for_an_hour = count("cacheCreationEphemeral1hInputTokens").min(count("cacheCreationInputTokens"));
        let usage = BilledUsage {
            fresh_input: count("inputTokens"),
            cache_read: count("cacheReadInputTokens"),
            cache_write: count("cacheCreationInputTokens") - for_an_hour,
            cache_write_for_an_hour: for_an_hour,
            output: count("outputTokens"),
            web_searches: count("webSearchRequests"),
            ..BilledUsage::default()
        };
        let spending = Spending { usage, cost: dollars(&written["costUSD"]) };
        by_model.entry(without_context_size(model).to_owned()).or_default().add(spending);
    }
    Some(by_model)
}

/// Claude Code adds `[1m]` to the name of a model whose long context it uses.
fn without_context_size(model: &str) -> &str {
    model.split('[').next().unwrap_or(model)
}

fn dollars(cost: &Value) -> Option<f64> {
    cost.as_f64().filter(|cost| *cost >= 0.0)
}

fn sum<'a, 'b: 'a>(calls: impl Iterator<Item = &'a ShownCall<'b>>) -> BilledUsage {
    calls.fold(BilledUsage::default(), |sum, call| combine(sum, call.usage(), u64::saturating_add))
}

fn combine(a: BilledUsage, b: BilledUsage, operation: fn(u64, u64) -> u64) -> BilledUsage {
    let count = |of: fn(&BilledUsage) -> u64| operation(of(&a), of(&b)).min(BilledUsage::MAX_TOKENS);
    BilledUsage {
        fresh_input: count(|usage| usage.fresh_input),
        cache_read: count(|usage| usage.cache_read),
        cache_write: count(|usage| usage.cache_write),
        cache_write_for_an_hour: count(|usage| usage.cache_write_for_an_hour),
        output: count(|usage| usage.output),
        web_searches: count(|usage| usage.web_searches),
        ..BilledUsage::default()
    }
}
