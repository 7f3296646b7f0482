//! A row's verdict, and its reason in words.

use std::collections::{BTreeSet, HashSet};

use pressgauge_record::{CONTROL, Outcome, RetrievalMode, Role};
use pressgauge_stats::{Finding, Paired, Verdict, VerdictInputs, margin};
use pressgauge_support::quantity;

use super::inputs::RowInputs;
use super::pairs::{Measure, PairKind};
use crate::{Figures, SCORING_METHOD};

pub(super) const MODEL_CANNOT_TELL: &str = "the model cannot tell";
/// These words open the reason of a row whose intervals alone would have passed.
pub const PASS_WITHHELD: &str = "no loss was found, but";
const MAX_CHANGES_NAMED: usize = 6;

/// Gives the verdict, its reason, and the margin that it was decided by.
pub(super) fn decide(inputs: &RowInputs<'_>, figures: &Figures) -> (Verdict, String, Option<f64>) {
    let all = figures.compared().map(|(all, _)| all.paired);
    let margin = all.map(|all| margin(inputs.manifest.settings.margin / 100.0, all.baseline, inputs.trusted_judge()));
    let counted = VerdictInputs {
        exercised: inputs.kinds().any(|kind| kind.is_tested()),
        all,
        tested: figures.compared().and_then(|(_, tested)| tested).map(|tested| tested.paired),
        damage_control: damage_control(inputs),
        margin: margin.unwrap_or_default(),
    };
    let finding = counted.finding();
    match (finding.verdict() == Verdict::Preserved).then(|| reason_to_withhold_pass(inputs, counted.margin)).flatten() {
        Some(why) => (Verdict::Inconclusive, format!("{PASS_WITHHELD} {why}"), margin),
        None if inputs.measure == Measure::Agreement => {
            (finding.verdict().on_agreement(), reason(inputs, finding, &counted), margin)
        }
        None => (finding.verdict(), reason(inputs, finding, &counted), margin),
    }
}

/// Compares the damage control with the baseline, on exactly the cases of this row's tested pairs.
fn damage_control(inputs: &RowInputs<'_>) -> Option<Paired> {
    let control = inputs.manifest.arms.iter().position(|arm| arm.role == Role::DamageControl)?;
    let tested: HashSet<usize> = inputs.cases(|kind| kind.is_tested() && inputs.is_pair(kind)).collect();
    // A control that crashed shows nothing about what the model notices.
    let marks = |kind: &PairKind| if kind.failed() { None } else { kind.marks(inputs.measure) };
    inputs.paired_among(&inputs.suite_totals.arms[control].groups, marks, |case| tested.contains(&case))
}

/// Says why even a narrow interval would not show that answers are preserved.
fn reason_to_withhold_pass(inputs: &RowInputs<'_>, margin: f64) -> Option<String> {
    if inputs.method < SCORING_METHOD {
        return Some("an earlier version measured it, and did not look for all that can block a pass".to_owned());
    }
    let unshown =
        unshown_changes(inputs).map(|changes| format!("the model was not shown all that the proxy changed: {changes}"));
    unshown.or_else(|| flaw_in_the_test(inputs).map(str::to_owned)).or_else(|| doubtful_cases(inputs, margin))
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
    let is_doubtful = |kind: &PairKind| (kind.is_tested() || kind.has_only_additions()) && kind.is_in_doubt();
    let doubtful = Some(inputs.count(is_doubtful)).filter(|&count| count > 0)?;
    let worst =
        inputs.paired(|kind| if kind.is_tested() || is_doubtful(kind) { kind.least_favourable_marks() } else { None });
    let cause = |kind: &PairKind| match kind {
        _ if kind.failed() => "failed",
        _ if kind.overflowed() => "too large for the model",
        _ if kind.baseline.no_answer.is_some() => "no answer",
        _ if [&kind.baseline, &kind.proxy].iter().any(|result| result.outcome == Outcome::OutputCapped) => "cut off",
        _ => "the grader cannot tell",
    };
    let causes: BTreeSet<&str> = inputs.kinds().filter(|kind| is_doubtful(kind)).map(cause).collect();
    worst.is_none_or(|worst| !worst.is_within(margin)).then(|| {
        let causes = Vec::from_iter(causes).join("; ");
        format!(
            "it cannot pass on the {} without a sure grade ({causes}), and the others are too few",
            quantity(doubtful, "changed case")
        )
    })
}

