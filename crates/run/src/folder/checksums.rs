//! `record.sums`: a line with the start of the manifest's SHA-256, then one for each line of the record.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pressgauge_fetch::PRIVATE_FILE;
use pressgauge_wire::Digest;

use super::{BODIES, MANIFEST, RECORD, RunReader, for_each_whole_line};
use crate::Entry;

pub(super) const CHECKSUMS: &str = "record.sums";
const LINE_BYTES: usize = 17;

pub(super) struct Checksums(File);

impl Checksums {
    /// Also brings them level with the record, which a crash may have left ahead or behind.
    pub(super) fn open(folder: &Path) -> Result<Checksums> {
        let file = File::options().create(true).append(true).mode(PRIVATE_FILE).open(folder.join(CHECKSUMS))?;
        let mut checksums = Checksums(file);
        let known = usize::try_from(checksums.0.metadata()?.len())? / LINE_BYTES;
        let mut missing = if known == 0 { line_for(&std::fs::read(folder.join(MANIFEST))?) } else { String::new() };
        let mut lines = 0;
        for_each_whole_line(&folder.join(RECORD), u64::MAX, |number, line| {
            missing.extend((number >= known).then(|| line_for(line)));
            lines = number;
            Ok(())
        })?;
        checksums.0.set_len((known.min(lines + 1) * LINE_BYTES) as u64)?;
        checksums.0.write_all(missing.as_bytes())?;
        Ok(checksums)
    }

    pub(super) fn add(&mut self, line: &[u8]) -> Result<()> {
        Ok(self.0.write_all(line_for(line).as_bytes())?)
    }
}

fn line_for(bytes: &[u8]) -> String {
    Digest::of(bytes).short() + "\n"
}

impl RunReader {
    /// Checks the manifest and each line of the record against the checksums that were written with
    /// them. Returns the number of lines, or `None` if the folder has no checksums.
    pub fn check_record(&self) -> Result<Option<usize>> {
        let Some((lines, is_level)) = self.check_lines()? else { return Ok(None) };
        ensure!(is_level, "{RECORD} is cut off or changed after line {lines}");
        Ok(Some(lines))
    }

    /// [`RunReader::check_record`], but the end may be torn, as in a run that is under way.
    pub(crate) fn refuse_changes(&self) -> Result<()> {
        let cure = || {
            format!(
                "{} is not as it was recorded; restore it, or delete {CHECKSUMS} to use it unchecked",
                self.folder.display()
            )
        };
        self.check_lines().map(drop).with_context(cure)
    }

    /// The lines that match, and whether the record and the checksums both end there.
    fn check_lines(&self) -> Result<Option<(usize, bool)>> {
        let Ok(stored) = std::fs::read(self.folder.join(CHECKSUMS)) else { return Ok(None) };
        let (mut expected, mut lines, mut length) = (stored.chunks_exact(LINE_BYTES), 0, 0);
        let manifest = line_for(&std::fs::read(self.folder.join(MANIFEST))?);
        ensure!(
            expected.next().is_none_or(|sum| sum == manifest.as_bytes()),
            "{MANIFEST} does not match its checksum in {CHECKSUMS}"
        );
        for_each_whole_line(&self.folder.join(RECORD), self.record_length, |number, line| {
            let Some(sum) = expected.next() else { return Ok(()) };
            ensure!(
                sum == line_for(line).as_bytes(),
                "{RECORD}, line {number} does not match its checksum in {CHECKSUMS}"
            );
            (lines, length) = (number, length + line.len() as u64);
            Ok(())
        })?;
        Ok(Some((lines, length == self.record_length && stored.len() == (lines + 1) * LINE_BYTES)))
    }

    /// Checks every body against its hash, and the cases against the manifest. Returns the number of bodies.
    pub fn check_bodies(&self) -> Result<usize> {
        let bodies = self.bodies.check().context(BODIES)?;
        let (mut digests, mut line) = (HashMap::<String, Vec<Digest>>::new(), 0);
        self.for_each_entry(|entry| {
            line += 1;
            ensure!(self.has_bodies_of(&entry), "{RECORD}, line {line} names a body that {BODIES} lacks");
            if let Entry::Case(case) = entry {
                let digest = case.digest(&self.body(case.request)?);
                digests.entry(case.suite).or_default().push(digest);
            }
            Ok(())
        })?;
        for suite in self.manifest.suites.iter().filter(|_| self.manifest.shard.is_none()) {
            let found = Digest::of_all(digests.remove(&suite.name).unwrap_or_default());
            ensure!(
                found == suite.digest,
                "the cases of {} in {RECORD} are not those that {MANIFEST} names",
                suite.name
            );
        }
        Ok(bodies)
    }
}
