//! The binary, driven as a user would, against a pretend Ollama and proxies with known faults.

mod agreement;
mod bad_input;
mod claims;
mod commands;
mod conduct;
mod crowd;
mod formats;
mod judge;
mod ollama;
mod probes;
mod record;
mod reference;
mod resume;
mod retrieval;
mod verdicts;
mod workbench;
mod wrap;
