//! The harness beside `lm_eval`, and how its time and memory grow. Linux only. It needs `lm_eval` on
//! `PATH`, and GSM8K and TruthfulQA in `PRESSGAUGE_DATA`. No figure here involves a real model.

#[allow(dead_code)]
#[path = "../tests/cli/ollama.rs"]
mod ollama;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const ROUNDS: usize = 3;

/// Of a whole process: the seconds, and its own peak memory in MB.
fn measure(command: &mut Command) -> (f64, f64) {
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let status = loop {
        let memory = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes =
            memory.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse::<f64>().ok());
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes * 1024.0 / 1e6);
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    assert!(status.success(), "{command:?}");
    (started.elapsed().as_secs_f64(), peak)
}

fn pressgauge(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pressgauge"));
    command.args(words.split(' ')).current_dir(folder).env("PRESSGAUGE_CACHE", folder.join("cache"));
    command
}

fn first_row(run: &Path) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(run.join("summary.json")).unwrap()).unwrap()["rows"][0].take()
}

fn beside_lm_eval(folder: &Path) {
    let data = std::env::var_os("PRESSGAUGE_DATA").expect("set PRESSGAUGE_DATA");
    let tasks = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/cli/tests/e2e/local_tasks.py");
    measure(Command::new("python3").arg(tasks).arg(data).arg(folder));
    let (mut stub, mut greeting) =
        (pressgauge(folder, "stub --out /dev/null").stderr(Stdio::piped()).spawn().unwrap(), String::new());
    BufReader::new(stub.stderr.as_mut().unwrap()).read_line(&mut greeting).unwrap();
    let url = greeting.trim().replace("Listening on ", "");
    let mut lm_eval = Command::new("lm_eval");
    lm_eval.args(
        "--model local-chat-completions --apply_chat_template --tasks local_gsm8k --include_path . --model_args"
            .split(' '),
    );
    lm_eval.arg(format!("model=gpt-4o-mini,eos_string=<|endoftext|>,base_url={url}/v1/chat/completions"));
    lm_eval.current_dir(folder).env("HF_HOME", folder).env("HF_HUB_OFFLINE", "1").env("NO_PROXY", "127.0.0.1");

    println!("| Round | lm_eval, s | pressgauge, s | Ratio |\n|--:|--:|--:|--:|");
    for round in 1..=ROUNDS {
        let words = format!("eval --no-model --suite gsm8k --limit 1319 --proxy passthrough --out gsm8k-{round}");
        let [(theirs, _), (ours, _)] = [measure(&mut lm_eval), measure(&mut pressgauge(folder, &words))];
        assert_eq!(first_row(&folder.join(format!("gsm8k-{round}")))["layers"]["bytes-equal"], 1319);
        println!("| {round} | {theirs:.1} | {ours:.2} | {:.1} |", theirs / ours);
    }
    stub.kill().and_then(|()| stub.wait()).unwrap();
}

/// A question on a tool result of ten records.
fn case(number: usize) -> String {
    let value = |key: usize| format!("val-{}", 10 * number + key);
    let result = Value::from_iter((0..10).map(|key| json!({"key": format!("k{key}"), "value": value(key)})));
    let asked = json!({"role": "user", "content": format!("What is the value of k{}?", number % 10)});
    let request = json!({"model": "m", "messages": [asked, {"role": "tool", "tool_call_id": "1", "content": format!("{result:#}")}]});
    format!("{}\n", json!({"request": request, "answer": value(number % 10)}))
}

fn growth(words: &str) {
    let (model, mut first) = (ollama::Ollama::start(), None);
    println!("\n{words}\n\n| Cases | Seconds | Ratio | Peak MB | report.html, MB |\n|--:|--:|--:|--:|--:|");
    for cases in [10_000, 100_000] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("cases.jsonl"), (0..cases).map(case).collect::<String>()).unwrap();
        let mut command = pressgauge(folder.path(), &format!("eval --suite cases.jsonl --out run {words}"));
        let (seconds, peak) = measure(command.env("OLLAMA_HOST", &model.address));
        assert_eq!(first_row(&folder.path().join("run"))["exercised"], cases);
        let page = folder.path().join("run/report.html").metadata().unwrap().len() as f64 / 1e6;
        println!("| {cases} | {seconds:.1} | {:.1} | {peak:.0} | {page:.0} |", seconds / *first.get_or_insert(seconds));
    }
}

/// An argument picks one part.
fn main() {
    let is_wanted =
        |part: &str| std::env::args().skip(1).find(|word| !word.starts_with('-')).is_none_or(|word| word == part);
    if is_wanted("lm-eval") {
        beside_lm_eval(tempfile::tempdir().unwrap().path());
    }
    if is_wanted("growth") {
        growth("--proxy reference:plain --no-model");
    }
    if is_wanted("growth-with-answers") {
        growth("--proxy reference:plain --model reader --lanes 4");
    }
}
