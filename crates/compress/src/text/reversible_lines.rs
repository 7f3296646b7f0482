//! Writes lines with what they share stated once, in a form that gives back every byte:
//!
//! ```text
//! [shortened: » and › give the start of the lines below them; …]
//! »2025-03-04 10:00:
//! §1=§ INFO job § finished with § rows
//! §1 02 alpha 17
//! §1 04 beta 920
//! 05 retrying
//! ×40
//! ```

use std::fmt::Write;

use super::kind::TextKind;
use super::line_groups::LineGroups;
use super::{json_blocks, prefixes};
use crate::compressed::MAX_EXPANDED_BYTES;
use crate::words::split_digits;
use crate::{Compressed, Goal, Level, estimate};

pub(super) const HEADING: &str = "[shortened: ";
const PREFIXES: [char; 2] = ['»', '›'];
const PATTERN: char = '§';
const REPEAT: char = '×';
const BLOCK: char = '¤';
/// The rest of the line is a whole line, whatever it starts with.
const WHOLE: char = '¦';
const MARKS: [char; 6] = [PREFIXES[0], PREFIXES[1], PATTERN, REPEAT, BLOCK, WHOLE];
const LEGEND: [(&[char], &str); 5] = [
    (&PREFIXES, "» and › give the start of the lines below them"),
    (&[PATTERN], "§n fills each § of pattern n"),
    (&[REPEAT], "×n means the line above n times"),
    (&[BLOCK], "¤ marks JSON"),
    (&[WHOLE], "¦ marks a whole line"),
];
/// Naming a pattern costs this many tokens on each line.
const PATTERN_COST: usize = 3;

/// Writes the text with a legend of the marks that it uses. Returns `None` if nothing was stated once.
pub(super) fn write(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let lines: Vec<&str> = text.split('\n').collect();
    let mut writer = Writer { is_plain: goal.level == Level::Plain, ..Writer::default() };
    writer.out.reserve(text.len() / 2);
    let mut is_lossy = false;
    // The lines before `written` are in the output, and no block of JSON starts before the byte `checked`.
    let (mut written, mut checked) = (0, 0);
    for (at, line) in lines.iter().enumerate() {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        if at < written || start < checked || !line.starts_with(['[', '{']) {
            continue;
        }
        match json_blocks::compress_at_start(&text[start..], goal) {
            Ok((block, line_count)) => {
                writer.lines(&lines[written..at]);
                let _ = write!(writer.out, "\n{BLOCK}{}", block.text);
                is_lossy |= block.is_lossy;
                written = at + line_count;
            }
            Err(length) => checked = start + length,
        }
    }
    writer.lines(&lines[written..]);
    writer.end_like(text);
    let is_used = |marks: &[char]| marks.iter().any(|mark| writer.out.contains(&format!("\n{mark}")));
    let legend: Vec<&str> = LEGEND.iter().filter(|(marks, _)| is_used(marks)).map(|(_, meaning)| *meaning).collect();
    let with_legend = || Compressed { text: format!("{HEADING}{}]{}", legend.join("; "), writer.out), is_lossy };
    (!legend.is_empty()).then(with_legend)
}

/// The output so far. Each line is written with the break before it.
#[derive(Default)]
struct Writer<'a> {
    out: String,
    prefixes: [&'a str; 2],
    pattern_count: usize,
    /// Whether the lines of a log stay whole.
    is_plain: bool,
}

