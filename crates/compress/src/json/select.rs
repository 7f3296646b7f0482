//! Chooses the records that a lossy level keeps. It looks at values and their statistics, never at
//! the names of fields.

use foldhash::HashMap;

use super::columns::{Cell, Column};
use super::tree::Json;
use crate::collections::get_or_grow;
use crate::question::QuestionTerms;
use crate::{Goal, Level, failure_words, failures};

/// A longer text is prose, where a word of failure is a topic and not a state.
const MAX_STATE_BYTES: usize = 200;
/// A word of failure is a state even in prose, if it stands within this many bytes of the start.
const OPENING_BYTES: usize = 24;
/// An outlier lies this many median absolute deviations from the median, which is about 3.5 standard deviations
/// of a normal distribution.
const OUTLIER_DISTANCE: f64 = 5.2;
/// A few repeats of a failure show how often it comes, and more show nothing new.
const MAX_REPEATS: usize = 5;

/// Returns the indices of the rows to keep, in order, and the number of other rows that tell of a failure. Each of
/// those is like one that is kept. Returns `None` if the level's budget has room for all rows.
///
/// `keys` has each record's key if the records are the fields of an object, and is empty for a list.
pub(super) fn rows_to_keep(
    columns: &[&Column<'_>],
    keys: &[Json<'_>],
    records: &[&Json<'_>],
    goal: Goal<'_>,
) -> Option<(Vec<usize>, usize)> {
    let rows = records.len();
    let budget = match goal.level {
        Level::Lossless | Level::Plain | Level::Safe | Level::Agent => rows,
        Level::Medium | Level::Prose => (rows * 2 / 5).max(15),
        Level::Strong => (rows / 10).max(5),
    };
    if rows <= budget {
        return None;
    }
    let question = QuestionTerms::new(goal.question);
    let mut priorities = vec![Priority::Ordinary; rows];
    let mut is_failing: Vec<bool> = records.iter().map(|record| any_text(record, &reports_failure)).collect();
    for Column { cells, .. } in columns {
        rank_values(cells, &question, &mut priorities, &mut is_failing);
        rank_numbers(cells, &mut priorities);
    }
    let failing = || (0..rows).filter(|&row| is_failing[row]);
    rank_failures(failing().map(|row| (row, record_as_line(keys.get(row), records[row]))), &mut priorities);
    // Where the question names records, `strong` keeps little else. The ranges stand for the extremes.
    let is_focused = goal.level == Level::Strong && priorities.contains(&Priority::AskedFor);
    if !is_focused {
        add_samples(budget, &mut priorities);
    }
    let least = if is_focused { Priority::Remarkable } else { Priority::Representative };
    let failures_left_out = failing().filter(|&row| priorities[row] < least).count();
    Some(((0..rows).filter(|&row| priorities[row] >= least).collect(), failures_left_out))
}

/// Spends what is left of the budget on ordinary rows, evenly spread.
fn add_samples(budget: usize, priorities: &mut [Priority]) {
    let rows = priorities.len();
    let ordinary: Vec<usize> = (0..rows).filter(|&row| priorities[row] == Priority::Ordinary).collect();
    // However many stand out, a few ordinary ones show what they stand out from.
    let samples = budget.saturating_sub(rows - ordinary.len()).max(2).min(ordinary.len());
    for sample in 0..samples {
        priorities[ordinary[sample * (ordinary.len() - 1) / (samples - 1).max(1)]] = Priority::Representative;
    }
}

/// How strong a row's claim to be kept is, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// The row repeats a failure that is kept, so it is not even a sample.
    Repeat,
    Ordinary,
    /// The row has the least or the greatest number of a column, or is a sample.
    Representative,
    /// The row tells of trouble, or is rare or far from the others.
    Remarkable,
    AskedFor,
}

/// Makes each failure that must be shown remarkable. The rest of a kind are as ordinary as any row.
fn rank_failures(reports: impl Iterator<Item = (usize, String)>, priorities: &mut [Priority]) {
    for failure in failures::group_by_kind(reports).into_iter().flat_map(|kind| kind.failures) {
        for (repeats, &row) in failure.places.iter().enumerate() {
            priorities[row] = match priorities[row] {
                Priority::AskedFor => Priority::AskedFor,
                _ if repeats >= MAX_REPEATS => Priority::Repeat,
                _ if failure.must_be_shown => Priority::Remarkable,
                priority => priority,
            };
        }
    }
}

/// Joins the values of a record into a line, so that failures can be compared as they are in a log.
fn record_as_line(key: Option<&Json<'_>>, record: &Json<'_>) -> String {
    let mut text = String::new();
    record.for_each_scalar(&mut |scalar| text.extend([scalar, " "]));
    text + key.and_then(Json::scalar).unwrap_or_default()
}

/// Raises the priority of the rows whose value is rare or is named by the question. It also marks as failing
/// the rows with a value that tells of trouble and that most rows do not have.
fn rank_values(cells: &[Cell<'_>], question: &QuestionTerms, priorities: &mut [Priority], is_failing: &mut [bool]) {
    let rare = (cells.len() / 20).max(1);
    let mut places = HashMap::default();
    let mut values: Vec<(Cell<'_>, usize)> = Vec::new();
    let mut place_of = |cell| {
        let place = *places.entry(cell).or_insert(values.len());
        let (value, count) = get_or_grow(&mut values, place);
        (*value, *count) = (cell, *count + 1);
        place
    };
    let rows: Vec<usize> = cells.iter().map(|cell| place_of(*cell)).collect();
    let mut rows_by_type: HashMap<&str, usize> = HashMap::default();
    values.iter().for_each(|(cell, count)| *rows_by_type.entry(type_name(*cell)).or_default() += count);
    let rare_rows: usize = values.iter().map(|(_, count)| *count).filter(|&count| count <= rare).sum();
    let is_categorical = rare_rows * 5 <= cells.len();
    let is_named = |cell: Cell<'_>| cell.is_some_and(|cell| any_text(cell, &|text| question.is_named_in(text)));
    // A name that most rows hold, such as a year, picks none.
    let named_rows: usize = values.iter().filter(|(cell, _)| is_named(*cell)).map(|(_, count)| count).sum();
    let is_singled_out = (1..=cells.len() / 2).contains(&named_rows);
    let weigh = |&(cell, count): &(Cell<'_>, usize)| {
        let is_minority = count * 2 <= cells.len();
        let is_spelt_out = is_minority && cell.and_then(Json::scalar).is_some_and(|value| question.has_value(value));
        let is_rare_type = || rows_by_type.len() > 1 && rows_by_type[type_name(cell)] <= rare;
        let priority = if is_spelt_out || (is_singled_out && is_named(cell)) {
            Priority::AskedFor
        } else if (is_categorical && count <= rare) || is_rare_type() {
            Priority::Remarkable
        } else {
            Priority::Ordinary
        };
        (priority, is_minority && cell.is_some_and(|cell| any_text(cell, &tells_of_trouble)))
    };
    let weighed: Vec<(Priority, bool)> = values.iter().map(weigh).collect();
    for (row, place) in rows.into_iter().enumerate() {
        priorities[row] = priorities[row].max(weighed[place].0);
        is_failing[row] |= weighed[place].1;
    }
}

/// Raises the priority of the least and the greatest number, and of those far from the median.
fn rank_numbers(cells: &[Cell<'_>], priorities: &mut [Priority]) {
    let number = |(row, cell): (usize, &Cell<'_>)| match cell {
        Some(Json::Literal(literal)) => Some((literal.parse::<f64>().ok()?, row)),
        _ => None,
    };
    let numbers: Vec<(f64, usize)> = cells.iter().enumerate().filter_map(number).collect();
    let by_size = |one: &&(f64, usize), other: &&(f64, usize)| one.0.total_cmp(&other.0);
    let Some(least) = numbers.iter().min_by(by_size) else { return };
    let greatest = numbers.iter().max_by(by_size).unwrap_or(least);
    let median = |measure: &dyn Fn(f64) -> f64| {
        let mut measures: Vec<f64> = numbers.iter().map(|(number, _)| measure(*number)).collect();
        *measures.select_nth_unstable_by(numbers.len() / 2, f64::total_cmp).1
    };
    let middle = median(&|number| number);
    let reach = OUTLIER_DISTANCE * median(&|number| (number - middle).abs());
    for &(number, row) in &numbers {
        if reach > 0.0 && (number - middle).abs() > reach {
            priorities[row] = priorities[row].max(Priority::Remarkable);
        } else if least.0 < greatest.0 && (row == least.1 || row == greatest.1) {
            priorities[row] = priorities[row].max(Priority::Representative);
        }
    }
}

fn type_name<'t>(cell: Option<&Json<'t>>) -> &'t str {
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
    failure_words::tells_of_trouble(text)
        && (text.len() <= MAX_STATE_BYTES
            || failure_words::tells_of_trouble(opening())
            || failure_words::severity(&text.replace("\\n", " ")) >= 3.0)
}

/// Whether a value reports a failure. This is stricter than [`tells_of_trouble`], since it counts even in every row.
fn reports_failure(text: &str) -> bool {
    failure_words::has_failure_sign(text)
        || (tells_of_trouble(text) && failure_words::reports_failure(&text.replace("\\n", " ")))
}

fn any_text(value: &Json<'_>, matches: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Json::String(text) => matches(text),
        Json::Array(items) => items.iter().any(|item| any_text(item, matches)),
        Json::Object(fields) => fields.iter().any(|(_, value)| any_text(value, matches)),
        Json::Literal(_) => false,
    }
}
