//! Questions in CSV or TSV, as a spreadsheet saves them.

use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use pressgauge_input::TextFile;
use regex::Regex;
use serde_json::{Map, Value};

use super::questions;
use crate::collector::Collector;
use crate::manifest::Definition;
use crate::terms::pattern;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header may stand under a title.
const ROWS_SEARCHED: usize = 20;
/// MMLU's files have these columns, and no header.
const MMLU_COLUMNS: [&str; 6] = ["question", "a", "b", "c", "d", "answer"];

pub(super) struct Table {
    delimiter: u8,
    columns: Vec<String>,
    answer: String,
    /// The header and what stands above it.
    leading_rows: usize,
}

impl Table {
    /// `None` if this is no table of questions. In a file that `is_named_so`, half a header is an error.
    pub(super) fn find(head: &str, is_named_so: bool, definition: &Definition) -> Result<Option<Table>> {
        let fields = definition.fields.as_ref();
        let question = column_name(fields.and_then(|fields| fields.question.as_deref()).unwrap_or("question"));
        let answer = column_name(fields.and_then(|fields| fields.answer.as_deref()).unwrap_or("answer"));
        let mut half = None;
        for delimiter in DELIMITERS {
            let rows: Vec<StringRecord> =
                reader(head.as_bytes(), delimiter).into_records().take(ROWS_SEARCHED).flatten().collect();
            for (index, row) in rows.iter().enumerate() {
                let columns: Vec<String> = row.iter().map(column_name).collect();
                let is_like = |wanted: &str| columns.iter().any(|column| column.trim_end_matches('s') == wanted);
                match [&question, &answer].map(|wanted| columns.contains(wanted)) {
                    [true, true] => return Ok(Some(Table { delimiter, columns, answer, leading_rows: index + 1 })),
                    [has_question, _] if is_like(&question) || is_like(&answer) => {
                        half = half.or(Some((line_of(row), if has_question { &answer } else { &question })))
                    }
                    _ => {}
                }
            }
            let is_mmlu =
                |row: &StringRecord| row.len() == MMLU_COLUMNS.len() && matches!(row[5].trim(), "A" | "B" | "C" | "D");
            if !rows.is_empty() && rows.iter().all(is_mmlu) {
                return Ok(Some(Table {
                    delimiter,
                    columns: MMLU_COLUMNS.map(str::to_owned).into(),
                    answer,
                    leading_rows: 0,
                }));
            }
        }
        match half.filter(|_| is_named_so) {
            Some((line, missing)) => bail!(
                "line {line}: the header has no column `{missing}`; name the columns question, answer and, if need be, context"
            ),
            None => Ok(None),
        }
    }

    pub(super) fn read(&self, file: &TextFile, definition: &Definition, collector: &mut Collector) -> Result<()> {
        let name = file.path().display();
        for (index, column) in self.columns.iter().enumerate().filter(|(_, column)| !column.is_empty()) {
            ensure!(!self.columns[..index].contains(column), "{name}: two columns are named `{column}`; rename one");
            let is_slip = column != "context"
                && column.len().abs_diff(7) <= 1
                && pressgauge_input::nearest(column, &["context"]).is_some()
                && column.starts_with("cont");
            let is_settled = self.columns.iter().any(|column| column == "context") || definition.fields.is_some();
            ensure!(
                !is_slip || is_settled,
                "{name}: is the column `{column}` meant to be `context`? Name it so, or something else altogether"
            );
        }
        collector.leave_out("rows above the header", self.leading_rows.saturating_sub(1));
        for row in reader(file.reader()?, self.delimiter).into_records().skip(self.leading_rows) {
            let row = row.map_err(|error| anyhow!("{name}: {error}; save the file as UTF-8"))?;
            if row.iter().map(column_name).eq(self.columns.iter().cloned()) {
                collector.leave_out("repeats of the header", 1);
            } else if row.iter().any(|cell| !cell.trim().is_empty()) {
                let added = self.record(&row).and_then(|record| questions::add(&record, definition, collector));
                added.with_context(|| format!("{name}, line {}", line_of(&row)))?;
            }
        }
        Ok(())
    }

    fn record(&self, row: &StringRecord) -> Result<Value> {
        let (cells, columns) = (row.len(), self.columns.len());
        ensure!(
            row.iter().skip(columns).all(|cell| cell.trim().is_empty()),
            "it has {cells} cells for {columns} columns; put quotes around a cell that holds a `{}`",
            char::from(self.delimiter).escape_default()
        );
        let mut record: Map<String, Value> = self.columns.iter().cloned().zip(row.iter().map(Value::from)).collect();
        let answer = record.get_mut(&self.answer);
        let answer = answer.with_context(|| {
            format!("it has {cells} cells for {columns} columns, and no answer; check its quotes, or remove it")
        })?;
        // A spreadsheet that separates cells by semicolons writes decimals with a comma.
        static DECIMAL_COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?(\d+),(\d+)$"));
        let written = answer.as_str().unwrap_or_default().trim().to_owned();
        if let Some(number) = DECIMAL_COMMA.captures(&written) {
            let may_be_thousands = number[2].len() == 3 && number[1].len() <= 3 && !number[1].starts_with('0');
            ensure!(
                !may_be_thousands || self.delimiter != b';',
                "the answer {written} may have a decimal comma or a thousands separator; write it with a point, or with neither"
            );
            if !may_be_thousands && self.delimiter != b',' {
                *answer = written.replace(',', ".").into();
            }
        }
        Ok(record.into())
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

fn column_name(cell: &str) -> String {
    cell.trim().trim_matches('"').trim().to_lowercase()
}

fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}
