//! What agents' logs cost, what each compressor would have done to that bill, and which steps it would have broken.
//!
//! Start at [`bill`]. `survey.rs` prices the recorded usage, `replay/` sends the prompts through each arm, `row.rs` turns
//! the totals into figures, and `page.rs` words them.
//!
//! Invariants:
//! - It asks no model, changes no log, and sends a log's text only to the proxies that it was given.
//! - What was paid is always over all the logs. Only the replay may be of a sample, and it then says so.
//! - A replay holds one conversation in memory.
//! - It prices nothing itself, since the crate `pricing` does.

mod advice;
mod bill;
mod excerpt;
mod files;
mod needs;
mod page;
mod paid;
mod plan;
mod replay;
mod row;
mod sample;
mod survey;

pub use bill::{Bill, bill};
pub use page::{Length, page};
pub use plan::{BillPlan, Moment, Selection};
pub use sample::Sample;
