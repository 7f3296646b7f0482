//! Reads a table back into the list or the object that it was.

use foldhash::HashMap;

use super::columns::MAX_PATH;
use super::parse::{Parser, is_literal};
use super::syntax::{ALWAYS, EMBEDDED, HEADING, KEY_COLUMN, LOOKUP, Piece, REPEATED_LINE, USUALLY};
use super::tree::Json;

type Path<'a> = Vec<&'a str>;

#[derive(Default)]
struct Column<'a> {
    path: Path<'a>,
    /// Whether the rows have no cell for this column, because a rule gives its value.
    is_implied: bool,
    formula: Option<Formula<'a>>,
    repeated_lines: Vec<Json<'a>>,
    lookup: Option<HashMap<Json<'a>, Json<'a>>>,
}

enum Formula<'a> {
    Value(Json<'a>),
    Copy(Path<'a>),
    Text(Vec<Piece<'a, Path<'a>>>),
}

/// Makes a parser that reads tables as well as JSON.
pub(crate) fn parser_with_tables(text: &str) -> Parser<'_> {
    let mut parser = Parser::json(text);
    parser.read_table = Some(table);
    parser
}

fn table<'a>(parser: &mut Parser<'a>) -> Option<Json<'a>> {
    let is_keyed = !parser.eat("[") && parser.eat("{");
    let count: usize = parser.take_until(|byte| byte == b' ').parse().ok()?;
    parser.expect(HEADING)?;
    let columns = heading(parser)?;
    let places: HashMap<&[&str], usize> =
        columns.iter().enumerate().map(|(index, column)| (column.path.as_slice(), index)).collect();
    let mut records = Vec::new();
    for _ in 0..count {
        let (mut key, mut fields) = (None, Vec::new());
        for (column, cell) in columns.iter().zip(row(parser, &columns, &places)?) {
            match cell {
                Some((_, written)) if column.path.is_empty() => key = written,
                Some((value, _)) => {
                    parser.spend_budget(column.path.iter().map(|key| key.len()).sum())?;
                    insert(&mut fields, &column.path, value)?
                }
                None => {}
            }
        }
        records.push((key, Json::Object(fields)));
    }
    parser.expect(if is_keyed { "}" } else { "]" })?;
    match is_keyed {
        true => records.into_iter().map(|(key, record)| Some((key?, record))).collect::<Option<_>>().map(Json::Object),
        false => Some(Json::Array(records.into_iter().map(|(_, record)| record).collect())),
    }
}

/// Reads the heading, and returns the columns in their original order, with their rules.
fn heading<'a>(parser: &mut Parser<'a>) -> Option<Vec<Column<'a>>> {
    let mut listed = vec![Column { path: path(parser)?, ..Column::default() }];
    while parser.eat(",") {
        listed.push(Column { path: path(parser)?, ..Column::default() });
    }
    let places: HashMap<Path<'a>, usize> =
        listed.iter().enumerate().map(|(index, column)| (column.path.clone(), index)).collect();
    let mut implied = Vec::new();
    parser.expect("\n")?;
    while let Some(opening) = [ALWAYS, USUALLY, REPEATED_LINE, LOOKUP].into_iter().find(|opening| parser.eat(opening)) {
        let path = path(parser)?;
        parser.expect("=")?;
        let column = places.get(&path).map(|&index| &mut listed[index]);
        match opening {
            ALWAYS => {
                let formula = Some(formula(parser)?);
                parser.expect(" @")?;
                let index: usize = parser.take_until(|byte| byte == b'\n').parse().ok()?;
                implied.push((index, Column { path, is_implied: true, formula, ..Column::default() }));
            }
            USUALLY => column?.formula = Some(formula(parser)?),
            REPEATED_LINE => {
                let repeated_lines = &mut column?.repeated_lines;
                parser.expect(&format!("«{}»", repeated_lines.len() + 1))?;
                repeated_lines.push(Json::String(parser.string()?.into()));
            }
            _ => {
                let key = parser.string()?;
                parser.expect(" in ")?;
                let Json::Array(objects) = parser.value()? else { return None };
                let with_name = |object: Json<'a>| Some((object.field(key)?.clone(), object));
                column?.lookup = Some(objects.into_iter().map(with_name).collect::<Option<_>>()?);
            }
        }
        parser.expect("\n")?;
    }
    let (mut columns, mut listed) = (Vec::new(), listed.into_iter());
    for (index, column) in implied {
        columns.extend(listed.by_ref().take(index.checked_sub(columns.len())?));
        columns.push(column);
    }
    columns.extend(listed);
    Some(columns)
}

fn path<'a>(parser: &mut Parser<'a>) -> Option<Path<'a>> {
    let mut path = Vec::new();
    while !parser.eat(KEY_COLUMN) && path.len() < MAX_PATH {
        let key = match parser.rest.starts_with('"') {
            true => parser.string()?,
            false => Some(parser.take_until(|byte| b".,=\n}".contains(&byte))).filter(|key| needs_no_escapes(key))?,
        };
        path.push(key);
        if !parser.eat(".") {
            break;
        }
    }
    Some(path)
}

