//! The implementations of [`LogFormat`], one to a file. To add one, write its file and name it here.

mod claude_code;
mod claude_stream;
mod codex;
mod exchanges;
mod har;
mod langfuse;
mod message_list;
mod mini_swe_agent;
mod open_telemetry;
mod pi;
mod recording;
mod request_bodies;
mod swe_agent;
mod tau_bench;
mod traced_messages;

use crate::{FileStart, LogFormat};

/// The first format that recognises a file reads it.
pub static FORMATS: &[&dyn LogFormat] = &[
    &recording::Recording,
    &har::Har,
    &claude_stream::ClaudeStream,
    &claude_code::ClaudeCode,
    &codex::Codex,
    &pi::Pi,
    &mini_swe_agent::MiniSweAgent,
    &swe_agent::SweAgent,
    &tau_bench::TauBench,
    &open_telemetry::OpenTelemetry,
    &langfuse::Langfuse,
    &message_list::MessageList,
];

/// A file of bare request bodies is a suite in its own right. It is read as a log only where nothing but a log is wanted.
pub static REQUEST_BODIES: &dyn LogFormat = &request_bodies::RequestBodies;

pub fn format_of(start: &FileStart) -> Option<&'static dyn LogFormat> {
    FORMATS.iter().copied().find(|format| format.recognises(start))
}
