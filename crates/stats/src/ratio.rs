//! The ratio of two sums, such as the change in a bill over the bill, with an interval over the clusters that were summed.

use crate::interval::{Interval, Z_95};

/// Student's quantiles for a two-sided 95% interval, from one degree of freedom up. A series gives the later ones.
const T_95: [f64; 4] = [12.706, 4.303, 3.182, 2.776];

/// Returns the jackknife interval for the sum of the first numbers over the sum of the second. That takes two clusters.
pub fn ratio_interval(clusters: &[[f64; 2]]) -> Option<Interval> {
    let clusters = Vec::from_iter(clusters.iter().filter(|[_, whole]| *whole > 0.0));
    let others = clusters.len().checked_sub(1).filter(|others| *others > 0)?;
    let [part, whole] = [0, 1].map(|side| clusters.iter().map(|cluster| cluster[side]).sum::<f64>());
    let without_each =
        Vec::from_iter(clusters.iter().map(|[own_part, own_whole]| (part - own_part) / (whole - own_whole)));
    let mean = without_each.iter().sum::<f64>() / clusters.len() as f64;
    let variance =
        without_each.iter().map(|ratio| (ratio - mean).powi(2)).sum::<f64>() * others as f64 / clusters.len() as f64;
    // Where a few large clusters hold most of the sum, the variance is known only as well as those few show it.
    let sum_of_powers = |power: i32| clusters.iter().map(|[_, own]| (own / whole).powi(power)).sum::<f64>();
    let freedom = ((sum_of_powers(2).powi(2) / sum_of_powers(4)).round() as usize).max(2) - 1;
    let series = |freedom: f64| Z_95 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.9 / freedom.powi(3);
    let half_width = T_95.get(freedom - 1).copied().unwrap_or_else(|| series(freedom as f64)) * variance.sqrt();
    half_width.is_finite().then(|| Interval { low: part / whole - half_width, high: part / whole + half_width })
}
