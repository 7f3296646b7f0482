//! Numbers as every table and sentence writes them. `xtask` includes this file, so it uses nothing else of the crate.

pub fn percent(share: f64) -> String {
    format!("{:.1}%", without_negative_zero(100.0 * share, 10.0))
}

/// Rounds down, so that one failure among thousands is never shown as none.
pub fn floored_percent(share: f64) -> String {
    percent((1000.0 * share).floor() / 1000.0)
}

/// Writes a change as a percentage with its sign.
pub fn signed_percent(change: f64) -> String {
    let text = percent(change);
    if change > 0.0 && text != percent(0.0) { format!("+{text}") } else { text }
}

pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", without_negative_zero(100.0 * share, 1.0))
}

/// Writes a change in percentage points, with a decimal where it could matter against the margin.
pub fn points(share: f64) -> String {
    match without_negative_zero(100.0 * share, 10.0) {
        0.0 => "0".to_owned(),
        points if points.abs() < 10.0 => format!("{points:+.1}"),
        // To round the rounded figure again would make 14 of 13.49.
        _ => format!("{:+.0}", without_negative_zero(100.0 * share, 1.0)),
    }
}

/// Writes a whole number with commas between the thousands.
pub fn with_commas(number: impl Into<i128>) -> String {
    let number = number.into();
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

/// Writes a sum of money to the cent or, if it is small, to a hundredth of a cent.
pub fn dollars(amount: f64) -> String {
    let (steps, digits) = if amount.abs() < 0.099_95 { (10_000_i32, 4) } else { (100, 2) };
    let whole = (amount * f64::from(steps)).round() as i64;
    let (sign, whole, steps) =
        (if whole < 0 { "-" } else { "" }, whole.unsigned_abs(), u64::from(steps.unsigned_abs()));
    if whole == 0 {
        "$0".to_owned()
    } else {
        format!("{sign}${}.{:0digits$}", with_commas(whole / steps), whole % steps)
    }
}

fn without_negative_zero(number: f64, steps_per_unit: f64) -> f64 {
    (number * steps_per_unit).round() / steps_per_unit + 0.0
}

/// Writes a change with its interval, in percentage points.
pub fn points_with_interval([change, low, high]: [f64; 3]) -> String {
    format!("{} ({}, {})", points(change), points(low), points(high))
}
