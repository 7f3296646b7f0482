//! Finds and kills a child and everything that it starts, even if this process is killed first.
//!
//! The kernel's parent-death signal, on which crates for child processes rely, reaches only the child itself, and
//! only on Linux. So a watchdog process does the killing.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// The start of the name of a tag. Members are found by their process group, by their parent and, where they
/// left both to run as daemons, by a tag: an environment variable that they inherit. Each tree has its own tag, so that a member of a
/// tree within another belongs to both.
const TAG_PREFIX: &str = "PRESSGAUGE_CHILD_";

/// The watchdog reads the group's number, waits for its input to close, and kills the tree. The input closes however
/// we die, even by `kill -9`, when no code of ours gets to run.
const WATCHDOG_SCRIPT: &str = r#"
read -r group || exit 0
read -r _
kill -s KILL -- "-$group"
for file in $(grep -lF -- "$1" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -s KILL "${file%/environ}"; done
"#;

pub(crate) struct ProcessTree {
    tag: String,
    group: Option<Pid>,
    /// The members at the time when the tree was asked to end. One that is known only by its parent is not once that has ended.
    orphans_to_be: Vec<Pid>,
    watchdog: std::process::Child,
}

impl ProcessTree {
    pub(crate) fn new() -> Result<ProcessTree> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let tag = format!("{TAG_PREFIX}{}_{}_{now}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG_SCRIPT, "pressgauge-watchdog", &format!("{tag}=1")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh, which stops child processes if pressgauge dies")?;
        Ok(ProcessTree { tag, group: None, orphans_to_be: Vec::new(), watchdog })
    }

    /// Gives a command the tag of this tree, and those of the trees that this process belongs to.
    pub(crate) fn tag(&self, command: &mut Command) {
        let outer = std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(TAG_PREFIX));
        command.envs(outer).env(&self.tag, "1");
    }

    /// Tells the watchdog the process that leads the group.
    pub(crate) fn watch(&mut self, leader: u32) {
        self.group = i32::try_from(leader).ok().and_then(Pid::from_raw);
        if let Some(input) = &mut self.watchdog.stdin {
            // Without its watchdog the tree is still stopped by `kill`.
            let _ = writeln!(input, "{leader}");
        }
    }

    pub(crate) fn ask_to_end(&mut self) {
        self.orphans_to_be = self.members();
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }

    pub(crate) fn kill(&self) {
        let members = self.members();
        // An error means that the process has ended by itself.
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::KILL);
        }
        for member in members {
            let _ = kill_process(member, Signal::KILL);
        }
    }

    /// The sum of the peak resident memory of all living members, in bytes.
    pub(crate) fn peak_memory(&self) -> Option<u64> {
        let peak = |member: Pid| -> Option<u64> {
            let status = std::fs::read_to_string(format!("/proc/{}/status", member.as_raw_nonzero())).ok()?;
            let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            Some(1024 * kilobytes.trim().trim_end_matches(" kB").parse::<u64>().ok()?)
        };
        self.members().into_iter().filter_map(peak).reduce(|sum, peak| sum + peak)
    }

    /// Lists the living members. The list is empty where there is no `/proc`.
    fn members(&self) -> Vec<Pid> {
        let tag = format!("{}=1", self.tag);
        let is_member = |&pid: &Pid| {
            let environment = || std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
            self.group.is_some_and(|group| relative_of(pid, GROUP) == Some(group))
                || self.orphans_to_be.contains(&pid)
                || environment().split(|&byte| byte == 0).any(|entry| entry == tag.as_bytes())
        };
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        let (mut members, others): (Vec<Pid>, Vec<Pid>) = all.partition(is_member);
        let mut others = Vec::from_iter(others.into_iter().filter_map(|pid| Some((pid, relative_of(pid, PARENT)?))));
        while let Some(child) = others.iter().position(|(_, parent)| members.contains(parent)) {
            members.push(others.swap_remove(child).0);
        }
        members
    }
}

/// These are the places of two fields in `/proc/PID/stat`, counted from after the name.
const PARENT: usize = 1;
const GROUP: usize = 2;

/// The parent or the group of a process. The kernel's own threads have none, and a process that is being reaped has the group -1.
fn relative_of(pid: Pid, field: usize) -> Option<Pid> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    Pid::from_raw(after_name.split_whitespace().nth(field)?.parse().ok().filter(|id: &i32| *id > 0)?)
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        // The watchdog must not fire, since the group's number may go to another process once the leader is reaped.
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}
