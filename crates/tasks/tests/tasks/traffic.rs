//! Recordings and transcripts. Every sample here is model-written.

use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::final_number::FinalNumber;
use pressgauge_protocol::{Dialect, Part, Reply};
use pressgauge_tasks::Case;
use serde_json::{Value, json};

use crate::{gzip, json_lines, load_named, read};

const FIRST: &str = r#"{"model": "m",  "messages": [{"role": "user", "content": "Hi"}]}"#;
const SECOND: &str = r#"{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}, {"role": "user", "content": "Bye"}]}"#;

/// What the model reads in each case, but for the tools' definitions, then the reply on record.
fn turns(cases: &[Case]) -> Vec<String> {
    let join = |blocks: Vec<pressgauge_protocol::Block>| {
        let texts =
            blocks.into_iter().filter(|block| !matches!(block.part, Part::Definition { .. })).map(|block| block.text);
        texts.collect::<Vec<_>>().join("|")
    };
    cases
        .iter()
        .map(|case| format!("{} => {}", join(read(case).blocks), join(case.reply.clone().unwrap_or_default().blocks())))
        .collect()
}

#[test]
fn a_recording_keeps_its_bytes_and_links_the_turns_of_a_conversation() {
    let line = |dialect: Option<&str>, body: &str, status: u16| json!({"format": 1, "method": "POST", "target": "/", "dialect": dialect, "headers": [], "body": body, "status": status, "reply": [255]});
    let chat = Some("chat");
    let torn = "{\"format\":1,\"meth\n";
    let lines = [line(None, "", 200), line(chat, FIRST, 429), line(chat, FIRST, 200), line(chat, "{", 400)];
    let suite = load_named("seen", json_lines(&lines) + torn + &json_lines(&[line(chat, SECOND, 200)])).unwrap();
    let [first, second] = suite.cases.as_slice() else { panic!("{suite:?}") };
    assert_eq!([first.request.as_str(), &second.request], [FIRST, SECOND]);
    assert_eq!((&first.reply, second.follows, &second.cluster), (&Some(Reply::text("Yes?")), true, &first.cluster));
    assert_eq!(
        crate::lead_in_for_new_proxy(second).unwrap().request,
        r#"{"messages": [{"role": "user", "content": "Hi"}]}"#
    );
    for what in ["cannot be read (1)", "while being recorded (1)", "chat APIs (1)", "refused request (1)"] {
        assert!(suite.caveat.contains(what), "{}", suite.caveat);
    }
}

#[test]
fn a_har_file_gives_its_chat_requests() {
    let entry = |method: &str, url: &str| {
        let reply = json!({"status": 200, "content": {"encoding": "base64", "text": "eyJjb250ZW50IjpbeyJ0eXBlIjoidGV4dCIsInRleHQiOiJZbyJ9XX0="}});
        json!({"request": {"method": method, "url": url, "postData": {"mimeType": "application/json", "text": FIRST}}, "response": reply})
    };
    let entries = [
        entry("OPTIONS", "https://example.com/v1/messages"),
        entry("POST", "https://example.com/v1/messages?beta=true"),
    ];
    let suite =
        load_named("x", gzip(format!("{:#}", json!({"log": {"version": "1.2", "creator": {}, "entries": entries}}))))
            .unwrap();
    assert_eq!((suite.cases[0].dialect, suite.cases[0].request.as_str()), (Dialect::Anthropic, FIRST));
    assert!(turns(&suite.cases) == ["Hi => Yo"] && suite.caveat.contains("(1)"));
}

#[test]
fn a_batch_file_gives_its_bodies() {
    let lines = format!(
        "{{\"custom_id\": \"a\", \"method\": \"POST\", \"url\": \"/v1/chat/completions\", \"body\": {FIRST}}}\n{}",
        json!({"custom_id": "b", "method": "POST", "url": "/v1/embeddings", "body": {"input": "Hi"}})
    );
    let suite = load_named("batch.jsonl", lines).unwrap();
    assert_eq!((suite.cases.len(), suite.cases[0].id.as_str(), suite.cases[0].request.as_str()), (1, "a", FIRST));
}