fn flaw_in_the_test(inputs: &RowInputs<'_>) -> Option<&'static str> {
    if inputs.manifest.settings.retrieval == RetrievalMode::Needed {
        Some("retrieval `needed` knows when the answer is missing, so this is a best case")
    } else if inputs.kinds().any(|kind| kind.proxy.behaviour.called_again_unasked) {
        Some("the proxy calls the upstream more than once, so the answers need not come from what was counted")
    } else if inputs.kinds().any(|kind| kind.is_tested() && kind.has_model_error()) {
        Some("the model failed on some exercised cases, and those may be the damaged ones")
    } else if inputs.kinds().any(|kind| kind.failed() && kind.overflowed()) {
        Some("it failed on cases that are too large for the model, and so in no pair")
    } else if inputs.measure == Measure::Agreement
        && inputs.accuracy(Measure::Agreement, PairKind::is_tested).is_some_and(|tested| tested.paired.arm < 0.5)
    {
        Some("most answers change even under a harmless change")
    } else if keyless_cases_differ(inputs) {
        Some("the answers to the cases without a key differ from the baseline's")
    } else if inputs.count(|_| true) < inputs.suite.cases as u64 {
        Some("the run is unfinished, and its size was fixed in advance")
    } else {
        None
    }
}

/// A few cases without a key cannot prove a loss. If they show one, they must be enough to show that it is small.
fn keyless_cases_differ(inputs: &RowInputs<'_>) -> bool {
    let tested = inputs.accuracy(Measure::Agreement, PairKind::is_tested);
    tested.is_some_and(|tested| {
        tested.paired.delta < 0.0 && !tested.paired.is_within(inputs.manifest.settings.margin / 100.0)
    })
}

fn reason(inputs: &RowInputs<'_>, finding: Finding, counted: &VerdictInputs) -> String {
    let margin = format!("{:.1}-point margin", 100.0 * counted.margin);
    let (loss, low, high) = counted.tested.map_or((0.0, 0.0, 0.0), |tested| {
        (-100.0 * tested.delta, -100.0 * tested.interval.high, -100.0 * tested.interval.low)
    });
    match finding {
        Finding::NotExercised => match unshown_changes(inputs) {
            Some(changes) => format!(
                "no text was removed or rewritten, and the model was not shown what else the proxy changed: {changes}"
            ),
            None => "nothing that the model reads was removed or rewritten, so this row says nothing about fidelity"
                .to_owned(),
        },
        Finding::NoTestedPair => why_no_pair(inputs).to_owned(),
        Finding::Degraded => {
            let failures = inputs.count(|kind| kind.failed() && inputs.is_pair(kind));
            let failures =
                if failures > 0 { format!("; {failures} failed cases count as wrong") } else { String::new() };
            match inputs.measure {
                Measure::Accuracy => {
                    format!("accuracy fell by {loss:.1} points ({low:.1} to {high:.1}), against a {margin}{failures}")
                }
                Measure::Agreement => format!(
                    "agreement is {loss:.1} points ({low:.1} to {high:.1}) below that under a harmless change{failures}; other answers need not be worse ones"
                ),
            }
        }
        Finding::Preserved { real_loss } => {
            let loss_of = if inputs.measure == Measure::Agreement {
                " of agreement beyond that under a harmless change"
            } else {
                ""
            };
            let mut reason = format!("any loss{loss_of} is within the {margin}, and the damage control was detected");
            if real_loss {
                reason += &format!("; there is a real loss of {loss:.1} points");
            }
            let left_out: Vec<bool> = inputs
                .kinds()
                .filter(|kind| inputs.is_pair(kind))
                .filter_map(|kind| kind.proxy.records_left_out)
                .collect();
            if !left_out.is_empty() && !left_out.contains(&true) {
                reason += "; no record was ever left out, so only re-encoding was tested";
            }
            reason
        }
        Finding::TooFewPairs { more_needed: Some(more) } => {
            format!("about {} more pairs are needed to decide a {margin}, if they fall like these", rounded(more))
        }
        Finding::TooFewPairs { more_needed: None } => {
            format!("the loss is too close to the {margin} for more pairs to decide")
        }
        _ if inputs.measure == Measure::Agreement => {
            format!("{MODEL_CANNOT_TELL}: on these cases even the damage control was not found to differ")
        }
        _ => format!("{MODEL_CANNOT_TELL}: on these cases even the damage control was not found degraded"),
    }
}

fn why_no_pair(inputs: &RowInputs<'_>) -> &'static str {
    let tested = || inputs.kinds().filter(|kind| kind.is_tested());
    if inputs.kinds().all(|kind| kind.failed()) {
        "every case failed on this arm"
    } else if inputs.manifest.model.is_none() {
        "no model was asked"
    } else if inputs.suite.name == CONTROL {
        "the control suite measures bytes alone, so no model was asked"
    } else if tested().all(|kind| !kind.is_put_to_model) {
        "the exercised cases have no answer key, so no model was asked"
    } else if tested().all(|kind| kind.overflowed()) {
        "every exercised case overflowed the model's window on the baseline"
    } else if tested().all(|kind| kind.baseline.no_answer.is_some()) {
        "even without the proxy, every reply to an exercised case was cut off, empty or refused, which is no answer"
    } else if tested().any(|kind| kind.is_scored.baseline && kind.is_scored.proxy) {
        "the grader cannot tell whether the answers to the exercised cases are right"
    } else {
        "no exercised case was answered on both arms"
    }
}

/// Rounds a count up to two significant digits.
fn rounded(count: u64) -> u64 {
    count.next_multiple_of(10_u64.pow(count.checked_ilog10().unwrap_or(0).saturating_sub(1)))
}
