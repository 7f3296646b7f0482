//! A Claude Code transcript: one record to a content block, each naming its parent.

mod history;
mod openings;
pub(super) mod record;
mod reminders;
pub(super) mod thread;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use memchr::memmem;
use serde_json::Value;

use self::record::{Record, whole_record};
use self::thread::Thread;
use crate::{Detail, FileStart, LogFile, LogFormat, MAIN_CONVERSATION};

/// A transcript may hold nothing but such records, or open with more of them than are looked at.
const BOOKKEEPING_TYPES: [&str; 12] = [
    "agent-name",
    "agent-setting",
    "ai-title",
    "api-request-route",
    "bridge-session",
    "cost-state",
    "custom-title",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
];

pub(super) struct ClaudeCode;

impl LogFormat for ClaudeCode {
    fn name(&self) -> &'static str {
        "a Claude Code transcript"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        let is_bookkeeping = |line| BOOKKEEPING_TYPES.iter().any(|kind| Record::parse(line).kind.is(kind));
        start.has(&[
            "type uuid parentUuid message/content",
            "type parentUuid isSidechain",
            "type sessionId message/role message/content",
            "timestamp sessionId message/usage/input_tokens",
            "timestamp requestId message/usage/input_tokens",
            "type leafUuid",
            "type messageId snapshot/trackedFileBackups",
        ]) || (start.has(&["type sessionId"]) && start.lines().any(is_bookkeeping))
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let (mut threads, wants_text) = (Threads::default(), log.detail == Detail::Full);
        log.for_each_wanted_record(
            |line| wants_text || bears_on_usage(line),
            |line, log| {
                threads.add(line, log);
                Ok(())
            },
        )?;
        // Which records are passed over depends on the detail, so only the name gives an order that does not.
        threads.by_name.sort_by(|a, _, b, _| (a != MAIN_CONVERSATION, a).cmp(&(b != MAIN_CONVERSATION, b)));
        for thread in threads.by_name.into_values() {
            if thread.has_unfinished_reply() {
                log.notes.note("Claude Code logged some replies before they ended, so their output may count too low.");
            }
            let (conversation, _) = thread.finish(log.notes);
            log.emit(conversation)?;
        }
        Ok(())
    }

    fn usual_folders(&self) -> Vec<PathBuf> {
        let configured = std::env::var("CLAUDE_CONFIG_DIR").unwrap_or_default();
        let configured = configured.split(',').map(str::trim).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let mut folders: Vec<PathBuf> = configured.collect();
        if folders.is_empty() {
            let home = dirs::home_dir();
            let xdg = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
            folders.extend(home.iter().map(|home| home.join(".claude")));
            folders.extend(xdg.or(home.map(|home| home.join(".config"))).map(|folder| folder.join("claude")));
        }
        folders.into_iter().map(|folder| folder.join("projects")).unique().collect()
    }
}

/// Whether a line may be a reply or a compaction, or may tell which unnamed subagent a reply belongs to.
/// Inside a string these quotation marks would be escaped, so the text of a message never matches.
fn bears_on_usage(line: &[u8]) -> bool {
    static SIGNS: LazyLock<[memmem::Finder<'_>; 6]> = LazyLock::new(|| {
        [
            r#""assistant""#,
            r#""usage""#,
            r#""compact_boundary""#,
            r#""isSidechain":true"#,
            r#""isSidechain": true"#,
            r#""agentId""#,
        ]
        .map(memmem::Finder::new)
    });
    let [assistant, usage, compaction, sidechain, spaced_sidechain, agent_id] = &*SIGNS;
    let has = |sign: &memmem::Finder<'_>| sign.find(line).is_some();
    has(assistant) || has(usage) || has(compaction) || ((has(sidechain) || has(spaced_sidechain)) && !has(agent_id))
}

/// The main conversation of a file, and its subagents'.
#[derive(Default)]
struct Threads {
    by_name: IndexMap<String, Thread>,
    /// Early versions give a subagent no id. These are numbered, and this says which of them wrote each record.
    unnamed_subagent_of: HashMap<String, usize>,
    unnamed_subagents: usize,
    has_own_file: HashMap<String, bool>,
}

impl Threads {
    fn add(&mut self, line: &str, log: &mut LogFile<'_>) {
        let (mut record, whole) = (Record::parse(line), whole_record(line, log));
        let name = self.name_of_thread(&record);
        self.thread(name.as_deref().unwrap_or(MAIN_CONVERSATION)).add(&record, whole.as_ref(), None, log.notes);

        // Some versions repeat a subagent's messages in the `progress` records of its parent.
        let Some(progress) = record.data.take().filter(|_| record.kind.is("progress")) else { return };
        let Some(agent) = progress.agent_id.text().or(record.parent_tool_use.text()) else { return };
        let mut nested = Record::parse(progress.message.json());
        if nested.message.is_none() {
            return;
        }
        let name = format!("agent-{agent}");
        // The subagent's own file has all its replies, and their final usage.
        if *self.has_own_file.entry(name.clone()).or_insert_with(|| has_own_file(log.file.path(), &name)) {
            return log.notes.leave_out("copies of messages that a subagent's own file holds", 1);
        }
        (nested.cwd, nested.timestamp) = (record.cwd, nested.timestamp.or(record.timestamp));
        let data: Option<&Value> = whole.as_ref().map(|whole| &whole["data"]);
        let prompt = data.and_then(|data| data["prompt"].as_str());
        self.thread(&name).add(&nested, data.map(|data| &data["message"]), prompt, log.notes);
    }

    fn thread(&mut self, name: &str) -> &mut Thread {
        let known = self.by_name.get_index_of(name);
        let index = known.unwrap_or_else(|| self.by_name.insert_full(name.to_owned(), Thread::new(name)).0);
        &mut self.by_name[index]
    }

    /// Names the subagent that wrote a record, if one did.
    fn name_of_thread(&mut self, record: &Record<'_>) -> Option<String> {
        match (record.is_sidechain.json(), record.agent_id.text()) {
            ("true" | "", Some(agent)) => return Some(format!("agent-{agent}")),
            ("true", None) => {}
            _ => return None,
        }
        if record.parent_uuid.json() == "null" || self.unnamed_subagents == 0 {
            self.unnamed_subagents += 1;
        }
        let of_parent = record.parent_uuid.text().and_then(|parent| self.unnamed_subagent_of.get(&*parent).copied());
        let number = of_parent.unwrap_or(self.unnamed_subagents);
        self.unnamed_subagent_of.extend(record.uuid.text().map(|uuid| (uuid.into_owned(), number)));
        Some(if number == 1 { "agent-turn".to_owned() } else { format!("agent-turn{number}") })
    }
}

fn has_own_file(transcript: &Path, subagent: &str) -> bool {
    let name = format!("{subagent}.jsonl");
    let places = [transcript.with_extension("").join("subagents").join(&name), transcript.with_file_name(&name)];
    places.iter().any(|place| place != transcript && place.is_file())
}
