//! The record of a run as one file, which a published run can keep.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::files::RECORDED_FILES;

const COMPRESSION_LEVEL: i32 = 19;
/// A published run comes from a stranger, so it must not be able to fill the disk.
const MAX_UNPACKED_BYTES: u64 = 4 << 30;

/// Packs the recorded files of a run folder. The same files give the same bytes.
pub fn pack(folder: &Path) -> Result<Vec<u8>> {
    let (mut archive, mut size) = (tar::Builder::new(zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?), 0);
    archive.mode(tar::HeaderMode::Deterministic);
    let files = Vec::from_iter(RECORDED_FILES.into_iter().filter(|name| folder.join(name).exists()));
    for name in &files {
        size += folder.join(name).metadata()?.len();
    }
    ensure!(size < MAX_UNPACKED_BYTES, "the record is over 4 GiB, which is too large to publish; drop --with-record");
    for name in files {
        archive.append_path_with_name(folder.join(name), name).with_context(|| format!("cannot pack {name}"))?;
    }
    Ok(archive.into_inner()?.finish()?)
}

/// Unpacks the recorded files, and no other entry, into a temporary run folder.
pub fn unpack(archive: &Path) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let unpack = || -> Result<()> {
        let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(archive)?)?.take(MAX_UNPACKED_BYTES));
        for entry in archive.entries()? {
            let mut entry = entry?;
            let is_plain = entry.header().entry_type().is_file();
            if let Some(name) =
                RECORDED_FILES.into_iter().find(|name| is_plain && *entry.path_bytes() == *name.as_bytes())
            {
                std::io::copy(&mut entry, &mut File::create(folder.path().join(name))?)?;
            }
        }
        Ok(())
    };
    unpack().with_context(|| format!("cannot unpack {}; restore it, or publish the run again", archive.display()))?;
    Ok(folder)
}
