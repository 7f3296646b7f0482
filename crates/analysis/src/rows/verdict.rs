//! A row's verdict, and all that can block a pass.

use std::collections::HashSet;

use pressgauge_record::{RetrievalMode, Role};
use pressgauge_stats::{Correction, Look, Paired, Verdict, VerdictInputs, margin};

use super::doubtful_cases::DoubtfulCases;
use super::inputs::RowInputs;
use super::pairs::{Measure, PairKind};
use super::reason::reason;
use super::refused_fetches::RefusedFetches;
use crate::{Figures, SCORING_METHOD};

/// These words open the reason of a row whose intervals alone would have passed.
pub const PASS_WITHHELD: &str = "no loss was found, but";
const MAX_CHANGES_NAMED: usize = 6;

pub(crate) struct Decision {
    pub(crate) verdict: Verdict,
    pub(super) reason: String,
    /// The margin that it was decided by.
    pub(super) margin: Option<f64>,
    /// Whether more answers would be wasted on the row.
    pub(crate) is_settled: bool,
    /// Whether a pass would take more answers on a damage control.
    pub(crate) awaits_damage_control: bool,
}

pub(super) fn decide(inputs: &RowInputs<'_>, figures: &Figures) -> Decision {
    let all = figures.compared().map(|(all, _)| all.paired);
    let margin =
        all.map(|all| margin(inputs.manifest.settings.margin / 100.0, all.baseline, share_of_loss_shown(inputs)));
    let counted = VerdictInputs {
        exercised: inputs.kinds().any(|kind| kind.is_tested()),
        has_changed_live_tasks: inputs.suite.is_live
            && inputs.kinds().any(|kind| kind.may_have_changed_course(inputs.manifest.uses_provider())),
        all,
        tested: figures.compared().and_then(|(_, tested)| tested).map(|tested| tested.paired),
        damage_control: damage_control(inputs, margin.unwrap_or_default()),
        margin: margin.unwrap_or_default(),
    };
    let finding = counted.finding();
    // A proxy is not to blame for an answer that the model would have fetched, had the harness let it.
    if finding.verdict() == Verdict::Degraded
        && let Some(refused) = RefusedFetches::of(inputs)
        && !refused.as_ties.is_degraded(counted.margin)
    {
        return Decision {
            verdict: Verdict::Inconclusive,
            reason: refused.to_string(),
            margin,
            // More answers help only if the other cases are heading for a loss too.
            is_settled: refused.as_ties.delta > -counted.margin,
            awaits_damage_control: false,
        };
    }
    let would_pass = finding.verdict() == Verdict::Preserved;
    let lasting_doubt = would_pass.then(|| lasting_doubt(inputs)).flatten();
    let passing_doubt = || {
        flaw_in_the_test(inputs, counted.margin).map(str::to_owned).or_else(|| doubtful_cases(inputs, counted.margin))
    };
    let (verdict, reason) = match lasting_doubt.clone().or_else(|| would_pass.then(passing_doubt).flatten()) {
        Some(why) => (Verdict::Inconclusive, format!("{PASS_WITHHELD} {why}")),
        None if inputs.measure == Measure::Agreement => {
            (finding.verdict().on_agreement(), reason(inputs, finding, &counted))
        }
        None => (finding.verdict(), reason(inputs, finding, &counted)),
    };
    let is_settled = verdict.is_decided() || lasting_doubt.is_some();
    let awaits_damage_control = !is_settled && counted.tested.is_some() && !counted.has_control_found_damage();
    Decision { verdict, reason, margin, is_settled, awaits_damage_control }
}

/// Compares a damage control with the baseline, on the cases of this row's tested pairs. Of two, it takes one that was noticed.
fn damage_control(inputs: &RowInputs<'_>, margin: f64) -> Option<Paired> {
    let tested: HashSet<usize> = inputs.cases(|kind| kind.is_tested() && inputs.is_pair(kind)).collect();
    // A control that crashed shows nothing about what the model notices.
    let marks = |kind: &PairKind| if kind.failed() { None } else { kind.marks(inputs.measure) };
    let arms = inputs.manifest.arms.iter().zip(&inputs.suite_totals.arms);
    arms.filter(|(arm, _)| arm.role == Role::DamageControl)
        .filter_map(|(_, control)| inputs.paired_among(&control.groups, marks, |case| tested.contains(&case)))
        .max_by_key(|paired| paired.is_degraded(margin))
}

/// Gives the least share of a loss that shows in the figures, where a judge may hide the rest.
fn share_of_loss_shown(inputs: &RowInputs<'_>) -> Option<f64> {
    // An accuracy is corrected for its judge's errors, and an agreement cannot be.
    if inputs.errors_of_judge().is_none() {
        return inputs.trusted_judge();
    }
    let has_changed_a_reply = inputs.kinds().any(|kind| inputs.is_pair(kind) && !kind.is_same_reply);
    has_changed_a_reply.then_some(Correction::SHARE_OF_J_KEPT)
}

