use serde::{Deserialize, Serialize};

use crate::{Block, Digest, Part};

/// What a model answers, in no particular dialect.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// A JSON object, as text.
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    #[default]
    Complete,
    /// The output limit ended the reply.
    Capped,
}

/// The token counts that a reply reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Reply {
        Reply { text: text.into(), ..Reply::default() }
    }

    /// Of its text and its calls, without their ids.
    pub fn digest(&self) -> Digest {
        Digest::of(
            self.calls
                .iter()
                .fold(self.text.clone(), |text, call| format!("{text}\0{}\0{}", call.name, call.arguments)),
        )
    }

    /// The reply that a request repeats at the start of `blocks`.
    pub fn at_start_of(blocks: &[Block]) -> Reply {
        let mut reply = Reply::default();
        for block in blocks {
            match &block.part {
                Part::Assistant => reply.text.push_str(&block.text),
                Part::Call { id, tool } => {
                    reply.calls.push(ToolCall { id: id.clone(), name: tool.clone(), arguments: block.text.clone() })
                }
                Part::Attachment => {}
                _ => break,
            }
        }
        reply
    }

    /// The reply as a later request would repeat it.
    pub fn blocks(&self) -> Vec<Block> {
        let text = (!self.text.is_empty()).then(|| Block::new(Part::Assistant, &self.text));
        text.into_iter().chain(self.calls.iter().map(Block::call)).collect()
    }
}
