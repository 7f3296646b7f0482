//! Child processes that never outlive their parent.
//!
//! Invariants:
//! - Dropping a [`Child`] ends it and all that it started. So does the death of this process.
//! - It knows nothing of what a child is for.

mod family;
mod network;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use crate::family::Family;
pub use crate::network::leave_network;

/// A program may print the prompts that pass through it.
const PRIVATE_FILE: u32 = 0o600;
const POLL: Duration = Duration::from_millis(10);
const TAIL_BYTES: u64 = 4000;
const TAIL_LINES: usize = 15;
const PORTS_REMEMBERED: usize = 512;

/// A running program whose output goes to a log file.
pub struct Child {
    process: std::process::Child,
    family: Family,
    log: PathBuf,
    log_start: u64,
}

impl Child {
    /// Starts a program, appending its output to `log`.
    pub fn spawn(mut command: Command, log: &Path) -> Result<Child> {
        let output = File::options().create(true).append(true).mode(PRIVATE_FILE).open(log);
        let output = output.with_context(|| format!("cannot write {}", log.display()))?;
        let log_start = output.metadata()?.len();
        let mut family = Family::new()?;
        family.tag(&mut command);
        // In a group of its own, Ctrl-C reaches us alone, and the child's death is not taken for a crash.
        command.process_group(0).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let process = command.spawn().map_err(|error| {
            let program = command.get_program().to_string_lossy();
            anyhow!("cannot start `{program}`: {error}; install it, or correct its path")
        })?;
        family.watch(process.id());
        Ok(Child { process, family, log: log.to_owned(), log_start })
    }

    /// How the program ended, in words; `None` while it runs.
    pub fn ending(&mut self) -> Option<String> {
        self.process.try_wait().ok().flatten().map(describe)
    }

    /// Waits until `is_ready` says so. Fails, with the program's last output, if it ends first.
    pub async fn wait_until<F: Future<Output = bool>>(
        &mut self,
        limit: Duration,
        is_ready: impl Fn() -> F,
    ) -> Result<()> {
        let started = Instant::now();
        while !is_ready().await {
            if let Some(ending) = self.ending() {
                bail!("it {ending} before it was ready. {}", self.last_output());
            }
            if started.elapsed() > limit {
                bail!("it was not ready after {} s. {}", limit.as_secs(), self.last_output());
            }
            tokio::time::sleep(POLL.max(started.elapsed() / 20).min(POLL * 20)).await;
        }
        Ok(())
    }

    /// Waits for the program to end well, and returns the end of its output.
    pub async fn finish(mut self, limit: Duration) -> Result<String> {
        let started = Instant::now();
        loop {
            match self.process.try_wait()? {
                Some(status) if status.success() => return Ok(self.tail()),
                Some(status) => bail!("it {}. {}", describe(status), self.last_output()),
                None if started.elapsed() > limit => {
                    bail!("it still ran after {} s. {}", limit.as_secs(), self.last_output())
                }
                None => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Asks the program to end, and gives it `grace` to do so.
    pub async fn terminate(mut self, grace: Duration) {
        self.family.ask_to_end();
        let started = Instant::now();
        while self.ending().is_none() && started.elapsed() < grace {
            tokio::time::sleep(POLL).await;
        }
    }

    /// The peak resident memory of the program and its living children, in bytes. Linux only.
    pub fn peak_memory(&self) -> Option<u64> {
        self.family.peak_memory()
    }

    /// The end of the program's output, as a sentence for an error message.
    pub fn last_output(&self) -> String {
        match self.tail() {
            tail if tail.is_empty() => "It printed nothing.".to_owned(),
            tail => format!("Its last output:\n    {}", tail.replace('\n', "\n    ")),
        }
    }

    fn tail(&self) -> String {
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
        self.family.kill();
        // An error here means that it is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A loopback port that nothing listens on at this moment, and that no child may be about to take.
pub fn free_port() -> Result<u16> {
    static RECENT: Mutex<VecDeque<u16>> = Mutex::new(VecDeque::new());
    let (mut recent, mut passed_over) = (RECENT.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
    loop {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a port on 127.0.0.1")?;
        let port = listener.local_addr()?.port();
        if !recent.contains(&port) {
            recent.push_front(port);
            recent.truncate(PORTS_REMEMBERED);
            return Ok(port);
        }
        passed_over.push(listener);
    }
}

fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was killed by signal {signal}"),
        None => format!("exited with status {}", status.code().unwrap_or_default()),
    }
}
