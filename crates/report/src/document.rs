//! What a report says, in no particular format.

use pressgauge_analysis::{Analysis, FactCounts, Row, Sides, Warning, WarningKind, without_control_suite};
use pressgauge_record::Role;
use pressgauge_stats::Verdict;

use crate::checks::{self, noise};
use crate::conclusion::{conclusion, finding, main_rows};
use crate::curve::Curve;
use crate::part::{Part, RowOfLine};
use crate::probes::ProbeResult;
use crate::recommendation::recommendations;
use crate::tables::{self, Layout};
use crate::wording::list;
use crate::{render, set_up};
use itertools::Itertools;
use pressgauge_support::{grouped, percent, whole_percent, with_commas};

pub(crate) const VERDICTS_KEY: &str = "A saving is the share of input tokens removed. (all) is over all cases, and (pairs) is over the \
    tested pairs, or over all pairs if none is tested. Accuracy goes from without the proxy to with it, and its change is in points.";
const TASKS_KEY: &str = "On live tasks, (requests) is the saving on what the agent sent through the proxy. (episodes) sets whole \
    episodes against the baseline's, so further steps can make it negative. A cost is with prompt caching, and its change is in percent.";
const AGREEMENT_KEY: &str = "With no answer key, agreement is the share of answers that are the baseline's. (harmless) is that \
    share after re-indenting alone.";
const LEDGER_KEY: &str = "claimed, measured, net: tokens saved by the proxy's counter, on the wire before any retrieval, and over all exchanges. \
    bill: with prompt caching. seen/fetch/lost: answers visible, retrievable and lost.";
const OVERHEAD_KEY: &str = "Latency is added to a 10,000-token tool result that the proxy has not seen. Prefix, tokens and bill \
    are over a six-turn conversation.";

/// Writes the summary for a terminal, which has the verdicts, and the costs of the proxies under test.
pub fn brief(analysis: &Analysis) -> String {
    let is_under_test = |row: &Row| row.role == Role::UnderTest;
    let (mut parts, mut has_ledger) = (vec![Part::Finding(finding(analysis))], false);
    for rows in by_suite(&analysis.rows) {
        let ledger = table_of(&rows, tables::LEDGER, |row| is_under_test(row) && is_active(row));
        has_ledger |= ledger.is_some();
        parts.push(Part::Heading(heading(&rows)));
        parts.extend(verdicts(analysis, &rows).into_iter().chain(ledger));
        parts.push(Part::List(notes(&rows, |row| is_under_test(row) && row.verdict != Verdict::NotExercised)));
    }
    let overhead = overhead(analysis, is_under_test);
    let keys = [
        tasks_key(analysis),
        agreement_key(analysis),
        has_ledger.then_some(LEDGER_KEY),
        overhead.first().and(Some(OVERHEAD_KEY)),
    ];
    parts.extend(overhead);
    parts.push(Part::Paragraph([VERDICTS_KEY].into_iter().chain(keys.into_iter().flatten()).join(" ")));
    parts.extend(noise(analysis).into_iter().chain([conclusion(analysis)]).map(Part::Paragraph));
    parts.extend(recommendations(analysis));
    render::terminal(&parts)
}

/// Writes the summary of a first run: the answer, and one table of the levels and the damage controls that compressed anything.
pub fn one_screen(analysis: &Analysis) -> String {
    let rows = without_control_suite(&analysis.rows);
    let mut parts = vec![Part::Finding(finding(analysis))];
    let is_shown = |row: &Row| row.verdict != Verdict::NotExercised && row.role != Role::Control;
    parts.extend(table_of(&rows, tables::ACROSS_SUITES, is_shown));
    // The finding counts no control, so a reader who counts the table's verdicts must be told which they are.
    let controls = rows.iter().filter(|row| is_shown(row) && row.role == Role::DamageControl);
    let controls = controls.map(|row| row.arm.to_string()).unique().collect_vec();
    if !controls.is_empty() {
        parts.push(Part::Paragraph(format!("The rows of {} are controls, which do harm on purpose.", list(&controls))));
    }
    // These warnings say that the figures are not what they seem, which must not wait for the report.
    let is_urgent = |warning: &&Warning| {
        matches!(warning.kind, WarningKind::SuiteCaveat | WarningKind::ModelErrors | WarningKind::ProxyErrors)
    };
    let urgent = rows.iter().flat_map(|row| &row.warnings).filter(is_urgent).map(|warning| warning.message.clone());
    parts.push(Part::List(urgent.unique().collect()));
    render::terminal(&parts)
}

