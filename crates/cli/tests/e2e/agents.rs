//! The real Claude Code and Codex, through `wrap`, with the stub for their provider.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pressgauge_protocol::{Dialect, Request, Tokenizer};
use pressgauge_reference::store::Original;
use serde_json::{Value, json};

use crate::{BINARY, Stub};

const CODEX_CONFIGURATION: &str = "check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
";
const QUIET_CLAUDE_CODE: [&str; 4] =
    ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING", "DISABLE_TELEMETRY"];

#[derive(Clone, Copy)]
pub(crate) enum Agent {
    ClaudeCode,
    Codex,
}

/// An agent's own home and project, with a scripted stub for its provider.
pub(crate) struct Sandbox {
    folder: tempfile::TempDir,
    pub(crate) stub: Stub,
}

struct Session {
    bodies: Vec<String>,
    requests: Vec<Request>,
    stdout: String,
    stderr: String,
    /// It holds the agent's `home`, and the stub's recording, `seen.jsonl`.
    folder: tempfile::TempDir,
}

/// Claude Code drops the last line end of a command's output, so the file has none.
fn file() -> String {
    format!("{:#}", Value::from_iter((0..80).map(|id| json!({"id": id, "name": format!("item-{}", id * 7919 % 1009)}))))
}

pub(crate) fn calling(id: &str, name: &str, arguments: Value) -> Value {
    json!({"calls": [{"id": id, "name": name, "arguments": arguments.to_string()}]})
}

impl Agent {
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Agent::ClaudeCode => Dialect::Anthropic,
            Agent::Codex => Dialect::Responses,
        }
    }

    /// Codex's sandbox needs kernel features that many containers lack, and the script runs only `cat`.
    pub(crate) fn command(self) -> &'static str {
        match self {
            Agent::ClaudeCode => "claude --print Go --output-format json --allowedTools Bash",
            Agent::Codex => "codex exec -c model_verbosity=low --skip-git-repo-check --sandbox danger-full-access Go",
        }
    }

    pub(crate) fn reading(self, number: usize, command: &str) -> Value {
        match self {
            Agent::ClaudeCode => calling(&format!("toolu_{number}"), "Bash", json!({"command": command})),
            Agent::Codex => calling(&format!("call_{number}"), "exec_command", json!({"cmd": command, "login": false})),
        }
    }

    /// The model reads the file, gives the `further` replies, and says that it is done.
    fn run(self, wrap_options: &str, further: &[Value]) -> Session {
        let sandbox = Sandbox::start(&[&[self.reading(1, "cat items.json")], further].concat());
        write(&sandbox.project().join("items.json"), &file());
        let [stdout, stderr] = sandbox.wrap(wrap_options, self.command());
        assert!(stdout.contains("Finished") && !stderr.contains("Reconnecting"), "{stdout}{stderr}");
        let bodies = sandbox.bodies();
        let requests = bodies.iter().map(|body| self.dialect().read_request(body.as_bytes()).unwrap()).collect();
        Session { bodies, requests, stdout, stderr, folder: sandbox.folder }
    }
}

impl Sandbox {
    pub(crate) fn start(replies: &[Value]) -> Sandbox {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("home/.codex/config.toml"), CODEX_CONFIGURATION);
        write(
            &folder.path().join("script.jsonl"),
            &String::from_iter(replies.iter().map(|reply| format!("{reply}\n"))),
        );
        let stub = Stub::start(folder.path(), "stub --script script.jsonl --reply Finished --out seen.jsonl");
        Sandbox { folder, stub }
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.folder.path().join("project")
    }

    pub(crate) fn wrap(&self, options: &str, agent: &str) -> [String; 2] {
        self.run(&format!("{BINARY} wrap {options} --upstream {} -- {agent}", self.stub.url))
    }

    /// Runs a command in the project, and gives what it printed on stdout and on stderr.
    pub(crate) fn run(&self, words: &str) -> [String; 2] {
        let mut command = Command::new("timeout");
        command.arg("240").args(words.split_whitespace()).current_dir(self.project()).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path().join("home"));
        command.envs(["ANTHROPIC_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY"].map(|name| (name, "dummy-key")));
        command.envs(QUIET_CLAUDE_CODE.map(|name| (name, "1")));
        // A call to any other host ends at the stub too, which refuses it.
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &self.stub.url))).env("NO_PROXY", "127.0.0.1");
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(
            output.status.success(),
            "{stdout}{stderr}\nRun these tests through .ci/run, which installs the agents."
        );
        [stdout, stderr]
    }

    /// The bodies of the requests to the model, as they reached the stub.
    pub(crate) fn bodies(&self) -> Vec<String> {
        let unpacked = Command::new(BINARY).args(["unpack", "seen.jsonl"]).current_dir(&self.folder).output().unwrap();
        let seen = String::from_utf8(unpacked.stdout).unwrap();
        let exchanges = seen.lines().map(|line| line.parse::<Value>().unwrap());
        let to_model = exchanges.filter(|exchange| exchange["dialect"].is_string());
        to_model.map(|exchange| exchange["body"].as_str().unwrap().to_owned()).collect()
    }
}

