//! Search results: ranks the hits, keeps the best, and counts the others by file.

use std::fmt::Write;

use super::patterns::Signatures;
use super::{LOSSY_HEADING, best_within, budget_for, failure_list, failure_reports};
use crate::words::Asked;
use crate::{Goal, estimate, words};

const MAX_PATH_BYTES: usize = 400;
/// The files that are named although none of their hits is shown.
const MAX_FILES_NAMED: usize = 40;
/// Below that of any match.
const CONTEXT_SCORE: f32 = 1e-9;

/// `path:line:text`, or `path-line-text` for a line of context.
pub(super) struct Hit<'a> {
    /// With the mark that follows it.
    pub(super) path: &'a str,
}

impl Hit<'_> {
    pub(super) fn of(line: &str) -> Option<Hit<'_>> {
        let bytes = line.as_bytes();
        let is_numbered = |at: &usize| {
            let digits = bytes[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            digits > 0 && bytes.get(at + 1 + digits) == Some(&bytes[*at])
        };
        let after = |mark: u8| (1..bytes.len().min(MAX_PATH_BYTES)).filter(|&at| bytes[at] == mark).find(is_numbered);
        // A time of day looks the same, but nothing like a file's name stands before it.
        let is_path = |&at: &usize| {
            let (path, name) = (&line[..at], line[..at].rsplit(['/', '\\']).next().unwrap_or_default());
            !name.contains([' ', ':'])
                && (name.len() < path.len() || name.contains('.'))
                && !path.contains([':', '['])
                && name.contains(char::is_alphabetic)
        };
        after(b':').filter(is_path).or_else(|| after(b'-').filter(is_path)).map(|at| Hit { path: &line[..=at] })
    }
}

/// A compiler's messages look like hits, but it is their severity that counts.
pub(super) fn are_diagnostics(lines: &[&str]) -> bool {
    let is_diagnostic =
        |line: &&&str| [": warning", ": error", ": note", ": fatal error"].iter().any(|label| line.contains(label));
    2 * lines.iter().filter(is_diagnostic).count() > lines.len()
}

pub(super) fn shorten(lines: &[&str], ends: &[&str], goal: Goal<'_>) -> Option<String> {
    let (places, paths) = by_file(lines);
    let (lines, ends): (Vec<&str>, Vec<&str>) = places.into_iter().map(|at| (lines[at], ends[at])).unzip();
    let texts: Vec<&str> =
        lines.iter().zip(&paths).map(|(line, path)| &line[path.len() + usize::from(!path.is_empty())..]).collect();
    let asked = Asked::new(goal.question);
    let (relevance, signatures) = (asked.relevance(lines.iter().copied()), Signatures::of(&texts));
    let (mut seen, mut in_file) = (vec![0.0; signatures.group_count()], 0.0);
    let score = |at: usize| {
        // Every file and every kind of line gets a hit before any gets many.
        let is_context = lines[at][paths[at].len()..].starts_with('-');
        in_file = if at > 0 && paths[at] == paths[at - 1] { in_file } else { 0.0 } + f32::from(!is_context);
        if is_context {
            return relevance[at] + CONTEXT_SCORE;
        }
        seen[signatures.group(at)] += 1.0;
        let is_a_message = f32::from(paths[at].is_empty());
        10.0 * relevance[at]
            + is_a_message
            + (1.0 + 0.2 * words::severity(texts[at])) / (in_file * f32::sqrt(seen[signatures.group(at)]))
    };
    let scores: Vec<f32> = (0..lines.len()).map(score).collect();
    let budget = budget_for(&lines, lines.iter().map(|line| estimate::tokens(line)).sum(), goal.level, &asked);
    let kept = best_within(&scores, budget, |at| estimate::tokens(super::log::abridged(texts[at]).as_ref()) + 4);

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
        shown.into_iter().for_each(|at| out.extend([&super::log::abridged(texts[at]), ends[at]]));
    }
    if !unseen.is_empty() {
        let named = unseen.len().min(MAX_FILES_NAMED).min(budget / 60);
        let more = if named < unseen.len() { " …" } else { "" };
        let names = if named > 0 { format!(": {}{more}", unseen[..named].join(", ")) } else { String::new() };
        let _ = writeln!(out, "[{} more files{names}]", unseen.len());
    }
    Some(out + &failures)
}

/// The indices of the lines, with each file's together, and the path of each.
fn by_file<'a>(lines: &[&'a str]) -> (Vec<usize>, Vec<&'a str>) {
    let with_path = |at: usize| (at, Hit::of(lines[at]).map_or("", |hit| &hit.path[..hit.path.len() - 1]));
    let mut hits: Vec<(usize, &str)> =
        (0..lines.len()).filter(|&at| !lines[at].is_empty() && lines[at] != "--").map(with_path).collect();
    let first_seen: foldhash::HashMap<&str, usize> =
        hits.iter().enumerate().rev().map(|(at, (_, path))| (*path, at)).collect();
    hits.sort_by_key(|(_, path)| first_seen[path]);
    hits.into_iter().unzip()
}
