//! A row's verdict, and its reason in words.

use std::collections::{BTreeSet, HashSet};

use pressgauge_input::quantity;
use pressgauge_stats::{Finding, Grounds, Paired, Verdict, margin};
use pressgauge_suites::CONTROL;
use pressgauge_wire::Layer;

use super::pairs::{self, Match, Measure};
use super::rows::Basis;
use crate::{Figures, METHOD, Outcome, RetrievalMode, Role};

pub(super) const CANNOT_TELL: &str = "the model cannot tell";
/// Opens the reason of a row whose intervals alone would have passed.
pub const PASS_WITHHELD: &str = "no loss was found, but";
const MAX_CHANGES_NAMED: usize = 6;

/// The verdict, the reason and the margin.
pub(super) fn decide(basis: &Basis<'_>, figures: &Figures) -> (Verdict, String, Option<f64>) {
    let all = figures.compared().map(|(all, _)| all.paired);
    let margin = all.map(|all| {
        margin(basis.manifest.settings.margin / 100.0, all.baseline, basis.log.trusted_judge(basis.measure))
    });
    let grounds = Grounds {
        touched: basis.matches.iter().any(|found| found.is_tested()),
        all,
        tested: figures.compared().and_then(|(_, tested)| tested).map(|tested| tested.paired),
        damage_control: damage_control(basis),
        margin: margin.unwrap_or_default(),
    };
    let finding = grounds.finding();
    match (finding.verdict() == Verdict::Preserved).then(|| bar_to_preserved(basis, grounds.margin)).flatten() {
        Some(bar) => (Verdict::Inconclusive, format!("{PASS_WITHHELD} {bar}"), margin),
        None if basis.measure == Measure::Agreement => {
            (finding.verdict().on_agreement(), reason(basis, finding, &grounds), margin)
        }
        None => (finding.verdict(), reason(basis, finding, &grounds), margin),
    }
}

/// The damage control on exactly the cases of this row's tested pairs.
fn damage_control(basis: &Basis<'_>) -> Option<Paired> {
    let control = basis.manifest.arms.iter().find(|arm| arm.role == Role::DamageControl)?;
    let tested: HashSet<usize> = basis
        .matches
        .iter()
        .filter(|found| found.is_tested() && found.marks().is_some())
        .map(|found| found.position)
        .collect();
    let control = pairs::matches(basis.log, &control.arm, basis.measure);
    // A control that crashed shows nothing about what the model notices.
    let shown = control.iter().filter(|found| tested.contains(&found.position) && !found.failed());
    pairs::accuracy(shown).map(|accuracy| accuracy.paired)
}

/// Why even a narrow interval would not show that answers are preserved.
fn bar_to_preserved(basis: &Basis<'_>, margin: f64) -> Option<String> {
    if basis.method < METHOD {
        return Some("an earlier version measured it, and did not look for all that can block a pass".to_owned());
    }
    let unshown =
        unshown_changes(basis).map(|changes| format!("the model was not shown all that the proxy changed: {changes}"));
    unshown.or_else(|| flaw_in_the_test(basis).map(str::to_owned)).or_else(|| doubtful_cases(basis, margin))
}

/// The first few, as a list in words.
pub(super) fn unshown_changes(basis: &Basis<'_>) -> Option<String> {
    let mut changes = basis.unshown_changes();
    let others = changes.split_off(changes.len().min(MAX_CHANGES_NAMED));
    changes.extend((!others.is_empty()).then(|| format!("and {} more", others.len())));
    (!changes.is_empty()).then(|| changes.join(", "))
}

/// A case without a sure grade on both arms may be a damaged one, so the pass must hold with all those against it.
fn doubtful_cases(basis: &Basis<'_>, margin: f64) -> Option<String> {
    let is_doubtful = |found: &Match<'_>| {
        (found.is_tested() || found.proxy.layer == Some(Layer::ContentAdded)) && found.is_in_doubt()
    };
    let doubtful = Some(basis.count(is_doubtful)).filter(|&count| count > 0)?;
    let counted = basis.matches.iter().filter(|found| found.is_tested() || is_doubtful(found));
    let worst =
        pairs::paired(counted.filter_map(|found| Some((&*found.proxy.cluster, found.least_favourable_marks()?))));
    let cause = |found: &Match<'_>| match found {
        _ if found.failed() => "failed",
        _ if found.baseline.outcome == Outcome::ContextOverflow => "too large for the model",
        _ if found.baseline.no_answer.is_some() => "no answer",
        _ if [found.baseline, found.proxy].iter().any(|result| result.outcome == Outcome::OutputCapped) => "cut off",
        _ => "the grader cannot tell",
    };
    let causes: BTreeSet<&str> = basis.matches.iter().filter(|found| is_doubtful(found)).map(cause).collect();
    worst.is_none_or(|worst| !worst.is_within(margin)).then(|| {
        let causes = Vec::from_iter(causes).join("; ");
        format!(
            "it cannot pass on the {} without a sure grade ({causes}), and the others are too few",
            quantity(doubtful, "changed case")
        )
    })
}

