//! Chooses the records that a lossy level keeps. It looks at values and their statistics, never at
//! the names of fields.

use foldhash::{HashMap, HashSet};

use super::columns::Cell;
use super::tree::Json;
use crate::{Goal, Level};

const TROUBLE: [&str; 14] = [
    "abort",
    "critical",
    "crash",
    "denied",
    "error",
    "exception",
    "fail",
    "fatal",
    "panic",
    "refused",
    "severe",
    "timeout",
    "unhealthy",
    "warn",
];
/// Longer text is prose, where such words are a topic and not a state.
const MAX_STATE_BYTES: usize = 200;
/// But they are a state even there, if the text opens with them.
const OPENING_BYTES: usize = 24;
/// In median absolute deviations: about 3.5 standard deviations of a normal distribution.
const OUTLIER_DISTANCE: f64 = 5.2;

/// The indices of the rows to keep, in order.
pub(super) fn rows_to_keep<'t, 'a: 't>(
    columns: impl Iterator<Item = &'t [Cell<'t, 'a>]>,
    rows: usize,
    goal: Goal<'_>,
) -> Vec<usize> {
    let budget = match goal.level {
        Level::Lossless => rows,
        Level::Medium => (rows * 2 / 5).max(15),
        Level::Strong => (rows / 10).max(5),
    };
    if rows <= budget {
        return (0..rows).collect();
    }
    let question = goal.question.to_lowercase();
    let mut keep = vec![false; rows];
    for cells in columns {
        remarkable(cells, &question).into_iter().chain(extremes(cells)).for_each(|row| keep[row] = true);
    }
    let ordinary: Vec<usize> = (0..rows).filter(|&row| !keep[row]).collect();
    // However many stand out, a few ordinary ones show what they stand out from.
    let samples = budget.saturating_sub(rows - ordinary.len()).max(2).min(ordinary.len());
    for sample in 0..samples {
        keep[ordinary[sample * (ordinary.len() - 1) / (samples - 1).max(1)]] = true;
    }
    (0..rows).filter(|&row| keep[row]).collect()
}

/// The rows whose cell tells of trouble, is rare in kind or in value, or is named by the question.
fn remarkable(cells: &[Option<&Json<'_>>], question: &str) -> Vec<usize> {
    let rare = (cells.len() / 20).max(1);
    let mut values: HashMap<Option<&Json<'_>>, usize> = HashMap::default();
    let mut kinds: HashMap<&str, usize> = HashMap::default();
    for cell in cells {
        *values.entry(*cell).or_default() += 1;
        *kinds.entry(kind(*cell)).or_default() += 1;
    }
    let rare_rows: usize = values.values().filter(|&&count| count <= rare).sum();
    let is_categorical = rare_rows * 5 <= cells.len();
    let asked: HashSet<&str> =
        question.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect();
    let is_asked_for = |cell: Option<&Json<'_>>| match cell.and_then(Json::scalar) {
        Some(text) if !question.is_empty() && !text.is_empty() => {
            let text = text.to_lowercase();
            asked.contains(text.as_str()) || (text.contains(' ') && question.contains(&text))
        }
        _ => false,
    };
    let stands_out = |cell: Option<&Json<'_>>| {
        let count = values[&cell];
        kinds[kind(cell)] <= rare
            || (is_categorical && count <= rare)
            || (count * 2 <= cells.len() && (cell.is_some_and(tells_of_trouble) || is_asked_for(cell)))
    };
    (0..cells.len()).filter(|&row| stands_out(cells[row])).collect()
}

/// The rows with the least and the greatest number, and those far from the median.
fn extremes(cells: &[Option<&Json<'_>>]) -> Vec<usize> {
    let number = |(row, cell): (usize, &Option<&Json<'_>>)| match cell {
        Some(Json::Literal(literal)) => Some((literal.parse::<f64>().ok()?, row)),
        _ => None,
    };
    let mut numbers: Vec<(f64, usize)> = cells.iter().enumerate().filter_map(number).collect();
    numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (Some(&least), Some(&greatest)) = (numbers.first(), numbers.last()) else { return Vec::new() };
    let median = numbers[numbers.len() / 2].0;
    let mut deviations: Vec<f64> = numbers.iter().map(|(number, _)| (number - median).abs()).collect();
    deviations.sort_by(f64::total_cmp);
    let reach = OUTLIER_DISTANCE * deviations[deviations.len() / 2];
    let outliers = numbers.into_iter().filter(|(number, _)| reach > 0.0 && (number - median).abs() > reach);
    outliers.chain([least, greatest].into_iter().filter(|_| least.0 < greatest.0)).map(|(_, row)| row).collect()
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

fn tells_of_trouble(value: &Json<'_>) -> bool {
    match value {
        Json::String(text) => {
            let looked_at = if text.len() <= MAX_STATE_BYTES { text.len() } else { OPENING_BYTES };
            let text = text[..text.floor_char_boundary(looked_at)].to_ascii_lowercase();
            TROUBLE.iter().any(|word| text.contains(word))
        }
        Json::Array(items) => items.iter().any(tells_of_trouble),
        Json::Object(fields) => fields.iter().any(|(_, value)| tells_of_trouble(value)),
        Json::Literal(_) => false,
    }
}
