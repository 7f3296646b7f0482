//! The sentences of a study's first page: what it found, what speaks against that, and where ours loses.

use itertools::Itertools;
use pressgauge_support::{percent, quantity, whole_percent};

use super::cells;
use super::entrant::{Entrant, RowOfRun};
use super::measured::{BillOnLogs, Judgement};
use super::study::Study;
use crate::wording::{from_to, list, range};

/// A peer must save this much more of the bill than ours does, to be said to beat it.
const LEAST_LEAD: f64 = 0.005;

pub(super) fn finding(study: &Study, entrants: &[Entrant<'_>]) -> String {
    let measured = entrants.iter().filter(|entrant| entrant.mean_change().is_some()).count();
    if measured == 0 {
        return "No compressor has been measured yet.".to_owned();
    }
    let clause = |entrant: &Entrant<'_>| {
        let bills = entrant.bills_worth_trying();
        // One conversation may be far from typical, so its figure is kept out of the range of the others.
        let (of_several, of_one): (Vec<&BillOnLogs>, _) =
            bills.iter().partition(|bill| bill.row.change_interval.is_some());
        let saving_on = |bills: &[&BillOnLogs]| {
            let place = match bills {
                [only] => only.place(),
                _ => format!("{} of {} sets of logs", bills.len(), study.logs.len()),
            };
            Some(format!("{} on {place}", range(bills.iter().map(|bill| -bill.row.change), whole_percent)?))
        };
        let savings = [of_several.as_slice()].into_iter().chain(of_one.chunks(1)).filter_map(saving_on).collect_vec();
        let harms = entrant.harms_of(&bills.iter().map(|bill| &bill.row.arm).collect_vec());
        let harm = if harms.is_empty() { String::new() } else { format!(", but {}", harms.join(", and ")) };
        (!savings.is_empty()).then(|| format!("{} saves {}{harm}", entrant.name(), list(&savings)))
    };
    let (all, clauses) = (quantity(measured, "compressor"), entrants.iter().filter_map(clause).collect_vec());
    let what = "a real agent's bill enough to be worth trying";
    match clauses.len() {
        0 => format!("Of {all}, none lowers {what}."),
        1 => format!("Of {all}, one lowers {what}: {}.", clauses[0]),
        count => format!("Of {all}, {count} lower {what}: {}.", clauses.join("; ")),
    }
}

/// Says what a model has shown about the levels that the finding names, where that is no harm. It goes on to the compressors
/// that passed on live tasks, since the finding rests on the bills alone, and to those that raise the bill.
pub(super) fn caution(entrants: &[Entrant<'_>]) -> String {
    let about_answers = |entrant: &Entrant<'_>| {
        let arms = entrant.bills_worth_trying().into_iter().map(|bill| &bill.row.arm).unique();
        let about_arm = |arm| match entrant.worst_row(arm, |_| true) {
            _ if !entrant.suites_harmed_by(&[arm]).is_empty() => None,
            None => Some(format!("No model has tested {arm}.")),
            _ if entrant.has_passed_everywhere(arm) => {
                Some(format!("{arm} kept the answers wherever a model tested it."))
            }
            _ => Some(format!("Whether {arm} keeps a model's answers is undecided.")),
        };
        arms.filter_map(about_arm).collect_vec()
    };
    let about_rises = |entrant: &Entrant<'_>| {
        let dearer = entrant.featured_bills().filter(|bill| bill.row.change >= Judgement::MIN_SAVING);
        let rises = dearer.map(|bill| format!("{} on {}", whole_percent(bill.row.change), bill.logs)).collect_vec();
        (!rises.is_empty()).then(|| format!("{} raises the bill by {}.", entrant.name(), list(&rises)))
    };
    let about_live_costs = |entrant: &Entrant<'_>| {
        let arms = entrant.bills_worth_trying().into_iter().map(|bill| &bill.row.arm).collect_vec();
        entrant.rows.iter().filter(|found| arms.contains(&&found.row.arm)).filter_map(rise_of_live_cost).collect_vec()
    };
    let about_choices =
        entrants.iter().flat_map(|entrant| [about_answers(entrant), about_live_costs(entrant)].concat());
    let live_passes = entrants.iter().filter_map(live_pass);
    about_choices.chain(live_passes).chain(entrants.iter().filter_map(about_rises)).join(" ")
}

