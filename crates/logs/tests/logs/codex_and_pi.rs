//! Codex and pi. The samples are model-written, in the layouts that those programs use.

use pressgauge_logs::Detail;
use pressgauge_protocol::{BilledUsage, Part, ServiceTier};
use serde_json::{Value, json};

use crate::reading::{ReadLog, read, read_file, try_read};

/// These are UUIDs of version 7, in the order of their times.
const PARENT: &str = "019c0000-0001-7000-8000-000000000000";
const PARENTS_TURN: &str = "019c0000-0002-7000-8000-000000000000";
const CHILD: &str = "019c0000-0003-7000-8000-000000000000";
const CHILDS_TURN: &str = "019c0000-0004-7000-8000-000000000000";

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn read_records(records: &[Value]) -> ReadLog {
    read("log.jsonl", &lines(records))
}

/// Shows each call as its prompt, its reply and the size of its input.
fn calls(log: &ReadLog) -> Vec<String> {
    let shown = log.calls.iter().map(|call| {
        let prompt = if call.request.is_some() { call.texts().join("|") } else { "?".to_owned() };
        let reply = Vec::from_iter(call.reply.iter().flat_map(|reply| reply.blocks()).map(|block| block.text));
        let input = call.recorded.usage.map_or("?".to_owned(), |usage| usage.input().to_string());
        format!("{prompt} => {} ({input})", reply.join("|"))
    });
    shown.collect()
}

fn record(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-02-01T10:00:00.000Z", "type": kind, "payload": payload})
}

fn with(mut value: Value, fields: Value) -> Value {
    value.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    value
}

fn header(id: &str, fields: Value) -> Value {
    record("session_meta", with(json!({"id": id, "cwd": "/app", "base_instructions": {"text": "S"}}), fields))
}

fn context() -> Value {
    record("turn_context", json!({"model": "gpt-5"}))
}

fn event(kind: &str, fields: Value) -> Value {
    record("event_msg", with(json!({"type": kind}), fields))
}

fn turn(id: &str) -> Value {
    event("task_started", json!({"turn_id": id}))
}

