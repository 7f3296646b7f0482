use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ToolCall;

/// A request in no particular dialect: what the model reads, and how it is asked.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// In the order in which providers lay out a prompt: tool definitions, then the conversation.
    pub blocks: Vec<Block>,
    pub settings: Settings,
}

/// One piece of what the model reads.
#[derive(Debug, Clone)]
pub struct Block {
    pub part: Part,
    /// The text; for a call its arguments, and for a definition or an attachment its JSON.
    pub text: String,
    pub(crate) place: Place,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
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
    /// An image, a file or a signed thinking block: compared, but not counted as text.
    Attachment,
}

/// Where a block stands in the body that it was read from.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// The message or tool definition that holds it, as an element of a list.
    pub(crate) element: Option<Range<usize>>,
    /// The JSON string that holds its text.
    pub(crate) string: Option<Range<usize>>,
}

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
                Some(last) if last.continues_in(block) => {
                    last.text.push_str(&block.text);
                    last.place.string = None;
                }
                _ => joined.push(block.clone()),
            }
        }
        joined
    }

    /// [`Request::joined_blocks`], with no copy where nothing is to be joined.
    pub fn joined(&self) -> Cow<'_, [Block]> {
        let is_cut_up = self.blocks.windows(2).any(|two| two[0].continues_in(&two[1]));
        if is_cut_up { self.joined_blocks().into() } else { self.blocks.as_slice().into() }
    }

    pub fn tool_results(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| matches!(block.part, Part::Result { .. }))
    }

    pub fn offers_tool(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| matches!(&block.part, Part::Definition { tool } if tool == name))
    }

    /// The newest thing that the user said.
    pub fn question(&self) -> Option<&Block> {
        self.blocks.iter().rev().find(|block| block.part == Part::User)
    }

    /// Names each result after the call that it answers.
    pub(crate) fn name_results(&mut self) {
        let mut tools = std::collections::HashMap::new();
        for block in &mut self.blocks {
            match &mut block.part {
                Part::Call { id, tool } => drop(tools.insert(id.clone(), tool.clone())),
                Part::Result { id, tool } => {
                    if let Some(called) = tools.get(id) {
                        tool.clone_from(called);
                    }
                }
                _ => {}
            }
        }
    }
}

impl Block {
    pub fn new(part: Part, text: impl Into<String>) -> Block {
        Block { part, text: text.into(), place: Place::default() }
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

    /// Whether both came from one message of one body.
    pub fn shares_message_with(&self, other: &Block) -> bool {
        self.place.element.is_some() && self.place.element == other.place.element
    }

    fn continues_in(&self, next: &Block) -> bool {
        let is_text = matches!(self.part, Part::System | Part::User | Part::Assistant | Part::Result { .. });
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
