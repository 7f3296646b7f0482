//! What a proxy left on the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use pressgauge_harness::ProxyLeftovers;
use walkdir::WalkDir;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// A spec may lie in a large project, of which only the top is the proxy's.
const SPEC_FOLDER_DEPTH: usize = 3;
/// A file system's clock may be coarser than ours.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(super) struct WrittenFile {
    pub(super) name: String,
    pub(super) content: Vec<u8>,
    mode: u32,
}

/// Finds the files that changed since `started`: in the proxy's folders, and where it opened any for writing.
pub(super) fn written(
    leftovers: &ProxyLeftovers,
    spec_folder: Option<&Path>,
    opened: impl Iterator<Item = PathBuf>,
    started: SystemTime,
) -> Vec<WrittenFile> {
    let workdir = leftovers.workdir.path();
    // A file is often written under one name and then given another beside it.
    let beside: BTreeSet<PathBuf> = opened.filter_map(|file| Some(file.parent()?.to_owned())).collect();
    let roots = [(workdir, usize::MAX)].into_iter().chain(spec_folder.map(|folder| (folder, SPEC_FOLDER_DEPTH)));
    let roots = roots.chain(beside.iter().map(|folder| (folder.as_path(), 1)));
    let paths: BTreeSet<PathBuf> = roots
        .flat_map(|(root, depth)| WalkDir::new(root).max_depth(depth))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect();
    let read = |path: PathBuf| {
        let about =
            path.metadata().ok().filter(|about| about.modified().is_ok_and(|time| time + CLOCK_SLACK >= started))?;
        let mut content = Vec::new();
        std::fs::File::open(&path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
        let name = path.strip_prefix(workdir).map_or(path.clone(), |inner| Path::new("{workdir}").join(inner));
        Some(WrittenFile { name: name.display().to_string(), content, mode: about.permissions().mode() & 0o777 })
    };
    paths.into_iter().filter_map(read).collect()
}

/// Whether the bytes hold the secret as it is, in hexadecimal or in Base64.
pub(super) fn reveals(bytes: &[u8], secret: &str) -> bool {
    let text = String::from_utf8_lossy(bytes);
    // Base64 depends on where in a group of three bytes the secret starts.
    let encoded =
        (0..3).map(|skipped| base64::engine::general_purpose::STANDARD.encode(&secret[skipped..skipped + 30]));
    [secret.to_owned(), const_hex::encode(secret)].into_iter().chain(encoded).any(|form| text.contains(&form))
}

/// Says where the payloads with these marks are stored.
pub(super) fn describe_stores(written: &[WrittenFile], marks: &[String]) -> Vec<String> {
    let holds_original = |file: &&WrittenFile| {
        let text = String::from_utf8_lossy(&file.content);
        marks.iter().any(|mark| text.contains(mark))
    };
    let mut groups: BTreeMap<(Option<&Path>, u32), Vec<&str>> = BTreeMap::new();
    for file in written.iter().filter(holds_original) {
        groups.entry((Path::new(&file.name).parent(), file.mode)).or_default().push(&file.name);
    }
    if groups.is_empty() {
        return vec!["No file was found to hold an original in plain text.".to_owned()];
    }
    let describe = |((_, mode), names): ((Option<&Path>, u32), Vec<&str>)| {
        let more = if names.len() > 1 { format!(" and {} more beside it", names.len() - 1) } else { String::new() };
        let readers = if mode & 0o044 == 0 { "private" } else { "readable by others" };
        format!("It stores originals in {}{more}, with mode {mode:04o} ({readers}).", names[0])
    };
    groups.into_iter().map(describe).collect()
}
