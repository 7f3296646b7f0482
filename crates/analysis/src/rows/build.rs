//! Fills in a row.

use std::collections::{BTreeMap, HashSet};

use pressgauge_protocol::Layer;
use pressgauge_record::{CONTROL, RetrievalMode};
use pressgauge_stats::clusters_needed;

use super::inputs::RowInputs;
use super::pairs::{Marks, Measure, PairKind};
use super::verdict::Decision;
use super::{verdict, warnings};
use crate::{Agreement, Compared, EvidenceFate, FateCounts, Figures, JudgeFigures, Need, Row, SCORING_METHOD, Sides};

pub(crate) fn row(inputs: &RowInputs<'_>) -> Row {
    let (totals, settings, cases) = (inputs.totals, &inputs.manifest.settings, inputs.count(|_| true));
    let figures = figures(inputs);
    let Decision { verdict, reason, margin, .. } = verdict::decide(inputs, &figures);
    let fates = fate_counts(inputs);
    let stated_answers = fates.visible + fates.retrievable + fates.lost;
    let saved = inputs.tokens(|_| true).saved();
    let restarts = |kind: &PairKind| kind.proxy.incidents.iter().filter(|incident| incident.causes_restart()).count();
    let mean = |(sum, pairs): &(Sides<f64>, u64)| Sides {
        baseline: sum.baseline / *pairs as f64,
        proxy: sum.proxy / *pairs as f64,
    };
    let (is_live, uses_provider) = (inputs.suite.is_live, inputs.manifest.uses_provider());
    let played = if is_live { inputs.count(|kind| !kind.is_unasked()) } else { cases };
    let dialects = &inputs.suite_totals.dialects;
    let mut row = Row {
        suite: inputs.suite.name.clone(),
        arm: inputs.arm.arm.clone(),
        role: inputs.arm.role,
        dialect: if dialects.len() == 1 && !is_live { dialects.iter().next().copied() } else { None },
        stream: settings.stream,
        order: inputs.suite.order,
        retrieval: if is_live { RetrievalMode::Live } else { settings.retrieval },
        cases,
        exercised: inputs.count(|kind| kind.proxy.is_exercised()),
        errors: inputs.count(|kind| kind.failed() || kind.has_model_error()),
        failures: inputs.count(PairKind::failed),
        unasked: inputs.count(PairKind::is_unasked),
        overflowed: inputs.count(PairKind::overflowed),
        no_answer: count_answers(inputs, |kind| Sides {
            baseline: kind.baseline.no_answer.is_some(),
            proxy: kind.proxy.no_answer.is_some(),
        }),
        cannot_tell: count_answers(inputs, |kind| Sides {
            baseline: kind.is_scored.baseline && kind.baseline.correct.is_none(),
            proxy: kind.is_scored.proxy && kind.proxy.correct.is_none(),
        }),
        restarts: inputs.groups.iter().map(|(kind, group)| (restarts(kind) * group.cases.len()) as u64).sum(),
        figures,
        claimed_saved: totals.claimed_saved,
        evidence_visible: (stated_answers > 0).then(|| fates.visible as f64 / stated_answers as f64),
        margin,
        verdict,
        needs: needs(inputs, &reason),
        reason,
        warnings: Vec::new(),
        outcomes: count_by(inputs, |kind| Some(kind.proxy.outcome.name())),
        layers: count_by(inputs, |kind| kind.proxy.layer),
        parameter_changes: inputs.distinct(|kind| &kind.proxy.parameter_changes),
        unshown_changes: inputs.distinct(|kind| &kind.proxy.unshown_changes),
        share_changed: inputs.count(|kind| kind.proxy.layer >= Some(Layer::ContentAdded)) as f64 / played.max(1) as f64,
        identical_by_construction: inputs.count(|kind| {
            let has_same_prompt = kind.proxy.layer < Some(Layer::ContentAdded) && kind.proxy.behaviour.keeps_settings;
            inputs.is_pair(kind) && !kind.failed() && has_same_prompt && !is_live && !uses_provider
        }),
        saving_without_pair: (saved > 0).then(|| (saved_without_pair(inputs) / saved as f64).clamp(0.0, 1.0)),
        fates,
        facts: totals.facts,
        break_even_retrieval_rate: (totals.fetch_tokens > 0).then(|| saved.max(0) as f64 / totals.fetch_tokens as f64),
        sources: totals.sources.changed(),
        output_tokens: totals.output_tokens,
        cost: figures.tokens().map(|_| cost(inputs)),
        cost_billed: (uses_provider && inputs.suite.name != CONTROL).then_some(totals.billed),
        was_dearer_at_provider: !is_live && totals.by_itself.proxy > totals.by_itself.baseline,
        live: is_live.then(|| totals.used.live_figures(inputs.manifest.model.is_none())),
        cost_grounds: totals.cost_grounds.clone(),
        metrics: match inputs.measure {
            Measure::Accuracy => totals.metrics.iter().map(|(name, sums)| (name.clone(), mean(sums))).collect(),
            Measure::Agreement => BTreeMap::new(),
        },
        judge: judge_figures(inputs),
        overhead: inputs.overhead.map(|measured| measured.overhead).unwrap_or_default(),
    };
    row.warnings = warnings::of_row(inputs, &row);
    row
}

