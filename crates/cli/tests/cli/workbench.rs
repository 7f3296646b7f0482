//! A folder, a cache and a pretend Ollama to run the binary in.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::crowd::Model;
use crate::ollama::Ollama;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_pressgauge");

pub(crate) struct Workbench {
    folder: tempfile::TempDir,
    pub(crate) ollama: Ollama,
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Stopped when dropped.
pub(crate) struct Server {
    process: Child,
    pub(crate) url: String,
}

impl From<&mut Command> for Server {
    fn from(command: &mut Command) -> Server {
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stderr.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let server = Server { process, url: greeting.trim().replace("Listening on ", "") };
        assert!(server.url.starts_with("http://"), "{greeting}");
        server
    }
}

impl Server {
    /// For a program that does not say where it listens.
    pub(crate) fn at(port: u16, command: &mut Command) -> Server {
        let server =
            Server { process: command.stdout(Stdio::null()).spawn().unwrap(), url: format!("http://127.0.0.1:{port}") };
        wait_until(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// The rows of a run, and what it printed.
pub(crate) struct Report {
    pub(crate) summary: Value,
    pub(crate) stdout: String,
}

impl Workbench {
    pub(crate) fn new() -> Workbench {
        let bench = Workbench { folder: tempfile::tempdir().unwrap(), ollama: Ollama::start() };
        bench.write("test.toml", "model = \"reader\"\nlatency_runs = 0\n[prices]\ncache_minimum_tokens = 0\n");
        bench
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// `words` are separated by spaces.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(words.split(' '))
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .env_remove("PRESSGAUGE_DATA");
        command
            .env("PRESSGAUGE_CACHE", self.path("cache"))
            .env("PRESSGAUGE_STORE", self.path("store.sqlite"))
            .env_remove("OPENAI_BASE_URL")
            .env_remove("OPENAI_API_BASE")
            .env_remove("ANTHROPIC_BASE_URL")
            .env_remove("GITHUB_STEP_SUMMARY")
            .env_remove("RUST_LOG")
            .env("PRESSGAUGE_API_KEY", crate::ollama::KEY)
            .env("OLLAMA_HOST", &self.ollama.address)
            .env("OPENAI_API_KEY", "hunter2");
        command
    }

    pub(crate) fn run(&self, words: &str) -> Ran {
        Ran::from(&mut self.command(words))
    }

    /// Starts a command that listens, and waits until it does.
    pub(crate) fn serve(&self, words: &str) -> Server {
        Server::from(&mut self.command(words))
    }

    /// Evaluates into the folder `run`, which must succeed.
    #[track_caller]
    pub(crate) fn eval(&self, words: &str) -> Report {
        self.eval_into("run", words)
    }

    #[track_caller]
    pub(crate) fn eval_into(&self, out: &str, words: &str) -> Report {
        self.make(out, &format!("eval test.toml --offline {words}"))
    }

    /// Runs a command that makes the run folder `out`, and must succeed.
    #[track_caller]
    pub(crate) fn make(&self, out: &str, words: &str) -> Report {
        let ran = self.run(&format!("{words} --out {out}"));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        assert!(ran.stdout.lines().all(|line| line.chars().count() <= 100), "{}", ran.stdout);
        Report {
            summary: serde_json::from_str(&self.read(&format!("{out}/summary.json"))).unwrap(),
            stdout: ran.stdout,
        }
    }

    /// Runs a command that must end with this code, and print these words, however it wraps them.
    #[track_caller]
    pub(crate) fn expect(&self, words: &str, code: i32, printed: &str) -> Ran {
        let ran = self.run(words);
        let output =
            [&ran.stdout, &ran.stderr].iter().flat_map(|text| text.split_whitespace()).collect::<Vec<_>>().join(" ");
        assert!(ran.code == Some(code) && output.contains(printed), "{:?}\n{}{}", ran.code, ran.stdout, ran.stderr);
        ran
    }

    /// So that the next run asks the model again.
    pub(crate) fn forget_answers(&self) {
        std::fs::remove_dir_all(self.path("cache/answers")).unwrap();
        self.ollama.take_chats();
    }

    pub(crate) fn remove_run(&self) {
        std::fs::remove_dir_all(self.path("run")).unwrap();
    }

    /// Writes `keys.jsonl`: each case has a payload of its own, and asks for one of its ten records.
    pub(crate) fn write_suite(&self, cases: usize) {
        self.write("keys.jsonl", (0..cases).map(|number| case(number, 10)).collect::<String>());
    }

    /// Writes `mixed.jsonl`: keyed cases in clusters of two that are not neighbours, then conversations with no key.
    pub(crate) fn write_mixed_suite(&self) {
        let keyed = (0..12).map(|number| case(number, 10).replacen('{', &format!("{{\"cluster\": {},", number % 6), 1));
        let conversation = |number: usize| {
            let first = serde_json::from_str::<Value>(&case(number, 10)).unwrap()["request"].take();
            let mut second = first.clone();
            let more = [json!({"role": "assistant", "content": "So."}), json!({"role": "user", "content": "Sure?"})];
            second["messages"].as_array_mut().unwrap().extend(more);
            format!("{first}\n{second}\n")
        };
        self.write("mixed.jsonl", keyed.chain((20..24).map(conversation)).collect::<String>());
    }

    /// Writes `faulty.toml`, with one level for each fault; `more` adds to the spec.
    pub(crate) fn write_faulty_proxy(&self, faults: &[&str], more: &str) {
        let program = Path::new(BINARY).with_file_name("examples").join("faulty-proxy");
        assert!(program.exists(), "build it with `cargo build --example faulty-proxy`");
        let levels: String =
            faults.iter().map(|fault| format!("[[level]]\nname = \"{fault}\"\nargs = [\"{fault}\"]\n")).collect();
        let command = json!([program, "{port}", "{upstream}", "{workdir}"]);
        self.write(
            "faulty.toml",
            format!("name = \"faulty\"\ncommand = {command}\nclaimed_saved_header = \"x-saved\"\n{more}\n{levels}"),
        );
    }
}

pub(crate) fn case(number: usize, records: usize) -> String {
    let value = |key: usize| format!("val-{}", 1000 * number + key);
    let payload = Value::from_iter((0..records).map(|key| json!({"key": format!("k{key}"), "value": value(key)})));
    let messages = json!([
        {"role": "user", "content": format!("What is the value of k{}?", number % 10)},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "1", "type": "function", "function": {"name": "list", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": format!("{payload:#}")},
    ]);
    format!(
        "{}\n",
        json!({"id": format!("c{number}"), "request": {"model": "m", "messages": messages, "max_tokens": 9}, "answer": value(number % 10)})
    )
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        Ran {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Report {
    /// The first suite's row for a level or, failing that, for a proxy.
    #[track_caller]
    pub(crate) fn row(&self, name: &str) -> &Value {
        self.summary["rows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["level"] == name || row["proxy"] == name)
            .unwrap()
    }

    /// Checks that a row has these fields.
    #[track_caller]
    pub(crate) fn check(&self, name: &str, expected: Value) {
        let row = self.row(name);
        for (path, value) in expected.as_object().unwrap() {
            assert_eq!(row.pointer(&format!("/{path}")), Some(value), "{name}: {path} in {row:#}");
        }
    }

    /// Without the timings, and without the restarts and second tries.
    pub(crate) fn steady_rows(&self) -> Value {
        let mut rows = self.summary["rows"].clone();
        for row in rows.as_array_mut().unwrap() {
            (row["peak_memory_bytes"], row["restarts"]) = (Value::Null, Value::Null);
            let is_steady =
                |warning: &Value| !["crashed", "hung", "garbled"].contains(&warning["kind"].as_str().unwrap());
            row["warnings"].as_array_mut().unwrap().retain(is_steady);
        }
        rows
    }

    pub(crate) fn figure(&self, name: &str, path: &str) -> f64 {
        self.row(name).pointer(&format!("/{path}")).unwrap().as_f64().unwrap()
    }

    pub(crate) fn warnings(&self, name: &str) -> Vec<&str> {
        self.row(name)["warnings"].as_array().unwrap().iter().map(|warning| warning["kind"].as_str().unwrap()).collect()
    }

    /// Whether the terminal output has these words, however it wrapped them.
    pub(crate) fn says(&self, words: &str) -> bool {
        self.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
    }
}

/// Runs a test of the reference proxy, with a model for it to forward to.
pub(crate) fn with_model(test: impl AsyncFnOnce(&Workbench, Model)) {
    let bench = Workbench::new();
    tokio::runtime::Runtime::new().unwrap().block_on(async { test(&bench, Model::start().await).await });
}

/// Waits up to half a minute.
#[track_caller]
pub(crate) fn wait_until(mut is_done: impl FnMut() -> bool) {
    let done = (0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        is_done()
    });
    assert!(done);
}
