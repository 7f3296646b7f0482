//! Sums up, in a few words, the records that were left out.

use super::columns::Column;
use super::tree::Json;

const MAX_COLUMNS: usize = 8;
const MAX_DISTINCT_VALUES: usize = 5;
const MAX_VALUE_BYTES: usize = 32;

/// Describes these rows of each column by their range, such as `size 3 to 90`, or by their few values with counts.
/// The number of `failures` among the rows follows.
pub(super) fn describe_rows(columns: &[&Column<'_>], rows: &[usize], failures: usize) -> String {
    let describe = |column: &&Column<'_>| {
        let values: Vec<&Json<'_>> = rows.iter().filter_map(|&row| column.cells[row]).collect();
        Some(format!("{} {}", column.name(), range(&values).or_else(|| counts(&values, rows.len()))?))
    };
    let failures = (failures > 0).then(|| format!("{failures} more failures like those shown"));
    columns.iter().filter_map(describe).take(MAX_COLUMNS).chain(failures).collect::<Vec<_>>().join("; ")
}

/// Describes the range of numbers, or of dates and times, which sort as text.
fn range(values: &[&Json<'_>]) -> Option<String> {
    let starts_with_year = |text: &str| text.get(..4).is_some_and(|year| year.parse::<u16>().is_ok());
    let is_date = |text: &str| text.len() <= MAX_VALUE_BYTES && starts_with_year(text) && text[4..].starts_with('-');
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

/// Lists the distinct values with their counts, if they are few and short.
fn counts(values: &[&Json<'_>], rows: usize) -> Option<String> {
    let mut distinct: Vec<(&Json<'_>, usize)> = Vec::new();
    for value in values {
        match distinct.iter().position(|(known, _)| known == value) {
            Some(at) => distinct[at].1 += 1,
            None if distinct.len() < MAX_DISTINCT_VALUES && value.scalar()?.len() <= MAX_VALUE_BYTES => {
                distinct.push((value, 1))
            }
            None => return None,
        }
    }
    let written = |(value, count): &(&Json<'_>, usize)| match super::syntax::cell_text(value) {
        text if *count == rows => text,
        text => format!("{text} ×{count}"),
    };
    (!distinct.is_empty() && 2 * distinct.len() <= values.len())
        .then(|| distinct.iter().map(written).collect::<Vec<_>>().join(", "))
}
