//! The run folder: what was planned, what happened, and the rows that follow from both.
//!
//! Invariants:
//! - It opens no connection. Every figure can be derived again from the folder alone.
//! - The record and the bodies are only ever appended to.
//! - A [`Row`] cannot hold an accuracy without the compression of the same cases.

mod analysis;
mod folder;
mod manifest;
mod record;
mod row;
mod warning;

pub use analysis::{Advice, Analysis, CaseResult, Fate, LevelSaving, Need, Noise, Recommendation, Stop, analyse};
pub use folder::{DERIVED_FILES, RunReader, RunWriter};
pub use manifest::{Arm, ArmInfo, Manifest, Prices, RetrievalMode, Role, Settings, SuiteInfo};
pub use record::{
    Bench, Calibration, CaseRecord, Entry, ExchangeRecord, Grade, Incident, JudgeRecord, Outcome, Purpose, Response,
    Trial, Turn,
};
pub use row::{
    Accuracy, Agreement, Conversation, Facts, Fates, Figures, JudgeFigures, Overhead, Row, Sides, Source, Tokens,
};
pub use warning::{Warning, WarningKind};

/// The version of the run folder's format, and of `summary.json`.
pub const FORMAT: u32 = 1;
