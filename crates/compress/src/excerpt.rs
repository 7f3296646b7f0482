//! Gives back a part of an original: a range, a field, or the matches of a query.

use std::fmt::Write;
use std::ops::Range;

use crate::json::{self, RecordList};
use crate::line_ends;
use crate::question::QuestionTerms;
use crate::text::sentences;

const MAX_MATCHES: usize = 40;
/// A match comes with at most this many of the indented lines under it, such as a function's body or a trace.
const MAX_LINES_UNDER: usize = 200;
/// Where lines are longer than this on average, they are paragraphs.
const MAX_LINE_BYTES: usize = 400;
/// A query that matches more records than this is about them all, if it names their fields.
const FEW_RECORDS: usize = 10;

/// The part of an original that is asked for. With nothing set, it is the whole.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Wanted<'t> {
    /// The records or lines to give back, counted from 1: `7`, `20-40` or `20-`.
    pub range: &'t str,
    /// The fields of JSON to give back, with commas between them and dots for nesting.
    pub field: &'t str,
    /// The words to look for.
    pub query: &'t str,
}

/// Returns the wanted part of an original. The error is a sentence that tells a model what to ask for instead.
pub fn excerpt(original: &str, wanted: Wanted<'_>) -> Result<String, String> {
    excerpt_with_line_end(original, wanted, line_ends::usual(original))
}

/// Takes the excerpt from JSON or text. The lines that it adds, such as a heading, end with `line_end`.
fn excerpt_with_line_end(original: &str, wanted: Wanted<'_>, line_end: &str) -> Result<String, String> {
    let wanted = Wanted { range: wanted.range.trim(), field: wanted.field.trim(), query: wanted.query.trim() };
    if [wanted.range, wanted.field, wanted.query].iter().all(|part| part.is_empty()) {
        return Ok(original.to_owned());
    }
    let json = json::parse_json_or_lines(original);
    if let Some((value, is_field)) = json.as_ref().and_then(|json| json::part_to_search(json, wanted.field)) {
        let line_end = if value.contains('\n') { line_ends::usual(&value) } else { line_end };
        let field = if is_field { "" } else { wanted.field };
        return excerpt_with_line_end(&value, Wanted { field, ..wanted }, line_end);
    }
    match json.as_ref().map(RecordList::of) {
        Some(list) => excerpt_of_records(&list, wanted, line_end),
        None if wanted.field.is_empty() => excerpt_of_text(original, wanted, line_end),
        None => Err("It is not JSON, so it has no fields. Ask for a range or a query.".to_owned()),
    }
}

fn excerpt_of_records(list: &RecordList<'_>, wanted: Wanted<'_>, line_end: &str) -> Result<String, String> {
    let within = parse_range(wanted.range, list.len(), "records")?;
    let fields: Vec<&str> = wanted.field.split(',').map(str::trim).filter(|field| !field.is_empty()).collect();
    if let Some(unknown) = fields.iter().find(|field| !list.has_field(field)) {
        return Err(format!("No record has the field {unknown}. They have: {}.", list.field_names().join(", ")));
    }
    let write = |row: usize, fields: &[&str]| format!("{line_end}{}", list.to_text(row, fields));
    let whole = |fields: &[&str]| {
        let heading = format!("Records {}-{} of {}:", within.start + 1, within.end, list.len());
        heading + &within.clone().map(|row| write(row, fields)).collect::<String>()
    };
    if wanted.query.is_empty() {
        return Ok(whole(&fields));
    }
    let query = QuestionTerms::new(wanted.query);
    let texts: Vec<String> = within.clone().map(|row| list.values(row)).collect();
    let found = best_matches(&query.relevance(texts.iter().map(String::as_str)));
    let named: Vec<&str> = list.field_names().into_iter().filter(|name| query.has_word(name)).collect();
    if !named.is_empty() && !(1..=FEW_RECORDS).contains(&found.len()) {
        return Ok(whole(&[fields, named].concat()));
    }
    let shown: String = found.iter().take(MAX_MATCHES).map(|row| write(within.start + row, &fields)).collect();
    Ok(heading_of_matches(found.len(), list.len(), "records")? + &shown)
}

fn excerpt_of_text(text: &str, wanted: Wanted<'_>, line_end: &str) -> Result<String, String> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_by_sentence = text.len() > MAX_LINE_BYTES * lines.len();
    let (units, name) = if is_by_sentence { (sentences::split(text), "sentences") } else { (lines, "lines") };
    let within = parse_range(wanted.range, units.len(), name)?;
    if wanted.query.is_empty() {
        let heading = format!("The {name} {}-{} of {}:{line_end}", within.start + 1, within.end, units.len());
        return Ok(heading + &units[within].concat());
    }
    let found = best_matches(&QuestionTerms::new(wanted.query).relevance(units[within.clone()].iter().copied()));
    let mut out = heading_of_matches(found.len(), units.len(), name)?;
    let mut next = 0;
    let mut own_end = "";
    let indent = |line: &str| if line.trim().is_empty() { usize::MAX } else { line.len() - line.trim_start().len() };
    for at in found.into_iter().take(MAX_MATCHES).map(|at| within.start + at) {
        let under = units[at + 1..].iter().take(MAX_LINES_UNDER).take_while(|line| indent(line) > indent(units[at]));
        let end = at + 1 + under.count();
        for (number, unit) in (1..).zip(&units).take(end).skip(at.max(next)) {
            out.push_str(if own_end.ends_with('\n') { own_end } else { line_end });
            let (content, unit_end) = line_ends::split(unit);
            own_end = if is_by_sentence { line_ends::after_last_word(unit) } else { unit_end };
            let _ = write!(out, "{number}: {}", if is_by_sentence { content.trim_end() } else { content });
        }
        next = next.max(end);
    }
    Ok(out + own_end)
}

/// Returns the indices that score at least half of the most that any does.
fn best_matches(scores: &[f32]) -> Vec<usize> {
    let most = scores.iter().copied().fold(0.0, f32::max);
    (0..scores.len()).filter(|&at| most > 0.0 && 2.0 * scores[at] >= most).collect()
}

fn heading_of_matches(found: usize, all: usize, name: &str) -> Result<String, String> {
    match found {
        0 => Err(format!("None of the {all} {name} matches. Ask with other words, for a range, or for the whole.")),
        1..=MAX_MATCHES => Ok(format!("The best matches, {found} of {all} {name}:")),
        _ => Ok(format!("The first {MAX_MATCHES} of {found} matches among {all} {name}; add a range for later ones:")),
    }
}

fn parse_range(text: &str, count: usize, name: &str) -> Result<Range<usize>, String> {
    let (first, last) = text.split_once(['-', '–', ':', '.']).unwrap_or((text, text));
    let number = |digits: &str, default: usize| match digits.trim_matches([' ', '.']) {
        "" => Some(default),
        digits => digits.parse().ok(),
    };
    let range = number(first, 1).zip(number(last, count)).map(|(first, last)| first.saturating_sub(1)..last.min(count));
    range.filter(|range| !range.is_empty()).ok_or_else(|| format!("Give a range within the {name} 1-{count}."))
}
