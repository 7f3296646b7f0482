//! Starts a program, waits for it, and explains its failure with the end of its output.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitIdStatus, waitid};

use super::tree::ProcessTree;
use crate::private_files::PRIVATE_FILE;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A container's client needs this long to pass the request to end on to its container.
pub const GRACE: Duration = Duration::from_secs(3);
const TAIL_BYTES: u64 = 4000;
const TAIL_LINES: usize = 15;

/// A running program whose output goes to a log file. Dropping it ends the program and all that it started.
pub struct Child {
    process: std::process::Child,
    tree: ProcessTree,
    log: PathBuf,
    /// The length of the log before this program wrote to it.
    log_start: u64,
}

impl Child {
    /// Starts a program, appending its output to `log`.
    pub fn spawn(mut command: Command, log: &Path) -> Result<Child> {
        let output = File::options().create(true).append(true).mode(PRIVATE_FILE).open(log);
        let output = output.with_context(|| format!("cannot write {}", log.display()))?;
        let log_start = output.metadata()?.len();
        let mut tree = ProcessTree::new()?;
        tree.tag(&mut command);
        // The child gets its own group, so that Ctrl-C reaches us alone and the child's death is not taken for a crash.
        command.process_group(0).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let process = command.spawn().map_err(|error| {
            let program = command.get_program().to_string_lossy();
            anyhow!("cannot start `{program}`: {error}; install it, or correct its path")
        })?;
        tree.watch(process.id());
        Ok(Child { process, tree, log: log.to_owned(), log_start })
    }

    /// Says in words how the program ended, or returns `None` while it runs.
    pub fn describe_exit(&self) -> Option<String> {
        self.exit_status().map(in_words)
    }

    /// Looks at the program without reaping it. Its number then cannot go to another process before its group is killed.
    fn exit_status(&self) -> Option<WaitIdStatus> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.process)), options).ok()?
    }

    /// Waits until `is_ready` says so. It fails, with the program's last output, if the program ends first.
    pub async fn wait_until<F: Future<Output = bool>>(&self, limit: Duration, is_ready: impl Fn() -> F) -> Result<()> {
        let started = Instant::now();
        while !is_ready().await {
            if let Some(ending) = self.describe_exit() {
                bail!("it {ending} before it was ready. {}", self.last_output());
            }
            if started.elapsed() > limit {
                bail!("it was not ready after {} s. {}", limit.as_secs(), self.last_output());
            }
            tokio::time::sleep((started.elapsed() / 20).clamp(POLL_INTERVAL, POLL_INTERVAL * 20)).await;
        }
        Ok(())
    }

    /// Waits for the program to end well, and returns the end of its output.
    pub async fn finish(self, limit: Duration) -> Result<String> {
        match self.wait_for_exit(limit).await {
            Some(status) if status.exit_status() == Some(0) => Ok(self.log_tail()),
            Some(status) => bail!("it {}. {}", in_words(status), self.last_output()),
            None => bail!("it still ran after {} s. {}", limit.as_secs(), self.last_output()),
        }
    }

    /// Waits for the program to end, and says in words what went wrong, if anything. It is ended after `limit`.
    pub async fn failure_within(self, limit: Duration) -> Option<String> {
        let Some(status) = self.wait_for_exit(limit).await else {
            self.terminate(GRACE).await;
            return Some(format!("still ran after {} s", limit.as_secs()));
        };
        (status.exit_status() != Some(0)).then(|| in_words(status))
    }

    /// Asks the program to end, and gives it `grace` to do so.
    pub async fn terminate(mut self, grace: Duration) {
        self.tree.ask_to_end();
        self.wait_for_exit(grace).await;
    }

    /// The peak resident memory of the program and its living children, in bytes. It is known only on Linux.
    pub fn peak_memory(&self) -> Option<u64> {
        self.tree.peak_memory()
    }

    /// The end of the program's output, as a sentence for an error message.
    pub fn last_output(&self) -> String {
        match self.log_tail() {
            tail if tail.is_empty() => "It printed nothing.".to_owned(),
            tail => format!("Its last output:\n    {}", tail.replace('\n', "\n    ")),
        }
    }

    /// Returns the program's exit status, or `None` if it still runs after `limit`.
    async fn wait_for_exit(&self, limit: Duration) -> Option<WaitIdStatus> {
        let started = Instant::now();
        while self.exit_status().is_none() && started.elapsed() < limit {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        self.exit_status()
    }

    fn log_tail(&self) -> String {
        let read = || -> std::io::Result<Vec<u8>> {
            let mut file = File::open(&self.log)?;
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES).max(self.log_start)))?;
            let mut bytes = Vec::new();
            file.take(TAIL_BYTES).read_to_end(&mut bytes).map(|_| bytes)
        };
        let text = String::from_utf8_lossy(&read().unwrap_or_default()).into_owned();
        let lines: Vec<&str> = text.trim().lines().collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.tree.kill();
        // An error here means that the process is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn in_words(status: WaitIdStatus) -> String {
    match status.terminating_signal() {
        Some(signal) => format!("was killed by signal {signal}"),
        None => format!("exited with status {}", status.exit_status().unwrap_or_default()),
    }
}