pub(super) fn live_pass(entrant: &Entrant<'_>) -> Option<String> {
    let row = entrant.live_pass()?.row;
    let fall = whole_percent(1.0 - row.live.as_ref()?.cost_per_solved.ratio?.estimate);
    Some(format!(
        "Live, {} kept the share of {} solved and lowered the cost of a solved task by {fall}.",
        entrant.name(),
        row.suite
    ))
}

/// A replay takes the agent to act the same, so a live run that cost more speaks against the replay's saving.
fn rise_of_live_cost(found: &RowOfRun<'_>) -> Option<String> {
    let cost = found.row.cost.filter(|cost| found.row.live.is_some() && cost.is_surely_higher())?;
    let rise = whole_percent(cost.ratio?.estimate - 1.0);
    Some(format!("Live, {} raised the cost of {} by {rise}.", found.row.arm, found.suite()))
}

/// Lists the logs on which a peer is cheaper, the peers that pass on live tasks where ours does not, and the suites on
/// which a level of ours loses answers.
pub(super) fn losses(ours: &Entrant<'_>, entrants: &[Entrant<'_>]) -> Vec<String> {
    let intact = |bill: &BillOnLogs| cells::steps_intact(bill.row.steps_intact).text;
    let on_logs = |own: &BillOnLogs| {
        let peers = entrants.iter().filter(|entrant| !entrant.plan.is_ours).flat_map(Entrant::bills);
        let cheaper = peers.filter(|bill| bill.logs == own.logs && bill.row.change <= own.row.change - LEAST_LEAD);
        let describe = |bill: &BillOnLogs| {
            format!("{} saves {} with {} of the steps intact", bill.row.arm, percent(-bill.row.change), intact(bill))
        };
        let cheaper = cheaper.map(describe).collect_vec();
        (!cheaper.is_empty()).then(|| format!("On {}, {}, where {}.", own.logs, list(&cheaper), describe(own)))
    };
    let on_suites = ours.rows.iter().filter(|found| found.row.verdict.is_harm()).filter_map(|found| {
        let (row, pairs) = (found.row, found.row.figures.deciding_pairs()?);
        let (saving, right) =
            (whole_percent(pairs.compression_net), from_to([pairs.paired.baseline, pairs.paired.arm]));
        Some(format!("On {}, {} saves {saving} of the tokens and takes the model from {right}.", row.suite, row.arm))
    });
    let dropped = ours.answers_dropped_by(&ours.rows.iter().map(|found| &found.row.arm).collect_vec());
    let dropped = dropped.iter().map(|dropped| format!("{} dropped {dropped}.", dropped.found.row.arm));
    let on_live_tasks = entrants
        .iter()
        .filter(|_| ours.live_pass().is_none())
        .filter_map(|peer| Some(format!("{} Ours was not shown to do both.", live_pass(peer)?)));
    let losses =
        ours.featured_bills().filter_map(on_logs).chain(on_live_tasks).chain(on_suites).chain(dropped).collect_vec();
    let is_all_measured =
        entrants.iter().all(|entrant| entrant.measured.is_some() || entrant.plan.cannot_run.is_some());
    let remark = match (is_all_measured && ours.measured.is_some(), losses.is_empty()) {
        (false, _) => Some("Not every compressor has been measured, so this list may lack a loss."),
        (true, true) => Some("No peer is cheaper on these logs, and no run has found it degraded."),
        (true, false) => None,
    };
    losses.into_iter().chain(remark.map(str::to_owned)).collect()
}
