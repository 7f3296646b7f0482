//! What a user's agent is given, what ends it, and what a tasks file is refused for.

use serde_json::json;

use crate::live_agents::{eval_at, has_ended, toy_agent, write_tasks};
use crate::ollama::KEY;
use crate::provider::{Provider, Trouble};
use crate::workbench::{Ran, Workbench};

fn write_task(bench: &Workbench, agent: &str, prompt: &str, check: &str) {
    write_tasks(bench, 0, &[], "");
    bench.write(
        "tasks.toml",
        format!("[agent]\n{agent}\n[[task]]\nid = 'one'\nprompt = {}\ncheck = {check}\n", json!(prompt)),
    );
}

fn toy(more: &str) -> String {
    format!("command = ['{}', '{{prompt}}']\n{more}", toy_agent())
}

#[test]
fn an_episode_that_reaches_a_limit_is_unsolved_and_all_that_it_started_ends() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    let start_a_daemon = format!("setsid sleep 300 >/dev/null 2>&1 & echo $! >> {}", bench.path("pids").display());
    for (limit, rest, ending, steps) in [
        ("max_steps = 3", "# again", "step-limit", 3.0),
        ("max_dollars = 0.005", "# again", "spending-limit", 2.0),
        (
            "timeout_seconds = 1",
            &*format!("; setsid env -i sleep 300 & echo $! >> {}; wait", bench.path("pids").display()),
            "time-limit",
            1.0,
        ),
    ] {
        write_task(&bench, &toy(limit), &format!("Run: {start_a_daemon} {rest}"), "['true']");
        let report = eval_at(&bench, &provider, ending, "--proxy passthrough");
        report.check("passthrough", json!({"accuracy": 0.0, "endings/baseline": {ending: 1}, "steps/baseline": steps}));
        assert!(report.warnings("passthrough").contains(&"limits-reached"));
        assert!(bench.read("pids").lines().all(has_ended));
    }
}

#[test]
fn the_time_that_the_model_takes_counts_against_no_arm_even_if_the_agent_will_not_wait() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 1, &[], "timeout_seconds = 1");
    provider.suffer([(1, Trouble::Slow)]);
    eval_at(&bench, &provider, "run", "--proxy passthrough").check("passthrough", json!({"accuracy_baseline": 1.0}));

    write_tasks(&bench, 1, &["hasty"], "");
    provider.suffer([1, 4, 7].map(|request| (request, Trouble::Slow)));
    provider.take_bill();
    let report = eval_at(&bench, &provider, "hasty", "--proxy passthrough");
    report.check("passthrough", json!({"accuracy": 1.0, "steps/baseline": 3.0, "steps/proxy": 3.0}));
    assert_eq!(provider.take_bill().len(), 9);
}

#[test]
fn a_proxy_that_dies_once_costs_no_task_and_one_that_always_dies_loses_it() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_task(&bench, &toy(""), "Run: touch made; echo the value of k3?", "['test', '-e', 'made']");
    bench.write_faulty_proxy(&["die-once", "die", "mute"], "");
    let report = eval_at(&bench, &provider, "run", "--proxy faulty.toml");
    report.check("die-once", json!({"accuracy": 1.0, "restarts": 1, "errors": 0, "steps/proxy": 2.0}));
    report.check("die", json!({"accuracy": 0.0, "errors": 1, "compression_net": 0.0, "cost/ratio": 1.0}));
    report.check("mute", json!({"accuracy": 0.0, "errors": 1, "compression_net": 0.0}));
}

