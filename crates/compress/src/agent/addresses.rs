//! States once the start that many web addresses in a text share.

use crate::collections::count_each;
use crate::line_ends;

const MARK: char = '§';
const MIN_ADDRESSES: usize = 4;
const MIN_START_BYTES: usize = 30;
/// A start ends at one of the first few slashes of an address.
const MAX_SLASHES: usize = 10;

/// Gives `None` unless one start is common, and the text does not use the mark itself.
pub(super) fn abbreviate(text: &str) -> Option<String> {
    let addresses = text.match_indices("https://").filter_map(|(at, _)| {
        let rest = &text[at..];
        rest[..rest.floor_char_boundary(200)].split(|c: char| c.is_whitespace() || "\"'<>()".contains(c)).next()
    });
    let starts =
        addresses.flat_map(|address| address.match_indices('/').take(MAX_SLASHES).map(move |(at, _)| &address[..at]));
    let counts = count_each(starts.filter(|start| start.len() >= MIN_START_BYTES));
    let common = counts.into_iter().filter(|(_, count)| *count >= MIN_ADDRESSES);
    let (start, _) = common.max_by_key(|&(start, count)| (start.len() * (count - 1), start))?;
    let heading = format!("[{MARK} stands for {start}]{}", line_ends::usual(text));
    (!text.contains(MARK)).then(|| heading + &text.replace(&format!("{start}/"), &format!("{MARK}/")))
}
