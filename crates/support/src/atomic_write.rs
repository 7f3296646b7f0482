//! Writes files so that a reader sees the old content or the new, never a part.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::private_files::{PRIVATE_FILE, create_private_folder};

/// The mode that leaves it to the user's umask who may read a file.
pub(crate) const ORDINARY_FILE: u32 = 0o666;

/// Replaces a file in one step, and creates the folders above it if they are missing.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, content.as_ref(), ORDINARY_FILE).with_context(|| format!("cannot write {}", path.display()))
}

/// Works like [`write_atomically`], but only their owner may read the file and the folders that it creates.
pub fn write_privately(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    write_with_mode(path, content.as_ref(), PRIVATE_FILE).with_context(|| format!("cannot write {}", path.display()))
}

fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let mut file = temporary_file_beside(path, mode)?;
    file.as_file_mut().write_all(content)?;
    file.persist(path)?;
    Ok(())
}

/// Creates a temporary file in the folder of `path`, because a rename is atomic only within one file system.
pub(crate) fn temporary_file_beside(path: &Path, mode: u32) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).mode(mode).open(path);
    Ok(tempfile::Builder::new().prefix(".part-").make_in(folder, create)?)
}
