//! Writes JSON with its lists of objects as tables.

use std::fmt::Write;

use super::columns::{Cell, Column, distinct, objects_in, tabulate};
use super::parse::Parser;
use super::read::{ALWAYS, KEY_COLUMN, LOOKUP, PASSAGE, USUALLY};
use super::rules::{self, Formula, Piece, Rule};
use super::select::Selection;
use super::tree::{Json, Style, escaped, unescaped};
use super::{EMBEDDED, HEADING, LOSSY_HEADING, LOSSY_RECORDS, select, summary};
use crate::{Goal, Level, MIN_BYTES, line_ends};

const MIN_ROWS: usize = 3;
/// An object with fewer fields is more likely a record than a collection of them.
pub(super) const MIN_KEYED_ROWS: usize = 6;
const MAX_STRINGS_AROUND: usize = 2;
/// Up to this size, the records that a lossy level keeps stay JSON, which is read better than a table.
const MAX_PLAIN_BYTES: usize = 1200;
/// A string with no line break is worth shortening only from this size.
const MIN_PROSE_BYTES: usize = 2400;
/// About what it takes to say that rows were left out.
const NOTICE_BYTES: usize = 60;

pub(crate) struct Writer<'g> {
    pub(crate) out: String,
    pub(crate) is_lossy: bool,
    goal: Goal<'g>,
    /// Whether what is being written is inside a record.
    is_in_record: bool,
    /// How many strings hold what is being written.
    strings_around: usize,
}

/// The rows to write, of so many, and what is said of the others.
struct Choice {
    rows: usize,
    kept: Vec<usize>,
    summary: String,
}

impl<'g> Writer<'g> {
    pub(crate) fn new(goal: Goal<'g>, capacity: usize) -> Writer<'g> {
        Writer { out: String::with_capacity(capacity), is_lossy: false, goal, is_in_record: false, strings_around: 0 }
    }

    pub(crate) fn value(&mut self, json: &Json<'_>) {
        match json {
            Json::String(text) if self.inner_content(text) => {}
            Json::Array(items) if items.len() >= MIN_ROWS && self.list_as_table(&items.iter().collect::<Vec<_>>()) => {}
            Json::Object(fields) if fields.len() >= MIN_KEYED_ROWS && self.object_as_table(fields) => {}
            Json::Array(items) => self.joined(['[', ']'], items, Self::value),
            Json::Object(fields) => self.joined(['{', '}'], fields, |writer, (key, value)| {
                writer.out.extend(["\"", key, "\":"]);
                writer.value(value);
            }),
            scalar => scalar.write(Style::Minified, 0, &mut self.out),
        }
    }

    fn joined<T>(&mut self, [open, close]: [char; 2], items: &[T], write: impl Fn(&mut Self, &T)) {
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            self.out.extend((index > 0).then_some(','));
            write(self, item);
        }
        self.out.push(close);
    }

    /// Writes a string that holds JSON or, at a lossy level, a long text. `false` if it holds neither.
    fn inner_content(&mut self, written: &str) -> bool {
        let is_json = written.starts_with(['[', '{']) && self.goal.level != Level::Plain;
        let is_lossy =
            !self.goal.level.is_reversible() && (written.len() >= MIN_PROSE_BYTES || written.contains("\\n"));
        if written.len() < MIN_BYTES || self.strings_around >= MAX_STRINGS_AROUND || !(is_json || is_lossy) {
            return false;
        }
        let Some(text) = unescaped(written) else { return false };
        if let Some(json) = is_json.then(|| Parser::json(&text).whole()).flatten() {
            let Some(style) = Style::of(&json, &text).filter(|_| escaped(&text) == written) else { return false };
            let _ = write!(self.out, "{EMBEDDED}{style})");
            self.strings_around += 1;
            self.value(&json);
            self.strings_around -= 1;
            return true;
        }
        // The texts of many records would each be sent to the embedder.
        let goal = Goal { embedder: self.goal.embedder.filter(|_| !self.is_in_record), ..self.goal };
        let shortened = is_lossy.then(|| line_ends::keeping(&text, |text| crate::text::shorten(text, goal))).flatten();
        self.is_lossy |= shortened.is_some();
        shortened.map(|shortened| self.out.extend(["\"", &escaped(&shortened.text), "\""])).is_some()
    }

