//! The first page of a study: which compressor is worth using for which traffic, and how sure that is.

use anyhow::Result;
use itertools::Itertools;
use pressgauge_record::Arm;
use pressgauge_support::{quantity, signed_percent};

use super::bill_chart;
use super::cells::{self, CHANGE_OF_BILL, STEPS_INTACT};
use super::entrant::Entrant;
use super::measured::{BillOnLogs, BillRow, Judgement};
use super::study::{Logs, Study};
use super::study_sentences::{caution, finding, losses};
use crate::part::{Cell, Part, Table, Target};
use crate::wording::range;

const METHOD: &str = "The bills are replays of real agents' logs, priced with a simulation of the provider's cache, from their own usage where they record it. \
    A level is worth trying if it saves 2% or more, keeps 95% of the steps intact, and changes nothing that a replay cannot judge. \
    It must fail no step, and still save money if each step that it breaks costs one more call. \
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
        let changes = changes.filter(|_| entrant.featured_bills().count() > 1);
        let claim = entrant.plan.claims.first().map_or("none".into(), |claim| {
            // The other cells are about one level, so a range over more levels must say so.
            let is_over_levels = claim.level.is_none() && entrant.plan.levels.len() > 1;
            let label = if is_over_levels { "measured over its levels" } else { "measured" };
            Cell::from(&claim.says).with_note(format!("{label}: {}", cells::measured_against(claim, entrant)))
        });
        let worth_trying = entrant.bills_worth_trying().into_iter().map(|bill| match bill.row.arm == arm {
            true => bill.logs.clone(),
            false => format!("{} at {}", bill.logs, level_with_its_faults(entrant, &bill.row.arm)),
        });
        let worth_trying = worth_trying.collect_vec();
        vec![
            name,
            cells::change(mean, entrant.featured_bills().any(|bill| bill.row.is_worth_trying()))
                .with_note(changes.unwrap_or_default()),
            cells::steps_intact(entrant.featured_bills().filter_map(|bill| bill.row.steps_intact).reduce(f64::min)),
            cells::answers(entrant, &arm, |row| row.live.is_none()),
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
        (
            "answers",
            "its worst verdict on fixed questions, with the accuracy without it and with it, and the most that it dropped beyond any fetch",
        ),
        ("live tasks", "whether an agent still solves them, without it and with it"),
        ("probes failed", "of pressgauge's own tests with awkward input"),
        ("claim", "what its makers say, and what the wire shows"),
        ("worth trying on", "the logs where some level passes the test below"),
    ];
    Table::explained(columns, entrants.iter().map(line))
}

/// The other cells of a compressor's row are about its first level, so another level brings its own faults along.
fn level_with_its_faults(entrant: &Entrant<'_>, arm: &Arm) -> String {
    let failed = entrant.probes_of(arm).iter().filter(|probe| probe.status == "failed").count();
    let probes = (failed > 0).then(|| format!("failed {}", quantity(failed, "probe")));
    match entrant.harms_of(&[arm]).into_iter().chain(probes).join(", and ") {
        faults if faults.is_empty() => arm.level.clone(),
        faults => format!("{}, which {faults}", arm.level),
    }
}

fn failed_probes(entrant: &Entrant<'_>) -> Cell {
    let tried = entrant.probes_of(&entrant.plan.featured_arm());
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
        let Some((_, any_bill)) = bills().next() else {
            return vec![Cell::from(&logs.name).with_note(&logs.about), "-".into(), "not measured".into()];
        };
        let about = [logs.about.clone()].into_iter().chain(any_bill.doubts()).join("; ");
        let mut line = vec![Cell::from(&logs.name).with_note(about), signed_percent(any_bill.ceiling).into()];
        let Some((entrant, bill)) = best(true) else {
            return [line, vec![no_sure_choice(bills().map(|(_, bill)| &bill.row))]].concat();
        };
        line.extend([
            choice((entrant, bill)),
            cells::change_with_interval(&bill.row),
            cells::steps_intact(bill.row.steps_intact),
        ]);
        line.push(cells::answers(entrant, &bill.row.arm, |_| true));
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
