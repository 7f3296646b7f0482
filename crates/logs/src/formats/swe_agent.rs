//! The trajectories of SWE-agent, before and since version 1.

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Dialect, Digest};
use serde_json::{Value, json};

use super::message_list::{MessageReader, RunTotals, is_from_model, items};
use crate::records::parse_loosely;
use crate::{FileStart, LogFile, LogFormat, MAIN_CONVERSATION, Notes};

pub(super) struct SweAgent;

impl LogFormat for SweAgent {
    fn name(&self) -> &'static str {
        "a SWE-agent trajectory"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        // The steps come first, and may be longer than the start that is looked at.
        start.has(&[
            "trajectory/observation trajectory/response trajectory/thought",
            "history/role trajectory",
            "history/role history/agent",
            "attempts/trajectory/observation attempts/trajectory/response",
            "attempts/history/role attempts/trajectory",
        ]) || (start.extension() == "traj" && start.has(&["trajectory/observation"]))
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut number = 0;
        log.for_each_record(log.start.layout, |text, log| {
            number += 1;
            let prefix = if number == 1 { String::new() } else { format!("run-{number}-") };
            let mut run = parse_loosely(text)?;
            let agent = agent_config(&run).unwrap_or_default();
            let attempts = run.get_mut("attempts").and_then(Value::as_array_mut).map(std::mem::take);
            let Some(attempts) = attempts.filter(|attempts| !attempts.is_empty()) else {
                return read_attempt(format!("{prefix}{MAIN_CONVERSATION}"), run, &agent, log);
            };
            // The top of such a file repeats the best attempt, and is not read again.
            for (index, attempt) in attempts.into_iter().enumerate() {
                let agent = agent_config(&attempt).unwrap_or_else(|| agent.clone());
                let in_turn = items(&agent["agent_configs"]).iter().cycle().nth(index);
                read_attempt(format!("{prefix}attempt-{}", index + 1), attempt, in_turn.unwrap_or(&agent), log)?;
            }
            let model = agent["retry_loop"]["model"]["name"].as_str();
            let mut reviewer = MessageReader::new(format!("{prefix}reviewer"), Dialect::Chat, model, log.detail);
            RunTotals::of(&run["info"]["rloop_model_stats"]).apply(&mut reviewer, log.notes);
            reviewer.emit(log)
        })
    }
}

/// The configuration is an object in some versions, and the text of one in others.
fn agent_config(run: &Value) -> Option<Value> {
    match &run["replay_config"] {
        Value::String(text) => parse_loosely(text).ok()?.get("agent").cloned(),
        config => config.get("agent").cloned(),
    }
}

fn read_attempt(name: String, mut attempt: Value, agent: &Value, log: &mut LogFile<'_>) -> Result<()> {
    name_answered_calls(attempt.get_mut("history"));
    for step in attempt.get_mut("trajectory").and_then(Value::as_array_mut).into_iter().flatten() {
        name_answered_calls(step.get_mut("query"));
    }
    let (history, steps) = (items(&attempt["history"]), items(&attempt["trajectory"]));
    let stats = &attempt["info"]["model_stats"];
    let processor = |kind: &str| {
        let mut processors = items(&agent["history_processors"]).iter().chain([&agent["history_processor"]]);
        processors.find(|processor| processor["type"] == kind)
    };
    // A replay of a demonstration has sent nothing, and so has masked nothing.
    let masking = processor("last_n_observations").filter(|_| stats["tokens_sent"] != 0);
    let mut reader = MessageReader::new(name, Dialect::Chat, agent["model"]["name"].as_str(), log.detail);
    reader.marks_for_cache = processor("cache_control").is_some();

    // When the agent gives up it writes the reason as a reply, though no model said it.
    let exit = history.iter().rposition(is_reply).filter(|&last| is_exit(&history[last]));
    let before_exit = &history[..exit.unwrap_or(history.len())];
    if steps.iter().any(|step| query_of(step).is_some()) {
        read_queries(steps, before_exit, &mut reader, log.notes);
    } else {
        log.notes.leave_out("runs without messages", usize::from(history.is_empty()));
        if agent.is_null() && stats["tokens_sent"].as_u64() > Some(0) {
            log.notes.note("A trajectory does not say whether the agent masked old observations, so none is masked.");
        }
        read_history(before_exit, masking, &mut reader, log.notes);
    }
    let totals = RunTotals::of(stats);
    // The call that passes the limit is paid for, and its reply is dropped.
    let hit_cost_limit = attempt["info"]["exit_status"].as_str().is_some_and(|status| status.contains("exit_cost"));
    if hit_cost_limit && exit.is_some() && totals.unread_calls(&reader) > 0 {
        reader.replace_history(&masked(before_exit, masking), &mut Notes::default());
        reader.add_discarded_call(None, &Value::Null, RecordedCall::default(), log.notes);
    }
    totals.apply(&mut reader, log.notes);
    if let Some(digest) = digest_of_attempt(steps) {
        for (number, call) in (1..).zip(&mut reader.transcript.conversation.calls) {
            call.id = Some(format!("swe-agent {:x} {number}", digest.first_bits()));
        }
    }
    reader.emit(log)
}

