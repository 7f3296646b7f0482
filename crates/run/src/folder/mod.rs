//! The files of a run folder.

mod bodies;

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pressgauge_wire::Digest;

use self::bodies::Bodies;
use crate::{Entry, FORMAT, Manifest};

const MANIFEST: &str = "manifest.json";
const RECORD: &str = "record.jsonl";
const BODIES: &str = "bodies.pack";
const LOGS: &str = "logs";
/// The record and the bodies hold the user's prompts.
const PRIVATE: u32 = 0o600;

/// What a report writes beside them, apart from the curves.
pub const DERIVED_FILES: [&str; 5] = ["summary.json", "summary.csv", "cases.parquet", "report.md", "report.html"];

pub struct RunReader {
    folder: PathBuf,
    manifest: Manifest,
    bodies: Bodies,
}

/// The one process that may add to a run.
pub struct RunWriter {
    reader: RunReader,
    record: File,
}

impl RunReader {
    pub fn open(folder: &Path) -> Result<RunReader> {
        let manifest = read_manifest(folder)?;
        Ok(RunReader { folder: folder.to_owned(), manifest, bodies: Bodies::open(&folder.join(BODIES))? })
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

    /// Calls `visit` on each entry, oldest first.
    pub fn for_each_entry(&self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let path = self.folder.join(RECORD);
        for_each_whole_line(&path, |number, line| {
            let entry = serde_json::from_slice(line);
            visit(entry.with_context(|| {
                format!("{}, line {number} is damaged; restore it, or run again into a new folder", path.display())
            })?)
        })?;
        Ok(())
    }
}

impl RunWriter {
    /// Begins a run in `folder`, or takes up the one there if it has the same plan.
    pub fn open(folder: &Path, manifest: &Manifest) -> Result<RunWriter> {
        RunWriter::check_folder(folder)?;
        let cannot_write = || format!("cannot write to {}; name another folder with --out", folder.display());
        std::fs::create_dir_all(folder.join(LOGS)).with_context(cannot_write)?;
        let record = File::options()
            .create(true)
            .append(true)
            .mode(PRIVATE)
            .open(folder.join(RECORD))
            .with_context(cannot_write)?;
        if let Err(TryLockError::WouldBlock) = record.try_lock() {
            bail!("another run is writing to {}; wait for it, or name another folder with --out", folder.display());
        }
        if !folder.join(MANIFEST).exists() {
            pressgauge_fetch::write_atomically(&folder.join(MANIFEST), serde_json::to_string_pretty(manifest)? + "\n")?;
        }
        let stored = read_manifest(folder)?;
        if let Some(difference) = stored.difference(manifest) {
            bail!(
                "{} holds a different run: {difference}. Undo that change, or name a new folder with --out",
                folder.display()
            );
        }
        record.set_len(for_each_whole_line(&folder.join(RECORD), |_, _| Ok(()))?).with_context(cannot_write)?;
        let bodies = Bodies::open_to_append(&folder.join(BODIES))?;
        Ok(RunWriter { reader: RunReader { folder: folder.to_owned(), manifest: stored, bodies }, record })
    }

    /// Refuses a folder in which a run would overwrite something, or could not be written.
    pub fn check_folder(folder: &Path) -> Result<()> {
        if folder.join(MANIFEST).exists() {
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
        self.reader.bodies.store(body).with_context(|| self.cannot_write(BODIES))
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        self.record.write_all(&line).with_context(|| self.cannot_write(RECORD))
    }

    fn cannot_write(&self, name: &str) -> String {
        format!("cannot write {}; mend that, then resume with the same --out", self.reader.folder.join(name).display())
    }
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    let bytes = std::fs::read(&path)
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
fn for_each_whole_line(path: &Path, mut visit: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<u64> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut reader = BufReader::new(File::open(path).with_context(cannot_read)?);
    let (mut line, mut length) = (Vec::new(), 0);
    for number in 1.. {
        line.clear();
        reader.read_until(b'\n', &mut line).with_context(cannot_read)?;
        if !line.ends_with(b"\n") {
            break;
        }
        length += line.len() as u64;
        visit(number, &line)?;
    }
    Ok(length)
}
