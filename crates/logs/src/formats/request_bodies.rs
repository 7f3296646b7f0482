//! A file of request bodies: bare ones, the lines of a batch file, or the examples of a fine-tuning file.

use anyhow::Result;
use pressgauge_protocol::{Block, Dialect};
use serde_json::{Value, json};

use super::message_list::{MessageReader, has_foreign_parts, is_from_model, items, recorded_in, uses_chat_tools};
use crate::records::parse_loosely;
use crate::{Call, Conversation, FileStart, LogFile, LogFormat, Prompt};

/// The keys under which a record may hold its body.
const WRAPPERS: [&str; 3] = ["request", "body", "params"];
/// A model and a text as `input` are not enough, since a request for embeddings has those too.
const BODY_KEYS: [&str; 5] =
    ["messages/role messages/content", "input/role", "input/call_id", "model input instructions", "model input tools"];

pub(super) struct RequestBodies;

impl LogFormat for RequestBodies {
    fn name(&self) -> &'static str {
        "request bodies"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        let has_body = |path: String| {
            let fits = |keys: &&str| keys.split(' ').all(|key| start.has(&[&format!("{path}{key}")]));
            BODY_KEYS.iter().any(fits) && !has_foreign_parts(start, &format!("{path}messages/"))
        };
        WRAPPERS.iter().map(|wrapper| format!("{wrapper}/")).chain([String::new()]).any(has_body)
            || (start.has(&["custom_id url body/input"]) && start.text.contains("/responses\""))
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut number = 0;
        log.for_each_record(log.start.layout, |text, log| {
            number += 1;
            read_record(&parse_loosely(text)?, number, log)
        })
    }
}

fn read_record(record: &Value, number: usize, log: &mut LogFile<'_>) -> Result<()> {
    let is_body = |body: &&Value| body.get("messages").or(body.get("input")).is_some();
    let body = WRAPPERS.iter().map(|wrapper| &record[wrapper]).find(is_body).unwrap_or(record);
    let text = body.to_string();
    let dialect = match record["url"].as_str().filter(|_| record.get("custom_id").is_some()) {
        Some(path) => Dialect::at_path(path),
        None if is_body(&&record["params"]) => Some(Dialect::Anthropic),
        None => Some(Dialect::of_body(text.as_bytes())),
    };
    let Some(dialect) = dialect else {
        log.notes.leave_out("requests to other routes than the three chat APIs", 1);
        return Ok(());
    };
    let field = if dialect == Dialect::Responses { "input" } else { "messages" };
    let (messages, model, response) = (items(&body[field]), body["model"].as_str(), &record["response"]);
    // A request that was answered may still end with the model's words, which the client wrote to start the reply.
    if messages.last().is_some_and(is_from_model) && !response.is_object() {
        // Some chat files keep their system prompt beside the messages, as only Anthropic's bodies should.
        let spoken = if uses_chat_tools(messages) { Dialect::Chat } else { dialect };
        let mut reader = MessageReader::new(format!("example-{number}"), spoken, model, log.detail);
        reader.transcript.set_opening(opening_of(body, dialect, field));
        messages.iter().for_each(|message| reader.add(message, log.notes));
        return reader.emit(log);
    }
    if dialect.read_request(text.as_bytes()).is_err() {
        log.notes.leave_out("chat requests whose body is missing or cannot be read", 1);
        return Ok(());
    }
    if record.get("custom_id").is_some() {
        log.notes.note("A batch file has no usage, and its estimate leaves out the discount for batches.");
    }
    let mut recorded = recorded_in(response);
    recorded.model = recorded.model.or(model.filter(|name| !name.is_empty()).map(str::to_owned));
    let reply = dialect.read_reply(response.to_string().as_bytes()).ok();
    log.emit(Conversation::of_lone_call(Call { id: None, recorded, prompt: Prompt::Whole(dialect, text), reply }))
}

/// Reads the tools' definitions and the system prompt that stand beside the messages.
fn opening_of(body: &Value, dialect: Dialect, field: &str) -> Vec<Block> {
    let mut bare = json!({field: [{"role": "user", "content": "?"}]});
    for key in ["tools", "functions", "system", "instructions"] {
        bare[key] = body[key].clone();
    }
    let mut blocks =
        dialect.read_request(bare.to_string().as_bytes()).map(|request| request.joined_blocks()).unwrap_or_default();
    blocks.pop();
    blocks.into_iter().filter(|block| !block.text.is_empty()).map(|block| Block::new(block.part, block.text)).collect()
}
