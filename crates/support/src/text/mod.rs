//! Reads the text files that people hand to pressgauge, however they saved them.

pub(crate) mod encoding;
pub(crate) mod file;
pub(crate) mod limits;
pub(crate) mod read;
