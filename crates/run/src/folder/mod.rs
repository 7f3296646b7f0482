//! The files of a run folder.

mod bodies;
mod checksums;
mod copy;

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pressgauge_fetch::{PRIVATE_FILE, create_private_folder, make_private, write_privately};
use pressgauge_wire::{Digest, MAX_BODY_BYTES};

use self::bodies::Bodies;
use self::checksums::{CHECKSUMS, Checksums};
pub use self::copy::{Rescoring, merge, rescore};
use crate::{Entry, FORMAT, Manifest};

pub const MANIFEST: &str = "manifest.json";
const RECORD: &str = "record.jsonl";
const BODIES: &str = "bodies.pack";
const LOGS: &str = "logs";

/// What a report writes beside them, apart from the curves.
pub const DERIVED_FILES: [&str; 5] = ["summary.json", "summary.csv", "cases.parquet", "report.md", "report.html"];

pub struct RunReader {
    folder: PathBuf,
    manifest: Manifest,
    bodies: Bodies,
    record: File,
    /// What a run in progress adds after this may name bodies that were not there yet.
    record_length: u64,
}

/// The one process that may add to a run.
pub struct RunWriter {
    reader: RunReader,
    record: File,
    checksums: Checksums,
    /// A write that failed may have left half an entry, after which nothing may come.
    has_failed: bool,
}

/// Where an entry stands in the record.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Place {
    start: u64,
    length: usize,
}

impl RunReader {
    pub fn open(folder: &Path) -> Result<RunReader> {
        let manifest = read_manifest(folder)?;
        let record = File::open(folder.join(RECORD)).with_context(|| {
            format!("{} has no {RECORD}; name the folder of the run itself, and not a published one", folder.display())
        })?;
        let record_length = record.metadata()?.len();
        let bodies = Bodies::open(&folder.join(BODIES))?;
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

    /// Whether it has all that an entry names. A power cut can leave the record ahead of the bodies.
    pub fn has_bodies_of(&self, entry: &Entry) -> bool {
        entry.bodies().iter().all(|digest| self.bodies.has(digest))
    }

    /// Calls `visit` on each entry, oldest first.
    pub fn for_each_entry(&self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.for_each_placed_entry(|entry, _| visit(entry)).map(drop)
    }

    /// Returns the record's digest.
    pub(crate) fn for_each_placed_entry(&self, mut visit: impl FnMut(Entry, Place) -> Result<()>) -> Result<Digest> {
        let (path, mut start, mut digest) = (self.folder.join(RECORD), 0, Digest::of(""));
        for_each_whole_line(&path, self.record_length, |number, line| {
            let entry = serde_json::from_slice(line).with_context(|| {
                format!("{}, line {number} is damaged; restore it, or run again into a new folder", path.display())
            })?;
            let place = Place { start, length: line.len() };
            (start, digest) = (start + line.len() as u64, Digest::of_all([digest.as_ref(), line]));
            visit(entry, place)
        })?;
        Ok(digest)
    }

    pub(crate) fn entry_at(&self, place: Place) -> Result<Entry> {
        let mut line = vec![0; place.length];
        self.record.read_exact_at(&mut line, place.start).with_context(|| format!("cannot read {RECORD} again"))?;
        Ok(serde_json::from_slice(&line)?)
    }
}

impl RunWriter {
    /// Begins a run in `folder`, or takes up the one there if it has the same plan.
    pub fn open(folder: &Path, manifest: &Manifest) -> Result<RunWriter> {
        RunWriter::check_folder(folder)?;
        let cannot_write = || format!("cannot write to {}; name another folder with --out", folder.display());
        create_private_folder(&folder.join(LOGS)).with_context(cannot_write)?;
        make_run_private(folder);
        let record = File::options()
            .create(true)
            .append(true)
            .mode(PRIVATE_FILE)
            .open(folder.join(RECORD))
            .with_context(cannot_write)?;
        if let Err(TryLockError::WouldBlock) = record.try_lock() {
            bail!("another run is writing to {}; wait for it, or name another folder with --out", folder.display());
        }
        if !folder.join(MANIFEST).exists() {
            write_privately(&folder.join(MANIFEST), serde_json::to_string_pretty(manifest)? + "\n")?;
        }
        let stored = read_manifest(folder)?;
        if let Some(difference) = stored.differences(manifest).first() {
            bail!(
                "{} holds a different run: {difference}. Undo that change, or name a new folder with --out",
                folder.display()
            );
        }
        ensure!(
            !stored.has_other_weights_than(manifest),
            "{} was begun with another model of the same name: this server answers differently. Serve that model, or name a new folder with --out",
            folder.display()
        );
        let whole = for_each_whole_line(&folder.join(RECORD), u64::MAX, |_, _| Ok(()))?;
        record.set_len(whole).with_context(cannot_write)?;
        let checksums = Checksums::open(folder).with_context(cannot_write)?;
        let reader = RunReader {
            folder: folder.to_owned(),
            manifest: stored,
            bodies: Bodies::open_to_append(&folder.join(BODIES))?,
            record: File::open(folder.join(RECORD))?,
            record_length: u64::MAX,
        };
        reader.refuse_changes()?;
        Ok(RunWriter { reader, record, checksums, has_failed: false })
    }

