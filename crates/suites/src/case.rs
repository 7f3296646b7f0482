use std::collections::HashMap;

use anyhow::{Context, Result};
use pressgauge_wire::{Block, Dialect, Edits, Part, Reply, Request};
use serde::{Deserialize, Serialize};

use crate::{Evidence, Key, Stored};

/// One request, with its expected answer if there is one. A suite keeps each body on disk, as a [`Stored`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Case<Body = String> {
    pub id: String,
    /// Cases that share a payload, or a conversation, share a cluster.
    pub cluster: String,
    pub dialect: Dialect,
    /// The body, byte for byte as it is sent.
    pub request: Body,
    /// Whether the turn before it may be replayed first.
    pub replays_lead_in: bool,
    /// Whether the turn before it is a case too.
    pub follows: bool,
    /// What was answered when the request was first made.
    pub reply: Option<Reply>,
    /// `None` where no model is to be asked.
    pub key: Option<Key>,
    pub evidence: Option<Evidence>,
    pub position: Option<Position>,
}

/// Where in its payload the answer stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The payload's nominal length, in tokens.
    pub length: u32,
    /// From 0 at its start to 100 at its end.
    pub depth: u8,
}

/// A request that the stub answers from a script.
#[derive(Debug, Clone, PartialEq)]
pub struct ScriptedTurn {
    pub request: String,
    pub reply: Reply,
}

/// The positions of the cases in each cluster, from each case's cluster. This is the order in which cases run.
pub fn by_cluster<'a>(clusters: impl IntoIterator<Item = &'a str>) -> Vec<Vec<usize>> {
    let (mut ordinals, mut members) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (position, cluster) in clusters.into_iter().enumerate() {
        let ordinal = *ordinals.entry(cluster).or_insert(members.len());
        members.resize_with(ordinals.len(), Vec::new);
        members[ordinal].push(position);
    }
    members
}

impl Case {
    /// A case with no name, no cluster and no key.
    pub fn of(dialect: Dialect, request: String) -> Case {
        let (id, cluster) = (String::new(), String::new());
        Case {
            id,
            cluster,
            dialect,
            request,
            replays_lead_in: true,
            follows: false,
            reply: None,
            key: None,
            evidence: None,
            position: None,
        }
    }

    /// A chat case that is a cluster of its own.
    pub(crate) fn new(id: String, request: String, key: Key) -> Case {
        Case { cluster: id.clone(), id, key: Some(key), ..Case::of(Dialect::Chat, request) }
    }

    /// The earlier turn in which the newest tool result was the last message. Proxies treat the
    /// newest message differently from history, so they must meet it as they would in use.
    pub fn lead_in(&self) -> Option<ScriptedTurn> {
        self.turn_before(|blocks| {
            let newest = blocks.iter().rposition(|block| matches!(block.part, Part::Result { .. }))?;
            Some(newest + blocks[newest..].iter().position(|block| block.part.is_from_model())?)
        })
    }

    /// The turn that got the newest reply in this request.
    pub fn previous_turn(&self) -> Option<ScriptedTurn> {
        self.turn_before(|blocks| {
            let newest = blocks.iter().rposition(|block| block.part.is_from_model())?;
            let asked = blocks[..newest]
                .iter()
                .rposition(|block| !block.part.is_from_model() && block.part != Part::Attachment)?;
            Some(asked + blocks[asked..].iter().position(|block| block.part.is_from_model())?)
        })
    }

    /// The request up to the reply that starts at the block that `find` picks.
    fn turn_before(&self, find: impl Fn(&[Block]) -> Option<usize>) -> Option<ScriptedTurn> {
        let request = self.dialect.read_request(self.request.as_bytes()).ok().filter(|_| self.replays_lead_in)?;
        let later = &request.blocks[find(&request.blocks)?..];
        let mut edits = Edits::default();
        later.iter().for_each(|block| edits.remove(block));
        Some(ScriptedTurn {
            request: String::from_utf8(edits.apply(self.request.as_bytes())?).ok()?,
            reply: Reply::at_start_of(later),
        })
    }

    pub(crate) fn read(&self) -> Result<Request> {
        Ok(self.dialect.read_request(self.request.as_bytes())?)
    }

    pub(crate) fn translate(&mut self, dialect: Option<Dialect>, stream: bool) -> Result<()> {
        if let Some(dialect) = dialect.filter(|&dialect| dialect != self.dialect) {
            self.request =
                dialect.write_request(&self.read()?).with_context(|| format!("cannot send it as {dialect}"))?;
            self.dialect = dialect;
        }
        if stream {
            self.request = self.dialect.streamed(&self.request)?;
        }
        Ok(())
    }
}

impl Case<Stored> {
    /// The case with its body in memory.
    pub fn load(&self) -> Result<Case> {
        Ok(self.clone().with_body(self.request.read()?))
    }
}

impl<Body> Case<Body> {
    pub(crate) fn with_body<Other>(self, request: Other) -> Case<Other> {
        let Case { id, cluster, dialect, replays_lead_in, follows, reply, key, evidence, position, .. } = self;
        Case { id, cluster, dialect, request, replays_lead_in, follows, reply, key, evidence, position }
    }
}
