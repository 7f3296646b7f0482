//! Compresses text that is not JSON, by the best of the reversible and the lossy methods.

mod budget;
mod code;
mod diff;
mod failure_list;
mod failure_reports;
mod json_blocks;
mod kind;
mod line_groups;
mod line_shapes;
mod log;
mod lossy;
mod notices;
mod prefixes;
mod prose;
mod reversible_lines;
mod reversible_search;
mod search;
pub(crate) mod sentences;

use self::kind::TextKind;
pub(crate) use self::line_shapes::hit_path;
pub(crate) use self::log::without_terminal_codes;
pub(crate) use self::lossy::shorten;
pub(crate) use self::notices::LOSSY_HEADING;
use crate::{Compressed, Goal, Level};

/// Compresses a text. Returns `None` where no method saves a tenth.
pub(crate) fn compress(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let by_file = if goal.level == Level::Plain { None } else { reversible_search::write(text) };
    let improves = |written: &Compressed| written.improves_on(text);
    let reversible = by_file.filter(improves).or_else(|| reversible_lines::write(text, goal).filter(improves));
    let lossy = if goal.level.is_reversible() { None } else { shorten(text, goal) };
    // Leaving something out must also save a tenth of the reversible form.
    let is_worth_it = |lossy: &Compressed| reversible.as_ref().is_none_or(|whole| lossy.improves_on(&whole.text));
    lossy.filter(is_worth_it).or(reversible)
}

/// Compresses a text as [`compress`] does, if it is a log or the output of a build or of tests.
pub(crate) fn compress_log(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let lines: Vec<&str> = text.lines().collect();
    (TextKind::of(&lines) == Some(TextKind::Log)).then(|| compress(text, goal)).flatten()
}

/// Undoes a reversible method. Returns `None` unless the text is what one gives.
pub(crate) fn expand(text: &str) -> Option<String> {
    reversible_search::expand(text).or_else(|| reversible_lines::expand(text))
}

pub(crate) fn may_expand(text: &str) -> bool {
    text.starts_with(reversible_search::HEADING) || reversible_lines::after_heading(text).is_some()
}

pub(crate) fn has_heading(text: &str) -> bool {
    text.starts_with(LOSSY_HEADING) || text.starts_with(reversible_lines::HEADING)
}
