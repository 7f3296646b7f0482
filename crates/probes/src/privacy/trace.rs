//! Watches a proxy's system calls with strace.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use pressgauge_support::Child;
use regex::Regex;

const CALLS: &str = "trace=connect,sendto,sendmsg,sendmmsg,bind,getsockname,openat,?open";
/// The C library asks these for user names and settings, whatever the program does.
const SYSTEM_SOCKETS: [&str; 4] = ["/nscd/", "/systemd/userdb/", "/dev/log", "/sss/"];
const DNS_PORT: u16 = 53;

static INTERNET: LazyLock<Regex> =
    LazyLock::new(|| pressgauge_support::pattern(r#"sin6?_port=htons\((\d+)\)[^"}]*"([0-9a-f:.]+)""#));
static LOCAL: LazyLock<Regex> = LazyLock::new(|| pressgauge_support::pattern(r#"sun_path=@?"([^"]*)""#));
static OPENED: LazyLock<Regex> = LazyLock::new(|| {
    pressgauge_support::pattern(r#"open(?:at)?\((?:[^<,"]*(?:<([^>]*)>)?, )?"([^"]*)", O_(?:WRONLY|RDWR)"#)
});

pub(super) struct Tracer {
    folder: tempfile::TempDir,
}

pub(super) struct Trace(String);

impl Tracer {
    /// The error says why tracing does not work here.
    pub(super) async fn new() -> Result<Tracer, String> {
        let tracer = Tracer { folder: tempfile::tempdir().map_err(|error| error.to_string())? };
        let launcher = tracer.launcher();
        let mut command = Command::new(&launcher[0]);
        command.args(&launcher[1..]).arg("true");
        let tried =
            async { Child::spawn(command, &tracer.folder.path().join("log"))?.finish(Duration::from_secs(20)).await };
        match tried.await {
            Ok(_) => Ok(tracer),
            Err(error) => Err(format!("that takes strace 5.3 or later, and the right to use it ({error:#})")),
        }
    }

    /// Gives the words to put before a command. No data is printed, so none can pass for an address.
    pub(super) fn launcher(&self) -> Vec<String> {
        let file = self.file().display().to_string();
        ["strace", "--seccomp-bpf", "-f", "-qq", "-y", "-s", "0", "-A", "-o", &file, "-e", CALLS, "--"]
            .map(str::to_owned)
            .into()
    }

    pub(super) fn read(&self) -> Result<Trace> {
        let bytes = std::fs::read(self.file()).context("strace left no trace")?;
        Ok(Trace(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("trace")
    }
}

impl Trace {
    /// Lists the places that the proxy tried to reach, other than its upstream and its own sockets. Without the
    /// upstream's port, only those beyond loopback can be told.
    pub(super) fn attempts(&self, upstream_port: Option<u16>) -> Vec<String> {
        let is_own = |line: &&str| line.contains("bind(") || line.contains("getsockname");
        let (own, outgoing): (Vec<&str>, Vec<&str>) =
            self.0.lines().filter(|line| line.contains("sa_family=")).partition(is_own);
        let own_ports: HashSet<u16> =
            own.iter().flat_map(|line| addresses(line)).map(|(_, port)| port).chain(upstream_port).chain([0]).collect();
        let own_paths: HashSet<&str> = own.iter().filter_map(|line| path(line)).collect();
        let mut attempts = BTreeSet::new();
        for line in outgoing {
            for (address, port) in addresses(line) {
                let is_local = address.to_canonical().is_loopback() || address.is_unspecified();
                if port == DNS_PORT {
                    attempts.insert("a name server".to_owned());
                } else if !is_local || (upstream_port.is_some() && !own_ports.contains(&port)) {
                    attempts.insert(std::net::SocketAddr::new(address, port).to_string());
                }
            }
            let is_foreign =
                |path: &&str| !own_paths.contains(path) && !SYSTEM_SOCKETS.iter().any(|socket| path.contains(socket));
            attempts.extend(path(line).filter(is_foreign).map(|path| format!("the socket {path}")));
        }
        attempts.into_iter().collect()
    }

    /// Lists the files that the proxy opened for writing.
    pub(super) fn written_files(&self) -> Vec<PathBuf> {
        let opened = OPENED
            .captures_iter(&self.0)
            .map(|found| Path::new(found.get(1).map_or("", |folder| folder.as_str())).join(&found[2]));
        opened
            .filter(|path| {
                path.is_absolute() && !["/dev", "/proc", "/sys"].iter().any(|special| path.starts_with(special))
            })
            .collect()
    }
}

fn addresses(line: &str) -> impl Iterator<Item = (IpAddr, u16)> {
    INTERNET.captures_iter(line).filter_map(|found| Some((found[2].parse().ok()?, found[1].parse().ok()?)))
}

fn path(line: &str) -> Option<&str> {
    Some(LOCAL.captures(line)?.get(1)?.as_str())
}