#[test]
fn lm_evals_samples_count_once_and_keep_their_targets() {
    let sample = |id: usize, prompt: Value, settings: Value| json!({"doc_id": id, "target": "So.\n#### 4", "arguments": {"gen_args_0": {"arg_0": prompt, "arg_1": settings}}});
    let chat =
        sample(0, json!([r#"[{"role": "user", "content": "2+2?"}]"#]), json!({"until": ["Q:"], "max_gen_toks": 9}));
    let suite = load_named(
        "samples.jsonl",
        json_lines(&[chat.clone(), sample(1, json!("1+3?"), json!({})), sample(2, json!("A"), json!(" B")), chat]),
    )
    .unwrap();
    assert_eq!(turns(&suite.cases), ["2+2? => ", "1+3? => "]);
    assert_eq!(
        (&suite.cases[0].key, read(&suite.cases[0]).settings.stop),
        (&Some(AnswerKey::from(FinalNumber { answer: "4".into() })), vec!["Q:".to_owned()])
    );
    assert!(suite.caveat.contains("another filter (1)") && suite.caveat.contains("cannot replay (1)"));
}

#[test]
fn a_trajectory_replays_turn_by_turn() {
    let history = json!([
        {"role": "system", "content": "S", "agent": "main"},
        {"role": "user", "content": "Fix it"},
        {"role": "assistant", "content": "Look", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "open", "arguments": "{\"path\":1}"}}]},
        {"role": "tool", "content": "a\r\nb", "tool_call_ids": ["c"]},
        {"role": "assistant", "content": "Done"},
    ]);
    let cases = load_named("run.traj", format!("{:#}", json!({"trajectory": [], "history": history}))).unwrap().cases;
    assert_eq!(turns(&cases), ["S|Fix it => Look|{\"path\":1}", "S|Fix it|Look|{\"path\":1}|a\r\nb => Done"]);
    assert!(
        cases[1].follows
            && read(&cases[0]).offers_tool("open")
            && read(&cases[1]).tool_results().all(|result| result.part.tool() == Some("open"))
    );
}

#[test]
fn a_claude_code_transcript_follows_parallel_calls_rewinds_and_compaction() {
    let user = |id: &str, parent: Option<&str>, content: Value| json!({"type": "user", "uuid": id, "parentUuid": parent, "message": {"role": "user", "content": content}});
    let said = |id: &str, reply: &str, block: Value| json!({"type": "assistant", "uuid": id, "message": {"id": reply, "model": "m", "role": "assistant", "content": [block]}});
    let (call, text) = (
        |id: &str| json!({"type": "tool_use", "id": id, "name": "Bash", "input": {}}),
        |text: &str| json!({"type": "text", "text": text}),
    );
    let result = |id: &str| json!([{"type": "tool_result", "tool_use_id": id, "content": id}]);
    let mut side = [user("s1", None, json!("Side")), said("s2", "m9", text("Aside"))];
    side.iter_mut().for_each(|record| record["isSidechain"] = true.into());
    let records = [
        json!({"type": "summary", "leafUuid": "x"}),
        user("1", None, json!("Go")),
        said("2", "m1", json!({"type": "thinking", "thinking": "Hm", "signature": "s"})),
        said("3", "m1", call("a")),
        user("4", Some("3"), result("a")),
        said("5", "m1", call("b")),
        side[0].clone(),
        side[1].clone(),
        user("6", Some("5"), result("b")),
        said("7", "m2", text("Both")),
        user("8", Some("7"), json!("Wrong")),
        said("9", "m3", text("Oh")),
        user("10", Some("7"), json!("Right")),
        said("11", "m4", text("Ah")),
        user("15", Some("6"), json!("Back")),
        said("16", "m6", text("So")),
        json!({"type": "system", "subtype": "compact_boundary", "uuid": "12", "parentUuid": null}),
        user("13", Some("12"), json!("Summary")),
        said("14", "m5", text("On")),
    ];
    let suite = load_named("chat.jsonl", json_lines(&records).replace("Hm", "\\ud83d")).unwrap();
    let expected = [
        "Go => {}|{}",
        "Go|{}|{}|a|b => Both",
        "Go|{}|{}|a|b|Both|Wrong => Oh",
        "Go|{}|{}|a|b|Both|Right => Ah",
        "Go|{}|{}|a|b|Back => So",
        "Summary => On",
        "Side => Aside",
    ];
    assert_eq!(turns(&suite.cases), expected);
    assert!(
        suite.cases[0].dialect == Dialect::Anthropic && suite.caveat.contains("items (1); records of bookkeeping (2)"),
        "{}",
        suite.caveat
    );
}

