//! Tells a file's format from its start.

use std::collections::HashSet;
use std::fmt;

use anyhow::Result;
use pressgauge_input::TextFile;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::records::Layout;
use super::table::Table;
use crate::manifest::Definition;

/// A transcript may open with lines of bookkeeping.
const LINES_LOOKED_AT: usize = 50;
const KEY_DEPTH: usize = 3;
/// A file with such a name is meant to be JSON, so that damage is an error and not a text payload.
const JSON_EXTENSIONS: [&str; 4] = ["jsonl", "ndjson", "har", "traj"];

/// The field in which a file may keep its list of requests or questions.
static WRAPPERS: [[&str; 1]; 4] = [["requests"], ["cases"], ["questions"], ["data"]];
/// A record with `input` and any other field is more likely data than a request.
const RESPONSES_PARAMETERS: &str = "input model instructions tools tool_choice temperature top_p max_output_tokens stream store \
    metadata reasoning text include user previous_response_id parallel_tool_calls prompt_cache_key truncation service_tier";

pub(super) enum Format {
    /// Request bodies, our cases, recorded exchanges, or the lines of a batch file.
    Requests(Layout),
    Har,
    LmEval(Layout),
    Trajectory(Layout),
    ClaudeCode(Layout),
    Codex(Layout),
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
    let head = file.head()?;
    let start = head.trim_start();
    if start.is_empty() {
        return Ok(Format::Empty);
    }
    if definition.payloads {
        return Ok(Format::Payload);
    }
    let name = file.path().to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
    let lines = || start.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).take(LINES_LOOKED_AT);
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).map_or_else(|error| error.is_eof(), |_| true);
    let layout = match (lines().next(), lines().nth(1)) {
        _ if start.starts_with('[') => Layout::List(&[]),
        (Some(first), Some(second)) if first.starts_with('{') && !first.ends_with('}') && !second.starts_with('{') => {
            Layout::Values
        }
        _ => Layout::Lines,
    };
    let mut keys = HashSet::new();
    let records: Vec<&str> =
        if let Layout::Lines = layout { lines().filter(|line| line.starts_with('{')).collect() } else { vec![start] };
    // A log may quote a request here and there, and is still a log.
    if 2 * records.len() >= lines().count() || !matches!(layout, Layout::Lines) {
        for record in records {
            // The head may end inside a value, and the keys up to there are enough.
            let _ = Keys { path: "", found: &mut keys }.deserialize(&mut serde_json::Deserializer::from_str(record));
        }
    }
    let is_meant_as_json = JSON_EXTENSIONS.contains(&extension);
    if definition.fields.is_some() && !keys.is_empty() {
        return Ok(Format::Questions(layout));
    }
    if let Some(format) = by_keys(&keys, layout) {
        return Ok(format);
    }
    // A stray zero may be in any log.
    if 200 * head.matches('\0').count() > head.len() {
        return Ok(Format::Binary);
    }
    match Table::find(&head, matches!(extension, "csv" | "tsv"), definition) {
        Ok(Some(table)) => return Ok(Format::Table(table)),
        Err(problem) => return Ok(Format::HalfTable(problem.to_string())),
        Ok(None) => {}
    }
    let is_damaged = if let Layout::Lines = layout { !lines().any(is_json) } else { !is_json(start) };
    let looks_like_cases = ["answer", "messages", "prompt", "custom_id"].iter().any(|key| keys.contains(*key));
    Ok(if is_meant_as_json && (is_damaged || looks_like_cases) { Format::Requests(layout) } else { Format::Payload })
}

impl Format {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Format::Requests(_) => "requests",
            Format::Har => "a HAR file",
            Format::LmEval(_) => "lm-eval's samples",
            Format::Trajectory(_) => "a SWE-agent trajectory",
            Format::ClaudeCode(_) => "a Claude Code transcript",
            Format::Codex(_) => "a Codex transcript",
            Format::Squad => "SQuAD questions",
            Format::Hotpot(_) => "HotpotQA questions",
            Format::Bfcl(_) => "BFCL tasks",
            Format::HumanEval(_) => "HumanEval tasks",
            Format::Questions(_) | Format::Table(_) => "questions",
            Format::Payload | Format::HalfTable(_) | Format::Empty | Format::Binary => "a bare payload",
        }
    }
}

fn by_keys(keys: &HashSet<String>, layout: Layout) -> Option<Format> {
    // Each pattern lists keys that must all be there.
    let has = |patterns: &[&str]| {
        patterns.iter().any(|pattern| pattern.split(' ').all(|key| keys.contains(&key.to_lowercase())))
    };
    let is_parameter = |key: &String| key.contains('/') || RESPONSES_PARAMETERS.split(' ').any(|known| known == key);
    let wrapped = |pattern: &str| {
        WRAPPERS
            .iter()
            .find(|[wrapper]| pattern.split(' ').all(|key| keys.contains(&format!("{wrapper}/{key}"))))
            .map(|keys| Layout::List(keys))
    };
    let formats = [
        (has(&["log/entries/request", "log/version log/creator"]), Format::Har),
        (has(&["doc_id arguments"]), Format::LmEval(layout)),
        (
            has(&["trajectory/observation", "history/role trajectory", "history/role history/agent"]),
            Format::Trajectory(Layout::List(&["history"])),
        ),
        (has(&["messages/role info/exit_status"]), Format::Trajectory(Layout::List(&["messages"]))),
        (
            has(&["type parentUuid", "type leafUuid", "type message/role", "type snapshot/trackedFileBackups"]),
            Format::ClaudeCode(layout),
        ),
        (
            has(&[
                "type payload/cli_version",
                "type payload/role payload/content",
                "type payload/call_id",
                "record_type type role",
            ]),
            Format::Codex(layout),
        ),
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
            ]) || has(&["body/messages", "custom_id body", "custom_id params", "format target dialect"])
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

/// Collects the paths of keys, such as `log/entries/request`. Lists add nothing to a path.
struct Keys<'a> {
    path: &'a str,
    found: &'a mut HashSet<String>,
}

impl<'de> DeserializeSeed<'de> for Keys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.path.matches('/').count() {
            KEY_DEPTH.. => deserializer.deserialize_ignored_any(IgnoredAny).map(drop),
            _ => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! ignore {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E>(self, _: $scalar) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    ignore!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Keys { path: self.path, found: self.found })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            let key = key.trim().to_lowercase();
            self.found.insert(format!("{}{key}", self.path));
            fields.next_value_seed(Keys { path: &format!("{}{key}/", self.path), found: self.found })?;
        }
        Ok(())
    }
}
