//! The real mini-swe-agent, Claude Code and Codex each finish a task through a proxy, with a script for their model.

use std::fs;
use std::process::Command;

use pressgauge_record::{Entry, RunReader};
use serde_json::{Value, json};

use crate::{BINARY, Stub, row, run, script};

const MARKUP: &str = "</script><img src=x onerror=alert(1)><!--";

fn finishes_a_task(preset: &str, tool: &str, arguments: fn(&str) -> Value, last_command: Option<&str>) {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("items.txt", &String::from_iter((0..40).map(|item| format!("item {item} with padding\n"))));
    let commands = ["cat items.txt", "tail -n 1 items.txt > last.txt"].into_iter().chain(last_command);
    let calls = (1..).zip(commands).map(|(number, command)| {
        format!("{}\n", json!({"calls": [{"id": format!("call_{number}"), "name": tool, "arguments": arguments(command).to_string()}]}))
    });
    write("replies.jsonl", &String::from_iter(calls));
    write("trim.toml", "name = 'trim'\nfilter = ['sed', 's/ with padding//g']");
    let task = "id = 'last'\nprompt = '--Copy the last item.'\nfiles = 'items.txt'\ncheck = ['grep', 'item 39', 'last.txt']\nscript = 'replies.jsonl'";
    write("tasks.toml", &format!("[agent]\npreset = '{preset}'\ntimeout_seconds = 120\n[[task]]\n{task}\n"));
    fs::create_dir(folder.path().join("home")).unwrap();

    // A call to any other host ends at this stub, which refuses it.
    let other_hosts = Stub::start(folder.path(), "stub --out elsewhere.jsonl");
    let mut command = Command::new(BINARY);
    command.args("eval --no-model --suite tasks.toml --proxy trim.toml --out run".split(' ')).current_dir(&folder);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder.path().join("home"));
    run(command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &other_hosts.url))));

    let summary: Value = fs::read_to_string(folder.path().join("run/summary.json")).unwrap().parse().unwrap();
    let row = row(summary["rows"].as_array().unwrap(), "tasks", "trim");
    let logs = String::from_iter(
        fs::read_dir(folder.path().join("run/logs"))
            .unwrap()
            .map(|log| fs::read_to_string(log.unwrap().path()).unwrap()),
    );
    let found = ["solved", "steps", "exercised", "errors", "unshown_changes"].map(|field| &row[field]);
    let steps = json!({"baseline": 3.0, "proxy": 3.0, "ratio": 1.0, "ratio_low": null, "ratio_high": null});
    assert_eq!(found, [&json!({"baseline": 1, "proxy": 1}), &steps, &json!(1), &json!(0), &json!([])], "{logs}");
    assert!(row["compression_net"].as_f64().unwrap() > 0.0, "{row:#}");
    let record = RunReader::open(&folder.path().join("run")).unwrap();
    let has_each_exchange = |entry| {
        if let Entry::Episode(episode) = entry {
            assert!(episode.steps.iter().all(|step| step.exchanges.len() == 1));
            let last = String::from_utf8(record.body(episode.steps[2].exchanges[0].body)?)?;
            assert!(last.contains("--Copy the last item.") && last.contains("item 39"));
            assert_eq!(last.contains("with padding"), episode.arm.is_none());
        }
        Ok(())
    };
    record.for_each_entry(has_each_exchange).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("elsewhere.jsonl")).unwrap(), "");
}

#[test]
fn mini_swe_agent_finishes_a_task() {
    finishes_a_task(
        "mini-swe-agent",
        "bash",
        |command| json!({"command": command}),
        Some("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
    );
}

#[test]
fn claude_code_finishes_a_task() {
    finishes_a_task("claude-code", "Bash", |command| json!({"command": command}), None);
}

#[test]
fn codex_finishes_a_task() {
    finishes_a_task("codex", "exec_command", |command| json!({"cmd": command, "login": false}), None);
}

#[test]
fn the_report_shows_two_episodes_side_by_side_in_chromium_and_marks_where_they_part() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("lossy.toml"), format!("name = 'lossy'\nfilter = ['sed', '5,$s|ERROR.*|{MARKUP}|']"))
        .unwrap();
    let words = "eval --no-model --suite agent-tasks --limit 8 --proxy lossy.toml --proxy cut-observations --out run";
    run(Command::new(BINARY).args(words.split(' ')).current_dir(&folder).env("PRESSGAUGE_CACHE", folder.path()));
    run(script("browse_episodes.py").arg(folder.path().join("run/report.html")).arg(MARKUP));
}
