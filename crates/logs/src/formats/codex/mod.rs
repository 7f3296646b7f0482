//! A Codex rollout: items of the Responses API, among records of its own.

mod calls;
mod history;
mod inheritance;
mod record;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pressgauge_protocol::Dialect;
use pressgauge_support::{Encoding, TextFile};
use serde_json::Value;

use self::calls::CallTracker;
use self::history::History;
use self::inheritance::{CopiedRecords, find_rollout};
use self::record::{Glance, Item, Payload, Record};
use crate::records::{self, parse_loosely};
use crate::transcript::Transcript;
use crate::{Detail, FileStart, Layout, LogFile, LogFormat, MAIN_CONVERSATION, Notes, time};

/// A chain of forks is followed this far, so that files which name each other come to an end.
const MAX_ANCESTORS: usize = 32;

pub(super) struct Codex;

impl LogFormat for Codex {
    fn name(&self) -> &'static str {
        "a Codex transcript"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        let records = || start.lines().filter_map(Record::parse);
        let is_wrapped = |record: Record| {
            matches!(record.kind.as_str(), "session_meta" | "response_item" | "turn_context" | "event_msg")
        };
        // The first versions wrote a short header, and then the items bare.
        let is_bare = || {
            records().next().is_some_and(|header| header.kind.is_empty() && header.id.is_string())
                && records().any(|record| record.kind == "message")
        };
        start.has(&["type payload/cli_version payload/originator"])
            || (start.has(&["type payload"]) && records().any(is_wrapped))
            || (start.has(&["id timestamp instructions role content", "id timestamp record_type"]) && is_bare())
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut rollout = Rollout::new(log.file.path(), log.detail, 0);
        let (detail, skipped_result) = (log.detail, Cell::new(false));
        // Most of a rollout's bytes are the tools' results and the events that repeat them.
        let is_wanted = |line: &[u8]| match Glance::at(line) {
            Glance::Result if detail == Detail::UsageOnly => {
                skipped_result.set(true);
                false
            }
            Glance::Display => detail == Detail::Full,
            _ => true,
        };
        log.for_each_wanted_record(is_wanted, |text, log| {
            if skipped_result.take() {
                rollout.calls.add_input(Item::Result);
            }
            rollout.add(text, None, log.notes);
            Ok(())
        })?;
        let Rollout { mut transcript, calls, .. } = rollout;
        calls.finish(&mut transcript.conversation.calls, log.notes);
        let conversation = transcript.finish(log.notes);
        log.emit(conversation)
    }

    fn usual_folders(&self) -> Vec<PathBuf> {
        let chosen = std::env::var_os("CODEX_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = chosen.or_else(|| Some(dirs::home_dir()?.join(".codex")));
        home.iter().flat_map(|home| inheritance::FOLDERS.map(|folder| home.join(folder))).collect()
    }
}

/// A rollout that is being read.
struct Rollout<'a> {
    path: &'a Path,
    detail: Detail,
    /// The number of forks between this file and the one that was asked for.
    depth: usize,
    transcript: Transcript,
    history: History,
    calls: CallTracker,
    copied: CopiedRecords,
    headers: usize,
    has_items: bool,
}

