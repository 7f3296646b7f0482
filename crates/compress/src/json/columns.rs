//! A list of objects, column by column.

use foldhash::{HashMap, HashSet};

use super::tree::Json;

/// Past this many cells for each one filled, the commas cost more than the keys did.
const MAX_SPARSENESS: usize = 4;
/// Deeper objects stay whole in their cells.
pub(super) const MAX_PATH: usize = 4;
/// A longer value costs too much as the name of an object, and a longer key as a part of many columns' names.
const MAX_NAME_BYTES: usize = 40;

pub(super) type Cell<'t, 'a> = Option<&'t Json<'a>>;

pub(super) struct Column<'t, 'a> {
    /// The keys that lead to it. For the keys of an object of objects, it is empty.
    pub(super) path: Vec<&'a str>,
    pub(super) cells: Vec<Cell<'t, 'a>>,
    /// Where its objects repeat: the field by which each can be looked up.
    pub(super) lookup_key: Option<&'a str>,
}

/// `None` unless the records' keys all follow one order, and most records have most of them.
pub(super) fn tabulate<'t, 'a>(records: &[Cell<'t, 'a>], path: &[&'a str]) -> Option<Vec<Column<'t, 'a>>> {
    let objects = || records.iter().flatten().filter_map(|record| record.fields());
    let keys = key_order(objects());
    // A nested object may be missing from most records, as long as the empty cells stay few in all.
    let filled: usize = objects().map(<[_]>::len).sum();
    if keys.is_empty()
        || keys.len() * objects().count() > filled * MAX_SPARSENESS
        || keys.len() * records.len() > filled * MAX_SPARSENESS * 2
    {
        return None;
    }
    let mut cells: Vec<Vec<Cell<'t, 'a>>> = keys.iter().map(|_| Vec::with_capacity(records.len())).collect();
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
        let lookup_key = is_nested.then(|| lookup_key(&cells)).flatten();
        let inner = (is_nested && lookup_key.is_none() && path.len() < MAX_PATH && key.len() <= MAX_NAME_BYTES)
            .then(|| tabulate(&cells, &path))
            .flatten();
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

/// The objects in a cell of a column that is looked up.
pub(super) fn objects_in<'t, 'a>(cell: &'t Json<'a>) -> &'t [Json<'a>] {
    match cell {
        Json::Array(items) => items,
        Json::Literal("null") => &[],
        _ => std::slice::from_ref(cell),
    }
}

/// Each once, in the order in which they first appear.
pub(super) fn distinct<'t, 'a>(objects: impl Iterator<Item = &'t Json<'a>>) -> Vec<&'t Json<'a>> {
    let mut seen = HashSet::default();
    objects.filter(|object| seen.insert(*object)).collect()
}

/// A field that tells a column's objects apart, if they repeat. A name reads better than a number.
fn lookup_key<'a>(cells: &[Cell<'_, 'a>]) -> Option<&'a str> {
    let objects = || cells.iter().flatten().flat_map(|cell| objects_in(cell));
    objects().all(|object| object.fields().is_some_and(|fields| fields.len() > 2)).then_some(())?;
    let (count, different) = (objects().count(), distinct(objects()));
    let is_constant = different.len() == 1 && cells.iter().all(|cell| *cell == cells[0]);
    (!is_constant && count >= different.len() + 2 && 10 * different.len() <= 9 * count).then_some(())?;
    let cost = |key: &'a str| {
        let mut seen = HashSet::default();
        let mut names = different
            .iter()
            .map(|object| object.field(key).filter(|name| **name != Json::Literal("null") && seen.insert(*name)));
        let bytes = names
            .try_fold(0, |sum, name| Some(sum + name?.scalar().filter(|name| name.len() <= MAX_NAME_BYTES)?.len()))?;
        Some((matches!(different[0].field(key), Some(Json::Literal(_))), bytes))
    };
    let keys = different.first()?.fields()?.iter().take(16).map(|(key, _)| *key);
    keys.filter_map(|key| Some((cost(key)?, key))).min_by_key(|(cost, _)| *cost).map(|(_, key)| key)
}

/// Each key goes after the key that preceded it where it was first seen.
fn key_order<'t, 'a: 't>(records: impl Iterator<Item = &'t [(&'a str, Json<'a>)]>) -> Vec<&'a str> {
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
    let after = |key: Option<&'a str>| successors.get(&key).copied().flatten();
    std::iter::successors(after(None), |key| after(Some(key))).collect()
}
