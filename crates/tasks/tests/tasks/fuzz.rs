//! Mutation fuzzing of every importer. For a longer run, set `PROPTEST_CASES`.

use std::sync::{Arc, LazyLock};

use pressgauge_protocol::Reply;
use pressgauge_support::{Cache, Silent};
use pressgauge_tasks::{Data, Options, SuiteSource};
use proptest::prelude::*;
use proptest::sample::Index;
use regex::Regex;
use serde_json::json;

use crate::{gzip, json_lines, load_named};

const ODD_VALUES: [&str; 14] = [
    "null",
    "-1",
    "1e99",
    "99999999999",
    "0",
    "\"\"",
    "\"é\"",
    "\"\\ud800\"",
    "[]",
    "[[]]",
    "[{}]",
    "{}",
    "\"1\"",
    "\"user\"",
];

/// A sound file of each format.
static CORPUS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let call = json!({"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "So", "tool_calls": [call], "agent": "main"},
        {"role": "tool", "tool_call_id": "1", "tool_call_ids": ["1"], "content": "[{\"id\": 1}]"},
        {"role": "assistant", "content": "Done"},
    ]);
    let (body, url) = (json!({"model": "m", "messages": messages}), "/v1/chat/completions");
    let said = |id: &str, parent: &str, role: &str, content| json!({"type": role, "uuid": id, "parentUuid": parent, "message": {"id": id, "role": role, "content": [content]}});
    let item = |payload| json!({"type": "response_item", "payload": payload});
    let har = json!({"request": {"method": "POST", "url": url, "postData": {"text": body.to_string()}}, "response": {"status": 200, "content": {"text": "e30=", "encoding": "base64"}}});
    let sample = |path: &str| {
        std::fs::read_to_string(format!("{}/../../datasets/samples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let records =
        serde_json::Value::from_iter((0..6).map(|id| json!({"id": id, "name": format!("n{id}"), "size": id * 7})));
    vec![
        ("a.jsonl", json_lines(&[body.clone(), json!({"id": "a", "cluster": 1, "request": body, "answer": "x", "rivals": ["y"]})])),
        ("a.jsonl", json_lines(&[json!({"custom_id": "a", "method": "POST", "url": url, "body": body})])),
        ("a.jsonl", json_lines(&[json!({"format": 1, "method": "POST", "target": url, "dialect": "chat", "headers": [], "body": body.to_string(), "status": 200, "reply": "{}"})])),
        ("a.json", json!([{"model": "m", "input": [{"role": "user", "content": "Go"}, {"type": "function_call_output", "call_id": "c", "output": "o"}]}]).to_string()),
        ("a.har", json!({"log": {"entries": [har]}}).to_string()),
        ("a.jsonl", json_lines(&[json!({"doc_id": 0, "target": "#### 4", "arguments": {"gen_args_0": {"arg_0": "Two and two?", "arg_1": {"until": ["Q"]}}}})])),
        ("a.traj", json!({"trajectory": [], "history": messages}).to_string()),
        ("a.jsonl", json_lines(&[
            said("1", "0", "user", json!({"type": "text", "text": "Go"})),
            said("2", "1", "assistant", json!({"type": "tool_use", "id": "a", "name": "look", "input": {}})),
            said("3", "2", "user", json!({"type": "tool_result", "tool_use_id": "a", "content": "o"})),
            said("4", "3", "assistant", json!({"type": "text", "text": "Done"})),
        ])),
        ("a.jsonl", json_lines(&[
            json!({"type": "session_meta", "payload": {"cli_version": "1"}}),
            item(json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go"}]})),
            item(json!({"type": "function_call", "name": "look", "arguments": "{}", "call_id": "c"})),
            item(json!({"type": "function_call_output", "call_id": "c", "output": "o"})),
            json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
        ])),
        ("a.jsonl", json_lines(&[json!({"question": "Which?", "choices": ["a", "b"], "answer": 1, "context": "é"})])),
        ("a.json", sample("xquad/xquad.en.json")),
        ("a.json", sample("hotpotqa/hotpot_dev_distractor_v1.json")),
        ("a.json", sample("bfcl/BFCL_v4_multiple.json")),
        ("a.jsonl", sample("arc/ARC-Challenge-Test.jsonl")),
        ("a.jsonl", sample("humaneval/HumanEval.jsonl")),
        ("a.csv", "Title\nquestion;answer;context\n\"Which é?\";\"1\";\"a \"\"b\"\"\"\n\"Why?\";2;\"c\"\n".to_owned()),
        ("a.json", records.to_string()),
        ("a.log", (0..9).map(|line| format!("10:00:0{line} \"job\" é{line} took {} ms\n", 1000 + line * 37)).collect()),
    ]
});

/// A file of the corpus with values of the wrong kind, damaged bytes, or no end.
fn mutant() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[:\[,;] ?("(?:\\.|[^"\\])*"|\d+|\[[^\[\]]*\]|\{[^{}]*\})[^:]"#).unwrap());
    let odd_values = prop::collection::vec((any::<Index>(), prop::sample::select(&ODD_VALUES[..])), 0..4);
    let damage = prop::option::weighted(0.2, (any::<Index>(), prop::sample::select(&b"\r\n,\"\\\xff\0[}"[..])));
    let ending = (prop::bool::weighted(0.1), prop::option::weighted(0.1, any::<Index>()));
    (prop::sample::select(&CORPUS[..]), odd_values, damage, ending).prop_map(
        |((name, mut text), odd_values, damage, (is_packed, cut))| {
            for (at, new) in odd_values {
                let from = text.floor_char_boundary(at.index(text.len()));
                if let Some(old) = VALUE.captures_at(&text, from).map(|found| found.get(1).unwrap().range()) {
                    text.replace_range(old, new);
                }
            }
            let mut bytes = text.into_bytes();
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            bytes = if is_packed { gzip(bytes) } else { bytes };
            bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
            (name, bytes)
        },
    )
}

/// A file gives cases that can be sent and scored, or an error that names it.
fn check(name: &str, content: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    let data =
        Data { shipped: Vec::new(), folder: None, cache: Cache::new(folder.path().into(), true, Arc::new(Silent)) };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    match runtime.block_on(SuiteSource::File(folder.path().join(name)).load(&Options::default(), &data)) {
        Err(error) => assert!(format!("{error:#}").contains(name), "{error:#}"),
        Ok(suite) => {
            for case in suite.cases.iter().map(|case| suite.load(case).unwrap()) {
                let request = case.dialect.read_request(case.request.as_bytes()).unwrap();
                for turn in [case.lead_in(), crate::lead_in_for_new_proxy(&case)].into_iter().flatten() {
                    assert!(serde_json::from_str::<serde::de::IgnoredAny>(&turn.request).is_ok());
                }
                case.evidence.inspect(|evidence| drop(evidence.in_request(&request).facts_in(&request)));
                case.key.inspect(|key| drop(key.score(&Reply::text(key.expected()), None)));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn no_file_panics((name, content) in mutant()) {
        check(name, &content);
    }
}

#[test]
fn the_corpus_is_sound() {
    CORPUS.iter().for_each(|(name, text)| assert!(!load_named(name, text).expect(text).cases.is_empty()));
}

#[test]
fn nesting_without_end_overflows_no_stack() {
    let nested = "[".repeat(200_000) + &"]".repeat(200_000);
    for (name, text) in CORPUS.iter() {
        for place in text.match_indices(":\"").map(|(at, _)| at).step_by(3).take(4) {
            check(name, format!("{}:{nested},\"x\"{}", &text[..place], &text[place..]).as_bytes());
        }
    }
    check("a.json", nested.as_bytes());
    let request = |depth: usize| {
        format!(
            r#"{{"messages":[{{"role":"user","content":"\"[["}}],"x":{}}}"#,
            &nested[200_001 - depth..199_999 + depth]
        )
    };
    assert!(load_named("a.jsonl", request(128)).is_ok());
    assert!(
        load_named("a.jsonl", request(129))
            .unwrap_err()
            .contains("a.jsonl, line 1: the request is nested over 128 deep")
    );
}

#[test]
fn a_run_of_punctuation_is_no_part_of_a_question() {
    let text =
        format!("alpha {} needle {} omega\nthe other line has sensible words", "[".repeat(9000), "]".repeat(9000));
    let cases = load_named("a.log", text).unwrap().cases;
    assert!(cases.iter().all(|case| crate::read(case).question().unwrap().text.len() < 200));
}

#[test]
fn a_reply_to_a_message_with_no_text_is_counted_and_left_out() {
    let (name, transcript) = CORPUS.iter().find(|(_, text)| text.contains("parentUuid")).unwrap();
    let suite = load_named(name, transcript.replace("\"Go\"", "null")).unwrap();
    assert!(suite.cases.len() == 1 && suite.caveat.contains("calls whose prompt is not in the log (1)"), "{suite:?}");
}