/// Says why a narrow interval would not show that answers are preserved, however many more cases were asked.
fn lasting_doubt(inputs: &RowInputs<'_>) -> Option<String> {
    // A judged accuracy that is not corrected is from a method that also took an evasive answer for a right one.
    let may_count_evasions =
        inputs.measure == Measure::Accuracy && inputs.trusted_judge().is_some() && inputs.errors_of_judge().is_none();
    if inputs.method < SCORING_METHOD || may_count_evasions {
        Some("an earlier version measured it, and did not look for all that can block a pass".to_owned())
    } else if let Some(changes) = unshown_changes(inputs) {
        Some(format!("the model was not shown all that the proxy changed: {changes}"))
    } else if inputs.manifest.settings.retrieval == RetrievalMode::Needed && !inputs.suite.is_live {
        Some("retrieval `needed` knows when the answer is missing, so this is a best case".to_owned())
    } else if inputs.kinds().any(|kind| kind.proxy.behaviour.called_again_unasked && !kind.proxy.is_live) {
        Some(
            "the proxy calls the upstream more than once, so the answers need not come from what was counted"
                .to_owned(),
        )
    } else {
        None
    }
}

/// Lists in words the first few changes that the model was not shown.
pub(super) fn unshown_changes(inputs: &RowInputs<'_>) -> Option<String> {
    let mut changes = inputs.distinct(|kind| &kind.proxy.unshown_changes);
    let others = changes.split_off(changes.len().min(MAX_CHANGES_NAMED));
    changes.extend((!others.is_empty()).then(|| format!("and {} more", others.len())));
    (!changes.is_empty()).then(|| changes.join(", "))
}

/// A case without a sure grade on both arms may be a damaged one, so the pass must hold with all those against it.
fn doubtful_cases(inputs: &RowInputs<'_>, margin: f64) -> Option<String> {
    let doubtful = DoubtfulCases::of(inputs)?;
    let holds = doubtful.least_favourable.is_some_and(|paired| paired.is_within(margin));
    (!holds).then(|| format!("it cannot pass on the {doubtful}, and the others are too few"))
}

fn flaw_in_the_test(inputs: &RowInputs<'_>, margin: f64) -> Option<&'static str> {
    if inputs.kinds().any(|kind| (kind.is_tested() || kind.proxy.is_live) && kind.has_model_error()) {
        Some("the model failed on some exercised cases, and those may be the damaged ones")
    } else if inputs.kinds().any(|kind| kind.failed() && kind.overflowed()) {
        Some("it failed on cases that are too large for the model, and so in no pair")
    } else if inputs.measure == Measure::Agreement
        && inputs.accuracy(Measure::Agreement, PairKind::is_tested).is_some_and(|tested| tested.paired.arm < 0.5)
    {
        Some("most answers change even under a harmless change")
    } else if baseline_may_be_guessing(inputs) {
        Some("even without the proxy the model was not shown to do better than guessing among the choices")
    } else if keyless_cases_differ(inputs) {
        Some("the answers to the cases without a key differ from the baseline's")
    } else if fails_too_often_outside_sample(inputs, margin) {
        Some("it failed too often on the cases that were not put to the model")
    } else if inputs.sample.look == Look::Early && inputs.has_uneven_clusters {
        Some("its clusters differ too much in size for a part of them to vouch for the rest")
    } else if inputs.has_gap() {
        Some("the run is unfinished, and its size was fixed in advance")
    } else {
        None
    }
}

/// A model that only guesses has nothing to lose. It may still fail a damage control, by no longer replying with a letter.
fn baseline_may_be_guessing(inputs: &RowInputs<'_>) -> bool {
    let tested_pairs = inputs.groups.iter().filter(|(kind, _)| kind.is_tested() && inputs.is_pair(kind));
    let right_by_luck: f64 = tested_pairs
        .filter_map(|(kind, group)| Some(group.cases.len() as f64 / kind.baseline.number_of_choices? as f64))
        .sum();
    let tested = inputs.accuracy(Measure::Accuracy, PairKind::is_tested).filter(|_| right_by_luck > 0.0);
    tested.is_some_and(|tested| tested.paired.baseline_interval().low <= right_by_luck / tested.paired.pairs as f64)
}

/// The sample can miss failures that the other cases show without any model.
fn fails_too_often_outside_sample(inputs: &RowInputs<'_>, margin: f64) -> bool {
    inputs.kinds().any(|kind| kind.failed() && kind.is_unasked())
        && inputs.count(PairKind::failed) as f64 >= margin * inputs.count(PairKind::is_tested) as f64
}

/// A few cases without a key cannot prove a loss. If they show one, they must be enough to show that it is small.
fn keyless_cases_differ(inputs: &RowInputs<'_>) -> bool {
    let tested = inputs.accuracy(Measure::Agreement, PairKind::is_tested);
    tested.is_some_and(|tested| {
        tested.paired.delta < 0.0 && !tested.paired.is_within(inputs.manifest.settings.margin / 100.0)
    })
}