fn said(role: &str, text: &str) -> Value {
    record("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
}

fn tool_call(id: &str) -> Value {
    record("response_item", json!({"type": "function_call", "name": "shell", "arguments": "{}", "call_id": id}))
}

fn result(id: &str, output: &str) -> Value {
    record("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}))
}

fn count(total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": last}});
    event("token_count", json!({"info": info}))
}

fn usage_record(input: u64) -> Value {
    record("token_usage_record", json!({"response_id": "resp_1", "usage": {"input_tokens": input}}))
}

fn compacted_by_provider() -> Value {
    let items = json!([said("user", "Kept")["payload"], {"type": "compaction", "encrypted_content": "x"}]);
    record("compacted", json!({"message": "", "replacement_history": items}))
}

#[test]
fn codex_gives_the_same_calls_in_every_order_of_usage_and_items() {
    let [a, b, ran_a, ran_b, done] =
        [tool_call("a"), tool_call("b"), result("a", "A"), result("b", "B"), said("assistant", "Done")];
    let [empty, first, second] = [event("token_count", json!({"info": null})), count(10, 10), count(30, 20)];
    let [first_record, second_record, context] = [usage_record(10), usage_record(20), context()];
    for order in [
        vec![&empty, &first, &a, &b, &ran_a, &ran_b, &context, &first, &second, &done],
        vec![&empty, &a, &b, &first, &ran_a, &ran_b, &first, &done, &second, &second],
        vec![&a, &b, &ran_a, &ran_b, &first, &done, &second],
        vec![&a, &b, &first_record, &ran_a, &ran_b, &first, &done, &second_record, &second],
    ] {
        let mut records = vec![header(PARENT, json!({})), context.clone(), said("user", "Go")];
        records.extend(order.into_iter().cloned());
        let log = read_records(&records);
        assert_eq!(calls(&log), ["S|Go => {}|{} (10)", "S|Go|{}|{}|A|B => Done (20)"]);
        assert_eq!((log.format, log.calls[0].project.as_deref()), ("a Codex transcript", Some("/app")));
        assert!(log.calls[0].id.is_some() && log.calls[0].id != log.calls[1].id);
    }
}

#[test]
fn codex_usage_is_split_by_price_and_can_come_from_the_totals_alone() {
    let total = |input: u64, output: u64| {
        let usage = json!({"input_tokens": input, "cached_input_tokens": input / 2, "cache_write_input_tokens": 10,
            "output_tokens": output, "reasoning_output_tokens": 3});
        event("token_count", json!({"info": {"total_token_usage": usage}}))
    };
    let settings = event("thread_settings_applied", json!({"thread_settings": {"model": "m", "service_tier": "fast"}}));
    let log = read_records(&[header("1", json!({})), context(), total(100, 8), settings, total(300, 9), total(40, 4)]);
    let first = BilledUsage {
        fresh_input: 40,
        cache_read: 50,
        cache_write: 10,
        output: 8,
        reasoning: 3,
        ..BilledUsage::default()
    };
    assert_eq!((log.calls[0].recorded.usage, log.calls[0].recorded.model.as_deref()), (Some(first), Some("gpt-5")));
    let second = BilledUsage {
        fresh_input: 100,
        cache_read: 100,
        output: 1,
        tier: ServiceTier::Priority,
        ..BilledUsage::default()
    };
    assert_eq!((log.calls[1].recorded.usage, log.calls[1].recorded.model.as_deref()), (Some(second), Some("m")));
    assert_eq!((log.calls[2].recorded.usage.unwrap().input(), &log.calls[2].id), (40, &None));
}

#[test]
fn codex_sends_its_system_prompt_and_its_tools_once() {
    let tools = json!([{"type": "namespace", "name": "functions", "tools": [{"type": "function", "name": "wait"}]}]);
    let tools = record("response_item", json!({"type": "additional_tools", "role": "developer", "tools": tools}));
    let [go, done] = [said("user", "Go"), said("assistant", "Done")];
    let log = read_records(&[header(PARENT, json!({})), tools, said("developer", "S"), go, done.clone()]);
    assert_eq!(calls(&log), ["S|Go => Done (?)"]);
    assert_eq!(log.calls[0].request.as_ref().unwrap().blocks[0].part, Part::Definition { tool: "wait".into() });

    let bare_header = json!({"id": PARENT, "timestamp": "2025-08-01T10:00:00Z", "instructions": "Rules"});
    let [rules, done] = [said("user", "Rules"), done].map(|record| record["payload"].clone());
    assert_eq!(
        calls(&read_records(&[bare_header, json!({"record_type": "state"}), rules, done])),
        ["Rules => Done (?)"]
    );
}

#[test]
fn codex_results_are_cut_and_worded_as_they_were_sent() {
    let sent = |context: Value, result: Value| {
        let records =
            [record("turn_context", context), said("user", "Go"), tool_call("a"), result, said("assistant", "Done")];
        read_records(&records).calls[1].texts()[2].to_owned()
    };
    let long = || result("a", &"é".repeat(20));
    assert_eq!(sent(json!({"truncation_policy": {"mode": "bytes", "limit": 5}}), long()), "é…18 chars truncated…é");
    let limited = with(long(), json!({"metadata": {"fallback_token_limit_override": 2}}));
    assert_eq!(sent(json!({}), limited), "éé…8 tokens truncated…éé");
    let shell = result("a", r#"{"output":"hi","metadata":{"exit_code":0,"duration_seconds":0.5}}"#);
    assert_eq!(sent(json!({"model": "gpt-5-codex"}), shell), "Exit code: 0\nWall time: 0.5 seconds\nOutput:\nhi");
}

#[test]
fn a_codex_compaction_is_one_call() {
    let after = |compaction: &[Value]| {
        let before =
            [turn(PARENTS_TURN), said("user", "Go"), said("assistant", "Done"), count(10, 10), turn(CHILDS_TURN)];
        let after = [count(10, 0), context(), said("assistant", "On"), count(50, 5)];
        calls(&read_records(&[&before, compaction, &after].concat())).split_off(1)
    };
    assert_eq!(after(&[compacted_by_provider()]), ["Go|Done =>  (?)", "Kept => On (5)"]);
    assert_eq!(
        after(&[usage_record(12), compacted_by_provider(), turn(CHILD)]),
        ["Go|Done =>  (12)", "Kept => On (5)"]
    );
    let by_codex = [said("assistant", "Sum"), count(22, 12), record("compacted", json!({"message": "Sum"}))];
    assert_eq!(after(&by_codex), ["Go|Done => Sum (12)", "Go|Sum => On (5)"]);
}

#[test]
fn codex_follows_aborted_turns_and_rollbacks() {
    let aborted = || event("turn_aborted", json!({}));
    let log = read_records(&[
        context(),
        said("user", "Go"),
        tool_call("a"),
        count(10, 10),
        aborted(),
        context(),
        said("user", "Oops"),
        aborted(),
        said("user", "<turn_aborted>"),
        event("thread_rolled_back", json!({"num_turns": 1})),
        said("assistant", "Review"),
        context(),
        said("user", "More"),
        said("assistant", "Sure"),
        count(30, 20),
    ]);
    assert_eq!(calls(&log), ["Go => {} (10)", "Go|{}|aborted|Oops =>  (0)", "Go|{}|aborted|Review|More => Sure (20)"]);
}

#[test]
fn a_codex_fork_does_not_count_the_calls_that_it_copies() {
    let later = |record: Value| with(record, json!({"timestamp": "2026-02-01T10:00:05.000Z"}));
    let copy = [context(), said("user", "Go"), said("assistant", "Done"), count(10, 10)];
    let own = [count(10, 10), said("user", "More"), said("assistant", "Sure"), count(30, 20)];
    let fork = header(CHILD, json!({"forked_from_id": PARENT}));
    let subagent = header(CHILD, json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}}));
    for records in [
        [&[fork.clone()][..], &copy, &own.clone().map(later)].concat(),
        [&[header(CHILD, json!({})), header(PARENT, json!({}))][..], &copy, &own.clone().map(later)].concat(),
        [&[subagent, turn(PARENTS_TURN)][..], &copy, &[turn(CHILDS_TURN)], &own].concat(),
        [&[fork.clone(), turn(PARENTS_TURN)][..], &copy.clone().map(later), &[turn(CHILDS_TURN)], &own].concat(),
    ] {
        let log = read_records(&records);
        assert_eq!(calls(&log), ["S|Go|Done|More => Sure (20)"]);
        assert!(log.notes.contains("calls that a fork repeats from its parent (1)"), "{}", log.notes);
    }

    // A copy that cannot be told for one still has the id of the original.
    let id = |header: Value| read_records(&[&[header][..], &copy.clone().map(later)].concat()).calls[0].id.clone();
    assert_eq!(id(fork), id(header(PARENT, json!({}))));
    assert_ne!(id(header(CHILD, json!({}))), id(header(PARENT, json!({}))));
}

