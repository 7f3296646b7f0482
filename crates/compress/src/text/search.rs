//! Shortens search results: ranks the hits, keeps the best, and counts the others by file.

use std::fmt::Write;

use super::budget::{best_within, budget_for};
use super::line_groups::LineGroups;
use super::line_shapes::hit_path;
use super::notices::{LOSSY_HEADING, abridged};
use super::{failure_list, failure_reports};
use crate::question::QuestionTerms;
use crate::{Goal, estimate, failure_words};

/// At most this many files are named although none of their hits is shown.
const MAX_FILES_NAMED: usize = 40;
/// The score of a line of context, which is below that of any match.
const CONTEXT_SCORE: f32 = 1e-9;

/// Whether the lines are a compiler's messages. They look like hits, but it is their severity that counts.
pub(super) fn are_diagnostics(lines: &[&str]) -> bool {
    let labels = [": warning", ": error", ": note", ": fatal error"];
    2 * lines.iter().filter(|line| labels.iter().any(|label| line.contains(label))).count() > lines.len()
}

pub(super) fn shorten(lines: &[&str], ends: &[&str], goal: Goal<'_>) -> Option<String> {
    let (places, paths) = by_file(lines);
    let (lines, ends): (Vec<&str>, Vec<&str>) = places.into_iter().map(|at| (lines[at], ends[at])).unzip();
    let texts: Vec<&str> =
        lines.iter().zip(&paths).map(|(line, path)| &line[path.len() + usize::from(!path.is_empty())..]).collect();
    let question = QuestionTerms::new(goal.question);
    let relevance = question.relevance(lines.iter().copied());
    let groups = LineGroups::of(&texts);
    let mut seen = vec![0.0; groups.sizes.len()];
    let mut hits_in_file = 0.0;
    let score = |at: usize| {
        // Every file and every kind of line gets a hit before any gets many.
        let is_context = lines[at][paths[at].len()..].starts_with('-');
        let earlier_hits = if at > 0 && paths[at] == paths[at - 1] { hits_in_file } else { 0.0 };
        hits_in_file = earlier_hits + f32::from(!is_context);
        if is_context {
            return relevance[at] + CONTEXT_SCORE;
        }
        let alike = &mut seen[groups.of_line[at]];
        *alike += 1.0;
        let novelty = (1.0 + 0.2 * failure_words::severity(texts[at])) / (hits_in_file * f32::sqrt(*alike));
        10.0 * relevance[at] + f32::from(paths[at].is_empty()) + novelty
    };
    let scores: Vec<f32> = (0..lines.len()).map(score).collect();
    let budget = budget_for(&lines, lines.iter().map(|line| estimate::tokens(line)).sum(), goal.level, &question);
    let kept = best_within(&scores, budget, |at| estimate::tokens(abridged(texts[at]).as_ref()) + 4);

    let failures = failure_list::write(&failure_reports::in_hits(&lines, &texts), &kept, false);

    let mut out = format!("{LOSSY_HEADING}{} of {} lines of search results]\n", lines.len() - kept.len(), lines.len());
    let (mut unseen, mut start, mut kept) = (Vec::new(), 0, kept.into_iter().peekable());
    for file in paths.chunk_by(|one, other| one == other) {
        start += file.len();
        let shown: Vec<usize> = std::iter::from_fn(|| kept.next_if(|&at| at < start)).collect();
        if shown.is_empty() {
            unseen.push(format!("{} ({})", file[0], file.len()));
            continue;
        }
        let count =
            if shown.len() < file.len() { format!(" ({} of {})", shown.len(), file.len()) } else { String::new() };
        let _ = writeln!(out, "{}{count}", file[0]);
        shown.into_iter().for_each(|at| out.extend([&abridged(texts[at]), ends[at]]));
    }
    if !unseen.is_empty() {
        let named = unseen.len().min(MAX_FILES_NAMED).min(budget / 60);
        let more = if named < unseen.len() { " …" } else { "" };
        let names = if named > 0 { format!(": {}{more}", unseen[..named].join(", ")) } else { String::new() };
        let _ = writeln!(out, "[{} more files{names}]", unseen.len());
    }
    Some(out + &failures)
}

/// Returns the indices of the lines, with each file's together, and the path of each.
fn by_file<'a>(lines: &[&'a str]) -> (Vec<usize>, Vec<&'a str>) {
    let with_path = |at: usize| (at, hit_path(lines[at]).unwrap_or_default());
    let mut hits: Vec<(usize, &str)> =
        (0..lines.len()).filter(|&at| !lines[at].is_empty() && lines[at] != "--").map(with_path).collect();
    let first_seen: foldhash::HashMap<&str, usize> =
        hits.iter().enumerate().rev().map(|(at, (_, path))| (*path, at)).collect();
    hits.sort_by_key(|(_, path)| first_seen[path]);
    hits.into_iter().unzip()
}
