//! A user's own agent works on tasks, and the rows say what a solved one costs.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::ollama::Mishap;
use crate::provider::Provider;
use crate::publish::everything_in;
use crate::workbench::{BINARY, Report, Workbench, wait_until};

pub(crate) fn toy_agent() -> String {
    Path::new(BINARY).with_file_name("examples").join("toy-agent").display().to_string()
}

/// Writes `tasks.toml`. In each task the agent must copy the code at the end of its own `notes.txt`.
pub(crate) fn write_tasks(bench: &Workbench, tasks: usize, manners: &[&str], more: &str) {
    let command = json!([&[&*toy_agent(), "{prompt}"], manners].concat());
    let mut text = format!("[agent]\ncommand = {command}\n{more}\n");
    for task in 0..tasks {
        let filler = String::from_iter(
            (0..60 + task % 7).map(|line| format!("line {line} of {task}      is      padded with filler\n")),
        );
        bench.write(
            &format!("files/{task}/notes.txt"),
            format!("{filler}and here, at long last, the code is {}\n", 7000 + task),
        );
        text += &format!(
            "[[task]]\nid = 't{task}'\nprompt = 'Copy code {task}.'\nfiles = 'files/{task}'\ncheck = ['grep', '-qx', '{}', 'answer']\n",
            7000 + task
        );
    }
    bench.write("tasks.toml", text);
    bench.write("honest.toml", "name = 'honest'\nfilter = ['sed', 's/ *is *padded with filler//']");
    bench.write("forgetful.toml", "name = 'forgetful'\nfilter = ['head', '-n', '50']");
    bench.write("provider.toml", "latency_runs = 0");
}

pub(crate) fn words_for(provider: &Provider) -> String {
    format!("eval provider.toml --offline --provider {} --max-spend 50", provider.url)
}

pub(crate) fn eval_at(bench: &Workbench, provider: &Provider, out: &str, words: &str) -> Report {
    bench.make(out, &format!("{} --suite tasks.toml {words}", words_for(provider)))
}

#[test]
fn a_proxy_that_makes_the_agent_read_again_shows_more_steps_and_a_net_loss_and_an_honest_one_neither() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 24, &[], "");
    let report = eval_at(&bench, &provider, "run", "--proxy forgetful.toml --proxy honest.toml --lanes 2");
    report.check("forgetful", json!({"accuracy_baseline": 1.0, "accuracy": 1.0, "steps/baseline": 3.0, "steps/proxy": 4.0, "scripted": false}));
    assert!(report.figure("forgetful", "compression") > 0.03 && report.figure("forgetful", "compression_net") < -0.2);
    assert!(
        ["steps", "cost", "cost_per_solved"]
            .iter()
            .all(|figure| report.figure("forgetful", &format!("{figure}/ratio_low")) > 1.0)
    );
    report.check("honest", json!({"accuracy": 1.0, "steps/proxy": 3.0, "steps/ratio": 1.0, "exercised": 24}));
    assert_eq!(report.figure("honest", "compression"), report.figure("honest", "compression_net"));
    assert!(
        report.figure("honest", "compression_net") > 0.1 && report.figure("honest", "cost_per_solved/ratio_high") < 1.0
    );
    report.check(
        "cut-observations",
        json!({"role": "damage-control", "verdict": "degraded", "cost_per_solved/proxy": null}),
    );
    let advice =
        Vec::from_iter(report.summary["recommendations"].as_array().unwrap().iter().map(|advised| &advised["advice"]));
    assert_eq!(advice, ["no-saving", "unknown"]);
    assert!(report.says("forgetful: leave it off. No level lowers the cost of a solved task."));

    let shown = bench.expect("show run t0 --proxy forgetful", 0, "== forgetful, 4 steps: solved").stdout;
    assert!(shown.contains("-- Step 2: here it parts from the baseline\nThe proxy changed:\n"), "{shown}");
    assert!(shown.contains("-and here, at long last, the code is 7000") && shown.contains("tail -n 1"), "{shown}");
    bench.expect("report run --publish site", 0, "Published");
    ["verify run", "verify site"].into_iter().for_each(|words| drop(bench.expect(words, 0, "is verified")));
    let published: Value = bench.read("site/run/summary.json").parse().unwrap();
    assert_eq!(published["rows"][0]["cost_per_solved"], report.row("forgetful")["cost_per_solved"]);
    assert!(["Copy code", "notes.txt", "127.0.0.1"].iter().all(|text| !everything_in(&bench, "site").contains(text)));
}

