mod bodies;
mod episodes;
mod recordings;

use pressgauge_record::{Manifest, RunWriter, Settings};
use serde_json::{Value, json};

fn new_run(folder: &std::path::Path) -> RunWriter {
    RunWriter::open(folder, &Manifest::new(Settings::default(), Vec::new(), Vec::new())).unwrap()
}

/// How a client treats the history of its conversation.
#[derive(Debug, Clone, Copy)]
enum Client {
    SendsAll,
    KeepsLast20,
    MasksAllButLast10,
    /// It puts a new counter at the start of each request, and moves a cache mark to its newest message.
    RewritesBothEnds,
}

const CLIENTS: [Client; 4] =
    [Client::SendsAll, Client::KeepsLast20, Client::MasksAllButLast10, Client::RewritesBothEnds];

/// The tool result of one turn. No two are alike, and each has text that is not ASCII.
fn result(conversation: usize, turn: usize) -> String {
    let line = |line: usize| {
        format!("größe \"{}\"\n", pressgauge_protocol::Digest::of(format!("{conversation} {turn} {line}")))
    };
    (0..8).map(line).collect()
}

/// The requests of a conversation, and the size of its text.
fn conversation(client: Client, name: usize, turns: usize) -> (Vec<String>, usize) {
    let results: Vec<String> = (0..turns).map(|turn| result(name, turn)).collect();
    let request = |turn: usize| {
        let first = if let Client::KeepsLast20 = client { turn.saturating_sub(19) } else { 0 };
        let message = |at: usize| match client {
            Client::MasksAllButLast10 if at + 10 <= turn => {
                json!({"role": "tool", "tool_call_id": at, "content": "[old]"})
            }
            Client::RewritesBothEnds if at == turn => {
                json!({"role": "tool", "tool_call_id": at, "content": results[at], "cache": true})
            }
            _ => json!({"role": "tool", "tool_call_id": at, "content": results[at]}),
        };
        let counter = if let Client::RewritesBothEnds = client { turn } else { 0 };
        json!({"counter": counter, "messages": Value::from_iter((first..=turn).map(message)), "tools": "look ".repeat(300)}).to_string()
    };
    ((0..turns).map(request).collect(), results.iter().map(String::len).sum())
}
