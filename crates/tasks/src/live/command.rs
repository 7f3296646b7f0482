//! A task for the user's own agent, which is a command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pressgauge_protocol::Reply;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// The words of its commands and the values of its variables still hold their placeholders, such as `{prompt}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandTask {
    pub id: String,
    pub prompt: String,
    pub command: Vec<String>,
    pub check: Vec<String>,
    /// These words stand before the command, and before the check.
    pub wrapper: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub model: Option<String>,
    /// A file, or a folder whose content is copied into the working folder.
    pub files: Option<PathBuf>,
    /// The folder of the tasks file.
    pub here: PathBuf,
    pub limits: Limits,
    /// The replies that stand in for the model's in a run without one.
    pub script: Vec<Reply>,
}

/// An episode that reaches one of these is unsolved.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub steps: usize,
    /// The time that the model takes is not counted.
    pub time: Duration,
    pub dollars: f64,
}

/// Lists what a task's `files` put into the working folder, each with its path there. A folder comes before its content.
///
/// Run folders are left out, since one may lie among the files, and holds the episodes so far.
pub fn files_to_copy(files: &Path) -> impl Iterator<Item = walkdir::Result<(PathBuf, walkdir::DirEntry)>> {
    let is_of_a_run = |entry: &walkdir::DirEntry| {
        let is_run = || pressgauge_record::RECORDED_FILES.iter().all(|name| entry.path().join(name).exists());
        entry.file_type().is_dir() && (entry.file_name() == "pressgauge-runs" || is_run())
    };
    let root = if files.is_dir() { files } else { files.parent().unwrap_or(files) };
    let entries = WalkDir::new(files).min_depth(usize::from(files.is_dir())).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_of_a_run(entry)).map(move |entry| {
        entry.map(|entry| (entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned(), entry))
    })
}
