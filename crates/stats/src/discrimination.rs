//! Measures how well a judge tells true answers from false ones, and says whether that is well enough.

use serde::{Deserialize, Serialize};

use crate::{Interval, wilson_interval};

/// The counts of a judge's decisions on answers that are known to be true or false.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JudgeCounts {
    pub true_accepted: u64,
    pub true_rejected: u64,
    pub false_accepted: u64,
    pub false_rejected: u64,
}

impl JudgeCounts {
    /// A judge passes only if the lower bound of its Youden's J is at least this high.
    pub const PASS_MARK: f64 = 0.6;
    /// A judge passes only on at least this many answers, half of them true.
    pub const ANSWERS_NEEDED: u64 = 200;

    pub fn record(&mut self, is_true: bool, accepted: bool) {
        match (is_true, accepted) {
            (true, true) => self.true_accepted += 1,
            (true, false) => self.true_rejected += 1,
            (false, true) => self.false_accepted += 1,
            (false, false) => self.false_rejected += 1,
        }
    }

    pub fn answers(&self) -> u64 {
        self.true_answers() + self.false_answers()
    }

    /// The share of the true answers that the judge accepts.
    pub fn sensitivity(&self) -> Option<f64> {
        (self.true_answers() > 0).then(|| self.true_accepted as f64 / self.true_answers() as f64)
    }

    /// The share of the false answers that the judge rejects.
    pub fn specificity(&self) -> Option<f64> {
        (self.false_answers() > 0).then(|| self.false_rejected as f64 / self.false_answers() as f64)
    }

    /// Returns Youden's J, sensitivity + specificity − 1, with Newcombe's interval for a difference of shares.
    pub fn j(&self) -> Option<(f64, Interval)> {
        let [(true_rate, true_interval), (false_rate, false_interval)] = self.rates()?;
        let j = true_rate - false_rate;
        let low = j - (true_rate - true_interval.low).hypot(false_interval.high - false_rate);
        let high = j + (true_interval.high - true_rate).hypot(false_rate - false_interval.low);
        Some((j, Interval { low, high }))
    }

    pub fn has_enough_answers(&self) -> bool {
        self.true_answers().min(self.false_answers()) >= Self::ANSWERS_NEEDED / 2
    }

    pub fn passes(&self) -> bool {
        self.has_enough_answers() && self.j().is_some_and(|(_, interval)| interval.low >= Self::PASS_MARK)
    }

    /// The shares of the true and of the false answers that the judge accepts, each with its interval.
    pub(crate) fn rates(&self) -> Option<[(f64, Interval); 2]> {
        let share =
            |accepted: u64, of: u64| Some((accepted as f64 / of as f64, wilson_interval(accepted as f64, of as f64)?));
        Some([share(self.true_accepted, self.true_answers())?, share(self.false_accepted, self.false_answers())?])
    }

    fn true_answers(&self) -> u64 {
        self.true_accepted + self.true_rejected
    }

    fn false_answers(&self) -> u64 {
        self.false_accepted + self.false_rejected
    }
}
