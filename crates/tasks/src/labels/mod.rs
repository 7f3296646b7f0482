//! Answers that people have labelled true or false, from which the default judge learns and on which any judge is measured.

pub(crate) mod file;
pub(crate) mod published;
