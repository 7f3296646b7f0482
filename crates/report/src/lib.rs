//! A run folder to tables, curves and pages.
//!
//! Invariants:
//! - It opens no connection and asks no model: all that it writes can be written again.
//! - It is the only user of polars and plotters.
//! - No accuracy is shown without the compression of the same cases.
//! - Text from a run is data. Each format escapes it in one place.

mod conclusion;
mod curve;
mod document;
mod figures;
mod frames;
mod page;
mod recommendation;
mod render;
mod savings;
mod show;
mod tables;

use anyhow::Result;
use pressgauge_fetch::write_atomically;
use pressgauge_run::{DERIVED_FILES, FORMAT, RunReader, analyse};
use serde_json::json;

pub use page::Page;
pub use render::printable;
pub use savings::{Export, savings};
pub use show::{Length, show};

/// Writes every derived file of a run, and returns the summary for a terminal.
pub fn report(run: &RunReader) -> Result<String> {
    let analysis = analyse(run)?;
    let curves = curve::draw_all(&analysis)?;
    let page = document::full(&analysis, &curves)?;
    let summary = json!({"format": FORMAT, "rows": analysis.rows, "noise": analysis.noise, "recommendations": analysis.recommendations});
    let contents: [Vec<u8>; DERIVED_FILES.len()] = [
        format!("{summary:#}\n").into(),
        frames::summary_csv(&analysis.rows)?,
        frames::cases_parquet(&analysis.cases)?,
        render::markdown(&page).into(),
        render::html(&page).into(),
    ];
    for (name, content) in DERIVED_FILES.iter().zip(contents) {
        write_atomically(&run.folder().join(name), content)?;
    }
    for curve in &curves {
        write_atomically(&run.folder().join(format!("{}.svg", curve.stem)), &curve.svg)?;
        curve.save_png(&run.folder().join(format!("{}.png", curve.stem)))?;
    }
    Ok(render::terminal(&document::brief(&analysis)?))
}
