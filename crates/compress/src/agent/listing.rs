//! Groups search results under their file, as ripgrep does in a terminal, and paths under their folder.

use foldhash::HashSet;

use crate::line_ends;
use crate::text::hit_path;

/// Gives `None` unless some lines in a row share a file or a folder.
pub(super) fn group(text: &str) -> Option<String> {
    let lines = text.split_inclusive('\n').map(line_ends::split);
    // A line of context, `path-7-text`, looks like a file with a date in its name. It is one only beside a hit in that path.
    let is_hit = |line: &str, path: &str| line[path.len()..].starts_with(':');
    let files: HashSet<&str> =
        lines.clone().filter_map(|(line, _)| hit_path(line).filter(|path| is_hit(line, path))).collect();
    let lines: Vec<Entry<'_>> = lines.map(|(line, end)| Entry::of(line, end, &files)).collect();
    let is_group = |group: &[Entry<'_>]| group.len() > 1;
    let groups = || lines.chunk_by(|one, next| !one.heading.is_empty() && one.heading == next.heading);
    // Among other lines, an indented line could not be told from a line of a group.
    if 2 * groups().filter(|group| is_group(group)).map(<[_]>::len).sum::<usize>() <= lines.len() {
        return None;
    }
    let mut grouped = String::with_capacity(text.len());
    for group in groups() {
        if is_group(group) {
            grouped.extend([group[0].heading, line_ends::usual(group[0].end)]);
            grouped.extend(group.iter().flat_map(|entry| [entry.indent, entry.rest, entry.end]));
        } else {
            grouped.extend([group[0].line, group[0].end]);
        }
    }
    Some(grouped)
}

struct Entry<'a> {
    line: &'a str,
    /// The file of a hit or the folder of a path. It is empty for any other line.
    heading: &'a str,
    indent: &'a str,
    rest: &'a str,
    end: &'a str,
}

impl<'a> Entry<'a> {
    fn of(line: &'a str, end: &'a str, files_with_hits: &HashSet<&str>) -> Entry<'a> {
        let path = (!files_with_hits.is_empty())
            .then(|| hit_path(line))
            .flatten()
            .filter(|path| files_with_hits.contains(path));
        let (heading, indent, rest) = match (path, line.trim_end_matches('/').rfind('/')) {
            (Some(path), _) if !path.starts_with([' ', '\t']) => (path, "", &line[path.len() + 1..]),
            (None, Some(slash)) if !line.contains([' ', '\t', ':']) => (&line[..=slash], " ", &line[slash + 1..]),
            _ => ("", "", line),
        };
        Entry { line, heading, indent, rest, end }
    }
}
