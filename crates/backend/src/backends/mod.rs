//! The implementations of [`Backend`](crate::Backend), one to a file.
//!
//! To add a kind of model server, write its file and name it here. The file registers a `ServerKind`, as `ollama.rs` does,
//! and `--endpoint` then tries it.

pub(crate) mod canned;
pub(crate) mod deciding;
pub(crate) mod fetching;
pub(crate) mod offering_retrieval;
pub(crate) mod ollama;
mod openai_compatible;
pub(crate) mod provider;
pub(crate) mod scripted;
pub(crate) mod when_changed;
