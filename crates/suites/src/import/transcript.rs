//! An agent's transcript, replayed as the requests that it must have made.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use pressgauge_input::TextFile;
use pressgauge_wire::{Block, Dialect, Part, Reply, Request, Settings};
use serde_json::{Map, Value, json};

use super::records::{self, Layout, parse};
use crate::Case;
use crate::collector::Collector;
use crate::framing::MODEL;

/// Enough for a thought and a call. The transcript does not say what the limit was.
const MAX_TOKENS: u64 = 256;

/// One conversation as it grew. Its requests are written at the end, when all its tools are known.
pub(super) struct Transcript {
    dialect: Dialect,
    pub(super) model: String,
    /// Each with the index of the block before it, so that a rewound conversation is a tree.
    blocks: Vec<(Option<usize>, Block)>,
    /// The newest block of the conversation as it stands.
    pub(super) tip: Option<usize>,
    /// For each request, its last block and what the model said.
    turns: Vec<(usize, Vec<Block>)>,
}

impl Transcript {
    pub(super) fn new(dialect: Dialect, model: &str) -> Transcript {
        Transcript { dialect, model: model.to_owned(), blocks: Vec::new(), tip: None, turns: Vec::new() }
    }

    /// The blocks of one message or item in the transcript's dialect.
    pub(super) fn read(&self, message: &Value, collector: &mut Collector) -> Result<Vec<Block>> {
        let field = if self.dialect == Dialect::Responses { "input" } else { "messages" };
        let request = self.dialect.read_request(json!({field: [message]}).to_string().as_bytes());
        let blocks = request
            .map_err(|error| anyhow!("this is not a {} message: {error}; mend it or remove it", self.dialect))?
            .joined_blocks();
        collector.leave_out(
            "images, reasoning and built-in tools' items",
            blocks.iter().filter(|block| block.part == Part::Attachment).count(),
        );
        Ok(blocks
            .into_iter()
            .filter(|block| block.part != Part::Attachment)
            .map(|block| Block::new(block.part, block.text))
            .collect())
    }

    /// Adds what happened next. What the model says after anything else is the reply to a request.
    pub(super) fn push(&mut self, blocks: Vec<Block>) {
        for block in blocks {
            if let Some(tip) = self.tip.filter(|_| block.part.is_from_model()) {
                if !self.blocks[tip].1.part.is_from_model() {
                    self.turns.push((tip, Vec::new()));
                }
                self.turns.last_mut().into_iter().for_each(|(_, reply)| reply.push(block.clone()));
            }
            self.push_history(vec![block]);
        }
    }

    /// Adds what was put into the conversation without a request.
    pub(super) fn push_history(&mut self, blocks: Vec<Block>) {
        for block in blocks {
            self.blocks.push((self.tip, block));
            self.tip = Some(self.blocks.len() - 1);
        }
    }

    /// Goes back to before the newest thing that the user said.
    pub(super) fn undo_user_turn(&mut self) {
        let said = self.chain(self.tip).find(|&at| self.blocks[at].1.part == Part::User);
        self.tip = said.map_or(self.tip, |at| self.blocks[at].0);
    }

    /// `name` is the cluster, and starts each id.
    pub(super) fn into_cases(self, name: &str, collector: &mut Collector) -> Result<()> {
        let tools = self.stand_in_tools();
        if !tools.is_empty() {
            collector.note("A transcript lacks the tools' definitions, and may lack the system prompt. Short stand-ins define the tools, so the share saved in use is likely smaller.");
        }
        let settings = Settings { model: self.model.clone(), max_tokens: Some(MAX_TOKENS), ..Settings::default() };
        for (number, (last, reply)) in (1..).zip(&self.turns) {
            let mut blocks: Vec<Block> = self.chain(Some(*last)).map(|at| self.blocks[at].1.clone()).collect();
            if blocks.iter().all(|block| block.part == Part::System) {
                collector.leave_out("replies to nothing", 1);
                continue;
            }
            blocks.extend(tools.iter().rev().cloned());
            blocks.reverse();
            let request = Request { blocks, settings: settings.clone() };
            let body = self.dialect.write_request(&request)?;
            // A dialect may drop empty texts, and with them every message.
            if self.dialect.read_request(body.as_bytes()).is_err() {
                collector.leave_out("replies to nothing", 1);
                continue;
            }
            let (id, cluster, reply) = (format!("{name}-{number}"), name.to_owned(), Some(Reply::at_start_of(reply)));
            collector.add_traffic(Case { id, cluster, reply, ..Case::of(self.dialect, body) }, &request)?;
        }
        Ok(())
    }

    /// From a block back to the first.
    fn chain(&self, last: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(last, |&at| self.blocks[at].0)
    }

    /// Each tool that was called, with the names of the arguments that it was given.
    fn stand_in_tools(&self) -> Vec<Block> {
        let mut tools: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for (_, block) in &self.blocks {
            if let Part::Call { tool, .. } = &block.part {
                let arguments: Map<String, Value> = serde_json::from_str(&block.text).unwrap_or_default();
                tools.entry(tool).or_default().extend(arguments.into_iter().map(|(name, _)| name));
            }
        }
        let define = |(name, arguments): (&str, BTreeSet<String>)| {
            let properties: Map<String, Value> = arguments.into_iter().map(|argument| (argument, json!({}))).collect();
            Block::definition(name, "", &json!({"type": "object", "properties": properties}))
        };
        tools.into_iter().map(define).collect()
    }
}

/// The messages of a SWE-agent trajectory.
pub(super) fn trajectory(file: &TextFile, layout: Layout, collector: &mut Collector) -> Result<()> {
    let mut transcript = Transcript::new(Dialect::Chat, MODEL);
    records::for_each(file, layout, collector, &mut |text, collector| {
        let mut message: Map<String, Value> = parse(text, "a message")?;
        if message.get("role").is_some_and(|role| role == "exit") {
            collector.leave_out("records of bookkeeping", 1);
            return Ok(());
        }
        if let Some(id) = message.get("tool_call_ids").map(|ids| ids[0].clone()) {
            message.entry("tool_call_id").or_insert(id);
        }
        let is_demonstration = message.get("is_demo").is_some_and(|flag| flag == true);
        let blocks = transcript.read(&message.into(), collector)?;
        if is_demonstration {
            transcript.push_history(blocks)
        } else {
            transcript.push(blocks)
        }
        Ok(())
    })?;
    transcript.into_cases("turn", collector)
}
