//! Compares an arm with the baseline on the same cases, allowing for cases that come in clusters.

use crate::interval::{Interval, Z_95, wilson_interval};

/// The difference in accuracy between an arm and the baseline, on the same cases.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Paired {
    pub pairs: u64,
    pub clusters: u64,
    /// The share of the pairs that the baseline answered right.
    pub baseline: f64,
    /// The share of the pairs that the arm answered right.
    pub arm: f64,
    /// The change in accuracy, `arm - baseline`.
    pub delta: f64,
    /// Tango's score interval for `delta`, widened by the design effect.
    pub interval: Interval,
    /// The number of this run's pairs that are worth one independent pair.
    pub design_effect: f64,
    sums: ClusterSums,
}

/// The pairs of one cluster, counted by which side answered right.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ClusterTally {
    pub both: u64,
    pub only_arm: u64,
    pub only_baseline: u64,
    pub neither: u64,
}

/// The sums over the clusters from which the interval follows. A cluster's net is its gains less its losses.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct ClusterSums {
    clusters: f64,
    pairs: f64,
    gains: f64,
    losses: f64,
    size_squared: f64,
    net_squared: f64,
    net_times_size: f64,
}

impl ClusterTally {
    pub fn record(&mut self, baseline_right: bool, arm_right: bool) {
        match (baseline_right, arm_right) {
            (true, true) => self.both += 1,
            (false, true) => self.only_arm += 1,
            (true, false) => self.only_baseline += 1,
            (false, false) => self.neither += 1,
        }
    }

    fn size(&self) -> u64 {
        self.both + self.only_arm + self.only_baseline + self.neither
    }
}

impl Paired {
    /// Compares the two sides over these clusters. Returns `None` if there is no pair.
    pub fn of(clusters: impl IntoIterator<Item = ClusterTally>) -> Option<Paired> {
        let mut sums = ClusterSums::default();
        let mut both = 0.0;
        for tally in clusters.into_iter().filter(|tally| tally.size() > 0) {
            let (size, gains, losses) = (tally.size() as f64, tally.only_arm as f64, tally.only_baseline as f64);
            both += tally.both as f64;
            sums.clusters += 1.0;
            sums.pairs += size;
            sums.gains += gains;
            sums.losses += losses;
            sums.size_squared += size * size;
            sums.net_squared += (gains - losses).powi(2);
            sums.net_times_size += (gains - losses) * size;
        }
        (sums.pairs > 0.0).then(|| Paired {
            pairs: sums.pairs as u64,
            clusters: sums.clusters as u64,
            baseline: (both + sums.losses) / sums.pairs,
            arm: (both + sums.gains) / sums.pairs,
            delta: (sums.gains - sums.losses) / sums.pairs,
            interval: sums.interval(),
            design_effect: sums.design_effect(),
            sums,
        })
    }

    /// Returns Wilson's interval for the baseline alone, on as many pairs as the design effect leaves.
    pub fn baseline_interval(&self) -> Interval {
        self.interval_of(self.baseline)
    }

    /// Returns Wilson's interval for the arm alone, on as many pairs as the design effect leaves.
    pub fn arm_interval(&self) -> Interval {
        self.interval_of(self.arm)
    }

    fn interval_of(&self, share: f64) -> Interval {
        let effective = self.sums.pairs / self.design_effect;
        wilson_interval(share * effective, effective).unwrap_or(Interval { low: 0.0, high: 1.0 })
    }

    /// Whether the interval rules out a loss as large as the margin.
    pub fn is_within(&self, margin: f64) -> bool {
        self.interval.low > -margin
    }

    /// Whether the interval lies below zero and reaches past the margin.
    pub fn is_degraded(&self, margin: f64) -> bool {
        self.interval.high < 0.0 && self.interval.low <= -margin
    }

    /// Estimates how many more pairs would settle the question, if they fell like these.
    /// Returns `None` if even ten thousand times as many would not.
    pub fn more_pairs_needed(&self, margin: f64) -> Option<u64> {
        let factors = std::iter::successors(Some(1.02_f64), |factor| Some(factor * 1.02));
        let settles = |&factor: &f64| {
            let larger = Paired { interval: self.sums.scaled(factor).interval(), ..*self };
            larger.is_within(margin) || larger.is_degraded(margin)
        };
        let factor = factors.take_while(|&factor| factor < 1e4).find(settles)?;
        Some((self.sums.pairs * (factor - 1.0)).ceil() as u64)
    }
}

impl ClusterSums {
    fn interval(&self) -> Interval {
        let effect = self.design_effect();
        tango_interval(self.gains / effect, self.losses / effect, self.pairs / effect)
    }

    /// Estimates a Rao–Scott design effect as if one more cluster had been wholly lost: a sample
    /// that happens to hold no ruined payload must not vouch that there are none.
    fn design_effect(&self) -> f64 {
        let size = self.size_squared / self.pairs;
        let mean = (self.gains - self.losses - size) / (self.pairs + size);
        let spread = self.net_squared - 2.0 * mean * self.net_times_size + mean * mean * self.size_squared;
        let clustered = (self.clusters + 1.0) / self.clusters * (spread + (size * (1.0 + mean)).powi(2));
        let independent = self.gains + self.losses + size - (self.pairs + size) * mean * mean;
        // With every pair lost both variances vanish, and the pairs of a cluster are plainly alike.
        if independent < 1e-9 { size.max(1.0) } else { (clustered / independent).clamp(1.0, size.max(1.0)) }
    }

    fn scaled(&self, factor: f64) -> ClusterSums {
        ClusterSums {
            clusters: self.clusters * factor,
            pairs: self.pairs * factor,
            gains: self.gains * factor,
            losses: self.losses * factor,
            size_squared: self.size_squared * factor,
            net_squared: self.net_squared * factor,
            net_times_size: self.net_times_size * factor,
        }
    }
}

/// Returns the interval of Tango (1998): the differences that a score test on the discordant pairs does not reject.
fn tango_interval(gains: f64, losses: f64, pairs: f64) -> Interval {
    let is_rejected = |delta: f64| {
        let linear = (2.0 * pairs - gains + losses) * delta - gains - losses;
        let constant = -losses * delta * (1.0 - delta);
        let loss_rate = ((linear * linear - 8.0 * pairs * constant).max(0.0).sqrt() - linear) / (4.0 * pairs);
        let variance = pairs * (2.0 * loss_rate + delta * (1.0 - delta));
        (gains - losses - pairs * delta).powi(2) > Z_95 * Z_95 * variance
    };
    let edge_towards = |limit: f64| {
        let (mut inside, mut outside) = ((gains - losses) / pairs, limit);
        for _ in 0..48 {
            let middle = f64::midpoint(inside, outside);
            if is_rejected(middle) { outside = middle } else { inside = middle }
        }
        outside
    };
    Interval { low: edge_towards(-1.0), high: edge_towards(1.0) }
}