fn flaw_in_the_test(basis: &Basis<'_>) -> Option<&'static str> {
    let habits = || basis.results().map(|result| &result.habits);
    if basis.manifest.settings.retrieval == RetrievalMode::Needed {
        Some("retrieval `needed` knows when the answer is missing, so this is a best case")
    } else if habits().any(|habits| habits.called_again_unasked) {
        Some("the proxy calls the upstream more than once, so the answers need not come from what was counted")
    } else if basis.matches.iter().any(|found| found.is_tested() && found.has_model_error()) {
        Some("the model failed on some exercised cases, and those may be the damaged ones")
    } else if basis.matches.iter().any(|found| found.failed() && found.baseline.outcome == Outcome::ContextOverflow) {
        Some("it failed on cases that are too large for the model, and so in no pair")
    } else if basis.measure == Measure::Agreement
        && pairs::accuracy(basis.matches.iter().filter(|found| found.is_tested()))
            .is_some_and(|tested| tested.paired.arm < 0.5)
    {
        Some("most answers change even under a harmless change")
    } else if keyless_cases_differ(basis) {
        Some("the answers to the cases without a key differ from the baseline's")
    } else if basis.matches.len() < basis.suite.cases {
        Some("the run is unfinished, and its size was fixed in advance")
    } else {
        None
    }
}

/// A few cases without a key cannot prove a loss. If they show one, they must be enough to show that it is small.
fn keyless_cases_differ(basis: &Basis<'_>) -> bool {
    let keyless = pairs::matches(basis.log, &basis.arm.arm, Measure::Agreement);
    let tested = pairs::accuracy(keyless.iter().filter(|found| found.is_tested()));
    tested.is_some_and(|tested| {
        tested.paired.delta < 0.0 && !tested.paired.is_within(basis.manifest.settings.margin / 100.0)
    })
}

fn reason(basis: &Basis<'_>, finding: Finding, grounds: &Grounds) -> String {
    let margin = format!("{:.1}-point margin", 100.0 * grounds.margin);
    let (loss, low, high) = grounds.tested.map_or((0.0, 0.0, 0.0), |tested| {
        (-100.0 * tested.delta, -100.0 * tested.interval.high, -100.0 * tested.interval.low)
    });
    match finding {
        Finding::NotExercised => match unshown_changes(basis) {
            Some(changes) => format!(
                "no text was removed or rewritten, and the model was not shown what else the proxy changed: {changes}"
            ),
            None => "nothing that the model reads was removed or rewritten, so this row says nothing about fidelity"
                .to_owned(),
        },
        Finding::NoTestedPair => why_no_pair(basis).to_owned(),
        Finding::Degraded => {
            let failures = basis.count(|found| found.failed() && found.marks().is_some());
            let failures =
                if failures > 0 { format!("; {failures} failed cases count as wrong") } else { String::new() };
            match basis.measure {
                Measure::Accuracy => {
                    format!("accuracy fell by {loss:.1} points ({low:.1} to {high:.1}), against a {margin}{failures}")
                }
                Measure::Agreement => format!(
                    "agreement is {loss:.1} points ({low:.1} to {high:.1}) below that under a harmless change{failures}; other answers need not be worse ones"
                ),
            }
        }
        Finding::Preserved { real_loss } => {
            let loss_of = if basis.measure == Measure::Agreement {
                " of agreement beyond that under a harmless change"
            } else {
                ""
            };
            let mut reason = format!("any loss{loss_of} is within the {margin}, and the damage control was detected");
            if real_loss {
                reason += &format!("; there is a real loss of {loss:.1} points");
            }
            let left_out: Vec<bool> = basis
                .matches
                .iter()
                .filter(|found| found.marks().is_some())
                .filter_map(|found| found.proxy.records_left_out)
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
        _ if basis.measure == Measure::Agreement => {
            format!("{CANNOT_TELL}: on these cases even the damage control was not found to differ")
        }
        _ => format!("{CANNOT_TELL}: on these cases even the damage control was not found degraded"),
    }
}

fn why_no_pair(basis: &Basis<'_>) -> &'static str {
    let tested = || basis.matches.iter().filter(|found| found.is_tested());
    if basis.matches.iter().all(|found| found.failed()) {
        "every case failed on this arm"
    } else if basis.manifest.model.is_none() {
        "no model was asked"
    } else if basis.suite.name == CONTROL {
        "the control suite measures bytes alone, so no model was asked"
    } else if tested().all(|found| basis.log.cases[found.position].question.is_none()) {
        "the exercised cases have no answer key, so no model was asked"
    } else if tested().all(|found| found.baseline.outcome == Outcome::ContextOverflow) {
        "every exercised case overflowed the model's window on the baseline"
    } else if tested().all(|found| found.baseline.no_answer.is_some()) {
        "even without the proxy, every reply to an exercised case was cut off, empty or refused, which is no answer"
    } else if tested().any(|found| found.baseline.score.is_some() && found.proxy.score.is_some()) {
        "the grader cannot tell whether the answers to the exercised cases are right"
    } else {
        "no exercised case was answered on both arms"
    }
}

/// Up, to two significant digits.
fn rounded(count: u64) -> u64 {
    count.next_multiple_of(10_u64.pow(count.checked_ilog10().unwrap_or(0).saturating_sub(1)))
}
