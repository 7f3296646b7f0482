//! Questions in CSV or TSV, as a spreadsheet saves them.

use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use pressgauge_support::{TextFile, pattern};
use regex::Regex;
use serde_json::{Map, Value};

use super::questions;
use crate::collector::Collector;
use crate::manifest::Definition;

const DELIMITERS: [u8; 3] = *b",;\t";
/// This is read after the file as a row of its own, unless an open quote swallows it.
const END: &str = "\u{1}";
/// The header may stand under a title.
const ROWS_SEARCHED: usize = 20;
/// MMLU's files have these columns, and no header.
const MMLU_COLUMNS: [&str; 6] = ["question", "a", "b", "c", "d", "answer"];

pub(crate) struct Table {
    delimiter: u8,
    pub(crate) columns: Vec<String>,
    answer: String,
    /// The header and what stands above it.
    leading_rows: usize,
}

impl Table {
    /// Gives `None` if this is no table of questions. In a file that `is_named_so`, half a header is an error.
    pub(crate) fn find(head: &str, is_named_so: bool, definition: &Definition) -> Result<Option<Table>> {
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
                    // Source code may list the two words as well.
                    [true, true] if is_named_so || rows.get(index + 1).is_some_and(|next| next.len() == row.len()) => {
                        return Ok(Some(Table { delimiter, columns, answer, leading_rows: index + 1 }));
                    }
                    [has_question, _] if is_like(&question) || is_like(&answer) => {
                        half = half.or(Some((line_of(row), if has_question { &answer } else { &question })))
                    }
                    _ => {}
                }
            }
            let is_mmlu =
                |row: &StringRecord| row.len() == MMLU_COLUMNS.len() && matches!(row[5].trim(), "A" | "B" | "C" | "D");
            let leading_rows = rows.iter().take_while(|row| row.iter().skip(1).all(str::is_empty)).count();
            let filled = || rows[leading_rows..].iter().filter(|row| !is_blank(row));
            if filled().all(is_mmlu) && filled().any(|row| row[0].split(' ').count() > 2 || row[0].ends_with('?')) {
                return Ok(Some(Table {
                    delimiter,
                    columns: MMLU_COLUMNS.map(str::to_owned).into(),
                    answer,
                    leading_rows,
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
        for column in &self.columns {
            let is_slip = column != "context"
                && column.len().abs_diff(7) <= 1
                && pressgauge_support::nearest(column, &["context"]).is_some()
                && column.starts_with("cont");
            let is_settled = self.columns.iter().any(|column| column == "context") || definition.fields.is_some();
            ensure!(
                !is_slip || is_settled,
                "{name}: is the column `{column}` meant to be `context`? Name it so, or something else altogether"
            );
        }
        collector.notes.leave_out("rows above the header", self.leading_rows.saturating_sub(1));
        let repeats =
            self.for_each_row(file, |record| questions::add(&self.with_decimal_point(record)?, definition, collector))?;
        collector.notes.leave_out("repeats of the header", repeats);
        Ok(())
    }

    /// Hands `visit` each row by the names of its columns, and returns how often the header was repeated.
    pub(crate) fn for_each_row(
        &self,
        file: &TextFile,
        mut visit: impl FnMut(Map<String, Value>) -> Result<()>,
    ) -> Result<usize> {
        let (name, meter, mut repeats) = (file.path().display(), pressgauge_support::RecordMeter::default(), 0);
        for (index, column) in self.columns.iter().enumerate().filter(|(_, column)| !column.is_empty()) {
            ensure!(!self.columns[..index].contains(column), "{name}: two columns are named `{column}`; rename one");
        }
        for row in reader(meter.limit(file.reader()?).chain(&b"\n"[..]).chain(END.as_bytes()), self.delimiter)
            .into_records()
            .skip(self.leading_rows)
        {
            meter.end_record();
            let row = row.map_err(|error| anyhow!("{name}: {error}"))?;
            if row.as_slice() == END {
                break;
            }
            ensure!(
                !row.as_slice().ends_with(END),
                "{name}, line {}: a quote is never closed; close it, or double it inside a quoted cell",
                line_of(&row)
            );
            if row.iter().map(column_name).eq(self.columns.iter().cloned()) {
                repeats += 1;
            } else if !is_blank(&row) {
                self.record(&row).and_then(&mut visit).with_context(|| format!("{name}, line {}", line_of(&row)))?;
            }
        }
        Ok(repeats)
    }

    fn record(&self, row: &StringRecord) -> Result<Map<String, Value>> {
        let is_split = |cell: &str| cell.starts_with(" \"") && cell.matches('"').count() == 1;
        ensure!(!row.iter().any(is_split), "a space stands before a cell's opening quote; remove it");
        let (cells, columns) = (row.len(), self.columns.len());
        ensure!(
            row.iter().skip(columns).all(|cell| cell.trim().is_empty()),
            "it has {cells} cells for {columns} columns; put quotes around a cell that holds a `{}`",
            char::from(self.delimiter).escape_default()
        );
        let record: Map<String, Value> = self.columns.iter().cloned().zip(row.iter().map(Value::from)).collect();
        ensure!(
            record.contains_key(&self.answer),
            "it fills {cells} of {columns} columns, and has no answer; check its quotes, or remove it"
        );
        Ok(record)
    }

    /// A spreadsheet that separates cells by semicolons writes decimals with a comma.
    fn with_decimal_point(&self, mut record: Map<String, Value>) -> Result<Value> {
        let answer = record.entry(&self.answer).or_insert(Value::Null);
        static DECIMAL_COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+$"));
        static MAY_BE_THOUSANDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?[1-9]\d{0,2}[.,]\d{3}$"));
        let written = answer.as_str().unwrap_or_default().trim().to_owned();
        if MAY_BE_THOUSANDS.is_match(&written) {
            ensure!(
                self.delimiter != b';',
                "the answer {written} may have a decimal mark or a thousands separator; drop the separator, or add a zero"
            );
        } else if DECIMAL_COMMA.is_match(&written) && self.delimiter != b',' {
            *answer = written.replace('.', "").replace(',', ".").into();
        }
        Ok(record.into())
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

fn is_blank(row: &StringRecord) -> bool {
    row.iter().all(|cell| cell.trim().is_empty())
}

fn column_name(cell: &str) -> String {
    cell.trim().trim_matches('"').trim().to_lowercase()
}

fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}
