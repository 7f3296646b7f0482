//! Words that several tables and sentences share.

use itertools::Itertools;
use pressgauge_analysis::Compared;
use pressgauge_stats::{Paired, Ratio};
use pressgauge_support::{dollars, points, points_with_interval, whole_percent};

/// Writes a figure, or a dash if it was not measured.
pub(crate) fn or_dash<T>(figure: Option<T>, write: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| "-".to_owned(), write)
}

pub(crate) fn from_to(shares: [f64; 2]) -> String {
    shares.map(whole_percent).join(" to ")
}

/// Writes the least and the greatest of some shares, or one of them if they read the same.
pub(crate) fn range(shares: impl IntoIterator<Item = f64>, write: fn(f64) -> String) -> Option<String> {
    let (least, greatest) = shares.into_iter().minmax_by(f64::total_cmp).into_option()?;
    Some([least, greatest].map(write).iter().dedup().join(" to "))
}

pub(crate) fn paired_change(paired: Paired) -> String {
    points_with_interval([paired.delta, paired.interval.low, paired.interval.high])
}

/// Writes a ratio as a change in percent, with its interval if it has one.
pub(crate) fn relative_change(Ratio { estimate, interval }: Ratio) -> String {
    let ends = interval.map(|interval| format!(" ({}, {})", points(interval.low - 1.0), points(interval.high - 1.0)));
    format!("{}%{}", points(estimate - 1.0), ends.unwrap_or_default())
}

/// Says in a clause what a proxy did to the cost of a solved task.
pub(crate) fn cost_of_solved_task(cost: Compared<Option<f64>>) -> String {
    match (cost.baseline, cost.proxy, cost.ratio) {
        (Some(before), Some(after), Some(ratio)) => {
            format!(
                "a solved task cost {} in place of {}, a change of {}",
                dollars(after),
                dollars(before),
                relative_change(ratio)
            )
        }
        (Some(_), Some(_), None) => "a solved task has no cost to compare".to_owned(),
        (Some(_), None, _) => "no task was solved with it".to_owned(),
        (None, ..) => "no task was solved without it".to_owned(),
    }
}

/// Joins items as in "a, b and c".
pub(crate) fn list(items: &[String]) -> String {
    match items {
        [earlier @ .., last] if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => items.concat(),
    }
}

/// Makes a suite's name fit for a file, and unlike any name that `is_taken`.
pub(crate) fn file_stem(before: &str, suite: &str, after: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut stem = format!("{before}{}{after}", suite.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"));
    while is_taken(&stem) {
        stem.push('_');
    }
    stem
}
