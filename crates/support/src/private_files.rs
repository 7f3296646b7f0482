//! Files and folders that only their owner may read. All that hold prompts or answers must be of this kind.

use std::fs::{DirBuilder, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;
use walkdir::WalkDir;

/// The mode of a file that only its owner may read and write.
pub const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;
const RIGHTS_OF_OTHERS: u32 = 0o077;

/// Creates the folder and any above it that are missing. One that exists keeps its mode: it may be the user's own.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path)
}

/// Creates a private folder in `parent` that is removed when it is dropped.
pub fn private_temporary_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(".part-").permissions(Permissions::from_mode(PRIVATE_FOLDER)).tempdir_in(parent)
}

/// The name of every folder that [`episode_folder`] makes is of this form.
pub const EPISODE_FOLDER_PATTERN: &str = r"pressgauge-\d{12}";

/// Creates a private, temporary folder for an agent. Its name gets into prompts, so it is made of digits, which always come to
/// the same number of tokens.
pub fn episode_folder(parent: &Path) -> io::Result<TempDir> {
    let name = format!("pressgauge-{:012}", RandomState::new().hash_one(()) % 10_u64.pow(12));
    tempfile::Builder::new()
        .prefix(&name)
        .rand_bytes(0)
        .permissions(Permissions::from_mode(PRIVATE_FOLDER))
        .tempdir_in(parent)
}

/// Takes all rights of other users from a file, or from a folder with all that is in it.
pub fn make_private(path: &Path) -> io::Result<()> {
    if path.metadata()?.permissions().mode() & RIGHTS_OF_OTHERS == 0 {
        return Ok(());
    }
    // The folder itself comes last, so a folder that is private needs no second look. An error on a file inside is
    // passed over, because it must not leave the folder readable.
    let mut last_result = Ok(());
    for entry in WalkDir::new(path).contents_first(true).into_iter().flatten() {
        if entry.depth() == 0 || !entry.path_is_symlink() {
            last_result = remove_rights_of_others(entry.path());
        }
    }
    last_result
}

fn remove_rights_of_others(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(path.metadata()?.permissions().mode() & !RIGHTS_OF_OTHERS))
}