/// Decides a row as it stands, without filling it in.
pub(crate) fn decision(inputs: &RowInputs<'_>) -> Decision {
    verdict::decide(inputs, &figures(inputs))
}

/// The sample is random, so it stands for the unasked cases, apart from those that are larger than any in it.
fn saved_without_pair(inputs: &RowInputs<'_>) -> f64 {
    let saved = |is_wanted: &dyn Fn(&PairKind) -> bool| inputs.tokens(is_wanted).saved() as f64;
    let in_sample = saved(&|kind| !kind.is_unasked() && !inputs.is_pair(kind));
    let (of_sample, beyond_sample) = (saved(&|kind| !kind.is_unasked()), inputs.totals.saved_beyond_sample as f64);
    let share = if of_sample > 0.0 { in_sample / of_sample } else { 1.0 };
    in_sample + beyond_sample + share * (saved(&PairKind::is_unasked) - beyond_sample)
}

/// The answers to the unasked cases are taken to cost what those in the sample do, so that output keeps its weight in the bill.
fn cost(inputs: &RowInputs<'_>) -> Compared<f64> {
    let asked = inputs.count(|kind| kind.is_put_to_model && !kind.is_unasked());
    let factor = inputs.count(|kind| kind.is_unasked() && !kind.proxy.is_live) as f64 / asked.max(1) as f64;
    let (cost, answers) = (inputs.totals.cost, inputs.totals.cost_of_answers);
    Compared {
        baseline: cost.baseline + factor * answers.baseline,
        proxy: cost.proxy + factor * answers.proxy,
        ratio: inputs.totals.used.cost_of_episode().ratio,
        has_ratio: inputs.suite.is_live || inputs.manifest.uses_provider(),
    }
}

fn figures(inputs: &RowInputs<'_>) -> Figures {
    let tokens = inputs.tokens(|_| true);
    let agreement = |is_wanted: fn(&PairKind) -> bool| {
        // Against an arm that always agrees, the design effect is that of the share alone.
        let alone = inputs.paired(|kind| {
            Some(Marks { baseline: is_wanted(kind).then_some(true)?, ..kind.marks(Measure::Agreement)? })
        })?;
        Some(Agreement {
            beside_harmless: inputs.accuracy(Measure::Agreement, is_wanted)?,
            interval: alone.arm_interval(),
        })
    };
    if inputs.measure == Measure::Agreement
        && let Some(all) = agreement(|_| true)
    {
        return Figures::Agreement { tokens, all, tested: agreement(PairKind::is_tested) };
    }
    match inputs.accuracy(Measure::Accuracy, |_| true) {
        Some(all) => Figures::Accuracy { tokens, all, tested: inputs.accuracy(Measure::Accuracy, PairKind::is_tested) },
        None if inputs.kinds().all(|kind| kind.proxy.layer.is_none()) => {
            Figures::Nothing { tokens_before: tokens.before }
        }
        None => Figures::Compression(tokens),
    }
}

