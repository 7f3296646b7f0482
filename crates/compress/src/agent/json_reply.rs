//! Shrinks a reply in JSON, also among a few other lines, and unwraps the output of a command that JSON only carries.

use std::ops::Range;

use super::repeats::{ShownPart, ShownTexts, hash};
use super::{Form, Idea, Occasion, shrink_text};
use crate::json::{self, Json, Style, Writer};
use crate::{Goal, Level, line_ends};

/// A wrapper such as `Exit code 1` or `<output>` has at most this many lines before the JSON.
const MAX_WRAPPER_LINES: usize = 8;
/// An output is unwrapped if it has this many lines, and the fields beside it take no more than this many bytes.
const MIN_OUTPUT_LINES: usize = 5;
const MAX_ENVELOPE_BYTES: usize = 300;
const OUTCOME_FIELDS: [&str; 4] = ["returncode", "exit_code", "exitCode", "stderr"];
const MOVED_BELOW: &str = "(below)";
/// From this size on, a reply loses the ends of the long texts in its lists.
const LONG_REPLY_BYTES: usize = 8000;
/// From this size on, even after that, it loses its unremarkable records too.
const VERY_LONG_REPLY_BYTES: usize = 32_000;
/// The long texts of a list share this many bytes, and each keeps at least the least.
const BYTES_FOR_TEXTS: usize = 6000;
const LEAST_BYTES_FOR_TEXT: usize = 400;
/// Leaving out fields that were shown must save this much.
const MIN_REPEATED_BYTES: usize = 160;

/// Gives `None` unless the observation is JSON that may be written in another way.
pub(super) fn shrink(observation: &str, occasion: Occasion<'_>, earlier: &ShownTexts) -> Option<Form> {
    if !occasion.ideas.has(Idea::Json) {
        return None;
    }
    let (span, mut reply) = find_json(observation)?;
    let (before, after) = (&observation[..span.start], &observation[span.end..]);
    if let Some(output) = take_output(&mut reply, occasion.shows_file) {
        let form = shrink_text(&output, occasion, earlier);
        let (envelope, end) = (reply.to_text(Style::Minified), line_ends::usual(&output));
        return Some(Form { text: [before, &envelope, end, &form.text, after].concat(), ..form });
    }
    if occasion.shows_file {
        return None;
    }
    if observation.contains("\\u") {
        drop_needless_escapes(&mut reply);
    }
    let mut form = Form::default();
    let may_leave_out = occasion.may_leave_out && occasion.ideas.has(Idea::LongReplies);
    form.is_lossy = may_leave_out && span.len() >= LONG_REPLY_BYTES && cut_long_texts(&mut reply, None);
    let is_very_long =
        may_leave_out && span.len() >= VERY_LONG_REPLY_BYTES && reply.estimated_bytes() >= VERY_LONG_REPLY_BYTES;
    let notice = match occasion.ideas.has(Idea::Repeats) && !form.is_lossy && !is_very_long {
        true => leave_out_repeated_fields(&mut reply, earlier, &mut form),
        false => String::new(),
    };
    let goal = Goal::new(if is_very_long { Level::Medium } else { Level::Agent }).asking(occasion.question);
    let mut writer = Writer::new(goal, span.len() / 2);
    writer.value(&reply);
    let written = if line_ends::usual(observation) == "\n" { writer.out } else { writer.out.replace('\n', "\r\n") };
    Some(Form { text: [before, &written, &notice, after].concat(), is_lossy: form.is_lossy || writer.is_lossy, ..form })
}

/// Finds JSON that takes up whole lines and most of the observation.
fn find_json(observation: &str) -> Option<(Range<usize>, Json<'_>)> {
    let starts = std::iter::once(0).chain(observation.match_indices('\n').map(|(at, _)| at + 1));
    starts.take(MAX_WRAPPER_LINES).filter(|&at| observation[at..].starts_with(['{', '['])).find_map(|start| {
        let mut parser = json::Parser::json(&observation[start..]);
        let reply = parser.value()?;
        let end = start + observation[start..observation.len() - parser.rest.len()].trim_end().len();
        let ends_line = observation[end..].lines().next().is_none_or(|rest| rest.trim().is_empty());
        (ends_line && 2 * (end - start) > observation.len()).then_some((start..end, reply))
    })
}

