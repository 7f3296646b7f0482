//! A 95% interval, and Wilson's interval for one share.

use serde::{Deserialize, Serialize};

/// The quantile of the normal distribution that gives a two-sided 95% interval.
pub(crate) const Z_95: f64 = 1.96;

/// A two-sided 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// Returns Wilson's interval for one share. The counts may be fractional, as after a cluster adjustment.
pub fn wilson_interval(successes: f64, trials: f64) -> Option<Interval> {
    (trials > 0.0).then(|| {
        let centre = successes + Z_95 * Z_95 / 2.0;
        let half_width = Z_95 * (successes * (trials - successes) / trials + Z_95 * Z_95 / 4.0).sqrt();
        let scale = trials + Z_95 * Z_95;
        Interval { low: ((centre - half_width) / scale).max(0.0), high: ((centre + half_width) / scale).min(1.0) }
    })
}

/// Finds by bisection where a test begins to reject, on the way from a value that it accepts to the `limit` of all values.
pub(crate) fn edge_of_acceptance(accepted: f64, limit: f64, is_rejected: impl Fn(f64) -> bool) -> f64 {
    let (mut inside, mut outside) = (accepted, limit);
    for _ in 0..48 {
        let middle = f64::midpoint(inside, outside);
        if is_rejected(middle) { outside = middle } else { inside = middle }
    }
    outside
}
