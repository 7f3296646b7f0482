//! The first page of a study: which compressor is worth using for which traffic, and how sure that is.

use anyhow::Result;
use itertools::Itertools;
use pressgauge_support::{percent, quantity, signed_percent, whole_percent};

use super::bill_chart;
use super::cells::{self, CHANGE_OF_BILL, STEPS_INTACT};
use super::entrant::Entrant;
use super::measured::{BillOnLogs, BillRow, Judgement};
use super::study::{Logs, Study};
use crate::part::{Cell, Part, Table, Target};
use crate::wording::{from_to, list, range};

/// A peer must save this much more of the bill than ours does, to be said to beat it.
const LEAST_LEAD: f64 = 0.005;
const METHOD: &str = "The bills are replays of real agents' logs, priced from their own usage with a simulation of the provider's cache. \
    A level is worth trying if it saves 2% or more, keeps 95% of the steps intact, and changes nothing that a replay cannot judge. \
    Where the logs have several conversations, its whole interval must be a saving too. \
    Where they lack the system prompt and the tools, the 2% must hold even if those pass unchanged; \
    a log that gives no usage may lack up to 30,000 tokens of them. \
    A replay takes the agent to act the same, so only the answers and the live tasks show whether a model copes.";

pub(super) fn parts(study: &Study, entrants: &[Entrant<'_>]) -> Result<Vec<Part<'static>>> {
    let mut parts = vec![Part::Title(study.title.clone()), Part::Finding(finding(study, entrants))];
    parts.push(Part::Paragraph(format!("{} {}", caution(entrants), study.disclosure).trim().to_owned()));
    parts.extend(bill_chart::draw(study, entrants)?.map(Part::Chart));
    let caution_of = |entrant: &Entrant<'_>| Some(format!("{}: {}", entrant.name(), entrant.plan.caution.as_ref()?));
    let cautions = entrants.iter().filter_map(caution_of).collect_vec();
    parts.push(Part::MainTable(table_of_compressors(entrants)));
    parts.extend((!cautions.is_empty()).then_some(Part::List(cautions)));
    parts.push(Part::Paragraph(METHOD.to_owned()));
    parts.extend([
        Part::Heading("Which one for which traffic".to_owned()),
        Part::MainTable(table_of_logs(study, entrants)),
    ]);
    if let Some(ours) = entrants.iter().find(|entrant| entrant.plan.is_ours) {
        parts.extend([Part::Heading("Where ours loses".to_owned()), Part::List(losses(ours, entrants))]);
    }
    if !study.limits.is_empty() {
        parts.extend([Part::Heading("What this does not show".to_owned()), Part::List(study.limits.clone())]);
    }
    parts.extend(how_to_rerun(study, "NAME"));
    Ok(parts)
}

pub(super) fn how_to_rerun(study: &Study, proxy: &str) -> [Part<'static>; 3] {
    [
        Part::Heading("Rerun or correct a row".to_owned()),
        Part::Command(format!("{} {proxy}", study.command_to_rerun)),
        Part::Paragraph(study.how_to_correct.clone()),
    ]
}

fn finding(study: &Study, entrants: &[Entrant<'_>]) -> String {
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
        let harmed = entrant.suites_harmed_by(&bills.iter().map(|bill| &bill.row.arm).collect_vec());
        let harm = Some(list(&harmed)).filter(|suites| !suites.is_empty());
        let harm = harm.map(|suites| format!(", but cost a model answers on {suites}")).unwrap_or_default();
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

/// Says what a model has shown about the levels that the finding names, where that is no harm, and which compressors raise the bill.
fn caution(entrants: &[Entrant<'_>]) -> String {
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
    entrants.iter().flat_map(about_answers).chain(entrants.iter().filter_map(about_rises)).join(" ")
}

fn table_of_compressors(entrants: &[Entrant<'_>]) -> Table {
    let line = |entrant: &Entrant<'_>| {
        let arm = entrant.plan.featured_arm();
        let name = Cell::from(entrant.name()).leading_to(Target::File(entrant.page())).with_note(arm.to_string());
        let Some(mean) = entrant.mean_change() else {
            return vec![
                name,
                Cell::from("not measured").with_note(entrant.plan.cannot_run.clone().unwrap_or_default()),
            ];
        };
        let changes = range(entrant.featured_bills().map(|bill| bill.row.change), signed_percent);
        let claim = entrant.plan.claims.first().map_or("none".into(), |claim| {
            Cell::from(&claim.says).with_note(format!("measured: {}", cells::measured_against(claim, entrant)))
        });
        let worth_trying = entrant.bills_worth_trying().into_iter().map(|bill| match bill.row.arm == arm {
            true => bill.logs.clone(),
            false if entrant.suites_harmed_by(&[&bill.row.arm]).is_empty() => {
                format!("{} at {}", bill.logs, bill.row.arm.level)
            }
            false => format!("{} at {}, which cost a model answers", bill.logs, bill.row.arm.level),
        });
        let worth_trying = worth_trying.collect_vec();
        vec![
            name,
            cells::change(mean, entrant.featured_bills().any(|bill| bill.row.is_worth_trying()))
                .with_note(changes.unwrap_or_default()),
            cells::steps_intact(entrant.featured_bills().filter_map(|bill| bill.row.steps_intact).reduce(f64::min)),
            cells::verdict(entrant.worst_row(&arm, |row| row.live.is_none())),
            cells::verdict(entrant.worst_row(&arm, |row| row.live.is_some())),
            failed_probes(entrant),
            claim,
            match worth_trying.len() {
                0 => "none".into(),
                count => Cell::from(quantity(count, "set")).with_note(worth_trying.join(", ")),
            },
        ]
    };
    let columns = [
        ("compressor", "and the level that its row is about"),
        ("change in the bill", "the mean over the sets of logs, and its range"),
        ("steps intact", "recorded actions that could still read what they used, in the worst set"),
        ("answers", "its worst verdict on fixed questions, with the accuracy without it and with it"),
        ("live tasks", "whether an agent still solves them, without it and with it"),
        ("probes failed", "of pressgauge's own tests with awkward input"),
        ("claim", "what its makers say, and what the wire shows over its levels"),
        ("worth trying on", "the logs where some level passes the test below"),
    ];
    Table::explained(columns, entrants.iter().map(line))
}

fn failed_probes(entrant: &Entrant<'_>) -> Cell {
    let probes = entrant.measured.iter().flat_map(|measured| &measured.probes);
    let tried =
        probes.filter(|probe| probe.arm == entrant.plan.featured_arm() && probe.status != "skipped").collect_vec();
    let failed = tried.iter().filter(|probe| probe.status == "failed").map(|probe| &probe.name).collect_vec();
    match tried.len() {
        0 => "not tested".into(),
        count => Cell::from(format!("{} of {count}", failed.len())).with_note(failed.iter().join(", ")),
    }
}

fn table_of_logs(study: &Study, entrants: &[Entrant<'_>]) -> Table {
    let line = |logs: &Logs| {
        let bills = || entrants.iter().flat_map(|entrant| entrant.bills().map(move |bill| (entrant, bill)));
        let bills = || bills().filter(|(_, bill)| bill.logs == logs.name);
        let best = |may_be_ours: bool| {
            let worth_trying =
                bills().filter(|(entrant, bill)| bill.row.is_worth_trying() && (may_be_ours || !entrant.plan.is_ours));
            worth_trying.min_by(|(_, one), (_, other)| one.row.change.total_cmp(&other.row.change))
        };
        let choice = |(entrant, bill): (&Entrant<'_>, &BillOnLogs)| {
            Cell::from(entrant.name()).leading_to(Target::File(entrant.page())).with_note(bill.row.arm.to_string())
        };
        let mut line = vec![Cell::from(&logs.name).with_note(&logs.about)];
        line.push(bills().next().map_or("-".to_owned(), |(_, bill)| signed_percent(bill.ceiling)).into());
        let Some((entrant, bill)) = best(true) else {
            return [line, vec![no_sure_choice(bills().map(|(_, bill)| &bill.row))]].concat();
        };
        line.extend([
            choice((entrant, bill)),
            cells::change_with_interval(&bill.row),
            cells::steps_intact(bill.row.steps_intact),
        ]);
        line.push(cells::verdict(entrant.worst_row(&bill.row.arm, |_| true)));
        line.push(best(false).map_or("none".into(), |(entrant, bill)| {
            choice((entrant, bill)).with_note(format!("{} with {}", signed_percent(bill.row.change), bill.row.arm))
        }));
        line
    };
    let columns = [
        ("logs", "the traffic"),
        ("ceiling", "the change if every observation were empty"),
        ("best choice", "the cheapest level that is worth trying"),
        CHANGE_OF_BILL,
        STEPS_INTACT,
        ("answers", "that level's worst verdict on any suite"),
        ("best peer", "the best choice that is not ours"),
    ];
    Table::explained(columns, study.logs.iter().map(line))
}

/// Names the cheapest level of which a replay cannot tell whether it is worth trying, if there is one.
fn no_sure_choice<'a>(bills: impl Iterator<Item = &'a BillRow>) -> Cell {
    let unclear = bills.filter_map(|bill| match &bill.judgement {
        Some(Judgement::CannotTell(reason)) => Some((bill, reason)),
        _ => None,
    });
    match unclear.min_by(|(one, _), (other, _)| one.change.total_cmp(&other.change)) {
        Some((bill, reason)) => Cell::from("none for certain").with_note(format!("{} {reason}", bill.arm)),
        None => "no compressor".into(),
    }
}

/// Lists the logs on which a peer is cheaper, and the suites on which a level of ours loses answers.
fn losses(ours: &Entrant<'_>, entrants: &[Entrant<'_>]) -> Vec<String> {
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
    let losses = ours.featured_bills().filter_map(on_logs).chain(on_suites).collect_vec();
    let is_all_measured =
        entrants.iter().all(|entrant| entrant.measured.is_some() || entrant.plan.cannot_run.is_some());
    let remark = match (is_all_measured && ours.measured.is_some(), losses.is_empty()) {
        (false, _) => Some("Not every compressor has been measured, so this list may lack a loss."),
        (true, true) => Some("No peer is cheaper on these logs, and no run has found it degraded."),
        (true, false) => None,
    };
    losses.into_iter().chain(remark.map(str::to_owned)).collect()
}
