//! Hash-checked downloads and the cache folder.
//!
//! Invariants:
//! - It does not know what it downloads.
//! - A file appears under its final name only when it is whole and its hash is right.
//! - When offline, it opens no connection.

mod download;
mod private;
mod progress;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

pub use download::{Download, Unreachable, sha256_of_file};
pub use private::{PRIVATE_FILE, create_private_folder, make_private, private_temporary_folder};
pub use progress::{Progress, Silent, size};

/// Leaves a file's mode to the user's umask.
const SHARED: u32 = 0o666;

/// The cache folder, and the way to fill it.
#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    offline: bool,
    progress: Arc<dyn Progress>,
}

impl Cache {
    /// The part of the cache that holds what models answered.
    pub const ANSWERS: &str = "answers";

    /// Earlier versions let other users read the answers, so opening a cache makes them private.
    pub fn new(root: PathBuf, offline: bool, progress: Arc<dyn Progress>) -> Cache {
        // A cache that is missing, or that cannot be written to, has nothing that we could protect.
        let _ = make_private(&root.join(Cache::ANSWERS));
        Cache { root, offline, progress }
    }

    /// `PRESSGAUGE_CACHE`, or else `pressgauge` in the platform's cache folder.
    pub fn default_root() -> Result<PathBuf> {
        let chosen = std::env::var_os("PRESSGAUGE_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("pressgauge")));
        Ok(std::path::absolute(root.context("cannot find a cache folder; set PRESSGAUGE_CACHE")?)?)
    }

    /// A place in the cache, which need not exist yet.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    pub fn progress(&self) -> &dyn Progress {
        self.progress.as_ref()
    }

    /// Keeps other runs out of one piece of work until the returned file is dropped.
    pub async fn lock(&self, name: &str) -> Result<File> {
        let path = self.path("locks").join(name);
        create_private_folder(&self.path("locks"))
            .with_context(|| format!("cannot create {}", self.path("locks").display()))
            .context("set PRESSGAUGE_CACHE to a folder that you can write to")?;
        let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut told = false;
        while matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            if !std::mem::replace(&mut told, true) {
                self.progress.note(&format!("Waiting for another run that is preparing {name}."));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(file)
    }
}

/// Writes a file so that a reader sees the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, content.as_ref(), SHARED)
}

/// [`write_atomically`], for a file that only its owner may read. So are the folders that it creates.
pub fn write_privately(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    write_with_mode(path, content.as_ref(), PRIVATE_FILE)
}

fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = temporary_beside(path, mode)?;
        file.as_file_mut().write_all(content)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn temporary_beside(path: &Path, mode: u32) -> Result<tempfile::NamedTempFile> {
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).mode(mode).open(path);
    Ok(tempfile::Builder::new().prefix(".part-").make_in(create_parent(path)?, create)?)
}

fn create_parent(path: &Path) -> Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}
