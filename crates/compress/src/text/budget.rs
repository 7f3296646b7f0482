//! Says how many tokens a lossy method may keep, and which items fit.

use crate::Level;
use crate::question::QuestionTerms;

/// Returns the indices of the best items that fit a budget, in order. `cost` is called for the best item first.
pub(super) fn best_within(scores: &[f32], mut budget: usize, mut cost: impl FnMut(usize) -> usize) -> Vec<usize> {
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

/// Returns how many of a text's tokens may stay. The budget grows as the root of the whole, because a longer
/// output has more repeats, not more news.
pub(super) fn budget(tokens: usize, level: Level) -> usize {
    let (factor, share, least) = if level == Level::Strong { (7, 5, 200) } else { (19, 2, 600) };
    (factor * tokens.isqrt()).min(tokens / share).max(least)
}

/// Returns the budget for these lines. Where the question singles out a few, `strong` keeps little else.
pub(super) fn budget_for(lines: &[&str], tokens: usize, level: Level, question: &QuestionTerms) -> usize {
    budget(tokens, level) / if level == Level::Strong && question.singles_out(lines) { 5 } else { 1 }
}
