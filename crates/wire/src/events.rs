//! Server-sent events, as far as chat APIs use them.

use serde_json::Value;

/// An event that names itself, as Responses and Anthropic streams do.
pub(crate) fn named(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or("message"))
}

pub(crate) fn unnamed(data: impl std::fmt::Display) -> String {
    format!("data: {data}\n\n")
}

/// The data of each event in a whole stream.
pub(crate) fn data(stream: &str) -> Vec<String> {
    let stream = stream.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut events = Vec::new();
    let mut lines: Vec<&str> = Vec::new();
    for line in stream.split(['\n', '\r']).chain([""]) {
        if let Some(value) = line.strip_prefix("data:") {
            lines.push(value.strip_prefix(' ').unwrap_or(value));
        } else if line.is_empty() && !lines.is_empty() {
            events.push(lines.join("\n"));
            lines.clear();
        }
    }
    events
}

/// Cuts text into the small pieces that a model would stream.
pub(crate) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive([' ', ','])
}