fn read_history(history: &[Value], masking: Option<&Value>, reader: &mut MessageReader, notes: &mut Notes) {
    for (at, message) in history.iter().enumerate() {
        if !is_reply(message) {
            reader.add_history(message, notes);
            continue;
        }
        if masking.is_some() {
            // What these messages lack was counted when they were first added.
            reader.replace_history(&masked(&history[..at], masking), &mut Notes::default());
        }
        reader.add(message, notes);
    }
}

/// Reads the prompts as they were sent, with the tries whose replies were refused and never entered the history.
fn read_queries(steps: &[Value], history: &[Value], reader: &mut MessageReader, notes: &mut Notes) {
    let mut replies = history.iter().filter(|message| is_reply(message)).peekable();
    for step in steps {
        let Some(query) = query_of(step) else { continue };
        reader.replace_history(query, notes);
        // Only the history has a reply's tool calls.
        match replies.next_if(|reply| reply["content"] == step["response"] && reply["action"] == step["action"]) {
            Some(reply) => reader.add(reply, notes),
            None => reader.add(&json!({"role": "assistant", "content": step["response"]}), notes),
        }
    }
}

/// A step that asked no model has a query of one empty object.
fn query_of(step: &Value) -> Option<&[Value]> {
    Some(items(&step["query"])).filter(|query| query.iter().any(|message| message["role"].is_string()))
}

/// Masks old observations as the history processor `last_n_observations` does, if there is one.
fn masked(history: &[Value], masking: Option<&Value>) -> Vec<Value> {
    let mut history = history.to_vec();
    let setting = |key: &str| usize::try_from(masking?[key].as_u64()?).ok();
    let (Some(kept), batch) = (setting("n"), setting("polling").unwrap_or(1).max(1)) else { return history };
    let is_observation = |message: &&mut Value| message["message_type"] == "observation" && message["is_demo"] != true;
    let observations = Vec::from_iter(history.iter_mut().filter(is_observation));
    let old = (observations.len() / batch * batch).saturating_sub(kept);
    // The first observation is the task.
    for message in observations.into_iter().take(old).skip(1) {
        if !items(&message["tags"]).iter().any(|tag| tag == "keep_output") {
            let text = message["content"].as_str().or(message["content"][0]["text"].as_str()).unwrap_or_default();
            message["content"] = format!("Old environment output: ({} lines omitted)", text.lines().count()).into();
        }
    }
    history
}

fn name_answered_calls(messages: Option<&mut Value>) {
    let messages = messages.and_then(Value::as_array_mut).into_iter().flatten();
    for message in messages.filter_map(Value::as_object_mut) {
        if let Some(id) = message.get("tool_call_ids").and_then(|ids| ids.get(0)).cloned() {
            message.entry("tool_call_id").or_insert(id);
        }
    }
}

fn is_reply(message: &Value) -> bool {
    is_from_model(message) && message["is_demo"] != true
}

fn is_exit(reply: &Value) -> bool {
    reply["content"]
        .as_str()
        .is_some_and(|text| text.starts_with("Exit due to ") || text.starts_with("Exiting due to "))
}

/// An attempt is saved both in a file of its own and in that of its run. The measured times of its steps identify it.
fn digest_of_attempt(steps: &[Value]) -> Option<Digest> {
    let times = Vec::from_iter(steps.iter().map(|step| step["execution_time"].to_string()));
    // A round number was not measured, and other attempts may have it too.
    let is_measured = times.iter().any(|time| time.len() > 10);
    let responses = steps.iter().filter_map(|step| step["response"].as_str());
    is_measured.then(|| Digest::of_all(times.iter().map(String::as_str).chain(responses)))
}
