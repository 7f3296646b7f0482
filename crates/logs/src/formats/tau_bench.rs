//! The result files of tau-bench and tau2-bench, which hold many runs of an agent with a simulated user.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Block, Dialect, Part};
use pressgauge_support::pattern;
use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::message_list::{MessageReader, cost_of, dialect_of, items, recorded_in};
use crate::records::parse_loosely;
use crate::{FileStart, Layout, LogFile, LogFormat};

/// The tasks stand before the simulations, and may be longer than the start that is looked at.
const TAU2_RESULTS: [&str; 2] = ["simulations/messages/role", "info/agent_info info/user_info info/environment_info"];
/// Newer versions of tau2-bench can save each simulation in a file of its own.
const TAU2_SIMULATION: &str = "task_id termination_reason messages/role";

pub(super) struct TauBench;

impl LogFormat for TauBench {
    fn name(&self) -> &'static str {
        "tau-bench's results"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        start.has(&["task_id traj/role", "task_id reward info traj", TAU2_SIMULATION]) || start.has(&TAU2_RESULTS)
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let (layout, info) = match log.start.has(&TAU2_RESULTS) {
            true => (Layout::List(&["simulations"]), read_info(log)?),
            false => (log.start.layout, Value::Null),
        };
        let (model, mut names) = (model_in_file_name(&log.start.name), HashSet::new());
        log.notes.note("The calls of the simulated user are not the agent's, and are not counted.");
        log.for_each_record(layout, |text, log| {
            let run = parse_loosely(text)?;
            let name = unique_name(&run, &mut names);
            let messages = items(run.get("traj").unwrap_or(&run["messages"]));
            if messages.is_empty() {
                log.notes.leave_out("runs without messages", 1);
                Ok(())
            } else if run.get("traj").is_some() {
                read_run(name, messages, model.as_deref(), log)
            } else {
                read_simulation(name, &run, &info, log)
            }
        })
    }
}

fn read_run(name: String, messages: &[Value], model: Option<&str>, log: &mut LogFile<'_>) -> Result<()> {
    if let Some(model) = model {
        log.notes.note(format!("tau-bench's results name no model, so {model} is taken from the file's name."));
    }
    let mut reader = MessageReader::new(name, dialect_of(messages), model, log.detail);
    messages.iter().for_each(|message| reader.add(message, log.notes));
    reader.emit(log)
}

fn read_simulation(name: String, run: &Value, info: &Value, log: &mut LogFile<'_>) -> Result<()> {
    let mut reader = MessageReader::new(name, Dialect::Chat, info["agent_info"]["llm"].as_str(), log.detail);
    let messages = items(&run["messages"]);
    // The agent's system prompt is the domain's policy, under a few lines that the file lacks.
    let policy = run["policy"].as_str().or(info["environment_info"]["policy"].as_str());
    if let Some(policy) = policy.filter(|_| messages.iter().all(|message| message["role"] != "system")) {
        reader.transcript.set_opening(vec![Block::new(Part::System, policy)]);
    }
    for message in messages {
        // The agent never sees what the user does with tools of their own.
        if message["requestor"] == "user" || (message["role"] == "user" && !items(&message["tool_calls"]).is_empty()) {
            log.notes.leave_out("tool calls and results of the simulated user", 1);
        } else if message["role"] == "assistant" {
            let (whole, short) = (recorded_in(&message["raw_data"]), recorded_in(message));
            if whole.usage.is_none() && short.usage.is_some() {
                log.notes.note("These results do not say which input was cached, so the stated cost may be lower.");
            }
            let recorded = RecordedCall {
                model: whole.model,
                time: whole.time.or(short.time),
                usage: whole.usage.or(short.usage),
                stated_cost: cost_of(&message["cost"]).or(whole.stated_cost),
            };
            reader.add_reply(&as_chat_message(message), &message["raw_data"], recorded, log.notes);
        } else {
            reader.add_history(&as_chat_message(message), log.notes);
        }
    }
    reader.emit(log)
}

fn as_chat_message(message: &Value) -> Value {
    let as_chat_call = |call: &Value| {
        let function = json!({"name": call["name"], "arguments": call["arguments"].to_string()});
        json!({"id": call["id"], "function": call.get("function").unwrap_or(&function)})
    };
    let calls = Vec::from_iter(items(&message["tool_calls"]).iter().map(as_chat_call));
    json!({"role": message["role"], "content": message["content"], "tool_calls": calls, "tool_call_id": message["id"]})
}

/// Reads `info` in a pass of its own, since it may follow the simulations. The next pass reports any damage.
fn read_info(log: &LogFile<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    struct Results {
        info: Box<RawValue>,
    }
    let results = serde_json::from_reader(log.file.reader()?).ok();
    Ok(results.and_then(|Results { info }| parse_loosely(info.get()).ok()).unwrap_or_default())
}

fn unique_name(run: &Value, names: &mut HashSet<String>) -> String {
    let trial = run["trial"].as_u64().unwrap_or(0);
    let task = run["task_id"].as_str().map_or_else(|| run["task_id"].to_string(), str::to_owned);
    let mut name = format!("task-{task}-trial-{trial}");
    if names.contains(&name) {
        name = format!("{name}-run-{}", names.len() + 1);
    }
    names.insert(name.clone());
    name
}

/// Finds the agent's model in the name that tau-bench gives its results, or in that of its published ones.
fn model_in_file_name(name: &str) -> Option<String> {
    static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:^|-)(?:tool-calling|react|act|few-shot)-(?:airline-|retail-)?(.+)-\d+\.\d+_range_")
    });
    static PUBLISHED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^((?:gpt-|o\d|claude-|sonnet-|gemini-).*)-(?:airline|retail)\.json$"));
    let found = WRITTEN.captures(name).or_else(|| PUBLISHED.captures(name))?;
    let model = match found.get(1)?.as_str() {
        "sonnet-35-new" => "claude-3-5-sonnet-20241022",
        "sonnet-35" => "claude-3-5-sonnet-20240620",
        model => model,
    };
    Some(model.to_owned())
}
