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
    if head.contains('\0') {
        return Ok(Format::Binary);
    }
    if let Some(table) = Table::find(&head, matches!(extension, "csv" | "tsv"), definition)
        .map_err(|error| error.context(file.path().display().to_string()))?
    {
        return Ok(Format::Table(table));
    }
    let is_sound = if let Layout::Lines = layout { lines().all(is_json) } else { is_json(start) };
    let looks_like_cases = ["answer", "messages", "input", "prompt", "custom_id"].iter().any(|key| keys.contains(*key));
    Ok(if is_meant_as_json && (!is_sound || looks_like_cases) { Format::Requests(layout) } else { Format::Payload })
}

fn by_keys(keys: &HashSet<String>, layout: Layout) -> Option<Format> {
    // Each pattern lists keys that must all be there.
    let has = |patterns: &[&str]| patterns.iter().any(|pattern| pattern.split(' ').all(|key| keys.contains(key)));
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
            has(&["type payload/cli_version", "type payload/role payload/content", "type payload/call_id"]),
            Format::Codex(layout),
        ),
        (has(&["data/paragraphs/qas", "data/paragraphs/context"]), Format::Squad),
        (has(&["supporting_facts question", "_id question context"]), Format::Hotpot(layout)),
        (has(&["question/role function"]), Format::Bfcl(layout)),
        (has(&["task_id prompt"]), Format::HumanEval(layout)),
        (
            has(&[
                "messages/role",
                "input/role",
                "model messages",
                "model input",
                "request/messages",
                "request/input",
                "request answer",
            ]) || has(&["body/messages", "custom_id body", "format target dialect"]),
            Format::Requests(layout),
        ),
        (has(&["question answer", "question answers", "question answerKey"]), Format::Questions(layout)),
    ];
    formats.into_iter().find_map(|(is_it, format)| is_it.then_some(format))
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
            self.found.insert(format!("{}{key}", self.path));
            fields.next_value_seed(Keys { path: &format!("{}{key}/", self.path), found: self.found })?;
        }
        Ok(())
    }
}
