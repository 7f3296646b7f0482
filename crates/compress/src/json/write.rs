//! Writes JSON with its lists of objects as tables.

use std::fmt::Write;

use super::columns::{Cell, Column, MIN_KEYED_ROWS, distinct, objects_in, tabulate};
use super::rules::{self, Formula, Rule};
use super::syntax::{
    ALWAYS, EMBEDDED, HEADING, LOOKUP, LOSSY_HEADING, LOSSY_RECORDS, Piece, REPEATED_LINE, USUALLY, needs_no_quotes,
};
use super::tree::{Json, Style, escaped, unescaped};
use super::{parse, select, summary};
use crate::compressed::MIN_INPUT_BYTES;
use crate::{Goal, Level, line_ends};

const MIN_ROWS: usize = 3;
/// An agent pays for a result on every later turn, so even the keys of a second record are worth saving.
const MIN_ROWS_FOR_AGENT: usize = 2;
/// In a shorter table a rule saves little, and an agent would have to work out a value that it could have copied.
const MIN_ROWS_WITH_RULES_FOR_AGENT: usize = 8;
const MAX_STRING_DEPTH: usize = 2;
/// Up to this size, the records that a lossy level keeps stay JSON, which is read better than a table.
const MAX_PLAIN_BYTES: usize = 1200;
/// A string with no line break is worth shortening only from this size.
const MIN_PROSE_BYTES: usize = 2400;
/// It takes about this many bytes to say that rows were left out.
const NOTICE_BYTES: usize = 60;

pub(crate) struct Writer<'g> {
    pub(crate) out: String,
    pub(crate) is_lossy: bool,
    goal: Goal<'g>,
    /// Whether what is being written is inside a record.
    is_in_record: bool,
    /// The number of JSON strings that what is being written is nested in.
    string_depth: usize,
}

/// The rows of a list that are written, and what is said of the others.
struct KeptRows {
    /// The number of rows in the whole list.
    total: usize,
    kept: Vec<usize>,
    summary: String,
}

