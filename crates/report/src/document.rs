//! What a report says, in no particular format.

use anyhow::Result;
use pressgauge_run::{Analysis, Manifest, Role, Row, Sides};
use pressgauge_stats::Verdict;

use crate::checks::{self, noise};
use crate::conclusion::{conclusion, finding};
use crate::curve::Curve;
use crate::figures::{count, distinct, grouped, list, percent, whole_percent};
use crate::probes::ProbeResult;
use crate::recommendation::recommendations;
use crate::tables::{self, Layout, Table};

pub(crate) const VERDICTS_KEY: &str = "saved: input tokens removed over all cases. The columns to its right are over the tested pairs \
    (all pairs, if none is tested): their saving, the accuracy without and with the proxy, and its change in points.";
const AGREEMENT_KEY: &str = "With no answer key, agree is the share of answers that are the baseline's, and harmless is \
    that share after re-indenting alone.";
const LEDGER_KEY: &str = "claimed, measured, net: tokens saved by the proxy's counter, on the wire before any retrieval, and over all exchanges. \
    bill: with prompt caching. seen/fetch/lost: answers visible, retrievable and lost.";
const OVERHEAD_KEY: &str = "Latency is added to a 10,000-token tool result that the proxy has not seen. Prefix, tokens and bill \
    are over a six-turn conversation.";

pub(crate) enum Part<'a> {
    Title(String),
    Heading(String),
    Paragraph(String),
    /// The one sentence to take away.
    Finding(String),
    Table(Table),
    /// With the place among all rows of each line's row.
    Verdicts(Table, Vec<usize>),
    Command(String),
    /// Its text, and a path beside the document.
    Link(String, String),
    List(Vec<String>),
    Curve(&'a Curve),
}

/// For a terminal: the verdicts, and the costs of the proxies under test.
pub(crate) fn brief(analysis: &Analysis) -> Result<Vec<Part<'static>>> {
    let all: Vec<&Row> = analysis.rows.iter().collect();
    let active: Vec<&Row> = all.iter().copied().filter(|row| row.role == Role::UnderTest && is_active(row)).collect();
    let mut parts = Vec::new();
    for (suite, rows) in grouped(all.iter().map(|row| (&row.suite, *row))) {
        parts.push(Part::Heading(heading(&rows)));
        parts.extend(verdicts(analysis, &rows)?);
        parts.extend(
            tables::by_suite(&active, tables::LEDGER)?
                .into_iter()
                .filter(|(name, _)| name == suite)
                .map(|(_, table)| Part::Table(table)),
        );
        parts.push(Part::List(notes(&rows, |row| row.role == Role::UnderTest && row.verdict != Verdict::NotExercised)));
    }
    let arms = one_row_to_an_arm(all.iter().copied().filter(|row| row.role == Role::UnderTest));
    let mut keys = vec![VERDICTS_KEY];
    keys.extend(agreement_key(analysis));
    keys.extend((!active.is_empty()).then_some(LEDGER_KEY));
    if !arms.is_empty() {
        parts.extend([Part::Heading("Overhead".to_owned()), Part::Table(tables::whole(&arms, tables::OVERHEAD)?)]);
        keys.push(OVERHEAD_KEY);
    }
    parts.push(Part::Paragraph(keys.join(" ")));
    parts.extend(noise(analysis).map(Part::Paragraph));
    parts.push(Part::Paragraph(conclusion(analysis)));
    parts.extend(recommendations(analysis));
    Ok(parts)
}

