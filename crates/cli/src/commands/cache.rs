//! `pressgauge cache`.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pressgauge_harness::Host;
use pressgauge_report::Page;
use pressgauge_support::{Cache, size};
use walkdir::WalkDir;

use crate::args::Sources;
use crate::console::print;
use crate::shipped;

const PARTS: [&str; 7] = ["answers", "calibrations", "data", "imports", "ollama", "pace", "proxies"];
const IN_USE: &str = "locks/in-use";

pub(super) fn show() -> Result<()> {
    let (root, host) = (Cache::default_root()?, shipped::host(&Sources::default())?);
    let sizes = PARTS.map(|part| (part, own_entries(part, &host).iter().map(|entry| bytes_in(entry)).sum()));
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
        return Err(pressgauge_support::unknown_name("part of the cache named", unknown, PARTS));
    }
    let root = Cache::default_root()?;
    let lock = File::open(root.join(IN_USE)).ok();
    let is_in_use = lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
    ensure!(!is_in_use, "a run is using {}; wait for it to end", root.display());
    let (host, mut freed) = (shipped::host(&Sources::default())?, 0);
    let parts = PARTS.into_iter().filter(|part| chosen.is_empty() || chosen.iter().any(|name| name == part));
    for entry in parts.flat_map(|part| own_entries(part, &host)) {
        freed += bytes_in(&entry);
        let removed = if entry.is_dir() { std::fs::remove_dir_all(&entry) } else { std::fs::remove_file(&entry) };
        removed.with_context(|| format!("cannot remove {}; check its permissions", entry.display()))?;
    }
    print(format!("Freed {}.\n", size(freed)))
}

/// Keeps the cache from being cleared until the file is dropped.
pub(super) fn hold(cache: &Cache) -> Option<File> {
    let path = cache.path(IN_USE);
    pressgauge_support::create_private_folder(path.parent()?).ok()?;
    File::options().create(true).read(true).append(true).open(path).ok().filter(|file| file.lock_shared().is_ok())
}

/// What pressgauge put into a part. `PRESSGAUGE_CACHE` may name a folder that has a `data` of its own.
fn own_entries(part: &str, host: &Host) -> Vec<PathBuf> {
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_ours = |name: &str| match part {
        "answers" | "pace" => name == "v1",
        "calibrations" | "proxies" => name.split(['-', '.']).any(is_hash),
        "data" => host.data.download_folders().iter().any(|folder| folder == name),
        "imports" => name.starts_with("pressgauge-"),
        _ => ["home", "staging"].contains(&name) || name.starts_with("0."),
    };
    let entries = host.cache.path(part).read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| is_ours(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
}

fn bytes_in(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}
