//! The judge: a model that grades the answers of which code cannot be sure.

pub(crate) mod calibration;
pub(crate) mod prompts;
