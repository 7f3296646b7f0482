//! Child processes: how they end, and what is said of it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pressgauge_support::Child;

const LIMIT: Duration = Duration::from_secs(20);

fn shell(script: &str, folder: &Path) -> Child {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(folder);
    Child::spawn(command, &folder.join("log")).unwrap()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_a_child_ends_its_children_and_its_daemons() {
    let folder = tempfile::tempdir().unwrap();
    let script = "sleep 60 & echo $! >> pids; setsid sh -c 'echo $$ >> pids; exec sleep 60' & wait";
    let pids = || std::fs::read_to_string(folder.path().join("pids")).unwrap_or_default();
    let living = || {
        pids()
            .lines()
            .filter(|pid| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty()))
            .count()
    };
    let child = shell(script, folder.path());
    child.wait_until(LIMIT, || async { living() == 2 }).await.unwrap();
    assert!(child.peak_memory().unwrap() > 100_000);
    drop(child);
    let has_ended = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        living() == 0
    });
    assert!(has_ended);
}

#[tokio::test]
async fn an_early_end_is_reported_with_the_last_output() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(shell("echo earlier", folder.path()).finish(LIMIT).await.unwrap(), "earlier");
    let error =
        shell("echo no such flag >&2; exit 3", folder.path()).wait_until(LIMIT, || async { false }).await.unwrap_err();
    assert_eq!(error.to_string(), "it exited with status 3 before it was ready. Its last output:\n    no such flag");
}

/// The test runs itself as the child, which then starts a process tree of its own.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_process_tree_within_another_ends_with_it() {
    const AS_CHILD: &str = "TEST_AS_CHILD";
    if std::env::var_os(AS_CHILD).is_some() {
        shell("echo $$ > new; mv new pid; exec sleep 60", Path::new(".")).finish(LIMIT).await.unwrap();
        return;
    }
    let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new(std::env::current_exe().unwrap()));
    command.arg("a_process_tree_within_another").env(AS_CHILD, "1").current_dir(&folder);
    let child = Child::spawn(command, &folder.path().join("outer.log")).unwrap();
    child.wait_until(LIMIT, || async { folder.path().join("pid").exists() }).await.unwrap();
    let pid = std::fs::read_to_string(folder.path().join("pid")).unwrap();
    drop(child);
    let has_ended = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        std::fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default().is_empty()
    });
    assert!(has_ended);
}