impl Session {
    fn newest_result(&self, request: usize) -> &str {
        &self.requests[request].tool_results().last().unwrap().text
    }
}

pub(crate) fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
}

#[test]
fn by_default_a_file_that_an_agent_reads_reaches_the_model_byte_for_byte() {
    for agent in [Agent::ClaudeCode, Agent::Codex] {
        let session = agent.run("", &[]);
        assert!(session.newest_result(1).ends_with(&file()), "{}", session.newest_result(1));
        assert!(!session.bodies[1].contains("pressgauge_retrieve"));
        assert!(session.stderr.ends_with("in 2 requests, net of retrieval.\n"), "{}", session.stderr);
    }
}

#[test]
fn claude_codes_model_fetches_a_file_back() {
    let fetch = calling("toolu_2", "pressgauge_retrieve", json!({"ref": Original::new(&file(), "").reference()}));
    let session = Agent::ClaudeCode.run("--level strong", &[fetch]);
    assert!(session.newest_result(1).starts_with("[ref ") && session.newest_result(1).len() < file().len() / 2);
    assert_eq!(session.newest_result(2), file());

    // Claude Code adds up its two turns, of which the second must count as its last round alone.
    let inputs = [0, 2].map(|request| Tokenizer::default().count_request(&session.requests[request]));
    assert_eq!(session.stdout.parse::<Value>().unwrap()["usage"]["input_tokens"], inputs[0] + inputs[1]);
}

/// Codex opens each result with a random id, so a script can know only the reference of a description.
#[test]
fn codexs_model_fetches_a_description_back() {
    let sent = Agent::Codex.run("", &[]).bodies.swap_remove(0);
    let descriptions = Dialect::Responses.outline(sent.as_bytes()).unwrap().descriptions();
    let longest = descriptions.iter().map(|block| &block.text).max_by_key(|text| text.len()).unwrap();
    let reference = Original::new(longest, "").reference();
    let session =
        Agent::Codex.run("--level strong", &[calling("call_2", "pressgauge_retrieve", json!({"ref": reference}))]);

    let first: Value = session.bodies[0].parse().unwrap();
    let tools = first["input"][0]["tools"].to_string();
    assert!(first["tools"].is_null() && tools.contains("pressgauge_retrieve") && tools.contains(&reference), "{tools}");
    assert!(session.newest_result(1).starts_with("[ref "), "{}", session.newest_result(1));
    assert_eq!(session.newest_result(2), longest);
}

#[test]
fn a_transcript_gives_the_same_bill_as_a_recording_of_the_same_run() {
    for agent in [Agent::ClaudeCode, Agent::Codex] {
        let further = [2, 3, 4]
            .map(|number| agent.reading(number, &format!("cat items.json items.json | head -n {}", 150 * number)));
        let session = agent.run("", &further);
        let folder = session.folder.path();
        let bill = |paths: &str| {
            let mut command = Command::new(BINARY);
            command.args(
                format!("bill {paths} --proxy reference:lossless --proxy reference:medium --json").split_whitespace(),
            );
            let output = command.current_dir(folder).env_clear().env("HOME", folder.join("home")).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            serde_json::from_slice::<Value>(&output.stdout).unwrap()
        };
        // With no path, the transcript is found where the agent has put it.
        let (transcript, recording) = (bill(""), bill("seen.jsonl"));
        assert_eq!([&transcript["paid"]["calls"], &recording["paid"]["calls"]], [5, 5]);
        assert_eq!(transcript["baseline"], recording["baseline"]);
        let changes = |bill: &Value| {
            Vec::from_iter(bill["rows"].as_array().unwrap().iter().map(|row| row["change"].as_f64().unwrap()))
        };
        let (rebuilt, recorded) = (changes(&transcript), changes(&recording));
        println!("From the transcript: {rebuilt:.4?}. From the recording: {recorded:.4?}.");
        assert!(recorded.iter().any(|change| *change < -0.1), "{recorded:?}");
        assert!(
            rebuilt.iter().zip(&recorded).all(|(one, other)| (one - other).abs() <= 0.02),
            "{rebuilt:?} {recorded:?}"
        );
    }
}