#[test]
fn an_honest_proxy_is_recommended_once_there_are_enough_tasks_and_a_settled_row_is_paid_for_no_more() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 76, &[], "");
    let report = eval_at(&bench, &provider, "run", "--proxy honest.toml --lanes 2");
    report.check("honest", json!({"verdict": "preserved", "episodes": 76, "unasked": 0}));
    report.check("cut-observations", json!({"verdict": "degraded", "episodes": 12, "unasked": 64, "exercised": 12}));
    assert!(
        (report.figure("cut-observations", "cost/baseline") / report.figure("honest", "cost/baseline") - 12.0 / 76.0)
            .abs()
            < 0.01
    );
    assert_eq!(provider.take_bill().len(), 3 * (76 + 76 + 12));
    assert!(report.says("honest: turn it on"));
}

#[test]
fn a_gate_and_the_closing_words_count_the_tasks_that_a_proxy_left_alone() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 2, &[], "");
    bench.write("files/0/notes.txt", "a line that no filter shortens\n".repeat(90) + "the code is 7000\n");
    let report = eval_at(&bench, &provider, "run", "--proxy honest.toml");
    report.check("honest", json!({"exercised": 1, "episodes": 2}));
    let [of_all, of_exercised] =
        ["compression_net", "tested/compression_net"].map(|name| report.figure("honest", name));
    assert!(of_all < 0.7 * of_exercised);
    assert!(report.says(&format!("honest saved {:.0}% net on tasks", 100.0 * of_all)), "{}", report.stdout);
    let gate = format!("report run --min-compression {:.2}", 0.85 * of_exercised);
    bench.expect(&gate, 1, &format!("it saves {:.1}%", 100.0 * of_all));
}

#[test]
fn every_exchange_belongs_to_its_episode_in_any_dialect_also_with_lanes_and_requests_side_by_side() {
    for dialect in ["chat", "responses", "anthropic"] {
        let (bench, provider) = (Workbench::new(), Provider::start());
        write_tasks(&bench, 3, &[dialect, "streaming", "busy"], "repeats = 2");
        let report = eval_at(&bench, &provider, "run", "--proxy honest.toml --lanes 3");
        report.check(
            "honest",
            json!({"accuracy": 1.0, "pairs": 6, "clusters": 3, "steps/proxy": 6.0, "errors": 0, "unshown_changes": []}),
        );
        assert!(report.says("solved 6 of 6 episodes with honest"), "{}", report.stdout);
        let (run, mut exchanges) = (pressgauge_record::RunReader::open(&bench.path("run")).unwrap(), 0);
        let check = |entry| {
            let pressgauge_record::Entry::Episode(episode) = entry else { return Ok(()) };
            for exchange in episode.exchanges().filter(|_| episode.suite == "tasks") {
                let body = String::from_utf8(run.body(exchange.body)?)?;
                assert!(body.contains(&format!("Copy code {}.", &episode.case[1..2])), "{body}");
                exchanges += 1;
            }
            Ok(())
        };
        run.for_each_entry(check).unwrap();
        assert_eq!(exchanges, provider.take_bill().len());
    }
}

#[test]
fn a_local_model_works_as_for_other_suites() {
    let bench = Workbench::new();
    write_tasks(&bench, 6, &[], "");
    let report = bench.eval("--model tool-user-at-work --suite tasks.toml --proxy honest.toml --proxy forgetful.toml");
    report.check("honest", json!({"accuracy": 1.0, "unshown_changes": [], "endings/proxy": {"solved": 6}}));
    report.check("forgetful", json!({"accuracy": 0.0, "verdict": "degraded", "steps/proxy": 2.0}));
    // An agent that gives up early is cheap, and that must not look like a gain.
    assert!(report.figure("forgetful", "cost/ratio") < 1.0 && report.says("forgetful: leave it off."));
    assert!(report.says("no task was solved with it"));
    assert!(report.says("On tasks, forgetful degraded the results; the agent solved 6 of 6 tasks with honest,"));

    let narrow =
        bench.eval_into("narrow", "--model tool-user-at-work --window 1800 --suite tasks.toml --proxy honest.toml");
    narrow.check("honest", json!({"endings/baseline": {"window-limit": 6}, "accuracy_baseline": 0.0, "accuracy": 1.0}));
    bench.ollama.take_chats();
    bench.expect("eval test.toml --suite tasks.toml --proxy honest.toml --dry-run", 0, "Episodes of your agent: 18.");
    assert!(bench.ollama.take_chats().is_empty());
}