impl<'a> Rollout<'a> {
    fn new(path: &'a Path, detail: Detail, depth: usize) -> Rollout<'a> {
        Rollout {
            path,
            detail,
            depth,
            transcript: Transcript::new(MAIN_CONVERSATION, Dialect::Responses),
            history: History::default(),
            calls: CallTracker::default(),
            copied: CopiedRecords::default(),
            headers: 0,
            has_items: false,
        }
    }

    /// Adds a record, unless it is numbered `end` or later.
    fn add(&mut self, text: &str, end: Option<u64>, notes: &mut Notes) {
        let Some(record) = Record::parse(text) else { return notes.leave_out("records of an unknown shape", 1) };
        if record.ordinal.as_u64().zip(end).is_some_and(|(ordinal, end)| ordinal >= end) {
            return;
        }
        let payload = &record.payload;
        let kind = if record.kind == "event_msg" { payload.kind.as_str().unwrap_or_default() } else { &record.kind };
        let item = record.item();
        // Only the records that are read at either level of detail may move the clock.
        let is_timed = item.is_some_and(|item| item != Item::Result)
            || matches!(kind, "task_started" | "turn_context" | "token_count" | "token_usage_record" | "compacted");
        if is_timed || kind == "turn_aborted" {
            self.calls.time = record.timestamp.as_str().and_then(time::milliseconds);
            self.calls.is_copy = self.copied.includes(&record, self.calls.time);
        }
        let whole = || (self.detail == Detail::Full).then(|| parse_loosely(text).unwrap_or_default());
        if let Some(item) = item {
            return self.add_item(item, whole(), notes);
        }
        match kind {
            "session_meta" => self.add_header(&record, whole(), notes),
            "" if self.headers == 0 && record.id.is_string() => self.add_header(&record, None, notes),
            "task_started" | "turn_started" => {
                self.calls.begin_turn(payload.turn_id.as_str());
                self.history.answer_calls(&mut self.transcript);
            }
            "turn_context" => {
                self.calls.expect_request(payload);
                self.history.set_policy(&payload.truncation_policy, self.calls.model.as_deref());
                self.set_project(&payload.cwd);
            }
            "thread_settings_applied" => self.calls.apply_settings(&payload.thread_settings),
            "token_count" => self.calls.add_token_count(&payload.info, &mut self.transcript, notes),
            "token_usage_record" => self.calls.add_usage_record(payload, &mut self.transcript, notes),
            "task_complete" | "turn_complete" | "turn_aborted" => {
                self.history.answer_calls(&mut self.transcript);
                self.calls.end_turn(kind == "turn_aborted" || payload.error.is_some(), &mut self.transcript);
            }
            "compacted" => {
                let whole = whole();
                self.calls.add_compaction(payload.has_encrypted_summary(), &mut self.transcript);
                if let Some(whole) = whole {
                    self.history.compact(&whole["payload"], &mut self.transcript, notes);
                }
            }
            "thread_rolled_back" => {
                self.calls.end_turn(false, &mut self.transcript);
                self.history.roll_back(payload.num_turns.as_u64().unwrap_or(0), &mut self.transcript);
            }
            _ => notes.leave_out("records of bookkeeping", 1),
        }
    }

    fn add_item(&mut self, item: Item, whole: Option<Value>, notes: &mut Notes) {
        self.has_items = true;
        if item.is_from_model() {
            if !self.calls.is_in_reply() {
                self.history.answer_calls(&mut self.transcript);
            }
            self.calls.add_output(item, &mut self.transcript);
        } else {
            self.calls.add_input(item);
        }
        let Some(whole) = whole else { return };
        let blocks = self.history.read(&whole, &mut self.transcript, notes);
        if item.is_from_model() && !self.calls.is_copy {
            self.transcript.push_reply(blocks);
        } else {
            self.transcript.push(blocks);
        }
    }

    /// Adds the thread's own header, or one of those of its ancestors, which follow it in a fork.
    fn add_header(&mut self, record: &Record, whole: Option<Value>, notes: &mut Notes) {
        let header: &Payload = &record.payload;
        let id = header.id.as_str().or(record.id.as_str());
        self.headers += 1;
        if self.headers == 1 {
            self.copied = CopiedRecords::after(record);
            self.calls.set_thread(id, !header.history_base.is_null());
            self.set_project(&header.cwd);
            if let Some(whole) = whole {
                if !header.history_base.is_null() && self.inherit(&header.history_base).is_none() {
                    notes.note(
                        "A forked Codex thread continues a file that cannot be read, so its prompts lack their start.",
                    );
                }
                self.history.set_instructions(&whole["payload"]["base_instructions"], &mut self.transcript);
            }
        } else if self.has_items || self.calls.is_thread(id) {
            return notes.leave_out("records of bookkeeping", 1);
        } else {
            self.copied.expect();
        }
        self.calls.set_first_ancestor(header.forked_from_id.as_str().or(id));
    }

    /// Takes over the history of the thread that this one continues. Its calls count in its own file.
    fn inherit(&mut self, base: &Value) -> Option<()> {
        let path = find_rollout(base["thread_id"].as_str()?, self.path).filter(|_| self.depth < MAX_ANCESTORS)?;
        let file = TextFile::open(&path, Encoding::default()).ok()?;
        let mut parent = Rollout::new(&path, Detail::Full, self.depth + 1);
        let mut add = |text: &str, notes: &mut Notes| {
            parent.add(text, base["end_ordinal_exclusive"].as_u64(), notes);
            Ok(())
        };
        records::for_each(&file, Layout::Lines, &mut Notes::default(), &mut add).ok()?;
        parent.transcript.conversation.calls.clear();
        parent.transcript.conversation.project = self.transcript.conversation.project.take();
        (self.transcript, self.history) = (parent.transcript, parent.history);
        Some(())
    }

    fn set_project(&mut self, folder: &Value) {
        let project = &mut self.transcript.conversation.project;
        *project = project.take().or_else(|| folder.as_str().map(str::to_owned));
    }
}
