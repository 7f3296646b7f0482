//! Lets a program that stays running, and answers each line of JSON with another, stand in a proxy's place.
//!
//! A filter is started for each request. A library that takes a second to load would be too slow that way, and could keep nothing.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_protocol::{Block, Dialect, Edits, Part, Request};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

/// A process that the program has started may keep its stderr open for ever.
const WAIT_FOR_LAST_LINE: Duration = Duration::from_secs(5);

/// The program is started for the first request, and again after one that it failed.
#[derive(Debug, Clone)]
pub struct Library {
    program: Vec<String>,
    running: Arc<Mutex<Option<RunningProgram>>>,
}

#[derive(Debug)]
struct RunningProgram {
    /// Dropping this ends the program.
    _child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    last_line_of_stderr: JoinHandle<Option<String>>,
}

/// A message in the form of OpenAI's chat, with the block that holds its text, if one does.
type Message<'a> = (Value, Option<&'a Block>);

impl Library {
    pub fn new(program: Vec<String>) -> Library {
        Library { program, running: Arc::default() }
    }

    /// Hands over the conversation as chat messages, whatever its dialect, and takes back the text of each.
    pub(crate) async fn edits(&self, request: &Request) -> Result<Edits> {
        let (messages, blocks): (Vec<Value>, Vec<Option<&Block>>) = chat_messages(request).into_iter().unzip();
        let read_edits = |reply: Value| {
            let returned = reply["messages"].as_array().context("the library's reply has no list of `messages`")?;
            ensure!(
                returned.len() == blocks.len(),
                "the library returned {} messages for {}; use `library_request` to add or remove any",
                returned.len(),
                blocks.len()
            );
            let mut edits = Edits::default();
            for (message, block) in returned.iter().zip(blocks) {
                let text =
                    message["content"].as_str().context("the library returned a `content` that is not a string")?;
                block.into_iter().for_each(|block| edits.replace(block, text));
            }
            Ok(edits)
        };
        self.ask(json!({"messages": messages}), read_edits).await
    }

    pub(crate) async fn rewritten_body(&self, dialect: Dialect, body: &[u8]) -> Result<Vec<u8>> {
        let read_body = |reply: Value| {
            Ok(reply["body"].as_str().context("the library's reply has no `body` that is a string")?.into())
        };
        self.ask(json!({"dialect": dialect.to_string(), "body": String::from_utf8_lossy(body)}), read_body).await
    }

    /// Gives the original that a marker stands for, if the library still has it.
    pub(crate) async fn original(&self, marker: &str) -> Result<Option<String>> {
        let read_content = |reply: Value| {
            Ok(reply.get("content").context("the library's reply has no `content`")?.as_str().map(str::to_owned))
        };
        self.ask(json!({"retrieve": marker}), read_content).await
    }

    async fn ask<T>(&self, question: Value, read_reply: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        let mut place = self.running.lock().await;
        // The program is put back only after a sound reply. So neither a stray line nor a client that leaves halfway can hand
        // one request's reply to the next.
        let mut program = place.take().map_or_else(|| self.start(), Ok)?;
        let (question, mut reply) = (format!("{question}\n"), String::new());
        // A program that has ended cannot be written to, and its silence says so more clearly.
        let (_, read) =
            tokio::join!(program.stdin.write_all(question.as_bytes()), program.stdout.read_line(&mut reply));
        if read.context("cannot read the library's reply")? == 0 {
            let waited = tokio::time::timeout(WAIT_FOR_LAST_LINE, program.last_line_of_stderr).await;
            let last_line = waited.ok().and_then(Result::ok).flatten().map(|line| format!(": {line}"));
            bail!("the library ended without a reply{}", last_line.unwrap_or_default());
        }
        let reply =
            serde_json::from_str(&reply).context("the library's reply is not JSON; print all else to stderr")?;
        let reply = read_reply(reply)?;
        *place = Some(program);
        Ok(reply)
    }

    fn start(&self) -> Result<RunningProgram> {
        let (name, arguments) = self.program.split_first().context("the library names no program")?;
        let mut command = Command::new(name);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().with_context(|| format!("cannot start the library `{name}`"))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the library has no pipes")?;
        let last_line_of_stderr = tokio::spawn(pass_on_and_keep_last_line(stderr));
        Ok(RunningProgram { _child: child, stdin, stdout: BufReader::new(stdout), last_line_of_stderr })
    }
}

/// `bill` and `probe` keep no log, so the error itself must say why a program has ended.
async fn pass_on_and_keep_last_line(stderr: ChildStderr) -> Option<String> {
    let (mut lines, mut last_line) = (BufReader::new(stderr).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        eprintln!("{line}");
        if !line.trim().is_empty() {
            last_line = Some(line.trim().to_owned());
        }
    }
    last_line
}

/// Makes a message of each text. The calls of a turn join the assistant's message before them, as they do in chat.
fn chat_messages(request: &Request) -> Vec<Message<'_>> {
    let mut messages: Vec<Message<'_>> = Vec::new();
    for block in &request.blocks {
        match &block.part {
            Part::System | Part::User | Part::Assistant => {
                messages.push((json!({"role": block.part.role(), "content": block.text}), Some(block)));
            }
            Part::Result { id, .. } => {
                messages.push((json!({"role": "tool", "tool_call_id": id, "content": block.text}), Some(block)));
            }
            Part::Call { id, tool } => {
                let (mut message, text) = messages
                    .pop_if(|(message, _)| message["role"] == "assistant")
                    .unwrap_or_else(|| (json!({"role": "assistant", "content": ""}), None));
                let call = json!({"id": id, "type": "function", "function": {"name": tool, "arguments": block.text}});
                match &mut message["tool_calls"] {
                    Value::Array(calls) => calls.push(call),
                    none => *none = json!([call]),
                }
                messages.push((message, text));
            }
            Part::Definition { .. } | Part::Attachment => {}
        }
    }
    messages
}
