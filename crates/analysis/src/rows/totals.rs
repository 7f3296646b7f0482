//! Sums the results of a suite as its cases pass by, and keeps only a few bytes of each.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use pressgauge_pricing::{Grounds, Prices, TOKENS_PER_PRICE};
use pressgauge_protocol::{Dialect, Digest};

use super::pairs::{Measure, PairKind};
use crate::sample::Sample;
use crate::tokens::SourceTotals;
use crate::{EpisodeResult, FactCounts, MeasuredCase, Sides, Tokens};

/// The cases of a suite are numbered here in the order in which they pass by, which is by cluster.
#[derive(Default)]
pub(crate) struct SuiteTotals {
    /// The number of each case's cluster.
    pub(super) clusters: Vec<u32>,
    /// The digest of each case's request.
    pub(super) requests: Vec<Digest>,
    pub(super) dialects: HashSet<Dialect>,
    /// The totals of each arm in the manifest.
    pub(super) arms: Vec<ArmTotals>,
    latest_cluster: String,
}

/// The totals over the cases that were played both on one arm and on the baseline.
#[derive(Default)]
pub(super) struct ArmTotals {
    pub(super) groups: IndexMap<PairKind, CaseGroup>,
    pub(super) cost: Sides<f64>,
    /// The part of the cost that is the model's answers.
    pub(super) cost_of_answers: Sides<f64>,
    /// The tokens saved on unasked requests that are larger than any in the sample, which cannot stand for them.
    pub(super) saved_beyond_sample: i64,
    pub(super) cost_grounds: Option<Grounds>,
    pub(super) output_tokens: Option<Sides<u64>>,
    pub(super) claimed_saved: Option<i64>,
    pub(super) fetch_tokens: u64,
    pub(super) facts: Option<FactCounts>,
    pub(super) sources: SourceTotals,
    /// The sum of each of the benchmark's own scores over the pairs that have it, with the number of those pairs.
    pub(super) metrics: BTreeMap<String, (Sides<f64>, u64)>,
}

/// The cases of one [`PairKind`].
#[derive(Default)]
pub(super) struct CaseGroup {
    /// The numbers of the cases.
    pub(super) cases: Vec<u32>,
    /// The index and the id of the case that comes first in its suite.
    pub(super) first_case: (usize, String),
    pub(super) tokens: Tokens,
    pub(super) largest_request_tokens: u64,
}

impl SuiteTotals {
    pub(crate) fn add(&mut self, case: &MeasuredCase, samples: &[Sample], prices: &Prices) {
        let number = self.clusters.len() as u32;
        let is_new_cluster = case.facts.cluster != self.latest_cluster;
        self.clusters.push(self.clusters.last().map_or(0, |latest| latest + u32::from(is_new_cluster)));
        self.latest_cluster.clone_from(&case.facts.cluster);
        self.requests.push(case.facts.request);
        self.dialects.insert(case.facts.dialect);
        self.arms.resize_with(case.results.len() - 1, ArmTotals::default);
        for ((totals, result), sample) in self.arms.iter_mut().zip(&case.results[1..]).zip(samples) {
            let Some((baseline, proxy)) = case.baseline().zip(result.as_ref()) else { continue };
            let Some(kind) = PairKind::of(case, proxy) else { continue };
            totals.add_figures(&kind, baseline, proxy, prices);
            if kind.is_unasked() && proxy.tokens.before > sample.largest_request_tokens {
                totals.saved_beyond_sample += proxy.tokens.saved();
            }
            let group = totals.groups.entry(kind).or_default();
            if group.cases.is_empty() || case.index < group.first_case.0 {
                group.first_case = (case.index, case.facts.id.clone());
            }
            group.cases.push(number);
            group.tokens = [group.tokens, proxy.tokens].into_iter().sum();
            group.largest_request_tokens = group.largest_request_tokens.max(proxy.tokens.before);
        }
    }
}

impl ArmTotals {
    fn add_figures(&mut self, kind: &PairKind, baseline: &EpisodeResult, proxy: &EpisodeResult, prices: &Prices) {
        // Output counts only where both sides answered, so that a failure does not look like brevity.
        let output = baseline.output_tokens.zip(proxy.output_tokens);
        let (baseline_output, proxy_output) = output.unwrap_or_default();
        if output.is_some() {
            let sum = self.output_tokens.get_or_insert_default();
            sum.baseline += baseline_output;
            sum.proxy += proxy_output;
        }
        let answer_price = baseline.traffic_pricing.as_ref().map_or(prices.output, |pricing| pricing.answer_price);
        let cost_of_answer = |tokens: u64| tokens as f64 * answer_price / TOKENS_PER_PRICE;
        let baseline_cost = baseline.cost + cost_of_answer(baseline_output);
        let proxy_cost = proxy.cost + cost_of_answer(proxy_output);
        self.cost_of_answers.baseline += cost_of_answer(baseline_output);
        self.cost_of_answers.proxy += cost_of_answer(proxy_output);
        if let Some(pricing) = &baseline.traffic_pricing {
            self.cost_grounds.get_or_insert_default().add(&pricing.grounds);
        }
        let saves_nothing = kind.failed() || kind.proxy.behaviour.skipped_lead_in;
        self.cost.baseline += baseline_cost;
        self.cost.proxy += if saves_nothing { proxy_cost.max(baseline_cost) } else { proxy_cost };

        self.claimed_saved = self.claimed_saved.into_iter().chain(proxy.claimed_saved).reduce(i64::saturating_add);
        self.fetch_tokens += proxy.fetch_tokens.unwrap_or(0);
        proxy.sources.iter().for_each(|source| self.sources.add(source.clone()));
        if let Some(facts) = proxy.facts {
            let sum = self.facts.get_or_insert_default();
            sum.total += facts.total;
            sum.visible += facts.visible;
            sum.retrievable += facts.retrievable;
        }
        if kind.marks(Measure::Accuracy).is_none() {
            return;
        }
        for (name, baseline_score) in baseline.score.iter().flat_map(|score| &score.metrics) {
            let own_score = proxy.score.as_ref().and_then(|score| score.metrics.get(name).copied());
            let Some(proxy_score) = (if kind.failed() { Some(0.0) } else { own_score }) else { continue };
            let (sum, pairs) = self.metrics.entry(name.clone()).or_default();
            sum.baseline += baseline_score;
            sum.proxy += proxy_score;
            *pairs += 1;
        }
    }
}
