//! `record.sums`: a line with the start of the manifest's SHA-256, and then such a line for each line of the record.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use pressgauge_protocol::Digest;
use pressgauge_support::PRIVATE_FILE;

use super::files::{CHECKSUMS, MANIFEST, RECORD, for_each_whole_line};

const LINE_BYTES: usize = 17;

pub(super) struct Checksums(File);

/// How far a record matches its checksums.
pub(super) struct MatchingLines {
    pub(super) count: usize,
    /// Whether the record and the checksums both end after those lines.
    pub(super) are_all: bool,
}

impl Checksums {
    /// Opens the checksums for adding, and brings them level with the record, which a crash may have left ahead or behind.
    pub(super) fn open(folder: &Path) -> Result<Checksums> {
        let mut file = File::options().create(true).append(true).mode(PRIVATE_FILE).open(folder.join(CHECKSUMS))?;
        let known = usize::try_from(file.metadata()?.len())? / LINE_BYTES;
        let mut missing = if known == 0 { line_for(&std::fs::read(folder.join(MANIFEST))?) } else { String::new() };
        let mut lines = 0;
        for_each_whole_line(&folder.join(RECORD), u64::MAX, |number, line| {
            missing.extend((number >= known).then(|| line_for(line)));
            lines = number;
            Ok(())
        })?;
        file.set_len((known.min(lines + 1) * LINE_BYTES) as u64)?;
        file.write_all(missing.as_bytes())?;
        Ok(Checksums(file))
    }

    pub(super) fn add(&mut self, line: &[u8]) -> Result<()> {
        Ok(self.0.write_all(line_for(line).as_bytes())?)
    }
}

/// Checks the manifest and the first `record_length` bytes of the record. It gives `None` for a folder without checksums.
pub(super) fn check(folder: &Path, record_length: u64) -> Result<Option<MatchingLines>> {
    let Ok(stored) = std::fs::read(folder.join(CHECKSUMS)) else { return Ok(None) };
    let (mut expected, mut count, mut length) = (stored.chunks_exact(LINE_BYTES), 0, 0);
    let manifest = line_for(&std::fs::read(folder.join(MANIFEST))?);
    ensure!(
        expected.next().is_none_or(|sum| sum == manifest.as_bytes()),
        "{MANIFEST} does not match its checksum in {CHECKSUMS}"
    );
    for_each_whole_line(&folder.join(RECORD), record_length, |number, line| {
        let Some(sum) = expected.next() else { return Ok(()) };
        ensure!(sum == line_for(line).as_bytes(), "{RECORD}, line {number} does not match its checksum in {CHECKSUMS}");
        count = number;
        length += line.len() as u64;
        Ok(())
    })?;
    Ok(Some(MatchingLines { count, are_all: length == record_length && stored.len() == (count + 1) * LINE_BYTES }))
}

fn line_for(bytes: &[u8]) -> String {
    Digest::of(bytes).short() + "\n"
}
