//! Adds to a run folder.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pressgauge_protocol::Digest;
use pressgauge_support::{PRIVATE_FILE, create_private_folder, private_temporary_folder, write_privately};

use super::checksums::Checksums;
use super::files::{
    BODIES, CHECKSUMS, DERIVED_FILES, LOGS, MANIFEST, RECORD, for_each_whole_line, is_published, make_run_private,
    read_manifest,
};
use crate::{BodyStore, Entry, Manifest, RUN_FORMAT, RunReader};

/// The one process that may add to a run.
pub struct RunWriter {
    reader: RunReader,
    record: File,
    checksums: Checksums,
    /// A write that failed may have left half an entry, after which nothing may come.
    has_failed: bool,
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
            write_manifest(folder, manifest)?;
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
        let mut reader = RunReader {
            folder: folder.to_owned(),
            manifest: stored,
            bodies: BodyStore::open_to_append(&folder.join(BODIES))?,
            record: File::open(folder.join(RECORD))?,
            record_length: u64::MAX,
        };
        reader.refuse_changes()?;
        if reader.manifest.format < RUN_FORMAT {
            // What is added is in today's format, so the manifest must say so. Its checksum goes first, and all the checksums
            // are written anew below. So a crash in between leaves a folder that still opens.
            let _ = std::fs::remove_file(folder.join(CHECKSUMS));
            write_manifest(folder, &reader.manifest)?;
            reader.manifest.format = RUN_FORMAT;
        }
        let checksums = Checksums::open(folder).with_context(cannot_write)?;
        Ok(RunWriter { reader, record, checksums, has_failed: false })
    }

    /// Refuses a folder in which a run would overwrite something, or could not be written.
    pub fn check_folder(folder: &Path) -> Result<()> {
        if folder.join(MANIFEST).exists() {
            ensure!(!is_published(folder), "{} is a published run; name another folder with --out", folder.display());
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

    /// Makes a new run folder from other runs. It appears whole or not at all.
    pub(super) fn create(
        out: &Path,
        manifest: &Manifest,
        fill: impl FnOnce(&mut RunWriter) -> Result<()>,
    ) -> Result<()> {
        let is_free = out.read_dir().map_or(!out.exists(), |mut entries| entries.next().is_none());
        ensure!(is_free, "{} is in use; name a new folder with --out", out.display());
        let (out, cannot_write) = (std::path::absolute(out)?, || format!("cannot write {}", out.display()));
        let parent = out.parent().with_context(cannot_write)?;
        let staging = std::fs::create_dir_all(parent).and_then(|()| private_temporary_folder(parent));
        let staging = staging.with_context(cannot_write)?;
        fill(&mut RunWriter::open(&staging.path().join("run"), manifest)?)?;
        std::fs::rename(staging.path().join("run"), &out).with_context(cannot_write)
    }

    /// Appends an entry of another run, with the bodies that it names.
    pub(super) fn copy(&mut self, from: &RunReader, entry: &Entry) -> Result<()> {
        for digest in entry.bodies() {
            if !self.reader.bodies.has(digest) {
                self.store(&from.body(digest)?)?;
            }
        }
        self.append(entry)
    }

    pub(super) fn copy_logs(&self, from: &RunReader, prefix: &str) -> Result<()> {
        for log in from.folder.join(LOGS).read_dir().into_iter().flatten().flatten() {
            let name = format!("{prefix}{}", log.file_name().display());
            std::fs::copy(log.path(), self.reader.folder.join(LOGS).join(name))?;
        }
        Ok(())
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

fn write_manifest(folder: &Path, manifest: &Manifest) -> Result<()> {
    let manifest = Manifest { format: RUN_FORMAT, ..manifest.clone() };
    write_privately(&folder.join(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")
}
