//! Text that is not JSON: tells what it is, and picks the method.

mod blocks;
mod code;
mod diff;
mod failure_list;
mod failure_reports;
mod hits;
mod kind;
mod log;
mod patterns;
mod prefixes;
mod prose;
mod reversible;
mod search;
pub(crate) mod sentences;

use std::ops::Range;

use self::kind::Kind;
use crate::words::Asked;
use crate::{Compressed, Goal, Level, line_ends};

/// Opens the line that says what a lossy method left out.
pub(crate) const LOSSY_HEADING: &str = "[left out: ";

/// `None` where no method saves a tenth.
pub(crate) fn compress(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let by_file = (goal.level != Level::Plain).then(|| hits::write(text)).flatten().map(Compressed::reversible);
    let improves = |written: &Compressed| written.improves_on(text);
    let whole = by_file.filter(improves).or_else(|| reversible::write(text, goal).filter(improves));
    let lossy = (!goal.level.is_reversible()).then(|| shorten(text, goal)).flatten();
    // Leaving something out must be worth more than a tenth too.
    lossy.filter(|lossy| whole.as_ref().is_none_or(|whole| lossy.improves_on(&whole.text))).or(whole)
}

/// Leaves out lines or sentences, and says so.
pub(crate) fn shorten(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let (lines, ends) = line_ends::lines_and_ends(text);
    let shortened = match Kind::of(&lines) {
        Some(Kind::Diff) => diff::shorten(text, goal.level),
        Some(Kind::Search) if search::are_diagnostics(&lines) => log::shorten(&lines, &ends, goal),
        Some(Kind::Search) => search::shorten(&lines, &ends, goal),
        Some(Kind::Log) => log::shorten(&lines, &ends, goal),
        Some(Kind::Paths | Kind::Table) => None,
        None => code::shorten(&lines, &ends, goal).or_else(|| prose::shorten(text, goal)),
    };
    Some(Compressed::lossy(line_ends::ending_like(text, shortened?))).filter(|shortened| shortened.improves_on(text))
}

/// `None` unless the text is what a reversible method gives.
pub(crate) fn expand(text: &str) -> Option<String> {
    hits::expand(text).or_else(|| reversible::expand(text))
}

pub(crate) fn may_expand(text: &str) -> bool {
    text.starts_with(hits::HEADING) || reversible::after_heading(text).is_some()
}

pub(crate) fn has_heading(text: &str) -> bool {
    text.starts_with(LOSSY_HEADING) || text.starts_with(reversible::HEADING)
}

/// Stands for lines that were left out, by the numbers with which they can be asked for.
fn gap(lines: Range<usize>) -> String {
    match lines.len() {
        1 => format!("[… line {}]", lines.end),
        _ => format!("[… lines {}-{}]", lines.start + 1, lines.end),
    }
}

/// The indices of the best items that fit a budget, in order. `cost` is asked in order of merit.
fn best_within(scores: &[f32], mut budget: usize, mut cost: impl FnMut(usize) -> usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).filter(|&index| scores[index] > 0.0).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut fits = |&index: &usize| {
        let has_room = budget > 0;
        budget = budget.saturating_sub(cost(index));
        has_room
    };
    let mut kept: Vec<usize> = order.into_iter().take_while(&mut fits).collect();
    kept.sort_unstable();
    kept
}

/// In tokens. It grows as the root of the whole, because a longer output has more repeats, not more news.
fn budget(tokens: usize, level: Level) -> usize {
    let (factor, share, least) = if level == Level::Strong { (7, 5, 200) } else { (19, 2, 600) };
    (factor * tokens.isqrt()).min(tokens / share).max(least)
}

/// [`budget`] for these lines. Where the question singles out a few, `strong` keeps little else.
fn budget_for(lines: &[&str], tokens: usize, level: Level, asked: &Asked) -> usize {
    budget(tokens, level) / if level == Level::Strong && asked.singles_out(lines) { 5 } else { 1 }
}