pub(crate) fn full<'a>(analysis: &Analysis, curves: &'a [Curve], probes: &[ProbeResult]) -> Vec<Part<'a>> {
    let mut parts = vec![Part::Title("pressgauge report".to_owned()), Part::Finding(finding(analysis))];
    parts.push(Part::List(checks::claims_beside_the_wire(main_rows(analysis))));
    for rows in by_suite(&analysis.rows) {
        parts.push(Part::Heading(heading(&rows)));
        parts.extend(curves.iter().filter(|curve| curve.suite == rows[0].suite).map(Part::Curve));
        parts.extend(verdicts(analysis, &rows));
    }
    parts.push(Part::Paragraph(
        [VERDICTS_KEY].into_iter().chain(tasks_key(analysis)).chain(agreement_key(analysis)).join(" "),
    ));
    parts.push(Part::Paragraph(conclusion(analysis)));
    parts.extend(checks::parts(analysis, probes));
    for rows in by_suite(&analysis.rows) {
        parts.push(Part::Heading(format!("{}: warnings, reasons and details", rows[0].suite)));
        parts.push(Part::List(notes(&rows, |_| true)));
        parts.extend(
            [tables::LEDGER, tables::DETAILS].into_iter().filter_map(|layout| table_of(&rows, layout, is_active)),
        );
        parts.extend(table_of(&rows, tables::BYTES, |_| true));
        parts.push(Part::List(rows.iter().flat_map(|row| sources(row).into_iter().chain(scores(row))).collect()));
    }
    parts.extend(overhead(analysis, |_| true));
    parts.push(Part::Paragraph(format!("{OVERHEAD_KEY} {LEDGER_KEY}")));
    parts.extend(set_up::parts(&analysis.manifest));
    parts.extend(recommendations(analysis));
    parts
}

/// Makes the paired tables of these rows, with a line above each suite's that says how it was run.
pub(crate) fn verdicts_by_suite<'a>(
    analysis: &Analysis,
    rows: impl IntoIterator<Item = &'a Row>,
) -> Vec<Part<'static>> {
    by_suite(rows)
        .flat_map(|rows| [Part::Paragraph(heading(&rows))].into_iter().chain(verdicts(analysis, &rows)))
        .collect()
}

fn by_suite<'a>(rows: impl IntoIterator<Item = &'a Row>) -> impl Iterator<Item = Vec<&'a Row>> {
    grouped(rows.into_iter().map(|row| (&row.suite, row))).into_iter().map(|(_, rows)| rows)
}

fn verdicts(analysis: &Analysis, rows: &[&Row]) -> Vec<Part<'static>> {
    let of_line = |row: &&Row| {
        let place = analysis.rows.iter().position(|known| std::ptr::eq(known, *row))?;
        Some(RowOfLine { place, is_control: row.role != Role::UnderTest })
    };
    tables::verdicts(rows)
        .map(|(table, rows)| Part::Verdicts(table, rows.iter().filter_map(of_line).collect()))
        .collect()
}

fn table_of(rows: &[&Row], layout: Layout, is_wanted: impl Fn(&Row) -> bool) -> Option<Part<'static>> {
    tables::table(&rows.iter().copied().filter(|row| is_wanted(row)).collect_vec(), layout).map(Part::Table)
}

/// The overhead of an arm is the same on every suite, so one of its rows stands for all.
fn overhead(analysis: &Analysis, is_wanted: impl Fn(&Row) -> bool) -> Vec<Part<'static>> {
    let table = table_of(&analysis.rows.iter().unique_by(|row| &row.arm).collect_vec(), tables::OVERHEAD, is_wanted);
    table.into_iter().flat_map(|table| [Part::Heading("Overhead".to_owned()), table]).collect()
}

fn tasks_key(analysis: &Analysis) -> Option<&'static str> {
    analysis.rows.iter().any(|row| row.live.is_some()).then_some(TASKS_KEY)
}

fn agreement_key(analysis: &Analysis) -> Option<&'static str> {
    analysis.rows.iter().any(|row| row.figures.agreement().is_some()).then_some(AGREEMENT_KEY)
}

fn is_active(row: &Row) -> bool {
    row.share_changed > 0.0
        || row.claimed_saved.is_some_and(|claimed| claimed != 0)
        || row.figures.tokens().is_some_and(|tokens| tokens.net != tokens.before)
}

