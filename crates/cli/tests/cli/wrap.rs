use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::crowd::{ask, client, result_of};
use crate::workbench::{Ran, Workbench, wait_until, with_model};

/// Wraps a script that writes its variables to `urls`, waits up to a minute, and exits 7 on SIGTERM.
fn wrap(bench: &Workbench, words: &str, variables: &[(&str, &str)]) -> (Child, Vec<String>) {
    let script = r#"trap 'exit 7' TERM; echo "$OPENAI_BASE_URL,$ANTHROPIC_BASE_URL" > new; mv new urls; for i in $(seq 600); do sleep 0.1; done"#;
    let mut command = bench.command(&format!("{words} -- sh -c"));
    let wrapper = command.arg(script).envs(variables.iter().copied()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| bench.path("urls").exists());
    (wrapper, bench.read("urls").trim().split(',').map(str::to_owned).collect())
}

fn end(wrapper: Child, signal: Signal) -> (Option<i32>, String) {
    kill_process(Pid::from_child(&wrapper), signal).unwrap();
    let ended = wrapper.wait_with_output().unwrap();
    (ended.status.code(), String::from_utf8(ended.stderr).unwrap())
}

#[test]
fn the_command_gets_the_proxy_and_its_signals_and_gives_the_exit_code() {
    with_model(async |bench, model| {
        let (wrapper, urls) = wrap(bench, &format!("wrap --level plain --upstream {}", model.url), &[]);
        for (route, url) in [(0, urls[0].strip_suffix("/v1").unwrap()), (2, &urls[1])] {
            assert_eq!(ask(&client(), url, route, "job", Some(result_of("job"))).await.unwrap(), "job");
        }
        let (code, said) = end(wrapper, Signal::TERM);
        assert_eq!(code, Some(7));
        insta::assert_snapshot!(said, @r#"
    pressgauge saved 3600 of 8144 input tokens (44.2%) in 2 requests, net of retrieval.
    "#);
    });
}

#[test]
fn without_an_upstream_only_the_providers_that_are_named_are_wrapped() {
    with_model(async |bench, model| {
        let (wrapper, urls) = wrap(bench, "wrap", &[("ANTHROPIC_BASE_URL", &model.url)]);
        assert!(urls[0].is_empty() && urls[1] != model.url);
        assert_eq!(ask(&client(), &urls[1], 2, "job", None).await.unwrap(), "job");
        assert_eq!(end(wrapper, Signal::HUP).0, Some(129));

        let Ran { code, stderr, .. } = bench.run("wrap -- true");
        assert!(code == Some(2) && stderr.contains("no default provider"), "{stderr}");
    });
}

#[test]
fn a_base_url_in_a_variable_gets_no_version_added() {
    let bench = Workbench::new();
    let (wrapper, urls) = wrap(&bench, "wrap", &[("OPENAI_BASE_URL", "http://127.0.0.1:9/v1beta/openai")]);
    assert!(urls[0].starts_with("http://127.0.0.1:") && urls[0].matches('/').count() == 2, "{urls:?}");
    end(wrapper, Signal::TERM);
}

#[test]
fn by_default_a_result_is_left_alone_and_a_failed_request_is_not_counted() {
    with_model(async |bench, model| {
        let (wrapper, urls) = wrap(bench, &format!("wrap --upstream {}", model.url), &[]);
        assert_eq!(ask(&client(), &urls[1], 2, "job", Some(result_of("job"))).await.unwrap(), "job");
        let said = end(wrapper, Signal::TERM).1;
        assert!(said.starts_with("pressgauge saved 0 of "), "{said}");
    });
    let (bench, closing) = (Workbench::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (wrapper, urls) = wrap(&bench, &format!("wrap --upstream http://{}", closing.local_addr().unwrap()), &[]);
    std::thread::spawn(move || closing.incoming().for_each(drop));
    let failing = async { client().post(format!("{}/v1/messages", urls[1])).body("{}").send().await.unwrap().status() };
    assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(failing), 502);
    insta::assert_snapshot!(end(wrapper, Signal::TERM).1, @r"
    A request could not be read, and went upstream as it was. /metrics counts any more of these.
    pressgauge saved nothing: no request to a model was answered.
    Not counted: 1 request that got no whole answer.
    ");
}

/// The wrapped script only writes down its variables, so nothing is sent to these hosts.
#[test]
fn one_providers_own_api_never_gets_the_other_providers_calls() {
    for (host, is_wrapped) in [("api.openai.com", [true, false]), ("api.anthropic.com", [false, true])] {
        let bench = Workbench::new();
        let (wrapper, urls) = wrap(&bench, &format!("wrap --upstream https://{host}"), &[]);
        assert_eq!([!urls[0].is_empty(), !urls[1].is_empty()], is_wrapped);
        end(wrapper, Signal::TERM);
    }
}

#[test]
fn codex_gets_the_proxy_as_a_setting_however_it_is_started() {
    let bench = Workbench::new();
    for program in ["codex", "npx", "other"] {
        bench.write(program, "#!/bin/sh\necho \"$@\" | sed \"s|$OPENAI_BASE_URL|PROXY|\"\n");
        std::fs::set_permissions(bench.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    for (command, arguments) in [
        ("./codex exec hello", "-c openai_base_url=\"PROXY\" exec hello"),
        ("./npx -y @openai/codex@latest exec", "-y @openai/codex@latest -c openai_base_url=\"PROXY\" exec"),
        ("./codex exec --config=openai_base_url=x -c a=b", "-c openai_base_url=\"PROXY\" exec -c a=b"),
        ("./other codex", "codex"),
        ("./npx other codex", "other codex"),
    ] {
        assert_eq!(bench.run(&format!("wrap --upstream http://127.0.0.1:9 -- {command}")).stdout.trim(), arguments);
    }
    let own = bench.run("wrap -- ./codex -c openai_base_url=http://127.0.0.1:9/v1");
    assert_eq!(own.stdout.trim(), "-c openai_base_url=\"PROXY\"");
    assert!(bench.run("wrap -- ./codex").stderr.contains("no default provider for Codex"));
}
