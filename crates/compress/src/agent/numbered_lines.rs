//! Writes a text line by line, without the lines that the prompt shows already and with fewer line numbers.

use std::fmt::Write;

use super::repeats::{Repeat, ShownLine, ShownTexts};
use super::{Form, Idea, Occasion};
use crate::line_ends;
use crate::words::split_digits;

/// Fewer numbered lines in a row may be rows of a table that happen to count up.
const MIN_NUMBERED_LINES: usize = 5;
/// With fewer numbered lines, the notice would cost what the numbers do.
const MIN_LINES_TO_THIN: usize = 12;
const NUMBER_EVERY: u32 = 10;
const THINNED_NOTICE: &str = "[most line numbers are left out]";
/// These many lines stay at each end of a repeat. They say which lines are meant, and an edit may quote them.
const LINES_AT_EACH_END: usize = 2;
/// Leaving out less than this does not pay for the notice.
const MIN_REPEAT_BYTES: usize = 160;

pub(super) struct Line<'a> {
    pub(super) number: Option<u32>,
    /// The number as it was written, with its padding and its separator.
    numbering: &'a str,
    pub(super) content: &'a str,
    pub(super) end: &'a str,
}

pub(super) fn write(text: &str, occasion: Occasion<'_>, earlier: &ShownTexts) -> Form {
    let lines = split_lines(text);
    let hashes: Vec<ShownLine> = lines.iter().map(ShownLine::of).collect();
    // In a table that counts its rows, the numbers are data.
    let has_added_numbers = occasion.may_add_line_numbers && !is_table(&lines);
    let needs_numbers = occasion.needs_line_numbers || !has_added_numbers;
    let may_refer = occasion.ideas.has(Idea::Repeats);
    let repeats = if may_refer { earlier.repeats_in(&hashes, needs_numbers) } else { Vec::new() };
    let mut gaps = repeats.into_iter().filter_map(|repeat| part_to_leave_out(repeat, &lines)).peekable();

    let may_change_numbers = occasion.ideas.has(Idea::LineNumbers) && has_added_numbers;
    let numbered = lines.iter().filter(|line| line.number.is_some()).count();
    let thins_numbers = may_change_numbers && !needs_numbers && numbered >= MIN_LINES_TO_THIN;
    let added_end = line_ends::usual(text);
    let mut form = Form { text: String::with_capacity(text.len()), ..Form::default() };
    if thins_numbers {
        form.text.extend([THINNED_NOTICE, added_end]);
    }
    let (mut at, mut previous_number) = (0, None);
    while let Some(line) = lines.get(at) {
        if let Some(gap) = gaps.next_if(|gap| gap.lines.start == at) {
            let _ = write!(form.text, "[… {} lines as shown earlier]{added_end}", gap.lines.len());
            let numbered_alike =
                |line: &ShownLine| ShownLine { number: line.number.filter(|_| needs_numbers), ..*line };
            form.shown.lines.extend(hashes[gap.lines.clone()].iter().map(numbered_alike));
            form.refers_to.push(gap.source);
            (at, previous_number) = (gap.lines.end, None);
            continue;
        }
        let follows_on = |number: u32| previous_number == number.checked_sub(1) && !number.is_multiple_of(NUMBER_EVERY);
        // A line that looks numbered by itself keeps its real number, so that it cannot be misread.
        let drops_number = thins_numbers && line.number.is_some_and(follows_on) && numbering_of(line.content).is_none();
        let numbering = match drops_number {
            true => "",
            false if may_change_numbers => line.numbering.trim_start_matches(' '),
            false => line.numbering,
        };
        form.text.extend([numbering, line.content, line.end]);
        form.shown.lines.push(ShownLine { number: line.number.filter(|_| !drops_number), ..hashes[at] });
        (at, previous_number) = (at + 1, line.number);
    }
    form
}

/// Whether the numbers may be the first column of a file whose columns are set apart by tabs.
fn is_table(lines: &[Line<'_>]) -> bool {
    let mut numbered = lines.iter().filter(|line| line.number.is_some());
    numbered.all(|line| line.content.trim_start().contains('\t') && !line.numbering.starts_with(' '))
}

fn part_to_leave_out(Repeat { lines: repeated, source }: Repeat, lines: &[Line<'_>]) -> Option<Repeat> {
    // A line with no word, such as a closing bracket, does not say where a repeat starts or ends.
    let has_word = |at: &usize| lines[*at].content.contains(char::is_alphanumeric);
    let start = repeated.clone().filter(has_word).nth(LINES_AT_EACH_END - 1)? + 1;
    let end = repeated.rev().filter(has_word).nth(LINES_AT_EACH_END - 1)?;
    let bytes: usize = lines.get(start..end)?.iter().map(|line| line.content.trim().len()).sum();
    (bytes >= MIN_REPEAT_BYTES).then_some(Repeat { lines: start..end, source })
}

/// Splits a text into lines. Only a line in a run of numbers that count up is taken to be numbered.
pub(super) fn split_lines(text: &str) -> Vec<Line<'_>> {
    let read = |(line, end)| {
        let (number, numbering) = numbering_of(line).map_or((None, ""), |(number, written)| (Some(number), written));
        (Line { number, numbering, content: &line[numbering.len()..], end }, line)
    };
    let mut lines: Vec<(Line<'_>, &str)> = text.split_inclusive('\n').map(line_ends::split).map(read).collect();
    let counts_up = |(one, _): &(Line<'_>, &str), (next, _): &(Line<'_>, &str)| {
        one.number.is_some_and(|number| number.checked_add(1) == next.number)
    };
    for (line, whole) in lines.chunk_by_mut(counts_up).filter(|run| run.len() < MIN_NUMBERED_LINES).flatten() {
        (line.number, line.numbering, line.content) = (None, "", whole);
    }
    lines.into_iter().map(|(line, _)| line).collect()
}

/// Reads a number as `cat -n` and the tools that show files write it.
fn numbering_of(line: &str) -> Option<(u32, &str)> {
    let (digits, rest) = split_digits(line.trim_start_matches(' '));
    let content = rest.strip_prefix(['\t', '→'])?;
    Some((digits.parse().ok()?, &line[..line.len() - content.len()]))
}
