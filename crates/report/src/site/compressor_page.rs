//! The page of one compressor of a study.

use itertools::Itertools;
use pressgauge_support::{quantity, signed_percent, size, with_commas};

use super::cells::{self, CHANGE_OF_BILL, STEPS_INTACT, table_of_rows};
use super::entrant::{Entrant, RowOfRun};
use super::measured::{BillOnLogs, Judgement, Measured, Speed};
use super::study::{Claim, Study};
use super::study_page::how_to_rerun;
use super::study_sentences::live_pass;
use crate::part::{Cell, Part, Table, Target, Tone};
use crate::wording::{list, or_dash, range};
use crate::{checks, tables};

/// The path from a compressor's page to the top of the site.
pub(super) const TO_TOP: &str = "../";

pub(super) fn parts(study: &Study, entrant: &Entrant<'_>) -> Vec<Part<'static>> {
    let (plan, measured) = (entrant.plan, entrant.measured.as_ref());
    let version = measured.and_then(|measured| measured.version.as_ref());
    let version = version.map(|version| format!(" The version measured is {version}.")).unwrap_or_default();
    let mut parts = vec![Part::Title(entrant.name()), Part::Finding(finding(entrant))];
    parts.push(Part::Paragraph(format!("{}{version} {}", plan.about, study.disclosure)));
    let remarks = [plan.caution.clone(), measured.and_then(|measured| measured.caveat.clone())];
    parts.push(Part::List(remarks.into_iter().flatten().chain(plan.notes.clone()).collect()));
    let mut add_section = |heading: &str, content: Vec<Part<'static>>| {
        parts.extend((!content.is_empty()).then(|| Part::Heading(heading.to_owned())).into_iter().chain(content));
    };
    add_section("What it claims, and what the wire shows", claims(entrant));
    add_section("The bill", Vec::from_iter(measured.map(|measured| Part::MainTable(bills(measured)))));
    add_section("Accuracy against compression", answers(entrant));
    add_section("Tokens on each suite", ledger(entrant));
    add_section("Probes", measured.map(|measured| checks::probe_parts(&measured.probes)).unwrap_or_default());
    add_section("Added latency", Vec::from_iter(measured.map(|measured| Part::Table(speeds(&measured.speeds)))));
    parts.extend(how_to_rerun(study, &plan.proxy));
    parts.extend(
        plan.home.clone().map(|home| Part::Link(format!("{} at its makers' site", plan.name), Target::Web(home))),
    );
    parts
}

fn finding(entrant: &Entrant<'_>) -> String {
    let arm = entrant.plan.featured_arm();
    let Some(changes) = range(entrant.featured_bills().map(|bill| bill.row.change), signed_percent) else {
        let cause = entrant.plan.cannot_run.as_ref().map(|cause| format!(" {cause}")).unwrap_or_default();
        return format!("{} has not been measured.{cause}", entrant.plan.name);
    };
    let worth_trying = entrant.bills_worth_trying().into_iter().map(|bill| bill.logs.clone()).collect_vec();
    let advice = match worth_trying.is_empty() {
        true => "no level is worth trying on these logs".to_owned(),
        false => format!("some level is worth trying on {}", list(&worth_trying)),
    };
    let named = [&arm].into_iter().chain(entrant.bills_worth_trying().into_iter().map(|bill| &bill.row.arm)).unique();
    let harm_of = |arm| {
        let harms = entrant.harms_of(&[arm]);
        (!harms.is_empty()).then(|| format!(" {arm} {}.", harms.join(", and ")))
    };
    let harm = String::from_iter(named.filter_map(harm_of));
    let pass = live_pass(entrant).map(|pass| format!(" {pass}")).unwrap_or_default();
    format!("{arm} changes real agents' bills by {changes}, and {advice}.{harm}{pass}")
}

