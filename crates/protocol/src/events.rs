//! Reads and writes server-sent events, as far as chat APIs use them.
//!
//! A relay must pass on the exact bytes of each event, with its comments and line endings. A parser that yields only
//! an event's fields cannot do that, so the stream is split here.

use serde_json::Value;

/// Cuts a stream into its events as its bytes arrive.
#[derive(Debug, Default)]
pub struct EventSplitter {
    /// The bytes that belong to no whole event yet.
    pending: Vec<u8>,
    /// The number of pending bytes that have been searched for the end of a line.
    searched: usize,
    /// The place in the pending bytes at which the unfinished line starts.
    line_start: usize,
}

impl EventSplitter {
    /// Takes the next chunk, and returns the events that it completes, each with the blank line that ends it.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        self.pending.extend_from_slice(chunk);
        let (mut events, mut start) = (Vec::new(), 0);
        while let Some(offset) = self.pending[self.searched..].iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
            let at = self.searched + offset;
            let end = match self.pending[at..] {
                // A line feed may follow in the next chunk.
                [b'\r'] => break,
                [b'\r', b'\n', ..] => at + 2,
                _ => at + 1,
            };
            if at == self.line_start {
                events.push(self.pending[start..end].to_vec());
                start = end;
            }
            self.searched = end;
            self.line_start = end;
        }
        self.pending.drain(..start);
        self.searched = self.pending.len() - usize::from(self.pending.ends_with(b"\r"));
        self.line_start -= start;
        events
    }

    /// The bytes that belong to no whole event yet.
    pub fn rest(&self) -> &[u8] {
        &self.pending
    }
}

/// Writes an event that is named after its `type`, as in Responses and Anthropic streams.
pub(crate) fn named(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or("message"))
}

/// Writes an event that has only data, as in chat streams.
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
