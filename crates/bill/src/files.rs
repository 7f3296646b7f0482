//! Finds the logs among the user's files and folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use pressgauge_logs::{
    Conversation, Detail, FORMATS, FileStart, LogFile, LogFormat, Notes, REQUEST_BODIES, format_of,
    read_whole_conversations, unreadable_log,
};
use pressgauge_support::{Encoding, TextFile};
use walkdir::WalkDir;

/// In a folder, only a file with one of these extensions can be a log. It may be gzipped.
const EXTENSIONS: [&str; 7] = ["json", "jsonl", "ndjson", "traj", "har", "log", "txt"];
/// These folders are large and hold no log.
const SKIPPED_FOLDERS: [&str; 3] = [".git", "node_modules", "pressgauge-runs"];

/// The files that may be logs.
#[derive(Default)]
pub(crate) struct Candidates {
    pub(crate) looked_in: Vec<PathBuf>,
    pub(crate) files: Vec<Candidate>,
    /// Says of each folder that could not be listed why not.
    pub(crate) problems: Vec<String>,
}

pub(crate) struct Candidate {
    pub(crate) path: PathBuf,
    /// The path from the folder in which it was found.
    pub(crate) name: String,
    /// Whether the user named this very file, which must then be a log.
    pub(crate) is_named: bool,
}

/// A file in a format that can be read.
pub(crate) struct Log {
    pub(crate) file: TextFile,
    pub(crate) format: &'static dyn LogFormat,
}

impl Candidates {
    pub(crate) fn find(paths: &[PathBuf]) -> Result<Candidates> {
        let usual = || FORMATS.iter().flat_map(|format| format.usual_folders()).unique().collect();
        let mut found =
            Candidates { looked_in: if paths.is_empty() { usual() } else { paths.to_vec() }, ..Candidates::default() };
        for path in found.looked_in.clone() {
            if path.is_dir() {
                found.add_folder(&path);
            } else if !paths.is_empty() {
                ensure!(path.exists(), "{} does not exist; check the path", path.display());
                found.files.push(Candidate {
                    name: path.file_name().unwrap_or_default().display().to_string(),
                    path,
                    is_named: true,
                });
            }
        }
        // A file counts once, however many of the paths lead to it.
        let mut seen = HashSet::new();
        found.files.retain(|file| seen.insert(file.path.canonicalize().unwrap_or_else(|_| file.path.clone())));
        Ok(found)
    }

    fn add_folder(&mut self, folder: &Path) {
        let is_searched = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name)
        };
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_searched) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && may_be_log(&entry.file_name().to_string_lossy()) => {
                    let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).display().to_string();
                    self.files.push(Candidate { path: entry.into_path(), name, is_named: false });
                }
                Err(error) if error.loop_ancestor().is_none() => self.problems.push(error.to_string()),
                _ => {}
            }
        }
    }
}

fn may_be_log(name: &str) -> bool {
    name.to_lowercase().split('.').skip(1).any(|extension| EXTENSIONS.contains(&extension))
}

impl Candidate {
    /// Gives the log with the start of its text, or `None` for a file in a folder that is plainly something else.
    pub(crate) fn open(&self, encoding: Encoding) -> Result<Option<(Log, FileStart)>> {
        let (file, path) = (TextFile::open(&self.path, encoding)?, self.path.display());
        let start = FileStart::of(&file)?;
        if let Some(format) = format_of(&start).or_else(|| REQUEST_BODIES.recognises(&start).then_some(REQUEST_BODIES))
        {
            return Ok(Some((Log { file, format }, start)));
        }
        match unreadable_log(&start) {
            Some(kind) => bail!(
                "{path} looks like {kind}, in a format that pressgauge cannot read; docs/traffic.md lists those that it can. \
                 Convert it to a list of messages, or capture the traffic with `pressgauge record`. \
                 `eval` can measure it as one tool result, from a manifest that has `payloads = true`"
            ),
            None if self.is_named && !start.text.trim().is_empty() => bail!(
                "{path} is no agent's log; docs/traffic.md lists the formats. To measure it as one tool result, use `pressgauge eval --suite`"
            ),
            None => Ok(None),
        }
    }
}

impl Log {
    /// Hands each conversation to `take`. A call for which the log names no model gets `model`.
    pub(crate) fn read(
        &self,
        start: &FileStart,
        detail: Detail,
        model: Option<&str>,
        mut take: impl FnMut(Conversation) -> Result<()>,
    ) -> Result<Notes> {
        let (mut notes, scratch_folder) = (Notes::default(), &std::env::temp_dir());
        let take = &mut |mut conversation: Conversation| {
            for call in conversation.calls.iter_mut().filter(|call| call.recorded.model.is_none()) {
                call.recorded.model = model.map(str::to_owned);
            }
            take(conversation)
        };
        read_whole_conversations(
            self.format,
            LogFile { file: &self.file, start, detail, notes: &mut notes, scratch_folder, take },
        )?;
        Ok(notes)
    }
}
