//! Finds the starts that runs of lines share.

use super::search::Hit;
use crate::estimate;

const LINES_AHEAD: usize = 64;
const MIN_BYTES: usize = 6;
const MAX_BYTES: usize = 200;
/// In tokens: a heading's mark and its line break, and those that end its run.
const HEADING_COST: f32 = 4.0;

/// For each line, where its outer and its inner prefix end. `None` is a line that stands apart.
pub(super) type Prefixes = Vec<Option<[usize; 2]>>;

/// The inner prefix is the file's name, and the outer one a folder.
pub(super) fn of_search(lines: &[&str]) -> Prefixes {
    let paths: Vec<Option<&str>> = lines.iter().map(|line| Hit::of(line).map(|hit| hit.path)).collect();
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

/// For each line, the length of the start that it shares with a run of neighbours. It ends with one of `ends`.
fn shared_starts(lines: &[&str], ends: &[u8]) -> Vec<usize> {
    let mut lengths = Vec::with_capacity(lines.len());
    while let Some((first, later)) = lines[lengths.len()..].split_first() {
        let (mut shared, mut worth) = (&first.as_bytes()[..first.len().min(MAX_BYTES)], None);
        let mut best = (0.0, 0);
        for (others, line) in (1..=LINES_AHEAD).zip(later) {
            let same = shared.iter().zip(line.bytes()).take_while(|(one, other)| **one == *other).count();
            let Some(last) =
                shared[..same].iter().rposition(|byte| ends.contains(byte)).filter(|last| last + 1 >= MIN_BYTES)
            else {
                break;
            };
            worth = worth.filter(|_| last + 1 == shared.len());
            shared = &shared[..=last];
            let tokens = *worth.get_or_insert_with(|| estimate::tokens(&first[..=last]) as f32);
            let saved_a_line = (others as f32 * tokens - HEADING_COST) / (others + 1) as f32;
            best = if saved_a_line > best.0 { (saved_a_line, shared.len()) } else { best };
        }
        let run =
            if best.1 == 0 { 0 } else { later.iter().take_while(|line| line.starts_with(&first[..best.1])).count() };
        lengths.extend(std::iter::repeat_n(best.1, run + 1));
    }
    lengths
}
