//! Gives back a part of an original: a range, a field, or the matches of a query.

use std::fmt::Write;
use std::ops::Range;

use crate::json::{self, Listing};
use crate::line_ends;
use crate::text::sentences;
use crate::words::Asked;

const MAX_MATCHES: usize = 40;
/// Of the indented lines under a match, such as a function's body or a trace.
const MAX_LINES_UNDER: usize = 200;
/// Where lines are longer than this on average, they are paragraphs.
const MAX_LINE_BYTES: usize = 400;
/// A query that matches more records than this is about them all, if it names their fields.
const FEW_RECORDS: usize = 10;

/// The part of an original that is asked for. With nothing set, it is the whole.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Wanted<'a> {
    /// Records or lines, counted from 1: `7`, `20-40` or `20-`.
    pub range: &'a str,
    /// Fields of JSON, with commas between them and dots for nesting.
    pub field: &'a str,
    /// Words to look for.
    pub query: &'a str,
}

/// The wanted part. The error is a sentence that tells a model what to ask for instead.
pub fn excerpt(original: &str, wanted: Wanted<'_>) -> Result<String, String> {
    of_any(original, wanted, line_ends::usual(original))
}

/// `line_end` is for the lines that are added, such as a heading.
fn of_any(original: &str, wanted: Wanted<'_>, line_end: &str) -> Result<String, String> {
    let wanted = Wanted { range: wanted.range.trim(), field: wanted.field.trim(), query: wanted.query.trim() };
    if [wanted.range, wanted.field, wanted.query].iter().all(|part| part.is_empty()) {
        return Ok(original.to_owned());
    }
    let json = json::records(original);
    if let Some((value, is_field)) = json.as_ref().and_then(|json| json::narrow(json, wanted.field)) {
        let line_end = if value.contains('\n') { line_ends::usual(&value) } else { line_end };
        return of_any(&value, Wanted { field: if is_field { "" } else { wanted.field }, ..wanted }, line_end);
    }
    match json.as_ref().map(Listing::of) {
        Some(listing) => of_records(&listing, wanted, line_end),
        None if wanted.field.is_empty() => of_text(original, wanted, line_end),
        None => Err("It is not JSON, so it has no fields. Ask for a range or a query.".to_owned()),
    }
}

fn of_records(listing: &Listing<'_, '_>, wanted: Wanted<'_>, line_end: &str) -> Result<String, String> {
    let within = range(wanted.range, listing.len(), "records")?;
    let fields: Vec<&str> = wanted.field.split(',').map(str::trim).filter(|field| !field.is_empty()).collect();
    if let Some(unknown) = fields.iter().find(|field| !listing.has_field(field)) {
        return Err(format!("No record has the field {unknown}. They have: {}.", listing.field_names().join(", ")));
    }
    let write = |rows: &mut dyn Iterator<Item = usize>, fields: &[&str]| -> String {
        rows.map(|row| format!("{line_end}{}", listing.written(row, fields))).collect()
    };
    let whole = |fields: &[&str]| {
        let heading = format!("Records {}-{} of {}:", within.start + 1, within.end, listing.len());
        heading + &write(&mut within.clone(), fields)
    };
    if wanted.query.is_empty() {
        return Ok(whole(&fields));
    }
    let asked = Asked::new(wanted.query);
    let texts: Vec<String> = within.clone().map(|row| listing.values(row)).collect();
    let found = best(&asked.relevance(texts.iter().map(String::as_str)));
    let named: Vec<&str> = listing.field_names().into_iter().filter(|name| asked.has_word(name)).collect();
    if !named.is_empty() && !(1..=FEW_RECORDS).contains(&found.len()) {
        return Ok(whole(&[fields, named].concat()));
    }
    let shown = write(&mut found.iter().take(MAX_MATCHES).map(|row| within.start + row), &fields);
    Ok(heading_of_matches(found.len(), listing.len(), "records")? + &shown)
}

fn of_text(text: &str, wanted: Wanted<'_>, line_end: &str) -> Result<String, String> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_by_sentence = text.len() > MAX_LINE_BYTES * lines.len();
    let (units, name) = match is_by_sentence {
        true => (sentences::split(text), "sentences"),
        false => (lines, "lines"),
    };
    let within = range(wanted.range, units.len(), name)?;
    if wanted.query.is_empty() {
        return Ok(format!(
            "The {name} {}-{} of {}:{line_end}{}",
            within.start + 1,
            within.end,
            units.len(),
            units[within.clone()].concat()
        ));
    }
    let found = best(&Asked::new(wanted.query).relevance(units[within.clone()].iter().copied()));
    let (mut out, mut next) = (heading_of_matches(found.len(), units.len(), name)?, 0);
    let mut own_end = "";
    let indent = |line: &str| if line.trim().is_empty() { usize::MAX } else { line.len() - line.trim_start().len() };
    for at in found.into_iter().take(MAX_MATCHES).map(|at| within.start + at) {
        let under = units[at + 1..].iter().take(MAX_LINES_UNDER).take_while(|line| indent(line) > indent(units[at]));
        let end = at + 1 + under.count();
        for (number, unit) in (1..).zip(&units).take(end).skip(at.max(next)) {
            out.push_str(if own_end.ends_with('\n') { own_end } else { line_end });
            let content;
            (content, own_end) = match is_by_sentence {
                true => (unit.trim_end(), line_ends::after_last_word(unit)),
                false => line_ends::split(unit),
            };
            let _ = write!(out, "{number}: {content}");
        }
        next = next.max(end);
    }
    Ok(out + own_end)
}

/// The indices that score at least half of the most that any does.
fn best(scores: &[f32]) -> Vec<usize> {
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

fn range(text: &str, count: usize, name: &str) -> Result<Range<usize>, String> {
    let (first, last) = text.split_once(['-', '–', ':', '.']).unwrap_or((text, text));
    let number = |digits: &str, default: usize| match digits.trim_matches([' ', '.']) {
        "" => Some(default),
        digits => digits.parse().ok(),
    };
    let range = number(first, 1).zip(number(last, count)).map(|(first, last)| first.saturating_sub(1)..last.min(count));
    range.filter(|range| !range.is_empty()).ok_or_else(|| format!("Give a range within the {name} 1-{count}."))
}