fn count_by<Key: Ord>(inputs: &RowInputs<'_>, key_of: impl Fn(&PairKind) -> Option<Key>) -> BTreeMap<Key, u64> {
    let mut counts = BTreeMap::new();
    for (key, group) in inputs.groups.iter().filter_map(|(kind, group)| Some((key_of(kind)?, group))) {
        *counts.entry(key).or_default() += group.cases.len() as u64;
    }
    counts
}

/// There is no count if no model answered, or if an earlier method measured the run, which did not tell such answers apart.
fn count_answers(inputs: &RowInputs<'_>, is_counted: impl Fn(&PairKind) -> Sides<bool>) -> Option<Sides<u64>> {
    (inputs.method >= SCORING_METHOD && inputs.kinds().any(|kind| kind.has_baseline_answer)).then(|| Sides {
        baseline: inputs.count(|kind| is_counted(kind).baseline),
        proxy: inputs.count(|kind| is_counted(kind).proxy),
    })
}

fn fate_counts(inputs: &RowInputs<'_>) -> FateCounts {
    let count = |fate: EvidenceFate| inputs.count(|kind| kind.proxy.fate == Some(fate));
    FateCounts {
        visible: count(EvidenceFate::Visible),
        retrievable: count(EvidenceFate::Retrievable),
        lost: count(EvidenceFate::Lost),
        computed_whole: count(EvidenceFate::ComputedWhole),
        computed_retrievable: count(EvidenceFate::ComputedRetrievable),
        computed_partial: count(EvidenceFate::ComputedPartial),
    }
}

fn judge_figures(inputs: &RowInputs<'_>) -> Option<JudgeFigures> {
    let calibration = inputs.judge?.calibration.as_ref().ok();
    let j = calibration.and_then(|calibration| calibration.counts.j());
    let judges_marks = |kind: &PairKind| match inputs.is_pair(kind) && !kind.baseline.lacks_key {
        true => Some(Marks { baseline: kind.baseline.judged?, proxy: !kind.failed() && kind.proxy.judged? }),
        false => None,
    };
    Some(JudgeFigures {
        calibrated: inputs.trusted_judge().is_some(),
        j: j.map(|(j, _)| j),
        j_low: j.map(|(_, interval)| interval.low),
        j_of_correction: inputs.errors_of_judge().and_then(|errors| Some(errors.j()?.0)),
        accuracy: inputs
            .paired_as_graded(judges_marks)
            .map(|paired| Sides { baseline: paired.baseline, proxy: paired.arm }),
    })
}

fn needs(inputs: &RowInputs<'_>, reason: &str) -> Vec<Need> {
    let exercised = inputs.cases(|kind| kind.proxy.is_exercised());
    let has = exercised.map(|case| inputs.suite_totals.clusters[case]).collect::<HashSet<_>>().len() as u64;
    let needed = clusters_needed(inputs.manifest.settings.margin / 100.0);
    let overflowed = inputs.groups_where(|kind| kind.proxy.is_exercised() && kind.overflowed());
    let needs = [
        inputs.manifest.model.is_none().then_some(Need::Model),
        overflowed.map(|group| group.largest_request_tokens).max().map(|tokens| Need::Window { tokens }),
        (has < needed).then_some(Need::Clusters { has, needs: needed }),
        // With few clusters no model could tell, however strong it is.
        (reason.starts_with(super::reason::MODEL_CANNOT_TELL) && has >= needed / 4).then_some(Need::StrongerModel),
    ];
    needs.into_iter().flatten().collect()
}
