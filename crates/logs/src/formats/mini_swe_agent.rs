//! The trajectories of mini-swe-agent, versions 1 and 2.

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::BilledUsage;
use serde_json::{Value, json};

use super::message_list::{MessageReader, RunTotals, dialect_of, is_from_model, items, recorded_in};
use crate::records::parse_loosely;
use crate::{FileStart, LogFile, LogFormat, MAIN_CONVERSATION};

pub(super) struct MiniSweAgent;

impl LogFormat for MiniSweAgent {
    fn name(&self) -> &'static str {
        "a mini-swe-agent trajectory"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        let patterns = [
            "info/mini_version info/model_stats",
            "messages/role info/exit_status",
            "messages/role info/model_stats",
            "messages/role messages/extra/response",
        ];
        // The submitted patch comes early, and may be longer than the start that is looked at.
        start.has(&patterns) || (start.name.ends_with(".traj.json") && start.has(&["info/submission"]))
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut number = 0;
        log.for_each_record(log.start.layout, |text, log| {
            number += 1;
            let name = if number == 1 { MAIN_CONVERSATION.to_owned() } else { format!("run-{number}") };
            read_run(name, parse_loosely(text)?, log)
        })
    }
}

fn read_run(name: String, mut run: Value, log: &mut LogFile<'_>) -> Result<()> {
    let mut messages = run.get_mut("messages").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    let (config, totals) = (&run["info"]["config"], RunTotals::of(&run["info"]["model_stats"]));
    let mut reader =
        MessageReader::new(name, dialect_of(&messages), config["model"]["model_name"].as_str(), log.detail);
    reader.marks_for_cache = config["model"]["set_cache_control"].is_string()
        || config["model_type"].as_str().is_some_and(|class| class.ends_with("AnthropicModel"));
    log.notes.leave_out("runs without messages", usize::from(messages.is_empty()));
    for message in &mut messages {
        // The agent keeps its own records under `extra`, and never sends them.
        let extra = message.as_object_mut().and_then(|fields| fields.shift_remove("extra")).unwrap_or_default();
        let response = extra.get("response").filter(|response| response.is_object()).unwrap_or(message);
        let recorded = recorded_call(message, response, &extra);
        if message["role"] == "exit" {
            // Version 2 counts a call before it makes it, so the one that raised the error is in the count.
            if extra.get("traceback").is_some() && totals.unread_calls(&reader) > 0 {
                let failed = RecordedCall { usage: Some(BilledUsage::default()), ..recorded };
                reader.add_discarded_call(None, &Value::Null, failed, log.notes);
            }
        } else if is_from_model(message) {
            reader.add_reply(message, response, recorded, log.notes);
        } else {
            // Version 2 keeps only its complaint about a reply that it cannot parse, but that reply was paid for.
            if extra["interrupt_type"] == "FormatError" || recorded.usage.is_some() {
                reader.add_discarded_call(unparsed_reply(response, &extra).as_ref(), response, recorded, log.notes);
            }
            reader.add_history(message, log.notes);
        }
    }
    totals.apply(&mut reader, log.notes);
    reader.emit(log)
}

fn recorded_call(message: &Value, response: &Value, extra: &Value) -> RecordedCall {
    let (by_provider, by_agent) = (recorded_in(response), recorded_in(extra));
    RecordedCall {
        time: by_provider.time.or(by_agent.time).or_else(|| recorded_in(message).time),
        stated_cost: by_agent.stated_cost.or(by_provider.stated_cost),
        ..by_provider
    }
}

fn unparsed_reply(response: &Value, extra: &Value) -> Option<Value> {
    let chosen = items(&response["choices"]).first().map(|choice| &choice["message"]);
    let whole = chosen.or(is_from_model(response).then_some(response)).cloned();
    whole.or_else(|| Some(json!({"role": "assistant", "content": extra["model_response"].as_str()?})))
}
