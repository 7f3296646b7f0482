//! Tests against the real programs. They need a network, the public data, `llama-server`, Chromium,
//! the Python packages in `.ci/requirements.txt` and the agents in `.ci/agents.txt`; `.ci/run` provides
//! them all. None is ever skipped.

#[allow(dead_code)]
#[path = "../cli/agent_logs.rs"]
mod agent_logs;
mod agents;
mod browser;
mod clients;
mod compressors;
mod judge;
mod live_agents;
mod llama_cpp;
mod long_agents;
mod ollama;
#[allow(dead_code)]
#[path = "../cli/ollama.rs"]
mod ollama_pretended;
mod reference;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_pressgauge");

/// Runs a command that must succeed.
#[track_caller]
fn run(command: &mut Command) {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run these tests through .ci/run"));
    println!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The rows of `pressgauge eval WORDS`.
#[track_caller]
fn eval(words: &str) -> Vec<Value> {
    eval_into(tempfile::tempdir().unwrap().path(), words)
}

#[track_caller]
fn eval_into(out: &Path, words: &str) -> Vec<Value> {
    run(Command::new(BINARY).arg("eval").args(words.split(' ')).arg("--out").arg(out));
    let summary: Value = serde_json::from_slice(&std::fs::read(out.join("summary.json")).unwrap()).unwrap();
    summary["rows"].as_array().unwrap().clone()
}

#[track_caller]
fn row<'a>(rows: &'a [Value], suite: &str, proxy: &str) -> &'a Value {
    rows.iter().find(|row| row["suite"] == suite && row["proxy"] == proxy).unwrap()
}

fn script(name: &str) -> Command {
    let mut python = Command::new("python3");
    python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/cli/tests/e2e").join(name));
    python
}

fn data_folder() -> PathBuf {
    std::env::var_os("PRESSGAUGE_DATA")
        .map_or_else(|| pressgauge_support::Cache::default_root().unwrap().join("data"), PathBuf::from)
}

/// `pressgauge stub` or another server, until dropped.
struct Stub {
    process: Child,
    url: String,
}

impl Stub {
    fn start(folder: &Path, words: &str) -> Stub {
        let mut process = Command::new(BINARY)
            .args(words.split(' '))
            .current_dir(folder)
            .env("PRESSGAUGE_STORE", "store.sqlite")
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let greeting = BufReader::new(process.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Stub { process, url: greeting.replace("Listening on ", "") }
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[test]
fn the_kubernetes_job_fits_its_schema() {
    let job = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/templates/kubernetes.yaml");
    run(Command::new("kubernetes-validate").args(["--strict", job]));
}
