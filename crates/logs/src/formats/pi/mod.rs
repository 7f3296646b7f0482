//! A session of the pi coding agent: a tree of entries, in which each reply has its usage and its cost.

mod tree;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use memchr::memmem;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{BilledUsage, Dialect, Digest};
use serde::Deserialize;
use serde_json::Value;

use self::tree::EntryTree;
use crate::records::parse_loosely;
use crate::transcript::Transcript;
use crate::{Call, Detail, FileStart, LogFile, LogFormat, MAIN_CONVERSATION, Notes, time};

/// Pi names the role of a message within this many bytes of the line's start.
const HEAD_BYTES: usize = 200;

pub(super) struct Pi;

impl LogFormat for Pi {
    fn name(&self) -> &'static str {
        "a pi transcript"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        let is_header = |entry: Entry| entry.kind == "session" && entry.cwd.is_string() && entry.timestamp.is_string();
        let has_header = || start.lines().next().and_then(Entry::parse).is_some_and(is_header);
        start.has(&["type message/role message/usage/cacheRead"])
            || (start.has(&["type id cwd message/role", "type id cwd version", "type id cwd modelId"]) && has_header())
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut session = Session {
            transcript: Transcript::new(MAIN_CONVERSATION, Dialect::Anthropic),
            tree: (log.detail == Detail::Full).then(EntryTree::default),
            model: None,
            times_seen: HashMap::new(),
        };
        let detail = log.detail;
        log.for_each_wanted_record(
            |line| detail == Detail::Full || !is_result_without_usage(line),
            |text, log| {
                session.add(text, log.notes);
                Ok(())
            },
        )?;
        let conversation = session.transcript.finish(log.notes);
        log.emit(conversation)
    }

    fn usual_folders(&self) -> Vec<PathBuf> {
        let chosen = |variable: &str| {
            let folder = PathBuf::from(std::env::var_os(variable).filter(|folder| !folder.is_empty())?);
            let in_home = folder.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest)));
            Some(in_home.unwrap_or(folder))
        };
        let home = chosen("PI_CODING_AGENT_DIR").or_else(|| Some(dirs::home_dir()?.join(".pi").join("agent")));
        let mut folders = Vec::from_iter(home.map(|home| home.join("sessions")));
        folders.extend(chosen("PI_CODING_AGENT_SESSION_DIR"));
        folders.dedup();
        folders
    }
}

struct Session {
    transcript: Transcript,
    /// The text of the entries, where it is wanted.
    tree: Option<EntryTree>,
    model: Option<String>,
    times_seen: HashMap<Digest, usize>,
}

/// The fields of an entry, or of its message, that say which calls were made. The text is passed over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Value,
    cwd: Value,
    role: Value,
    api: Value,
    model: Value,
    model_id: Value,
    response_model: Value,
    response_id: Value,
    usage: Value,
    from_hook: Value,
    message: Option<Box<Entry>>,
}

impl Session {
    fn add(&mut self, text: &str, notes: &mut Notes) {
        let entry = Entry::parse(text).unwrap_or_default();
        if let Some(tree) = &mut self.tree {
            tree.add(&parse_loosely(text).unwrap_or_default(), notes);
        }
        match (entry.kind.as_str(), entry.message.as_deref()) {
            ("session" | "model_change", _) => {
                let project = &mut self.transcript.conversation.project;
                *project = project.take().or_else(|| entry.cwd.as_str().map(str::to_owned));
                self.model = entry.model_name().or(self.model.take());
            }
            // In its JSON mode pi prints events, of which `message_end` is what a session would hold.
            ("message" | "message_end", Some(message)) if message.role == "assistant" => {
                self.model = message.model_name().or(self.model.take());
                let Call { id, recorded, .. } = self.call_of(&entry, message, self.model.clone());
                self.transcript.dialect = message.dialect();
                self.tree.iter().for_each(|tree| tree.write_prompt(&mut self.transcript));
                self.transcript.begin_call(id, recorded);
                if let Some((call, tree)) = self.transcript.conversation.calls.last_mut().zip(self.tree.as_mut()) {
                    call.reply = tree.reply.take();
                }
            }
            // A tool can call a model of its own.
            ("message" | "message_end", Some(message)) if message.usage.is_object() => {
                self.add_call_without_prompt(&entry, message, message.model_name());
            }
            ("usage", _) if entry.usage.is_object() => self.add_call_without_prompt(&entry, &entry, entry.model_name()),
            ("compaction" | "branch_summary", _) if entry.usage.is_object() || entry.from_hook != true => {
                if !entry.usage.is_object() {
                    notes.note("Older versions of pi do not record what a summary cost, so that cost is missing.");
                }
                self.add_call_without_prompt(&entry, &entry, entry.model_name().or(self.model.clone()));
            }
            _ => {}
        }
    }

