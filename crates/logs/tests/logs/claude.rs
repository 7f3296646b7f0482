//! Claude Code's transcripts and streams. The samples are model-written.

use pressgauge_logs::Detail;
use pressgauge_protocol::Part;
use serde_json::{Value, json};

use crate::reading::{ReadLog, read, read_file, try_read};

const MODEL: &str = "claude-sonnet-4-5";

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// Merges `more` into a record, at any depth.
fn with(mut record: Value, more: Value) -> Value {
    let Value::Object(fields) = more else { return more };
    for (key, value) in fields {
        record[&key] = with(record[&key].take(), value);
    }
    record
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Bash", "input": {}})
}

fn result(id: &str) -> Value {
    json!([{"type": "tool_result", "tool_use_id": id, "content": id}])
}

fn anthropic_id(name: &str) -> String {
    format!("msg_01{name:x>22}")
}

fn message(name: &str, block: Value, [input, output]: [u64; 2]) -> Value {
    let usage = json!({"input_tokens": input, "output_tokens": output});
    json!({"id": anthropic_id(name), "role": "assistant", "model": MODEL, "content": [block], "usage": usage})
}

/// An empty `parent` is none.
fn record(kind: &str, uuid: &str, parent: &str, more: Value) -> Value {
    let parent = Some(parent).filter(|parent| !parent.is_empty());
    with(json!({"parentUuid": parent, "isSidechain": false, "type": kind, "uuid": uuid, "cwd": "/shop"}), more)
}

fn user(uuid: &str, parent: &str, content: impl Into<Value>) -> Value {
    record("user", uuid, parent, json!({"message": {"role": "user", "content": content.into()}}))
}

fn said(uuid: &str, parent: &str, name: &str, block: Value, usage: [u64; 2]) -> Value {
    record("assistant", uuid, parent, json!({"message": message(name, block, usage)}))
}

fn prompts(log: &ReadLog) -> Vec<String> {
    log.calls.iter().filter(|call| call.request.is_some()).map(|call| call.texts().join("|")).collect()
}

/// Lists the input and the output of each call.
fn usages(log: &ReadLog) -> Vec<[u64; 2]> {
    log.calls.iter().map(|call| call.recorded.usage.map(|usage| [usage.input(), usage.output]).unwrap()).collect()
}

fn conversations(log: &ReadLog) -> Vec<&str> {
    log.calls.iter().map(|call| call.conversation.as_str()).collect()
}

fn stated_cost(log: &ReadLog) -> f64 {
    (log.calls.iter().filter_map(|call| call.recorded.stated_cost).sum::<f64>() * 1e9).round() / 1e9
}

#[test]
fn a_reply_over_several_lines_is_one_call_with_its_final_usage() {
    let first_line = json!({"timestamp": "2026-01-01T00:00:00Z"});
    let records = [
        user("1", "", "Go"),
        with(said("2", "1", "a", json!({"type": "thinking", "thinking": "Hm", "signature": "s"}), [10, 1]), first_line),
        said("3", "2", "a", call("x"), [10, 1]),
        user("4", "3", result("x")),
        with(said("5", "3", "a", call("y"), [10, 40]), json!({"costUSD": 0.5})),
        user("6", "5", json!([{"type": "tool_result", "tool_use_id": "y", "content": [{"type": "image"}]}])),
        said("7", "4", "b", text("Done"), [60, 5]),
    ];
    let log = read("a.jsonl", &lines(&records).replace("Hm", "\\ud83d"));
    assert_eq!(prompts(&log), ["Go", "Go|{}|{}|x|"]);
    assert_eq!(usages(&log), [[10, 40], [60, 5]]);
    let first = &log.calls[0];
    assert_eq!((first.id.clone(), first.project.as_deref()), (Some(anthropic_id("a")), Some("/shop")));
    assert_eq!((first.recorded.time, first.recorded.stated_cost), (Some(1_767_225_600_000), Some(0.5)));
    assert_eq!(first.reply.as_ref().unwrap().calls.len(), 2);
}

