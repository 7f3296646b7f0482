//! Chooses the records that a lossy level keeps. It looks at values and their statistics, never at
//! the names of fields.

use foldhash::HashMap;

use super::columns::Cell;
use super::tree::Json;
use crate::words::{self, Asked};
use crate::{Goal, Level, failures};

/// Longer text is prose, where such words are a topic and not a state.
const MAX_STATE_BYTES: usize = 200;
/// But they are a state even there, if the text opens with them or uses one as a label.
const OPENING_BYTES: usize = 24;
/// In median absolute deviations: about 3.5 standard deviations of a normal distribution.
const OUTLIER_DISTANCE: f64 = 5.2;
/// A few repeats of a failure show how often it comes, and more show nothing new.
const MAX_REPEATS: usize = 5;

pub(super) struct Selection {
    /// The indices of the rows to keep, in order.
    pub(super) kept: Vec<usize>,
    /// How many of the other rows tell of a failure. Each is like one that is kept.
    pub(super) failures_left_out: usize,
}

/// `keys` has the key of each record if they are the fields of an object, and is empty for a list.
pub(super) fn rows_to_keep<'t, 'a: 't>(
    columns: impl Iterator<Item = &'t [Cell<'t, 'a>]>,
    keys: &[Json<'_>],
    records: &[&Json<'_>],
    goal: Goal<'_>,
) -> Selection {
    let rows = records.len();
    let budget = match goal.level {
        Level::Lossless | Level::Plain | Level::Safe => rows,
        Level::Medium | Level::Prose => (rows * 2 / 5).max(15),
        Level::Strong => (rows / 10).max(5),
    };
    if rows <= budget {
        return Selection { kept: (0..rows).collect(), failures_left_out: 0 };
    }
    let (asked, mut worths) = (Asked::new(goal.question), vec![Worth::Ordinary; rows]);
    let mut is_failing: Vec<bool> = records.iter().map(|record| any_text(record, &reports_failure)).collect();
    for cells in columns {
        weigh_values(cells, &asked, &mut worths, &mut is_failing);
        weigh_numbers(cells, &mut worths);
    }
    let failing = || (0..rows).filter(|&row| is_failing[row]);
    weigh_failures(failing().map(|row| (row, report(keys.get(row), records[row]))), &mut worths);
    // Where the question names records, `strong` keeps little else. The ranges stand for the extremes.
    let least = match goal.level == Level::Strong && worths.contains(&Worth::AskedFor) {
        true => Worth::Remarkable,
        false => {
            add_samples(budget, &mut worths);
            Worth::Telling
        }
    };
    Selection {
        kept: (0..rows).filter(|&row| worths[row] >= least).collect(),
        failures_left_out: failing().filter(|&row| worths[row] < least).count(),
    }
}

/// Spends what is left of the budget on ordinary rows, evenly spread.
fn add_samples(budget: usize, worths: &mut [Worth]) {
    let rows = worths.len();
    let ordinary: Vec<usize> = (0..rows).filter(|&row| worths[row] == Worth::Ordinary).collect();
    // However many stand out, a few ordinary ones show what they stand out from.
    let samples = budget.saturating_sub(rows - ordinary.len()).max(2).min(ordinary.len());
    for sample in 0..samples {
        worths[ordinary[sample * (ordinary.len() - 1) / (samples - 1).max(1)]] = Worth::Telling;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// It repeats a failure that is kept, so it is not even a sample.
    Repeat,
    Ordinary,
    /// An extreme, or a sample.
    Telling,
    /// It tells of trouble, or is rare or far from the others.
    Remarkable,
    AskedFor,
}

/// Makes each failure that must be shown remarkable. The rest of a kind are as ordinary as any row.
fn weigh_failures(reports: impl Iterator<Item = (usize, String)>, worths: &mut [Worth]) {
    for failure in failures::kinds(reports).into_iter().flat_map(|kind| kind.failures) {
        for (repeats, &row) in failure.places.iter().enumerate() {
            worths[row] = match worths[row] {
                Worth::AskedFor => Worth::AskedFor,
                _ if repeats >= MAX_REPEATS => Worth::Repeat,
                _ if failure.must_be_shown => Worth::Remarkable,
                worth => worth,
            };
        }
    }
}

/// The values of a record, as the words of a line.
fn report(key: Option<&Json<'_>>, record: &Json<'_>) -> String {
    let (mut text, mut open) = (String::new(), Vec::from_iter(key.into_iter().chain([record])));
    while let Some(json) = open.pop() {
        match json {
            Json::Array(items) => open.extend(items.iter().rev()),
            Json::Object(fields) => open.extend(fields.iter().rev().map(|(_, value)| value)),
            scalar => text.extend([scalar.scalar().unwrap_or_default(), " "]),
        }
    }
    text
}

/// Also finds the rows with a value that tells of trouble and that most rows do not have.
fn weigh_values(cells: &[Cell<'_, '_>], asked: &Asked, worths: &mut [Worth], is_failing: &mut [bool]) {
    let rare = (cells.len() / 20).max(1);
    let (mut places, mut values) = (HashMap::<Cell<'_, '_>, usize>::default(), Vec::new());
    let mut place_of = |cell| {
        let place = *places.entry(cell).or_insert(values.len());
        values.extend((place == values.len()).then_some((cell, 0)));
        values[place].1 += 1;
        place
    };
    let rows: Vec<usize> = cells.iter().map(|cell| place_of(*cell)).collect();
    let mut kinds: HashMap<&str, usize> = HashMap::default();
    values.iter().for_each(|(cell, count)| *kinds.entry(kind(*cell)).or_default() += count);
    let rare_rows: usize = values.iter().map(|(_, count)| *count).filter(|&count| count <= rare).sum();
    let is_categorical = rare_rows * 5 <= cells.len();
    let is_named = |cell: Cell<'_, '_>| cell.is_some_and(|cell| any_text(cell, &|text| asked.is_named_in(text)));
    // A name that most rows hold, such as a year, picks none.
    let named_rows: usize = values.iter().filter(|(cell, _)| is_named(*cell)).map(|(_, count)| count).sum();
    let is_singled_out = (1..=cells.len() / 2).contains(&named_rows);
    let weigh = |&(cell, count): &(Cell<'_, '_>, usize)| {
        let is_minority = count * 2 <= cells.len();

        if (is_minority && cell.and_then(Json::scalar).is_some_and(|value| asked.has_value(value)))
            || (is_singled_out && is_named(cell))
        {
            Worth::AskedFor
        } else if (is_categorical && count <= rare) || (kinds.len() > 1 && kinds[kind(cell)] <= rare) {
            Worth::Remarkable
        } else {
            Worth::Ordinary
        }
    };
    let is_trouble = |&(cell, count): &(Cell<'_, '_>, usize)| {
        count * 2 <= cells.len() && cell.is_some_and(|cell| any_text(cell, &tells_of_trouble))
    };
    let weighed: Vec<(Worth, bool)> = values.iter().map(|value| (weigh(value), is_trouble(value))).collect();
    for (row, place) in rows.into_iter().enumerate() {
        worths[row] = worths[row].max(weighed[place].0);
        is_failing[row] |= weighed[place].1;
    }
}

/// Finds the least and the greatest number, and those far from the median.
fn weigh_numbers(cells: &[Cell<'_, '_>], worths: &mut [Worth]) {
    let number = |(row, cell): (usize, &Cell<'_, '_>)| match cell {
        Some(Json::Literal(literal)) => Some((literal.parse::<f64>().ok()?, row)),
        _ => None,
    };
    let numbers: Vec<(f64, usize)> = cells.iter().enumerate().filter_map(number).collect();
    let by_size = |one: &&(f64, usize), other: &&(f64, usize)| one.0.total_cmp(&other.0);
    let (Some(least), Some(greatest)) = (numbers.iter().min_by(by_size), numbers.iter().max_by(by_size)) else {
        return;
    };
    let median = |measure: &dyn Fn(f64) -> f64| {
        let mut measures: Vec<f64> = numbers.iter().map(|(number, _)| measure(*number)).collect();
        *measures.select_nth_unstable_by(numbers.len() / 2, f64::total_cmp).1
    };
    let middle = median(&|number| number);
    let reach = OUTLIER_DISTANCE * median(&|number| (number - middle).abs());
    let outliers = numbers.iter().filter(|(number, _)| reach > 0.0 && (number - middle).abs() > reach);
    let extremes = [least, greatest].into_iter().filter(|_| least.0 < greatest.0);
    for ((_, row), worth) in outliers.map(|at| (at, Worth::Remarkable)).chain(extremes.map(|at| (at, Worth::Telling))) {
        worths[*row] = worth.max(worths[*row]);
    }
}

fn kind<'a>(cell: Option<&Json<'a>>) -> &'a str {
    match cell {
        None => "missing",
        Some(Json::Literal(word @ ("null" | "true" | "false"))) => word,
        Some(Json::Literal(_)) => "number",
        Some(Json::String(text)) if text.is_empty() => "empty",
        Some(Json::String(_)) => "string",
        Some(Json::Array(_)) => "array",
        Some(Json::Object(_)) => "object",
    }
}

fn tells_of_trouble(text: &str) -> bool {
    let opening = || &text[..text.floor_char_boundary(OPENING_BYTES)];
    words::tells_of_trouble(text)
        && (text.len() <= MAX_STATE_BYTES
            || words::tells_of_trouble(opening())
            || words::severity(&text.replace("\\n", " ")) >= 3.0)
}

/// This is stricter than [`tells_of_trouble`], since it counts even where every row has the value.
fn reports_failure(text: &str) -> bool {
    words::has_failure_sign(text) || (tells_of_trouble(text) && words::reports_failure(&text.replace("\\n", " ")))
}

fn any_text(value: &Json<'_>, is_so: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Json::String(text) => is_so(text),
        Json::Array(items) => items.iter().any(|item| any_text(item, is_so)),
        Json::Object(fields) => fields.iter().any(|(_, value)| any_text(value, is_so)),
        Json::Literal(_) => false,
    }
}
