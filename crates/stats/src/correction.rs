//! Takes a judge's measured errors out of the accuracies that it gave, and out of the change between them.

use crate::interval::edge_of_acceptance;
use crate::{Interval, JudgeCounts};

/// What is known of the grades of a comparison.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Correction {
    pub judge: JudgeCounts,
    /// The grades of the baseline, and then of the arm, in which the judge cannot have erred.
    pub sure_grades: [SureGrades; 2],
}

/// Both are shares of all the pairs. An answer that repeats a reference has a sure grade, and so has a failure.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SureGrades {
    pub right: f64,
    pub wrong: f64,
}

impl Correction {
    /// A judge is measured on the short answers of older models, and on a chat model's long ones it kept only this share of its J.
    /// The correction then restores only this share of a loss, so a pass gets only this share of the margin.
    pub const SHARE_OF_J_KEPT: f64 = 0.6;

    /// Returns the share of true answers on one side at which the judge would accept this share (Rogan and Gladen 1978). By
    /// chance that can lie below 0 or above 1.
    pub(crate) fn share(&self, side: usize, accepted: f64) -> f64 {
        let Some([(true_rate, _), (false_rate, _)]) = self.judge.rates() else { return accepted };
        let sure = self.sure_grades[side];
        sure.right + (accepted - sure.right - false_rate * sure.share_left_to_judge()) / (true_rate - false_rate)
    }

    /// Brings a share of true answers within what the sure grades of one side leave open.
    pub(crate) fn nearest_possible(&self, side: usize, share: f64) -> f64 {
        share.min(1.0 - self.sure_grades[side].wrong).max(self.sure_grades[side].right)
    }

    /// Returns the shares of true answers that can explain the `accepted` share, given its `interval` and those of the
    /// judge's two rates.
    pub(crate) fn share_interval(&self, side: usize, accepted: f64, interval: Interval) -> Interval {
        let sure = self.sure_grades[side];
        let Some([of_true, of_false]) = self.judge.rates().filter(|_| sure.share_left_to_judge() > 0.0) else {
            return interval;
        };
        let is_rejected = |share: f64| {
            let judged_true = share - sure.right;
            let terms = [
                (1.0, (accepted, interval)),
                (-judged_true, of_true),
                (judged_true - sure.share_left_to_judge(), of_false),
            ];
            !may_sum_to(sure.right, &terms)
        };
        let [low, high] =
            [0.0, 1.0].map(|limit| edge_of_acceptance(self.share(side, accepted).clamp(0.0, 1.0), limit, is_rejected));
        Interval { low, high }
    }

    /// Returns the interval around the `corrected` change. A judge's errors shrink a change by its J, so the interval of the
    /// change `as_graded` is stretched by that, and by the doubt about J.
    pub(crate) fn change_interval(&self, corrected: f64, as_graded: f64, interval: Interval) -> Interval {
        let has_judged = self.sure_grades.iter().any(|sure| sure.share_left_to_judge() > 0.0);
        let Some(j) = self.judge.j().filter(|_| has_judged) else { return interval };
        let shift = corrected * j.0 - as_graded;
        let shrunk = (as_graded + shift, Interval { low: interval.low + shift, high: interval.high + shift });
        let is_rejected = |change: f64| !may_sum_to(0.0, &[(1.0, shrunk), (-change, j)]);
        let [low, high] = [-1.0, 1.0].map(|limit| edge_of_acceptance(corrected.clamp(-1.0, 1.0), limit, is_rejected));
        Interval { low, high }
    }
}

impl SureGrades {
    fn share_left_to_judge(self) -> f64 {
        1.0 - (self.right + self.wrong)
    }
}

/// Whether the `target` lies in the interval of a weighted sum of independent estimates. The distances to the ends of their own
/// intervals are added in squares, as in Newcombe's method.
fn may_sum_to(target: f64, terms: &[(f64, (f64, Interval))]) -> bool {
    let excess = terms.iter().map(|(weight, (estimate, _))| weight * estimate).sum::<f64>() - target;
    let room_towards_target = |&(weight, (estimate, interval)): &(f64, (f64, Interval))| {
        let end = if (excess > 0.0) == (weight > 0.0) { interval.low } else { interval.high };
        (weight * (estimate - end)).powi(2)
    };
    excess * excess <= terms.iter().map(room_towards_target).sum()
}
