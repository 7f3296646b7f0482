//! Sums one suite on one arm into a row.

use std::collections::{BTreeMap, BTreeSet};

use pressgauge_wire::Layer;

use super::overhead::Benched;
use super::pairs::{self, Match, Measure};
use super::{CaseResult, Fate, SuiteLog, conduct, traffic, verdict};
use crate::{ArmInfo, Facts, Fates, Figures, JudgeFigures, METHOD, Manifest, Outcome, Prices, Row, Sides, SuiteInfo};

/// What the parts of a row are worked out from.
pub(super) struct Basis<'a> {
    pub(super) manifest: &'a Manifest,
    /// The method by which its cases were measured. An earlier one left out some of what a pass needs.
    pub(super) method: u32,
    pub(super) suite: &'a SuiteInfo,
    pub(super) arm: &'a ArmInfo,
    pub(super) log: &'a SuiteLog,
    pub(super) measure: Measure,
    pub(super) matches: Vec<Match<'a>>,
    pub(super) benched: Option<&'a Benched>,
}

/// `None` if the run has not come to this suite and arm yet.
pub(super) fn build(
    manifest: &Manifest,
    method: u32,
    suite: &SuiteInfo,
    arm: &ArmInfo,
    log: &SuiteLog,
    benched: Option<&Benched>,
) -> Option<Row> {
    let measure = pairs::measure_for(log, &arm.arm);
    let matches = Some(pairs::matches(log, &arm.arm, measure)).filter(|matches| !matches.is_empty())?;
    let basis = Basis { manifest, method, suite, arm, log, measure, matches, benched };
    let figures = basis.figures();
    let (verdict, reason, margin) = verdict::decide(&basis, &figures);
    let fates = basis.fates();
    let stated = fates.visible + fates.retrievable + fates.lost;
    let dialects: Vec<_> = log.cases.iter().map(|case| case.dialect).collect();
    let restarts = basis.results().flat_map(|result| &result.incidents).filter(|incident| incident.causes_restart());
    let parameter_changes: BTreeSet<&String> = basis.results().flat_map(|result| &result.parameter_changes).collect();
    let mut row = Row {
        suite: suite.name.clone(),
        arm: arm.arm.clone(),
        role: arm.role,
        dialect: dialects.first().copied().filter(|first| dialects.iter().all(|dialect| dialect == first)),
        stream: manifest.settings.stream,
        order: suite.order,
        retrieval: manifest.settings.retrieval,
        cases: basis.count(|_| true),
        exercised: basis.count(|found| found.proxy.is_exercised()),
        errors: basis.count(|found| found.failed() || found.has_model_error()),
        overflowed: basis.count(|found| found.baseline.outcome == Outcome::ContextOverflow),
        no_answer: basis.count_answers(|result| result.no_answer.is_some()),
        cannot_tell: basis.count_answers(|result| result.score.is_some() && result.correct.is_none()),
        restarts: restarts.count() as u64,
        figures,
        claimed_saved: basis.results().filter_map(|result| result.claimed_saved).reduce(i64::saturating_add),
        evidence_visible: (stated > 0).then(|| fates.visible as f64 / stated as f64),
        margin,
        verdict,
        reason,
        warnings: Vec::new(),
        outcomes: tally(basis.results().map(|result| result.outcome.name())),
        layers: tally(basis.results().filter_map(|result| result.layer)),
        parameter_changes: parameter_changes.into_iter().cloned().collect(),
        unshown_changes: basis.unshown_changes(),
        touched: basis.count(|found| found.proxy.layer >= Some(Layer::ContentAdded)) as f64
            / basis.matches.len() as f64,
        identical_by_construction: basis.count(Match::is_identical),
        saving_without_pair: basis.saving_without_pair(),
        fates,
        facts: basis.results().filter_map(|result| result.facts).reduce(|sum, next| Facts {
            total: sum.total + next.total,
            visible: sum.visible + next.visible,
            retrievable: sum.retrievable + next.retrievable,
        }),
        break_even_retrieval_rate: basis.break_even_retrieval_rate(),
        sources: traffic::merge(basis.results().flat_map(|result| result.sources.clone())),
        output_tokens: basis.output_tokens(),
        cost: figures.tokens().map(|_| basis.cost(&manifest.settings.prices)),
        metrics: basis.metrics(),
        judge: basis.judge(),
        overhead: benched.map(|benched| benched.overhead).unwrap_or_default(),
    };
    row.warnings = conduct::warnings(&basis, &row);
    Some(row)
}

fn tally<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, u64> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

