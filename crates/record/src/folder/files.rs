//! The files of a run folder, and what reading and writing them share.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_protocol::MAX_BODY_BYTES;
use pressgauge_support::make_private;

use crate::{Manifest, RUN_FORMAT};

pub const MANIFEST: &str = "manifest.json";
pub(super) const RECORD: &str = "record.jsonl";
pub(super) const CHECKSUMS: &str = "record.sums";
pub(super) const BODIES: &str = "bodies.pack";
pub(super) const LOGS: &str = "logs";
/// These files hold a run itself, and all the others follow from them.
pub const RECORDED_FILES: [&str; 4] = [MANIFEST, RECORD, CHECKSUMS, BODIES];
/// A run that asks a provider has amounts in this file, one to a line, whose sum is the dollars that it has spent.
pub const SPENDING: &str = "spending.txt";
/// The file that a published run has in place of its record and its bodies.
pub const MEASUREMENTS: &str = "measurements.json.gz";
/// The files that a report writes beside the record, apart from the curves.
pub const DERIVED_FILES: [&str; 5] = ["summary.json", "summary.csv", "cases.parquet", "report.md", "report.html"];

pub fn is_published(folder: &Path) -> bool {
    folder.join(MEASUREMENTS).exists()
}

/// Earlier versions let other users read the logs and the summaries, which may quote a prompt.
pub fn make_run_private(folder: &Path) {
    for name in DERIVED_FILES.into_iter().chain(RECORDED_FILES).chain([LOGS]) {
        // What is missing, or is another user's, is not ours to protect.
        let _ = make_private(&folder.join(name));
    }
}

pub fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    let bytes = pressgauge_support::read_bytes(&path)
        .with_context(|| format!("{} is not a run folder: cannot read its {MANIFEST}", folder.display()))?;
    let damaged = || format!("{} is not the manifest of a run; restore it, or name another folder", path.display());
    let manifest: serde_json::Value = serde_json::from_slice(&bytes).with_context(damaged)?;
    if let Some(format) = manifest["format"].as_u64().filter(|&format| format > u64::from(RUN_FORMAT)) {
        bail!("{} has format {format}, and this pressgauge reads up to {RUN_FORMAT}; upgrade it", path.display());
    }
    serde_json::from_value(manifest).with_context(damaged)
}

/// Visits each line with its number, and returns the length of the whole lines. A last line without its end was cut off by
/// a crash, so it is left out and its case runs again.
pub(super) fn for_each_whole_line(
    path: &Path,
    up_to: u64,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<u64> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path).with_context(cannot_read)?.take(up_to));
    let (mut line, mut length) = (Vec::new(), 0);
    for number in 1.. {
        line.clear();
        reader.by_ref().take(MAX_BODY_BYTES as u64).read_until(b'\n', &mut line).with_context(cannot_read)?;
        ensure!(line.len() < MAX_BODY_BYTES, "{}, line {number} is damaged; restore it", path.display());
        if !line.ends_with(b"\n") {
            break;
        }
        length += line.len() as u64;
        visit(number, &line)?;
    }
    Ok(length)
}
