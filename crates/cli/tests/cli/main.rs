//! The binary, driven as a user would, against a pretend Ollama and proxies with known faults.

mod agreement;
mod bad_input;
mod claims;
mod commands;
mod compare;
mod conduct;
mod crowd;
mod faults;
mod fleet;
mod formats;
mod gate;
mod housekeeping;
mod judge;
mod ollama;
mod probes;
mod publish;
mod record;
mod reference;
mod resume;
mod retrieval;
mod shards;
mod verdicts;
mod verify;
mod workbench;
mod wrap;
