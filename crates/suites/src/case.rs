use anyhow::{Context, Result};
use pressgauge_wire::{Dialect, Edits, Part, Reply, ToolCall};

use crate::{Evidence, Key};

/// One request, with its expected answer if there is one.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    pub id: String,
    /// Cases that share a payload share a cluster.
    pub cluster: String,
    pub dialect: Dialect,
    /// The body, byte for byte as it is sent.
    pub request: String,
    /// Whether the turn that ends with the newest tool result is replayed first.
    pub replays_lead_in: bool,
    pub key: Option<Key>,
    pub evidence: Option<Evidence>,
}

/// A request that the stub answers from a script.
#[derive(Debug, Clone, PartialEq)]
pub struct ScriptedTurn {
    pub request: String,
    pub reply: Reply,
}

impl Case {
    /// A chat case that is a cluster of its own.
    pub(crate) fn new(id: String, request: String, key: Key) -> Case {
        Case {
            cluster: id.clone(),
            id,
            dialect: Dialect::Chat,
            request,
            replays_lead_in: true,
            key: Some(key),
            evidence: None,
        }
    }

    /// The earlier turn in which the newest tool result was the last message. Proxies treat the
    /// newest message differently from history, so they must meet it as they would in use.
    pub fn lead_in(&self) -> Option<ScriptedTurn> {
        let request = self.dialect.read_request(self.request.as_bytes()).ok().filter(|_| self.replays_lead_in)?;
        let newest = request.blocks.iter().rposition(|block| matches!(block.part, Part::Result { .. }))?;
        let from_newest = &request.blocks[newest..];
        let later = &from_newest
            [from_newest.iter().position(|block| matches!(block.part, Part::Assistant | Part::Call { .. }))?..];
        let mut reply = Reply::default();
        for block in later {
            match &block.part {
                Part::Assistant => reply.text.push_str(&block.text),
                Part::Call { id, tool } => {
                    reply.calls.push(ToolCall { id: id.clone(), name: tool.clone(), arguments: block.text.clone() });
                }
                _ => break,
            }
        }
        let mut edits = Edits::default();
        later.iter().for_each(|block| edits.remove(block));
        Some(ScriptedTurn { request: String::from_utf8(edits.apply(self.request.as_bytes())?).ok()?, reply })
    }

    pub(crate) fn translate(&mut self, dialect: Option<Dialect>, stream: bool) -> Result<()> {
        if let Some(dialect) = dialect.filter(|&dialect| dialect != self.dialect) {
            let request = self.dialect.read_request(self.request.as_bytes())?;
            self.request = dialect.write_request(&request).with_context(|| format!("cannot send it as {dialect}"))?;
            self.dialect = dialect;
        }
        if stream {
            self.request = self.dialect.streamed(&self.request)?;
        }
        Ok(())
    }
}
