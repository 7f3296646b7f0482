//! A run folder to tables, curves and pages.
//!
//! Invariants:
//! - It opens no connection and asks no model: all that it writes can be written again.
//! - It is the only user of polars and plotters.
//! - No accuracy is shown without the compression of the same cases.
//! - Text from a run is data. Each format escapes it in one place.

mod badge;
mod cases;
mod checks;
mod comparison;
mod conclusion;
mod curve;
mod derived;
mod document;
mod earlier_method;
mod figures;
mod frames;
mod gate;
mod page;
mod probes;
mod recommendation;
mod render;
mod savings;
mod show;
mod site;
mod tables;
mod verify;

use std::path::Path;

use anyhow::Result;
use pressgauge_run::Analysis;

pub use comparison::{comparison_json, comparison_page};
pub use gate::{Gate, GateResult};
pub use page::Page;
pub use probes::attach_probes;
pub use render::printable;
pub use savings::{Export, savings};
pub use show::{Length, show};
pub use site::{IsPublic, is_site, publish, rebuild_site, remove_digests};
pub use verify::{Verification, verify};

use crate::derived::Basis;

/// Writes every derived file of a run folder, or of a published one.
pub fn report(folder: &Path) -> Result<Analysis> {
    let basis = Basis::of(folder)?;
    basis.write(folder)?;
    Ok(basis.analysis)
}

/// The summary for a terminal.
pub fn brief(analysis: &Analysis) -> Result<String> {
    Ok(render::terminal(&document::brief(analysis)?))
}
