//! The work that a run plays: suites of cases, read from data sets, users' files and agents' logs, or generated.
//!
//! A case is played as a [`Task`], which gives the requests of an episode. The implementations are in `tasks/`.
//!
//! Invariants:
//! - It knows no HTTP server, proxy or model.
//! - A suite is a function of its name, seed and data. Its first N cases do not depend on how many
//!   are asked for.
//! - A model-written sample never bears the name of a benchmark.
//! - Nothing in a file is left out without a count, and no payload is normalised.

mod case;
mod collector;
mod data;
mod earlier_turn;
mod framing;
mod generated;
mod gsm8k;
mod import;
mod labels;
mod live;
mod manifest;
mod python;
mod source;
mod suite;
mod task;
pub mod tasks;
mod truthfulqa;

pub use case::Case;
pub use data::{Data, DataStatus};
pub use generated::{
    TOKENS_PER_TURN, growing_conversation, turns_of_long_conversation, unique_request, unique_request_of,
};
pub use labels::file::LabelFile;
pub use labels::published::{PublishedLabels, Split, answers_to_compare, known_question, repeats_a_reference};
pub use live::LiveTask;
pub use live::command::{CommandTask, Limits, files_to_copy};
pub use live::tasks_file::{is_tasks_file, read_script};
pub use source::SuiteSource;
pub use suite::{Grading, Options, StoredCase, Suite};
pub use task::{EpisodeSoFar, NextStep, ScriptedStep, Task};
pub use truthfulqa::TRUTHFULQA;
