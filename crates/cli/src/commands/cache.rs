//! `pressgauge cache`.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pressgauge_fetch::{Cache, size};
use pressgauge_report::Page;
use walkdir::WalkDir;

use crate::console::print;

/// Nothing else in the folder is ever removed, since `PRESSGAUGE_CACHE` may name any.
const PARTS: [&str; 7] = ["answers", "calibrations", "data", "imports", "ollama", "pace", "proxies"];
const IN_USE: &str = "locks/in-use";

pub(super) fn show() -> Result<()> {
    let root = Cache::default_root()?;
    let sizes = PARTS.map(|part| (part, bytes_in(&root.join(part))));
    let total = ("all", sizes.iter().map(|(_, bytes)| bytes).sum());
    let mut page = Page::titled("Cache".to_owned());
    page.table(
        &["part", "size"],
        sizes.into_iter().chain([total]).map(|(part, bytes)| vec![part.to_owned(), size(bytes)]),
    );
    print(pressgauge_report::printable(&format!("{}\nIt is in {}\n", page.terminal(), root.display())))
}

pub(super) fn clear(chosen: &[String]) -> Result<()> {
    if let Some(unknown) = chosen.iter().find(|part| !PARTS.contains(&part.as_str())) {
        return Err(pressgauge_input::unknown_name("part of the cache named", unknown, PARTS));
    }
    let root = Cache::default_root()?;
    let lock = File::open(root.join(IN_USE)).ok();
    let is_in_use = lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
    ensure!(!is_in_use, "a run is using {}; wait for it to end", root.display());
    let mut freed = 0;
    for part in PARTS.into_iter().filter(|part| chosen.is_empty() || chosen.iter().any(|name| name == part)) {
        let folder = root.join(part);
        if folder.exists() {
            freed += bytes_in(&folder);
            std::fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot remove {}; check its permissions", folder.display()))?;
        }
    }
    print(format!("Freed {}.\n", size(freed)))
}

/// Keeps the cache from being cleared until the file is dropped.
pub(super) fn hold(cache: &Cache) -> Option<File> {
    let path = cache.path(IN_USE);
    std::fs::create_dir_all(path.parent()?).ok()?;
    File::options().create(true).read(true).append(true).open(path).ok().filter(|file| file.lock_shared().is_ok())
}

fn bytes_in(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}
