use serde::{Deserialize, Serialize};

use crate::{Interval, Z};

/// Wilson's interval for one share. The counts may be fractional, as after a cluster adjustment.
pub fn wilson(successes: f64, trials: f64) -> Option<Interval> {
    (trials > 0.0).then(|| {
        let centre = successes + Z * Z / 2.0;
        let reach = Z * (successes * (trials - successes) / trials + Z * Z / 4.0).sqrt();
        let scale = trials + Z * Z;
        Interval { low: ((centre - reach) / scale).max(0.0), high: ((centre + reach) / scale).min(1.0) }
    })
}

/// How well a judge tells true answers from false ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discrimination {
    pub true_accepted: u64,
    pub true_rejected: u64,
    pub false_accepted: u64,
    pub false_rejected: u64,
}

impl Discrimination {
    /// The least lower bound of J with which a judge passes.
    pub const PASS_MARK: f64 = 0.6;
    /// The fewest answers, half of them true, on which a judge can pass.
    pub const ANSWERS_NEEDED: u64 = 200;

    pub fn record(&mut self, is_true: bool, accepted: bool) {
        *match (is_true, accepted) {
            (true, true) => &mut self.true_accepted,
            (true, false) => &mut self.true_rejected,
            (false, true) => &mut self.false_accepted,
            (false, false) => &mut self.false_rejected,
        } += 1;
    }

    pub fn answers(&self) -> u64 {
        self.trues() + self.falses()
    }

    /// Youden's J, sensitivity + specificity − 1, with Newcombe's interval for a difference of shares.
    pub fn j(&self) -> Option<(f64, Interval)> {
        let share = |accepted: u64, of: u64| Some((accepted as f64 / of as f64, wilson(accepted as f64, of as f64)?));
        let (hits, hits_interval) = share(self.true_accepted, self.trues())?;
        let (slips, slips_interval) = share(self.false_accepted, self.falses())?;
        let j = hits - slips;
        let low = j - (hits - hits_interval.low).hypot(slips_interval.high - slips);
        let high = j + (hits_interval.high - hits).hypot(slips - slips_interval.low);
        Some((j, Interval { low, high }))
    }

    pub fn passes(&self) -> bool {
        self.trues().min(self.falses()) >= Self::ANSWERS_NEEDED / 2
            && self.j().is_some_and(|(_, interval)| interval.low >= Self::PASS_MARK)
    }

    fn trues(&self) -> u64 {
        self.true_accepted + self.true_rejected
    }

    fn falses(&self) -> u64 {
        self.false_accepted + self.false_rejected
    }
}
