//! The doubts that a row can carry.

use serde::Serialize;

/// A doubt about a row, with advice. Every output shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WarningKind {
    // These say what the proxy did.
    ClaimDiffers,
    ClaimOmitsExchanges,
    ClaimMissing,
    AnswersFromCache,
    NeverCallsUpstream,
    CallsMoreThanOnce,
    ChangesModel,
    ChangesTemperature,
    ChangesReply,
    UnshownChanges,
    Inflates,
    AddsAttachments,
    Crashed,
    Hung,
    RateLimited,
    Garbled,
    ProxyErrors,
    MarkersWithoutTool,
    RewritesHistory,
    LeavesControlAlone,
    AdditionsChangedAccuracy,
    GainByJudge,
    ProxyCaveat,
    // These say what limits the measurement.
    SuiteCaveat,
    Scripted,
    SilentAgent,
    NothingSolved,
    LimitsReached,
    CostGrounds,
    TooFewClusters,
    Overflowed,
    NoAnswer,
    CannotTell,
    JudgeUncalibrated,
    ModelErrors,
    BestCase,
    FetchesRefused,
    StoppedUnsettled,
    Unfinished,
    Rescored,
    EarlierMethod,
}

impl WarningKind {
    /// Whether it is about the suite or the run, and so would be the same for any proxy.
    pub fn is_about_the_measurement(self) -> bool {
        use WarningKind::*;
        matches!(
            self,
            SuiteCaveat
                | Scripted
                | SilentAgent
                | NothingSolved
                | CostGrounds
                | TooFewClusters
                | Overflowed
                | JudgeUncalibrated
                | BestCase
                | Unfinished
                | Rescored
                | EarlierMethod
        )
    }
}