#[test]
fn a_codex_fork_that_refers_to_its_parent_takes_its_history_from_there() {
    let parent = [header(PARENT, json!({})), said("user", "Go"), said("assistant", "Done"), said("user", "Later")];
    let parent = Vec::from_iter(parent.into_iter().zip(0..).map(|(record, at)| with(record, json!({"ordinal": at}))));
    let base = json!({"forked_from_id": PARENT, "history_base": {"thread_id": PARENT, "end_ordinal_exclusive": 3}});
    let fork = [
        header(CHILD, base),
        turn(CHILDS_TURN),
        said("user", "More"),
        count(10, 10),
        said("assistant", "Sure"),
        count(30, 20),
    ];
    let alone = read_records(&fork);
    assert!(calls(&alone) == ["S|More => Sure (20)"] && alone.notes.contains("lack their start"), "{alone:?}");

    let home = tempfile::tempdir().unwrap();
    let paths = [format!("sessions/2026/02/01/rollout-{PARENT}.jsonl"), "archived_sessions/fork.jsonl".to_owned()];
    let paths = paths.map(|path| home.path().join(path));
    for (path, text) in paths.iter().zip([lines(&parent), lines(&fork)]) {
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }
    assert_eq!(calls(&read_file(&paths[1], Detail::Full).unwrap()), ["S|Go|Done|More => Sure (20)"]);
}

fn session(version: u64) -> Value {
    json!({"type": "session", "version": version, "id": PARENT, "timestamp": "2026-02-01T10:00:00Z", "cwd": "/app"})
}