impl Basis<'_> {
    pub(super) fn results(&self) -> impl Iterator<Item = &CaseResult> {
        self.matches.iter().map(|found| found.proxy)
    }

    pub(super) fn count<'s>(&'s self, is_counted: impl Fn(&Match<'s>) -> bool) -> u64 {
        self.matches.iter().filter(|found| is_counted(found)).count() as u64
    }

    /// `None` if no model answered, or if the method of the day did not tell such answers apart.
    fn count_answers(&self, is_counted: impl Fn(&CaseResult) -> bool) -> Option<Sides<u64>> {
        let is_measured = self.method == METHOD && self.matches.iter().any(|found| found.baseline.answer.is_some());
        is_measured.then(|| Sides {
            baseline: self.count(|found| is_counted(found.baseline)),
            proxy: self.count(|found| is_counted(found.proxy)),
        })
    }

    pub(super) fn unshown_changes(&self) -> Vec<String> {
        let changes: BTreeSet<&String> = self.results().flat_map(|result| &result.unshown_changes).collect();
        changes.into_iter().cloned().collect()
    }

    fn figures(&self) -> Figures {
        let tokens = pairs::tokens(&self.matches);
        let tested = self.matches.iter().filter(|found| found.is_tested());
        if self.measure == Measure::Agreement
            && let Some(all) = pairs::agreement(&self.matches)
        {
            return Figures::Agreement { tokens, all, tested: pairs::agreement(tested) };
        }
        match pairs::accuracy(&self.matches) {
            Some(all) => Figures::Both { tokens, all, tested: pairs::accuracy(tested) },
            None if self.results().all(|result| result.layer.is_none()) => {
                Figures::Nothing { tokens_before: tokens.before }
            }
            None => Figures::Compression(tokens),
        }
    }

    fn fates(&self) -> Fates {
        let count = |fate: Fate| self.count(|found| found.proxy.fate == Some(fate));
        Fates {
            visible: count(Fate::Visible),
            retrievable: count(Fate::Retrievable),
            lost: count(Fate::Lost),
            computed_whole: count(Fate::ComputedWhole),
            computed_retrievable: count(Fate::ComputedRetrievable),
            computed_partial: count(Fate::ComputedPartial),
        }
    }

    fn saving_without_pair(&self) -> Option<f64> {
        let saved = pairs::tokens(&self.matches).saved();
        let unpaired = pairs::tokens(self.matches.iter().filter(|found| found.marks().is_none())).saved();
        (saved > 0).then(|| (unpaired as f64 / saved as f64).clamp(0.0, 1.0))
    }

    fn break_even_retrieval_rate(&self) -> Option<f64> {
        let fetch_tokens = self.results().filter_map(|result| result.fetch_tokens).sum::<u64>();
        (fetch_tokens > 0).then(|| pairs::tokens(&self.matches).saved().max(0) as f64 / fetch_tokens as f64)
    }

    fn cost(&self, prices: &Prices) -> Sides<f64> {
        let mut cost = Sides::default();
        for found in &self.matches {
            let output = found.baseline.output_tokens.zip(found.proxy.output_tokens).unwrap_or_default();
            let baseline = found.baseline.input_cost + prices.output_cost(output.0);
            let proxy = found.proxy.input_cost + prices.output_cost(output.1);
            cost.baseline += baseline;
            cost.proxy +=
                if found.failed() || found.proxy.habits.skipped_lead_in { proxy.max(baseline) } else { proxy };
        }
        cost
    }

    /// Over the cases answered on both arms, so that a failure does not look like brevity.
    fn output_tokens(&self) -> Option<Sides<u64>> {
        let both = self.matches.iter().filter_map(|found| found.baseline.output_tokens.zip(found.proxy.output_tokens));
        both.reduce(|sum, next| (sum.0 + next.0, sum.1 + next.1)).map(|(baseline, proxy)| Sides { baseline, proxy })
    }

    /// The mean of a score over the pairs that have it. A failure scores 0.
    fn mean_over_pairs(&self, score: impl Fn(&CaseResult) -> Option<f64>) -> Option<Sides<f64>> {
        let sides =
            |found: &Match<'_>| Some((score(found.baseline)?, if found.failed() { 0.0 } else { score(found.proxy)? }));
        let (baseline, proxy): (Vec<f64>, Vec<f64>) =
            self.matches.iter().filter(|found| found.marks().is_some()).filter_map(sides).unzip();
        let mean = |scores: &[f64]| scores.iter().sum::<f64>() / scores.len() as f64;
        (!baseline.is_empty()).then(|| Sides { baseline: mean(&baseline), proxy: mean(&proxy) })
    }

    fn metrics(&self) -> BTreeMap<String, Sides<f64>> {
        let names: BTreeSet<&String> = self
            .matches
            .iter()
            .flat_map(|found| &found.baseline.score)
            .flat_map(|score| score.metrics.keys())
            .collect();
        let mean = |name: &String| {
            Some((name.clone(), self.mean_over_pairs(|result| result.score.as_ref()?.metrics.get(name).copied())?))
        };
        names.into_iter().filter_map(mean).collect()
    }

    fn judge(&self) -> Option<JudgeFigures> {
        let j = self.log.judge.as_ref()?.calibration.as_ref().ok().and_then(|calibration| calibration.counts.j());
        Some(JudgeFigures {
            calibrated: self.log.trusted_judge(self.measure).is_some(),
            j: j.map(|(j, _)| j),
            j_low: j.map(|(_, interval)| interval.low),
            accuracy: self.mean_over_pairs(|result| result.judged.filter(|_| !result.lacks_key).map(f64::from)),
        })
    }
}

impl Match<'_> {
    pub(super) fn has_model_error(&self) -> bool {
        [self.baseline, self.proxy].iter().any(|result| matches!(result.outcome, Outcome::ModelError(_)))
    }

    fn is_identical(&self) -> bool {
        self.marks().is_some()
            && !self.failed()
            && self.proxy.layer < Some(Layer::ContentAdded)
            && self.proxy.habits.keeps_settings
    }
}
