//! The real Claude Code, Codex and mini-swe-agent each work for 50 steps at the level `agent`, across a restart of the proxy.

use pressgauge_protocol::{Dialect, Request, broken_rule};
use serde_json::{Value, json};

use crate::BINARY;
use crate::agents::{Agent, Sandbox, calling, write};

const STEPS: usize = 50;
const MASK: &str = "[left out because it is old";
const MINI: &str = "env MSWEA_CONFIGURED=true MSWEA_COST_TRACKING=ignore_errors MSWEA_SILENT_STARTUP=1 LITELLM_LOCAL_MODEL_COST_MAP=True \
    mini --yolo --exit-immediately --cost-limit=0 --model=openai/gpt-5 --task=Go";

/// Every fifth step reads the file of the step before the last again.
fn command_of(step: usize) -> String {
    format!("cat part{}.txt", if step % 5 == 4 { step - 2 } else { step })
}

fn start(replies: &[Value]) -> Sandbox {
    let sandbox = Sandbox::start(replies);
    for step in 0..STEPS {
        let lines =
            (0..70).map(|line| format!("the sum of part {step} and row {line} is carried over to the next page\n"));
        write(&sandbox.project().join(format!("part{step}.txt")), &String::from_iter(lines));
    }
    sandbox
}

/// The provider would have taken every request, and its cache would have held on all but a few turns.
fn check(dialect: Dialect, bodies: &[String]) {
    let requests: Vec<Request> = bodies.iter().map(|body| dialect.read_request(body.as_bytes()).unwrap()).collect();
    let results = |request: &Request| Vec::from_iter(request.tool_results().map(|result| result.text.clone()));
    let mut batches = 0;
    for (body, pair) in bodies[1..].iter().zip(requests.windows(2)) {
        // The first request is the client's own but for our tool, so it shows which rules the client keeps.
        assert_eq!(broken_rule((dialect, bodies[0].as_bytes()), (dialect, body.as_bytes())), None);
        let changes =
            Vec::from_iter(results(&pair[0]).into_iter().zip(results(&pair[1])).filter(|(old, new)| old != new));
        assert!(changes.iter().all(|(old, new)| !old.contains(MASK) && new.contains(MASK)), "{changes:?}");
        batches += usize::from(!changes.is_empty());
    }
    let last = results(requests.last().unwrap());
    assert!((1..=6).contains(&batches) && last.len() >= STEPS, "{batches} batches, {} results", last.len());
    assert!(
        last[STEPS - 2].contains("part 48 and row 35") && last.last().unwrap().contains("as shown earlier"),
        "{last:?}"
    );
}

fn works_across_a_restart(agent: Agent, first: &str, resumed: &str) {
    let mut replies = Vec::from_iter((0..STEPS).map(|step| agent.reading(step, &command_of(step))));
    replies.insert(42, json!({"text": "Paused"}));
    let sandbox = start(&replies);
    for (command, last_word) in [(first, "Paused"), (resumed, "Finished")] {
        let [stdout, stderr] = sandbox.wrap("--level agent", command);
        assert!(stdout.contains(last_word) && stderr.contains("pressgauge saved"), "{stdout}{stderr}");
    }
    let bodies = sandbox.bodies();
    assert!(bodies[42].contains(MASK), "the restart must follow a batch");
    check(agent.dialect(), &bodies);
}

/// History is masked only for a model that does not bind its thinking to it.
#[test]
fn claude_code_works_across_a_restart() {
    let command = format!("{} --model claude-sonnet-4-6", Agent::ClaudeCode.command());
    works_across_a_restart(Agent::ClaudeCode, &command, &format!("{command} --continue"));
}

#[test]
fn codex_works_across_a_restart() {
    let command = Agent::Codex.command();
    works_across_a_restart(Agent::Codex, command, &command.replace(" Go", " resume --last Go"));
}

/// This agent cannot resume, so for the restart it runs behind `proxy`, which one of its own steps kills and starts again.
#[test]
fn mini_swe_agent_works_through_wrap_and_across_a_restart() {
    for restarts in [false, true] {
        let mut commands = Vec::from_iter((0..STEPS).map(command_of));
        commands[30].push_str(if restarts { "; sh restart.sh" } else { "" });
        commands.push("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT".to_owned());
        let call = |(step, command)| calling(&format!("call_{step}"), "bash", json!({"command": command}));
        let sandbox = start(&Vec::from_iter(commands.iter().enumerate().map(call)));
        if restarts {
            let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let restart = format!(
                "[ -f pid ] && kill -9 $(tail -n 1 pid) && sleep 1\n\
                setsid {BINARY} proxy --level agent --port {port} --upstream {} >proxy.log 2>&1 &\n\
                echo $! >>pid\n\
                curl -s --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.1:{port}/healthz >/dev/null\n",
                sandbox.stub.url
            );
            write(&sandbox.project().join("restart.sh"), &restart);
            let run = format!(
                "trap 'kill $(tail -n 1 pid)' EXIT; sh restart.sh; OPENAI_BASE_URL=http://127.0.0.1:{port}/v1 {MINI}"
            );
            write(&sandbox.project().join("run.sh"), &run);
            sandbox.run("sh run.sh");
            assert_eq!(std::fs::read_to_string(sandbox.project().join("pid")).unwrap().lines().count(), 2);
        } else {
            sandbox.wrap("--level agent", MINI);
        }
        check(Dialect::Chat, &sandbox.bodies());
    }
}
