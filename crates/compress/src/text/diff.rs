//! Shortens a diff by trimming its context and the changes to generated files. Every other change stays.

use super::notices::LOSSY_HEADING;
use crate::Level;

/// The endings of the names of files that tools write.
const GENERATED_ENDINGS: [&str; 8] =
    [".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".min.css", ".js.map", ".css.map"];
/// A notice that a file is generated counts only in the first lines of a file.
const NOTICE_LINES: usize = 5;
/// A smaller change to a generated file may be the very point.
const MIN_GENERATED_LINES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Other,
    HunkHeading,
    Context,
    Change,
}

pub(super) fn shorten(text: &str, level: Level) -> Option<String> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let kinds = classify(&lines);
    let context_lines = usize::from(level != Level::Strong);
    let (mut out, mut start) = (String::new(), 0_usize);
    let (mut context_left_out, mut generated_left_out) = (0, 0);
    for part in kinds.chunk_by(|one, other| (*one == Line::Other) == (*other == Line::Other)) {
        let (own, name) = (&lines[start..start + part.len()], lines[start.saturating_sub(1)]);
        start += part.len();
        if part[0] != Line::Other && is_generated(name, own) {
            let count = |mark: char| own.iter().filter(|line| line.starts_with(mark)).count();
            out += &format!("[generated file: {} added and {} removed lines left out]\n", count('+'), count('-'));
            generated_left_out += own.len();
            continue;
        }
        for (at, line) in own.iter().enumerate() {
            let near = &part[at.saturating_sub(context_lines)..(at + context_lines + 1).min(part.len())];
            if part[at] != Line::Context || near.contains(&Line::Change) {
                out.push_str(line);
                continue;
            }
            context_left_out += 1;
            // Only a gap between two changes needs a mark; a hunk's heading stands for those at its ends.
            let is_last_of_gap = part.get(at + context_lines + 1) == Some(&Line::Change);
            if is_last_of_gap && part[..at].iter().rev().find(|kind| **kind != Line::Context) == Some(&Line::Change) {
                out.push_str(" …\n");
            }
        }
    }
    let generated =
        if generated_left_out > 0 { format!(" and {generated_left_out} of generated files") } else { String::new() };
    Some(format!("{LOSSY_HEADING}{context_left_out} unchanged lines{generated}, so this diff does not apply]\n{out}"))
}

/// Tells the kind of each line. A hunk's heading says how many lines are its own.
fn classify(lines: &[&str]) -> Vec<Line> {
    let (mut old, mut new) = (0_usize, 0_usize);
    let line_count = |range: &str| range.split_once(',').map_or(1, |(_, count)| count.parse().unwrap_or(0));
    let classify = |line: &&str| match line.as_bytes()[0] {
        b'@' if line.starts_with("@@ -") => {
            let mut counts = line.split(' ').skip(1).map(line_count);
            (old, new) = (counts.next().unwrap_or(0), counts.next().unwrap_or(0));
            Line::HunkHeading
        }
        b' ' | b'\r' | b'\n' if old > 0 && new > 0 => {
            (old, new) = (old - 1, new - 1);
            Line::Context
        }
        b'-' if old > 0 => {
            old -= 1;
            Line::Change
        }
        b'+' if new > 0 => {
            new -= 1;
            Line::Change
        }
        _ => Line::Other,
    };
    lines.iter().map(classify).collect()
}

fn is_generated(name_line: &str, hunks: &[&str]) -> bool {
    let name = name_line.split('\t').next().unwrap_or_default().trim_end();
    let is_at_top = hunks[0].contains(" +1,");
    let says_so = || hunks.iter().take(NOTICE_LINES).any(|line| is_generated_notice(line));
    let is_large =
        hunks.len() >= MIN_GENERATED_LINES || hunks.iter().any(|line| line.len() > 100 * MIN_GENERATED_LINES);
    is_large && (GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending)) || (is_at_top && says_so()))
}

/// Whether a line is a comment that says that its own file is generated, and does not just mention the words.
fn is_generated_notice(line: &str) -> bool {
    const OPENINGS: [&str; 7] =
        ["@generated", "auto", "code generated", "do not edit", "generated", "this file", "this is"];
    let line = line.to_lowercase();
    let comment =
        line.strip_prefix(['+', ' ']).unwrap_or_default().trim_start_matches(['#', '/', '*', ';', '-', '<', '!', ' ']);
    OPENINGS.iter().any(|opening| comment.starts_with(opening))
        && !comment.contains('=')
        && (comment.contains("@generated") || (comment.contains("generated") && comment.contains("do not edit")))
}
