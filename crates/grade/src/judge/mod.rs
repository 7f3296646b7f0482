//! How a judge is calibrated, and what a model that judges is asked. The default judge is in the crate `classifier`.

pub(crate) mod calibration;
pub(crate) mod prompts;
mod simple;
