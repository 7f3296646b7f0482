//! A conversation as a log has it. Its requests are written one at a time, since together they are far larger than it is.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Block, CacheLifetime, Dialect, Digest, Part, Reply, Request, Settings};
use pressgauge_record::BodyStore;

/// The name of a file's only conversation, or of the one that is no subagent's. The ids of its cases start with this.
pub const MAIN_CONVERSATION: &str = "turn";
/// This is enough for a thought and a call. A transcript does not say what the limit was.
const MAX_TOKENS: u64 = 256;

#[derive(Default)]
pub struct Conversation {
    /// The name is unique in its file. A call that stands alone has none, and its text must show what it belongs to.
    pub name: Option<String>,
    /// The folder in which the agent worked, or whatever else the log calls its project.
    pub project: Option<String>,
    pub calls: Vec<Call>,
    /// Whether stand-ins take the place of the tools' definitions or of the system prompt, which the log lacks.
    pub lacks_opening: bool,
    /// Each block comes with the index of the block before it, so that a rewound conversation is a tree.
    pub(crate) history: Vec<(Option<usize>, Block)>,
    pub(crate) stand_in_tools: Vec<Block>,
}

#[derive(Default)]
pub struct Call {
    /// An id that no other call has, in any file. By this a call counts once where a resumed or forked log repeats it.
    pub id: Option<String>,
    pub recorded: RecordedCall,
    pub prompt: Prompt,
    pub reply: Option<Reply>,
}

#[derive(Default)]
pub enum Prompt {
    /// The log has only the call's usage, or only that was asked for.
    #[default]
    Missing,
    /// The log has the request's whole body.
    Whole(Dialect, String),
    /// The body waits on the disk.
    Stored(Dialect, Digest, Arc<Mutex<BodyStore>>),
    /// The request is rebuilt from the history of the conversation.
    Rebuilt(RebuiltPrompt),
}

pub struct RebuiltPrompt {
    pub(crate) dialect: Dialect,
    /// The model that the request names, which is a stand-in where the log names none.
    pub(crate) model: String,
    /// The tools' definitions and the system prompt, as far as the log has them.
    pub(crate) opening: Arc<[Block]>,
    pub(crate) last_block: usize,
    pub(crate) cache_mark: Option<CacheLifetime>,
}

impl Conversation {
    /// Makes a conversation of one call, for a log that does not say which calls belong together.
    pub(crate) fn of_lone_call(call: Call) -> Conversation {
        Conversation { calls: vec![call], ..Conversation::default() }
    }

    /// Gives the body of a call's request, unless the log lacks it.
    pub fn request(&self, call: &Call) -> Result<Option<(Dialect, String)>> {
        Ok(match &call.prompt {
            Prompt::Missing => None,
            Prompt::Whole(dialect, body) => Some((*dialect, body.clone())),
            Prompt::Stored(dialect, digest, store) => {
                let body = store.lock().unwrap_or_else(PoisonError::into_inner).read(*digest)?;
                Some((*dialect, String::from_utf8(body)?))
            }
            Prompt::Rebuilt(prompt) => Some((prompt.dialect, prompt.dialect.write_request(&self.rebuild(prompt))?)),
        })
    }

    fn rebuild(&self, prompt: &RebuiltPrompt) -> Request {
        let has_tools = prompt.opening.iter().any(|block| matches!(block.part, Part::Definition { .. }));
        let stand_in_tools = self.stand_in_tools.iter().filter(|_| !has_tools);
        let backwards = Vec::from_iter(std::iter::successors(Some(prompt.last_block), |&at| self.history[at].0));
        let history = backwards.into_iter().rev().map(|at| &self.history[at].1);
        let mut blocks: Vec<Block> = stand_in_tools.chain(&*prompt.opening).chain(history).cloned().collect();
        if prompt.cache_mark.is_some() {
            // Agents mark the end of the system prompt and the newest message.
            let opening =
                blocks.iter().take_while(|block| matches!(block.part, Part::Definition { .. } | Part::System)).count();
            let has_system = blocks[..opening].last().is_some_and(|block| block.part == Part::System);
            blocks.splice(opening..opening, (!has_system).then(|| Block::new(Part::System, "You are an agent.")));
            for marked in [opening - usize::from(has_system), blocks.len() - 1] {
                blocks[marked].cache_mark = prompt.cache_mark;
            }
        }
        Request {
            blocks,
            settings: Settings { model: prompt.model.clone(), max_tokens: Some(MAX_TOKENS), ..Settings::default() },
        }
    }
}
