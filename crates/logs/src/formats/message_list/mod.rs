//! A plain list of messages, or several. The formats that hold such a list share [`MessageReader`].

mod reader;
mod recorded;
mod totals;

use anyhow::Result;
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::Value;

pub(super) use self::reader::{MessageReader, dialect_of, is_from_model, uses_chat_tools};
pub(super) use self::recorded::{cost_of, recorded_in};
pub(super) use self::totals::RunTotals;
use crate::records::parse_loosely;
use crate::{FileStart, LogFile, LogFormat, MAIN_CONVERSATION};

const ROLES: [&str; 6] = ["system", "developer", "user", "assistant", "tool", "function"];
/// A table of messages says under one of these keys which conversation each belongs to.
const CONVERSATION_KEYS: [&str; 6] =
    ["conversation_id", "conversationId", "session_id", "sessionId", "thread_id", "chat_id"];
const RECORDS_LOOKED_AT: usize = 200;

pub(super) struct MessageList;

impl LogFormat for MessageList {
    fn name(&self) -> &'static str {
        "a list of messages"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        if !start.has(&["role content"]) || has_foreign_parts(start, "") {
            return false;
        }
        // The keys do not tell a conversation from a list of people, but the values do.
        let records = first_objects(&start.text);
        let messages = Vec::from_iter(records.iter().filter(|record| is_message(record)));
        let replies = messages.iter().filter(|message| is_from_model(message)).count();
        2 * messages.len() > records.len() && (1..messages.len()).contains(&replies)
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut tables = IndexMap::<String, Vec<Value>>::new();
        let (mut latest_list, mut lists, mut owner) = (Vec::new(), 0, String::new());
        log.for_each_record(log.start.layout, |text, log| {
            match parse_loosely(text)? {
                // A program that writes its whole history after each step has still made each call once.
                Value::Array(list) if list.len() > latest_list.len() && list.starts_with(&latest_list) => {
                    log.notes.leave_out("lists that the next list repeats", usize::from(!latest_list.is_empty()));
                    latest_list = list;
                }
                Value::Array(list) => {
                    lists += 1;
                    emit(format!("list-{lists}"), &std::mem::replace(&mut latest_list, list), log)?;
                }
                message => {
                    if let Some(id) = CONVERSATION_KEYS.iter().map(|key| &message[key]).find(|id| !id.is_null()) {
                        owner = id.to_string();
                    }
                    tables.entry(owner.clone()).or_default().push(message);
                }
            }
            Ok(())
        })?;
        emit(format!("list-{}", lists + 1), &latest_list, log)?;
        // A system prompt may stand before the first message that names its conversation.
        if let Some(opening) = (tables.len() > 1).then(|| tables.shift_remove("")).flatten() {
            tables[0].splice(0..0, opening);
        }
        for (number, messages) in (1..).zip(tables.values()) {
            let name = if tables.len() == 1 { MAIN_CONVERSATION.to_owned() } else { format!("conversation-{number}") };
            emit(name, messages, log)?;
        }
        Ok(())
    }
}

fn emit(name: String, messages: &[Value], log: &mut LogFile<'_>) -> Result<()> {
    let messages = Vec::from_iter(messages.iter().cloned().map(with_plain_role));
    let mut reader = MessageReader::new(name, dialect_of(&messages), None, log.detail);
    messages.iter().for_each(|message| reader.add(message, log.notes));
    reader.emit(log)
}

/// Whether the messages under a path of keys are those of Bedrock, the AI SDK or pi, whose tool calls would be lost.
pub(super) fn has_foreign_parts(start: &FileStart, path: &str) -> bool {
    let has = |key: &str| start.has(&[&format!("{path}{key}")]);
    ["toolCallId", "toolCalls", "content/toolCallId", "content/toolUse"].into_iter().any(has)
        || (has("content/text") && !has("content/type"))
}

/// A list that a person has made may spell a role as `User`.
fn with_plain_role(mut message: Value) -> Value {
    if let Some(Value::String(role)) = message.get_mut("role") {
        *role = role.trim().to_lowercase();
    }
    message
}

fn is_message(record: &Value) -> bool {
    match record["role"].as_str() {
        Some(role) => ROLES.contains(&role) && ["content", "tool_calls"].iter().any(|key| record.get(key).is_some()),
        None => is_from_model(record) || record["call_id"].is_string(),
    }
}

/// Reads the objects with which a text starts, however they are put into lists or lines.
fn first_objects(mut text: &str) -> Vec<Value> {
    let next = || {
        text = text.trim_start_matches(|letter: char| letter.is_whitespace() || "[],".contains(letter));
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (record, rest) = text.split_at_checked(values.byte_offset())?;
        text = rest;
        parse_loosely(record).ok().map(with_plain_role)
    };
    std::iter::from_fn(next).take(RECORDS_LOOKED_AT).collect()
}

/// Gives the items of a list, and none for any other value.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
