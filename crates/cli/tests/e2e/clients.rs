use std::path::Path;
use std::process::Command;

use pressgauge_record::{Entry, RunReader};
use serde_json::{Value, json};

use crate::{BINARY, Stub, data_folder, run, script};

#[test]
fn the_official_clients_work_through_the_recorder_and_are_replayed_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let reply = json!({"text": "Let me look.", "calls": [{"id": "call_1", "name": "look", "arguments": "{\"at\":\"a b, c\"}"}]});
    std::fs::write(folder.path().join("script.jsonl"), format!("{reply}\n").repeat(6)).unwrap();
    let stub = Stub::start(folder.path(), "stub --script script.jsonl --reply Done. --out seen.jsonl");
    let recorder = Stub::start(folder.path(), &format!("record --upstream {} --out mine.jsonl", stub.url));
    run(script("official_clients.py").arg(&recorder.url));
    run(Command::new(BINARY)
        .args("eval --no-model --suite mine.jsonl --proxy passthrough --out run".split(' '))
        .current_dir(&folder));

    let seen = bodies_seen(folder.path());
    assert_eq!((seen.len(), bodies_of_cases(&folder.path().join("run"))), (12, seen));
    assert!(!std::fs::read_to_string(folder.path().join("mine.jsonl")).unwrap().contains("hunter2"));
}

fn bodies_seen(folder: &Path) -> Vec<String> {
    let body = |line: &str| serde_json::from_str::<Value>(line).unwrap()["body"].as_str().unwrap().to_owned();
    std::fs::read_to_string(folder.join("seen.jsonl")).unwrap().lines().map(body).collect()
}

fn bodies_of_cases(run: &Path) -> Vec<String> {
    let (reader, mut bodies) = (RunReader::open(run).unwrap(), Vec::new());
    let collect = |entry| {
        if let Entry::Case(case) = entry {
            bodies.push(String::from_utf8(reader.body(case.request)?)?);
        }
        Ok(())
    };
    reader.for_each_entry(collect).unwrap();
    bodies
}

#[test]
fn the_benchmarks_own_scorers_agree_with_our_table_of_tricky_answers() {
    run(script("own_scorers.py")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/crates/tasks/tests/tasks/tricky_answers.json")));
}

#[test]
fn lm_eval_runs_against_the_stub_and_sends_the_very_bytes_of_our_suites() {
    let folder = tempfile::tempdir().unwrap();
    let words = "eval --no-model --suite gsm8k --suite truthfulqa --limit 1319 --proxy passthrough --out run";
    run(Command::new(BINARY).args(words.split(' ')).current_dir(&folder));
    let mut ours = bodies_of_cases(&folder.path().join("run"));

    let stub = Stub::start(folder.path(), "stub --out seen.jsonl");
    run(script("local_tasks.py").arg(data_folder()).arg(folder.path()));
    let mut lm_eval = Command::new("lm_eval");
    lm_eval.args(
        "--model local-chat-completions --apply_chat_template --predict_only --output_path out --include_path ."
            .split(' '),
    );
    lm_eval.args(["--tasks", "local_gsm8k,local_truthfulqa", "--model_args"]);
    lm_eval.arg(format!("model=gpt-4o-mini,eos_string=<|endoftext|>,base_url={}/v1/chat/completions", stub.url));
    run(lm_eval
        .current_dir(&folder)
        .env("HF_HOME", folder.path())
        .env("HF_HUB_OFFLINE", "1")
        .env("NO_PROXY", "127.0.0.1"));

    let mut theirs = bodies_seen(folder.path());
    ours.sort();
    theirs.sort();
    assert_eq!((ours.len(), theirs.len()), (1319 + 817, 1319 + 817));
    assert_eq!(ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs), None);

    let logged = "eval --no-model --suite out --limit 9999 --proxy passthrough --out logged";
    run(Command::new(BINARY).args(logged.split(' ')).current_dir(&folder));
    let messages = |body: &String| body.split_once("\"model\"").unwrap().0.to_owned();
    let mut logged: Vec<String> = bodies_of_cases(&folder.path().join("logged")).iter().map(messages).collect();
    logged.sort();
    assert!(logged == ours.iter().map(messages).collect::<Vec<_>>(), "its logged samples hold the same messages");
}
