//! Measures each episode of a run folder from its recorded bytes.

mod conversation_cost;
mod episode;
pub(crate) mod grading;
pub(crate) mod inspection;
pub(crate) mod overhead;
pub(crate) mod run;
mod traffic;