    fn list_as_table(&mut self, items: &[&Json<'_>]) -> bool {
        self.records(&[], items)
    }

    fn object_as_table(&mut self, fields: &[(&str, Json<'_>)]) -> bool {
        let (keys, records): (Vec<Json<'_>>, Vec<&Json<'_>>) =
            fields.iter().map(|(key, value)| (Json::String((*key).into()), value)).unzip();
        self.records(&keys, &records)
    }

    /// Writes a list or, given `keys`, an object. `false` if its values are not records of one kind.
    fn records(&mut self, keys: &[Json<'_>], records: &[&Json<'_>]) -> bool {
        let brackets = if keys.is_empty() { ['[', ']'] } else { ['{', '}'] };
        let is_plain = self.goal.level == Level::Plain;
        if !records.iter().all(|record| matches!(record, Json::Object(_))) || (is_plain && self.is_in_record) {
            return false;
        }
        let cells: Vec<Cell<'_, '_>> = records.iter().copied().map(Some).collect();
        let Some(mut columns) = (if is_plain { Some(Vec::new()) } else { tabulate(&cells, &[]) }) else { return false };
        if !keys.is_empty() && !is_plain {
            columns.insert(0, Column { path: Vec::new(), cells: keys.iter().map(Some).collect(), lookup_key: None });
        }
        let rules = rules::find(&columns, self.goal.level == Level::Lossless);
        let shown: Vec<usize> = (0..columns.len()).filter(|&index| !matches!(rules[index], Rule::Always(_))).collect();
        let choice = self.choose(&shown.iter().map(|&index| &columns[index]).collect::<Vec<_>>(), keys, records);
        let is_short = || {
            choice.kept.iter().try_fold(MAX_PLAIN_BYTES, |left, &row| left.checked_sub(records[row].weight())).is_some()
        };
        let was_in_record = std::mem::replace(&mut self.is_in_record, true);
        self.out.push(brackets[0]);
        match is_plain || (!self.goal.level.is_reversible() && !was_in_record && is_short()) {
            true => self.lines(keys, records, &choice),
            false => self.table(&columns, &rules, &shown, &choice),
        }
        self.out.extend(['\n', brackets[1]]);
        self.is_in_record = was_in_record;
        true
    }

    fn choose(&mut self, columns: &[&Column<'_, '_>], keys: &[Json<'_>], records: &[&Json<'_>]) -> Choice {
        let rows = records.len();
        let Selection { kept, failures_left_out } =
            select::rows_to_keep(columns.iter().map(|column| column.cells.as_slice()), keys, records, self.goal);
        let left_out: Vec<usize> =
            (0..rows).filter(|row| kept.len() < rows && kept.binary_search(row).is_err()).collect();
        let summary = summary::of(
            columns.iter().filter(|_| !left_out.is_empty()).map(|column| (name(column), column.cells.as_slice())),
            &left_out,
            failures_left_out,
        );
        let cells = left_out.iter().flat_map(|&row| columns.iter().filter_map(move |column| column.cells[row]));
        let pays = cells.map(Json::weight).try_fold(summary.len() + NOTICE_BYTES, usize::checked_sub).is_none();
        self.is_lossy |= pays;
        match pays {
            true => Choice { rows, kept, summary },
            false => Choice { rows, kept: (0..rows).collect(), summary: String::new() },
        }
    }

    fn lines(&mut self, keys: &[Json<'_>], records: &[&Json<'_>], Choice { rows, kept, summary }: &Choice) {
        if kept.len() < *rows {
            let (left_out, with) = (rows - kept.len(), if summary.is_empty() { "" } else { ", with " });
            let _ = write!(self.out, "{} of {rows}{LOSSY_RECORDS}{left_out}{with}{summary}", kept.len());
        }
        for (place, &row) in kept.iter().enumerate() {
            self.out.push_str(if place == 0 { "\n" } else { ",\n" });
            self.out.extend(keys.get(row).and_then(Json::scalar).into_iter().flat_map(|key| ["\"", key, "\":"]));
            self.value(records[row]);
        }
    }

    fn table(&mut self, columns: &[Column<'_, '_>], rules: &[Rule<'_, '_>], shown: &[usize], choice: &Choice) {
        let Choice { rows, kept, summary } = choice;
        let _ = match rows - kept.len() {
            0 => write!(self.out, "{rows}{HEADING}"),
            left_out => write!(self.out, "{} of {rows} rows, {left_out}{LOSSY_HEADING}", kept.len()),
        };
        self.out.push_str(&shown.iter().map(|&index| name(&columns[index])).collect::<Vec<_>>().join(","));
        self.out.extend((!summary.is_empty()).then(|| format!("\n those left out have {summary}")));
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
                    (Some(value), Rule::Usually(formula), _) => match formula.gap(columns, index, row) {
                        Some(gap) => self.out.extend(["=", gap]),
                        None => self.cell(value),
                    },
                    (Some(Json::String(text)), Rule::Passages(passages), _) => {
                        self.cell(&Json::String(passages.taken_out_of(text).into()))
                    }
                    (Some(Json::String(key)), ..) if columns[index].path.is_empty() && !can_go_bare(key) => {
                        self.out.extend(["\"", key, "\""])
                    }
                    (Some(value), ..) => self.cell(value),
                }
            }
        }
    }

