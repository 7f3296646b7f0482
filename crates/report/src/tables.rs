//! The tables for people.

use anyhow::Result;
use polars::prelude::DataFrame;
use pressgauge_run::{Accuracy, Agreement, Row, Sides};
use pressgauge_wire::Layer;

use crate::figures::{count, or_absent, percent, points, whole_percent};
use crate::frames::column;

type Cell = fn(&Row) -> String;
pub(crate) type Layout = &'static [(&'static str, Cell)];

const ARM: (&str, Cell) = ("proxy", |row| row.arm.to_string());
const SUITE: &str = "suite";

/// Left of `pairs` the figures are over all cases. From there on they are over the same pairs.
pub(crate) const VERDICTS: Layout = &[
    ARM,
    ("exercised", |row| format!("{}/{}", row.exercised, row.cases)),
    ("saved", |row| or_absent(row.figures.tokens(), |tokens| percent(tokens.compression()))),
    ("pairs", |row| or_absent(shown(row), |shown| shown.paired.pairs.to_string())),
    ("saving", |row| or_absent(shown(row), |shown| percent(shown.compression))),
    ("base", |row| or_absent(shown(row), |shown| whole_percent(shown.paired.baseline))),
    ("acc.", |row| or_absent(shown(row), |shown| whole_percent(shown.paired.arm))),
    ("change (95%)", |row| {
        or_absent(shown(row), |Accuracy { paired, .. }| {
            format!("{} ({}, {})", points(paired.delta), points(paired.interval.low), points(paired.interval.high))
        })
    }),
    ("verdict", |row| row.verdict.to_string()),
];

/// [`VERDICTS`] for a suite with no answer key.
pub(crate) const AGREEMENT: Layout = &[
    VERDICTS[0],
    VERDICTS[1],
    VERDICTS[2],
    VERDICTS[3],
    VERDICTS[4],
    ("harmless", |row| {
        or_absent(row.figures.agreement(), |agreement| whole_percent(agreement.beside_harmless.paired.baseline))
    }),
    ("agree (95%)", |row| {
        or_absent(row.figures.agreement(), |Agreement { beside_harmless, interval }| {
            format!(
                "{} ({:.0}, {:.0})",
                whole_percent(beside_harmless.paired.arm),
                100.0 * interval.low,
                100.0 * interval.high
            )
        })
    }),
    VERDICTS[8],
];

pub(crate) const LEDGER: Layout = &[
    ARM,
    ("sent", |row| or_absent(row.figures.tokens(), |tokens| count(tokens.before))),
    ("claimed", |row| or_absent(row.claimed_saved, count)),
    ("measured", |row| or_absent(row.figures.tokens(), |tokens| count(tokens.saved()))),
    ("net", |row| or_absent(row.figures.tokens(), |tokens| count(i128::from(tokens.before) - i128::from(tokens.net)))),
    ("vs minified", |row| or_absent(row.figures.tokens().and_then(|tokens| tokens.compression_of_minified()), percent)),
    ("bill", |row| or_absent(row.cost, change)),
    ("seen/fetch/lost", |row| {
        or_absent(row.evidence_visible, |_| {
            format!("{}/{}/{}", row.fates.visible, row.fates.retrievable, row.fates.lost)
        })
    }),
];

pub(crate) const DETAILS: Layout = &[
    ARM,
    ("touched", |row| whole_percent(row.touched)),
    ("whitespace", |row| or_absent(row.figures.tokens(), |tokens| count(tokens.whitespace_saved))),
    ("content", |row| or_absent(row.figures.tokens(), |tokens| count(tokens.saved() - tokens.whitespace_saved))),
    ("saving with no pair", |row| or_absent(row.saving_without_pair, whole_percent)),
    ("computed: whole/fetch/partial", |row| {
        let counts = [row.fates.computed_whole, row.fates.computed_retrievable, row.fates.computed_partial];
        or_absent(Some(counts).filter(|counts| *counts != [0; 3]), |[whole, fetch, partial]| {
            format!("{whole}/{fetch}/{partial}")
        })
    }),
    ("break-even fetch rate", |row| {
        or_absent(
            row.break_even_retrieval_rate,
            |rate| if rate > 1.0 { "never".to_owned() } else { whole_percent(rate) },
        )
    }),
    ("output tokens", |row| {
        or_absent(row.output_tokens, |tokens| format!("{} to {}", count(tokens.baseline), count(tokens.proxy)))
    }),
    ("identical pairs", |row| row.identical_by_construction.to_string()),
];