    fn add_call_without_prompt(&mut self, entry: &Entry, billed: &Entry, model: Option<String>) {
        let call = self.call_of(entry, billed, model);
        self.transcript.conversation.calls.push(call);
    }

    /// Describes a call. `billed` is the entry itself or its message, whichever has the usage.
    fn call_of(&mut self, entry: &Entry, billed: &Entry, model: Option<String>) -> Call {
        let (time, usage) = (billed.time().or(entry.time()), billed.billed_usage());
        // The ids of entries are short, and are made anew when an old file is upgraded. A fork keeps all of this.
        let id = time.map(|time| {
            let digest = Digest::of(format!("{time} {} {} {usage:?}", billed.model, billed.response_id));
            let times_seen = self.times_seen.entry(digest).and_modify(|times| *times += 1).or_default();
            format!("pi:{time}:{}:{times_seen}", digest.short())
        });
        // Pi states a cost of zero for a model whose prices it does not know.
        let cost = &billed.usage["cost"];
        let may_be_free = cost["totalFromProvider"] == true || usage == Some(BilledUsage::default());
        let stated_cost = cost["total"].as_f64().filter(|&cost| cost > 0.0 || (cost == 0.0 && may_be_free));
        Call { id, recorded: RecordedCall { model, time, usage, stated_cost }, ..Call::default() }
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Entry> {
        serde_json::from_str(text).ok().or_else(|| serde_json::from_value(parse_loosely(text).ok()?).ok())
    }

    fn time(&self) -> Option<i64> {
        let milliseconds = self.timestamp.as_i64().filter(|&time| jiff::Timestamp::from_millisecond(time).is_ok());
        milliseconds.filter(|&time| time > 0).or_else(|| time::milliseconds(self.timestamp.as_str()?))
    }

    /// Names the model that answered, where a router chose another than was asked for.
    fn model_name(&self) -> Option<String> {
        let names = [&self.response_model, &self.model, &self.model_id];
        names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()).map(str::to_owned)
    }

    /// An API that is none of ours, such as Google's, is replayed as Chat Completions.
    fn dialect(&self) -> Dialect {
        let (api, model) = (self.api.as_str().unwrap_or_default(), self.model.as_str().unwrap_or_default());
        if api.contains("responses") {
            Dialect::Responses
        } else if api.contains("anthropic") || (!api.contains("openai") && model.contains("claude")) {
            Dialect::Anthropic
        } else {
            Dialect::Chat
        }
    }

    /// Pi's `input` leaves out the cache's part, whatever the provider, and its `output` includes the reasoning.
    fn billed_usage(&self) -> Option<BilledUsage> {
        let count = |name: &str| BilledUsage::count(&self.usage[name]).unwrap_or(0);
        let for_an_hour = count("cacheWrite1h").min(count("cacheWrite"));
        self.usage.get("input").map(|_| BilledUsage {
            fresh_input: count("input"),
            cache_read: count("cacheRead"),
            cache_write: count("cacheWrite") - for_an_hour,
            cache_write_for_an_hour: for_an_hour,
            output: count("output"),
            reasoning: count("reasoning").min(count("output")),
            ..BilledUsage::default()
        })
    }
}

fn is_result_without_usage(line: &[u8]) -> bool {
    let head = &line[..line.len().min(HEAD_BYTES)];
    head.starts_with(br#"{"type":"message","#)
        && memmem::find(head, br#""message":{"role":"toolResult""#).is_some()
        && memmem::find(line, br#""usage""#).is_none()
}
