//! Probes that find a compressor's faults without a model, its speed, and the grading of a vendor's claims.
//!
//! Invariants:
//! - It knows no vendor. A proxy is a spec, and a claim is an entry in a plan.
//! - It sees a proxy from outside only.
//! - What could not be observed is `skipped` or `unmeasured`, never `passed` or `verified`.

mod claims;
mod probe;
mod speed;

pub use claims::{ArmGrades, ClaimsPlan, ClaimsRun, Grade, Graded, Grading, grade_claims};
pub use probe::{Example, Finding, Findings, Probe, ProbePlan, Status, probe};
pub use speed::{Speed, measure_speed, speed_page};

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).unwrap_or_else(|error| unreachable!("a pattern in this crate is wrong: {error}"))
}
