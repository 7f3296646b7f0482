//! What can be said in a few words of the records that were left out.

use super::columns::Cell;
use super::tree::Json;

const MAX_COLUMNS: usize = 8;
const MAX_KINDS: usize = 5;
const MAX_VALUE_BYTES: usize = 32;

/// For each column that has one: its range, such as `size 3 to 90`, or its few values with their counts.
/// The number of `failures` among the rows follows.
pub(super) fn of<'t, 'a: 't>(
    columns: impl Iterator<Item = (String, &'t [Cell<'t, 'a>])>,
    rows: &[usize],
    failures: usize,
) -> String {
    let describe = |(name, cells): (String, &[Cell<'_, '_>])| {
        let values: Vec<&Json<'_>> = rows.iter().filter_map(|&row| cells[row]).collect();
        Some(format!("{name} {}", range(&values).or_else(|| counts(&values, rows.len()))?))
    };
    let failures = (failures > 0).then(|| format!("{failures} more failures like those shown"));
    columns.filter_map(describe).take(MAX_COLUMNS).chain(failures).collect::<Vec<_>>().join("; ")
}

/// Of numbers, or of dates and times, which sort as text.
fn range(values: &[&Json<'_>]) -> Option<String> {
    let is_date = |text: &str| {
        text.len() <= MAX_VALUE_BYTES
            && text.get(..4).is_some_and(|year| year.parse::<u16>().is_ok())
            && text[4..].starts_with('-')
    };
    let mut ends: Option<[(f64, &str); 2]> = None;
    for value in values.iter().filter(|value| ***value != Json::Literal("null")) {
        let point = match value {
            Json::Literal(number) => (number.parse().ok()?, *number),
            Json::String(date) if is_date(date) => (0.0, date.as_ref()),
            _ => return None,
        };
        let [least, greatest] = ends.unwrap_or([point; 2]);
        ends = Some([if point < least { point } else { least }, if point > greatest { point } else { greatest }]);
    }
    ends.filter(|[least, greatest]| least < greatest).map(|[least, greatest]| format!("{} to {}", least.1, greatest.1))
}

fn counts(values: &[&Json<'_>], rows: usize) -> Option<String> {
    let mut kinds: Vec<(&Json<'_>, usize)> = Vec::new();
    for value in values {
        let (known, has_room) = (kinds.iter().position(|(kind, _)| kind == value), kinds.len() < MAX_KINDS);
        match known {
            Some(at) => kinds[at].1 += 1,
            None => kinds.push((
                has_room
                    .then_some(*value)
                    .filter(|value| value.scalar().is_some_and(|text| text.len() <= MAX_VALUE_BYTES))?,
                1,
            )),
        }
    }
    let written = |(kind, count): &(&Json<'_>, usize)| match super::write::bare(kind) {
        text if *count == rows => text,
        text => format!("{text} ×{count}"),
    };
    (!kinds.is_empty() && 2 * kinds.len() <= values.len())
        .then(|| kinds.iter().map(written).collect::<Vec<_>>().join(", "))
}
