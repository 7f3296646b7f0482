//! Writes JSON with its lists of objects as tables.

use std::fmt::Write;

use super::columns::{Cell, Column, distinct, objects_in, tabulate};
use super::parse::Parser;
use super::read::{ALWAYS, KEY_COLUMN, LOOKUP, PASSAGE, USUALLY};
use super::rules::{self, Formula, Piece, Rule};
use super::tree::{Json, Style, escaped, unescaped};
use super::{EMBEDDED, HEADING, LOSSY_HEADING, select};
use crate::{Goal, Level, MIN_BYTES};

const MIN_ROWS: usize = 3;
/// An object with fewer fields is more likely a record than a collection of them.
const MIN_KEYED_ROWS: usize = 6;
const MAX_STRINGS_AROUND: usize = 2;

pub(crate) struct Writer<'g> {
    pub(crate) out: String,
    goal: Goal<'g>,
    /// How many strings hold what is being written.
    strings_around: usize,
}

impl<'g> Writer<'g> {
    pub(crate) fn new(goal: Goal<'g>, capacity: usize) -> Writer<'g> {
        Writer { out: String::with_capacity(capacity), goal, strings_around: 0 }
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

    /// Writes a string that holds JSON or, at a lossy level, a log. `false` if it holds neither.
    fn inner_content(&mut self, written: &str) -> bool {
        let (is_json, is_lossy) = (written.starts_with(['[', '{']), self.goal.level != Level::Lossless);
        if written.len() < MIN_BYTES
            || self.strings_around >= MAX_STRINGS_AROUND
            || !(is_json || is_lossy && written.contains("\\n"))
        {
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
        let shortened = is_lossy.then(|| crate::text::shorten(&text, self.goal)).flatten();
        shortened.map(|shortened| self.out.extend(["\"", &escaped(&shortened), "\""])).is_some()
    }

    fn list_as_table(&mut self, items: &[&Json<'_>]) -> bool {
        let records: Option<Vec<Cell<'_, '_>>> =
            items.iter().map(|item| matches!(item, Json::Object(_)).then_some(Some(*item))).collect();
        records.and_then(|records| tabulate(&records, &[])).map(|columns| self.table(['[', ']'], &columns)).is_some()
    }

    fn object_as_table(&mut self, fields: &[(&str, Json<'_>)]) -> bool {
        let records: Option<Vec<Cell<'_, '_>>> =
            fields.iter().map(|(_, value)| matches!(value, Json::Object(_)).then_some(Some(value))).collect();
        let Some(columns) = records.and_then(|records| tabulate(&records, &[])) else { return false };
        let keys: Vec<Json<'_>> = fields.iter().map(|(key, _)| Json::String((*key).into())).collect();
        let key_column = Column { path: Vec::new(), cells: keys.iter().map(Some).collect(), lookup_key: None };
        self.table(['{', '}'], &std::iter::once(key_column).chain(columns).collect::<Vec<_>>());
        true
    }

    fn table(&mut self, [open, close]: [char; 2], columns: &[Column<'_, '_>]) {
        let rules = rules::find(columns, self.goal.level == Level::Lossless);
        let shown: Vec<usize> = (0..columns.len()).filter(|&index| !matches!(rules[index], Rule::Always(_))).collect();
        let rows = columns[0].cells.len();
        let kept = select::rows_to_keep(shown.iter().map(|&index| columns[index].cells.as_slice()), rows, self.goal);
        let _ = match rows - kept.len() {
            0 => write!(self.out, "{open}{rows}{HEADING}"),
            left_out => write!(self.out, "{open}{} of {rows} rows, {left_out}{LOSSY_HEADING}", kept.len()),
        };
        self.out.push_str(&shown.iter().map(|&index| name(&columns[index])).collect::<Vec<_>>().join(","));
        for (index, (column, rule)) in columns.iter().zip(&rules).enumerate() {
            self.rule(columns, index, rule);
            if let Some(key) = column.lookup_key {
                self.lookup(column, key, &kept);
            }
        }
        for row in kept {
            for &index in &shown {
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
        self.out.extend(['\n', close]);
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
