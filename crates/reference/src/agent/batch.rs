//! Decides when a change to the history pays.
//!
//! A change costs the cache from its place on: all that follows must be written again, at about twelve times the price of
//! reading it. It saves a read of what it removes, on every turn that is still to come. Nobody knows how many those are, so a
//! batch must meet two tests. The conversation must be old enough to be expected to last until the batch has paid. And keeping
//! the old texts must already have cost a good part of what the batch will, which keeps batches rare.

use std::time::{Duration, SystemTime};

use pressgauge_compress::agent::Idea;

use super::conversation::{Conversation, Sent};
use super::terms::{Fetching, Terms};
use crate::store::Original;

/// Keeping the old texts must have cost this share of what a batch will.
const SHARE_ALREADY_PAID: f64 = 0.5;
/// The guess is low, because a batch just before the end costs more than one that is missed would have saved.
const TURNS_TO_COME_PER_TURN: f64 = 0.3;
/// A provider's cache is less dependable than the arithmetic takes it to be, so it is not given up on turn after turn.
const MIN_TURNS_BETWEEN_BATCHES: usize = 5;
/// A smaller saving is not worth the chance that the agent misses something.
const MIN_TOKENS_OF_BATCH: f64 = 2500.0;
/// The tokens of the retrieval tool's definition.
const TOOL_TOKENS: f64 = 80.0;
/// A cache is taken to have expired only this long after it should have, since clocks and queues differ.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);

/// Chooses the blocks to mask now, each by its turn and its reference. The first `cached` entries are in the provider's cache.
pub(super) fn choose(
    conversation: &Conversation,
    terms: &Terms,
    cached: usize,
    now: SystemTime,
    blocks: &[Sent<'_>],
) -> Vec<(usize, String)> {
    let can_get_back = !matches!(terms.fetching, Fetching::NotNow | Fetching::Never);
    if !(terms.ideas.has(Idea::Masking) && terms.may_change_history && can_get_back) {
        return Vec::new();
    }
    let entries = &conversation.entries;
    let due_since = |place: usize| {
        let maskable = entries[place]
            .maskable
            .as_ref()
            .filter(|maskable| !maskable.is_call || terms.ideas.has(Idea::OldArguments))?;
        Some((maskable.saving as f64, conversation.turn.checked_sub(maskable.last_used + maskable.grace_turns)?))
    };
    let mut due: Vec<usize> = (0..entries.len()).filter(|&place| due_since(place).is_some()).collect();
    conversation.spare_sources(&mut due);

    let cached =
        if terms.ideas.has(Idea::FreeWhenExpired) && has_cache_expired(conversation, terms, now) { 0 } else { cached };
    if cached > 0 && conversation.turn < conversation.turn_of_latest_batch + MIN_TURNS_BETWEEN_BATCHES {
        return Vec::new();
    }
    let adds_tool = terms.fetching == Fetching::Possible && !conversation.has_tool;
    let mut tokens_before = vec![0];
    tokens_before.extend(entries[..cached].iter().scan(0, |sum, entry| {
        *sum += entry.tokens;
        Some(*sum)
    }));
    // This is the number of cached tokens that must be written again if the entry at a place changes.
    let lost_from = |place: usize| {
        // A cache that goes by marks has nothing left to read but the tools and the system prompt.
        let first_lost = if adds_tool || terms.cache.lifetime_of_marks.is_some() { 0 } else { place };
        let opening = if adds_tool && cached > 0 { terms.opening_tokens } else { 0 };
        (opening + tokens_before[cached] - tokens_before[first_lost.min(cached)]) as f64
    };
    // A batch masks all that is due from some place on, and the later it starts the more of the cache it keeps.
    let (mut saving, mut cost_of_keeping, mut best) =
        (if adds_tool { -TOOL_TOKENS } else { 0.0 }, 0.0, (0.0, due.len()));
    for (first, &place) in due.iter().enumerate().rev() {
        let (own_saving, turns_overdue) = due_since(place).unwrap_or_default();
        saving += own_saving;
        cost_of_keeping += terms.cache.read * own_saving * (turns_overdue + 1) as f64;
        let cost = (terms.cache.write - terms.cache.read) * (lost_from(place) - saving).max(0.0);
        let gain = terms.cache.read * saving * expected_turns(conversation) - cost;
        if gain > best.0
            && (saving >= MIN_TOKENS_OF_BATCH || cached == 0)
            && cost_of_keeping >= SHARE_ALREADY_PAID * cost
        {
            best = (gain, first);
        }
    }
    due[best.1..]
        .iter()
        .map(|&place| (entries[place].turn, Original::reference_of(&blocks[place].block.text)))
        .collect()
}

/// Whether giving the model the retrieval tool now pays, if that lets `saving` tokens be left out of new observations.
pub(super) fn tool_pays(conversation: &Conversation, terms: &Terms, cached: usize, saving: usize) -> bool {
    let lost = terms.opening_tokens + conversation.entries[..cached].iter().map(|entry| entry.tokens).sum::<usize>();
    let price_of_token = terms.cache.write + terms.cache.read * (expected_turns(conversation) - 1.0);
    (saving as f64 - TOOL_TOKENS) * price_of_token > lost as f64 * (terms.cache.write - terms.cache.read)
}

/// The turns that are expected to come, this one included. A conversation that has lasted long tends to go on for long.
fn expected_turns(conversation: &Conversation) -> f64 {
    1.0 + TURNS_TO_COME_PER_TURN * conversation.turn as f64
}

/// Only a cache that is asked for with marks has a known lifetime.
fn has_cache_expired(conversation: &Conversation, terms: &Terms, now: SystemTime) -> bool {
    let pause = conversation.last_request.and_then(|last| now.duration_since(last).ok());
    pause.zip(terms.cache.lifetime_of_marks).is_some_and(|(pause, lifetime)| pause > lifetime + EXPIRY_MARGIN)
}
