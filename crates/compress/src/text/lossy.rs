//! Picks the lossy method for a kind of text.

use super::kind::TextKind;
use super::{code, diff, log, prose, search};
use crate::{Compressed, Goal, line_ends};

/// Leaves out lines or sentences, and says so.
pub(crate) fn shorten(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let (lines, ends) = line_ends::lines_and_ends(text);
    let shortened = match TextKind::of(&lines) {
        Some(TextKind::Diff) => diff::shorten(text, goal.level),
        Some(TextKind::Search) if search::are_diagnostics(&lines) => log::shorten(&lines, &ends, goal),
        Some(TextKind::Search) => search::shorten(&lines, &ends, goal),
        Some(TextKind::Log) => log::shorten(&lines, &ends, goal),
        Some(TextKind::Paths | TextKind::Table) => None,
        None => code::shorten(&lines, &ends, goal).or_else(|| prose::shorten(text, goal)),
    };
    Compressed::lossy(line_ends::match_final_end(text, shortened?), text)
}