pub(crate) const BYTES: Layout = &[
    ARM,
    ("bytes equal", |row| layer(row, Layer::BytesEqual)),
    ("JSON equal", |row| layer(row, Layer::JsonEqual)),
    ("parameters only", |row| layer(row, Layer::ParametersChanged)),
    ("content added", |row| layer(row, Layer::ContentAdded)),
    ("content changed", |row| layer(row, Layer::ContentChanged)),
    ("errors", |row| row.errors.to_string()),
    ("restarts", |row| row.restarts.to_string()),
];

pub(crate) const OVERHEAD: Layout = &[
    ARM,
    ("p50 ms", |row| or_absent(row.overhead.latency_p50_ms, |ms| format!("{ms:.1}"))),
    ("p95 ms", |row| or_absent(row.overhead.latency_p95_ms, |ms| format!("{ms:.1}"))),
    ("memory", |row| or_absent(row.overhead.peak_memory_bytes, pressgauge_fetch::size)),
    ("stable prefix", |row| {
        or_absent(row.overhead.conversation, |conversation| whole_percent(conversation.prefix_stability))
    }),
    ("tokens", |row| {
        or_absent(row.overhead.conversation.map(|conversation| conversation.tokens), |tokens| {
            change(Sides { baseline: tokens.baseline as f64, proxy: tokens.proxy as f64 })
        })
    }),
    ("bill", |row| or_absent(row.overhead.conversation, |conversation| change(conversation.cost))),
];

/// A heading row, then the others.
#[derive(Debug, Clone)]
pub(crate) struct Table(pub(crate) Vec<Vec<String>>);

/// The pairs that a verdict rests on or, where there are none, all pairs.
pub(crate) fn shown(row: &Row) -> Option<Accuracy> {
    row.figures.compared().map(|(all, tested)| tested.unwrap_or(all))
}

/// The verdicts of one suite. Rows that rest on agreement get a table of their own.
pub(crate) fn verdicts<'a>(rows: &[&'a Row]) -> Result<Vec<(Table, Vec<&'a Row>)>> {
    let has_key =
        rows.iter().any(|row| row.figures.all().is_some()) || rows.iter().all(|row| row.figures.agreement().is_none());
    let (keyed, keyless): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| has_key && row.figures.agreement().is_none());
    [(keyed, VERDICTS), (keyless, AGREEMENT)]
        .into_iter()
        .filter(|(rows, _)| !rows.is_empty())
        .map(|(rows, layout)| Ok((whole(&rows, layout)?, rows)))
        .collect()
}

/// One table for each suite that has a row, with the suite's name.
pub(crate) fn by_suite(rows: &[&Row], layout: Layout) -> Result<Vec<(String, Table)>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let split = |part: DataFrame| {
        Ok((part.column(SUITE)?.str()?.get(0).unwrap_or_default().to_owned(), table(&part.drop(SUITE)?)?))
    };
    frame(rows, layout)?.partition_by_stable([SUITE], true)?.into_iter().map(split).collect()
}

pub(crate) fn whole(rows: &[&Row], layout: Layout) -> Result<Table> {
    table(&frame(rows, layout)?.drop(SUITE)?)
}

fn frame(rows: &[&Row], layout: Layout) -> Result<DataFrame> {
    let suite = column(SUITE, rows, |row| row.suite.clone());
    let cells = layout.iter().map(|(name, cell)| column(name, rows, |row| cell(row)));
    Ok(DataFrame::new(rows.len(), std::iter::once(suite).chain(cells).collect())?)
}

fn table(frame: &DataFrame) -> Result<Table> {
    let mut lines = vec![Vec::new(); frame.height() + 1];
    for column in frame.columns() {
        let cells = std::iter::once(Some(column.name().as_str())).chain(column.str()?.iter());
        lines.iter_mut().zip(cells).for_each(|(line, cell)| line.push(cell.unwrap_or_default().to_owned()));
    }
    Ok(Table(lines))
}

fn layer(row: &Row, layer: Layer) -> String {
    row.layers.get(&layer).copied().unwrap_or(0).to_string()
}

fn change(sides: Sides<f64>) -> String {
    or_absent((sides.baseline > 0.0).then(|| sides.proxy / sides.baseline - 1.0), |change| {
        format!("{}%", points(change))
    })
}