/// Takes the one text of many lines out of an envelope such as `{"returncode": 0, "output": "…"}`.
fn take_output(reply: &mut Json<'_>, shows_file: bool) -> Option<String> {
    let Json::Object(fields) = reply else { return None };
    let output = fields.iter().position(|(_, value)| matches!(value, Json::String(text) if text.contains("\\n")))?;
    let other_bytes: usize = fields.iter().map(|(name, value)| name.len() + value.estimated_bytes()).sum::<usize>()
        - fields[output].1.estimated_bytes();
    // What looks like an envelope may be the file itself, unless it says how the command ended.
    let has_outcome = fields.iter().any(|(name, _)| OUTCOME_FIELDS.contains(name));
    let (_, Json::String(written)) = &mut fields[output] else { return None };
    if (shows_file && !has_outcome) || other_bytes > MAX_ENVELOPE_BYTES {
        return None;
    }
    let output = json::unescaped(written).filter(|output| output.lines().nth(MIN_OUTPUT_LINES - 1).is_some())?;
    *written = MOVED_BELOW.into();
    Some(output)
}

/// Some programs escape `<`, `&` and every letter outside ASCII, each at a cost of several tokens.
fn drop_needless_escapes(value: &mut Json<'_>) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_needless_escapes),
        Json::Object(fields) => fields.iter_mut().for_each(|(_, value)| drop_needless_escapes(value)),
        Json::String(written) if written.contains("\\u") => {
            // A character that cannot be seen is better read as its escape.
            let is_visible = |text: &String| text.chars().all(|c| c.is_ascii() || c.is_alphanumeric());
            if let Some(text) = json::unescaped(written).filter(is_visible) {
                *written = json::escaped(&text).into();
            }
        }
        Json::String(_) | Json::Literal(_) => {}
    }
}

/// Cuts the long texts in the records of a list, and says whether it cut any. The text of a lone record stays, since
/// that is what the agent asked for.
fn cut_long_texts(value: &mut Json<'_>, room: Option<usize>) -> bool {
    let cut_each = |values: &mut dyn Iterator<Item = &mut Json<'_>>, room| {
        values.map(|value| cut_long_texts(value, room)).filter(|was_cut| *was_cut).count() > 0
    };
    match value {
        Json::Array(items) if items.len() > 1 && items.iter().all(|item| item.fields().is_some()) => {
            let room = (room.unwrap_or(BYTES_FOR_TEXTS) / items.len()).max(LEAST_BYTES_FOR_TEXT);
            cut_each(&mut items.iter_mut(), Some(room))
        }
        Json::Array(items) => cut_each(&mut items.iter_mut(), room),
        Json::Object(fields) => cut_each(&mut fields.iter_mut().map(|(_, value)| value), room),
        Json::String(written) => {
            let Some(room) = room.filter(|room| 2 * written.len() > 3 * room) else { return false };
            // A space is never inside an escape, and a text without one is an id or an address.
            let Some(cut) = written[..written.floor_char_boundary(room)].rfind(' ') else { return false };
            let rest = json::unescaped(&written[cut..]).unwrap_or_default();
            let notice = format!(" [… {} more characters left out]", rest.chars().count());
            *written = [&written[..cut], &notice].concat().into();
            true
        }
        Json::Literal(_) => false,
    }
}

/// Keeps of an object that was shown before only its first field and those that differ, and gives the notice for that.
fn leave_out_repeated_fields(reply: &mut Json<'_>, earlier: &ShownTexts, form: &mut Form) -> String {
    let Json::Object(fields) = reply else { return String::new() };
    // The first field names the object only if it holds an id. A status or a count says nothing of which one it is.
    if !fields.first().is_some_and(|(name, _)| name.ends_with("id") || name.ends_with("Id")) {
        return String::new();
    }
    let hashes: Vec<u64> = fields.iter().map(hash).collect();
    let latest = earlier.object_with(hashes[0]);
    form.shown = ShownPart { fields: hashes.clone(), lines: Vec::new() };
    let Some((source, old)) = latest else { return String::new() };
    let is_repeated = |at: usize| at > 0 && old.get(at) == Some(&hashes[at]);
    let repeated = || fields.iter().enumerate().filter(|(at, _)| is_repeated(*at)).map(|(_, field)| field);
    if repeated().map(|(_, value)| value.estimated_bytes()).sum::<usize>() < MIN_REPEATED_BYTES {
        return String::new();
    }
    let names: Vec<&str> = repeated().map(|(name, _)| *name).collect();
    *fields = std::mem::take(fields)
        .into_iter()
        .enumerate()
        .filter(|(at, _)| !is_repeated(*at))
        .map(|(_, field)| field)
        .collect();
    form.refers_to.push(source);
    format!(" [as shown earlier: {}]", names.join(", "))
}
