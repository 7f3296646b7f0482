//! The implementations of [`Grader`](crate::Grader), one to a file.
//!
//! To add one, write its file and name it here. The name in its `#[typetag::serde]` attribute is the `kind` under which a
//! run folder stores its answer keys.

pub mod agreement;
pub mod choice;
pub mod final_number;
pub mod free_text;
pub mod function_calls;
pub mod spans;
pub mod task_check;
pub mod value;
