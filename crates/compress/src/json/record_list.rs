//! Finds the records of a JSON original, so that an excerpt can give back some of them.

use foldhash::HashSet;

use super::columns::MIN_KEYED_ROWS;
use super::parse;
use super::tree::{Json, Style, unescaped};

/// The list that makes up most of a value.
pub(crate) struct RecordList<'t> {
    /// The records, each with its key if they are the fields of an object.
    records: Vec<(Option<&'t str>, &'t Json<'t>)>,
    /// The first field that tells the records apart. It is shown beside whichever fields are asked for.
    id_field: Option<&'t str>,
}

/// Parses a list or an object, or JSON Lines as a list.
pub(crate) fn parse_json_or_lines(text: &str) -> Option<Json<'_>> {
    let line = |line| parse::json(line).filter(|json| json.scalar().is_none());
    line(text).or_else(|| {
        let lines: Option<Vec<Json<'_>>> = text.lines().filter(|line| !line.trim().is_empty()).map(line).collect();
        lines.filter(|lines| !lines.is_empty()).map(Json::Array)
    })
}

/// Returns the text of a part to look in, in place of the whole, and whether that part is the field. The part is
/// the field of this name, or else a string that is most of the value.
pub(crate) fn part_to_search(json: &Json<'_>, field: &str) -> Option<(String, bool)> {
    if !field.is_empty()
        && let Some(value) = at_path(json, field)
        && !RecordList::of(json).has_field(field)
    {
        let text = value.string().map_or_else(|| Some(value.to_text(Style::Minified)), unescaped)?;
        return Some((text, true));
    }
    Some((unescaped(dominant_parts(json).last()?.string()?)?, false))
}

/// Yields the value, the part of it that is most of it, the same of that part, and so on.
fn dominant_parts<'t>(json: &'t Json<'t>) -> impl Iterator<Item = &'t Json<'t>> {
    std::iter::successors(Some(json), |outer| {
        let half = outer.estimated_bytes() / 2;
        parts(outer).into_iter().map(|(_, part)| part).find(|part| part.estimated_bytes() > half)
    })
}

fn parts<'t>(json: &'t Json<'t>) -> Vec<(Option<&'t str>, &'t Json<'t>)> {
    match json {
        Json::Array(items) => items.iter().map(|item| (None, item)).collect(),
        Json::Object(fields) => fields.iter().map(|(key, value)| (Some(*key), value)).collect(),
        _ => Vec::new(),
    }
}

fn at_path<'t>(json: &'t Json<'t>, path: &str) -> Option<&'t Json<'t>> {
    json.field(path).or_else(|| path.split('.').try_fold(json, |inner, key| inner.field(key)))
}

impl<'t> RecordList<'t> {
    pub(crate) fn of(json: &'t Json<'t>) -> RecordList<'t> {
        let is_list = |json: &&Json<'_>| match json {
            Json::Array(items) => items.len() > 1,
            Json::Object(fields) => {
                fields.len() >= MIN_KEYED_ROWS && fields.iter().all(|(_, value)| value.fields().is_some())
            }
            _ => false,
        };
        let records = parts(dominant_parts(json).find(is_list).unwrap_or(json));
        let tells_apart = |key: &&str| {
            let mut seen = HashSet::default();
            let mut names = records.iter().map(|(_, record)| record.field(key).and_then(Json::scalar));
            names.all(|name| name.is_some_and(|name| seen.insert(name)))
        };
        let first = records.first().filter(|(key, _)| key.is_none()).and_then(|(_, record)| record.fields());
        let keys = || first.unwrap_or_default().iter().take(8).map(|(key, _)| *key);
        RecordList { id_field: keys().find(tells_apart).or_else(|| keys().next()), records }
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn has_field(&self, path: &str) -> bool {
        self.records.iter().any(|(_, record)| at_path(record, path).is_some())
    }

    pub(crate) fn field_names(&self) -> Vec<&'t str> {
        const MAX_NAMED: usize = 200;
        let keys = self.records.iter().filter_map(|(_, record)| record.fields()).flatten();
        let mut seen = HashSet::default();
        keys.map(|(key, _)| *key).filter(|key| seen.insert(*key)).take(MAX_NAMED).collect()
    }

    /// Joins a record's values without their names, which every record has.
    pub(crate) fn values(&self, row: usize) -> String {
        let (key, record) = self.records[row];
        let mut text = key.unwrap_or_default().to_owned();
        record.for_each_scalar(&mut |scalar| {
            let decoded = if scalar.contains('\\') { unescaped(scalar) } else { None };
            text.extend([" ", decoded.as_deref().unwrap_or(scalar)]);
        });
        text
    }

    /// Writes these fields of a record as JSON, or all its fields if none is named.
    pub(crate) fn to_text(&self, row: usize, fields: &[&str]) -> String {
        let (key, record) = self.records[row];
        let mut seen = HashSet::default();
        let paths = self.id_field.iter().chain(fields).filter(|path| seen.insert(**path));
        let chosen = Json::Object(paths.filter_map(|path| Some((*path, at_path(record, path)?.clone()))).collect());
        let written = if fields.is_empty() { record } else { &chosen }.to_text(Style::Minified);
        if let Some(key) = key { format!("{{\"{key}\":{written}}}") } else { written }
    }
}
