//! The level `agent`: shrinks an observation when it first appears, and masks it once it is old.
//!
//! An agent acts on what it reads, so a line that stays is never reworded, and code and prose are never thinned out.
//! The caller follows the conversation. It says what the agent asked for, and decides when masking pays.

mod addresses;
mod ideas;
mod json_reply;
mod listing;
mod mask;
mod numbered_lines;
mod repeats;
mod snapshot;

use std::borrow::Cow;
use std::cell::LazyCell;

pub use self::ideas::{Idea, Ideas};
pub use self::mask::{KnownNames, estimate_mask_tokens, mask};
pub use self::repeats::{ShownPart, ShownTexts};
use crate::compressed::MAX_EXPANDED_BYTES;
use crate::{Compressed, Goal, Level, estimate, line_ends, text};

/// A shorter observation cannot shrink by enough to pay for a notice.
const MIN_OBSERVATION_BYTES: usize = 120;
const MIN_SAVED_TOKENS: usize = 6;
/// A text of which something was left out must also pay for its marker.
const MARKER_TOKENS: usize = 8;
/// A shorter log is read whole.
const MIN_LOG_BYTES: usize = 3000;

/// What is known of why an observation was asked for.
#[derive(Clone, Copy, Default)]
pub struct Occasion<'a> {
    pub ideas: Ideas,
    /// Whether it may show a file, from which an edit may then quote.
    pub shows_file: bool,
    /// Whether the tool or the command may put a number before each line. If not, such numbers are the file's own.
    pub may_add_line_numbers: bool,
    /// Whether the agent may go on to name lines by their numbers.
    pub needs_line_numbers: bool,
    /// Whether the agent has a way to get what is left out.
    pub may_leave_out: bool,
    /// The words of the user and of the action, which say what matters in a long text.
    pub question: &'a str,
}

/// An observation as the model is to read it.
#[derive(Default)]
pub struct Shrunk {
    /// It is `None` if the observation is best left as it is.
    pub text: Option<String>,
    /// Whether something was left out that the prompt does not show elsewhere.
    pub is_lossy: bool,
    /// The ids of the earlier texts to which it refers. They must stay in the prompt for as long as it does.
    pub refers_to: Vec<usize>,
    /// What a later observation may refer to.
    pub shown: ShownPart,
    /// The estimated tokens of the observation as the model reads it.
    pub tokens: usize,
}

/// One way to write an observation.
#[derive(Default)]
struct Form {
    text: String,
    is_lossy: bool,
    refers_to: Vec<usize>,
    shown: ShownPart,
}

/// Shrinks an observation that follows the texts in `earlier`. The same arguments give the same result.
pub fn shrink_observation(original: &str, occasion: Occasion<'_>, earlier: &ShownTexts) -> Shrunk {
    let original_tokens = LazyCell::new(|| estimate::tokens(original));
    let whole = |shown| Shrunk { shown, tokens: *original_tokens, ..Shrunk::default() };
    if !(MIN_OBSERVATION_BYTES..MAX_EXPANDED_BYTES / 8).contains(&original.len()) {
        return whole(ShownPart::default());
    }
    let Form { text, is_lossy, refers_to, shown } =
        json_reply::shrink(original, occasion, earlier).unwrap_or_else(|| shrink_text(original, occasion, earlier));
    if text == original {
        return whole(shown);
    }
    let (tokens, marker) = (estimate::tokens(&text), if is_lossy || !refers_to.is_empty() { MARKER_TOKENS } else { 0 });
    // Estimating the original takes a good part of the whole time, and is needed only in a close case.
    let is_far_smaller = original.len() >= MIN_LOG_BYTES && 3 * text.len() < 2 * original.len();
    if !is_far_smaller && tokens + marker + MIN_SAVED_TOKENS > *original_tokens {
        return whole(if marker == 0 { shown } else { ShownPart::of(original) });
    }
    Shrunk { text: Some(text), is_lossy, refers_to, shown, tokens }
}

/// Compresses a text that stands alone, with no conversation around it.
pub(crate) fn compress(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let occasion =
        Occasion { needs_line_numbers: true, may_leave_out: true, question: goal.question, ..Occasion::default() };
    let Shrunk { text, is_lossy, .. } = shrink_observation(text, occasion, &ShownTexts::default());
    Some(Compressed { text: text?, is_lossy })
}

fn shrink_text(original: &str, occasion: Occasion<'_>, earlier: &ShownTexts) -> Form {
    let may_use = |idea: Idea| occasion.ideas.has(idea) && !occasion.shows_file;
    let text = if may_use(Idea::TerminalCodes) { as_terminal_shows(original) } else { original.into() };
    if let Some(page) = may_use(Idea::Snapshots).then(|| snapshot::shrink(&text, occasion.may_leave_out)).flatten() {
        let form = numbered_lines::write(&page.text, occasion, earlier);
        return Form { is_lossy: page.is_lossy, ..form };
    }
    let by_lines = numbered_lines::write(&text, occasion, earlier);
    let listing = may_use(Idea::Listings).then(|| listing::group(&text)).flatten();
    let log = || (may_use(Idea::Logs) && text.len() >= MIN_LOG_BYTES).then(|| shorten_log(&text, occasion)).flatten();
    let addresses = || may_use(Idea::Listings).then(|| addresses::abbreviate(&text)).flatten();
    let whole = |text: String| Compressed { text, is_lossy: false };
    match listing.map(whole).or_else(log).or_else(|| addresses().map(whole)) {
        Some(other) if other.saves_tokens(&by_lines.text) => {
            Form { shown: ShownPart::of(&other.text), text: other.text, is_lossy: other.is_lossy, ..Form::default() }
        }
        _ => by_lines,
    }
}

fn shorten_log(log: &str, occasion: Occasion<'_>) -> Option<Compressed> {
    let level = if occasion.may_leave_out { Level::Medium } else { Level::Plain };
    line_ends::compress_keeping(log, |log| text::compress_log(log, Goal::new(level).asking(occasion.question)))
}

/// Removes colour codes and overwritten progress, and the spaces with which such a line was padded.
fn as_terminal_shows(output: &str) -> Cow<'_, str> {
    if !output.contains('\u{1b}') && !output.contains('\r') {
        return output.into();
    }
    let mut shown = String::with_capacity(output.len());
    for (line, end) in output.split_inclusive('\n').map(line_ends::split) {
        // Without a code on the line, a CR may as well be the line end of an old Mac, which overwrites nothing.
        let is_progress = line.contains('\u{1b}') || (line.contains('\r') && line.contains('%'));
        let cleaned = if is_progress { text::without_terminal_codes(line) } else { line.into() };
        shown.extend([if is_progress { cleaned.trim_end() } else { &cleaned }, end]);
    }
    shown.into()
}
