//! A Claude Code transcript: one record to a content block, each naming its parent.

use std::collections::HashMap;

use anyhow::Result;
use pressgauge_input::TextFile;
use pressgauge_wire::{Block, Dialect, Part};
use serde_json::Value;

use super::records::{self, Layout, parse_loosely};
use super::transcript::Transcript;
use crate::collector::Collector;

/// The model's name on messages that the program wrote itself, such as errors.
const SYNTHETIC: &str = "<synthetic>";

/// The main conversation, or a subagent's.
struct Thread {
    transcript: Transcript,
    /// The newest block after each record.
    tips: HashMap<String, Option<usize>>,
    reply_id: Value,
    /// Results that came while the reply that called for them was still being written.
    early_results: Vec<Block>,
    /// The records since the first of those.
    early_records: Vec<String>,
}

pub(super) fn read(file: &TextFile, layout: Layout, collector: &mut Collector) -> Result<()> {
    let mut threads: Vec<(String, Thread)> = Vec::new();
    records::for_each(file, layout, collector, &mut |text, collector| {
        let record = parse_loosely(text)?;
        let name = if record["isSidechain"] == true {
            format!("agent-{}", record["agentId"].as_str().unwrap_or("turn"))
        } else {
            "turn".to_owned()
        };
        let index = threads.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            let transcript = Transcript::new(Dialect::Anthropic, "claude-sonnet-4-5");
            threads.push((
                name,
                Thread {
                    transcript,
                    tips: HashMap::new(),
                    reply_id: Value::Null,
                    early_results: Vec::new(),
                    early_records: Vec::new(),
                },
            ));
            threads.len() - 1
        });
        threads[index].1.add(&record, collector)
    })?;
    threads.into_iter().try_for_each(|(name, thread)| thread.transcript.into_cases(&name, collector))
}

impl Thread {
    fn add(&mut self, record: &Value, collector: &mut Collector) -> Result<()> {
        let message = &record["message"];
        let is_message = matches!(record["type"].as_str(), Some("user" | "assistant")) && message["model"] != SYNTHETIC;
        let blocks = if is_message { self.transcript.read(message, collector)? } else { Vec::new() };
        collector.leave_out("records of bookkeeping", usize::from(!is_message));
        let is_result = blocks.iter().any(|block| matches!(block.part, Part::Result { .. }));
        let continues_reply = message["id"].is_string() && message["id"] == self.reply_id;
        let begins_anew = is_message && !is_result && !continues_reply;
        // Parallel calls give their results several parents, so what follows results never branches off.
        let may_branch = (begins_anew && self.early_results.is_empty() && record["isMeta"] != true)
            || record["subtype"] == "compact_boundary";
        if begins_anew {
            self.transcript.push(std::mem::take(&mut self.early_results));
            self.tips.extend(self.early_records.drain(..).map(|uuid| (uuid, self.transcript.tip)));
            self.reply_id = message["id"].clone();
        }
        match record.get("parentUuid").filter(|_| may_branch) {
            Some(Value::Null) => (self.transcript.tip, self.early_results) = (None, Vec::new()),
            Some(Value::String(parent)) => self.rewind_to(parent),
            _ => {}
        }
        if is_result {
            self.early_results.extend(blocks)
        } else {
            self.transcript.push(blocks)
        }
        if let Some(model) = message["model"].as_str().filter(|_| is_message) {
            model.clone_into(&mut self.transcript.model);
        }
        match record["uuid"].as_str().map(str::to_owned) {
            Some(uuid) if self.early_results.is_empty() => drop(self.tips.insert(uuid, self.transcript.tip)),
            uuid => self.early_records.extend(uuid),
        }
        Ok(())
    }

    /// A parent that is not known lies in another file.
    fn rewind_to(&mut self, parent: &str) {
        self.transcript.tip = self.tips.get(parent).copied().unwrap_or(self.transcript.tip);
    }
}