impl<'a> Writer<'a> {
    fn lines(&mut self, all: &[&'a str]) {
        let kind = TextKind::of(all).filter(|kind| !matches!(kind, TextKind::Diff | TextKind::Table));
        let runs: Vec<&[&str]> = all.chunk_by(|one, other| kind.is_some() && one == other && one.len() > 3).collect();
        let lines: Vec<&str> = runs.iter().map(|run| run[0]).collect();
        let kind = kind.filter(|kind| !self.is_plain || *kind != TextKind::Log);
        let ends = match kind {
            Some(TextKind::Search) => prefixes::of_search(&lines),
            Some(_) => prefixes::of_log(&lines),
            None => vec![Some([0, 0]); lines.len()],
        };
        let rests: Vec<&str> =
            lines.iter().zip(&ends).map(|(line, ends)| &line[ends.map_or(0, |ends| ends[1])..]).collect();
        let groups = LineGroups::of(if kind == Some(TextKind::Log) { &rests } else { &[] });
        let shared = groups.shared_words(&rests);
        let mut numbers = vec![None; shared.len()];
        for (at, run) in runs.iter().enumerate() {
            let ends = if rests[at].starts_with(MARKS) { None } else { ends[at] };
            if let Some([outer, inner]) = ends {
                self.set_prefixes([&run[0][..outer], &run[0][outer..inner]]);
            }
            // A pattern would take the CR of a line's end away from it, or move another CR there.
            let may_have_pattern = kind == Some(TextKind::Log) && !rests[at].contains('\r');
            let pattern = may_have_pattern.then(|| groups.of_line[at]).and_then(|group| {
                let words = shared[group].as_ref()?;
                let number = numbers[group].get_or_insert_with(|| self.define_pattern(words, groups.sizes[group]));
                Some((words, (*number)?))
            });
            let _ = match (ends, pattern) {
                (None, _) => write!(self.out, "\n{WHOLE}{}", run[0]),
                (_, Some((words, number))) => {
                    let values = rests[at].split(' ').zip(words).filter(|(_, shared)| shared.is_none());
                    let values: String = values.flat_map(|(value, _)| [" ", value]).collect();
                    write!(self.out, "\n{PATTERN}{number}{values}")
                }
                _ => write!(self.out, "\n{}", rests[at]),
            };
            if run.len() > 1 {
                let _ = write!(self.out, "\n{REPEAT}{}", run.len());
            }
        }
    }

    /// Makes the output end with a line end exactly if the text does.
    fn end_like(&mut self, text: &str) {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        if last_line.is_empty() && self.out.ends_with(WHOLE) {
            // The nothing that follows a final line end needs no mark once no prefix is in force.
            self.out.truncate(self.out.len() - "\n".len() - WHOLE.len_utf8());
            self.set_prefixes(["", ""]);
            self.out.push('\n');
        } else if !last_line.is_empty() && self.out.ends_with('\n') {
            // The prefixes are all of the last line, so nothing was written for it.
            let _ = write!(self.out, "{WHOLE}{last_line}");
        }
    }

    /// Writes the prefixes that change. A new outer prefix clears the inner one.
    fn set_prefixes(&mut self, wanted: [&'a str; 2]) {
        if wanted[0] != self.prefixes[0] {
            let _ = write!(self.out, "\n{}{}", PREFIXES[0], wanted[0]);
            self.prefixes[1] = "";
        }
        if wanted[1] != self.prefixes[1] {
            let _ = write!(self.out, "\n{}{}", PREFIXES[1], wanted[1]);
        }
        self.prefixes = wanted;
    }

    /// Writes a pattern and returns its number, if `uses` lines make that worth while.
    fn define_pattern(&mut self, words: &[Option<&str>], uses: usize) -> Option<usize> {
        let pattern = words.iter().map(|word| word.unwrap_or("§")).collect::<Vec<_>>().join(" ");
        let fixed = estimate::tokens(&words.iter().flatten().copied().collect::<Vec<_>>().join(" "));
        if uses * fixed.saturating_sub(PATTERN_COST) <= 2 * (fixed + words.len()) || words.contains(&Some("§")) {
            return None;
        }
        self.pattern_count += 1;
        let _ = write!(self.out, "\n{PATTERN}{}={pattern}", self.pattern_count);
        Some(self.pattern_count)
    }
}

/// Returns the text from its first line break on, if it opens with a legend.
pub(super) fn after_heading(text: &str) -> Option<&str> {
    let is_known = |meaning: &str| LEGEND.iter().any(|(_, known)| *known == meaning);
    let (legend, rest) = text.strip_prefix(HEADING).and_then(|text| Some(text.split_at(text.find('\n')?)))?;
    legend.strip_suffix(']')?.split("; ").all(is_known).then_some(rest)
}

/// Undoes [`write`]. Returns `None` unless the text is what that gives.
pub(super) fn expand(text: &str) -> Option<String> {
    let mut rest = after_heading(text)?;
    let (mut out, mut last_start) = (String::new(), 0);
    let (mut prefixes, mut patterns) = (["", ""], Vec::new());
    while let Some(next) = rest.strip_prefix('\n') {
        let line;
        (line, rest) = next.split_at(next.find('\n').unwrap_or(next.len()));
        let mark = line.chars().next().filter(|first| MARKS.contains(first));
        let content = &line[mark.map_or(0, char::len_utf8)..];
        let start = out.len();
        match mark {
            None => out.extend(["\n", prefixes[0], prefixes[1], line]),
            Some(WHOLE) => out.extend(["\n", content]),
            Some(BLOCK) => {
                let original;
                (original, rest) = json_blocks::read(&next[BLOCK.len_utf8()..])?;
                out.extend(["\n", &original]);
            }
            Some(REPEAT) => {
                let more = content.parse::<usize>().ok()?.checked_sub(1)?;
                if last_start == start || (start - last_start).checked_mul(more)? >= MAX_EXPANDED_BYTES {
                    return None;
                }
                (0..more).for_each(|_| out.extend_from_within(last_start..start));
            }
            Some(PATTERN) => {
                let (number, values) = split_digits(content);
                if let Some(pattern) = values.strip_prefix('=') {
                    patterns.push(pattern);
                } else {
                    let mut values = values.split(' ').skip(1);
                    let words = patterns.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.split(' ');
                    let fill = |word| if word == "§" { values.next() } else { Some(word) };
                    let filled: Vec<&str> = words.map(fill).collect::<Option<_>>()?;
                    out.extend(["\n", prefixes[0], prefixes[1], &filled.join(" ")]);
                }
            }
            Some(mark) => prefixes = if mark == PREFIXES[0] { [content, ""] } else { [prefixes[0], content] },
        }
        last_start = start;
        (out.len() < MAX_EXPANDED_BYTES).then_some(())?;
    }
    out.strip_prefix('\n').filter(|_| rest.is_empty()).map(str::to_owned)
}
