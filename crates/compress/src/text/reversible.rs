//! Lines with what they share stated once, in a form that gives back every byte:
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

use super::kind::Kind;
use super::patterns::Signatures;
use super::{blocks, prefixes};
use crate::{Compressed, Goal, Level, MAX_BYTES, estimate};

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
/// In tokens: what naming a pattern costs on each line.
const PATTERN_COST: usize = 3;

/// `None` if nothing was stated once.
pub(super) fn write(text: &str, goal: Goal<'_>) -> Option<Compressed> {
    let lines: Vec<&str> = text.split('\n').collect();
    let mut writer = Writer {
        out: String::with_capacity(text.len() / 2),
        prefixes: ["", ""],
        patterns: 0,
        is_plain: goal.level == Level::Plain,
    };
    let mut is_lossy = false;
    let (mut at, mut written, mut checked) = (0, 0, 0);
    while let Some(line) = lines.get(at) {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        match Some(start)
            .filter(|start| *start >= checked && line.starts_with(['[', '{']))
            .map(|start| blocks::at(&text[start..], goal))
        {
            Some(Ok(block)) => {
                writer.lines(&lines[written..at]);
                let _ = write!(writer.out, "\n{BLOCK}{}", block.written);
                is_lossy |= block.is_lossy;
                at += block.lines - 1;
                written = at + 1;
            }
            Some(Err(length)) => checked = start + length,
            None => {}
        }
        at += 1;
    }
    writer.lines(&lines[written..]);
    writer.end_like(text);
    let is_used = |marks: &[char]| marks.iter().any(|mark| writer.out.contains(&format!("\n{mark}")));
    let legend: Vec<&str> = LEGEND.iter().filter(|(marks, _)| is_used(marks)).map(|(_, meaning)| *meaning).collect();
    (!legend.is_empty())
        .then(|| Compressed { text: format!("{HEADING}{}]{}", legend.join("; "), writer.out), is_lossy })
}

/// Each line is written with the break before it.
struct Writer<'a> {
    out: String,
    prefixes: [&'a str; 2],
    patterns: usize,
    /// Whether the lines of a log stay whole.
    is_plain: bool,
}