#[test]
fn a_rewind_drops_what_followed_and_a_compaction_keeps_what_it_names() {
    let kept = json!({"preservedSegment": {"headUuid": "7", "tailUuid": "7", "anchorUuid": "9"}});
    let records = [
        user("1", "", "Go"),
        said("2", "1", "a", text("Yes"), [1, 1]),
        user("3", "2", "Wrong"),
        said("4", "3", "b", call("x"), [2, 1]),
        user("5", "4", result("x")),
        user("6", "2", "Right"),
        said("7", "6", "c", text("Kept"), [3, 1]),
        record("system", "8", "", json!({"subtype": "compact_boundary", "compactMetadata": kept})),
        user("9", "8", "Summary"),
        user("10", "9", "More"),
        said("11", "10", "d", text("On"), [4, 1]),
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!(prompts(&log), ["Go", "Go|Yes|Wrong", "Go|Yes|Right", "Summary|Kept|More"]);
    assert!(log.notes.contains("calls that compacted a conversation"), "{}", log.notes);
}

#[test]
fn a_copy_of_a_reply_is_history_and_no_call() {
    let turn = [user("1", "", "Go"), said("2", "1", "a", text("Yes"), [9, 1])];
    let next = [user("3", "2", "More"), said("4", "3", "b", text("On"), [20, 1])];
    let repeated = read("a.jsonl", &(lines(&turn).repeat(2) + &lines(&next)));
    assert_eq!(prompts(&repeated), ["Go", "Go|Yes|More"]);
    assert_eq!(repeated.calls[0].reply.as_ref().unwrap().text, "Yes");

    let zeroed = [user("1", "", "Go"), said("2", "1", "a", text("Yes"), [0, 0])];
    let forked = read("a.jsonl", &(lines(&zeroed) + &lines(&next)));
    assert_eq!((prompts(&forked), usages(&forked)), (vec!["Go|Yes|More".to_owned()], vec![[20, 1]]));
}

#[test]
fn a_mocks_repeated_id_joins_no_calls_and_its_zeros_are_no_usage() {
    let mock = |record| with(record, json!({"message": {"id": "msg_1"}}));
    let records = [
        user("1", "", "Go"),
        mock(said("2", "1", "", call("x"), [10, 1])),
        user("3", "2", result("x")),
        mock(said("4", "3", "", text("Done"), [20, 1])),
        user("5", "4", "More"),
        with(said("6", "5", "", text("On"), [0, 0]), json!({"message": {"id": "msg_2"}})),
    ];
    let log = read("a.jsonl", &lines(&records));
    let seen = Vec::from_iter(log.calls.iter().map(|call| (call.id.is_some(), call.recorded.usage.is_some())));
    assert_eq!(seen, [(false, true), (false, true), (false, false)]);
}

#[test]
fn a_gateway_may_correct_the_input_as_the_reply_ends() {
    let gateway = |record| with(record, json!({"message": {"id": "chatcmpl-7f3a9c1e5b2d4086"}}));
    let reply = [said("2", "1", "", text("A"), [12, 1]), said("3", "2", "", call("x"), [10, 9])];
    assert_eq!(usages(&read("a.jsonl", &lines(&reply.map(gateway)))), [[10, 9]]);
}

#[test]
fn an_error_is_a_free_call_and_what_the_program_says_itself_is_none() {
    let synthetic = |record| with(record, json!({"message": {"model": "<synthetic>"}}));
    let records = [
        user("1", "", "Go"),
        with(synthetic(said("2", "1", "a", text("Overloaded"), [0, 0])), json!({"isApiErrorMessage": true})),
        synthetic(said("3", "2", "b", text("Nothing"), [0, 0])),
        user("4", "3", "Again"),
        said("5", "4", "c", text("Yes"), [9, 1]),
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!((prompts(&log), usages(&log)), (vec!["Go|Nothing|Again".to_owned()], vec![[0, 0], [9, 1]]));
}

#[test]
fn iterations_that_the_counts_leave_out_are_calls_of_their_own() {
    let ran = |kind, model, output| json!({"type": kind, "model": model, "input_tokens": 7, "output_tokens": output});
    let advised = [ran("message", MODEL, 1), ran("advisor_message", "advisor", 30), ran("message", MODEL, 1)];
    let declined = [ran("message", "free", 0), ran("message", "billed", 4), ran("fallback_message", MODEL, 2)];
    let records = [
        user("1", "", "Go"),
        with(said("2", "1", "a", text("A"), [14, 2]), json!({"message": {"usage": {"iterations": advised}}})),
        with(said("3", "2", "b", text("B"), [7, 2]), json!({"message": {"usage": {"iterations": declined}}})),
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!(usages(&log), [[14, 2], [7, 2], [7, 30], [7, 4]]);
    assert_eq!(log.calls[2].recorded.model.as_deref(), Some("advisor"));
}

#[test]
fn subagents_without_ids_are_told_apart_by_their_parents() {
    let records = [
        user("a1", "", "One"),
        user("b1", "", "Two"),
        said("a2", "a1", "a", call("x"), [1, 1]),
        said("b2", "b1", "b", text("B"), [2, 1]),
        user("a3", "a2", result("x")),
        said("a4", "a3", "c", text("A"), [3, 1]),
    ];
    let log = read("a.jsonl", &lines(&records.map(|record| with(record, json!({"isSidechain": true})))));
    assert_eq!(prompts(&log), ["One", "One|{}|x", "Two"]);
    assert_eq!(conversations(&log), ["agent-turn", "agent-turn", "agent-turn2"]);
}

#[test]
fn a_subagent_is_read_from_progress_records_unless_it_has_a_file() {
    let nested = json!({"type": "assistant", "uuid": "n", "message": message("b", text("Found"), [5, 1])});
    let data = json!({"type": "agent_progress", "agentId": "a1", "prompt": "Look", "message": nested});
    let records = [
        user("1", "", "Go"),
        said("2", "1", "a", call("x"), [9, 1]),
        record("progress", "3", "2", json!({"data": data})),
        user("4", "2", result("x")),
        said("5", "3", "c", text("Done"), [20, 1]),
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!(prompts(&log), ["Go", "Go|{}|x", "Look"]);
    assert_eq!(conversations(&log), ["turn", "turn", "agent-a1"]);

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("a/subagents")).unwrap();
    std::fs::write(folder.path().join("a/subagents/agent-a1.jsonl"), "").unwrap();
    std::fs::write(folder.path().join("a.jsonl"), lines(&records)).unwrap();
    assert_eq!(conversations(&read_file(&folder.path().join("a.jsonl"), Detail::Full).unwrap()), ["turn", "turn"]);
}

#[test]
fn the_tools_the_system_prompt_and_reminders_are_in_the_prompt() {
    let tool = json!({"name": "Bash", "description": "Runs a command", "input_schema": {"type": "object"}});
    let attached = |uuid, parent, attachment| record("attachment", uuid, parent, json!({"attachment": attachment}));
    let rendered =
        json!({"rendered": [{"content": "<system-reminder>\nToday\n</system-reminder>"}], "renderedRole": "system"});
    let snapshot = json!({"type": "prompt_snapshot", "systemPrompt": ["Rules"]});
    let records = [
        user("1", "", "Go"),
        with(attached("2", "1", json!({"type": "date"})), rendered),
        attached("3", "2", snapshot.clone()),
        said("4", "3", "a", call("x"), [9, 1]),
        user("5", "4", result("x")),
        attached("6", "5", with(snapshot, json!({"cliPrefix": "Agent", "tools": [{"name": "Bash", "schema": tool}]}))),
        attached("7", "6", json!({"type": "skill_listing", "content": "Skills"})),
        json!({"type": "api-request-shape", "shapeHash": "h", "shape": {"system": [text("Sent")], "tools": [tool]}}),
        json!({"type": "api-request", "id": "r", "shapeHash": "h"}),
        with(said("8", "7", "b", text("Done"), [20, 1]), json!({"requestRef": "r"})),
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!(
        prompts(&log),
        ["Agent\n\nRules|Today|Go", "Sent|Today|Go|{}|x|<system-reminder>\nSkills\n</system-reminder>"]
    );
    for call in &log.calls {
        let first = &call.request.as_ref().unwrap().blocks[0];
        assert!(matches!(first.part, Part::Definition { .. }) && first.text.contains("Runs a command"));
    }
    assert!(!log.notes.contains("stand-ins"), "{}", log.notes);
}

#[test]
fn a_transcript_may_open_with_bookkeeping_or_hold_nothing_else() {
    let turn = lines(&[user("1", "", "Go"), said("2", "1", "a", text("Yes"), [9, 1])]);
    for opening in [
        json!({"type": "summary", "summary": "A talk", "leafUuid": "x"}),
        json!({"type": "file-history-snapshot", "messageId": "x", "snapshot": {"trackedFileBackups": {}}}),
        json!({"type": "permission-mode", "sessionId": "s"}),
    ] {
        let opening = lines(&[opening]);
        assert_eq!(read("a.jsonl", &opening).calls.len(), 0);
        assert_eq!(read("a.jsonl", &(opening.repeat(80) + &turn)).calls.len(), 1);
    }
    assert!(try_read("a.jsonl", &lines(&[json!({"type": "click", "sessionId": "s"})]), Detail::Full).is_err());
}

#[test]
fn records_of_unexpected_shapes_are_not_fatal() {
    let records = [
        user("1", "", "Go"),
        json!({"type": "system", "message": "text", "data": 3}),
        json!({"type": "user", "uuid": 5, "message": {"content": 7}}),
        json!({"type": "api-request-shape", "shape": []}),
        json!([1]),
        with(said("2", "1", "a", text("Yes"), [u64::MAX, 1]), json!({"costUSD": -1, "timestamp": 3})),
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!((usages(&log), log.calls[0].recorded.stated_cost), (vec![[1 << 36, 1]], None));
}

fn printed(kind: &str, more: Value) -> Value {
    with(json!({"type": kind, "session_id": "s", "parent_tool_use_id": null}), more)
}

fn init() -> Value {
    printed("system", json!({"subtype": "init", "cwd": "/shop", "tools": ["Bash"]}))
}

fn streamed(name: &str, block: Value, usage: [u64; 2]) -> Value {
    printed("assistant", json!({"message": message(name, block, usage)}))
}

fn spent([input, output]: [u64; 2], cost: f64) -> Value {
    json!({"inputTokens": input, "outputTokens": output, "costUSD": cost})
}

fn totals(models: Value) -> Value {
    printed("result", json!({"subtype": "success", "num_turns": 1, "modelUsage": models}))
}

#[test]
fn a_stream_adds_up_to_its_result_line() {
    let models = json!({"claude-sonnet-4-5[1m]": spent([100, 90], 0.5), "claude-haiku-4-5": spent([7, 3], 0.25)});
    let records = [
        init(),
        streamed("a", call("x"), [10, 1]),
        with(streamed("b", call("y"), [20, 1]), json!({"parent_tool_use_id": "x"})),
        printed("user", json!({"message": {"role": "user", "content": result("x")}})),
        streamed("c", call("z"), [30, 1]),
        with(totals(models), json!({"usage": {"input_tokens": 40, "output_tokens": 60}})),
    ];
    let log = read("run.txt", &format!("{}A warning\n", lines(&records)));
    assert_eq!(prompts(&log), ["Do the task.", "Do the task.|{}|x", "Do the task."]);
    assert_eq!(conversations(&log), ["turn", "turn", "turn", "turn", "agent-x"]);
    assert_eq!(usages(&log), [[10, 30], [30, 30], [40, 15], [7, 3], [20, 15]]);
    assert_eq!((stated_cost(&log), log.calls[4].project.as_deref()), (0.75, Some("/shop")));
    assert_eq!(read("run.json", &format!("{:#}", json!(records))).calls, log.calls);
}

#[test]
fn each_turn_counts_once_whether_the_totals_run_on_or_start_again() {
    let first = [init(), streamed("a", text("A"), [10, 1]), totals(json!({MODEL: spent([10, 5], 1.0)}))];
    let resumed = json!({"model_usage_since_last_result": {MODEL: spent([30, 5], 2.0)}});
    for second in [
        totals(json!({MODEL: spent([40, 10], 3.0)})),
        totals(json!({MODEL: spent([30, 5], 2.0)})),
        with(totals(json!({MODEL: spent([900, 90], 70.0)})), resumed),
    ] {
        let log = read("run.txt", &(lines(&first) + &lines(&[init(), streamed("b", text("B"), [30, 1]), second])));
        assert_eq!((usages(&log), stated_cost(&log)), (vec![[10, 5], [30, 5]], 3.0));
        assert_eq!(prompts(&log)[1], "Do the task.|A|Do the task.");
    }
    let other = lines(&first).replace(r#""session_id":"s""#, r#""session_id":"t""#);
    assert_eq!(conversations(&read("run.txt", &(lines(&first) + &other))), ["turn", "run-2-turn"]);
}

#[test]
fn a_model_that_a_gateway_renames_is_not_counted_twice() {
    let records = [init(), streamed("a", text("A"), [10, 1]), totals(json!({"alias": spent([10, 5], 1.0)}))];
    let log = read("run.txt", &lines(&records));
    assert_eq!((usages(&log), stated_cost(&log)), (vec![[10, 5]], 1.0));
}

#[test]
fn a_result_alone_gives_its_totals() {
    let result = with(totals(json!({MODEL: spent([10, 5], 1.0)})), json!({"total_cost_usd": 1.0}));
    let log = read("run.json", &lines(&[result]));
    assert_eq!((usages(&log), stated_cost(&log), prompts(&log).len()), (vec![[10, 5]], 1.0, 0));
}

#[test]
fn without_a_result_the_partial_events_give_the_output() {
    let event = |event: Value| printed("stream_event", json!({"event": event}));
    let start = |name, input| event(json!({"type": "message_start", "message": message(name, text(""), [input, 1])}));
    let records = [
        init(),
        start("a", 10),
        event(json!({"type": "content_block_delta", "delta": {"text": "A"}})),
        streamed("a", text("A"), [10, 1]),
        event(json!({"type": "message_delta", "usage": {"output_tokens": 8}})),
        start("b", 20),
    ];
    let log = read("run.txt", &lines(&records));
    assert_eq!(usages(&log), [[10, 8], [20, 1]]);
    assert!(log.notes.contains("without a `result` line") && !log.notes.contains("cannot be read"), "{}", log.notes);
}

#[test]
fn a_reply_that_is_cut_off_before_it_shows_what_it_is_counts_as_damaged() {
    let (question, reply) = (user("u", "", "Go."), said("a", "u", "a", text("Done."), [10, 1]));
    let half = r#"{"parentUuid":"u","isSidechain":false,"message":{"model":"clau"#;
    for detail in [Detail::UsageOnly, Detail::Full] {
        let log = try_read("talk.jsonl", &format!("{question}\n{half}\n{reply}\n"), detail).unwrap();
        assert_eq!(usages(&log), [[10, 1]]);
        assert!(log.notes.contains("talk.jsonl, line 2 is no JSON"), "{}", log.notes);
    }
}

#[test]
fn real_streams_add_up_to_the_cost_that_they_state() {
    let Some(data) = std::env::var_os("PRESSGAUGE_DATA") else { return };
    let files = walkdir::WalkDir::new(std::path::Path::new(&data).join("agents/claude-stream"));
    for file in files.into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let stream = std::fs::read_to_string(file.path()).unwrap();
        let result: Value = stream.lines().last().unwrap().parse().unwrap();
        let log = read_file(file.path(), Detail::Full).unwrap();
        let models = result["modelUsage"].as_object().unwrap().values();
        let output: u64 = models.map(|model| model["outputTokens"].as_u64().unwrap()).sum();
        assert_eq!(usages(&log).iter().map(|[_, output]| output).sum::<u64>(), output);
        assert!((stated_cost(&log) - result["total_cost_usd"].as_f64().unwrap()).abs() < 1e-6);
    }
}
