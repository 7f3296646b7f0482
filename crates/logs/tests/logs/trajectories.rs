//! The formats that hold lists of messages. The samples are model-written.

use std::path::PathBuf;

use pressgauge_logs::Detail;
use pressgauge_protocol::BilledUsage;
use serde_json::{Value, json};

use crate::reading::{ReadLog, read, read_file, try_read};

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

fn with(mut message: Value, fields: Value) -> Value {
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

fn calling(id: &str) -> Value {
    let call = json!({"id": id, "type": "function", "function": {"name": "bash", "arguments": "{}"}});
    json!({"role": "assistant", "content": null, "tool_calls": [call]})
}

fn pretty(name: &str, value: &Value) -> ReadLog {
    let log = read(name, &format!("{value:#}\n"));
    assert_eq!(read(name, &value.to_string()), log);
    log
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// Writes each call as its conversation, its prompt and its reply.
fn turns(log: &ReadLog) -> Vec<String> {
    let turns = log.calls.iter().map(|call| {
        let prompt = call.request.as_ref().map_or("?".to_owned(), |_| call.texts().join("|"));
        let reply = call.reply.iter().flat_map(|reply| reply.blocks()).map(|block| block.text);
        format!("{}: {prompt} => {}", call.conversation, Vec::from_iter(reply).join("|"))
    });
    turns.collect()
}

fn costs(log: &ReadLog) -> Vec<Option<f64>> {
    log.calls.iter().map(|call| call.recorded.stated_cost).collect()
}

#[track_caller]
fn assert_total(log: &ReadLog, expected: f64) {
    let total: f64 = costs(log).into_iter().flatten().sum();
    assert!((total - expected).abs() < 1e-9, "{total} is not {expected}");
}

fn model(log: &ReadLog) -> Option<&str> {
    log.calls[0].recorded.model.as_deref()
}

fn mini(calls: u64, cost: f64, messages: Value) -> Value {
    let config = json!({"model": {"model_name": "configured"}});
    let stats = json!({"instance_cost": cost, "api_calls": calls});
    json!({"info": {"model_stats": stats, "config": config, "mini_version": "0"}, "messages": messages})
}

fn response(cost: Option<f64>) -> Value {
    let details = json!({"cached_tokens": 60});
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": details, "cost": cost});
    json!({"id": "r1", "model": "served", "created": 1_700_000_000, "usage": usage, "choices": [{"message": said("assistant", "Oops")}]})
}

#[test]
fn mini_swe_agent_gives_each_reply_its_usage_and_cost() {
    let reply = |text, cost| with(said("assistant", text), json!({"extra": {"response": response(cost)}}));
    let messages = json!([
        said("system", "S"),
        said("user", "Go"),
        reply("ls", Some(0.25)),
        said("user", "a"),
        reply("end", None)
    ]);
    let log = pretty("a.traj.json", &mini(2, 1.0, messages));
    assert_eq!(turns(&log), ["turn: S|Go => ls", "turn: S|Go|ls|a => end"]);
    assert_eq!(costs(&log), [Some(0.25), Some(0.75)]);
    let first = &log.calls[0];
    assert_eq!((model(&log), first.recorded.time, &first.id), (Some("served"), Some(1_700_000_000_000), &None));
    let usage = BilledUsage { fresh_input: 40, cache_read: 60, output: 7, ..BilledUsage::default() };
    assert_eq!(first.recorded.usage, Some(usage));
}

#[test]
fn mini_swe_agent_2_counts_replies_that_it_could_not_parse_and_calls_that_failed() {
    let complaint = json!({"extra": {"interrupt_type": "FormatError", "cost": 0.5, "response": response(None)}});
    let messages = json!([
        said("user", "Go"),
        with(said("user", "Use a tool"), complaint),
        with(calling("c"), json!({"extra": {"cost": 0.25, "response": response(None)}})),
        with(said("tool", "out"), json!({"tool_call_id": "c", "extra": {"raw_output": "raw"}})),
        with(said("exit", "Refused"), json!({"extra": {"traceback": "…"}})),
    ]);
    let log = pretty("a.json", &mini(3, 0.75, messages));
    assert_eq!(turns(&log), ["turn: Go => Oops", "turn: Go|Use a tool => {}", "turn: Go|Use a tool|{}|out => "]);
    assert_eq!(costs(&log), [Some(0.5), Some(0.25), None]);
    assert_eq!(log.calls[2].recorded.usage, Some(BilledUsage::default()));
}

#[test]
fn mini_swe_agent_2_keeps_whole_responses_as_messages() {
    let reply = |id: &str| {
        let call = json!({"type": "function_call", "call_id": id, "name": "bash", "arguments": "{}"});
        let usage = json!({"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2});
        json!({"id": id.repeat(30), "object": "response", "created_at": 1_700_000_000.0, "usage": usage,
            "output": [{"type": "reasoning"}, call], "extra": {"cost": 0.5}})
    };
    let result = json!({"type": "function_call_output", "call_id": "a", "output": "out"});
    let log = pretty("a.json", &mini(2, 1.0, json!([said("user", "Go"), reply("a"), result, reply("b")])));
    assert_eq!(turns(&log), ["turn: Go => {}", "turn: Go|{}|out => {}"]);
    assert_eq!((model(&log), log.calls[0].recorded.usage.unwrap().fresh_input), (Some("configured"), 5));
    assert!(log.calls[0].id.is_some() && log.calls[0].id != log.calls[1].id);
}

#[test]
fn the_cost_of_a_run_without_usage_is_shared_by_the_size_of_the_prompts() {
    let messages =
        json!([said("user", "Go"), said("assistant", "ls"), said("user", "a b c"), said("assistant", "end")]);
    let mut run = mini(3, 0.9, messages);
    run["info"]["config"]["model"]["set_cache_control"] = "default_end".into();
    let log = pretty("a.json", &run);
    assert_total(&log, 0.9);
    assert!(costs(&log)[0] < costs(&log)[1] && log.calls.iter().all(|call| call.recorded.usage.is_none()));
    assert_eq!(turns(&log)[2], "turn: ? => ");
    assert!(log.calls[0].request.as_ref().unwrap().blocks.last().unwrap().cache_mark.is_some());
}

#[test]
fn swe_agent_makes_no_call_for_a_demonstration_or_for_giving_up() {
    let demo = |role, text| with(said(role, text), json!({"is_demo": true}));
    let history = json!([
        demo("user", "Demo"),
        demo("assistant", "Shown"),
        said("user", "Go"),
        calling("c"),
        with(said("tool", "out"), json!({"tool_call_ids": ["c"]})),
        said("assistant", "Exit due to cost limit"),
    ]);
    let run = |status: &str, calls: u64| {
        let info = json!({"exit_status": status, "model_stats": {"instance_cost": 2.0, "api_calls": calls}});
        let config = json!({"agent": {"model": {"name": "m"}}}).to_string();
        pretty("a.traj", &json!({"trajectory": [], "history": history, "info": info, "replay_config": config}))
    };
    assert_eq!(turns(&run("exit_context", 1)), ["turn: Demo|Shown|Go => {}"]);
    let log = run("submitted (exit_cost)", 2);
    assert_eq!((turns(&log)[1].as_str(), model(&log)), ("turn: Demo|Shown|Go|{}|out => ", Some("m")));
    assert!(log.calls[1].request.as_ref().unwrap().tool_results().all(|result| result.part.tool() == Some("bash")));
    assert_total(&log, 2.0);
}

#[test]
fn swe_agent_masks_old_observations_if_it_was_set_to() {
    let step = |text| [with(said("user", text), json!({"message_type": "observation"})), said("assistant", "ls")];
    let config = json!({"agent": {"history_processors": [{"type": "last_n_observations", "n": 1}]}});
    let history = ["Go", "a\nb", "c"].map(step).concat();
    let log = pretty("a.traj", &json!({"trajectory": [], "history": history, "replay_config": config}));
    assert_eq!(
        turns(&log)[1..],
        ["turn: Go|ls|a\nb => ls", "turn: Go|ls|Old environment output: (2 lines omitted)|ls|c => ls"]
    );
}

#[test]
fn swe_agent_gives_the_queries_of_each_attempt_once() {
    let attempt = |time: f64| {
        let step = |query: Value, response: &str, action: &str| json!({"action": action, "observation": "", "response": response, "thought": "", "execution_time": time, "query": query});
        let steps = [
            step(json!([said("user", "Go")]), "Hm", ""),
            step(json!([said("user", "Go"), said("assistant", "Hm"), said("user", "Again")]), "Look", "ls"),
            step(json!([{}]), "Exit due to context window", ""),
        ];
        let history = [said("user", "Go"), with(calling("c"), json!({"content": "Look", "action": "ls"}))];
        json!({"trajectory": steps, "history": history, "info": {"model_stats": {"instance_cost": 1.0, "api_calls": 2}}})
    };
    let (first, second) = (attempt(0.123456789012), attempt(0.234567890123));
    let info = json!({"rloop_model_stats": {"instance_cost": 0.5, "api_calls": 1}});
    let log = pretty("a.traj", &with(first.clone(), json!({"attempts": [first, second], "info": info})));
    assert_eq!(turns(&log)[2..], ["attempt-2: Go => Hm", "attempt-2: Go|Hm|Again => Look|{}", "reviewer: ? => "]);
    assert_total(&log, 2.5);
    let alone = pretty("a.traj", &second);
    assert!(alone.calls[0].id == log.calls[2].id && alone.calls[0].id != log.calls[0].id);
}

#[test]
fn tau_bench_has_a_conversation_for_each_run_and_its_model_in_the_file_name() {
    let run = |traj: Value| json!({"task_id": 4, "reward": 1.0, "info": {}, "traj": traj, "trial": 0});
    let talk = json!([said("system", "S"), said("user", "Hi"), said("assistant", "Yes"), said("user", "Bye")]);
    let runs = json!([run(talk.clone()), run(talk), run(json!([]))]);
    let log = pretty("gpt-4o-airline.json", &runs);
    assert_eq!(turns(&log), ["task-4-trial-0: S|Hi => Yes", "task-4-trial-0-run-2: S|Hi => Yes"]);
    assert!(log.notes.contains("gpt-4o is taken from") && log.notes.contains("runs without messages (1)"));
    for (name, expected) in [
        ("sonnet-35-new-retail.json", Some("claude-3-5-sonnet-20241022")),
        ("tool-calling-gpt-4.1-0.0_range_0--1_user-gpt-4o-llm_0101.json", Some("gpt-4.1")),
        ("results-airline.json", None),
    ] {
        assert_eq!(model(&pretty(name, &runs)), expected);
    }
}

#[test]
fn tau2_bench_counts_only_the_calls_of_the_agent() {
    let paid = |message, cost: f64| {
        with(message, json!({"cost": cost, "usage": {"prompt_tokens": 9, "completion_tokens": 1}}))
    };
    let tool_use = |role: &str| json!({"role": role, "content": null, "tool_calls": [{"id": "c", "name": "f", "arguments": {"a": 1}}]});
    let result = |text, requestor: &str| with(said("tool", text), json!({"id": "c", "requestor": requestor}));
    let messages = json!([
        with(said("assistant", "Hello"), json!({"cost": 0.0, "usage": null})),
        paid(tool_use("user"), 8.0),
        result("private", "user"),
        paid(said("user", "Help"), 8.0),
        paid(tool_use("assistant"), 0.25),
        result("out", "assistant"),
        paid(said("assistant", "Done"), 0.5),
    ]);
    let info = json!({"agent_info": {"llm": "m"}, "environment_info": {"policy": "P"}});
    let log =
        pretty("a.json", &json!({"simulations": [{"task_id": "x", "trial": 1, "messages": messages}], "info": info}));
    assert_eq!(
        turns(&log),
        [r#"task-x-trial-1: P|Hello|Help => {"a":1}"#, r#"task-x-trial-1: P|Hello|Help|{"a":1}|out => Done"#]
    );
    assert_eq!((costs(&log), model(&log)), (vec![Some(0.25), Some(0.5)], Some("m")));
}

#[test]
fn a_list_of_messages_reads_alike_in_each_dialect_and_layout() {
    let chat = vec![calling("c"), with(said("tool", "out"), json!({"tool_call_id": "c"}))];
    let anthropic = vec![
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "bash", "input": {}}]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "out"}]}),
    ];
    let responses = vec![
        json!({"type": "reasoning", "summary": []}),
        json!({"type": "function_call", "call_id": "c", "name": "bash", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": "c", "output": "out"}),
    ];
    for step in [chat, anthropic, responses] {
        let messages = [vec![said("user", "Go")], step, vec![said("assistant", "Done")]].concat();
        let log = pretty("a.json", &json!(messages));
        assert_eq!(turns(&log), ["turn: Go => {}", "turn: Go|{}|out => Done"]);
        assert_eq!(read("a.jsonl", &lines(&messages)), log);
        let twice = pretty("a.json", &json!([messages, messages]));
        assert_eq!(turns(&twice)[1..3], ["list-1: Go|{}|out => Done", "list-2: Go => {}"]);
        assert_eq!(read("a.jsonl", &lines(&[json!(messages), json!(messages)])), twice);
    }
}

#[test]
fn a_call_counts_once_where_its_message_is_split_or_its_history_is_written_again() {
    let part = |text, output: u64| {
        with(
            said("assistant", text),
            json!({"id": "m", "model": "x", "usage": {"input_tokens": 5, "output_tokens": output}}),
        )
    };
    let log = read("a.jsonl", &lines(&[said("user", "Go"), part("A", 1), json!({"event": "tick"}), part("B", 3)]));
    assert_eq!((turns(&log), model(&log)), (vec!["turn: Go => AB".to_owned()], Some("x")));
    assert_eq!(log.calls[0].recorded.usage.unwrap().output, 3);
    assert!(log.notes.contains("no message of a known kind (1)"));

    let talk = [said("user", "1"), said("assistant", "2"), said("user", "3"), said("assistant", "4")];
    assert_eq!(
        turns(&read("a.jsonl", &lines(&[json!(talk[..2]), json!(talk)]))),
        ["list-1: 1 => 2", "list-1: 1|2|3 => 4"]
    );
}

#[test]
fn a_table_of_messages_is_split_by_conversation() {
    let row = |id: u64, role, text| with(said(role, text), json!({"conversation_id": id}));
    let rows = [row(7, "user", "a"), row(8, "user", "b"), row(7, "assistant", "A"), row(8, "assistant", "B")];
    assert_eq!(turns(&read("a.jsonl", &lines(&rows))), ["conversation-1: a => A", "conversation-2: b => B"]);
}

#[test]
fn half_a_surrogate_pair_is_not_fatal() {
    let text = r#"[{"role": "user", "content": "a\ud83d"}, {"role": "assistant", "content": "b"}]"#;
    assert_eq!(turns(&read("a.json", text)), ["turn: a\u{fffd} => b"]);
}

#[test]
fn data_that_has_roles_is_no_log() {
    let parts = |role: &str| json!({"role": role, "content": [{"text": "Hi"}]});
    for data in [
        json!([{"name": "Ann", "role": "user"}, {"name": "Bo", "role": "assistant"}]),
        json!([said("user", "A post"), said("admin", "A rule"), said("editor", "A note"), said("assistant", "A memo")]),
        json!([said("user", "A post"), said("user", "Another")]),
        json!([parts("user"), parts("assistant")]),
        json!({"model": "embedder", "input": "Text"}),
        json!({"trajectory": [{"observation": [0.5], "action": 1}]}),
    ] {
        let error = try_read("a.json", &data.to_string(), Detail::Full).unwrap_err();
        assert_eq!(error.to_string(), "it is no log", "{data}");
    }
}

#[test]
fn a_request_body_is_one_call_unless_it_ends_with_a_reply() {
    let body = |question| json!({"model": "m", "messages": [said("user", question)]});
    let example = json!({
        "system": "S",
        "tools": [{"name": "look", "input_schema": {}}],
        "messages": [said("user", "1"), said("assistant", "2"), said("user", "3"), said("assistant", "4")],
    });
    let records = [
        body("a"),
        json!({"request": body("b"), "response": response(Some(0.5))}),
        json!({"custom_id": "1", "url": "/v1/chat/completions", "body": body("c")}),
        json!({"custom_id": "2", "params": body("d")}),
        json!({"custom_id": "3", "url": "/v1/embeddings", "body": {"model": "m", "input": "e"}}),
        example,
    ];
    let log = read("a.jsonl", &lines(&records));
    assert_eq!(
        turns(&log),
        [
            "example-6: S|1 => 2",
            "example-6: S|1|2|3 => 4",
            "conversation-1: a => ",
            "conversation-2: b => Oops",
            "conversation-3: c => ",
            "conversation-4: d => "
        ]
    );
    assert!(log.calls[0].request.as_ref().unwrap().offers_tool("look"));
    assert_total(&log, 0.5);
    assert_eq!(pretty("a.json", &json!(records)), log);
    assert_eq!(model(&pretty("a.json", &body("a"))), Some("m"));
}

#[test]
fn no_value_in_the_wrong_place_causes_a_panic() {
    fn damaged(value: &Value) -> Vec<Value> {
        let mut all = vec![Value::Null, json!(1e300), json!(u64::MAX), json!("x"), json!([[]])];
        let inner: Vec<(String, &Value)> = match value {
            Value::Array(items) => items.iter().enumerate().map(|(at, item)| (format!("/{at}"), item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| (format!("/{key}"), field)).collect(),
            _ => Vec::new(),
        };
        for (pointer, part) in inner {
            all.extend(damaged(part).into_iter().map(|part| {
                let mut whole = value.clone();
                *whole.pointer_mut(&pointer).unwrap() = part;
                whole
            }));
        }
        all
    }
    let reply = with(calling("c"), json!({"extra": {"response": response(None)}}));
    let messages = json!([with(said("user", "Go"), json!({"message_type": "observation"})), reply]);
    let config = json!({"agent": {"history_processor": {"type": "last_n_observations", "n": 1, "polling": 1}}});
    for sample in [
        mini(1, 1.0, messages.clone()),
        json!({"trajectory": [{"query": [said("user", "Go")]}], "history": messages, "replay_config": config}),
        json!({"simulations": [{"messages": messages}]}),
        json!({"messages": [said("user", "Go"), calling("c")]}),
        messages,
    ] {
        for value in damaged(&sample) {
            let _ = try_read("a.json", &value.to_string(), Detail::Full);
        }
    }
}

#[test]
fn real_logs_have_the_calls_and_the_cost_that_they_state() {
    let Some(data) = std::env::var_os("PRESSGAUGE_DATA").map(PathBuf::from) else { return };
    let files = |folder: &str| data.join(folder).read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    for path in files("agents/mini-swe-agent").chain(files("sessions")) {
        let run: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let (stats, log) = (&run["info"]["model_stats"], read_file(&path, Detail::Full).unwrap());
        assert_eq!(log.calls.iter().filter(|call| call.request.is_some()).count(), stats["api_calls"]);
        assert_total(&log, stats["instance_cost"].as_f64().unwrap());
    }
    for path in files("agents/tau-bench") {
        let log = read_file(&path, Detail::Full).unwrap();
        let tool_calls: usize = log.calls.iter().map(|call| call.reply.as_ref().unwrap().calls.len()).sum();
        assert_eq!((tool_calls, model(&log)), (1164, Some("gpt-4o")));
    }
}
