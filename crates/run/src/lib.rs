//! The run folder: what was planned, what happened, and the rows that follow from both.
//!
//! Invariants:
//! - It opens no connection. Every figure can be derived again from the folder alone.
//! - The record and the bodies are only ever appended to.
//! - The rows do not depend on the order of the record, so lanes, shards and resumes leave them alone.
//! - A [`Row`] cannot hold an accuracy without the compression of the same cases.

mod analysis;
mod difference;
mod folder;
mod manifest;
mod record;
mod row;
mod warning;

pub use analysis::{
    Advice, Analysis, CaseResult, Comparison, Contrast, Disclosure, Fate, Inspection, LevelSaving, Measurements, Need,
    Noise, PASS_WITHHELD, Pair, Recommendation, Stop, analyse, compare, without_paths,
};
pub use difference::differences;
pub use folder::{DERIVED_FILES, MANIFEST, Rescoring, RunReader, RunWriter, make_run_private, merge, rescore};
pub use manifest::{Arm, ArmInfo, Manifest, Prices, RetrievalMode, Role, Settings, Shard, SuiteInfo};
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
/// The version of the rules by which figures follow from a record. It rises when the same record gives other figures.
pub const METHOD: u32 = 2;
