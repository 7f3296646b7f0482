//! Turns a rollout's items into what Codex sent, which is not always what it wrote down.

use pressgauge_protocol::{Block, Dialect, Part};
use serde_json::Value;

use crate::Notes;
use crate::transcript::{Transcript, blocks_of};

/// Codex takes a token for this many bytes.
const BYTES_PER_TOKEN: u64 = 4;

#[derive(Default)]
pub(super) struct History {
    tools: Vec<Block>,
    /// The system prompt from the header, unless an item repeats it.
    instructions: Option<String>,
    /// The results that Codex makes up for the calls that have none yet.
    owed_results: Vec<Part>,
    /// The tip before each thing that the user said.
    turn_starts: Vec<Option<usize>>,
    result_limit: Option<ResultLimit>,
    sends_shell_results_as_text: bool,
}

#[derive(Clone, Copy)]
enum ResultLimit {
    Bytes(u64),
    Tokens(u64),
}

impl History {
    /// Sets the system prompt. The `instructions` of older headers are not it: they are the user's, and an item repeats them.
    pub(super) fn set_instructions(&mut self, instructions: &Value, transcript: &mut Transcript) {
        // A fork goes on with the opening of its parent.
        if transcript.tip.is_none() {
            self.instructions = instructions["text"].as_str().or(instructions.as_str()).map(str::to_owned);
            self.update_opening(transcript);
        }
    }

    pub(super) fn set_policy(&mut self, truncation: &Value, model: Option<&str>) {
        // Codex allows a fifth more than its policy says.
        let limit = truncation["limit"].as_u64().map(|limit| limit.saturating_add(limit.div_ceil(5)));
        let unit = if truncation["mode"] == "bytes" { ResultLimit::Bytes } else { ResultLimit::Tokens };
        self.result_limit = limit.map(unit);
        self.sends_shell_results_as_text =
            model.is_some_and(|model| model.contains("-codex") || model.starts_with("gpt-5."));
    }

    /// Reads the record of an item, and gives the blocks that are to join the history.
    pub(super) fn read(&mut self, record: &Value, transcript: &mut Transcript, notes: &mut Notes) -> Vec<Block> {
        let item = record.get("payload").unwrap_or(record);
        let blocks = self.read_item(item, &record["metadata"], transcript, notes);
        if blocks.iter().any(is_said_by_user) {
            self.turn_starts.push(transcript.tip);
        }
        blocks
    }

    /// Answers the calls that were interrupted, as Codex does before it sends them again.
    pub(super) fn answer_calls(&mut self, transcript: &mut Transcript) {
        transcript.push(self.owed_results.drain(..).map(|part| Block::new(part, "aborted")));
    }

    pub(super) fn compact(&mut self, compaction: &Value, transcript: &mut Transcript, notes: &mut Notes) {
        self.owed_results.clear();
        if let Some(items) = compaction["replacement_history"].as_array() {
            transcript.tip = None;
            for item in items {
                let blocks = self.read_item(item, &Value::Null, transcript, notes);
                transcript.push(blocks);
            }
        } else {
            // Older versions keep the instructions and the user's messages, and add the summary.
            let blocks = transcript.history().map(|(_, block)| block);
            let kept = Vec::from_iter(blocks.filter(|block| matches!(block.part, Part::System | Part::User)).cloned());
            let summary = Block::new(Part::User, compaction["message"].as_str().unwrap_or_default());
            transcript.tip = None;
            transcript.push(kept.into_iter().rev().chain([summary]));
        }
    }

    pub(super) fn roll_back(&mut self, turns: u64, transcript: &mut Transcript) {
        let kept = self.turn_starts.len().saturating_sub(usize::try_from(turns).unwrap_or(usize::MAX));
        if let Some(tip) = self.turn_starts.drain(kept..).next() {
            transcript.tip = tip;
            self.owed_results.clear();
        }
    }

