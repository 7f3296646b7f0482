//! What Claude Code prints with `--output-format stream-json`, or with `json`.

mod totals;

use std::borrow::Cow;
use std::cell::Cell;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::totals::{ShownCall, Totals};
use super::claude_code::record::{Field, Message, Record, whole_record};
use super::claude_code::thread::Thread;
use crate::{FileStart, LogFile, LogFormat, MAIN_CONVERSATION, records};

/// A stream does not repeat what the user asked.
const STAND_IN_PROMPT: &str = "Do the task.";

pub(super) struct ClaudeStream;

impl LogFormat for ClaudeStream {
    fn name(&self) -> &'static str {
        "Claude Code's stream-json"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        let is_transcript = start.has(&["parentUuid isSidechain"]);
        !is_transcript
            && start.has(&[
                "type subtype session_id tools",
                "type subtype session_id hook_name",
                "type session_id parent_tool_use_id",
                "type session_id message/usage/input_tokens",
                "type subtype num_turns total_cost_usd",
            ])
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let (mut run, other_lines) = (Run::default(), Cell::new(0));
        // People save a stream together with the program's warnings.
        let is_json = |line: &[u8]| {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let is_json = line.starts_with(b"{") || line.starts_with(b"[{");
            other_lines.set(other_lines.get() + usize::from(!is_json));
            is_json
        };
        log.for_each_wanted_record(is_json, |line, log| {
            if !line.starts_with('[') {
                return run.add(line, log);
            }
            let list: Vec<&RawValue> = records::parse(line, "a list of records")?;
            list.into_iter().try_for_each(|record| run.add(record.get(), log))
        })?;
        log.notes.leave_out("lines that are no JSON", other_lines.get());
        run.finish(log)
    }
}

/// What one conversation and its subagents have printed. A file may hold several runs, one after another.
#[derive(Default)]
struct Run {
    earlier_runs: usize,
    session: Option<String>,
    project: Option<String>,
    /// Few lines have a time, so a call takes the newest before it, or else the first of the run.
    first_time: Option<i64>,
    newest_time: Option<i64>,
    /// A subagent is known by the id of the tool call that started it, and the main conversation by none.
    threads: IndexMap<Option<String>, Thread>,
    totals: Totals,
}

/// One of the provider's own events, which `--include-partial-messages` passes on.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    message: Option<Message<'a>>,
    usage: Value,
}

impl Run {
    fn add(&mut self, line: &str, log: &mut LogFile<'_>) -> Result<()> {
        let record = Record::parse(line);
        let may_begin_run = record.subtype.is("init") || record.kind.is("result");
        if let Some(session) = record.stream_session.text().filter(|_| may_begin_run) {
            if self.session.as_deref().is_some_and(|known| known != session) {
                let next = Run { earlier_runs: self.earlier_runs + 1, ..Run::default() };
                std::mem::replace(self, next).finish(log)?;
            }
            self.session = Some(session.into_owned());
        }
        self.project = self.project.take().or_else(|| record.cwd.text().map(Cow::into_owned));
        self.newest_time = record.time().or(self.newest_time);
        self.first_time = self.first_time.or(self.newest_time);

        if record.kind.is("result") {
            let shown_input = self.threads.values_mut().map(Thread::end_turn).sum();
            self.totals.add(&records::parse_loosely(line)?, record.random_uuid(), shown_input);
            return Ok(());
        }
        let thread = self.thread(record.parent_tool_use.text().map(Cow::into_owned));
        if !record.kind.is("stream_event") {
            thread.add(&record, whole_record(line, log).as_ref(), Some(STAND_IN_PROMPT), log.notes);
            return Ok(());
        }
        let event: Event<'_> = serde_json::from_str(record.event.json()).unwrap_or_default();
        if event.kind.is("message_start") {
            // A call that is cut off before its first block ends has no other line.
            let start = Record { kind: Field::ASSISTANT, message: event.message, ..record };
            let whole = whole_record(r#"{"message": {"content": []}}"#, log);
            thread.add(&start, whole.as_ref(), Some(STAND_IN_PROMPT), log.notes);
        } else if event.kind.is("message_delta") {
            thread.end_reply(&event.usage);
        } else {
            log.notes.leave_out("pieces of messages that also come whole", 1);
        }
        Ok(())
    }

    fn thread(&mut self, subagent: Option<String>) -> &mut Thread {
        let earlier_runs = self.earlier_runs;
        let thread = self.threads.entry(subagent).or_insert_with_key(|subagent| {
            let name = subagent.as_ref().map_or(MAIN_CONVERSATION.to_owned(), |call| format!("agent-{call}"));
            Thread::new(&if earlier_runs == 0 { name } else { format!("run-{}-{name}", earlier_runs + 1) })
        });
        (thread.clock, thread.measures_replies) = (self.newest_time, true);
        thread
    }

    fn finish(mut self, log: &mut LogFile<'_>) -> Result<()> {
        self.thread(None);
        self.threads.sort_by(|a, _, b, _| a.is_some().cmp(&b.is_some()));
        let mut threads = Vec::from_iter(self.threads.into_values().map(|thread| thread.finish(log.notes)));
        let mut shown = Vec::new();
        for (index, (conversation, replies)) in threads.iter_mut().enumerate() {
            for (call, reply) in conversation.calls.iter_mut().zip(&*replies) {
                if reply.is_in_totals {
                    let (is_main, is_final, size) = (index == 0, reply.is_final, reply.size);
                    shown.push(ShownCall { recorded: &mut call.recorded, is_main, is_final, size });
                } else if !reply.is_final {
                    log.notes.note("A stream ends without a `result` line, so its last output counts too low.");
                }
            }
        }
        let mut unshown = self.totals.settle(shown);
        for (mut conversation, _) in threads {
            conversation.calls.append(&mut unshown);
            conversation.project.clone_from(&self.project);
            for call in &mut conversation.calls {
                call.recorded.time = call.recorded.time.or(self.first_time);
            }
            log.emit(conversation)?;
        }
        Ok(())
    }
}