fn claims(entrant: &Entrant<'_>) -> Vec<Part<'static>> {
    let line = |claim: &Claim| {
        vec![Cell::from(&claim.says).with_note(&claim.source), cells::measured_against(claim, entrant).into()]
    };
    let columns = [
        ("claim", "in our words, with its source"),
        ("wire shows", "the range over the levels that we measured, on our traffic and not on its makers'"),
    ];
    let table = match entrant.plan.claims.as_slice() {
        [] => Part::Paragraph("Its makers state no figure.".to_owned()),
        claims => Part::MainTable(Table::explained(columns, claims.iter().map(line))),
    };
    vec![table, Part::List(checks::claims_beside_the_wire(entrant.rows.iter().map(|found| found.row)))]
}

fn bills(measured: &Measured) -> Table {
    let line = |bill @ BillOnLogs { logs, row, .. }: &BillOnLogs| {
        let (advice, reason) = match &row.judgement {
            Some(Judgement::WorthTrying) => (Cell::from("worth trying").toned(Some(Tone::Good)), None),
            Some(Judgement::NotWorthIt(reason)) => ("not worth it".into(), Some(reason)),
            Some(Judgement::CannotTell(reason)) => ("unclear".into(), Some(reason)),
            None => ("-".into(), None),
        };
        let further =
            row.objections.iter().filter(|objection| reason.is_none_or(|reason| !reason.contains(*objection)));
        vec![
            Cell::from(logs).with_note(bill.doubts().join("; ")),
            (&row.arm.level).into(),
            signed_percent(row.text_tokens_change).into(),
            cells::change_with_interval(row),
            cells::steps_intact(row.steps_intact)
                .with_note(format!("of the {} that used a result", quantity(with_commas(row.steps_judged), "step"))),
            advice.with_note(reason.into_iter().chain(further).map(|reason| format!("It {reason}.")).join(" ")),
        ]
    };
    let columns = [
        ("logs", "the traffic"),
        ("level", "its setting"),
        ("change in tokens", "of the text that the logs hold"),
        CHANGE_OF_BILL,
        STEPS_INTACT,
        ("advice", "whether a live trial is worth its cost"),
    ];
    Table::explained(columns, measured.bills.iter().map(line))
}

fn answers(entrant: &Entrant<'_>) -> Vec<Part<'static>> {
    let (tested, others): (Vec<RowOfRun<'_>>, Vec<RowOfRun<'_>>) =
        entrant.rows.iter().partition(|found| found.was_tested());
    let models = tested.iter().filter_map(|found| found.run.model()).unique().map(str::to_owned).collect_vec();
    let live = tested.iter().copied().filter(|found| found.row.live.is_some()).collect_vec();
    let mut parts = vec![Part::Paragraph(match models.is_empty() {
        true => "No model has answered a case that it changed.".to_owned(),
        false => format!("{} answered. Each row leads to its run, which has the curve and the cases.", list(&models)),
    })];
    let tables = [(&tested, tables::ACROSS_SUITES), (&live, tables::COST_OF_TASKS)];
    parts.extend(
        tables.into_iter().filter_map(|(rows, layout)| table_of_rows(rows, layout, TO_TOP)).map(Part::MainTable),
    );
    let failures = entrant.rows.iter().filter(|found| found.row.failures > 0).map(|found| {
        let (row, cases) = (found.row, quantity(found.row.cases_played(), "case"));
        Part::Paragraph(format!(
            "{} failed {} of {cases} of {} in {}.",
            row.arm,
            row.failures,
            found.suite(),
            found.run.name
        ))
    });
    parts.extend(failures);
    let is_untouched = |suite: &String| {
        entrant.rows.iter().all(|found| found.row.suite != *suite || found.row.exercised + found.row.failures == 0)
    };
    let untouched = others.iter().map(|found| found.row.suite.clone()).unique().filter(is_untouched).collect_vec();
    parts.extend(
        (!untouched.is_empty()).then(|| Part::Paragraph(format!("It compressed nothing on {}.", list(&untouched)))),
    );
    parts
}

fn ledger(entrant: &Entrant<'_>) -> Vec<Part<'static>> {
    let rows = entrant.rows.iter().copied().filter(|found| found.row.exercised > 0).collect_vec();
    Vec::from_iter(table_of_rows(&rows, tables::LEDGER_ACROSS_SUITES, TO_TOP).map(Part::Table))
}

fn speeds(speeds: &[Speed]) -> Table {
    let line = |speed: &Speed| {
        let added =
            or_dash(speed.added_ms, |ms| if ms < 10.0 { format!("{ms:.1}") } else { with_commas(ms.round() as i64) });
        vec![speed.arm.level.clone(), with_commas(speed.tokens), added, or_dash(speed.peak_memory_bytes, size)]
    };
    let columns = [
        ("level", "its setting"),
        ("tokens", "of a JSON result that it has not seen"),
        ("milliseconds", "the median time added to a request"),
        ("memory", "at its peak"),
    ];
    Table::explained(columns, speeds.iter().map(line))
}
