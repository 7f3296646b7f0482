//! Reads a run folder, and checks that it is as it was written.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pressgauge_protocol::Digest;

use super::checksums;
use super::files::{BODIES, CHECKSUMS, MANIFEST, RECORD, for_each_whole_line, read_manifest};
use crate::{BodyStore, CaseRecord, Entry, Episode, Manifest, format_1};

pub struct RunReader {
    pub(super) folder: PathBuf,
    pub(super) manifest: Manifest,
    pub(super) bodies: BodyStore,
    pub(super) record: File,
    /// Only this much of the record is read, because what a run in progress adds may name bodies that were not there yet.
    pub(super) record_length: u64,
}

/// Where an entry stands in the record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EntryPlace {
    start: u64,
    length: u32,
}

impl RunReader {
    pub fn open(folder: &Path) -> Result<RunReader> {
        let manifest = read_manifest(folder)?;
        let record = File::open(folder.join(RECORD)).with_context(|| {
            format!("{} has no {RECORD}; name the folder of the run itself, and not a published one", folder.display())
        })?;
        let record_length = record.metadata()?.len();
        let bodies = BodyStore::open(&folder.join(BODIES))?;
        Ok(RunReader { folder: folder.to_owned(), manifest, bodies, record, record_length })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn body(&self, digest: Digest) -> Result<Vec<u8>> {
        self.bodies.read(digest).with_context(|| {
            format!("{} is damaged; restore it, or run again into a new folder", self.folder.join(BODIES).display())
        })
    }

    /// Whether the folder has all the bodies that an entry names. A power cut can leave the record ahead of the bodies.
    pub fn has_bodies_of(&self, entry: &Entry) -> bool {
        entry.bodies().into_iter().all(|digest| self.bodies.has(digest))
    }

    /// Calls `visit` on each entry, oldest first.
    pub fn for_each_entry(&self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.for_each_placed_entry(|entry, _| visit(entry)).map(drop)
    }

    /// Calls `visit` on each entry with its place, and returns the digest of the whole record.
    pub fn for_each_placed_entry(&self, mut visit: impl FnMut(Entry, EntryPlace) -> Result<()>) -> Result<Digest> {
        let (path, mut start, mut digest) = (self.folder.join(RECORD), 0, Digest::of(""));
        for_each_whole_line(&path, self.record_length, |number, line| {
            let entry = self.parse(line).with_context(|| {
                format!("{}, line {number} is damaged; restore it, or run again into a new folder", path.display())
            })?;
            let place = EntryPlace { start, length: line.len().try_into()? };
            start += line.len() as u64;
            digest = Digest::of_all([digest.as_ref(), line]);
            visit(entry, place)
        })?;
        Ok(digest)
    }

    pub fn case_at(&self, place: EntryPlace) -> Result<CaseRecord> {
        let Entry::Case(case) = self.entry_at(place)? else { bail!("the record changed while it was read; try again") };
        Ok(case)
    }

    pub fn episode_at(&self, place: EntryPlace) -> Result<Episode> {
        let Entry::Episode(episode) = self.entry_at(place)? else {
            bail!("the record changed while it was read; try again")
        };
        Ok(episode)
    }

    fn entry_at(&self, place: EntryPlace) -> Result<Entry> {
        let mut line = vec![0; place.length as usize];
        self.record.read_exact_at(&mut line, place.start).with_context(|| format!("cannot read {RECORD} again"))?;
        Ok(self.parse(&line)?)
    }

    /// A run that began in format 1 and was resumed has entries of both formats.
    fn parse(&self, line: &[u8]) -> serde_json::Result<Entry> {
        serde_json::from_slice(line)
            .or_else(|error| format_1::read_entry(line, |digest| self.bodies.read(digest).ok()).ok_or(error))
    }

    /// Checks the manifest and each line of the record against the checksums that were written with them. Returns the
    /// number of lines, or `None` if the folder has no checksums.
    pub fn check_record(&self) -> Result<Option<usize>> {
        let Some(matching) = checksums::check(&self.folder, self.record_length)? else { return Ok(None) };
        ensure!(matching.are_all, "{RECORD} is cut off or changed after line {}", matching.count);
        Ok(Some(matching.count))
    }

    /// Fails if the record was changed. Its end may be torn, as it is in a run that is under way.
    pub fn refuse_changes(&self) -> Result<()> {
        let folder = self.folder.display();
        checksums::check(&self.folder, self.record_length).map(drop).with_context(|| {
            format!("{folder} is not as it was recorded; restore it, or delete {CHECKSUMS} to use it unchecked")
        })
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
        // A shard holds only some of the cases that the manifest's digests cover.
        if self.manifest.shard.is_none() {
            for suite in &self.manifest.suites {
                let found = Digest::of_all(digests.remove(&suite.name).unwrap_or_default());
                ensure!(
                    found == suite.digest,
                    "the cases of {} in {RECORD} are not those that {MANIFEST} names",
                    suite.name
                );
            }
        }
        Ok(bodies)
    }
}
