//! The cache folder, and the locks that let several runs share it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::private_files::{create_private_folder, make_private};
use crate::progress::Progress;

/// The cache folder, with what it takes to fill it: whether downloads are allowed, and where progress is shown.
#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    offline: bool,
    progress: Arc<dyn Progress>,
}

impl Cache {
    /// The part of the cache that holds what models answered.
    pub const ANSWERS: &str = "answers";

    /// Opens a cache and makes its answers private, because one that an older pressgauge filled lets others read them.
    pub fn new(root: PathBuf, offline: bool, progress: Arc<dyn Progress>) -> Cache {
        // A cache that is missing, or that cannot be written to, has nothing that we could protect.
        let _ = make_private(&root.join(Cache::ANSWERS));
        Cache { root, offline, progress }
    }

    /// The folder that `PRESSGAUGE_CACHE` names, or else `pressgauge` in the platform's cache folder.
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
        let is_held_by_another = || matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if is_held_by_another() {
            self.progress.note(&format!("Waiting for another run that is preparing {name}."));
            while is_held_by_another() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
        Ok(file)
    }
}
