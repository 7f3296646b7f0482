//! The stored formats, and how to read the earlier ones: the run folder, and recordings of traffic.
//!
//! Invariants:
//! - It opens no connection, and computes no figure.
//! - The record and the bodies are only ever appended to.
//! - A body comes back byte for byte, and a conversation is stored once however many of its turns repeat it.
//! - Whatever an earlier version stored is read into today's types, so no other crate knows an earlier format.

mod arm;
mod body_store;
mod delta;
mod differences;
mod entry;
mod episode;
mod folder;
mod format_1;
mod manifest;
mod recording;
mod settings;

pub use arm::{Arm, ArmInfo, Role};
pub use body_store::BodyStore;
pub use differences::differences;
pub use entry::{CaseRecord, Entry, JudgeGrade, JudgeRecord, OverheadRecord, Position, by_cluster, is_zero};
pub use episode::{
    Cause, Ending, Episode, Exchange, Incident, Outcome, Purpose, Response, ServedBy, Step, explain_exchanges,
};
pub use folder::archive::{pack, unpack};
pub use folder::files::{
    DERIVED_FILES, MANIFEST, MEASUREMENTS, RECORDED_FILES, SPENDING, is_published, make_run_private, read_manifest,
};
pub use folder::merge::merge;
pub use folder::reader::{EntryPlace, RunReader};
pub use folder::rescore::{Rescoring, rescore};
pub use folder::writer::RunWriter;
pub use manifest::{CONTROL, DataFile, Manifest, RUN_FORMAT, Shard, SuiteInfo};
pub use recording::{RECORDING_OPENING, RecordingReader, RecordingWriter, whole_line};
pub use settings::{Order, RetrievalMode, Settings};
