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
        let (wrapper, urls) = wrap(bench, &format!("wrap --upstream {}", model.url), &[]);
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