    /// Refuses a folder in which a run would overwrite something, or could not be written.
    pub fn check_folder(folder: &Path) -> Result<()> {
        if folder.join(MANIFEST).exists() {
            let is_published = crate::Measurements::is_published(folder);
            ensure!(!is_published, "{} is a published run; name another folder with --out", folder.display());
            return read_manifest(folder).map(drop);
        }
        let holds_data = |name: &&str| folder.join(name).metadata().is_ok_and(|file| file.len() > 0);
        if let Some(name) = DERIVED_FILES.into_iter().chain([RECORD, BODIES]).find(holds_data) {
            bail!(
                "{} is not a run folder, and a run would overwrite its {name}; name another with --out",
                folder.display()
            );
        }
        match folder.ancestors().find(|place| place.exists()) {
            Some(file) if !file.is_dir() => bail!("{} is a file; name a folder with --out", file.display()),
            _ => Ok(()),
        }
    }

    pub fn reader(&self) -> &RunReader {
        &self.reader
    }

    /// The file for a proxy's output.
    pub fn log_path(&self, name: &str) -> PathBuf {
        self.reader.folder.join(LOGS).join(format!("{name}.log"))
    }

    /// Stores a body, unless it is there already.
    pub fn store(&mut self, body: &[u8]) -> Result<Digest> {
        self.write(BODIES, |writer| writer.reader.bodies.store(body))
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        self.write(RECORD, |writer| {
            writer.record.write_all(&line)?;
            writer.checksums.add(&line)
        })
    }

    fn write<T>(&mut self, name: &str, write: impl FnOnce(&mut RunWriter) -> Result<T>) -> Result<T> {
        ensure!(!self.has_failed, "an earlier write to the run folder failed");
        write(self).inspect_err(|_| self.has_failed = true).with_context(|| {
            format!(
                "cannot write {}; mend that, then resume with the same --out",
                self.reader.folder.join(name).display()
            )
        })
    }
}

/// Earlier versions let other users read the logs and the summaries, which may quote a prompt.
pub fn make_run_private(folder: &Path) {
    for name in DERIVED_FILES.into_iter().chain([MANIFEST, RECORD, CHECKSUMS, BODIES, LOGS]) {
        // What is missing, or is another user's, is not ours to protect.
        let _ = make_private(&folder.join(name));
    }
}

pub(crate) fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    let bytes = pressgauge_input::read_bytes(&path)
        .with_context(|| format!("{} is not a run folder: cannot read its {MANIFEST}", folder.display()))?;
    let damaged = || format!("{} is not the manifest of a run; restore it, or name another folder", path.display());
    let manifest: serde_json::Value = serde_json::from_slice(&bytes).with_context(damaged)?;
    if let Some(format) = manifest["format"].as_u64().filter(|&format| format > u64::from(FORMAT)) {
        bail!("{} has format {format}, and this pressgauge reads up to {FORMAT}; upgrade it", path.display());
    }
    serde_json::from_value(manifest).with_context(damaged)
}

/// Returns the length of the whole lines. A last line without its end was cut off by a crash, and
/// its case runs again.
fn for_each_whole_line(path: &Path, up_to: u64, mut visit: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<u64> {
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
