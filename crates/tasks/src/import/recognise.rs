//! Tells a file's format from its start.

use anyhow::Result;
use pressgauge_logs::{FileStart, Layout, LogFormat, unreadable_log};
use pressgauge_support::TextFile;
use serde::de::IgnoredAny;

use super::table::Table;
use crate::manifest::Definition;

/// A file with such a name is meant to be JSON, so that damage is an error and not a text payload.
const JSON_EXTENSIONS: [&str; 4] = ["jsonl", "ndjson", "har", "traj"];

/// The field in which a file may keep its list of requests or questions.
static WRAPPERS: [[&str; 1]; 4] = [["requests"], ["cases"], ["questions"], ["data"]];
/// A record with `input` and any other field is more likely data than a request.
const RESPONSES_PARAMETERS: &str = "input model instructions tools tool_choice temperature top_p max_output_tokens stream store \
    metadata reasoning text include user previous_response_id parallel_tool_calls prompt_cache_key truncation service_tier";

pub(super) enum Format {
    Log(&'static dyn LogFormat),
    /// It looks like a log of this kind, in a format that cannot be read.
    UnreadableLog(&'static str),
    /// Request bodies, our cases, or the lines of a batch file.
    Requests(Layout),
    LmEval(Layout),
    Squad,
    Hotpot(Layout),
    Bfcl(Layout),
    HumanEval(Layout),
    Questions(Layout),
    Table(Table),
    /// A table with half a header: alone it is an error, and in a folder a payload.
    HalfTable(String),
    Payload,
    Empty,
    Binary,
}

pub(super) fn format(file: &TextFile, definition: &Definition) -> Result<Format> {
    let start = FileStart::of(file)?;
    if start.text.trim().is_empty() {
        return Ok(Format::Empty);
    } else if definition.payloads {
        return Ok(Format::Payload);
    } else if definition.fields.is_some() && !start.keys.is_empty() {
        return Ok(Format::Questions(start.layout));
    } else if let Some(format) = pressgauge_logs::format_of(&start).map(Format::Log).or_else(|| by_keys(&start)) {
        return Ok(format);
    }
    // A stray zero may be in any log.
    if 200 * start.text.matches('\0').count() > start.text.len() {
        return Ok(Format::Binary);
    }
    match Table::find(&start.text, matches!(start.extension(), "csv" | "tsv"), definition) {
        Ok(Some(table)) => return Ok(Format::Table(table)),
        Err(problem) => return Ok(Format::HalfTable(problem.to_string())),
        Ok(None) => {}
    }
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).map_or_else(|error| error.is_eof(), |_| true);
    let is_damaged = if start.layout == Layout::Lines { !start.lines().any(is_json) } else { !is_json(&start.text) };
    let looks_like_cases = start.has(&["answer", "messages", "prompt", "custom_id"]);
    Ok(match unreadable_log(&start) {
        Some(kind) => Format::UnreadableLog(kind),
        None if JSON_EXTENSIONS.contains(&start.extension()) && (is_damaged || looks_like_cases) => {
            Format::Requests(start.layout)
        }
        None => Format::Payload,
    })
}

impl Format {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Format::Requests(_) => "requests",
            Format::Log(format) => format.name(),
            Format::UnreadableLog(kind) => kind,
            Format::LmEval(_) => "lm-eval's samples",
            Format::Squad => "SQuAD questions",
            Format::Hotpot(_) => "HotpotQA questions",
            Format::Bfcl(_) => "BFCL tasks",
            Format::HumanEval(_) => "HumanEval tasks",
            Format::Questions(_) | Format::Table(_) => "questions",
            Format::Payload | Format::HalfTable(_) | Format::Empty | Format::Binary => "a bare payload",
        }
    }
}

fn by_keys(start: &FileStart) -> Option<Format> {
    let (keys, layout, has) = (&start.keys, start.layout, |patterns: &[&str]| start.has(patterns));
    let is_parameter = |key: &String| key.contains('/') || RESPONSES_PARAMETERS.split(' ').any(|known| known == key);
    let wrapped = |pattern: &str| {
        WRAPPERS
            .iter()
            .find(|[wrapper]| pattern.split(' ').all(|key| keys.contains(&format!("{wrapper}/{key}"))))
            .map(|keys| Layout::List(keys))
    };
    let formats = [
        (has(&["doc_id arguments"]), Format::LmEval(layout)),
        (has(&["data/paragraphs/qas", "data/paragraphs/context"]), Format::Squad),
        (has(&["supporting_facts question", "_id question context"]), Format::Hotpot(layout)),
        (has(&["question/role function"]), Format::Bfcl(layout)),
        (has(&["task_id prompt entry_point"]), Format::HumanEval(layout)),
        (
            has(&[
                "messages/role",
                "input/role",
                "model messages",
                "request/messages",
                "request/input",
                "request answer",
            ]) || has(&["body/messages", "custom_id body", "custom_id params"])
                || (keys.contains("input") && keys.iter().all(is_parameter)),
            Format::Requests(layout),
        ),
        (has(&["question answer", "question answers", "question answerKey"]), Format::Questions(layout)),
    ];
    let found = formats.into_iter().find_map(|(is_it, format)| is_it.then_some(format));
    found
        .or_else(|| wrapped("messages/role").map(Format::Requests))
        .or_else(|| wrapped("question answer").map(Format::Questions))
}