impl<'g> Writer<'g> {
    pub(crate) fn new(goal: Goal<'g>, capacity: usize) -> Writer<'g> {
        Writer { out: String::with_capacity(capacity), is_lossy: false, goal, is_in_record: false, string_depth: 0 }
    }

    pub(crate) fn value(&mut self, json: &Json<'_>) {
        match json {
            Json::String(text) if self.string_content(text) => {}
            Json::Array(items) if items.len() >= self.min_rows() && self.records(&[], &Vec::from_iter(items)) => {}
            Json::Object(fields) if fields.len() >= MIN_KEYED_ROWS && self.object_as_table(fields) => {}
            Json::Array(items) => self.joined(['[', ']'], items, Self::value),
            Json::Object(fields) => self.joined(['{', '}'], fields, |writer, (key, value)| {
                writer.out.extend(["\"", key, "\":"]);
                writer.value(value);
            }),
            scalar => scalar.write(Style::Minified, 0, &mut self.out),
        }
    }

    fn min_rows(&self) -> usize {
        if self.goal.level == Level::Agent { MIN_ROWS_FOR_AGENT } else { MIN_ROWS }
    }

    /// At `agent`, whatever is to go has been taken out of the value before it is written.
    fn may_leave_out(&self) -> bool {
        !self.goal.level.is_reversible() && self.goal.level != Level::Agent
    }

    fn joined<T>(&mut self, [open, close]: [char; 2], items: &[T], write: impl Fn(&mut Self, &T)) {
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { "," });
            write(self, item);
        }
        self.out.push(close);
    }

    /// Writes a string that holds JSON or, at a lossy level, a long text. Returns `false` if it holds neither.
    fn string_content(&mut self, written: &str) -> bool {
        let is_json = written.starts_with(['[', '{']) && self.goal.level != Level::Plain;
        let is_lossy = self.may_leave_out() && (written.len() >= MIN_PROSE_BYTES || written.contains("\\n"));
        if written.len() < MIN_INPUT_BYTES || self.string_depth >= MAX_STRING_DEPTH || !(is_json || is_lossy) {
            return false;
        }
        let Some(text) = unescaped(written) else { return false };
        if is_json && let Some(json) = parse::json(&text) {
            let Some(style) = Style::of(&json, &text) else { return false };
            if escaped(&text) != written {
                return false;
            }
            let _ = write!(self.out, "{EMBEDDED}{style})");
            self.string_depth += 1;
            self.value(&json);
            self.string_depth -= 1;
            return true;
        }
        // The texts of many records would each be sent to the embedder.
        let goal = Goal { embedder: if self.is_in_record { None } else { self.goal.embedder }, ..self.goal };
        if is_lossy && let Some(shortened) = line_ends::compress_keeping(&text, |text| crate::text::shorten(text, goal))
        {
            self.out.extend(["\"", &escaped(&shortened.text), "\""]);
            self.is_lossy = true;
            return true;
        }
        false
    }

    fn object_as_table(&mut self, fields: &[(&str, Json<'_>)]) -> bool {
        let (keys, records): (Vec<Json<'_>>, Vec<&Json<'_>>) =
            fields.iter().map(|(key, value)| (Json::String((*key).into()), value)).unzip();
        self.records(&keys, &records)
    }

    /// Writes a list or, given `keys`, an object. Returns `false` if its values are not records of one kind.
    fn records(&mut self, keys: &[Json<'_>], records: &[&Json<'_>]) -> bool {
        let brackets = if keys.is_empty() { ['[', ']'] } else { ['{', '}'] };
        let is_plain = self.goal.level == Level::Plain;
        if !records.iter().all(|record| matches!(record, Json::Object(_))) || (is_plain && self.is_in_record) {
            return false;
        }
        let cells: Vec<Cell<'_>> = records.iter().copied().map(Some).collect();
        let Some(mut columns) = (if is_plain { Some(Vec::new()) } else { tabulate(&cells, &[]) }) else { return false };
        if !keys.is_empty() && !is_plain {
            columns.insert(0, Column { path: Vec::new(), cells: keys.iter().map(Some).collect(), lookup_key: None });
        }
        let rules = match self.goal.level {
            Level::Agent if records.len() < MIN_ROWS_WITH_RULES_FOR_AGENT => {
                columns.iter().map(|_| Rule::None).collect()
            }
            level => rules::find(&columns, matches!(level, Level::Lossless | Level::Agent)),
        };
        let shown: Vec<usize> = (0..columns.len()).filter(|&index| !matches!(rules[index], Rule::Always(_))).collect();
        let choice = self.choose(&shown.iter().map(|&index| &columns[index]).collect::<Vec<_>>(), keys, records);
        let mut kept_bytes = choice.kept.iter().map(|&row| records[row].estimated_bytes());
        let mut is_short = || kept_bytes.try_fold(MAX_PLAIN_BYTES, usize::checked_sub).is_some();
        let was_in_record = std::mem::replace(&mut self.is_in_record, true);
        self.out.push(brackets[0]);
        match is_plain || (self.may_leave_out() && !was_in_record && is_short()) {
            true => self.records_as_json(keys, records, &choice),
            false => self.table(&columns, &rules, &shown, &choice),
        }
        self.out.extend(['\n', brackets[1]]);
        self.is_in_record = was_in_record;
        true
    }

    /// Chooses the rows to write. All stay unless leaving some out saves more than the notice costs.
    fn choose(&mut self, columns: &[&Column<'_>], keys: &[Json<'_>], records: &[&Json<'_>]) -> KeptRows {
        let total = records.len();
        let all_rows = || KeptRows { total, kept: (0..total).collect(), summary: String::new() };
        let Some((kept, failures_left_out)) = select::rows_to_keep(columns, keys, records, self.goal) else {
            return all_rows();
        };
        let left_out: Vec<usize> = (0..total).filter(|row| kept.binary_search(row).is_err()).collect();
        let summary = summary::describe_rows(columns, &left_out, failures_left_out);
        let cells = left_out.iter().flat_map(|&row| columns.iter().filter_map(move |column| column.cells[row]));
        let is_worth_it =
            cells.map(Json::estimated_bytes).try_fold(summary.len() + NOTICE_BYTES, usize::checked_sub).is_none();
        self.is_lossy |= is_worth_it;
        if is_worth_it { KeptRows { total, kept, summary } } else { all_rows() }
    }

    fn records_as_json(&mut self, keys: &[Json<'_>], records: &[&Json<'_>], choice: &KeptRows) {
        let KeptRows { total, kept, summary } = choice;
        if kept.len() < *total {
            let (left_out, with) = (total - kept.len(), if summary.is_empty() { "" } else { ", with " });
            let _ = write!(self.out, "{} of {total}{LOSSY_RECORDS}{left_out}{with}{summary}", kept.len());
        }
        for (place, &row) in kept.iter().enumerate() {
            self.out.push_str(if place == 0 { "\n" } else { ",\n" });
            self.out.extend(keys.get(row).and_then(Json::scalar).into_iter().flat_map(|key| ["\"", key, "\":"]));
            self.value(records[row]);
        }
    }

    fn table(&mut self, columns: &[Column<'_>], rules: &[Rule<'_>], shown: &[usize], choice: &KeptRows) {
        let KeptRows { total, kept, summary } = choice;
        let _ = match total - kept.len() {
            0 => write!(self.out, "{total}{HEADING}"),
            left_out => write!(self.out, "{} of {total} rows, {left_out}{LOSSY_HEADING}", kept.len()),
        };
        self.out.push_str(&shown.iter().map(|&index| columns[index].name()).collect::<Vec<_>>().join(","));
        if !summary.is_empty() {
            self.out.extend(["\n those left out have ", summary]);
        }
        for (index, (column, rule)) in columns.iter().zip(rules).enumerate() {
            self.rule(columns, index, rule);
            if let Some(key) = column.lookup_key {
                self.lookup(column, key, kept);
            }
        }
        for &row in kept {
            for &index in shown {
                self.out.push(if index == shown[0] { '\n' } else { ',' });
                match (columns[index].cells[row], &rules[index], columns[index].lookup_key) {
                    (None, ..) => {}
                    (Some(Json::Array(objects)), _, Some(key)) => self.joined(['[', ']'], objects, |writer, object| {
                        object.field(key).unwrap_or(object).write(Style::Minified, 0, &mut writer.out);
                    }),
                    (Some(object), _, Some(key)) => self.cell(object.field(key).unwrap_or(object)),
                    (Some(value), Rule::Usually(pieces), _) => match rules::fill_gap(pieces, columns, index, row) {
                        Some(gap) => self.out.extend(["=", gap]),
                        None => self.cell(value),
                    },
                    (Some(Json::String(text)), Rule::RepeatedLines(repeated_lines), _) => {
                        self.cell(&Json::String(repeated_lines.replace_by_numbers(text).into()))
                    }
                    (Some(Json::String(key)), ..) if columns[index].path.is_empty() && !needs_no_quotes(key) => {
                        self.out.extend(["\"", key, "\""])
                    }
                    (Some(value), ..) => self.cell(value),
                }
            }
        }
    }

    fn rule(&mut self, columns: &[Column<'_>], index: usize, rule: &Rule<'_>) {
        match rule {
            Rule::None => {}
            Rule::Always(formula) => {
                self.out.extend(["\n", ALWAYS, &columns[index].name(), "="]);
                match formula {
                    Formula::Value(value) => self.value(value),
                    Formula::Copy(source) => self.out.extend(["same as ", &columns[*source].name()]),
                    Formula::Text(pieces) => self.text_formula(columns, pieces),
                }
                let _ = write!(self.out, " @{index}");
            }
            Rule::Usually(pieces) => {
                self.out.extend(["\n", USUALLY, &columns[index].name(), "="]);
                self.text_formula(columns, pieces);
            }
            Rule::RepeatedLines(repeated_lines) => {
                for (number, line) in (1..).zip(&repeated_lines.lines) {
                    let _ = write!(self.out, "\n{REPEATED_LINE}{}=«{number}»\"{line}\"", columns[index].name());
                }
            }
        }
    }

    fn text_formula(&mut self, columns: &[Column<'_>], pieces: &[Piece<'_>]) {
        let piece = |piece: &Piece<'_>| match *piece {
            Piece::Fixed(text) => text.replace('{', "{{").replace('}', "}}"),
            Piece::Gap => "{}".to_owned(),
            Piece::From(source) => format!("{{{}}}", columns[source].name()),
        };
        self.out.extend(["f\"", &pieces.iter().map(piece).collect::<String>(), "\""]);
    }

    /// Writes the objects that the rows name. None may be left out, or a name would lead nowhere.
    fn lookup(&mut self, column: &Column<'_>, key: &str, rows: &[usize]) {
        let objects = distinct(rows.iter().filter_map(|&row| column.cells[row]).flat_map(objects_in));
        let _ = write!(self.out, "\n{LOOKUP}{}=\"{key}\" in ", column.name());
        let level = std::mem::replace(&mut self.goal.level, Level::Lossless);
        if objects.len() < 2 || !self.records(&[], &objects) {
            self.joined(['[', ']'], &objects, |writer, object| writer.value(object));
        }
        self.goal.level = level;
    }

    fn cell(&mut self, value: &Json<'_>) {
        match value {
            Json::String(text) if needs_no_quotes(text) => self.out.push_str(text),
            other => self.value(other),
        }
    }
}
