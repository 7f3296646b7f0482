//! Numbers as the tables write them.

/// Stands for a figure that was not measured.
pub(crate) const ABSENT: &str = "-";

pub(crate) fn or_absent<T>(figure: Option<T>, write: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| ABSENT.to_owned(), write)
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", without_negative_zero(100.0 * share, 10.0))
}

pub(crate) fn whole_percent(share: f64) -> String {
    format!("{:.0}%", without_negative_zero(100.0 * share, 1.0))
}

/// With a decimal where it could matter against the margin.
pub(crate) fn points(share: f64) -> String {
    match without_negative_zero(100.0 * share, 10.0) {
        0.0 => "0".to_owned(),
        points if points.abs() < 10.0 => format!("{points:+.1}"),
        points => format!("{points:+.0}"),
    }
}

/// With commas between the thousands.
pub(crate) fn count(number: impl Into<i128>) -> String {
    let number = number.into();
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

/// "a", "a and b", "a, b and c".
pub(crate) fn list(items: &[String]) -> String {
    match items {
        [earlier @ .., last] if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => items.concat(),
    }
}

fn without_negative_zero(number: f64, steps_per_unit: f64) -> f64 {
    (number * steps_per_unit).round() / steps_per_unit + 0.0
}

/// Groups items by a key, keeping the order in which keys and items first appear.
pub(crate) fn grouped<K: PartialEq, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for (key, item) in items {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

/// The different items, in the order in which they first appear.
pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    grouped(items.into_iter().map(|item| (item, ()))).into_iter().map(|(item, _)| item).collect()
}
