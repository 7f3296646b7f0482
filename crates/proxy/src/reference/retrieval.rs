//! The marker on a text of which something was left out, and the tool that gives it back.

use pressgauge_compress::{Wanted, excerpt};
use pressgauge_store::{Original, Owner};
use pressgauge_wire::Block;
use serde_json::{Value, json};

use super::Reference;
use super::metrics::Fetch;

pub(super) const TOOL: &str = "pressgauge_retrieve";
/// Every request pays for these words.
pub(super) const DESCRIPTION: &str =
    "Gets what a [ref N] text left out: all, a range (1-9), a field, or a query's matches";
const MARKER: &str = "[ref ";

/// What the model gets for a call.
pub(super) struct Fetched {
    pub(super) text: String,
    /// Whether the text only says what went wrong, or what to ask for instead.
    pub(super) is_advice: bool,
    /// That of the original, if one was found.
    pub(super) source: Option<String>,
}

pub(super) fn definition() -> Block {
    Block::definition(TOOL, DESCRIPTION, &parameters())
}

pub(super) fn parameters() -> Value {
    let text = json!({"type": "string"});
    json!({"type": "object", "properties": {"ref": text, "range": text, "field": text, "query": text}, "required": ["ref"]})
}

/// The text under a line with its marker, which ends as the text's own first line does.
pub(super) fn marked(text: &str, reference: &str) -> String {
    let has_carriage_return = text.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r'));
    format!("{MARKER}{reference}]{}{text}", if has_carriage_return { "\r\n" } else { "\n" })
}

pub(super) fn references(text: &str) -> impl Iterator<Item = &str> {
    let rests = text.contains(MARKER).then(|| text.split(MARKER).skip(1)).into_iter().flatten();
    rests
        .filter_map(|rest| rest.get(..Original::REFERENCE_DIGITS))
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether a call is to our MCP server's `retrieve`, under whatever prefix the client gives it.
pub(super) fn is_fetch(tool: &str, arguments: &str) -> bool {
    tool.ends_with("retrieve")
        && serde_json::from_str::<Value>(arguments).is_ok_and(|arguments| arguments.get("ref").is_some())
}

/// Whether a text has been compressed already.
pub(super) fn is_marked(text: &str) -> bool {
    text.starts_with(MARKER) && references(text).next().is_some()
}

impl Reference {
    pub(super) fn fetch(&self, owner: Option<&Owner>, arguments: &Value) -> Fetched {
        let [reference, range, field, query] =
            ["ref", "range", "field", "query"].map(|name| as_text(&arguments[name], name));
        // A model may give the whole marker, or a number without its leading zeros.
        let digits: String =
            reference.chars().filter(char::is_ascii_digit).take(2 * Original::REFERENCE_DIGITS).collect();
        let reference = format!("{digits:0>0$}", Original::REFERENCE_DIGITS);
        let found = self.store.as_ref().zip(owner).map(|(store, owner)| store.get(owner, &reference)).transpose();
        let (fetch, part, source) = match found.map(Option::flatten) {
            _ if digits.is_empty() => (
                Fetch::Malformed,
                Err("The call is invalid: give as `ref` the number in a [ref N] line.".to_owned()),
                None,
            ),
            Ok(Some(stored)) => {
                let mut wanted = Wanted::default();
                (wanted.range, wanted.field, wanted.query) = (&range, &field, &query);
                (Fetch::Found, excerpt(&stored.text, wanted), Some(stored.source))
            }
            Ok(None) => {
                let text = format!(
                    "The original of ref {reference} is not available: it has expired, was evicted, or was not stored here. Go back to the tool that gave it."
                );
                (Fetch::Gone, Err(text), None)
            }
            Err(_) => (
                Fetch::Failed,
                Err("The store of originals cannot be read. Run the tool that gave this text again.".to_owned()),
                None,
            ),
        };
        self.metrics.fetched(fetch);
        Fetched { is_advice: part.is_err(), text: part.unwrap_or_else(|advice| advice), source }
    }
}

/// Models also give a number for a string, and a list for a range or for several fields.
fn as_text(value: &Value, name: &str) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items
            .iter()
            .map(|item| as_text(item, name))
            .collect::<Vec<_>>()
            .join(if name == "range" { "-" } else { ", " }),
        other => other.to_string(),
    }
}
