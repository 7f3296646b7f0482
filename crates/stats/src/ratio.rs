//! The ratio of two sums, such as the change in a bill over the bill, with an interval over the clusters that were summed.

use crate::interval::{Interval, Z_95};

/// Student's quantiles for a two-sided 95% interval, from one degree of freedom up. A series gives the later ones.
const T_95: [f64; 4] = [12.706, 4.303, 3.182, 2.776];

/// Returns the jackknife interval for the sum of the first numbers over the sum of the second. That takes two clusters.
pub fn ratio_interval(clusters: &[[f64; 2]]) -> Option<Interval> {
    let clusters = Vec::from_iter(clusters.iter().filter(|[_, whole]| *whole > 0.0));
    let [part, whole] = [0, 1].map(|side| clusters.iter().map(|cluster| cluster[side]).sum::<f64>());
    let without_each =
        Vec::from_iter(clusters.iter().map(|[own_part, own_whole]| (part - own_part) / (whole - own_whole)));
    let sizes = Vec::from_iter(clusters.iter().map(|[_, own]| *own));
    let half_width = jackknife_half_width(&without_each, &sizes)?;
    Some(Interval { low: part / whole - half_width, high: part / whole + half_width })
}

/// A sum with the count that it is spread over, such as dollars and solved tasks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rate {
    pub amount: f64,
    pub count: f64,
}

/// One rate divided by another.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ratio {
    pub estimate: f64,
    /// There is none if a single cluster holds all of some sum.
    pub interval: Option<Interval>,
}

/// Divides the second rate of the clusters by their first. The interval is the jackknife's, on the scale of logarithms.
pub fn ratio_of_rates(clusters: &[[Rate; 2]]) -> Option<Ratio> {
    let total = |side: usize| Rate {
        amount: clusters.iter().map(|cluster| cluster[side].amount).sum(),
        count: clusters.iter().map(|cluster| cluster[side].count).sum(),
    };
    let totals = [total(0), total(1)];
    let logarithm_without = |left_out: &[Rate; 2]| {
        let rate =
            |side: usize| (totals[side].amount - left_out[side].amount) / (totals[side].count - left_out[side].count);
        (rate(1) / rate(0)).ln()
    };
    let logarithm = Some(logarithm_without(&[Rate::default(); 2])).filter(|logarithm| logarithm.is_finite())?;
    let sizes = Vec::from_iter(clusters.iter().map(|[first, second]| first.amount + second.amount));
    let half_width = jackknife_half_width(&Vec::from_iter(clusters.iter().map(logarithm_without)), &sizes);
    let interval = half_width.map(|half| Interval { low: (logarithm - half).exp(), high: (logarithm + half).exp() });
    Some(Ratio { estimate: logarithm.exp(), interval })
}

/// Does the same where each count is of successes. If the same few tasks succeed on both sides, the jackknife sees no doubt about
/// that. So the interval also allows for one more cluster to have gone each way.
pub fn ratio_of_rates_per_success(clusters: &[[Rate; 2]]) -> Option<Ratio> {
    let Ratio { estimate, interval } = ratio_of_rates(clusters)?;
    let share_of_one = |side: usize| 1.0 / clusters.iter().filter(|cluster| cluster[side].count > 0.0).count() as f64;
    let widened = |interval: Interval| {
        let factor = (interval.high / estimate).ln().hypot(Z_95 * share_of_one(0).hypot(share_of_one(1))).exp();
        Interval { low: estimate / factor, high: estimate * factor }
    };
    Some(Ratio { estimate, interval: interval.map(widened) })
}

/// Takes the estimate without each cluster in turn, and the size of each cluster.
fn jackknife_half_width(without_each: &[f64], sizes: &[f64]) -> Option<f64> {
    let (clusters, whole) = (without_each.len() as f64, sizes.iter().sum::<f64>());
    let mean = without_each.iter().sum::<f64>() / clusters;
    let variance = without_each.iter().map(|ratio| (ratio - mean).powi(2)).sum::<f64>() * (clusters - 1.0) / clusters;
    // Where a few large clusters hold most of the sum, the variance is known only as well as those few show it.
    let sum_of_powers = |power: i32| sizes.iter().map(|own| (own / whole).powi(power)).sum::<f64>();
    let freedom = ((sum_of_powers(2).powi(2) / sum_of_powers(4)).round() as usize).max(2) - 1;
    let series = |freedom: f64| Z_95 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.9 / freedom.powi(3);
    let half_width = T_95.get(freedom - 1).copied().unwrap_or_else(|| series(freedom as f64)) * variance.sqrt();
    (clusters > 1.0 && half_width.is_finite()).then_some(half_width)
}