fn heading(rows: &[&Row]) -> String {
    let Row { suite, dialect, stream, order, retrieval, margin, .. } = rows[0];
    let dialect = dialect.map_or("several dialects".to_owned(), |dialect| dialect.to_string());
    let mut facts = vec![if *stream { dialect + " streamed" } else { dialect }];
    facts.extend(order.map(|order| order.to_string()));
    facts.push(format!("retrieval {retrieval}"));
    if let Some(live) = &rows[0].live {
        facts = vec![if live.scripted { "live tasks, scripted" } else { "live tasks" }.to_owned()];
    }
    facts.extend(margin.map(|margin| format!("margin {:.1} points", 100.0 * margin)));
    format!("{suite} ({})", facts.join(", "))
}

/// Lists the reasons, parameter changes and warnings of a suite's rows, and says each only once.
fn notes(rows: &[&Row], gives_reason: impl Fn(&Row) -> bool) -> Vec<String> {
    let mut general = Vec::new();
    let mut particular = Vec::new();
    for &row in rows {
        let mut say = |note: String| particular.push((note, row));
        if gives_reason(row) {
            say(format!("{}: {}.", row.verdict, row.reason));
        }
        if !row.parameter_changes.is_empty() {
            say(format!("Parameters changed: {}.", row.parameter_changes.join(", ")));
        }
        if let Some((facts, tokens)) = row.facts.zip(row.figures.tokens()) {
            let (sent, arrived) = (with_commas(tokens.before), with_commas(tokens.after));
            let FactCounts { total, visible, retrievable } = facts;
            say(format!(
                "{visible} of {total} facts are visible and {retrievable} retrievable, in {arrived} of {sent} tokens."
            ));
        }
        if let Some(rate) = row.break_even_retrieval_rate.filter(|&rate| rate <= 1.0) {
            let rate = whole_percent(rate);
            say(format!("The saving is gone if the model fetches in {rate} of the cases that have a marker."));
        }
        let uncalibrated = row.judge.as_ref().filter(|judge| !judge.calibrated && row.role == Role::UnderTest);
        if let Some((Sides { baseline, proxy }, all)) =
            uncalibrated.and_then(|judge| judge.accuracy).zip(row.figures.accuracy_of_all())
        {
            let (baseline, proxy, saving) = (whole_percent(baseline), whole_percent(proxy), percent(all.compression));
            say(format!("Uncalibrated grade: {baseline} without the proxy and {proxy} with it, saving {saving}."));
        }
        for warning in &row.warnings {
            match warning.kind.is_about_the_measurement() {
                true => general.push(warning.message.clone()),
                false => say(warning.message.clone()),
            }
        }
    }
    let particular = grouped(particular).into_iter().map(|(note, about)| format!("[{}] {note}", names(&about, rows)));
    general.into_iter().unique().chain(particular).collect()
}

/// Names a proxy alone where all its levels are meant.
fn names(meant: &[&Row], all: &[&Row]) -> String {
    let name = |(proxy, rows): (&String, Vec<&&Row>)| match rows.len()
        == all.iter().filter(|row| row.arm.proxy == *proxy).count()
    {
        true => proxy.clone(),
        false => rows.iter().map(|row| row.arm.to_string()).join(", "),
    };
    grouped(meant.iter().map(|row| (&row.arm.proxy, row))).into_iter().map(name).join(", ")
}

fn sources(row: &Row) -> Option<String> {
    let describe = |source: &pressgauge_analysis::TokensBySource| {
        let tool = source.tool.as_ref().map(|tool| format!(" {tool}")).unwrap_or_default();
        format!("{}{tool} {}", source.role, with_commas(i128::from(source.before) - i128::from(source.after)))
    };
    let sources = row.sources.iter().map(describe).join("; ");
    (!sources.is_empty()).then(|| format!("[{}] Tokens saved by source: {sources}.", row.arm))
}

/// Gives the benchmark's own scores, for the rows where they can differ from the baseline's.
fn scores(row: &Row) -> Option<String> {
    let can_differ = !row.metrics.is_empty() && (row.role == Role::UnderTest || row.exercised > 0);
    let saving = percent(row.figures.accuracy_of_all().filter(|_| can_differ)?.compression);
    let scores = row
        .metrics
        .iter()
        .map(|(name, sides)| format!("{name} {:.2} to {:.2}", sides.baseline, sides.proxy))
        .join("; ");
    Some(format!("[{}] Scores without and with it, saving {saving}: {scores}.", row.arm))
}
