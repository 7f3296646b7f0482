//! Turns a list of objects into columns.

use foldhash::{HashMap, HashSet};

use super::syntax::{KEY_COLUMN, is_plain_key};
use super::tree::Json;

/// Past this many cells for each one filled, the commas cost more than the keys did.
const MAX_SPARSENESS: usize = 4;
/// An object with fewer fields is more likely a record than a collection of records.
pub(super) const MIN_KEYED_ROWS: usize = 6;
/// Deeper objects stay whole in their cells.
pub(super) const MAX_PATH: usize = 4;
/// A longer value costs too much as the name of an object, and a longer key as a part of many columns' names.
const MAX_NAME_BYTES: usize = 40;

/// A record's value in a column, or `None` if the record lacks the key.
pub(super) type Cell<'t> = Option<&'t Json<'t>>;

pub(super) struct Column<'t> {
    /// The keys that lead to the column's values. It is empty for the column of the keys of an object of objects.
    pub(super) path: Vec<&'t str>,
    pub(super) cells: Vec<Cell<'t>>,
    /// The field by which the column's objects are looked up, if they repeat.
    pub(super) lookup_key: Option<&'t str>,
}

impl Column<'_> {
    /// Returns the name that the column has in a table's heading and rules.
    pub(super) fn name(&self) -> String {
        let key = |key: &&str| if is_plain_key(key) { (*key).to_owned() } else { format!("\"{key}\"") };
        match &self.path[..] {
            [] => KEY_COLUMN.to_owned(),
            path => path.iter().map(key).collect::<Vec<_>>().join("."),
        }
    }
}

/// Splits records into columns. Returns `None` unless their keys all follow one order, and most records have most.
pub(super) fn tabulate<'t>(records: &[Cell<'t>], path: &[&'t str]) -> Option<Vec<Column<'t>>> {
    let objects = || records.iter().flatten().filter_map(|record| record.fields());
    let keys = key_order(objects());
    // A nested object may be missing from most records, as long as the empty cells stay few in all.
    let filled: usize = objects().map(<[_]>::len).sum();
    let is_sparse = keys.len() * objects().count() > filled * MAX_SPARSENESS
        || keys.len() * records.len() > filled * MAX_SPARSENESS * 2;
    if keys.is_empty() || is_sparse {
        return None;
    }
    let mut cells: Vec<Vec<Cell<'t>>> = keys.iter().map(|_| Vec::with_capacity(records.len())).collect();
    for record in records {
        let mut fields = record.and_then(Json::fields).unwrap_or_default().iter().peekable();
        for (key, cells) in keys.iter().zip(&mut cells) {
            cells.push(fields.next_if(|(name, _)| name == key).map(|(_, value)| value));
        }
        if fields.peek().is_some() {
            return None;
        }
    }
    let mut columns = Vec::new();
    for (key, mut cells) in keys.into_iter().zip(cells) {
        let path = [path, &[key]].concat();
        let is_nested = cells.iter().flatten().any(|cell| cell.scalar().is_none());
        let lookup_key = if is_nested { lookup_key(&cells) } else { None };
        let may_flatten = is_nested && lookup_key.is_none() && path.len() < MAX_PATH && key.len() <= MAX_NAME_BYTES;
        let inner = if may_flatten { tabulate(&cells, &path) } else { None };
        if inner.is_some() {
            cells.iter_mut().for_each(|cell| *cell = cell.filter(|value| value.fields().is_none()));
        }
        if cells.iter().any(Option::is_some) {
            columns.push(Column { path, cells, lookup_key });
        }
        columns.extend(inner.into_iter().flatten());
    }
    Some(columns)
}

/// Returns the objects in a cell of a column that is looked up.
pub(super) fn objects_in<'t>(cell: &'t Json<'t>) -> &'t [Json<'t>] {
    match cell {
        Json::Array(items) => items,
        Json::Literal("null") => &[],
        _ => std::slice::from_ref(cell),
    }
}

/// Returns each object once, in the order in which they first appear.
pub(super) fn distinct<'t>(objects: impl Iterator<Item = &'t Json<'t>>) -> Vec<&'t Json<'t>> {
    let mut seen = HashSet::default();
    objects.filter(|object| seen.insert(*object)).collect()
}

/// Finds a field that tells a column's objects apart, if they repeat. A name reads better than a number.
fn lookup_key<'t>(cells: &[Cell<'t>]) -> Option<&'t str> {
    let objects = || cells.iter().flatten().flat_map(|cell| objects_in(cell));
    objects().all(|object| object.fields().is_some_and(|fields| fields.len() > 2)).then_some(())?;
    let (count, different) = (objects().count(), distinct(objects()));
    let is_constant = different.len() == 1 && cells.iter().all(|cell| *cell == cells[0]);
    (!is_constant && count >= different.len() + 2 && 10 * different.len() <= 9 * count).then_some(())?;
    let cost = |key: &'t str| {
        let mut seen = HashSet::default();
        let mut bytes = 0;
        for object in &different {
            let name = object.field(key).filter(|name| **name != Json::Literal("null") && seen.insert(*name))?;
            bytes += name.scalar().filter(|name| name.len() <= MAX_NAME_BYTES)?.len();
        }
        Some((matches!(different[0].field(key), Some(Json::Literal(_))), bytes))
    };
    let keys = different.first()?.fields()?.iter().take(16).map(|(key, _)| *key);
    keys.filter_map(|key| Some((cost(key)?, key))).min_by_key(|(cost, _)| *cost).map(|(_, key)| key)
}

/// Orders the keys of all records. Each goes after the key that preceded it where it was first seen.
fn key_order<'t>(records: impl Iterator<Item = &'t [(&'t str, Json<'t>)]>) -> Vec<&'t str> {
    let mut successors: HashMap<Option<&str>, Option<&str>> = HashMap::from_iter([(None, None)]);
    let mut last: &[(&str, Json<'_>)] = &[];
    for record in records {
        if record.len() == last.len() && record.iter().zip(last).all(|(own, other)| own.0 == other.0) {
            continue;
        }
        let mut previous = None;
        for (key, _) in record {
            if !successors.contains_key(&Some(*key)) {
                let displaced = successors.insert(previous, Some(key)).flatten();
                successors.insert(Some(key), displaced);
            }
            previous = Some(*key);
        }
        last = record;
    }
    let after = |key: Option<&'t str>| successors.get(&key).copied().flatten();
    std::iter::successors(after(None), |key| after(Some(key))).collect()
}
