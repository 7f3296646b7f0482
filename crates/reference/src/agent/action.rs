//! What an agent's action says of the observation that it will get.

use std::sync::LazyLock;

use pressgauge_protocol::{Block, Digest, Part};
use pressgauge_support::pattern;
use regex::Regex;
use serde_json::Value;

/// Of a longer argument only the start is read. The rest is the content of a file or of a script.
const MAX_ARGUMENT_BYTES: usize = 600;
const LOG_ENDINGS: [&str; 2] = [".log", ".out"];
/// Whatever program prints a file of these kinds, its layout must stay.
const DATA_ENDINGS: [&str; 4] = [".json", ".jsonl", ".ipynb", ".lock"];
/// The lines of these may begin with numbers of their own.
const TABLE_ENDINGS: [&str; 5] = [".tsv", ".tab", ".csv", ".txt", ".dat"];
const DOCUMENT_ENDINGS: [&str; 2] = [".md", ".mdc"];

static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w./~@+-]*\w\.[A-Za-z][A-Za-z0-9]{0,7}\b"));
static PRINTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)\b(?:cat|sed|head|tail|nl|bat|less|more|awk|jq|yq|Get-Content|git(?: [!-~]+){0,4} (?:show|diff|blame))(?:\s|$)",
    )
});
static ASKS_FOR_NUMBERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\bnl\b|\bcat -\w*[nb]|\bF?NR\b|--number"));

#[derive(Clone, Default)]
pub(super) struct Action {
    /// Its short arguments, or its command.
    pub(super) words: String,
    /// The same action has the same digest. An unknown one has none.
    pub(super) digest: Option<Digest>,
    /// A hash of the name of each file that it mentions.
    pub(super) files: Vec<u64>,
    pub(super) shows_file: bool,
    pub(super) asks_for_numbers: bool,
    pub(super) may_add_line_numbers: bool,
    /// Whether it shows a document, which may hold instructions that the agent is still following.
    pub(super) shows_document: bool,
}

impl Action {
    /// An observation whose action is not in the request may be anything, so it is treated with the most care.
    pub(super) fn unknown() -> Action {
        Action { shows_file: true, asks_for_numbers: true, ..Action::default() }
    }

    /// Reads a tool call, or the text in which an agent without tools writes its command.
    pub(super) fn of(block: &Block) -> Action {
        let mut arguments = Vec::new();
        let command = fenced_command(&block.text).filter(|_| block.part == Part::Assistant).unwrap_or(&block.text);
        match &block.part {
            Part::Call { .. } => add_arguments(
                "",
                serde_json::from_str(&block.text).unwrap_or_else(|_| block.text.as_str().into()),
                &mut arguments,
            ),
            _ => arguments.push((String::new(), command.to_owned())),
        }
        arguments.iter_mut().for_each(|(_, text)| text.truncate(text.floor_char_boundary(MAX_ARGUMENT_BYTES)));
        let words = arguments.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n");
        let names: Vec<&str> = FILE_NAME.find_iter(&words).map(|found| last_part(found.as_str())).collect();
        let has_ending = |name: &str, endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let names_any = |endings: &[&str]| names.iter().any(|name| has_ending(name, endings));
        let names_only_logs = !names.is_empty() && names.iter().all(|name| has_ending(name, &LOG_ENDINGS));
        let takes_file = arguments.iter().any(|(name, text)| text == "view" || names_file(name, text, arguments.len()));
        let shows_file = (takes_file || prints_file(&words) || names_any(&DATA_ENDINGS)) && !names_only_logs;
        let asks_for_numbers = ASKS_FOR_NUMBERS.is_match(&words);
        Action {
            files: names.iter().map(|name| Digest::of(name).first_bits()).collect(),
            digest: Some(Digest::of_all([block.part.tool().unwrap_or_default(), command])),
            shows_file,
            asks_for_numbers,
            may_add_line_numbers: asks_for_numbers || (takes_file && !names_any(&TABLE_ENDINGS)),
            shows_document: shows_file && names_any(&DOCUMENT_ENDINGS),
            words,
        }
    }
}

fn add_arguments(name: &str, value: Value, arguments: &mut Vec<(String, String)>) {
    match value {
        Value::Object(fields) => fields.into_iter().for_each(|(name, value)| add_arguments(&name, value, arguments)),
        Value::Array(items) => items.into_iter().for_each(|item| add_arguments(name, item, arguments)),
        Value::String(text) => arguments.push((name.to_lowercase(), text)),
        _ => {}
    }
}

/// After a pipe such a program only trims another's output, and after a dash its name is that of an option.
fn prints_file(command: &str) -> bool {
    PRINTER.find_iter(command).any(|found| {
        let before = &command[..found.start()];
        let is_filter = before.trim_end().strip_suffix('|').is_some_and(|before| !before.ends_with('|'));
        !is_filter && !before.ends_with('-')
    })
}

/// Whether an argument is a file to be read. A `path` beside other texts is more often the folder of a search.
fn names_file(name: &str, text: &str, text_arguments: usize) -> bool {
    let is_file_name = FILE_NAME.find(text).is_some_and(|found| found.end() == text.len()) && !text.contains("://");
    let is_path = name.contains("path") && (is_file_name || text_arguments == 1);
    name.contains("file") || is_path || (is_file_name && text.contains('/') && !text.contains([' ', '*']))
}

fn fenced_command(text: &str) -> Option<&str> {
    Some(text.rsplit("```").nth(1)?.split_once('\n')?.1)
}

/// One action may give a file's whole path, and the next only the part below the working folder.
fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
