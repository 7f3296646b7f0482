//! A Codex rollout: items of the Responses API, among records of its own.

use anyhow::Result;
use pressgauge_input::TextFile;
use pressgauge_wire::{Block, Dialect, Part};

use super::records::{self, Layout, parse_loosely};
use super::transcript::Transcript;
use crate::collector::Collector;

const MAX_UNDONE_TURNS: u64 = 10_000;

pub(super) fn read(file: &TextFile, layout: Layout, collector: &mut Collector) -> Result<()> {
    let mut transcript = Transcript::new(Dialect::Responses, "gpt-5");
    let mut after_instructions = None;
    records::for_each(file, layout, collector, &mut |text, collector| {
        let record = parse_loosely(text)?;
        let payload = &record["payload"];
        match record["type"].as_str().unwrap_or_default() {
            "response_item" => transcript.push(transcript.read(payload, collector)?),
            // Early versions wrote the items bare.
            "message" | "reasoning" | "function_call" | "function_call_output" | "local_shell_call" => {
                transcript.push(transcript.read(&record, collector)?)
            }
            "session_meta" if transcript.tip.is_none() => {
                let instructions = payload["base_instructions"]["text"].as_str().or(payload["instructions"].as_str());
                transcript.push(instructions.map(|text| Block::new(Part::System, text)).into_iter().collect());
                after_instructions = transcript.tip;
            }
            "turn_context" => {
                payload["model"].as_str().into_iter().for_each(|model| model.clone_into(&mut transcript.model))
            }
            "compacted" => {
                transcript.tip = after_instructions;
                match payload["replacement_history"].as_array() {
                    Some(items) => items.iter().try_for_each(|item| {
                        transcript.read(item, collector).map(|blocks| transcript.push_history(blocks))
                    })?,
                    None => {
                        transcript.push(vec![Block::new(Part::User, payload["message"].as_str().unwrap_or_default())])
                    }
                }
            }
            "event_msg" if payload["type"] == "thread_rolled_back" => {
                (0..payload["num_turns"].as_u64().unwrap_or(0).min(MAX_UNDONE_TURNS))
                    .for_each(|_| transcript.undo_user_turn());
            }
            _ => collector.leave_out("records of bookkeeping", 1),
        }
        Ok(())
    })?;
    transcript.into_cases("turn", collector)
}
