//! Sums the results of a suite as its cases pass by, and keeps only a few bytes of each.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use pressgauge_pricing::{Grounds, TOKENS_PER_PRICE};
use pressgauge_protocol::{Dialect, Digest};
use pressgauge_record::Manifest;

use super::pairs::{Measure, PairKind};
use super::use_totals::UseTotals;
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
    /// The part of the cost that only a case which was put to the model has.
    pub(super) cost_of_answers: Sides<f64>,
    /// The tokens saved on unasked requests that are larger than any in the sample, which cannot stand for them.
    pub(super) saved_beyond_sample: i64,
    /// The dollars for the usage that a provider stated.
    pub(super) billed: Sides<f64>,
    /// The same, if each episode had begun with an empty cache.
    pub(super) by_itself: Sides<f64>,
    pub(super) used: UseTotals,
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
    pub(crate) fn add(&mut self, case: &MeasuredCase, samples: &[Sample], manifest: &Manifest) {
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
            // A live episode that the model's server broke off would pass for a short and cheap one.
            let is_cut_short = kind.proxy.is_live && kind.has_model_error();
            let tokens = if is_cut_short { Tokens::default() } else { proxy.tokens };
            if !is_cut_short {
                totals.add_cost(&kind, [baseline, proxy], self.clusters[number as usize], manifest);
                totals.add_figures(&kind, baseline, proxy);
            }
            if kind.is_unasked() && proxy.tokens.before > sample.largest_request_tokens {
                totals.saved_beyond_sample += proxy.tokens.saved();
            }
            let group = totals.groups.entry(kind).or_default();
            if group.cases.is_empty() || case.index < group.first_case.0 {
                group.first_case = (case.index, case.facts.id.clone());
            }
            group.cases.push(number);
            group.tokens = [group.tokens, tokens].into_iter().sum();
            group.largest_request_tokens = group.largest_request_tokens.max(proxy.tokens.before);
        }
    }
}

impl ArmTotals {
    fn add_cost(&mut self, kind: &PairKind, [baseline, proxy]: [&EpisodeResult; 2], cluster: u32, manifest: &Manifest) {
        let at_least = |baseline: f64, proxy: f64| {
            let saves_nothing = kind.failed() || kind.proxy.behaviour.skipped_lead_in;
            if saves_nothing { proxy.max(baseline) } else { proxy }
        };
        let both_used = baseline.used.as_ref().zip(proxy.used.as_ref());
        if let Some((baseline, proxy)) = both_used {
            self.billed.add([baseline.billed, proxy.billed]);
            self.by_itself.add([baseline.by_itself, proxy.by_itself]);
        }
        if kind.proxy.is_live || (manifest.uses_provider() && kind.is_put_to_model && !kind.baseline.lacks_key) {
            let Some((baseline_used, proxy_used)) = both_used.filter(|_| !kind.has_model_error()) else { return };
            let dollars = [baseline.cost, at_least(baseline.cost, proxy.cost)];
            self.cost.add(dollars);
            self.cost_of_answers.add(dollars);
            self.used.add(cluster, [baseline, proxy], dollars);
            for used in [baseline_used, proxy_used].iter().filter(|_| manifest.uses_provider()) {
                self.cost_grounds.get_or_insert_default().add(&used.grounds);
            }
            return;
        }
        // Output counts only where both sides answered, so that a failure does not look like brevity.
        let output: [u64; 2] = baseline.output_tokens.zip(proxy.output_tokens).unwrap_or_default().into();
        let price =
            baseline.traffic_pricing.as_ref().map_or(manifest.settings.prices.output, |pricing| pricing.answer_price);
        let answers = output.map(|tokens| tokens as f64 * price / TOKENS_PER_PRICE);
        self.cost_of_answers.add(answers);
        self.cost.add([baseline.cost + answers[0], at_least(baseline.cost + answers[0], proxy.cost + answers[1])]);
        if let Some(pricing) = &baseline.traffic_pricing {
            self.cost_grounds.get_or_insert_default().add(&pricing.grounds);
        }
    }

    fn add_figures(&mut self, kind: &PairKind, baseline: &EpisodeResult, proxy: &EpisodeResult) {
        if let Some(output) = baseline.output_tokens.zip(proxy.output_tokens) {
            self.output_tokens.get_or_insert_default().add(output.into());
        }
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