fn message(message: Value) -> Value {
    json!({"type": "message", "timestamp": "2026-02-01T10:00:00Z", "message": message})
}

fn user(text: &str) -> Value {
    message(json!({"role": "user", "content": text}))
}

fn reply(text: &str, input: u64, fields: Value) -> Value {
    let reply = json!({"role": "assistant", "content": [{"type": "text", "text": text}], "api": "anthropic-messages",
        "model": "m", "usage": {"input": input, "cacheRead": 0}, "timestamp": 1_770_000_000_000 + input});
    message(with(reply, fields))
}

fn answer(text: &str, input: u64) -> Value {
    reply(text, input, json!({}))
}

fn calling(ids: &[&str], input: u64, stop: &str) -> Value {
    let calls = ids.iter().map(|id| json!({"type": "toolCall", "id": id, "name": "read", "arguments": {}}));
    let content = Vec::from_iter([json!({"type": "text", "text": "Look"})].into_iter().chain(calls));
    reply("", input, json!({"content": content, "stopReason": stop}))
}

fn tool_result(id: &str, text: &str) -> Value {
    message(
        json!({"role": "toolResult", "toolCallId": id, "toolName": "read", "content": [{"type": "text", "text": text}]}),
    )
}

fn linked(id: &str, parent: Option<&str>, entry: Value) -> Value {
    with(entry, json!({"id": id, "parentId": parent}))
}

#[test]
fn pi_follows_branches_edits_and_compaction() {
    let log = read_records(&[
        session(3),
        linked("a", None, user("Go")),
        linked("b", Some("a"), answer("One", 1)),
        linked("c", Some("b"), user("Left")),
        linked("d", Some("c"), answer("Two", 2)),
        linked("e", Some("b"), json!({"type": "custom_message", "content": "Right"})),
        linked("f", Some("e"), answer("Three", 3)),
        linked("g", Some("f"), json!({"type": "context_edit", "targetId": "e", "replacement": {"content": "Edited"}})),
        linked(
            "h",
            Some("g"),
            json!({"type": "compaction", "summary": "Sum", "firstKeptEntryId": "e", "usage": {"input": 4}}),
        ),
        linked("i", Some("h"), message(json!({"role": "bashExecution", "command": "ls", "output": "", "exitCode": 2}))),
        linked("j", Some("i"), message(json!({"role": "bashExecution", "command": "id", "excludeFromContext": true}))),
        linked("k", Some("j"), answer("Five", 5)),
        linked("l", None, json!({"type": "branch_summary", "summary": "Tried", "fromHook": true})),
        linked("m", Some("l"), answer("Six", 6)),
    ]);
    assert_eq!(calls(&log)[..4], ["Go => One (1)", "Go|One|Left => Two (2)", "Go|One|Right => Three (3)", "? =>  (4)"]);
    let compacted = log.calls[4].texts();
    assert!(compacted[0].ends_with("<summary>\nSum\n</summary>"), "{compacted:?}");
    assert_eq!(compacted[1..], ["Edited", "Three", "Ran `ls`\n(no output)\n\nCommand exited with code 2"]);
    assert!(log.calls.len() == 6 && matches!(log.calls[5].texts()[..], [text] if text.contains("Tried")));
    assert_eq!((log.format, log.calls[0].project.as_deref()), ("a pi transcript", Some("/app")));
}

#[test]
fn a_pi_compaction_may_keep_entries_by_their_place_or_hold_them_itself() {
    for kept in [json!({"firstKeptEntryIndex": 3}), json!({"retainedTail": [user("Kept")["message"]]})] {
        let compaction = with(json!({"type": "compaction", "summary": "Sum"}), kept);
        let log = read_records(&[session(1), user("Go"), answer("One", 1), user("Kept"), compaction, answer("Two", 2)]);
        assert_eq!((calls(&log)[1].as_str(), &log.calls[2].texts()[1..]), ("? =>  (?)", &["Kept"][..]));
    }
}

