//! The tables for people.

use pressgauge_analysis::{Agreement, Compared, LiveFigures, Row, Sides, Tokens};
use pressgauge_protocol::Layer;

use crate::part::Table;
use crate::wording::{from_to, or_dash, paired_change, relative_change};
use pressgauge_support::{dollars, percent, points, whole_percent, with_commas};

/// A column is a heading, and the function that writes a row's cell under it.
type Column = (&'static str, fn(&Row) -> String);
pub(crate) type Layout = &'static [Column];

const ARM: Column = ("proxy", |row| row.arm.to_string());

const EXERCISED: Column = ("exercised", |row| format!("{}/{}", row.exercised, row.cases_played()));
const SAVING_OF_ALL: Column = ("saving\n(all)", |row| of_tokens(row, |tokens| percent(tokens.compression())));
const PAIRS: Column = ("pairs", |row| or_dash(row.figures.deciding_pairs(), |pairs| pairs.paired.pairs.to_string()));
const SAVING_OF_PAIRS: Column =
    ("saving\n(pairs)", |row| or_dash(row.figures.deciding_pairs(), |pairs| percent(pairs.compression)));
const VERDICT: Column = ("verdict", |row| row.verdict.to_string());

const ACCURACY: Layout = &[
    ARM,
    EXERCISED,
    SAVING_OF_ALL,
    PAIRS,
    SAVING_OF_PAIRS,
    ("accuracy\n(pairs)", |row| {
        or_dash(row.figures.deciding_pairs(), |pairs| from_to([pairs.paired.baseline, pairs.paired.arm]))
    }),
    ("change (95%)", |row| or_dash(row.figures.deciding_pairs(), |pairs| paired_change(pairs.paired))),
    VERDICT,
];

/// A suite with no answer key has these columns in place of [`ACCURACY`].
const AGREEMENT: Layout = &[
    ARM,
    EXERCISED,
    SAVING_OF_ALL,
    PAIRS,
    SAVING_OF_PAIRS,
    ("agreement\n(harmless)", |row| {
        or_dash(row.figures.agreement(), |agreement| whole_percent(agreement.beside_harmless.paired.baseline))
    }),
    ("agreement\n(95%)", |row| {
        or_dash(row.figures.agreement(), |Agreement { beside_harmless, interval }| {
            let [low, high] = [interval.low, interval.high].map(|share| 100.0 * share);
            format!("{} ({low:.0}, {high:.0})", whole_percent(beside_harmless.paired.arm))
        })
    }),
    VERDICT,
];

/// A suite of live tasks has these columns in place of [`ACCURACY`], and those of [`COST_OF_TASKS`] beside them.
const TASKS: Layout = &[
    ARM,
    EXERCISED,
    ("saving\n(requests)", |row| of_tokens(row, |tokens| percent(tokens.compression()))),
    ("saving\n(episodes)", |row| of_tokens(row, |tokens| percent(tokens.net_compression()))),
    ("solved", |row| match (row.figures.accuracy_of_all(), &row.live) {
        (Some(all), _) => from_to([all.paired.baseline, all.paired.arm]),
        (None, live) => or_dash(live.as_ref().filter(|live| live.scripted), |live| {
            format!("{} to {}", live.solved.baseline, live.solved.proxy)
        }),
    }),
    ("change (95%)", |row| match row.live.as_ref().is_some_and(|live| live.scripted) {
        true => "scripted".to_owned(),
        false => or_dash(row.figures.accuracy_of_all(), |all| paired_change(all.paired)),
    }),
    VERDICT,
];

const COST_OF_TASKS: Layout = &[
    ARM,
    ("steps", |row| of_live(row, |live| both(live.steps, |steps| format!("{steps:.1}")))),
    ("cost\n(95%)", |row| or_dash(row.cost.and_then(|cost| cost.ratio), relative_change)),
    ("cost of a\nsolved task", |row| of_live(row, |live| both(live.cost_per_solved, dollars))),
    ("its change\n(95%)", |row| of_live(row, |live| or_dash(live.cost_per_solved.ratio, relative_change))),
];

pub(crate) const LEDGER: Layout = &[
    ARM,
    ("sent", |row| of_tokens(row, |tokens| with_commas(tokens.before))),
    ("claimed", |row| or_dash(row.claimed_saved, with_commas)),
    ("measured", |row| of_tokens(row, |tokens| with_commas(tokens.saved()))),
    ("net", |row| of_tokens(row, |tokens| with_commas(i128::from(tokens.without_proxy()) - i128::from(tokens.net)))),
    ("vs minified", |row| or_dash(row.figures.tokens().and_then(|tokens| tokens.compression_of_minified()), percent)),
    ("bill", |row| or_dash(row.cost, |cost| change(Sides { baseline: cost.baseline, proxy: cost.proxy }))),
    ("seen/fetch/lost", |row| {
        or_dash(row.evidence_visible, |_| format!("{}/{}/{}", row.fates.visible, row.fates.retrievable, row.fates.lost))
    }),
];

pub(crate) const DETAILS: Layout = &[
    ARM,
    ("exercised or added to", |row| whole_percent(row.share_changed)),
    ("whitespace", |row| of_tokens(row, |tokens| with_commas(tokens.whitespace_saved))),
    ("content", |row| of_tokens(row, |tokens| with_commas(tokens.saved() - tokens.whitespace_saved))),
    ("saving with no pair", |row| or_dash(row.saving_without_pair, whole_percent)),
    ("computed: whole/fetch/partial", |row| {
        let counts = [row.fates.computed_whole, row.fates.computed_retrievable, row.fates.computed_partial];
        or_dash(Some(counts).filter(|counts| *counts != [0; 3]), |[whole, fetch, partial]| {
            format!("{whole}/{fetch}/{partial}")
        })
    }),
    ("break-even fetch rate", |row| {
        let write = |rate| if rate > 1.0 { "never".to_owned() } else { whole_percent(rate) };
        or_dash(row.break_even_retrieval_rate, write)
    }),
    ("output tokens", |row| {
        or_dash(row.output_tokens, |tokens| {
            format!("{} to {}", with_commas(tokens.baseline), with_commas(tokens.proxy))
        })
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
    ("p50 ms", |row| or_dash(row.overhead.latency_p50_ms, |ms| format!("{ms:.1}"))),
    ("p95 ms", |row| or_dash(row.overhead.latency_p95_ms, |ms| format!("{ms:.1}"))),
    ("memory", |row| or_dash(row.overhead.peak_memory_bytes, pressgauge_support::size)),
    ("stable prefix", |row| {
        or_dash(row.overhead.conversation, |conversation| whole_percent(conversation.prefix_stability))
    }),
    ("tokens", |row| {
        or_dash(row.overhead.conversation.map(|conversation| conversation.tokens), |tokens| {
            change(Sides { baseline: tokens.baseline as f64, proxy: tokens.proxy as f64 })
        })
    }),
    ("bill", |row| or_dash(row.overhead.conversation, |conversation| change(conversation.cost))),
];

/// Makes the paired table of one suite, and gives it with its rows. Rows that rest on agreement get a table of their own.
pub(crate) fn verdicts<'a>(rows: &[&'a Row]) -> impl Iterator<Item = (Table, Vec<&'a Row>)> {
    let has_key = rows.iter().any(|row| row.figures.accuracy_of_all().is_some())
        || rows.iter().all(|row| row.figures.agreement().is_none());
    let (keyed, keyless): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| has_key && row.figures.agreement().is_none());
    let tables = match rows.iter().any(|row| row.live.is_some()) {
        true => [(rows.to_vec(), TASKS), (rows.to_vec(), COST_OF_TASKS)],
        false => [(keyed, ACCURACY), (keyless, AGREEMENT)],
    };
    tables.into_iter().filter_map(|(rows, layout)| Some((table(&rows, layout)?, rows)))
}

/// There is no table if there are no rows.
pub(crate) fn table(rows: &[&Row], layout: Layout) -> Option<Table> {
    let lines = rows.iter().map(|row| layout.iter().map(|(_, cell)| cell(row)).collect());
    (!rows.is_empty()).then(|| Table::new(layout.iter().map(|(heading, _)| heading), lines))
}

fn of_tokens(row: &Row, write: fn(Tokens) -> String) -> String {
    or_dash(row.figures.tokens(), write)
}

fn of_live(row: &Row, write: fn(&LiveFigures) -> String) -> String {
    or_dash(row.live.as_ref(), write)
}

fn both(figure: Compared<Option<f64>>, write: fn(f64) -> String) -> String {
    [figure.baseline, figure.proxy].map(|side| or_dash(side, write)).join(" to ")
}

fn layer(row: &Row, layer: Layer) -> String {
    row.layers.get(&layer).copied().unwrap_or(0).to_string()
}

fn change(sides: Sides<f64>) -> String {
    or_dash((sides.baseline > 0.0).then(|| sides.proxy / sides.baseline - 1.0), |change| format!("{}%", points(change)))
}
