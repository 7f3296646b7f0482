//! The proxies of a run: finding their specs, installing them and starting them.

pub(crate) mod arm_plan;
pub(crate) mod built_in;
mod environment;
mod install;
pub(crate) mod running;
pub(crate) mod secrets;
mod spec;
