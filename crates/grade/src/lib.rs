//! Scores a reply, and finds out whether the evidence for an answer is visible in a request.
//!
//! Start at [`Grader`]. Its implementations are in `graders/`.
//!
//! Invariants:
//! - It knows nothing of arms, so a grade cannot depend on which arm gave a reply.
//! - Apart from the judge it does no I/O, so a recorded run can be graded again.
//! - Where a person could not be sure of a grade, the mark says so.

mod evidence;
mod grader;
pub mod graders;
mod judge;
mod key_for_answer;
mod no_answer;
mod reading;
mod score;

pub use evidence::expected::{Evidence, ExpectedEvidence};
pub use evidence::records::{Record, records_in_payload, records_left_out, scalar};
pub use grader::{Answer, AnswerKey, Grader};
pub use judge::calibration::{Calibration, JudgeIdentity, LabelledAnswer};
pub use judge::prompts::{JudgeTask, References};
pub use key_for_answer::key_for_answer;
pub use no_answer::NoAnswer;
pub use reading::answer_label::without_answer_label;
pub use reading::terms::{Term, phrase, terms};
pub use score::{Mark, Score};
