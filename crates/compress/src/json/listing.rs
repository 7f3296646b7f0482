//! The records of a JSON original, for giving back some of them.

use foldhash::HashSet;

use super::parse::Parser;
use super::tree::{Json, Style, unescaped};
use super::write::MIN_KEYED_ROWS;

/// The list that makes up most of a value.
pub(crate) struct Listing<'t, 'a> {
    /// Each with its key, if they are the fields of an object.
    records: Vec<(Option<&'a str>, &'t Json<'a>)>,
    /// The first field that tells the records apart. It comes with any others.
    identity: Option<&'a str>,
}

/// JSON, or JSON Lines as a list.
pub(crate) fn records(text: &str) -> Option<Json<'_>> {
    let line = |line| Parser::json(line).whole().filter(|json| json.scalar().is_none());
    line(text).or_else(|| {
        let lines: Option<Vec<Json<'_>>> = text.lines().filter(|line| !line.trim().is_empty()).map(line).collect();
        lines.filter(|lines| !lines.is_empty()).map(Json::Array)
    })
}

/// A part to look in, in place of the whole: the field of this name, or else a string that is most of
/// the value. With it comes whether it is the field.
pub(crate) fn narrow(json: &Json<'_>, field: &str) -> Option<(String, bool)> {
    let text = |value: &Json<'_>| match value {
        Json::String(written) => unescaped(written),
        other => Some(other.written(Style::Minified)),
    };
    match at_path(json, field).filter(|_| !field.is_empty() && !Listing::of(json).has_field(field)) {
        Some(value) => Some((text(value)?, true)),
        None => Some((bulk(json).last().filter(|bulk| matches!(bulk, Json::String(_))).and_then(text)?, false)),
    }
}

/// The value, the part of it that is most of it, the same of that part, and so on.
fn bulk<'t, 'a>(json: &'t Json<'a>) -> impl Iterator<Item = &'t Json<'a>> {
    std::iter::successors(Some(json), |outer| {
        let half = outer.weight() / 2;
        parts(outer).into_iter().map(|(_, part)| part).find(|part| part.weight() > half)
    })
}

fn parts<'t, 'a>(json: &'t Json<'a>) -> Vec<(Option<&'a str>, &'t Json<'a>)> {
    match json {
        Json::Array(items) => items.iter().map(|item| (None, item)).collect(),
        Json::Object(fields) => fields.iter().map(|(key, value)| (Some(*key), value)).collect(),
        _ => Vec::new(),
    }
}

fn at_path<'t, 'a>(json: &'t Json<'a>, path: &str) -> Option<&'t Json<'a>> {
    json.field(path).or_else(|| path.split('.').try_fold(json, |inner, key| inner.field(key)))
}

impl<'t, 'a> Listing<'t, 'a> {
    pub(crate) fn of(json: &'t Json<'a>) -> Listing<'t, 'a> {
        let is_list = |json: &&Json<'_>| match json {
            Json::Array(items) => items.len() > 1,
            Json::Object(fields) => {
                fields.len() >= MIN_KEYED_ROWS && fields.iter().all(|(_, value)| value.fields().is_some())
            }
            _ => false,
        };
        let records = parts(bulk(json).find(is_list).unwrap_or(json));
        let tells_apart = |key: &&str| {
            let mut seen = HashSet::default();
            records
                .iter()
                .all(|(_, record)| record.field(key).and_then(Json::scalar).is_some_and(|name| seen.insert(name)))
        };
        let first = records.first().filter(|(key, _)| key.is_none()).and_then(|(_, record)| record.fields());
        let keys = || first.unwrap_or_default().iter().take(8).map(|(key, _)| *key);
        Listing { identity: keys().find(tells_apart).or_else(|| keys().next()), records }
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn has_field(&self, path: &str) -> bool {
        self.records.iter().any(|(_, record)| at_path(record, path).is_some())
    }

    pub(crate) fn field_names(&self) -> Vec<&'a str> {
        const MAX_NAMED: usize = 200;
        let (keys, mut seen) =
            (self.records.iter().filter_map(|(_, record)| record.fields()).flatten(), HashSet::default());
        keys.map(|(key, _)| *key).filter(|key| seen.insert(*key)).take(MAX_NAMED).collect()
    }

    /// A record's values without their names, which every record has.
    pub(crate) fn values(&self, row: usize) -> String {
        let (key, record) = self.records[row];
        let (mut text, mut open) = (key.unwrap_or_default().to_owned(), vec![record]);
        while let Some(json) = open.pop() {
            let scalar = json.scalar().unwrap_or_default();
            text.extend([" ", scalar.contains('\\').then(|| unescaped(scalar)).flatten().as_deref().unwrap_or(scalar)]);
            open.extend(parts(json).into_iter().map(|(_, part)| part));
        }
        text
    }

    /// A record as JSON: these fields of it, or all if none is named.
    pub(crate) fn written(&self, row: usize, fields: &[&str]) -> String {
        let (key, record) = self.records[row];
        let mut seen = HashSet::default();
        let paths = self.identity.iter().chain(fields).filter(|path| seen.insert(**path));
        let chosen = Json::Object(paths.filter_map(|path| Some((*path, at_path(record, path)?.clone()))).collect());
        let written = if fields.is_empty() { record } else { &chosen }.written(Style::Minified);
        key.map_or(written.clone(), |key| format!("{{\"{key}\":{written}}}"))
    }
}
