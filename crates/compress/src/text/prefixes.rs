//! Finds the starts that runs of lines share.

use super::line_shapes::hit_path;
use crate::estimate;

const LINES_AHEAD: usize = 64;
const MIN_BYTES: usize = 6;
const MAX_BYTES: usize = 200;
/// A prefix costs this many tokens: its mark and its line break, and those that end its run.
const HEADING_COST: f32 = 4.0;

/// The offsets at which each line's outer and inner prefix end, or `None` for a line that stands apart.
pub(super) type Prefixes = Vec<Option<[usize; 2]>>;

/// Finds the prefixes of search results. The inner prefix is the file's name, and the outer one a folder.
pub(super) fn of_search(lines: &[&str]) -> Prefixes {
    // The separator after a path is the same on each of a run of lines, so it is a part of their prefix.
    let paths: Vec<Option<&str>> = lines.iter().map(|line| Some(&line[..=hit_path(line)?.len()])).collect();
    let mut files: Vec<&str> = paths.iter().flatten().copied().collect();
    files.dedup();
    let mut folders = files.iter().zip(shared_starts(&files, b"/\\")).peekable();
    let prefixes = |path: &Option<&str>| {
        let path = (*path)?;
        folders.next_if(|(file, _)| **file != path);
        folders.peek().map(|(_, folder)| [*folder, path.len()])
    };
    paths.iter().map(prefixes).collect()
}

pub(super) fn of_log(lines: &[&str]) -> Prefixes {
    shared_starts(lines, b" \t/:").into_iter().map(|end| Some([end, end])).collect()
}

/// Returns the length of the start that each line shares with a run of neighbours. A start ends with one of `ends`.
fn shared_starts(lines: &[&str], ends: &[u8]) -> Vec<usize> {
    let mut lengths = Vec::with_capacity(lines.len());
    while let Some((first, later)) = lines[lengths.len()..].split_first() {
        let mut shared = &first.as_bytes()[..first.len().min(MAX_BYTES)];
        let mut shared_tokens = None;
        let (mut best_saving, mut best_length) = (0.0, 0);
        for (others, line) in (1..=LINES_AHEAD).zip(later) {
            let same = shared.iter().zip(line.bytes()).take_while(|(one, other)| **one == *other).count();
            let last_end = shared[..same].iter().rposition(|byte| ends.contains(byte));
            let Some(last) = last_end.filter(|last| last + 1 >= MIN_BYTES) else { break };
            if last + 1 < shared.len() {
                shared = &shared[..=last];
                shared_tokens = None;
            }
            let tokens = *shared_tokens.get_or_insert_with(|| estimate::tokens(&first[..=last]) as f32);
            let saving_per_line = (others as f32 * tokens - HEADING_COST) / (others + 1) as f32;
            if saving_per_line > best_saving {
                (best_saving, best_length) = (saving_per_line, shared.len());
            }
        }
        let run = later.iter().take_while(|line| best_length > 0 && line.starts_with(&first[..best_length])).count();
        lengths.extend(std::iter::repeat_n(best_length, run + 1));
    }
    lengths
}
