use serde::Serialize;

/// A doubt about a row, with advice. Every output shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    // What the proxy did.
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
    ProxyCaveat,
    // What limits the measurement.
    SuiteCaveat,
    TooFewClusters,
    Overflowed,
    NoAnswer,
    CannotTell,
    JudgeUncalibrated,
    ModelErrors,
    BestCase,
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
