//! Puts into words why a row has its verdict, and what it would take to decide one that is open.

use pressgauge_record::CONTROL;
use pressgauge_stats::{Finding, Look, Paired, VerdictInputs};

use super::doubtful_cases::DoubtfulCases;
use super::inputs::RowInputs;
use super::pairs::Measure;
use super::verdict::unshown_changes;
use crate::EvidenceFate;

pub(super) const MODEL_CANNOT_TELL: &str = "the model cannot tell";

pub(super) fn reason(inputs: &RowInputs<'_>, finding: Finding, counted: &VerdictInputs) -> String {
    let margin = format!("{:.1}-point margin", 100.0 * counted.margin);
    let deciding = if finding == Finding::Degraded { counted.showing_loss() } else { counted.tested };
    let (loss, low, high) = deciding.map_or((0.0, 0.0, 0.0), |paired| {
        (-100.0 * paired.delta, -100.0 * paired.interval.high, -100.0 * paired.interval.low)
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
            let cause = match failures {
                0 if counted.exercised => String::new(),
                0 => "; it compressed nothing, but changed requests or replies in other ways".to_owned(),
                _ => format!("; {failures} failed cases count as wrong"),
            };
            let remarks = match inputs.sample.look {
                Look::Early => format!("{cause}; the row stopped there, which tends to overstate a loss"),
                _ => cause,
            };
            match inputs.measure {
                Measure::Accuracy => {
                    let measure = if inputs.suite.is_live { "the share solved" } else { "accuracy" };
                    format!("{measure} fell by {loss:.1} points ({low:.1} to {high:.1}), against a {margin}{remarks}")
                }
                Measure::Agreement => format!(
                    "agreement is {loss:.1} points ({low:.1} to {high:.1}) below that under a harmless change{remarks}; other answers need not be worse ones"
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
            let has_lost_evidence = inputs.kinds().any(|kind| kind.proxy.fate == Some(EvidenceFate::Lost));
            if !left_out.is_empty() && !left_out.contains(&true) && !has_lost_evidence {
                reason += "; no record was ever left out, so only re-encoding was tested";
            }
            reason
        }
        Finding::TooFewPairs { more_needed: Some(more) } => what_would_decide(inputs, counted, more, &margin),
        Finding::TooFewPairs { more_needed: None } => {
            format!("the loss is too close to the {margin} for more pairs to decide")
        }
        Finding::ModelCannotTell => {
            let outcome = if inputs.measure == Measure::Agreement { "to differ" } else { "degraded" };
            let losing_control = counted.damage_control.filter(|control| control.delta < -counted.margin);
            let more = losing_control.and_then(|control| control.more_pairs_needed(counted.margin));
            let remedy = (more.filter(|&more| more <= pairs_left(inputs)))
                .map(|more| format!("; about {} more pairs would show that, if they fall like these", rounded(more)));
            format!(
                "{MODEL_CANNOT_TELL}: on these cases even the damage control was not found {outcome}{}",
                remedy.unwrap_or_default()
            )
        }
    }
}

/// `more_as_graded` is the number of further pairs that the intervals alone would need.
fn what_would_decide(inputs: &RowInputs<'_>, counted: &VerdictInputs, more_as_graded: u64, margin: &str) -> String {
    let is_heading_for_a_pass = |paired: &Paired| paired.delta > -counted.margin;
    let (mut deciding, mut more) = (counted.tested, more_as_graded);
    // A pass must also hold with every doubt against the proxy, which takes more pairs, or may be out of reach.
    if let Some(doubtful) =
        DoubtfulCases::of(inputs).filter(|_| counted.tested.as_ref().is_some_and(is_heading_for_a_pass))
    {
        deciding = doubtful.least_favourable.filter(is_heading_for_a_pass);
        match deciding.and_then(|paired| paired.more_pairs_needed(counted.margin)) {
            Some(more_despite_doubts) => more = more.max(more_despite_doubts),
            None => return format!("no number of pairs like these would pass it, because of the {doubtful}"),
        }
    }
    // The last look is less strict than the early ones, so the rest of the suite may be enough.
    let left = pairs_left(inputs);
    let at_last_look = deciding.and_then(|paired| paired.at(Look::Last).more_pairs_needed(counted.margin));
    if at_last_look.is_some_and(|needed| needed <= left) {
        more = more.min(left);
    }
    let shortfall = if 0 < left && left < more { format!("; the suite has {left} left") } else { String::new() };
    format!("about {} more pairs are needed to decide a {margin}, if they fall like these{shortfall}", rounded(more))
}

fn pairs_left(inputs: &RowInputs<'_>) -> u64 {
    inputs.count(|kind| kind.is_unasked() && kind.is_tested())
}

fn why_no_pair(inputs: &RowInputs<'_>) -> &'static str {
    let tested = || inputs.kinds().filter(|kind| kind.is_tested() && !kind.is_unasked());
    if inputs.kinds().all(|kind| kind.failed()) {
        "every case failed on this arm"
    } else if inputs.manifest.model.is_none() && inputs.suite.is_live {
        "a script played the model's part, which says nothing about accuracy"
    } else if inputs.manifest.model.is_none() {
        "no model was asked"
    } else if inputs.suite.name == CONTROL {
        "the control suite measures bytes alone, so no model was asked"
    } else if tested().next().is_none() {
        "the run ended before an exercised case was put to the model"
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
