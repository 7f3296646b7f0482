//! The tables for other programs: `summary.csv` and `cases.parquet`.

use anyhow::Result;
use polars::io::parquet::write::BatchedWriter;
use polars::prelude::*;
use pressgauge_analysis::{EpisodeResult, MeasuredCase};
use pressgauge_record::{Arm, Ending, Manifest};
use serde_json::Value;

const ROWS_TO_A_GROUP: usize = 20_000;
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

/// These follow the others where a run has live tasks.
const LIVE_FIELDS: [&str; 20] = [
    "scripted",
    "episodes",
    "solved/baseline",
    "solved/proxy",
    "tokens_baseline",
    "steps/baseline",
    "steps/proxy",
    "steps/ratio",
    "steps/ratio_low",
    "steps/ratio_high",
    "cost/ratio",
    "cost/ratio_low",
    "cost/ratio_high",
    "cost_per_solved/baseline",
    "cost_per_solved/proxy",
    "cost_per_solved/ratio",
    "cost_per_solved/ratio_low",
    "cost_per_solved/ratio_high",
    "cost_billed/baseline",
    "cost_billed/proxy",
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
        not_a_formula(&messages.collect::<Vec<_>>().join(" "))
    };
    columns.push(column("warnings", rows, warnings));
    if rows.iter().any(|row| row.get("episodes").is_some()) {
        columns.extend(LIVE_FIELDS.map(field));
    }
    to_csv(rows.len(), columns)
}

pub(crate) fn to_csv(height: usize, columns: Vec<Column>) -> Result<Vec<u8>> {
    let mut csv = Vec::new();
    CsvWriter::new(&mut csv).finish(&mut DataFrame::new(height, columns)?)?;
    Ok(csv)
}

/// Writes `cases.parquet` as the cases pass by.
pub(crate) struct CasesParquet<'a> {
    writer: BatchedWriter<&'a mut Vec<u8>>,
    manifest: &'a Manifest,
    unwritten: Vec<ParquetRow<'a>>,
}

struct ParquetRow<'a> {
    suite: &'a str,
    case: String,
    cluster: String,
    arm: Option<&'a Arm>,
    result: EpisodeResult,
}

impl<'a> CasesParquet<'a> {
    pub(crate) fn new(file: &'a mut Vec<u8>, manifest: &'a Manifest) -> Result<CasesParquet<'a>> {
        Ok(CasesParquet {
            writer: ParquetWriter::new(file).batched(cases_frame(&[])?.schema())?,
            manifest,
            unwritten: Vec::new(),
        })
    }

    pub(crate) fn add(&mut self, case: &MeasuredCase) -> Result<()> {
        for (arm, result) in self.manifest.all_arms().zip(&case.results) {
            let (suite, facts) = (&self.manifest.suites[case.suite].name, &case.facts);
            let row =
                |result| ParquetRow { suite, case: facts.id.clone(), cluster: facts.cluster.clone(), arm, result };
            self.unwritten.extend(result.clone().map(row));
        }
        if self.unwritten.len() >= ROWS_TO_A_GROUP { self.write_group() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.write_group()?;
        Ok(self.writer.finish().map(drop)?)
    }

    fn write_group(&mut self) -> Result<()> {
        Ok(self.writer.write_batch(&cases_frame(&std::mem::take(&mut self.unwritten))?)?)
    }
}

fn cases_frame(rows: &[ParquetRow<'_>]) -> Result<DataFrame> {
    let results = Vec::from_iter(rows.iter().map(|row| &row.result));
    let findings = Vec::from_iter(results.iter().map(|result| &result.findings));
    let columns = vec![
        column("suite", rows, |row| row.suite),
        column("case", rows, |row| &*row.case),
        column("cluster", rows, |row| &*row.cluster),
        column("proxy", rows, |row| Some(&*row.arm?.proxy)),
        column("level", rows, |row| Some(&*row.arm?.level)),
        column("outcome", &findings, |found| found.outcome.name()),
        column("layer", &findings, |found| found.layer.map(|layer| layer.to_string())),
        column("exercised", &findings, |found| found.is_exercised()),
        column("exchanges", &results, |result| result.exchanges),
        column("tokens_before", &results, |result| result.tokens.before),
        column("tokens_after", &results, |result| result.findings.layer.and(Some(result.tokens.after))),
        column("tokens_net", &results, |result| result.findings.layer.and(Some(result.tokens.net))),
        column("claimed_saved", &results, |result| result.claimed_saved),
        column("output_tokens", &results, |result| result.output_tokens),
        column("fate", &findings, |found| found.fate.map(<&str>::from)),
        column("correct", &findings, |found| found.correct),
        column("judged", &findings, |found| found.judged),
        column("agrees", &findings, |found| found.agrees),
        column("no_answer", &findings, |found| found.no_answer.is_some()),
        column("length", &results, |result| result.position.map(|position| position.length)),
        column("depth", &results, |result| result.position.map(|position| u32::from(position.depth))),
        column("extracted", &results, |result| result.score.as_ref()?.extracted.as_deref()),
        column("ending", &findings, |found| found.ending.map(Ending::name)),
        column("steps", &results, |result| Some(result.used.as_ref()?.steps)),
        column("cost", &results, |result| result.used.as_ref().map(|_| result.cost)),
    ];
    Ok(DataFrame::new(rows.len(), columns)?)
}

pub(crate) fn column<'a, I, T>(name: &str, items: &'a [I], cell: impl Fn(&'a I) -> T) -> Column
where
    Series: NamedFrom<Vec<T>, [T]>,
{
    Series::new(name.into(), items.iter().map(cell).collect::<Vec<T>>()).into()
}

fn typed_column(name: &str, cells: &[&Value]) -> Column {
    if cells.iter().any(|cell| cell.is_f64()) {
        column(name, cells, |cell| cell.as_f64())
    } else if cells.iter().any(|cell| cell.is_number()) {
        column(name, cells, |cell| cell.as_i64())
    } else if cells.iter().any(|cell| cell.is_boolean()) {
        column(name, cells, |cell| cell.as_bool())
    } else {
        column(name, cells, |cell| cell.as_str().map(not_a_formula))
    }
}

/// Keeps a spreadsheet from running text as a formula.
pub(crate) fn not_a_formula(text: &str) -> String {
    let text = crate::plain_text::one_line(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
