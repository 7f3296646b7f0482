//! Turns the intervals of a proxy and of its damage control into a verdict.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Paired;
use crate::interval::Z_95;

/// What a run shows about a proxy's effect on the answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    NotExercised,
    Unmeasured,
    Preserved,
    Degraded,
    Inconclusive,
    /// There is no answer key, and the answers change no more than under a harmless change.
    Same,
    /// There is no answer key, and the answers change more than under a harmless change. They need not be worse.
    Differs,
}

/// The comparisons that a verdict rests on.
#[derive(Debug, Clone, Copy)]
pub struct VerdictInputs {
    /// Whether any case was exercised or failed on the proxy's arm.
    pub exercised: bool,
    /// Whether the cases are an agent's tasks, in which the proxy changed anything at all.
    ///
    /// Whether such a task is exercised depends on how it goes. Long episodes are exercised more often and fail more often, and one
    /// that a proxy derails at once is not exercised at all. So only the comparison on all pairs can show a loss.
    pub has_changed_live_tasks: bool,
    /// The comparison on all pairs.
    pub all: Option<Paired>,
    /// The comparison on the exercised pairs, and on those that failed on the proxy's arm alone.
    pub tested: Option<Paired>,
    /// The damage control's comparison on the cases of `tested`.
    pub damage_control: Option<Paired>,
    /// The loss of accuracy that counts as harm, as a share. See [`margin`].
    pub margin: f64,
}

/// A verdict with its cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    NotExercised,
    NoTestedPair,
    Preserved {
        /// Whether the interval lies below zero, although it is within the margin.
        real_loss: bool,
    },
    Degraded,
    /// The damage control did not come out as degraded, so the model could have missed damage too.
    ModelCannotTell,
    TooFewPairs {
        more_needed: Option<u64>,
    },
}

/// Returns the fewest clusters with which a proxy that changes no answer can be shown to be within a margin.
pub fn clusters_needed(margin: f64) -> u64 {
    (Z_95.powi(2) * (1.0 - margin) / margin.max(1e-6)).floor() as u64 + 1
}

/// Returns the loss that counts as harm: the configured share, or a tenth of the baseline's accuracy if
/// that is less. Where a judge's errors let only a share of each loss show in the figures, they shrink the margin too.
pub fn margin(configured: f64, baseline_accuracy: f64, share_of_loss_shown: Option<f64>) -> f64 {
    configured.min(baseline_accuracy / 10.0) * share_of_loss_shown.unwrap_or(1.0)
}

impl VerdictInputs {
    /// Whether the model was shown to notice damage on these cases.
    pub fn has_control_found_damage(&self) -> bool {
        self.damage_control.is_some_and(|control| control.is_degraded(self.margin))
    }

    /// Gives the comparison in which a loss must show.
    pub fn showing_loss(&self) -> Option<Paired> {
        if self.has_changed_live_tasks { self.all } else { self.tested }
    }

    pub fn finding(&self) -> Finding {
        // Such an interval reaches past the margin, so this hides no pass.
        if self.showing_loss().is_some_and(|paired| paired.is_degraded(self.margin)) {
            return Finding::Degraded;
        }
        if !self.exercised {
            return Finding::NotExercised;
        }
        let (Some(all), Some(tested)) = (self.all, self.tested) else { return Finding::NoTestedPair };
        let control_found_damage = self.has_control_found_damage();
        if tested.is_within(self.margin) && all.is_within(self.margin) && control_found_damage {
            Finding::Preserved { real_loss: tested.interval.high < 0.0 }
        } else if tested.is_degraded(self.margin) {
            // These are live tasks, on which the loss has yet to show over all pairs.
            Finding::TooFewPairs { more_needed: all.more_pairs_needed(self.margin) }
        } else if !control_found_damage {
            Finding::ModelCannotTell
        } else {
            let undecided = if tested.is_within(self.margin) { all } else { tested };
            Finding::TooFewPairs { more_needed: undecided.more_pairs_needed(self.margin) }
        }
    }
}

impl Finding {
    pub fn verdict(self) -> Verdict {
        match self {
            Finding::NotExercised => Verdict::NotExercised,
            Finding::NoTestedPair => Verdict::Unmeasured,
            Finding::Preserved { .. } => Verdict::Preserved,
            Finding::Degraded => Verdict::Degraded,
            Finding::ModelCannotTell | Finding::TooFewPairs { .. } => Verdict::Inconclusive,
        }
    }
}

impl Verdict {
    /// Whether the answers were shown to survive.
    pub fn is_safe(self) -> bool {
        matches!(self, Verdict::Preserved | Verdict::Same)
    }

    /// Whether the answers were shown not to survive.
    pub fn is_harm(self) -> bool {
        matches!(self, Verdict::Degraded | Verdict::Differs)
    }

    /// Whether it was shown either way if the answers survive.
    pub fn is_decided(self) -> bool {
        self.is_safe() || self.is_harm()
    }

    /// Returns the verdict's name for a run in which agreement was measured in place of accuracy.
    pub fn on_agreement(self) -> Verdict {
        match self {
            Verdict::Preserved => Verdict::Same,
            Verdict::Degraded => Verdict::Differs,
            other => other,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Verdict::NotExercised => "not-exercised",
            Verdict::Unmeasured => "unmeasured",
            Verdict::Preserved => "preserved",
            Verdict::Degraded => "degraded",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Same => "same",
            Verdict::Differs => "differs",
        })
    }
}