pub(crate) fn full<'a>(analysis: &Analysis, curves: &'a [Curve], probes: &[ProbeResult]) -> Result<Vec<Part<'a>>> {
    let all: Vec<&Row> = analysis.rows.iter().collect();
    let active: Vec<&Row> = all.iter().copied().filter(|row| is_active(row)).collect();
    let layouts: [(&[&Row], Layout); 3] =
        [(&active, tables::LEDGER), (&active, tables::DETAILS), (&all, tables::BYTES)];
    let mut suite_tables = Vec::new();
    for (rows, layout) in layouts {
        suite_tables.extend(tables::by_suite(rows, layout)?);
    }
    let suites = grouped(all.iter().map(|row| (&row.suite, *row)));
    let mut parts = vec![Part::Title("pressgauge report".to_owned()), Part::Finding(finding(analysis))];
    for (suite, rows) in &suites {
        parts.push(Part::Heading(heading(rows)));
        parts.extend(curves.iter().filter(|curve| curve.suite == **suite).map(Part::Curve));
        parts.extend(verdicts(analysis, rows)?);
    }
    parts.push(Part::Paragraph(
        std::iter::once(VERDICTS_KEY).chain(agreement_key(analysis)).collect::<Vec<_>>().join(" "),
    ));
    parts.push(Part::Paragraph(conclusion(analysis)));
    parts.extend(checks::parts(analysis, probes));
    for (suite, rows) in &suites {
        let own = suite_tables.iter().filter(|(name, _)| name == *suite).map(|(_, table)| Part::Table(table.clone()));
        parts.extend([
            Part::Heading(format!("{suite}: warnings, reasons and details")),
            Part::List(notes(rows, |_| true)),
        ]);
        parts.extend(own);
        parts.push(Part::List(rows.iter().flat_map(|row| sources(row).into_iter().chain(scores(row))).collect()));
    }
    parts.extend([
        Part::Heading("Overhead".to_owned()),
        Part::Table(tables::whole(&one_row_to_an_arm(all), tables::OVERHEAD)?),
    ]);
    parts.push(Part::Paragraph(format!("{OVERHEAD_KEY} {LEDGER_KEY}")));
    parts.extend([Part::Heading("Set-up".to_owned()), Part::List(set_up(&analysis.manifest))]);
    parts.extend(command(&analysis.manifest));
    parts.extend(recommendations(analysis));
    Ok(parts)
}

/// The paired tables of one suite.
pub(crate) fn verdicts(analysis: &Analysis, rows: &[&Row]) -> Result<Vec<Part<'static>>> {
    let place = |row: &&Row| analysis.rows.iter().position(|known| std::ptr::eq(known, *row));
    let part = |(table, rows): (Table, Vec<&Row>)| Part::Verdicts(table, rows.iter().filter_map(place).collect());
    Ok(tables::verdicts(rows)?.into_iter().map(part).collect())
}

fn command(manifest: &Manifest) -> Vec<Part<'static>> {
    let words = ["pressgauge"].into_iter().chain(manifest.command.iter().map(String::as_str));
    let line = shlex::try_join(words).ok().filter(|_| !manifest.command.is_empty());
    line.into_iter()
        .flat_map(|line| {
            [
                Part::Paragraph(format!(
                    "To repeat it{}:",
                    if manifest.rescored.is_empty() { "" } else { " as it was before the rescoring" }
                )),
                Part::Command(line),
            ]
        })
        .collect()
}

fn agreement_key(analysis: &Analysis) -> Option<&'static str> {
    analysis.rows.iter().any(|row| row.figures.agreement().is_some()).then_some(AGREEMENT_KEY)
}

fn is_active(row: &Row) -> bool {
    row.touched > 0.0
        || row.claimed_saved.is_some_and(|claimed| claimed != 0)
        || row.figures.tokens().is_some_and(|tokens| tokens.net != tokens.before)
}

fn one_row_to_an_arm<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a Row> {
    grouped(rows.into_iter().map(|row| (&row.arm, row))).into_iter().map(|(_, rows)| rows[0]).collect()
}

pub(crate) fn heading(rows: &[&Row]) -> String {
    let row = rows[0];
    let mut facts = vec![format!(
        "{}{}",
        row.dialect.map_or("several dialects".to_owned(), |dialect| dialect.to_string()),
        if row.stream { " streamed" } else { "" }
    )];
    facts.extend(row.order.map(|order| order.to_string()));
    facts.push(format!("retrieval {}", row.retrieval));
    facts.extend(row.margin.map(|margin| format!("margin {:.1} points", 100.0 * margin)));
    format!("{} ({})", row.suite, facts.join(", "))
}

