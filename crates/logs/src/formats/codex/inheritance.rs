//! What a fork or a subagent takes over from its parent: a copy of its records, or a reference to its file.

use std::path::{Path, PathBuf};

use super::record::Record;
use crate::time;

/// The folders of Codex's home that hold rollouts.
pub(super) const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
/// Rollouts are filed by year, month and day.
const FOLDER_DEPTH: usize = 3;
/// A copy is written in one burst, and a model takes longer than this to answer.
const LONGEST_PAUSE_IN_A_COPY_MS: i64 = 1000;

/// Finds the end of the parent's records at the start of a file. Nothing marks them, and their timestamps are new.
#[derive(Default)]
pub(super) struct CopiedRecords {
    is_in_copy: bool,
    is_in_earlier_turn: bool,
    thread_created: Option<i64>,
    first_own_ordinal: Option<u64>,
    latest_time: Option<i64>,
}

impl CopiedRecords {
    pub(super) fn after(header: &Record) -> CopiedRecords {
        let payload = &header.payload;
        let has_parent = payload.forked_from_id.is_string() || payload.source["subagent"]["thread_spawn"].is_object();
        CopiedRecords {
            is_in_copy: has_parent,
            is_in_earlier_turn: false,
            thread_created: payload.id.as_str().and_then(time_in_id),
            first_own_ordinal: payload.subagent_history_start_ordinal.as_u64(),
            latest_time: header.timestamp.as_str().and_then(time::milliseconds),
        }
    }

    /// Says that a copy follows, as a parent's header shows where the thread's own header names no parent.
    pub(super) fn expect(&mut self) {
        self.is_in_copy = true;
    }

    /// Whether the next record is still a copy.
    pub(super) fn includes(&mut self, record: &Record, time: Option<i64>) -> bool {
        if !self.is_in_copy {
            return false;
        }
        let mut is_own = record.ordinal.as_u64().zip(self.first_own_ordinal).is_some_and(|(at, first)| at >= first);
        if let Some(turn) = record.payload.turn_id.as_str() {
            let is_earlier = time_in_id(turn).zip(self.thread_created).map(|(turn, thread)| turn < thread);
            self.is_in_earlier_turn = is_earlier == Some(true);
            is_own |= is_earlier == Some(false);
        }
        let pause = time.zip(self.latest_time).map(|(time, latest)| time - latest);
        let is_in_burst = pause.is_some_and(|pause| pause < LONGEST_PAUSE_IN_A_COPY_MS);
        self.latest_time = self.latest_time.max(time);
        self.is_in_copy = !is_own && (self.is_in_earlier_turn || is_in_burst);
        self.is_in_copy
    }
}

/// Reads the milliseconds with which a UUID of version 7 starts.
fn time_in_id(id: &str) -> Option<i64> {
    let is_version_7 = id.len() == 36 && id.get(13..15) == Some("-7");
    let digits = id.get(..13).filter(|_| is_version_7)?.replace('-', "");
    i64::from_str_radix(&digits, 16).ok().filter(|&time| time > 0)
}

/// Looks for a thread's rollout beside that of its fork, and then in the rest of the same Codex home.
pub(super) fn find_rollout(thread: &str, fork: &Path) -> Option<PathBuf> {
    let (fork, ending) = (std::path::absolute(fork).ok()?, format!("{thread}.jsonl"));
    let is_wanted = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path != fork && name.trim_end_matches(".gz").ends_with(&ending) && path.is_file()
    };
    find_file(fork.parent()?, 0, &is_wanted).or_else(|| {
        let home = fork.ancestors().find(|folder| FOLDERS.iter().any(|name| folder.ends_with(name)))?.parent()?;
        FOLDERS.iter().find_map(|name| find_file(&home.join(name), FOLDER_DEPTH, &is_wanted))
    })
}

fn find_file(folder: &Path, depth: usize, is_wanted: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
    let mut paths = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    paths
        .find_map(|path| if is_wanted(&path) { Some(path) } else { find_file(&path, depth.checked_sub(1)?, is_wanted) })
}
