//! The tools' definitions and the system prompt, which newer transcripts hold in two ways.

use std::collections::HashMap;
use std::sync::Arc;

use pressgauge_protocol::{Block, Dialect, Part};
use serde_json::{Value, json};

use crate::Prompt;
use crate::transcript::Transcript;

#[derive(Default)]
pub(super) struct Openings {
    /// An `api-request-shape` record has the opening exactly as it was sent.
    by_shape: HashMap<String, Vec<Block>>,
    shape_of_unanswered_request: HashMap<String, String>,
    shape_in_use: Option<String>,
    has_tools: bool,
}

impl Openings {
    /// Takes a record, and says whether it was about the opening.
    pub(super) fn add(&mut self, record: &Value, transcript: &mut Transcript) -> bool {
        let text = |key: &str| record[key].as_str().unwrap_or_default().to_owned();
        match record["type"].as_str() {
            Some("api-request-shape") => {
                let shape = &record["shape"];
                self.by_shape.insert(text("shapeHash"), read_opening(&shape["tools"], &shape["system"]));
            }
            Some("api-request") => drop(self.shape_of_unanswered_request.insert(text("id"), text("shapeHash"))),
            _ if record["attachment"]["type"] == "prompt_snapshot" => {
                self.add_snapshot(&record["attachment"], transcript)
            }
            _ => return false,
        }
        true
    }

    /// Sets the opening of the request that a reply names.
    pub(super) fn choose_for(&mut self, reply: &Value, transcript: &mut Transcript) {
        let shape = reply["requestRef"].as_str().and_then(|request| self.shape_of_unanswered_request.remove(request));
        let Some(shape) = shape.filter(|shape| self.shape_in_use.as_ref() != Some(shape)) else { return };
        if let Some(blocks) = self.by_shape.get(&shape).cloned() {
            self.set_whole(blocks, transcript);
            self.shape_in_use = Some(shape);
        }
    }

    pub(super) fn unanswered_requests(&self) -> usize {
        self.shape_of_unanswered_request.len()
    }

    fn add_snapshot(&mut self, snapshot: &Value, transcript: &mut Transcript) {
        let list = |key: &str| snapshot[key].as_array().into_iter().flatten();
        let texts = [&snapshot["cliPrefix"]].into_iter().chain(list("systemPrompt")).filter_map(Value::as_str);
        let system = texts.map(|text| json!({"type": "text", "text": text})).collect();
        let tools = list("tools").map(|tool| tool.get("schema").unwrap_or(tool).clone()).collect();
        let blocks = read_opening(&tools, &system);
        if snapshot["tools"].is_array() && self.shape_in_use.is_none() {
            self.set_whole(blocks, transcript);
        } else if !self.has_tools {
            transcript.set_opening(blocks);
        }
    }

    /// The tools are first written down after the first reply, and the calls before that had them too.
    fn set_whole(&mut self, blocks: Vec<Block>, transcript: &mut Transcript) {
        if !std::mem::replace(&mut self.has_tools, true) {
            let opening: Arc<[Block]> = blocks.clone().into();
            for call in &mut transcript.conversation.calls {
                if let Prompt::Rebuilt(prompt) = &mut call.prompt {
                    prompt.opening = opening.clone();
                }
            }
        }
        transcript.set_opening(blocks);
    }
}

fn read_opening(tools: &Value, system: &Value) -> Vec<Block> {
    let body = json!({"tools": tools, "system": system, "messages": [{"role": "user", "content": "Go"}]});
    let blocks = Dialect::Anthropic.read_request(body.to_string().as_bytes()).map(|request| request.blocks);
    let opening =
        blocks.into_iter().flatten().filter(|block| matches!(block.part, Part::Definition { .. } | Part::System));
    opening.map(|block| Block::new(block.part, block.text)).collect()
}