fn formula<'a>(parser: &mut Parser<'a>) -> Option<Formula<'a>> {
    if parser.eat("same as ") {
        let end = parser.rest.find(" @")?;
        let source = path(&mut Parser::json(&parser.rest[..end]));
        parser.rest = &parser.rest[end..];
        return source.map(Formula::Copy);
    }
    if !parser.rest.starts_with("f\"") {
        return parser.value().map(Formula::Value);
    }
    parser.expect("f")?;
    let mut text = Parser::json(parser.string().filter(|text| !text.contains('\\'))?);
    let mut pieces = Vec::new();
    while !text.rest.is_empty() {
        pieces.push(Piece::Fixed(text.take_until(|byte| byte == b'{' || byte == b'}')));
        if let Some(doubled) = ["{{", "}}"].into_iter().find(|doubled| text.eat(doubled)) {
            pieces.push(Piece::Fixed(&doubled[..1]));
        } else if text.eat("{}") {
            pieces.push(Piece::Gap);
        } else if !text.rest.is_empty() {
            text.expect("{")?;
            pieces.push(Piece::From(path(&mut text)?));
            text.expect("}")?;
        }
    }
    Some(Formula::Text(pieces))
}

/// A cell's value and, for a string, its text as it stands in the table.
type Cell<'a> = Option<(Json<'a>, Option<&'a str>)>;

fn row<'a>(parser: &mut Parser<'a>, columns: &[Column<'a>], places: &HashMap<&[&str], usize>) -> Option<Vec<Cell<'a>>> {
    let (mut cells, mut derived, mut separator) = (Vec::new(), Vec::new(), "");
    parser.spend_budget(columns.len())?;
    for (index, column) in columns.iter().enumerate() {
        if !column.is_implied {
            parser.expect(std::mem::replace(&mut separator, ","))?;
        }
        if column.is_implied || parser.eat("=") {
            let gap = if column.is_implied { "" } else { parser.take_until(ends_cell) };
            derived.push((index, (gap.is_empty() || needs_no_escapes(gap)).then_some(gap)?));
            cells.push(None);
        } else {
            cells.push(cell(parser, column)?);
        }
    }
    parser.expect("\n")?;
    let source = |path: &Path<'a>| Some(&cells[*places.get(path.as_slice())?].as_ref()?.0);
    let mut values = Vec::new();
    for (index, gap) in derived {
        let value = match columns[index].formula.as_ref()? {
            Formula::Value(value) => value.clone(),
            Formula::Copy(path) => source(path)?.clone(),
            Formula::Text(pieces) => {
                let mut text = String::new();
                for piece in pieces {
                    let part = match piece {
                        Piece::Fixed(fixed) => fixed,
                        Piece::From(path) => source(path)?.scalar()?,
                        Piece::Gap => gap,
                    };
                    parser.spend_budget(part.len() + 1)?;
                    text.push_str(part);
                }
                Json::String(text.into())
            }
        };
        parser.spend_budget(value.estimated_bytes())?;
        values.push((index, value));
    }
    values.into_iter().for_each(|(index, value)| cells[index] = Some((value, None)));
    Some(cells)
}

/// Reads one cell. The outer `None` is an error, and the inner one a missing key.
fn cell<'a>(parser: &mut Parser<'a>, column: &Column<'a>) -> Option<Cell<'a>> {
    let value = match parser.rest.starts_with(['"', '[', '{']) || parser.rest.starts_with(EMBEDDED) {
        true => parser.value()?,
        false => match parser.take_until(ends_cell) {
            "" => return Some(None),
            bare if is_literal(bare) => Json::Literal(bare),
            bare => needs_no_escapes(bare).then_some(Json::String(bare.into()))?,
        },
    };
    let written = if let Json::String(std::borrow::Cow::Borrowed(text)) = value { Some(text) } else { None };
    let mut look_up = |name: &Json<'a>| {
        let object = column.lookup.as_ref()?.get(name)?;
        parser.spend_budget(object.estimated_bytes()).map(|()| object.clone())
    };
    let value = match value {
        Json::Literal("null") => value,
        Json::Array(names) if column.lookup.is_some() => Json::Array(names.iter().map(look_up).collect::<Option<_>>()?),
        name if column.lookup.is_some() => look_up(&name)?,
        Json::String(text) if !column.repeated_lines.is_empty() => {
            let pieces = super::repeated_lines::replace_numbers(&text, &column.repeated_lines)?;
            parser.spend_budget(pieces.iter().map(|piece| piece.len()).sum())?;
            Json::String(pieces.concat().into())
        }
        other => other,
    };
    Some(Some((value, written)))
}

fn ends_cell(byte: u8) -> bool {
    byte == b',' || byte == b'\n'
}

/// Whether a text could stand between quotes as it is.
fn needs_no_escapes(text: &str) -> bool {
    !text.is_empty() && !text.bytes().any(|byte| byte == b'"' || byte == b'\\' || byte < b' ')
}

/// Puts a value into a record at `path`. The columns of a nested object stand together, so that object is the
/// last field if it is there at all.
fn insert<'a>(fields: &mut Vec<(&'a str, Json<'a>)>, path: &[&'a str], value: Json<'a>) -> Option<()> {
    let (key, inner) = path.split_first()?;
    if inner.is_empty() {
        fields.push((key, value));
        return Some(());
    }
    if fields.last().is_none_or(|(last, _)| last != key) {
        fields.push((key, Json::Object(Vec::new())));
    }
    if let Some((_, Json::Object(fields))) = fields.last_mut() { insert(fields, inner, value) } else { None }
}
