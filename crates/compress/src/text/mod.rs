//! Text that is not JSON: tells what it is, and picks the method.

mod blocks;
mod diff;
mod kind;
mod log;
mod patterns;
mod prefixes;
mod reversible;
mod search;

use self::kind::Kind;
pub(crate) use self::reversible::{after_heading, expand};
use crate::{Goal, Level, estimate};

/// Opens the line that says what a lossy method left out.
const LOSSY_HEADING: &str = "[left out: ";

/// `None` where no method saves a tenth.
pub(crate) fn compress(text: &str, goal: Goal<'_>) -> Option<String> {
    let lossless = reversible::write(text, goal).filter(|written| saves_enough(text, written));
    let lossy = (goal.level != Level::Lossless).then(|| shorten(text, goal)).flatten();
    // Leaving something out must be worth more than a tenth too.
    lossy.filter(|lossy| lossless.as_ref().is_none_or(|lossless| saves_enough(lossless, lossy))).or(lossless)
}

/// Leaves out lines of a log, of search results or of a diff, and says so.
pub(crate) fn shorten(text: &str, goal: Goal<'_>) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let shortened = match Kind::of(&lines)? {
        Kind::Diff => diff::shorten(text, goal.level),
        Kind::Search => search::shorten(&lines, goal),
        Kind::Log => log::shorten(&lines, goal),
        Kind::Paths => None,
    };
    shortened.filter(|shortened| saves_enough(text, shortened))
}

pub(crate) fn has_heading(text: &str) -> bool {
    text.starts_with(LOSSY_HEADING) || text.starts_with(reversible::HEADING)
}

fn saves_enough(old: &str, new: &str) -> bool {
    10 * new.len() < 9 * old.len() && 10 * estimate::tokens(new) < 9 * estimate::tokens(old)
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
