//! What must not reach other users, other servers' rows, or the readers of a published run.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use pressgauge_protocol::Digest;
use serde_json::{Value, json};

use crate::ollama::{FixedReply, Ollama};
use crate::publish::everything_in;
use crate::workbench::{Workbench, case};

const WORDS: &str = "--suite keys.jsonl --proxy truncate:keep-10";

fn readable_by_others(bench: &Workbench, folder: &str) -> Vec<walkdir::DirEntry> {
    let entries = walkdir::WalkDir::new(bench.path(folder)).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.metadata().unwrap().permissions().mode() & 0o077 != 0).collect()
}

#[test]
fn answers_and_run_folders_are_private_and_old_ones_are_made_so() {
    let bench = Workbench::new();
    bench.write_suite(2);
    bench.eval(WORDS);
    bench.make("again", "report run --margin 2");
    for folder in ["cache/answers", "run", "again"] {
        assert!(readable_by_others(&bench, folder).is_empty(), "{:?}", readable_by_others(&bench, folder));
    }

    for folder in ["cache/answers", "run/logs"] {
        let entries = walkdir::WalkDir::new(bench.path(folder)).into_iter().map(Result::unwrap);
        entries.for_each(|entry| std::fs::set_permissions(entry.path(), Permissions::from_mode(0o755)).unwrap());
    }
    bench.expect("report run", 0, "keep-10");
    assert!(readable_by_others(&bench, "cache/answers").is_empty() && readable_by_others(&bench, "run").is_empty());
}

#[test]
fn a_server_is_never_credited_with_the_answers_of_another() {
    let bench = Workbench::new();
    bench.write_suite(2);
    let fixed_reply = FixedReply::default();
    let servers = [Ollama::compatible("reader"), Ollama::compatible_saying("reader", fixed_reply.clone())];
    let words = |server: usize| format!("{WORDS} --endpoint {}", servers[server].address);
    for (out, server, is_asked) in [("first", 0, true), ("again", 0, false), ("second", 1, true)] {
        bench.eval_into(out, &words(server)).check("keep-10", json!({"accuracy_baseline": 1.0}));
        assert_eq!(!servers[server].take_chats().is_empty(), is_asked, "{out}");
    }

    // The same address now serves other weights under the same name.
    *fixed_reply.lock().unwrap() = Some(json!({"content": "Who knows?"}));
    bench.eval_into("swapped", &words(1)).check("keep-10", json!({"accuracy_baseline": 0.0}));
    bench.expect(&format!("eval test.toml --offline {} --out first", words(1)), 2, "another model of the same name");
}

#[test]
fn only_the_answer_is_graded_and_a_large_output_limit_is_no_overflow() {
    let bench = Workbench::new();
    bench.write("keys.jsonl", case(1, 10).replace("\"max_tokens\":9", "\"max_tokens\":128000"));
    let examples = [
        (json!({"content": "<think>Not val-7.</think>val-1001"}), 1.0),
        (json!({"content": "<think>val-1001?</think>val-7"}), 0.0),
        (json!({"content": null, "reasoning_content": "val-1001"}), 0.0),
        (json!({"content": [{"type": "reasoning", "text": "val-1001 "}, {"type": "text", "text": "val-7"}]}), 0.0),
    ];
    for (message, accuracy) in examples {
        let server = Ollama::compatible_saying("reader", FixedReply::new(Some(message).into()));
        let report = bench.eval(&format!("{WORDS} --endpoint {}", server.address));
        report.check("keep-10", json!({"accuracy_baseline": accuracy, "overflowed": 0}));
        bench.remove_run();
    }
}

#[test]
fn nothing_in_a_published_run_changes_with_the_words_of_its_cases() {
    // Two suites that differ only in a city, whose names have one token each. No guess can tell them apart.
    let measurements = ["Paris", "London"].map(|city| {
        let bench = Workbench::new();
        let request = json!({"model": "m", "messages": [{"role": "user", "content": format!("Say « {city}»")}]});
        let cases =
            [json!({"id": city, "request": request, "answer": city}), json!({"cluster": city, "request": request})];
        bench.write("keys.jsonl", format!("{}\n{}\n", cases[0], cases[1]));
        bench.eval(&format!("{WORDS} --model quoter"));
        bench.expect("report run --publish site", 0, "Published");
        bench.expect("verify site", 0, "is verified");
        assert!(!everything_in(&bench, "site").contains(&Digest::of(city).short()));
        bench.expect("compare run site/run", 2, "needs the run folders");
        let file = std::fs::File::open(bench.path("site/run/measurements.json.gz")).unwrap();
        let mut measurements: Value = serde_json::from_reader(pressgauge_support::unpacked(file).unwrap()).unwrap();
        // These hold the proxies' peak memory.
        measurements["benches"].take();
        measurements
    });
    assert_eq!(measurements[0], measurements[1]);
}

#[test]
fn the_keys_of_remote_tools_are_written_nowhere() {
    let bench = Workbench::new();
    let server = json!({"type": "mcp", "server_label": "crm", "server_url": "https://example.com/s/hunter2/mcp"});
    let policy =
        json!({"type": "allowlist", "domain_secrets": [{"domain": "example.com", "name": "K", "value": "hunter2"}]});
    let request = json!({
        "model": "m",
        "tools": [server, {"type": "shell", "environment": {"type": "container_auto", "network_policy": policy}}],
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [{"type": "mcp", "authorization": "hunter2"}]},
            {"role": "user", "content": "Hello?"},
        ],
    });
    let stub = bench.serve("stub --out seen.jsonl");
    let recorder = bench.serve(&format!("record --upstream {} --out mine.jsonl", stub.url));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let post =
        async { client.post(format!("{}/v1/responses", recorder.url)).json(&request).send().await?.text().await };
    tokio::runtime::Runtime::new().unwrap().block_on(post).unwrap();
    bench.write("keys.jsonl", request.to_string());
    bench.eval(WORDS);
    for file in ["seen.jsonl", "mine.jsonl", "run/bodies.pack", "run/report.html"] {
        assert!(bench.read(file).contains("example.com") && !bench.read(file).contains("hunter2"), "{file}");
    }
}
