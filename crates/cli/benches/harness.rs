//! The harness beside `lm_eval` and `ccusage`, and how its time and memory grow. Linux only. It needs both on
//! `PATH`, and GSM8K and TruthfulQA in `PRESSGAUGE_DATA`. No figure here involves a real model.

#[path = "../tests/cli/agent_logs.rs"]
mod agent_logs;
#[path = "../tests/cli/agent_requests.rs"]
mod agent_requests;
#[allow(dead_code)]
#[path = "../tests/cli/ollama.rs"]
mod ollama;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const ROUNDS: usize = 3;

/// Runs a whole process, and gives its seconds and its own peak memory in MB.
fn measure(command: &mut Command) -> (f64, f64) {
    measure_into(command, Stdio::null())
}

fn measure_into(command: &mut Command, output: Stdio) -> (f64, f64) {
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut child = command.stdout(output).stderr(Stdio::null()).spawn().unwrap();
    let status = loop {
        let memory = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes =
            memory.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse::<f64>().ok());
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes * 1024.0 / 1e6);
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(2)),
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

/// Prices a gigabyte of Claude Code transcripts. `ccusage` must be its own program, and not the script that starts it.
fn beside_ccusage(folder: &Path) {
    let (projects, mut bytes, mut dollars) = (folder.join(".claude/projects/shop"), 0, 0.0);
    std::fs::create_dir_all(&projects).unwrap();
    for number in 0.. {
        let log = agent_logs::transcript(number, 20 + number * 37 % 130, 10 + number % 30, 1);
        std::fs::write(projects.join(format!("{number}.jsonl")), &log.text).unwrap();
        (bytes, dollars) = (bytes + log.text.len(), dollars + log.dollars);
        if bytes >= 1_000_000_000 {
            break;
        }
    }
    let total = |command: &mut Command, field: &str| {
        let output = folder.join("output.json");
        command.env("HOME", folder).env("CLAUDE_CONFIG_DIR", folder.join(".claude"));
        let (seconds, peak) = measure_into(command, std::fs::File::create(&output).unwrap().into());
        let printed: Value = serde_json::from_slice(&std::fs::read(output).unwrap()).unwrap();
        (seconds, peak, printed.pointer(field).unwrap().as_f64().unwrap())
    };
    println!(
        "\nThe logs cost ${dollars:.2}.\n\n| Round | ccusage, s | MB | Total | pressgauge, s | MB | Total | Ratio |\n{}|",
        "|--:".repeat(8)
    );
    for round in 1..=ROUNDS {
        let theirs =
            total(Command::new("ccusage").args(["claude", "daily", "--offline", "--json"]), "/totals/totalCost");
        let ours = total(&mut pressgauge(folder, "bill --baseline-only --json"), "/baseline");
        let cells =
            [theirs, ours].map(|(seconds, peak, total)| format!("{seconds:.2} | {peak:.0} | ${total:.2}")).join(" | ");
        println!("| {round} | {cells} | {:.1} |", theirs.0 / ours.0);
    }
    let (seconds, peak, sampled) = total(&mut pressgauge(folder, "bill --json"), "/replayed/conversations");
    println!("\nA whole bill takes {seconds:.0} s and {peak:.0} MB, and replays {sampled} conversations.");
}

/// A question on a tool result of ten records.
fn case(number: usize) -> String {
    let value = |key: usize| format!("val-{}", 10 * number + key);
    let result = Value::from_iter((0..10).map(|key| json!({"key": format!("k{key}"), "value": value(key)})));
    let asked = json!({"role": "user", "content": format!("What is the value of k{}?", number % 10)});
    let request = json!({"model": "m", "messages": [asked, {"role": "tool", "tool_call_id": "1", "content": format!("{result:#}")}]});
    format!("{}\n", json!({"request": request, "answer": value(number % 10)}))
}

fn growth(words: &str, sizes: &[usize]) {
    let (model, mut first) = (ollama::Ollama::start(), None);
    println!("\n{words}\n\n| Cases | Seconds | Ratio | Peak MB | report.html, MB |\n|--:|--:|--:|--:|--:|");
    for cases in sizes.iter().copied() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("cases.jsonl"), (0..cases).map(case).collect::<String>()).unwrap();
        let mut command = pressgauge(folder.path(), &format!("eval --suite cases.jsonl --out run {words}"));
        let (seconds, peak) = measure(command.env("OLLAMA_HOST", &model.address));
        assert_eq!(first_row(&folder.path().join("run"))["exercised"], cases);
        let page = folder.path().join("run/report.html").metadata().unwrap().len() as f64 / 1e6;
        println!("| {cases} | {seconds:.1} | {:.1} | {peak:.0} | {page:.0} |", seconds / *first.get_or_insert(seconds));
    }
}

/// Each request of a conversation repeats the one before, so the bytes that are sent grow with the square of its length.
fn long_conversations() {
    println!(
        "\n| Calls | Text, MB | Sent, MB | Ratio | Seconds | Ratio | Peak MB | Run folder, times the text |\n{}|",
        "|--:".repeat(8)
    );
    let mut first = None;
    for calls in [100, 1000] {
        let folder = tempfile::tempdir().unwrap();
        let mut file = std::fs::File::create(folder.path().join("requests.jsonl")).unwrap();
        let write = |request: String| writeln!(file, "{request}").map(|()| request.len() as f64 / 1e6).unwrap();
        let sizes: Vec<f64> = agent_requests::requests(calls, calls).map(write).collect();
        let (text, sent) = (sizes[calls], sizes.iter().sum::<f64>());
        let words = "eval --suite requests.jsonl --out run --proxy reference:plain --no-model";
        let (seconds, peak) = measure(&mut pressgauge(folder.path(), words));
        assert_eq!(first_row(&folder.path().join("run"))["exercised"], calls);
        let files = folder.path().join("run").read_dir().unwrap().flatten();
        let stored = files.map(|file| file.metadata().unwrap().len() as f64 / 1e6).sum::<f64>() / text;
        let (first_sent, first_seconds) = *first.get_or_insert((sent, seconds));
        let (more_sent, slower) = (sent / first_sent, seconds / first_seconds);
        println!(
            "| {calls} | {text:.2} | {sent:.0} | {more_sent:.0} | {seconds:.1} | {slower:.0} | {peak:.0} | {stored:.1} |"
        );
    }
}

/// An argument picks one part.
fn main() {
    let is_wanted =
        |part: &str| std::env::args().skip(1).find(|word| !word.starts_with('-')).is_none_or(|word| word == part);
    if is_wanted("lm-eval") {
        beside_lm_eval(tempfile::tempdir().unwrap().path());
    }
    if is_wanted("ccusage") {
        beside_ccusage(tempfile::tempdir().unwrap().path());
    }
    if is_wanted("growth") {
        growth("--proxy reference:plain --no-model", &[10_000, 100_000, 1_000_000]);
    }
    if is_wanted("growth-with-answers") {
        growth("--proxy reference:plain --model reader --lanes 4 --all-cases", &[10_000, 100_000]);
    }
    if is_wanted("conversation") {
        long_conversations();
    }
}
