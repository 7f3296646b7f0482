use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Paired;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    NotExercised,
    Unmeasured,
    Preserved,
    Degraded,
    Inconclusive,
    /// With no answer key: the answers change no more than under a harmless change.
    Same,
    /// With no answer key: they change more. That does not mean that they are worse.
    Differs,
}

/// All that a verdict rests on.
#[derive(Debug, Clone, Copy)]
pub struct Grounds {
    /// Whether any case was exercised or failed on the proxy's arm.
    pub touched: bool,
    pub all: Option<Paired>,
    /// The exercised pairs, and those that failed on the proxy's arm alone.
    pub tested: Option<Paired>,
    /// The damage control on the cases of `tested`.
    pub damage_control: Option<Paired>,
    /// As a share; see [`margin`].
    pub margin: f64,
}

/// A verdict with its cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    NotExercised,
    NoTestedPair,
    Preserved {
        real_loss: bool,
    },
    Degraded,
    /// The damage control did not come out as degraded, so the model could have missed damage too.
    ModelCannotTell,
    TooFewPairs {
        more_needed: Option<u64>,
    },
}

/// The fewest clusters with which a proxy that changes no answer can be shown to be within a margin.
pub fn clusters_needed(margin: f64) -> u64 {
    (crate::Z.powi(2) * (1.0 - margin) / margin.max(1e-6)).floor() as u64 + 1
}

/// The loss that counts as harm: the configured share, or a tenth of the baseline's accuracy if
/// that is less. A judge's errors shrink every loss by its J, so they shrink the margin too.
pub fn margin(configured: f64, baseline_accuracy: f64, judge_j: Option<f64>) -> f64 {
    configured.min(baseline_accuracy / 10.0) * judge_j.unwrap_or(1.0)
}

impl Grounds {
    pub fn finding(&self) -> Finding {
        if !self.touched {
            return Finding::NotExercised;
        }
        let (Some(all), Some(tested)) = (self.all, self.tested) else { return Finding::NoTestedPair };
        let control_found_damage = self.damage_control.is_some_and(|control| control.is_degraded(self.margin));
        if tested.is_within(self.margin) && all.is_within(self.margin) && control_found_damage {
            Finding::Preserved { real_loss: tested.interval.high < 0.0 }
        } else if tested.is_degraded(self.margin) {
            Finding::Degraded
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

    /// Whether they were shown not to.
    pub fn is_harm(self) -> bool {
        matches!(self, Verdict::Degraded | Verdict::Differs)
    }

    /// The verdict's name where agreement was measured in place of accuracy.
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
