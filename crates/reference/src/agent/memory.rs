//! Keeps the latest conversations as far as they have been read, so that a turn costs only the work of its new blocks.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;
use foldhash::quality::RandomState;

use super::conversation::{Conversation, Sent};
use super::terms::{Fetching, Terms};
use crate::context::ClientContext;

const MAX_CONVERSATIONS: usize = 256;
/// The conversations may together stand for this much text. Each takes about as much memory as its text.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct RecentConversations {
    /// The most recently used comes last.
    conversations: Mutex<VecDeque<(Key, Conversation)>>,
    /// Its seed is secret, so that no client can write a conversation that is taken for another's.
    hasher: RandomState,
}

/// Names a conversation by all that its form depends on.
pub(super) struct Key {
    hash: u64,
    bytes: usize,
}

impl RecentConversations {
    /// Takes out the longest conversation with which these blocks start, and gives the key for all of them.
    pub(super) fn take(
        &self,
        context: &ClientContext,
        terms: &Terms,
        blocks: &[Sent<'_>],
    ) -> (Option<Conversation>, Key) {
        let fetching = if terms.fetching == Fetching::NotNow { Fetching::Possible } else { terms.fetching };
        let lasting_terms = (terms.ideas, fetching, terms.has_tool_from_start, terms.has_tool_for_line_numbers);
        let mut key = Key { hash: self.hasher.hash_one((context.owner(), lasting_terms)), bytes: 0 };
        let mut prefixes = HashSet::default();
        for Sent { block, .. } in blocks {
            let hash = self.hasher.hash_one((key.hash, &block.part, block.can_be_replaced(), &block.text));
            key = Key { hash, bytes: key.bytes + block.text.len() };
            prefixes.insert(hash);
        }
        let mut conversations = self.conversations.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = conversations.iter().enumerate().filter(|(_, (key, _))| prefixes.contains(&key.hash));
        let place = earlier.max_by_key(|(_, (_, conversation))| conversation.entries.len()).map(|(place, _)| place);
        (place.and_then(|place| conversations.remove(place)).map(|(_, conversation)| conversation), key)
    }

    pub(super) fn put(&self, key: Key, conversation: Conversation) {
        let mut conversations = self.conversations.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes: usize = conversations.iter().map(|(key, _)| key.bytes).sum();
        while (conversations.len() >= MAX_CONVERSATIONS || bytes + key.bytes > MAX_BYTES)
            && let Some((oldest, _)) = conversations.pop_front()
        {
            bytes -= oldest.bytes;
        }
        if key.bytes <= MAX_BYTES {
            conversations.push_back((key, conversation));
        }
    }
}
