//! Writes search results in their smallest form that gives back every byte:
//!
//! ```text
//! [shortened: hits by folder (») and file. …]
//! »src/server/
//! api.py
//! 12,40:    §1=raise NotImplementedError
//! 31 return None
//! cli.py
//! 7 §1
//! ```

use std::fmt::Write;

use foldhash::HashMap;

use super::kind::TextKind;
use super::line_shapes::hit_path;
use super::prefixes;
use crate::collections::count_each;
use crate::compressed::MAX_EXPANDED_BYTES;
use crate::words::split_digits;
use crate::{Compressed, estimate};

pub(super) const HEADING: &str =
    "[shortened: hits by folder (») and file. A space after the line numbers repeats the indent above, and §n text n]";
const FOLDER: char = '»';
/// This mark stands before a file's name that could be misread.
const FILE: char = '›';
const TEXT: char = '§';
const WHOLE: char = '¦';
/// The number of a text costs this many tokens each time that it is written.
const NUMBER_COST: usize = 2;

/// The lines of one file that say the same.
struct Group<'a> {
    numbers: Vec<u64>,
    /// What stands between the line number and the text: `:` or `-`, and the indent.
    opening: &'a str,
    text: &'a str,
}

enum Part<'a> {
    /// A file's path, the length of the folder in that path, and the file's hits.
    File(&'a str, usize, Vec<Group<'a>>),
    /// A line that is not a hit.
    Other(&'a str),
}

/// Groups the hits by folder and file. Returns `None` for text that is not search results.
pub(super) fn write(text: &str) -> Option<Compressed> {
    let lines: Vec<&str> = text.split('\n').collect();
    (TextKind::of(&lines) == Some(TextKind::Search)).then_some(())?;
    let parts = parts(&lines);
    let groups = parts.iter().flat_map(|part| if let Part::File(_, _, groups) = part { &groups[..] } else { &[] });
    let uses = count_each(groups.map(|group| group.text));
    let mut out = HEADING.to_owned();
    let mut numbered: HashMap<&str, usize> = HashMap::default();
    let (mut folder, mut opening) = ("", ":");
    for (place, part) in parts.iter().enumerate() {
        let ((hit_folder, file), groups) = match part {
            Part::File(path, folder_length, groups) => (path.split_at(*folder_length), groups),
            // This is what follows the final line end, and a mark here would take that end's place.
            Part::Other("") if place + 1 == parts.len() => {
                out.push('\n');
                continue;
            }
            Part::Other(line) => {
                let _ = write!(out, "\n{WHOLE}{line}");
                continue;
            }
        };
        if std::mem::replace(&mut folder, hit_folder) != hit_folder {
            let _ = write!(out, "\n{FOLDER}{folder}");
        }
        out.push('\n');
        let is_clear = file.starts_with(|c: char| c.is_ascii() && !c.is_ascii_digit());
        let _ = if is_clear { write!(out, "{file}") } else { write!(out, "{FILE}{file}") };
        for group in groups {
            let numbers: Vec<String> = group.numbers.iter().map(u64::to_string).collect();
            let is_alike = std::mem::replace(&mut opening, group.opening) == group.opening;
            let _ = write!(out, "\n{}{}", numbers.join(","), if is_alike { " " } else { opening });
            let (uses, next) = (uses[group.text], numbered.len() + 1);
            // A number in place of a text would hide the CR with which that line ends.
            let may_be_numbered = uses > 1 && !group.text.ends_with('\r');
            let _ = match numbered.get(group.text) {
                Some(number) => write!(out, "{TEXT}{number}"),
                None if may_be_numbered && (uses - 1) * estimate::tokens(group.text) > (uses + 1) * NUMBER_COST => {
                    numbered.insert(group.text, next);
                    write!(out, "{TEXT}{next}={}", group.text)
                }
                None => write!(out, "{}", group.text),
            };
        }
    }
    Some(Compressed { text: out, is_lossy: false })
}

/// Cuts the lines into parts. A file's part lasts while its line numbers rise, so that sorting by them
/// restores the order.
fn parts<'a>(lines: &[&'a str]) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let mut places = HashMap::default();
    let mut last_number = 0;
    for (line, ends) in lines.iter().zip(prefixes::of_search(lines)) {
        let Some(((path, number, opening, text), [folder, _])) = split(line).zip(ends) else {
            parts.push(Part::Other(line));
            continue;
        };
        if !matches!(parts.last(), Some(Part::File(known, ..)) if *known == path && last_number < number) {
            parts.push(Part::File(path, folder.min(path.len()), Vec::new()));
            places = HashMap::default();
        }
        if let Some(Part::File(_, _, groups)) = parts.last_mut() {
            let place = *places.entry((opening, text)).or_insert_with(|| {
                groups.push(Group { numbers: Vec::new(), opening, text });
                groups.len() - 1
            });
            groups[place].numbers.push(number);
        }
        last_number = number;
    }
    parts
}

/// Splits a hit into its path, line number, opening and text.
fn split(line: &str) -> Option<(&str, u64, &str, &str)> {
    let path = hit_path(line)?;
    let (digits, rest) = split_digits(&line[path.len() + 1..]);
    let (opening, text) = opening_and_text(rest)?;
    (!digits.starts_with('0') && !text.starts_with(TEXT)).then_some(())?;
    Some((path, digits.parse().ok()?, opening, text))
}

fn opening_and_text(rest: &str) -> Option<(&str, &str)> {
    let text = rest.strip_prefix([':', '-'])?.trim_start_matches([' ', '\t']);
    Some(rest.split_at(rest.len() - text.len()))
}

/// Undoes [`write`]. Returns `None` unless the text is what that gives.
pub(super) fn expand(text: &str) -> Option<String> {
    let mut lines = text.strip_prefix(HEADING)?.strip_prefix('\n')?.split('\n').peekable();
    let (mut out, mut texts) = (String::new(), Vec::new());
    let (mut folder, mut opening) = ("", ":");
    while let Some(line) = lines.next() {
        if let Some(whole) = line.strip_prefix(WHOLE) {
            out.extend(["\n", whole]);
            continue;
        }
        if line.is_empty() && lines.peek().is_none() {
            out.push('\n');
            continue;
        }
        if let Some(new) = line.strip_prefix(FOLDER) {
            folder = new;
            continue;
        }
        let (file, mut hits) = (line.strip_prefix(FILE).unwrap_or(line), Vec::new());
        while let Some(group) = lines.next_if(|line| line.starts_with(|c: char| c.is_ascii_digit())) {
            let (numbers, rest) = group.split_at(group.find(|c: char| !c.is_ascii_digit() && c != ',')?);
            let mut text;
            (opening, text) = rest.strip_prefix(' ').map(|text| (opening, text)).or_else(|| opening_and_text(rest))?;
            if let Some((number, rest)) = text.strip_prefix(TEXT).map(split_digits) {
                texts.extend(rest.strip_prefix('='));
                text = texts.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
            }
            for number in numbers.split(',') {
                hits.push((number.parse::<u64>().ok()?, opening, text));
            }
        }
        hits.sort_unstable();
        for (number, opening, text) in hits {
            let _ = write!(out, "\n{folder}{file}{}{number}{opening}{text}", &opening[..1]);
            (out.len() < MAX_EXPANDED_BYTES).then_some(())?;
        }
    }
    out.strip_prefix('\n').map(str::to_owned)
}
