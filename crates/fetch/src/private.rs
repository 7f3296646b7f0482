//! Files and folders that only their owner may read, as all must be that hold prompts or answers.

use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;
use walkdir::WalkDir;

pub const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;
const RIGHTS_OF_OTHERS: u32 = 0o077;

/// Creates the folder and any above it that are missing. One that exists keeps its mode: it may be the user's own.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path)
}

/// A folder in `parent` that is removed when it is dropped.
pub fn private_temporary_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(".part-").permissions(Permissions::from_mode(PRIVATE_FOLDER)).tempdir_in(parent)
}

/// Takes all rights of other users from a file, or from a folder with all that is in it.
pub fn make_private(path: &Path) -> io::Result<()> {
    if path.metadata()?.permissions().mode() & RIGHTS_OF_OTHERS == 0 {
        return Ok(());
    }
    // The folder itself comes last, so a private one needs no second look. A file that fails must not keep it open.
    let mut last_result = Ok(());
    for entry in WalkDir::new(path).contents_first(true).into_iter().flatten() {
        if entry.depth() == 0 || !entry.path_is_symlink() {
            let without_others =
                |about: std::fs::Metadata| Permissions::from_mode(about.permissions().mode() & !RIGHTS_OF_OTHERS);
            last_result =
                entry.path().metadata().and_then(|about| std::fs::set_permissions(entry.path(), without_others(about)));
        }
    }
    last_result
}