#[test]
fn a_proxy_that_derails_tasks_by_what_it_adds_is_degraded_though_the_exercised_ones_are_solved() {
    let bench = Workbench::new();
    write_tasks(&bench, 12, &[], "");
    let squeeze_or_mislead = r#"text=$(cat); case $text in
        *"line 0 of "[012]" "*) printf '%s\n' "$text" | sed 's/ *is *padded with filler//';;
        *) printf 'the code is 0\n%s\n' "$text";;
    esac"#;
    bench.write("misleading.sh", squeeze_or_mislead);
    bench.write("misleading.toml", "name = 'misleading'\nfilter = ['sh', 'misleading.sh']");
    let report = bench.eval("--model tool-user-at-work --suite tasks.toml --proxy misleading.toml");
    report.check("misleading", json!({"exercised": 3, "tested/delta": 0.0, "accuracy": 0.25, "verdict": "degraded"}));
    assert!(report.says("the share solved fell by 75.0 points"));
}

#[test]
fn a_proxy_that_derails_every_task_by_what_it_adds_is_degraded_though_it_compresses_nothing() {
    let bench = Workbench::new();
    write_tasks(&bench, 12, &[], "");
    bench.write("misleading.toml", "name = 'misleading'\nfilter = ['sh', '-c', 'echo the code is 0; cat']");
    let report = bench.eval("--model tool-user-at-work --suite tasks.toml --proxy misleading.toml");
    report.check("misleading", json!({"exercised": 0, "accuracy": 0.0, "verdict": "degraded"}));
    assert!(report.says("the agent solved 0 of 12 tasks with misleading and 12 without"), "{}", report.stdout);
    assert!(report.says("it compressed nothing, but changed requests or replies"), "{}", report.stdout);
    assert!(!report.says("says nothing about"), "{}", report.stdout);
}

#[test]
fn a_proxy_that_spoils_a_call_in_an_earlier_reply_is_degraded() {
    let bench = Workbench::new();
    write_tasks(&bench, 8, &[], "");
    bench.write_faulty_proxy(&["meddle"], "");
    let words = "--model tool-user-at-work --suite tasks.toml --proxy faulty.toml";
    let report = bench.eval(words);
    report.check("meddle", json!({"layers": {"bytes-equal": 8}, "accuracy": 0.0, "verdict": "degraded"}));
    assert!(report.says("It changed the model's reply in 8 of 8 cases"), "{}", report.stdout);
    bench.expect(&format!("eval test.toml --offline {words} --out run --require preserved"), 1, "it is degraded");
}

#[test]
fn a_flaky_check_is_not_blamed_on_a_proxy_that_changes_nothing_that_the_model_sees() {
    let bench = Workbench::new();
    // The check fails wherever the proxy has left this file, as if it had been unlucky on just that arm.
    let jinx = bench.path("jinx");
    let flaky = format!("\"$@\" && {{ [ $1 != grep ] || ! rm {}; }}", jinx.display());
    write_tasks(&bench, 8, &[], &format!("wrapper = {}", json!(["sh", "-c", flaky, "sh"])));
    bench.write_faulty_proxy(&["jinx", "jinx-and-sign"], &format!("env = {{ JINX = {} }}", json!(jinx)));
    let report = bench.eval("--model tool-user-at-work --suite tasks.toml --proxy faulty.toml");
    for level in ["jinx", "jinx-and-sign"] {
        report.check(level, json!({"accuracy_baseline": 1.0, "accuracy": 0.0, "verdict": "not-exercised"}));
    }
    assert_eq!(report.summary["recommendations"][0]["advice"], "no-saving");
}

#[test]
fn the_finding_names_each_level_that_did_harm_with_its_own_suite() {
    let bench = Workbench::new();
    write_tasks(&bench, 6, &[], "");
    bench.write("tasks-too.toml", bench.read("tasks.toml").replace("Copy code", "Copy the code"));
    bench.write("curt.toml", "name = 'curt'\nfilter = ['head', '-n', '40']");
    let words = "--model tool-user-at-work --suite tasks.toml --proxy forgetful.toml";
    let report = bench.eval(&format!("{words} --proxy curt.toml"));
    assert!(report.says("On tasks, forgetful and curt degraded the results; the agent solved 0 of 6 tasks"));
    assert!(report.says("that row's verdict is degraded."));
    let report = bench.eval_into("two", &format!("{words} --suite tasks-too.toml --proxy honest.toml"));
    let harm = "On tasks, forgetful degraded the results; on tasks-too, forgetful degraded the results; on tasks";
    assert!(report.says(harm), "{}", report.stdout);
}

