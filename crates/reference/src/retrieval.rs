//! The marker on a text of which something was left out, and the tool that gives it back.

use pressgauge_compress::{Wanted, excerpt};
use pressgauge_protocol::Block;
use serde_json::{Value, json};

use crate::context::ClientContext;
use crate::count::source_of;
use crate::metrics::FetchOutcome;
use crate::store::{Original, StoredOriginal};

pub(crate) const TOOL_NAME: &str = "pressgauge_retrieve";
/// The description is terse, because every request pays for its tokens.
pub(crate) const TOOL_DESCRIPTION: &str =
    "Gets what a [ref N] text left out: all, a range (1-9), a field, or a query's matches";
const MARKER_START: &str = "[ref ";
const INVALID_CALL: &str = "The call is invalid: give as `ref` the number in a [ref N] line.";
const UNREADABLE_STORE: &str = "The store of originals cannot be read. Run the tool that gave this text again.";

/// What the model gets for a call to the retrieval tool.
pub(crate) struct Fetched {
    pub(crate) text: String,
    /// Whether the text only says what went wrong, or what to ask for instead.
    pub(crate) is_error: bool,
    /// The source of the original, if one was found.
    pub(crate) source: Option<String>,
}

/// Answers one call to the retrieval tool, from the blocks that are at hand or else from the store.
pub(crate) fn fetch(context: &ClientContext, arguments: &Value, at_hand: &[Block]) -> Fetched {
    let [reference, range, field, query] =
        ["ref", "range", "field", "query"].map(|name| argument_text(&arguments[name], name));
    // A model may give the whole marker, or a number without its leading zeros.
    let digits: String = reference.chars().filter(char::is_ascii_digit).take(2 * Original::REFERENCE_DIGITS).collect();
    let reference = format!("{digits:0>0$}", Original::REFERENCE_DIGITS);
    let original = match at_hand.iter().find(|block| Original::reference_of(&block.text) == reference) {
        Some(block) => Ok(Some(StoredOriginal { text: block.text.clone(), source: source_of(&block.part).to_owned() })),
        None => context.original(&reference),
    };
    let (outcome, part, source) = match original {
        _ if digits.is_empty() => (FetchOutcome::Malformed, Err(INVALID_CALL.to_owned()), None),
        Ok(Some(original)) => {
            let mut wanted = Wanted::default();
            (wanted.range, wanted.field, wanted.query) = (&range, &field, &query);
            (FetchOutcome::Found, excerpt(&original.text, wanted), Some(original.source))
        }
        Ok(None) => {
            let advice = format!(
                "The original of ref {reference} is not available: it has expired, was evicted, or was not stored here. Go back to the tool that gave it."
            );
            (FetchOutcome::Gone, Err(advice), None)
        }
        Err(_) => (FetchOutcome::Failed, Err(UNREADABLE_STORE.to_owned()), None),
    };
    context.reference.metrics.count_fetch(outcome);
    Fetched { is_error: part.is_err(), text: part.unwrap_or_else(|advice| advice), source }
}

pub(crate) fn tool_definition() -> Block {
    Block::definition(TOOL_NAME, TOOL_DESCRIPTION, &tool_parameters())
}

pub(crate) fn tool_parameters() -> Value {
    let text = json!({"type": "string"});
    json!({"type": "object", "properties": {"ref": text, "range": text, "field": text, "query": text}, "required": ["ref"]})
}

/// Puts a line with the original's marker above its compressed text. The line ends as the text's first line does.
pub(crate) fn add_marker(compressed: &str, reference: &str) -> String {
    [&marker_of(reference), pressgauge_compress::added_line_end(compressed), compressed].concat()
}

pub(crate) fn marker_of(reference: &str) -> String {
    format!("{MARKER_START}{reference}]")
}

/// The references of all markers in a text.
pub(crate) fn references_in(text: &str) -> impl Iterator<Item = &str> {
    // Most texts have no marker, and `contains` finds that out faster than `split` does.
    let after_markers = text.contains(MARKER_START).then(|| text.split(MARKER_START).skip(1)).into_iter().flatten();
    after_markers
        .filter_map(|rest| rest.get(..Original::REFERENCE_DIGITS))
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether a text has been compressed already.
pub(crate) fn starts_with_marker(text: &str) -> bool {
    text.starts_with(MARKER_START) && references_in(text).next().is_some()
}

pub(crate) fn without_marker(text: &str) -> &str {
    text.split_once('\n').filter(|_| starts_with_marker(text)).map_or(text, |(_, rest)| rest)
}

/// Whether a call is to our MCP server's `retrieve`, under whatever prefix the client gives it.
pub(crate) fn is_retrieval_call(tool: &str, arguments: &str) -> bool {
    tool.ends_with("retrieve")
        && serde_json::from_str::<Value>(arguments).is_ok_and(|arguments| arguments.get("ref").is_some())
}

/// Reads an argument as text. Models also give a number for a string, and a list for a range or for several fields.
fn argument_text(value: &Value, name: &str) -> String {
    let separator = if name == "range" { "-" } else { ", " };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|item| argument_text(item, name)).collect::<Vec<_>>().join(separator),
        other => other.to_string(),
    }
}