#[test]
fn the_prompt_stays_one_argument_and_each_episode_gets_fresh_files() {
    let bench = Workbench::new();
    let prompt = "-x \"$(touch hacked)\"; `id` {workdir} {model}\n'é'";
    bench.write("project/prompt.txt", prompt);
    bench.write("project/run/notes.txt", "");
    bench.write("agent.sh", "test $# = 1 && test ! -e said && printf %s \"$1\" > said; echo more >> prompt.txt.log");
    write_task(
        &bench,
        "command = ['sh', 'agent.sh', '{prompt}', '--model={model}']",
        prompt,
        "['cmp', 'said', '{here}/project/prompt.txt']\nfiles = 'project'",
    );
    let report = bench.eval("--no-model --suite tasks.toml --proxy passthrough");
    report.check("passthrough", json!({"solved": {"baseline": 1, "proxy": 1}, "scripted": true, "accuracy": null}));
    assert!(report.says("In 1 of 1 case the agent sent no request."));
    assert!(!bench.path("project/prompt.txt.log").exists() && !bench.path("hacked").exists());

    bench.write("project/prompt.txt", "Changed.");
    bench.expect(
        "eval test.toml --no-model --suite tasks.toml --proxy passthrough --out run",
        2,
        "holds a different run",
    );
}

#[test]
fn no_key_reaches_the_agent_or_the_proxy_and_no_secret_that_the_agent_prints_is_written_down() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_task(
        &bench,
        &toy("env = { MY_TOKEN = 'given-in-the-file' }"),
        "Run: env | tee seen",
        "['sh', '-c', 'cat seen; test $OPENAI_API_KEY != hunter2']",
    );
    bench.write_faulty_proxy(&["none"], "");
    let mut command = bench.command(&format!(
        "{} --suite tasks.toml --proxy faulty.toml --out run",
        crate::live_agents::words_for(&provider)
    ));
    let ran = Ran::from(
        command.env("GITHUB_TOKEN", "inherited-from-the-user").env("ANTHROPIC_AUTH_TOKEN", "of-a-subscription"),
    );
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert!(bench.read("run/summary.json").contains("\"accuracy_baseline\": 1.0"));
    let sent = String::from_iter(provider.take_bill().into_iter().map(|call| call.body));
    assert!(
        sent.contains("given-in-the-file")
            && [KEY, "hunter2", "of-a-subscription"].iter().all(|key| !sent.contains(key))
    );
    let files =
        walkdir::WalkDir::new(bench.path("run")).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let written =
        String::from_iter(files.map(|file| String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()));
    assert!(written.contains("GITHUB_TOKEN=[redacted]"));
    [KEY, "given-in-the-file", "inherited-from-the-user"]
        .iter()
        .for_each(|secret| assert!(!written.contains(secret), "{secret}"));
}

#[test]
fn a_mistake_in_a_tasks_file_is_named_with_its_cure_before_anything_runs() {
    let bench = Workbench::new();
    let task = "[[task]]\nid = 'a'\nprompt = 'Go.'\ncheck = ['true']";
    let refusals = [
        "[agent]\ncommand = ['true']".to_owned(),
        task.to_owned(),
        format!("[agent]\n{task}"),
        format!("[agent]\npreset = 'claude'\n{task}"),
        format!("[agent]\ncommand = 'my-agent {{prompt}}'\n{task}"),
        format!("[agent]\ncommand = ['my-agent {{prompt}}']\n{task}"),
        format!("[agent]\ncommand = ['bash', '-lc', 'my-agent \"{{prompt}}\"']\n{task}"),
        format!("[agent]\ncommand = ['true']\nmax_step = 3\n{task}"),
        format!("[agent]\ncommand = ['true']\nmax_dollars = -1\n{task}"),
        format!("[agent]\ncommand = ['true']\n{task}\nfiles = 'nowhere'"),
        format!("[agent]\ncommand = ['true']\n{task}\n{task}"),
        format!("[agent]\ncommand = ['true']\n{}", task.replace("['true']", "['pytset']")),
        format!("[agent]\ncommand = ['true']\n{}", task.replace("[[task]]", "[[tasks]]")),
    ];
    let refuse = |text: &String| {
        bench.write("tasks.toml", text);
        let ran =
            bench.expect("eval test.toml --no-model --suite tasks.toml --proxy passthrough --out run", 2, "tasks.toml");
        ran.stderr.replace(bench.path("").to_str().unwrap(), "")
    };
    insta::assert_snapshot!(String::from_iter(refusals.iter().map(refuse)));
    bench.expect("eval tasks.toml", 2, "a suite goes after --suite");
    assert!(!bench.path("run").exists());
}
