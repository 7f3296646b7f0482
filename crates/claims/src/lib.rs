//! Grades a vendor's claims against a plan that is fixed in advance.
//!
//! Invariants:
//! - It knows no vendor. A proxy is a spec, and a claim is an entry in a plan.
//! - What could not be observed is `unmeasured`, never `verified`.

mod direct;
mod grading;
mod plan;
mod replayed;
mod run;
mod subject;

pub use grading::{ArmGrades, Grade, Graded, Grading};
pub use plan::ClaimsPlan;
pub use run::grade_claims;
pub use subject::Subject;
