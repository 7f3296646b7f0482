use std::process::Command;

use pressgauge_run::{Entry, RunReader};
use serde_json::{Value, json};

use crate::{BINARY, Stub, data_folder, run, script};

#[test]
fn the_official_clients_accept_the_stubs_replies() {
    let folder = tempfile::tempdir().unwrap();
    let reply = json!({"text": "Let me look.", "calls": [{"id": "call_1", "name": "look", "arguments": "{\"at\":\"a b, c\"}"}]});
    std::fs::write(folder.path().join("script.jsonl"), format!("{reply}\n").repeat(6)).unwrap();
    let stub = Stub::start(folder.path(), "stub --script script.jsonl --reply Done. --out seen.jsonl");
    run(script("official_clients.py").arg(&stub.url));
    let seen = std::fs::read_to_string(folder.path().join("seen.jsonl")).unwrap();
    assert!(seen.lines().count() == 12 && !seen.contains("hunter2"));
}

#[test]
fn lm_eval_runs_against_the_stub_and_sends_the_very_bytes_of_our_suites() {
    let folder = tempfile::tempdir().unwrap();
    let words = "eval --no-model --suite gsm8k --suite truthfulqa --limit 1319 --proxy passthrough --out run";
    run(Command::new(BINARY).args(words.split(' ')).current_dir(&folder));
    let (reader, mut ours) = (RunReader::open(&folder.path().join("run")).unwrap(), Vec::new());
    let collect = |entry| {
        if let Entry::Case(case) = entry {
            ours.push(String::from_utf8(reader.body(case.request)?)?);
        }
        Ok(())
    };
    reader.for_each_entry(collect).unwrap();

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

    let body = |line: &str| serde_json::from_str::<Value>(line).unwrap()["body"].as_str().unwrap().to_owned();
    let mut theirs: Vec<String> =
        std::fs::read_to_string(folder.path().join("seen.jsonl")).unwrap().lines().map(body).collect();
    ours.sort();
    theirs.sort();
    assert_eq!((ours.len(), theirs.len()), (1319 + 817, 1319 + 817));
    assert_eq!(ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs), None);
}
