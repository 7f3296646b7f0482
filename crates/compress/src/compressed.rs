//! A compressed text, and the limits that decide whether one is worth having.

use crate::estimate;

/// Shorter text is not worth a model's having to read another layout.
pub(crate) const MIN_INPUT_BYTES: usize = 200;
/// Expansion gives up on text that would grow past this size, which compression never writes.
pub(crate) const MAX_EXPANDED_BYTES: usize = 1 << 30;
/// Leaving something out must save this many tokens, since it must also pay for a reference to the original.
const MIN_LOSSY_SAVING: usize = 20;

/// A text that was made smaller.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compressed {
    pub text: String,
    /// Whether something was left out. The text then says what.
    pub is_lossy: bool,
}

impl Compressed {
    /// Wraps a text from which something was left out. Returns `None` unless it improves on the original.
    pub(crate) fn lossy(text: String, original: &str) -> Option<Compressed> {
        Some(Compressed { text, is_lossy: true }).filter(|shortened| shortened.improves_on(original))
    }

    /// Whether this text is a tenth smaller than `old`, in bytes and in tokens.
    pub(crate) fn improves_on(&self, old: &str) -> bool {
        10 * self.text.len() < 9 * old.len() && self.saves_tokens(old)
    }

    pub(crate) fn saves_tokens(&self, old: &str) -> bool {
        let (old, new) = (estimate::tokens(old), estimate::tokens(&self.text));
        10 * new < 9 * old && (!self.is_lossy || new + MIN_LOSSY_SAVING <= old)
    }
}