    fn read_item(
        &mut self,
        item: &Value,
        metadata: &Value,
        transcript: &mut Transcript,
        notes: &mut Notes,
    ) -> Vec<Block> {
        // A message from another agent has no role, and a part of it may be encrypted.
        if item["type"] == "agent_message" {
            let parts = item["content"].as_array().into_iter().flatten();
            return vec![Block::new(Part::User, String::from_iter(parts.filter_map(|part| part["text"].as_str())))];
        }
        let Ok(mut blocks) = blocks_of(Dialect::Responses, item, notes) else {
            notes.leave_out("records of an unknown shape", 1);
            return Vec::new();
        };
        if item["type"] == "additional_tools" && transcript.tip.is_none() {
            (self.tools, blocks) = blocks.into_iter().partition(|block| matches!(block.part, Part::Definition { .. }));
            self.update_opening(transcript);
        }
        let kinds = &item["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
        let is_system_prompt = |block: &Block| {
            block.part == Part::System
                && (kinds[0] == "model.base_instructions" || self.instructions.as_ref() == Some(&block.text))
        };
        if blocks.iter().any(is_system_prompt) {
            self.instructions = None;
            self.update_opening(transcript);
        }
        let limit = metadata["fallback_token_limit_override"].as_u64().map(ResultLimit::Tokens).or(self.result_limit);
        blocks.retain_mut(|block| self.prepare(block, limit, transcript, notes));
        blocks
    }

    /// Makes a block what Codex sent, and says whether it was sent at all.
    fn prepare(
        &mut self,
        block: &mut Block,
        limit: Option<ResultLimit>,
        transcript: &Transcript,
        notes: &mut Notes,
    ) -> bool {
        match &mut block.part {
            // A tool that is found later stays in its place as text. Among the other tools it would spoil the cache.
            Part::Definition { .. } => block.part = Part::System,
            Part::Call { id, tool } => self.owed_results.push(Part::Result { id: id.clone(), tool: tool.clone() }),
            Part::Result { id, tool } => {
                let called = transcript.history().find_map(|(_, earlier)| match &earlier.part {
                    Part::Call { id: call, tool } if call == id => Some(tool),
                    _ => None,
                });
                let Some(called) = called else {
                    notes.leave_out("results of no call", 1);
                    return false;
                };
                tool.clone_from(called);
                self.owed_results.retain(|owed| *owed != block.part);
                if let Some(limit) = limit {
                    limit.cut(&mut block.text);
                }
                if self.sends_shell_results_as_text
                    && let Some(text) = shell_result_as_text(&block.text)
                {
                    block.text = text;
                }
            }
            _ => {}
        }
        true
    }

    fn update_opening(&self, transcript: &mut Transcript) {
        let instructions = self.instructions.iter().map(|text| Block::new(Part::System, text));
        transcript.set_opening(self.tools.iter().cloned().chain(instructions).collect());
    }
}

impl ResultLimit {
    /// Cuts the middle out of a result that is too long. The rollout has the whole of it.
    fn cut(self, text: &mut String) {
        let bytes = match self {
            ResultLimit::Bytes(bytes) => bytes,
            ResultLimit::Tokens(tokens) => tokens.saturating_mul(BYTES_PER_TOKEN),
        };
        let Some(kept) = usize::try_from(bytes).ok().filter(|&kept| kept < text.len()) else { return };
        let excess = text.len() - kept;
        let start = (0..=kept / 2).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
        let end = (kept / 2 + excess..text.len()).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len());
        let marker = match self {
            ResultLimit::Bytes(_) => format!("…{} chars truncated…", text[start..end].chars().count()),
            ResultLimit::Tokens(_) => format!("…{} tokens truncated…", (excess as u64).div_ceil(BYTES_PER_TOKEN)),
        };
        text.replace_range(start..end, &marker);
    }
}

/// Older versions log a shell's result as JSON, and send it to most models as plain text.
fn shell_result_as_text(logged: &str) -> Option<String> {
    let result: Value = serde_json::from_str(logged).ok()?;
    let (output, metadata) = (result["output"].as_str()?, &result["metadata"]);
    let (code, seconds) = (metadata["exit_code"].as_i64()?, metadata["duration_seconds"].as_f64()?);
    Some(format!("Exit code: {code}\nWall time: {seconds} seconds\nOutput:\n{output}"))
}

/// Codex also speaks in the user's role, to describe the project or an interruption. That starts no turn.
fn is_said_by_user(block: &Block) -> bool {
    const CONTEXT_OPENINGS: [&str; 7] = [
        "# AGENTS.md instructions",
        "<environment_context>",
        "<skill>",
        "<subagent_notification>",
        "<turn_aborted>",
        "<user_instructions>",
        "<user_shell_command>",
    ];
    block.part == Part::User && !CONTEXT_OPENINGS.iter().any(|opening| block.text.trim_start().starts_with(opening))
}
