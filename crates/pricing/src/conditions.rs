//! What a log's usage shows of the provider's cache at one call, and that no model of the cache could know.
//!
//! The conditions hold for the call with a proxy as for the call without one.

use crate::cache::{CacheTerms, CacheUse, PromptCache, SizedPrompt};
use crate::{ByKind, CacheRule, Tariff};

#[derive(Clone, Copy)]
pub(crate) struct Conditions {
    terms: CacheTerms,
    time: Option<i64>,
    charges_writes: bool,
    /// The cache had lost the conversation, as it does when a client restarts with a new date in its system prompt.
    pub(crate) was_cold: bool,
    /// This much of the prompt was in the cache from calls that are not in the log.
    warm: f64,
    /// Behind a proxy, no more than this can have been.
    most_warm: f64,
    /// An automatic cache serves only this share of what it could.
    hit_share: f64,
}

/// What a conversation shows of the way in which it was cached.
#[derive(Clone, Copy, Default)]
pub(crate) struct CacheSigns {
    pub(crate) has_marks: bool,
    /// Whether any call's usage has a read from the cache or a write to it.
    pub(crate) was_used: bool,
}

impl Conditions {
    /// Gives the conditions of a call of which the log has no usage.
    pub(crate) fn usual(tariff: &Tariff, signs: CacheSigns, time: Option<i64>) -> Conditions {
        let stated_rule = tariff.cache.unwrap_or(if signs.has_marks { CacheRule::Marks } else { CacheRule::Automatic });
        // A cache that was used and never asked for was asked for by marks that the log lacks, such as those of a gateway.
        let is_unexplained = signs.was_used && !(stated_rule == CacheRule::Marks && signs.has_marks);
        let rule = if is_unexplained { CacheRule::Automatic } else { stated_rule };
        let terms = CacheTerms { rule, minimum: tariff.cache_minimum_tokens as f64, time };
        let charges_writes = stated_rule == CacheRule::Marks || tariff.cache_write.is_some();
        Conditions { terms, time, charges_writes, was_cold: false, warm: 0.0, most_warm: f64::INFINITY, hit_share: 1.0 }
    }

    /// Takes from the recorded tokens of a call whatever the cache, as it stands, does not explain.
    pub(crate) fn learn(
        mut self,
        cache: &PromptCache,
        prompt: &SizedPrompt,
        recorded: ByKind,
        is_first: bool,
    ) -> Conditions {
        let (read, mut expected) = (recorded.cache_read, cache.look_up(prompt, self.terms));
        let unexpired = cache.look_up(prompt, CacheTerms { time: None, ..self.terms });
        if read > (expected.read + unexpired.read) / 2.0 {
            (self.terms.time, expected) = (None, unexpired);
        }
        self.was_cold = self.terms.rule == CacheRule::Marks && read < expected.read / 2.0;
        if read + recorded.written() == 0.0 && expected.cached > 0.0 && self.charges_writes {
            // The provider, or a gateway before it, cached nothing though it was asked to.
            self.terms.rule = CacheRule::None;
        }
        if self.was_cold || expected.read < read / 2.0 {
            // In mid-conversation only the opening can be shared with other conversations.
            self.warm = if is_first { read } else { read.min(prompt.opening_size()) };
        } else if expected.read > 0.0 {
            self.hit_share = (read / expected.read).min(1.0);
        }
        self
    }

    /// Gives these conditions with a cache that serves as much as it did in others.
    pub(crate) fn as_reliable_as(self, others: Conditions) -> Conditions {
        Conditions { hit_share: others.hit_share, terms: CacheTerms { rule: others.terms.rule, ..self.terms }, ..self }
    }

    /// Gives the conditions of a further call within the same step.
    pub(crate) fn afterwards(self) -> Conditions {
        Conditions { was_cold: false, warm: 0.0, ..self }
    }

    /// Gives the conditions of a prompt that a proxy has made unlike any other. Other conversations can have put into the
    /// cache only the start that it still shares with `sent`, the prompt as it was without a proxy.
    pub(crate) fn for_unique_prompt(self, prompt: &SizedPrompt, sent: &SizedPrompt) -> Conditions {
        let mut cache = PromptCache::default();
        cache.store(prompt, self.terms, self.time);
        Conditions { most_warm: cache.look_up(sent, self.terms).read, ..self }
    }

    pub(crate) fn predict(&self, cache: &PromptCache, prompt: &SizedPrompt) -> ByKind {
        self.split(prompt, cache.look_up(prompt, self.terms))
    }

    /// Puts a prompt through the cache, and gives its tokens. `sent` is the prompt as it was without a proxy.
    pub(crate) fn serve(&self, cache: &mut PromptCache, prompt: &SizedPrompt, sent: &SizedPrompt) -> ByKind {
        if self.was_cold {
            *cache = PromptCache::default();
        }
        let used = cache.look_up(prompt, self.terms);
        cache.store(prompt, self.terms, self.time);
        // The calls that warmed the cache would have gone through the proxy too, and been changed in the same proportion.
        let (old_opening, new_opening) = (sent.opening_size(), prompt.opening_size());
        let warm = self.warm.min(old_opening) * new_opening / old_opening.max(1.0)
            + (self.warm - old_opening).max(0.0) * (prompt.size - new_opening) / (sent.size - old_opening).max(1.0);
        let read = (used.read * self.hit_share).max(warm.min(self.most_warm).min(used.cached));
        self.split(prompt, CacheUse { read, ..used })
    }

    fn split(&self, prompt: &SizedPrompt, CacheUse { read, cached, cached_for_an_hour }: CacheUse) -> ByKind {
        let written = if self.charges_writes { cached - read } else { 0.0 };
        let cache_write_1h = (cached_for_an_hour - read).clamp(0.0, written.max(0.0));
        ByKind {
            cache_read: read,
            cache_write: written - cache_write_1h,
            cache_write_1h,
            fresh_input: prompt.size - read - written,
            output: 0.0,
        }
    }
}
