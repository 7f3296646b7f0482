//! A model of a provider's prompt cache. Its sizes are in the provider's own tokens.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use pressgauge_protocol::CacheLifetime;

use crate::shape::BlockEnd;
use crate::{CacheRule, PromptShape};

/// From each mark, Anthropic looks this many blocks back for a prefix that an earlier request had marked.
const LOOKBACK_BLOCKS: u32 = 20;
/// An automatic cache keeps every prompt for a while, but the latest few hold all that a conversation can reuse.
const PROMPTS_KEPT: usize = 8;
const MINUTE: i64 = 60_000;

#[derive(Default)]
pub(crate) struct PromptCache {
    /// The marked prefixes, by their hashes.
    entries: HashMap<u64, Entry>,
    recent: VecDeque<SizedPrompt>,
}

struct Entry {
    size: f64,
    lifetime: CacheLifetime,
    last_used: Option<i64>,
}

/// A prompt with the size that it has for the provider.
#[derive(Clone)]
pub(crate) struct SizedPrompt {
    pub(crate) shape: Arc<PromptShape>,
    pub(crate) size: f64,
    /// The size of a prefix that the log leaves out. Whatever else it leaves out is taken to be spread evenly.
    pub(crate) unlogged_prefix: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct CacheTerms {
    pub(crate) rule: CacheRule,
    pub(crate) minimum: f64,
    /// Without the time of a call, nothing is taken to have expired.
    pub(crate) time: Option<i64>,
}

/// Each field is the size of a prefix of the prompt.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CacheUse {
    pub(crate) read: f64,
    /// This much is in the cache afterwards.
    pub(crate) cached: f64,
    pub(crate) cached_for_an_hour: f64,
}

impl SizedPrompt {
    /// Gives the size of the prefix that has this many of our own tokens.
    pub(crate) fn size_at(&self, tokens: u32) -> f64 {
        self.unlogged_prefix
            + (self.size - self.unlogged_prefix) * f64::from(tokens) / self.shape.tokens().max(1) as f64
    }

    pub(crate) fn opening_size(&self) -> f64 {
        self.size_at(self.shape.opening.tokens_so_far)
    }

    /// Lists the marked blocks that end a prefix large enough to be cached, each with its place and that size.
    fn marks(&self, minimum: f64) -> impl Iterator<Item = (usize, &BlockEnd, f64)> {
        let marked = self.shape.blocks.iter().enumerate().filter(|(_, block)| block.mark.is_some());
        marked
            .map(|(at, block)| (at, block, self.size_at(block.last_piece.tokens_so_far)))
            .filter(move |(.., size)| *size >= minimum)
    }
}

impl PromptCache {
    /// Says what the provider would do with a prompt, and changes nothing.
    pub(crate) fn look_up(&self, prompt: &SizedPrompt, terms: CacheTerms) -> CacheUse {
        let mut used = CacheUse::default();
        match terms.rule {
            CacheRule::Automatic if prompt.size >= terms.minimum => {
                let shared = self.recent.iter().map(|earlier| (earlier, earlier.shape.shared_tokens(&prompt.shape)));
                let sizes = shared.filter(|(_, tokens)| *tokens > 0).map(|(earlier, tokens)| earlier.size_at(tokens));
                used.read = sizes.filter(|size| *size >= terms.minimum).fold(0.0, f64::max);
                used.cached = prompt.size;
            }
            CacheRule::Marks => {
                for (at, block, size) in prompt.marks(terms.minimum) {
                    used.read =
                        used.read.max(self.hit(prompt, at, terms).map_or(0.0, |prefix| self.entries[&prefix].size));
                    used.cached = size;
                    if block.mark == Some(CacheLifetime::OneHour) {
                        used.cached_for_an_hour = size;
                    }
                }
            }
            CacheRule::Automatic | CacheRule::None => {}
        }
        CacheUse { read: used.read.min(used.cached), ..used }
    }

    /// Keeps a prompt. `now` is the time of its call, which renews each entry that it used.
    pub(crate) fn store(&mut self, prompt: &SizedPrompt, terms: CacheTerms, now: Option<i64>) {
        self.recent.truncate(PROMPTS_KEPT - 1);
        self.recent.push_front(prompt.clone());
        for (at, block, size) in prompt.marks(terms.minimum) {
            if let Some(entry) = self.hit(prompt, at, terms).and_then(|prefix| self.entries.get_mut(&prefix)) {
                entry.last_used = now;
            }
            let lifetime = block.mark.unwrap_or(CacheLifetime::FiveMinutes);
            self.entries.entry(block.last_piece.prefix).or_insert(Entry { size, lifetime, last_used: now }).last_used =
                now;
        }
    }

    /// Finds the longest live entry that the mark on this block can reach.
    fn hit(&self, prompt: &SizedPrompt, marked: usize, terms: CacheTerms) -> Option<u64> {
        let blocks = &prompt.shape.blocks[..=marked];
        let within_reach =
            blocks.iter().rev().take_while(|block| blocks[marked].position - block.position < LOOKBACK_BLOCKS);
        let is_live = |entry: &Entry| {
            let lifetime = if entry.lifetime == CacheLifetime::OneHour { 60 * MINUTE } else { 5 * MINUTE };
            terms.time.zip(entry.last_used).is_none_or(|(now, last_used)| now.saturating_sub(last_used) <= lifetime)
        };
        within_reach.map(|block| block.last_piece.prefix).find(|prefix| self.entries.get(prefix).is_some_and(is_live))
    }
}

/// Empties each model's cache or, if a conversation may follow the one before it there, keeps that one's last prompt.
pub(crate) fn begin_conversation(caches: &mut std::collections::HashMap<String, PromptCache>, follows_in_cache: bool) {
    caches.retain(|_, _| follows_in_cache);
    for PromptCache { entries, recent } in caches.values_mut() {
        recent.truncate(1);
        let blocks = recent.iter().flat_map(|prompt| &prompt.shape.blocks);
        *entries = blocks.filter_map(|block| entries.remove_entry(&block.last_piece.prefix)).collect();
    }
}