/// The reasons, parameter changes and warnings of a suite's rows, each said once.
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
            let (sent, arrived) = (count(tokens.before), count(tokens.after));
            say(format!(
                "{} of {} facts are visible and {} retrievable, in {arrived} of {sent} tokens.",
                facts.visible, facts.total, facts.retrievable
            ));
        }
        if let Some(rate) = row.break_even_retrieval_rate.filter(|&rate| rate <= 1.0) {
            say(format!(
                "The saving is gone if the model fetches in {} of the cases that have a marker.",
                whole_percent(rate)
            ));
        }
        let uncalibrated = row.judge.as_ref().filter(|judge| !judge.calibrated && row.role == Role::UnderTest);
        if let Some((Sides { baseline, proxy }, all)) =
            uncalibrated.and_then(|judge| judge.accuracy).zip(row.figures.all())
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
    let general = distinct(general).into_iter();
    general
        .chain(grouped(particular).into_iter().map(|(note, about)| format!("[{}] {note}", names(&about, rows))))
        .collect()
}

/// Names a proxy alone where all its levels are meant.
fn names(meant: &[&Row], all: &[&Row]) -> String {
    let name = |(proxy, rows): (&String, Vec<&&Row>)| match rows.len()
        == all.iter().filter(|row| row.arm.proxy == *proxy).count()
    {
        true => proxy.clone(),
        false => rows.iter().map(|row| row.arm.to_string()).collect::<Vec<_>>().join(", "),
    };
    grouped(meant.iter().map(|row| (&row.arm.proxy, row))).into_iter().map(name).collect::<Vec<_>>().join(", ")
}

fn sources(row: &Row) -> Option<String> {
    let describe = |source: &pressgauge_run::Source| {
        let tool = source.tool.as_ref().map(|tool| format!(" {tool}")).unwrap_or_default();
        format!("{}{tool} {}", source.role, count(i128::from(source.before) - i128::from(source.after)))
    };
    (!row.sources.is_empty()).then(|| {
        format!(
            "[{}] Tokens saved by source: {}.",
            row.arm,
            row.sources.iter().map(describe).collect::<Vec<_>>().join("; ")
        )
    })
}

/// The benchmark's own scores, for the rows where they can differ from the baseline's.
fn scores(row: &Row) -> Option<String> {
    let all =
        row.figures.all().filter(|_| !row.metrics.is_empty() && (row.role == Role::UnderTest || row.exercised > 0))?;
    let scores: Vec<String> =
        row.metrics.iter().map(|(name, sides)| format!("{name} {:.2} to {:.2}", sides.baseline, sides.proxy)).collect();
    Some(format!(
        "[{}] Scores without and with it, saving {}: {}.",
        row.arm,
        percent(all.compression),
        scores.join("; ")
    ))
}

fn set_up(manifest: &Manifest) -> Vec<String> {
    let (settings, prices) = (&manifest.settings, &manifest.settings.prices);
    let mut facts = vec![
        format!(
            "pressgauge {}, seed {}, tokens counted with {}.",
            manifest.pressgauge, settings.seed, settings.tokenizer
        ),
        format!(
            "Prices for a million tokens: input {}, cached input {}, output {}.",
            prices.input, prices.cached_input, prices.output
        ),
    ];
    for (task, model) in [("Model", &manifest.model), ("Judge", &manifest.judge)] {
        facts.extend(model.as_ref().map(|model| {
            let digest: String = model.digest.chars().take(12).collect();
            let server = format!("{} {}", model.server, model.server_version);
            format!("{task}: {} (digest {digest}) on {}, at temperature 0.", model.name, server.trim_end())
        }));
    }
    let versions = distinct(manifest.arms.iter().filter_map(|info| Some((&info.arm.proxy, info.version.as_ref()?))));
    facts.extend(versions.iter().map(|(proxy, version)| format!("Proxy {proxy}: {version}.")));
    let files = manifest.suites.iter().flat_map(|suite| &suite.data);
    for ((credit, licence), paths) in grouped(files.map(|file| ((&file.credit, &file.licence), file.path.clone()))) {
        let paths = distinct(paths);
        let files =
            if paths.len() > 3 { format!("{} and {} more files", paths[0], paths.len() - 1) } else { list(&paths) };
        facts.push(format!("Data: {files} by {credit} ({licence})."));
    }
    facts
}