#[test]
fn a_codex_rollout_follows_rollbacks_and_compaction() {
    let record = |kind: &str, payload: Value| json!({"timestamp": "t", "type": kind, "payload": payload});
    let message = |role: &str, text: &str| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
    let item = |payload: Value| record("response_item", payload);
    let records = [
        record("session_meta", json!({"cli_version": "1", "base_instructions": {"text": "S"}})),
        record("turn_context", json!({"model": "m"})),
        item(message("user", "Go")),
        item(json!({"type": "reasoning", "summary": []})),
        item(json!({"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c"})),
        item(json!({"type": "function_call_output", "call_id": "c", "output": "out"})),
        item(message("assistant", "Ran")),
        item(message("user", "Oops")),
        record("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})),
        item(message("user", "More")),
        item(message("assistant", "Sure")),
        record("compacted", json!({"message": "", "replacement_history": [message("user", "Summary")]})),
        item(message("assistant", "On")),
    ];
    let cases = load_named("rollout.jsonl", json_lines(&records)).unwrap().cases;
    assert_eq!(turns(&cases), ["S|Go => {}", "S|Go|{}|out => Ran", "S|Go|{}|out|Ran|More => Sure", "S|Summary => On"]);
    assert_eq!((cases[0].dialect, read(&cases[0]).settings.model.as_str()), (Dialect::Responses, "m"));
}

#[test]
fn conversations_on_one_payload_are_one_cluster() {
    let turns = |question: &str, payload: &str| {
        let call =
            json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]});
        let messages = [
            json!({"role": "user", "content": question}),
            call,
            json!({"role": "tool", "tool_call_id": "c", "content": payload.repeat(300)}),
        ];
        json_lines(&[json!({"messages": messages[..1]}), json!({"messages": messages})])
    };
    let cases = load_named("t.jsonl", turns("a?", "x") + &turns("b?", "x") + &turns("c?", "y")).unwrap().cases;
    assert_eq!(
        cases.iter().map(|case| case.cluster == cases[0].cluster).collect::<Vec<_>>(),
        [true, true, true, true, false, false]
    );
}

/// The number of each request's cluster, counted in the order in which the clusters appear.
fn clusters(requests: &[Vec<serde_json::Value>], reply: impl Fn(usize) -> String) -> Vec<usize> {
    let line = |(number, messages): (usize, &Vec<serde_json::Value>)| {
        let reply = json!({"choices": [{"message": {"content": reply(number)}}]}).to_string();
        let body = json!({"messages": messages}).to_string();
        json!({"format": 1, "method": "POST", "target": "/", "dialect": "chat", "headers": [], "body": body, "status": 200, "reply": reply})
    };
    let cases =
        load_named("t.jsonl", json_lines(&Vec::from_iter(requests.iter().enumerate().map(line)))).unwrap().cases;
    let members = pressgauge_record::by_cluster(cases.iter().map(|case| case.cluster.as_str()));
    (0..cases.len()).map(|case| members.iter().position(|cluster| cluster.contains(&case)).unwrap()).collect()
}

fn said(role: &str, text: &str) -> serde_json::Value {
    json!({"role": role, "content": text})
}

/// A call and its result, with an id that every conversation repeats.
fn tool_use(conversation: usize, step: usize, is_masked: bool) -> [serde_json::Value; 2] {
    let function = json!({"name": "read", "arguments": format!(r#"{{"page":"{conversation}.{step}"}}"#)});
    let result = if is_masked { "[cleared]".to_owned() } else { format!("Page {step} of book {conversation}") };
    [
        json!({"role": "assistant", "tool_calls": [{"id": format!("call_{step}"), "function": function}]}),
        json!({"role": "tool", "tool_call_id": format!("call_{step}"), "content": result}),
    ]
}

#[test]
fn a_conversation_is_one_cluster_when_its_client_trims_or_masks_the_history() {
    let system = || vec![said("system", "You read books, and say what you find in them, a page at a time.")];
    let trimmed = |book: usize, step: usize| {
        [system(), tool_use(book, step, false).into(), tool_use(book, step + 1, false).into()].concat()
    };
    let masked = |book: usize, step: usize| {
        [system(), (0..=step).flat_map(|earlier| tool_use(book, earlier, earlier < step)).collect()].concat()
    };
    let chat = |book: usize, step: usize| {
        let asked = |step: usize| said("user", &format!("And {book}.{step}?"));
        [system(), vec![asked(step), said("assistant", "Yes."), asked(step + 1)]].concat()
    };
    let clients: [&dyn Fn(usize, usize) -> Vec<serde_json::Value>; 3] = [&trimmed, &masked, &chat];
    for client in clients {
        // Two conversations take turns.
        let requests: Vec<_> = (0..8).map(|number| client(number % 2, number / 2)).collect();
        assert_eq!(clusters(&requests, |_| "Yes.".to_owned()), [0, 1, 0, 1, 0, 1, 0, 1]);
    }
}

#[test]
fn a_summary_carries_a_conversation_on_and_a_shared_opening_does_not() {
    let summary = "The user wants the second chapter translated, and half of it is done.";
    let compacted = vec![said("user", &format!("What happened so far:\n{summary}\nGo on."))];
    let examples = [said("user", "Q: What is the capital of Norway, as a single word?"), said("assistant", "Oslo")];
    let asking = |question: &str| [&examples[..], &[said("user", question)]].concat();
    let using_tool = |book: usize| [&examples[..1], &tool_use(book, 0, false)].concat();
    let requests = [
        vec![said("user", "Sum up.")],
        compacted,
        asking("Q: Peru?"),
        asking("Q: Chad?"),
        using_tool(1),
        using_tool(2),
    ];
    let reply = |number: usize| if number == 0 { summary.to_owned() } else { "Done.".to_owned() };
    assert_eq!(clusters(&requests, reply), [0, 0, 1, 2, 3, 4]);
}
