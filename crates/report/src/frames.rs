//! The tables for other programs: `summary.csv` and `cases.parquet`.

use anyhow::Result;
use polars::prelude::*;
use pressgauge_run::CaseResult;
use serde_json::Value;

const ROWS_TO_A_GROUP: usize = 50_000;
/// The fields of `summary.json` that go into the CSV, as paths.
const SUMMARY_FIELDS: [&str; 56] = [
    "suite",
    "proxy",
    "level",
    "verdict",
    "cases",
    "exercised",
    "errors",
    "overflowed",
    "pairs",
    "tokens_before",
    "tokens_after",
    "tokens_net",
    "compression",
    "compression_net",
    "compression_of_minified",
    "compression_of_pairs",
    "claimed_saved",
    "evidence_visible",
    "accuracy_baseline",
    "accuracy",
    "delta",
    "delta_low",
    "delta_high",
    "tested/pairs",
    "tested/clusters",
    "tested/compression",
    "tested/accuracy_baseline",
    "tested/accuracy",
    "tested/delta",
    "tested/delta_low",
    "tested/delta_high",
    "margin",
    "touched",
    "restarts",
    "break_even_retrieval_rate",
    "cost/baseline",
    "cost/proxy",
    "conversation/prefix_stability",
    "latency_p50_ms",
    "latency_p95_ms",
    "peak_memory_bytes",
    "dialect",
    "stream",
    "order",
    "retrieval",
    "reason",
    "agreement",
    "agreement_low",
    "agreement_high",
    "agreement_harmless",
    "tested/agreement",
    "tested/agreement_low",
    "tested/agreement_high",
    "tested/agreement_harmless",
    "facts/total",
    "facts/visible",
];

/// `rows` is that field of `summary.json`.
pub(crate) fn summary_csv(rows: &Value) -> Result<Vec<u8>> {
    let rows = rows.as_array().map_or(&[][..], Vec::as_slice);
    let field = |path: &str| {
        let cells: Vec<&Value> =
            rows.iter().map(|row| row.pointer(&format!("/{path}")).unwrap_or(&Value::Null)).collect();
        typed_column(&path.replace('/', "_"), &cells)
    };
    let mut columns = Vec::from(SUMMARY_FIELDS.map(field));
    let warnings = |row: &Value| {
        let messages =
            row["warnings"].as_array().into_iter().flatten().filter_map(|warning| warning["message"].as_str());
        inert(&messages.collect::<Vec<_>>().join(" "))
    };
    columns.push(column("warnings", rows, warnings));
    let mut csv = Vec::new();
    CsvWriter::new(&mut csv).finish(&mut DataFrame::new(rows.len(), columns)?)?;
    Ok(csv)
}

pub(crate) fn cases_parquet(cases: &[CaseResult]) -> Result<Vec<u8>> {
    let mut parquet = Vec::new();
    let mut writer = ParquetWriter::new(&mut parquet).batched(cases_frame(&[])?.schema())?;
    for group in cases.chunks(ROWS_TO_A_GROUP) {
        writer.write_batch(&cases_frame(group)?)?;
    }
    writer.finish()?;
    drop(writer);
    Ok(parquet)
}

fn cases_frame(cases: &[CaseResult]) -> Result<DataFrame> {
    let columns = vec![
        text_column("suite", cases, |case| Some(&case.suite)),
        text_column("case", cases, |case| Some(&case.case)),
        text_column("cluster", cases, |case| Some(&case.cluster)),
        text_column("proxy", cases, |case| Some(&case.arm.as_ref()?.proxy)),
        text_column("level", cases, |case| Some(&case.arm.as_ref()?.level)),
        column("outcome", cases, |case| case.outcome.name()),
        column("layer", cases, |case| case.layer.map(|layer| layer.to_string())),
        column("exercised", cases, CaseResult::is_exercised),
        column("exchanges", cases, |case| case.exchanges),
        column("tokens_before", cases, |case| case.tokens.before),
        column("tokens_after", cases, |case| case.layer.map(|_| case.tokens.after)),
        column("tokens_net", cases, |case| case.layer.map(|_| case.tokens.net)),
        column("claimed_saved", cases, |case| case.claimed_saved),
        column("output_tokens", cases, |case| case.output_tokens),
        column("fate", cases, |case| case.fate.map(|fate| fate.name())),
        column("correct", cases, |case| case.correct),
        column("judged", cases, |case| case.judged),
        column("agrees", cases, |case| case.agrees),
        column("no_answer", cases, |case| case.no_answer.is_some()),
        column("length", cases, |case| case.position.map(|position| position.length)),
        column("depth", cases, |case| case.position.map(|position| u32::from(position.depth))),
        column("extracted", cases, |case| case.score.as_ref().and_then(|score| score.extracted.clone())),
    ];
    Ok(DataFrame::new(cases.len(), columns)?)
}

pub(crate) fn column<I, T>(name: &str, items: &[I], cell: impl Fn(&I) -> T) -> Column
where
    Series: NamedFrom<Vec<T>, [T]>,
{
    Series::new(name.into(), items.iter().map(cell).collect::<Vec<T>>()).into()
}

fn text_column(name: &str, cases: &[CaseResult], cell: fn(&CaseResult) -> Option<&str>) -> Column {
    Series::new(name.into(), cases.iter().map(cell).collect::<Vec<_>>()).into()
}

fn typed_column(name: &str, cells: &[&Value]) -> Column {
    if cells.iter().any(|cell| cell.is_f64()) {
        column(name, cells, |cell| cell.as_f64())
    } else if cells.iter().any(|cell| cell.is_number()) {
        column(name, cells, |cell| cell.as_i64())
    } else if cells.iter().any(|cell| cell.is_boolean()) {
        column(name, cells, |cell| cell.as_bool())
    } else {
        column(name, cells, |cell| cell.as_str().map(inert))
    }
}

/// Keeps a spreadsheet from running text as a formula.
pub(crate) fn inert(text: &str) -> String {
    let text = crate::render::one_line(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