#[test]
fn pi_counts_aborted_replies_and_answers_every_tool_call() {
    let last_prompt = |version: u64| {
        let log = read_records(&[
            session(version),
            user("Go"),
            calling(&["a|fc_1", "b"], 1, "toolUse"),
            tool_result("a|fc_1", "A"),
            user("Stop"),
            calling(&["c"], 2, "aborted"),
            tool_result("c", "C"),
            user("Again"),
            answer("Done", 3),
        ]);
        assert_eq!(calls(&log)[1], "Go|Look|{}|{}|A|No result provided|Stop => Look|{} (2)");
        log.calls[2].texts()[6..].join("|")
    };
    assert_eq!([last_prompt(1), last_prompt(3)], ["Stop|Look|Again", "Stop|Again"]);
}

#[test]
fn pi_gives_usage_with_its_cost_and_a_fork_repeats_the_ids() {
    let usage = json!({"input": 1, "output": 9, "reasoning": 2, "cacheRead": 30, "cacheWrite": 7, "cacheWrite1h": 4, "cost": {"total": 0.5}});
    let unpriced =
        json!({"api": "openai-responses", "responseModel": "n", "usage": {"input": 5, "cost": {"total": 0}}});
    let warming = json!({"type": "usage", "model": "m", "usage": {"input": 0, "cacheRead": 8}});
    let nested = message(json!({"role": "toolResult", "usage": {"input": 6}}));
    let entries = [user("Go"), reply("One", 1, json!({"usage": usage})), reply("Two", 2, unpriced), warming, nested];
    let log = read_records(&[&[session(1)][..], &entries].concat());
    let recorded = Vec::from_iter(log.calls.iter().map(|call| &call.recorded));
    let first = BilledUsage {
        fresh_input: 1,
        cache_read: 30,
        cache_write: 3,
        cache_write_for_an_hour: 4,
        output: 9,
        reasoning: 2,
        ..BilledUsage::default()
    };
    assert_eq!(
        (recorded[0].usage, recorded[0].stated_cost, recorded[0].time),
        (Some(first), Some(0.5), Some(1_770_000_000_001))
    );
    assert_eq!((recorded[1].model.as_deref(), recorded[1].stated_cost), (Some("n"), None));
    assert_eq!(calls(&log)[2..], ["? =>  (8)", "? =>  (6)"]);

    let fork = read_records(&[session(3), linked("a", None, user("Go")), linked("b", Some("a"), entries[1].clone())]);
    assert!(fork.calls[0].id.is_some() && fork.calls[0].id == log.calls[0].id && log.calls[0].id != log.calls[1].id);
}

#[test]
fn pi_builds_its_system_prompt_and_tools_from_their_changes() {
    let tools = json!([{"name": "read", "description": "Reads", "parameters": {"type": "object"}}]);
    let log = read_records(&[
        session(3),
        message(json!({"role": "system", "content": "S", "sections": {"a": "A", "b": "B"}, "toolsAdded": tools})),
        user("Go"),
        answer("One", 1),
        message(json!({"role": "system", "content": "", "sections": {"a": null, "b": "C"}})),
        user("More"),
        answer("Two", 2),
    ]);
    assert_eq!(calls(&log), ["S\n\nA\n\nB|Go => One (1)", "S\n\nC|Go|One|More => Two (2)"]);
    assert!(log.calls[1].request.as_ref().unwrap().blocks[0].text.contains("Reads"));
}

#[test]
fn odd_records_are_not_fatal_and_plain_data_is_no_log() {
    let odd = [json!({"type": "novel", "payload": 1, "message": 2}), json!({"type": 3}), json!({"type": "message"})];
    let codex = [&[context()][..], &odd, &[said("user", "HALF"), said("assistant", "Done"), count(u64::MAX, u64::MAX)]]
        .concat();
    let pi =
        [&[session(3)][..], &odd, &[user("HALF"), reply("Done", 1, json!({"usage": {"input": u64::MAX}}))]].concat();
    for records in [codex, pi] {
        let log = read("log.jsonl", &lines(&records).replace("HALF", r"\ud83d"));
        assert_eq!(calls(&log), [format!("\u{fffd} => Done ({})", BilledUsage::MAX_TOKENS)]);
    }
    for data in [json!({"type": "push", "payload": {"id": 1}}), json!({"type": "session", "id": "a", "timestamp": "t"})]
    {
        assert!(try_read("data.jsonl", &lines(&[data.clone(), data]), Detail::Full).is_err());
    }
}
