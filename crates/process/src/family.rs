//! A child and everything that it starts.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Members are found by their process group and, where they left it to run as daemons, by a
/// variable that they inherit. Each family has its own, so that a family within another belongs to both.
const TAG_PREFIX: &str = "PRESSGAUGE_CHILD_";

/// Reads the group's number, then waits for its input to close. That happens however we die, even
/// by `kill -9`, when no code of ours gets to run.
const WATCHDOG: &str = r#"
read -r group || exit 0
read -r _
kill -s KILL -- "-$group"
for file in $(grep -lF -- "$1" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -s KILL "${file%/environ}"; done
"#;

pub(crate) struct Family {
    tag: String,
    group: Option<Pid>,
    watchdog: std::process::Child,
}

impl Family {
    pub(crate) fn new() -> Result<Family> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let tag = format!("{TAG_PREFIX}{}_{}_{now}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "pressgauge-watchdog", &format!("{tag}=1")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh, which stops child processes if pressgauge dies")?;
        Ok(Family { tag, group: None, watchdog })
    }

    pub(crate) fn tag(&self, command: &mut Command) {
        let outer = std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(TAG_PREFIX));
        command.envs(outer).env(&self.tag, "1");
    }

    pub(crate) fn watch(&mut self, leader: u32) {
        self.group = i32::try_from(leader).ok().and_then(Pid::from_raw);
        if let Some(input) = &mut self.watchdog.stdin {
            // Without its watchdog the family is still stopped by `kill`.
            let _ = writeln!(input, "{leader}");
        }
    }

    pub(crate) fn ask_to_end(&self) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }

    pub(crate) fn kill(&self) {
        // An error means that the process has ended by itself.
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::KILL);
        }
        for member in self.members() {
            let _ = kill_process(member, Signal::KILL);
        }
    }

    pub(crate) fn peak_memory(&self) -> Option<u64> {
        let peak = |member: Pid| -> Option<u64> {
            let status = std::fs::read_to_string(format!("/proc/{}/status", member.as_raw_nonzero())).ok()?;
            let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            Some(1024 * kilobytes.trim().trim_end_matches(" kB").parse::<u64>().ok()?)
        };
        self.members().into_iter().filter_map(peak).reduce(|sum, peak| sum + peak)
    }

    /// Empty where there is no `/proc`.
    fn members(&self) -> Vec<Pid> {
        let tag = format!("{}=1", self.tag);
        let is_member = |&pid: &Pid| {
            let environment = || std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
            self.group.is_some_and(|group| group_of(pid) == Some(group))
                || environment().split(|&byte| byte == 0).any(|entry| entry == tag.as_bytes())
        };
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).filter(is_member).collect()
    }
}

/// `None` for the kernel's own threads, whose group is 0.
fn group_of(pid: Pid) -> Option<Pid> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    Pid::from_raw(after_name.split_whitespace().nth(2)?.parse().ok()?)
}

impl Drop for Family {
    fn drop(&mut self) {
        // The group's number may be given to another process once the leader is reaped.
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}
