//! Builds a conversation from a log that has each message once, and not each request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Block, CacheLifetime, Dialect, Part, Reply};
use serde_json::{Map, Value, json};

use crate::conversation::RebuiltPrompt;
use crate::{Call, Conversation, Notes, Prompt};

/// One conversation as it grows.
pub(crate) struct Transcript {
    pub(crate) conversation: Conversation,
    /// The dialect in which the agent speaks to its model at present.
    pub(crate) dialect: Dialect,
    /// The newest block of the history. To rewind the conversation, set it to what it was then.
    pub(crate) tip: Option<usize>,
    opening: Arc<[Block]>,
}

impl Transcript {
    pub(crate) fn new(name: impl Into<String>, dialect: Dialect) -> Transcript {
        let conversation = Conversation { name: Some(name.into()), ..Conversation::default() };
        Transcript { conversation, dialect, tip: None, opening: Arc::default() }
    }

    /// Sets the tools' definitions and the system prompt of the calls to come, in that order.
    pub(crate) fn set_opening(&mut self, blocks: Vec<Block>) {
        self.opening = blocks.into();
    }

    /// Adds to the history what no call in this log has written: a user's message, a tool's result or a summary.
    pub(crate) fn push(&mut self, blocks: impl IntoIterator<Item = Block>) {
        // No dialect sends an empty message, but a result with no text still answers its call.
        for block in blocks.into_iter().filter(|block| !block.text.is_empty() || block.part.tool().is_some()) {
            self.conversation.history.push((self.tip, block));
            self.tip = Some(self.conversation.history.len() - 1);
        }
    }

    /// Adds a call whose prompt is the history as it stands.
    pub(crate) fn begin_call(&mut self, id: Option<String>, recorded: RecordedCall) {
        let has_message = self.history().any(|(_, block)| block.part != Part::System);
        let stand_in = if self.dialect == Dialect::Anthropic { "claude-sonnet-4-5" } else { "gpt-4o-mini" };
        let (dialect, model) = (self.dialect, recorded.model.clone().unwrap_or_else(|| stand_in.to_owned()));
        let prompt = self.tip.filter(|_| has_message).map_or(Prompt::Missing, |last_block| {
            Prompt::Rebuilt(RebuiltPrompt {
                dialect,
                model,
                opening: self.opening.clone(),
                last_block,
                cache_mark: None,
            })
        });
        self.conversation.calls.push(Call { id, recorded, prompt, reply: None });
    }

    /// Adds what the model said to the reply of the newest call, and to the history.
    pub(crate) fn push_reply(&mut self, blocks: Vec<Block>) {
        if let Some(call) = self.conversation.calls.last_mut() {
            let (reply, more) = (call.reply.get_or_insert_default(), Reply::at_start_of(&blocks));
            reply.text += &more.text;
            reply.calls.extend(more.calls);
        }
        self.push(blocks);
    }

    /// Lists the history from the newest block back to the first, each block with the tip before it.
    pub(crate) fn history(&self) -> impl Iterator<Item = &(Option<usize>, Block)> {
        let history = &self.conversation.history;
        std::iter::successors(self.tip.map(|tip| &history[tip]), |(before, _)| before.map(|at| &history[at]))
    }

    pub(crate) fn finish(self, notes: &mut Notes) -> Conversation {
        let mut conversation = self.conversation;
        conversation.stand_in_tools = stand_in_tools(&conversation.history);
        let has_system = conversation.history.first().is_some_and(|(_, block)| block.part == Part::System);
        // A client marks every request in the same way, though some of them find nothing new to write.
        let usages = || conversation.calls.iter().filter_map(|call| call.recorded.usage);
        let for_an_hour = usages().any(|usage| usage.cache_write_for_an_hour > 0).then_some(CacheLifetime::OneHour);
        let mark = for_an_hour.or(usages().any(|usage| usage.cached() > 0).then_some(CacheLifetime::FiveMinutes));
        for call in &mut conversation.calls {
            let Prompt::Rebuilt(prompt) = &mut call.prompt else { continue };
            let takes_marks = prompt.dialect == Dialect::Anthropic || prompt.model.to_lowercase().contains("claude");
            prompt.cache_mark = mark.filter(|_| takes_marks && prompt.dialect != Dialect::Responses);
            let lacks_system = !has_system && prompt.opening.iter().all(|block| block.part != Part::System);
            let lacks_tools = !conversation.stand_in_tools.is_empty()
                && prompt.opening.iter().all(|block| block.part.tool().is_none());
            conversation.lacks_opening |= lacks_system || lacks_tools;
        }
        if conversation.lacks_opening {
            notes.note(
                "A transcript lacks the tools' definitions or the system prompt, so short stand-ins take their place.",
            );
        }
        conversation
    }
}

/// Reads one message, or one item, as a request of this dialect would hold it. What is no text is left out, and counted.
pub(crate) fn blocks_of(dialect: Dialect, message: &Value, notes: &mut Notes) -> Result<Vec<Block>> {
    let field = if dialect == Dialect::Responses { "input" } else { "messages" };
    let request = dialect.read_request(format!("{{\"{field}\":[{message}]}}").as_bytes());
    let request = request.map_err(|error| anyhow!("this is not a {dialect} message: {error}; mend it or remove it"))?;
    let (attachments, texts): (Vec<Block>, Vec<Block>) =
        request.joined_blocks().into_iter().partition(|block| block.part == Part::Attachment);
    notes.leave_out("images, reasoning and built-in tools' items", attachments.len());
    Ok(texts.into_iter().map(|block| Block::new(block.part, block.text)).collect())
}

/// Defines each tool that was called, with the names of the arguments that it was given.
fn stand_in_tools(history: &[(Option<usize>, Block)]) -> Vec<Block> {
    let mut tools: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (_, block) in history {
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
