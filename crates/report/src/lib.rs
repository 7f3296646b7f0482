//! Turns a run folder into tables, curves and pages.
//!
//! Start at [`report`]. `document.rs` says what a report holds, `site/` what stands over several, and `render/` writes those in each format.
//!
//! Invariants:
//! - It opens no connection and asks no model: all that it writes can be written again.
//! - It is the only user of polars and plotters.
//! - No accuracy is shown without the compression of the same cases.
//! - Text from a run is data. Each format escapes it in one place.

mod badge;
mod case_table;
mod case_texts;
mod checks;
mod comparison;
mod conclusion;
mod curve;
mod derived;
mod document;
mod earlier_method;
mod frames;
mod gate;
mod page;
mod part;
mod plain_text;
mod probes;
mod recommendation;
mod render;
mod savings;
mod set_up;
mod show;
mod site;
mod tables;
mod timeline;
mod verify;
mod wording;

pub use comparison::{comparison_json, comparison_page};
pub use derived::{ANSWERS, TEXTS, report};
pub use document::{brief, one_screen};
pub use gate::{Gate, GateResult};
pub use page::Page;
pub use plain_text::printable;
pub use probes::attach_probes;
pub use savings::{Export, savings};
pub use show::{Length, show};
pub use site::{
    Compressor, Extras, IsOurs, IsPublic, Judgement, Measured, PlannedRun, Study, begin_study, is_site, publish,
    rebuild_site, remove_digests, runs, write_index,
};
pub use verify::{Verification, verify};
