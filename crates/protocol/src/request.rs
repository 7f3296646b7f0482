//! A request in no particular dialect: the blocks that the model reads, and its settings.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A request in no particular dialect: what the model reads, and how it is asked.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The blocks, in the order in which providers lay out a prompt: tool definitions, then the conversation.
    pub blocks: Vec<Block>,
    pub settings: Settings,
}

/// One piece of what the model reads.
#[derive(Debug, Clone)]
pub struct Block {
    pub part: Part,
    /// The text. For a call it is the arguments, and for a definition or an attachment it is the JSON.
    pub text: String,
    /// A provider that caches only when it is asked to will keep the prompt up to the end of a block with a mark.
    pub cache_mark: Option<CacheLifetime>,
    pub(crate) place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CacheLifetime {
    FiveMinutes,
    OneHour,
}

/// The role that a block has in the prompt.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Part {
    System,
    User,
    Assistant,
    Call {
        id: String,
        tool: String,
    },
    Result {
        id: String,
        tool: String,
    },
    Definition {
        tool: String,
    },
    /// An image, a file or a signed thinking block. It is compared, but is not counted as text.
    Attachment,
}

/// One call by the model to a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments, as the text of a JSON object.
    pub arguments: String,
}

/// The place of a block in the body that it was read from.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// The bytes of the message or tool definition that holds the block.
    pub(crate) element: Option<Range<usize>>,
    /// The bytes of the JSON string that holds the block's text, if one holds it exactly.
    pub(crate) string: Option<Range<usize>>,
    /// The bytes of a call's arguments, where the body holds them as an object and not as a string.
    pub(crate) arguments: Option<Range<usize>>,
}

/// The parameters of a request that the dialects have in common.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub model: String,
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub stop: Vec<String>,
    pub seed: Option<i64>,
    pub stream: bool,
    /// Whether a stream is to end with the token counts, where the dialect makes that optional.
    pub stream_usage: bool,
}

impl Request {
    /// The blocks, with the neighbouring text parts of each message joined: a model reads them as
    /// one text however the client cut them up.
    pub fn joined_blocks(&self) -> Vec<Block> {
        let mut joined: Vec<Block> = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            match joined.last_mut() {
                Some(last) if last.is_continued_by(block) => {
                    last.text.push_str(&block.text);
                    last.place.string = None;
                    last.cache_mark = block.cache_mark.or(last.cache_mark);
                }
                _ => joined.push(block.clone()),
            }
        }
        joined
    }

    /// The same as [`Request::joined_blocks`], but with no copy where nothing is to be joined.
    pub fn joined(&self) -> Cow<'_, [Block]> {
        let is_cut_up = self.blocks.windows(2).any(|pair| pair[0].is_continued_by(&pair[1]));
        if is_cut_up { self.joined_blocks().into() } else { self.blocks.as_slice().into() }
    }

    pub fn tool_results(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| matches!(block.part, Part::Result { .. }))
    }

    pub fn offers_tool(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| matches!(&block.part, Part::Definition { tool } if tool == name))
    }

    /// Text that was moved into an image or a file still costs tokens, though we cannot count them.
    pub fn has_more_attachments_than(&self, other: &Request) -> bool {
        let count = |request: &Request| request.blocks.iter().filter(|block| block.part == Part::Attachment).count();
        count(self) > count(other)
    }

    /// The newest thing that the user said.
    pub fn question(&self) -> Option<&Block> {
        self.blocks.iter().rev().find(|block| block.part == Part::User)
    }

    /// Names each result after the call that it answers.
    pub(crate) fn name_results_after_calls(&mut self) {
        let mut tools = HashMap::new();
        for block in &mut self.blocks {
            match &mut block.part {
                Part::Call { id, tool } => {
                    tools.insert(id.as_str(), tool.as_str());
                }
                Part::Result { id, tool } => {
                    if let Some(called) = tools.get(id.as_str()) {
                        (*called).clone_into(tool);
                    }
                }
                _ => {}
            }
        }
    }
}

impl Block {
    pub fn new(part: Part, text: impl Into<String>) -> Block {
        Block { part, text: text.into(), cache_mark: None, place: Place::default() }
    }

    pub fn call(call: &ToolCall) -> Block {
        Block::new(Part::Call { id: call.id.clone(), tool: call.name.clone() }, &call.arguments)
    }

    pub fn result(call: &ToolCall, text: impl Into<String>) -> Block {
        Block::new(Part::Result { id: call.id.clone(), tool: call.name.clone() }, text)
    }

    pub fn definition(name: &str, description: &str, parameters: &Value) -> Block {
        let definition = json!({"name": name, "description": description, "parameters": parameters});
        Block::new(Part::Definition { tool: name.to_owned() }, definition.to_string())
    }

    /// Whether [`Edits::replace`](crate::Edits::replace), or for a call [`Edits::replace_arguments`](crate::Edits::replace_arguments), can change this block.
    pub fn can_be_replaced(&self) -> bool {
        self.place.string.is_some() || self.place.arguments.is_some()
    }

    /// Whether both blocks came from one message of one body.
    pub fn shares_message_with(&self, other: &Block) -> bool {
        self.place.element.is_some() && self.place.element == other.place.element
    }

    fn is_continued_by(&self, next: &Block) -> bool {
        let is_text = self.part.is_message_text() || matches!(self.part, Part::Result { .. });
        let read_from_body = self.place.string.is_some() || self.place.element.is_some();
        is_text && read_from_body && self.part == next.part && self.place.element == next.place.element
    }
}

/// Blocks are equal when the model reads the same, wherever they stood.
impl PartialEq for Block {
    fn eq(&self, other: &Block) -> bool {
        self.part == other.part && self.text == other.text
    }
}

impl Part {
    /// The name under which reports group this part.
    pub fn role(&self) -> &'static str {
        match self {
            Part::System => "system",
            Part::User => "user",
            Part::Assistant => "assistant",
            Part::Call { .. } => "tool call",
            Part::Result { .. } => "tool result",
            Part::Definition { .. } => "tool definition",
            Part::Attachment => "attachment",
        }
    }

    pub(crate) fn is_message_text(&self) -> bool {
        matches!(self, Part::System | Part::User | Part::Assistant)
    }

    pub fn is_from_model(&self) -> bool {
        matches!(self, Part::Assistant | Part::Call { .. })
    }

    pub fn tool(&self) -> Option<&str> {
        match self {
            Part::Call { tool, .. } | Part::Result { tool, .. } | Part::Definition { tool } => Some(tool),
            _ => None,
        }
    }
}
