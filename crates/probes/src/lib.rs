//! Finds the input that breaks a proxy, and measures its speed. Neither needs a model.
//!
//! Start at [`probe`]. Each probe has a file or a folder of its name, and sends its inputs through a `Prober`.
//!
//! Invariants:
//! - It knows no vendor. A proxy is a spec, and is seen from outside only.
//! - What could not be observed is `skipped`, never `passed`.

mod collisions;
mod document;
mod finding;
mod input;
mod missing;
mod needles;
mod outcome;
mod pairs;
mod plan;
mod privacy;
mod prober;
mod retrieval;
mod run;
mod samples;
mod shrink;
mod silent_loss;
mod speed;
mod stability;
mod transparency;

pub use finding::{Example, Finding, Findings, Status};
pub use plan::{Probe, ProbePlan};
pub use privacy::FAULTS as PRIVACY_FAULTS;
pub use run::probe;
pub use speed::{Speed, measure_speed, speed_page};