    fn rule(&mut self, columns: &[Column<'_, '_>], index: usize, rule: &Rule<'_, '_>) {
        match rule {
            Rule::None => {}
            Rule::Always(formula) => {
                self.out.extend(["\n", ALWAYS, &name(&columns[index]), "="]);
                self.formula(columns, formula);
                let _ = write!(self.out, " @{index}");
            }
            Rule::Usually(formula) => {
                self.out.extend(["\n", USUALLY, &name(&columns[index]), "="]);
                self.formula(columns, formula);
            }
            Rule::Passages(passages) => {
                for (number, line) in (1..).zip(&passages.lines) {
                    let _ = write!(self.out, "\n{PASSAGE}{}=«{number}»\"{line}\"", name(&columns[index]));
                }
            }
        }
    }

    fn formula(&mut self, columns: &[Column<'_, '_>], formula: &Formula<'_, '_>) {
        let piece = |piece: &Piece<'_>| match *piece {
            Piece::Fixed(text) => text.replace('{', "{{").replace('}', "}}"),
            Piece::Gap => "{}".to_owned(),
            Piece::From(source) => format!("{{{}}}", name(&columns[source])),
        };
        match formula {
            Formula::Value(value) => self.value(value),
            Formula::Copy(source) => self.out.extend(["same as ", &name(&columns[*source])]),
            Formula::Text(pieces) => self.out.extend(["f\"", &pieces.iter().map(piece).collect::<String>(), "\""]),
        }
    }

    /// The objects that the rows name. None may be left out, or a name would lead nowhere.
    fn lookup(&mut self, column: &Column<'_, '_>, key: &str, rows: &[usize]) {
        let objects = distinct(rows.iter().filter_map(|&row| column.cells[row]).flat_map(objects_in));
        let _ = write!(self.out, "\n{LOOKUP}{}=\"{key}\" in ", name(column));
        let level = std::mem::replace(&mut self.goal.level, Level::Lossless);
        if objects.len() < 2 || !self.list_as_table(&objects) {
            self.joined(['[', ']'], &objects, |writer, object| writer.value(object));
        }
        self.goal.level = level;
    }

    fn cell(&mut self, value: &Json<'_>) {
        match value {
            Json::String(text) if can_go_bare(text) => self.out.push_str(text),
            other => self.value(other),
        }
    }
}

/// A scalar as a cell would hold it.
pub(super) fn bare(value: &Json<'_>) -> String {
    match value {
        Json::String(text) if can_go_bare(text) => text.to_string(),
        other => other.written(Style::Minified),
    }
}

fn name(column: &Column<'_, '_>) -> String {
    let key = |key: &&str| if is_plain_key(key) { (*key).to_owned() } else { format!("\"{key}\"") };
    if column.path.is_empty() {
        KEY_COLUMN.to_owned()
    } else {
        column.path.iter().map(key).collect::<Vec<_>>().join(".")
    }
}

pub(super) fn is_plain_key(key: &str) -> bool {
    can_go_bare(key) && !key.contains(['.', '=', '{', '}', '@']) && !key.starts_with(KEY_COLUMN)
}

fn can_go_bare(text: &str) -> bool {
    // Anything that a reader could take for a number is quoted, not only what JSON would.
    let looks_literal = || matches!(text, "true" | "false" | "null") || text.parse::<f64>().is_ok();
    !text.is_empty()
        && !text.bytes().any(|byte| byte == b',' || byte == b'\\')
        && !text.starts_with(['[', '{', ']', '}', '='])
        && !text.starts_with(EMBEDDED)
        && text.trim().len() == text.len()
        && !looks_literal()
}