impl<'a> Writer<'a> {
    fn lines(&mut self, all: &[&'a str]) {
        let kind = Kind::of(all).filter(|kind| !matches!(kind, Kind::Diff | Kind::Table));
        let runs: Vec<&[&str]> = all.chunk_by(|one, other| kind.is_some() && one == other && one.len() > 3).collect();
        let lines: Vec<&str> = runs.iter().map(|run| run[0]).collect();
        let kind = kind.filter(|kind| !self.is_plain || *kind != Kind::Log);
        let ends = match kind {
            Some(Kind::Search) => prefixes::of_search(&lines),
            Some(_) => prefixes::of_log(&lines),
            None => vec![Some([0, 0]); lines.len()],
        };
        let rests: Vec<&str> =
            lines.iter().zip(&ends).map(|(line, ends)| &line[ends.map_or(0, |ends| ends[1])..]).collect();
        let signatures = Signatures::of(if kind == Some(Kind::Log) { &rests } else { &[] });
        let (shared, mut numbers) = (signatures.shared_words(&rests), vec![None; signatures.group_count()]);
        for (at, run) in runs.iter().enumerate() {
            let ends = ends[at].filter(|_| !rests[at].starts_with(MARKS));
            ends.into_iter().for_each(|[outer, inner]| self.set_prefixes([&run[0][..outer], &run[0][outer..inner]]));
            // A pattern would take the CR of a line's end away from it, or move another CR there.
            let may_have_pattern = kind == Some(Kind::Log) && !rests[at].contains('\r');
            let pattern = may_have_pattern.then(|| signatures.group(at)).and_then(|group| {
                let words = shared[group].as_ref()?;
                Some((words, (*numbers[group].get_or_insert_with(|| self.define(words, signatures.count(at))))?))
            });
            let _ = match (ends, pattern) {
                (None, _) => write!(self.out, "\n{WHOLE}{}", run[0]),
                (_, Some((words, number))) => {
                    let values = rests[at].split(' ').zip(words).filter(|(_, shared)| shared.is_none());
                    write!(
                        self.out,
                        "\n{PATTERN}{number}{}",
                        values.flat_map(|(value, _)| [" ", value]).collect::<String>()
                    )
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
            self.out.push(WHOLE);
            self.out.push_str(last_line);
        }
    }

    /// A new outer prefix clears the inner one.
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
    fn define(&mut self, words: &[Option<&str>], uses: usize) -> Option<usize> {
        let pattern = words.iter().map(|word| word.unwrap_or("§")).collect::<Vec<_>>().join(" ");
        let fixed = estimate::tokens(&words.iter().flatten().copied().collect::<Vec<_>>().join(" "));
        (uses * fixed.saturating_sub(PATTERN_COST) > 2 * (fixed + words.len()) && !words.contains(&Some("§"))).then(
            || {
                self.patterns += 1;
                let _ = write!(self.out, "\n{PATTERN}{}={pattern}", self.patterns);
                self.patterns
            },
        )
    }
}

/// The text from its first line break on, if it opens with a legend.
pub(super) fn after_heading(text: &str) -> Option<&str> {
    let (legend, rest) = text.strip_prefix(HEADING).and_then(|text| Some(text.split_at(text.find('\n')?)))?;
    legend
        .strip_suffix(']')?
        .split("; ")
        .all(|meaning| LEGEND.iter().any(|(_, known)| *known == meaning))
        .then_some(rest)
}

/// `None` unless the text is what [`write`] gives.
pub(super) fn expand(text: &str) -> Option<String> {
    let mut rest = after_heading(text)?;
    let (mut out, mut last_start) = (String::new(), 0);
    let (mut prefixes, mut patterns) = (["", ""], Vec::new());
    while let Some(next) = rest.strip_prefix('\n') {
        let line;
        (line, rest) = next.split_at(next.find('\n').unwrap_or(next.len()));
        let mark = line.chars().next().filter(|first| MARKS.contains(first));
        let (content, start) = (&line[mark.map_or(0, char::len_utf8)..], out.len());
        match mark {
            None => out.extend(["\n", prefixes[0], prefixes[1], line]),
            Some(WHOLE) => out.extend(["\n", content]),
            Some(BLOCK) => {
                let original;
                (original, rest) = blocks::read(&next[BLOCK.len_utf8()..])?;
                out.extend(["\n", &original]);
            }
            Some(REPEAT) => {
                let (last, more) = (last_start..start, content.parse::<usize>().ok()?.checked_sub(1)?);
                (!last.is_empty() && last.len().checked_mul(more)? < MAX_BYTES)
                    .then(|| (0..more).for_each(|_| out.extend_from_within(last.clone())))?;
            }
            Some(PATTERN) => {
                let (number, values) =
                    content.split_at(content.find(|c: char| !c.is_ascii_digit()).unwrap_or(content.len()));
                match values.strip_prefix('=') {
                    Some(pattern) => patterns.push(pattern),
                    None => {
                        let mut values = values.split(' ').skip(1);
                        let words = patterns.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.split(' ');
                        let filled: Vec<&str> = words
                            .map(|word| if word == "§" { values.next() } else { Some(word) })
                            .collect::<Option<_>>()?;
                        out.extend(["\n", prefixes[0], prefixes[1], &filled.join(" ")]);
                    }
                }
            }
            Some(mark) => prefixes = if mark == PREFIXES[0] { [content, ""] } else { [prefixes[0], content] },
        }
        last_start = start;
        (out.len() < MAX_BYTES).then_some(())?;
    }
    out.strip_prefix('\n').filter(|_| rest.is_empty()).map(str::to_owned)
}
