//! The one way in which pressgauge counts tokens.

use std::str::FromStr;
use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::pieces::Counter;
use crate::{Block, Digest, Part, Reply, Request};

/// The vocabulary in which tokens are counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tokenizer {
    #[default]
    O200kBase,
    Cl100kBase,
}

/// Counts are remembered, because every arm repeats the same payloads and shots, and hashing them is far cheaper than counting.
static COUNTS: LazyLock<Mutex<HashMap<(Tokenizer, Digest), u64>>> = LazyLock::new(Mutex::default);
const MAX_REMEMBERED: usize = 50_000;

impl Tokenizer {
    pub fn count(self, text: &str) -> u64 {
        let counts = || COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (self, Digest::of(text));
        if let Some(&count) = counts().get(&key) {
            return count;
        }
        let count = self.counter().count(text);
        let mut counts = counts();
        if counts.len() >= MAX_REMEMBERED {
            counts.clear();
        }
        counts.insert(key, count);
        count
    }

    pub fn count_block(self, block: &Block) -> u64 {
        match &block.part {
            Part::Attachment => 0,
            Part::Call { tool, .. } => self.count(tool) + self.count(&block.text),
            _ => self.count(&block.text),
        }
    }

    /// Counts everything that the model reads. The few tokens with which a provider frames each message
    /// differ between providers and are left out.
    pub fn count_request(self, request: &Request) -> u64 {
        request.joined().iter().map(|block| self.count_block(block)).sum()
    }

    pub fn count_reply(self, reply: &Reply) -> u64 {
        reply.blocks().iter().map(|block| self.count_block(block)).sum()
    }

    /// Counts the tokens at the start of `later` that a provider's prompt cache would hold from `earlier`.
    pub fn count_shared_prefix(self, earlier: &Request, later: &Request) -> u64 {
        let mut shared = 0;
        for (old, new) in earlier.joined().iter().zip(&*later.joined()) {
            if old == new {
                shared += self.count_block(new);
                continue;
            }
            if old.part == new.part && new.part != Part::Attachment {
                let same = old.text.bytes().zip(new.text.bytes()).take_while(|(a, b)| a == b).count();
                shared += self.count(&new.text[..new.text.floor_char_boundary(same)]).min(self.count_block(new));
            }
            break;
        }
        shared
    }

    fn counter(self) -> &'static Counter {
        static O200K: Counter = Counter::new(tiktoken_rs::o200k_base_singleton);
        static CL100K: Counter = Counter::new(tiktoken_rs::cl100k_base_singleton);
        match self {
            Tokenizer::O200kBase => &O200K,
            Tokenizer::Cl100kBase => &CL100K,
        }
    }
}

impl FromStr for Tokenizer {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Tokenizer, Self::Err> {
        serde_json::from_value(name.into())
    }
}
