//! The run folder.

pub(crate) mod archive;
mod checksums;
pub(crate) mod files;
pub(crate) mod merge;
pub(crate) mod reader;
pub(crate) mod rescore;
pub(crate) mod writer;
