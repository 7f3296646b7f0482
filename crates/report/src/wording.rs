//! Words that several tables and sentences share.

use pressgauge_stats::Paired;
use pressgauge_support::{points_with_interval, whole_percent};

/// Writes a figure, or a dash if it was not measured.
pub(crate) fn or_dash<T>(figure: Option<T>, write: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| "-".to_owned(), write)
}

pub(crate) fn from_to(shares: [f64; 2]) -> String {
    shares.map(whole_percent).join(" to ")
}

pub(crate) fn paired_change(paired: Paired) -> String {
    points_with_interval([paired.delta, paired.interval.low, paired.interval.high])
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