#[test]
fn the_finding_of_a_run_that_ran_out_of_time_says_how_many_tasks_were_not_played() {
    let bench = Workbench::new();
    write_tasks(&bench, 70, &[], "");
    let words = "--model tool-user-at-work --suite tasks.toml --proxy honest.toml";
    // The first part of the run ends at a fixed request, so that some tasks are played however slow the machine is.
    bench.ollama.suffer([(20, Mishap::Delay(Duration::from_secs(60)))]);
    let mut command = bench.command(&format!("eval test.toml --offline {words} --out run"));
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| bench.ollama.mishaps_left() == 0);
    harness.kill().and_then(|()| harness.wait()).unwrap();

    let report = bench.eval(&format!("{words} --budget 1s"));
    let not_played = 70.0 - report.figure("honest", "episodes");
    assert!(report.says(&format!("the verdict is inconclusive, with {not_played} tasks not played.")));
}

#[test]
fn after_kill_9_no_agent_runs_on_and_the_resumed_run_has_the_rows_of_an_undisturbed_one() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 4, &[], "");
    let (gate, pids) = (bench.path("gate"), bench.path("pids"));
    let wait = format!(
        "[ $PRESSGAUGE_TASK = t2 -a -e {0} ] && {{ rm -r \"$PWD\"; setsid sleep 300 & echo $! $$ > {1}; sleep 300; }}; exec \"$@\"",
        gate.display(),
        pids.display()
    );
    bench.write(
        "tasks.toml",
        bench.read("tasks.toml").replacen(
            "[agent]\n",
            &format!("[agent]\nwrapper = {}\n", json!(["sh", "-c", wait, "sh"])),
            1,
        ),
    );
    let (rows, calls) =
        (eval_at(&bench, &provider, "whole", "--proxy honest.toml").steady_rows(), provider.take_bill().len());

    bench.write("gate", "");
    let mut command =
        bench.command(&format!("{} --suite tasks.toml --proxy honest.toml --out run", words_for(&provider)));
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| pids.exists() && bench.read("pids").ends_with('\n'));
    harness.kill().and_then(|()| harness.wait()).unwrap();
    wait_until(|| bench.read("pids").split_whitespace().all(has_ended));

    std::fs::remove_file(gate).unwrap();
    let paid_before = provider.take_bill().len();
    // The provider's cache was emptied, which changes what it bills and no other figure.
    let without_bill = |mut rows: Value| {
        rows.as_array_mut().unwrap().iter_mut().for_each(|row| drop(row["cost_billed"].take()));
        rows
    };
    assert_eq!(
        without_bill(eval_at(&bench, &provider, "run", "--proxy honest.toml").steady_rows()),
        without_bill(rows)
    );
    assert!(paid_before > 0 && paid_before + provider.take_bill().len() == calls);
}

/// A process that nobody has reaped has ended too.
pub(crate) fn has_ended(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_none_or(|state| *state == b'Z')
}

#[test]
fn a_run_in_which_nothing_is_solved_says_so_and_recommends_nothing() {
    let bench = Workbench::new();
    bench.write("agent.sh", "echo started");
    bench.write(
        "tasks.toml",
        "[agent]\ncommand = ['sh', '-e', 'agent.sh']\n[[task]]\nid = 'one'\nprompt = 'Go.'\ncheck = ['false']",
    );
    let ran = bench.expect(
        "eval --no-model --suite tasks.toml --proxy reference:agent --out run",
        0,
        "the agent solved no task",
    );
    assert!(ran.stdout.contains("`script`") && !ran.stdout.contains("Recommendation"), "{}", ran.stdout);
    let mut logs = std::fs::read_dir(bench.path("run/logs")).unwrap();
    let expected =
        "started\n[pressgauge] The agent exited with status 0.\n[pressgauge] The check exited with status 1.\n";
    assert!(logs.any(|log| std::fs::read_to_string(log.unwrap().path()).unwrap() == expected));
}
