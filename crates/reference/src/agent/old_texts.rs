//! Masks old observations, and the long arguments of old calls.

use std::cell::LazyCell;

use pressgauge_compress::agent::{KnownNames, estimate_mask_tokens, mask};
use pressgauge_compress::estimate_tokens;
use pressgauge_protocol::Part;
use serde_json::Value;

use super::conversation::{Conversation, Sent};
use super::terms::{Fetching, Terms};
use crate::retrieval;
use crate::store::Original;

/// A shorter argument, such as a path or a command, says what the call did.
const LONG_ARGUMENT_BYTES: usize = 300;
/// A mask must save this many tokens, or the text is not worth losing.
const MIN_SAVED_TOKENS: usize = 40;
const GRACE_TURNS: usize = 5;
/// An agent may follow the steps in a document for long without ever naming it.
const GRACE_TURNS_OF_DOCUMENT: usize = 30;

/// A block that a batch may mask.
pub(super) struct Maskable {
    /// The estimated tokens that its mask would save on each turn.
    pub(super) saving: usize,
    /// The last turn on which it came or was of use.
    pub(super) last_used: usize,
    /// It stays for at least this many turns after that.
    pub(super) grace_turns: usize,
    pub(super) is_call: bool,
}

impl Maskable {
    pub(super) fn observation(tokens: usize, turn: usize, is_document: bool) -> Option<Maskable> {
        let grace_turns = if is_document { GRACE_TURNS_OF_DOCUMENT } else { GRACE_TURNS };
        let saving = tokens.saturating_sub(estimate_mask_tokens(tokens));
        (saving >= MIN_SAVED_TOKENS).then_some(Maskable { saving, last_used: turn, grace_turns, is_call: false })
    }

    pub(super) fn call(long_arguments: &[String], turn: usize) -> Option<Maskable> {
        let tokens = long_arguments.iter().map(|argument| estimate_tokens(argument));
        let saving = tokens.map(|tokens| tokens.saturating_sub(estimate_mask_tokens(tokens))).sum();
        (saving >= MIN_SAVED_TOKENS).then_some(Maskable {
            saving,
            last_used: turn,
            grace_turns: GRACE_TURNS,
            is_call: true,
        })
    }
}

impl Conversation {
    /// Masks the blocks that a decision names, each by its turn and its reference.
    pub(super) fn mask(&mut self, chosen: &[(usize, String)], blocks: &[Sent<'_>], terms: &Terms) {
        if chosen.is_empty() {
            return;
        }
        self.turn_of_latest_batch = self.turn;
        self.has_tool |= matches!(terms.fetching, Fetching::Possible | Fetching::NotNow);
        for (entry, Sent { block, .. }) in self.entries.iter().zip(blocks).skip(self.names_read_until) {
            if entry.maskable.is_none() {
                self.known_names.add_all_in(entry.replacement.as_ref().unwrap_or(&block.text));
            }
        }
        self.names_read_until = self.entries.len();
        let is_chosen = |place: &usize| {
            let entry = &self.entries[*place];
            let reference = LazyCell::new(|| Original::reference_of(&blocks[*place].block.text));
            entry.maskable.is_some() && chosen.iter().any(|(turn, chosen)| *turn == entry.turn && *chosen == *reference)
        };
        let mut places: Vec<usize> = (0..self.entries.len()).filter(is_chosen).collect();
        self.spare_sources(&mut places);
        for &place in &places {
            let (block, entry) = (blocks[place].block, &mut self.entries[place]);
            let marker = if self.has_tool {
                retrieval::marker_of(&Original::reference_of(&block.text)) + " "
            } else {
                String::new()
            };
            let masked = match block.part {
                Part::Call { .. } => mask_arguments(&block.text, &marker, &mut self.known_names),
                // The mask names what the model has read, which may have been unwrapped or shortened.
                _ => {
                    marker
                        + &mask(
                            retrieval::without_marker(entry.replacement.as_ref().unwrap_or(&block.text)),
                            &mut self.known_names,
                        )
                }
            };
            (entry.tokens, entry.has_marker) = (estimate_tokens(&masked), self.has_tool);
            (entry.replacement, entry.maskable, entry.refers_to) = (Some(masked), None, Vec::new());
            self.shown.remove(place);
        }
    }

    /// Takes out of these sorted places each one to which a text refers that stays.
    pub(super) fn spare_sources(&self, places: &mut Vec<usize>) {
        let mut stays = vec![true; self.entries.len()];
        places.iter().for_each(|&place| stays[place] = false);
        // A text refers only to earlier ones, so one pass from the end finds them all.
        for (place, entry) in self.entries.iter().enumerate().rev() {
            if stays[place] {
                entry.refers_to.iter().for_each(|&source| stays[source] = true);
            }
        }
        places.retain(|&place| !stays[place]);
    }
}

/// The long texts in a call's arguments. There are none unless those are an object of JSON.
pub(super) fn long_arguments(arguments: &str) -> Vec<String> {
    let mut long = Vec::new();
    if arguments.len() >= LONG_ARGUMENT_BYTES
        && let Ok(mut arguments @ Value::Object(_)) = serde_json::from_str(arguments)
    {
        for_each_long_text(&mut arguments, &mut |text| long.push(std::mem::take(text)));
    }
    long
}

fn mask_arguments(arguments: &str, marker: &str, known_names: &mut KnownNames) -> String {
    let (mut arguments, mut marker): (Value, _) = (serde_json::from_str(arguments).unwrap_or_default(), marker);
    for_each_long_text(&mut arguments, &mut |text| {
        *text = format!("{}{}", std::mem::take(&mut marker), mask(text, known_names))
    });
    arguments.to_string()
}

fn for_each_long_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|value| for_each_long_text(value, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_long_text(item, visit)),
        Value::String(text) if text.len() >= LONG_ARGUMENT_BYTES => visit(text),
        _ => {}
    }
}
