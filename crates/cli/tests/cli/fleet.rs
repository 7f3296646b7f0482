//! Several servers, several lanes, and the dry run.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::ollama::{KEY, Mishap, Ollama};
use crate::workbench::{Ran, Workbench, case};

const WORDS: &str = "--suite mixed.jsonl --proxy truncate:keep-50";

/// The numbers of the cases in these chats, from their first values.
fn cases_in(chats: &[Value]) -> HashSet<usize> {
    let number = |chat: &Value| chat.to_string().split("val-").nth(1)?.split('\\').next()?.parse::<usize>().ok();
    chats.iter().filter_map(number).map(|value| value / 1000).filter(|&case| case < 12).collect()
}

#[test]
fn lanes_and_servers_leave_the_rows_alone_and_a_cluster_stays_on_one_server() {
    let (bench, second) = (Workbench::new(), Ollama::start());
    bench.write_mixed_suite();
    let rows = bench.eval(WORDS).steady_rows();
    for lanes in [1, 5] {
        bench.forget_answers();
        let servers = format!("--endpoint {} --endpoint http://{}/v1/", bench.ollama.address, second.address);
        assert_eq!(
            bench.eval_into(&format!("lanes-{lanes}"), &format!("{WORDS} {servers} --lanes {lanes}")).steady_rows(),
            rows
        );
        let seen = [bench.ollama.take_chats(), second.take_chats()].map(|chats| cases_in(&chats));
        assert_eq!(seen, [[0, 2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]].map(HashSet::from));
    }
    assert!(bench.path("lanes-5/logs/truncate-keep-50.4.log").exists());
}

#[test]
fn a_lane_goes_on_while_another_waits() {
    let bench = Workbench::new();
    bench.write_suite(6);
    bench.ollama.suffer([(2, Mishap::Hang)]);
    bench.eval("--suite keys.jsonl --proxy truncate:keep-10 --lanes 2 --model-timeout 3");
    let record = bench.read("run/record.jsonl");
    let last_on_baseline =
        record.lines().rfind(|line| line.contains("\"arm\":null") && line.contains("\"keys\"")).unwrap();
    assert!(last_on_baseline.contains("\"c0\"") || last_on_baseline.contains("\"c1\""), "{last_on_baseline}");
}

#[test]
fn the_noise_control_shows_answers_that_vary() {
    let bench = Workbench::new();
    bench.write_suite(6);
    let report = bench.eval("--suite keys.jsonl --proxy truncate:keep-10 --lanes 3 --model waverer --noise 4");
    assert!(report.says("of 4 baseline cases asked again, 4 answers changed (100%)"));
}

#[test]
fn models_are_never_mixed() {
    let (bench, retrained, other_kind) = (Workbench::new(), Ollama::with_digests("-2"), Ollama::compatible("reader"));
    bench.write_mixed_suite();
    let words = format!("eval test.toml --out run {WORDS} --endpoint {} --endpoint", bench.ollama.address);
    bench.expect(&format!("{words} {}", retrained.address), 2, "model.weights was \"reader\" and is now \"reader-2\"");
    bench.expect(&format!("{words} {}", other_kind.address), 2, "a run cannot mix models");
    bench.expect(&format!("{words} {} --model guesser", other_kind.address), 2, "serves reader, and not `guesser`");
    let refused = bench.expect(&format!("{words} http://me:hunter2@127.0.0.1"), 2, "put a key in PRESSGAUGE_API_KEY");
    assert!(!refused.stderr.contains("hunter2") && !bench.path("run").exists() && bench.ollama.take_chats().is_empty());
}

#[test]
fn a_compatible_server_gets_its_key_and_no_prompt_is_cut() {
    let bench = Workbench::new();
    bench.write("test.toml", "latency_runs = 0");
    bench.write("keys.jsonl", [case(0, 10), case(9, 10), case(1, 400)].concat());
    for name in ["reader", "cutter"] {
        let server = Ollama::compatible(name);
        let words = format!("--suite keys.jsonl --proxy truncate:keep-50 --endpoint {}", server.address);
        let wrong = Ran::from(bench.command(&format!("eval test.toml {words}")).env("PRESSGAUGE_API_KEY_1", "hunter3"));
        assert!(
            wrong.stderr.contains("(put its key in PRESSGAUGE_API_KEY): wrong key: Bearer [redacted]"),
            "{}",
            wrong.stderr
        );

        let report = bench.eval_into(name, &words);
        report.check("keep-50", json!({"accuracy_baseline": 1.0, "accuracy": 0.5, "pairs": 2, "overflowed": 1}));
        let chat = server.take_chats().remove(0);
        assert_eq!(
            [&chat["temperature"], &chat["repetition_penalty"], &chat["max_tokens"]],
            [&json!(0), &json!(1.0), &json!(9)]
        );
        assert_eq!(chat["messages"][1]["tool_calls"][0]["id"].as_str(), chat["messages"][2]["tool_call_id"].as_str());
        assert!(bench.read(&format!("{name}/report.md")).contains("on vLLM 0.9"));
        for file in ["manifest.json", "record.jsonl", "report.html"].map(|file| bench.read(&format!("{name}/{file}"))) {
            assert!(!file.contains(KEY) && !file.contains(&server.address));
        }
    }
}

#[test]
fn a_server_gets_the_wait_that_it_asks_for_and_a_final_refusal_is_not_repeated() {
    let bench = Workbench::new();
    bench.write_suite(4);
    let words = "--suite keys.jsonl --proxy truncate:keep-10";
    let busy = |status: u16, name: &'static str, wait: String| Mishap::Answer(status, (name, wait), "{}");
    let date = SystemTime::now() + Duration::from_secs(4);
    let spelled = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&date.try_into().unwrap());
    bench.ollama.suffer([(3, busy(503, "retry-after", spelled.unwrap()))]);
    bench.eval_into("dated", words).check("keep-10", json!({"errors": 0}));
    assert!(SystemTime::now() + Duration::from_secs(1) > date);

    bench.forget_answers();
    let waits = [("retry-after", "0"), ("retry-after", "2"), ("retry-after-ms", "1500"), ("retry-after-ms", "1")];
    let waits = waits.map(|(name, wait)| busy(429, name, wait.into()));
    bench.ollama.suffer((3..).zip(waits));
    let started = Instant::now();
    bench.eval_into("counted", words).check("keep-10", json!({"errors": 0}));
    assert!(started.elapsed() > Duration::from_millis(3800));

    bench.forget_answers();
    let quota = Mishap::Answer(429, ("retry-after", "0".into()), r#"{"error": {"code": "insufficient_quota"}}"#);
    bench.ollama.suffer((2..).zip([
        quota,
        busy(500, "x-should-retry", "false".into()),
        busy(429, "retry-after", "9999".into()),
    ]));
    bench.eval(words).check("keep-10", json!({"errors": 3}));
}

#[test]
fn a_reply_that_broke_off_or_a_rate_limit_is_never_taken_for_an_answer() {
    let (bench, server) = (Workbench::new(), Ollama::compatible("reader"));
    bench.write_suite(2);
    let answer = |status: u16, body: &'static str| Mishap::Answer(status, ("retry-after-ms", "1".into()), body);
    let mishaps = [
        (1, answer(404, "")),
        (6, answer(200, r#"{"choices": [{"message": {"content": "It"}, "finish_reason": "abort"}]}"#)),
        (7, answer(429, r#"{"error": "this exceeds the limit for long context"}"#)),
        (8, answer(200, r#"{"choices": [{"message": {"content": [{"type": "text", "text": "val-0"}]}}]}"#)),
    ];
    server.suffer(mishaps);
    let report = bench.eval(&format!("--suite keys.jsonl --proxy truncate:keep-10 --endpoint {}", server.address));
    report.check("keep-10", json!({"accuracy_baseline": 1.0, "pairs": 2}));
    assert!(server.mishaps_left() == 0 && bench.read("run/manifest.json").contains("\"tool_template\": \"native\""));
}

#[test]
fn cases_that_the_model_always_refuses_do_not_stop_a_resume() {
    let bench = Workbench::new();
    let refused =
        |number: usize| case(number, 10).replace("What", if number % 2 == 1 { "refuse this. What" } else { "What" });
    bench.write("keys.jsonl", (0..24).map(refused).collect::<String>());
    let words = "--suite keys.jsonl --proxy truncate:keep-10 --noise 24 --all-cases";
    bench.ollama.suffer([(2, Mishap::Answer(404, ("x", "y".into()), ""))]);
    bench.eval(words).check("keep-10", json!({"errors": 13}));
    let resumed = bench.eval(words);
    assert_eq!([&resumed.row("keep-10")["errors"], &resumed.summary["noise"]["asked"]], [12, 12]);
}

#[test]
fn a_dry_run_names_the_model_that_it_would_download_and_allows_for_its_size() {
    let bench = Workbench::new();
    let minutes_with = |model: &str, download: &str| {
        let words = format!("eval --suite json-lookup --limit 100 --proxy passthrough --dry-run --model {model}");
        let ran = bench.expect(&words, 0, &format!("first downloads the model {model} ({download})"));
        let (_, time) = ran.stdout.split_once("Expected time: about ").unwrap();
        time.split_once(" minutes").unwrap().0.parse::<f64>().unwrap()
    };
    let small = minutes_with("HuggingFaceTB/SmolLM2-360M-Instruct", "726 MB");
    let capable = minutes_with("ibm-granite/granite-3.3-2b-instruct", "5.1 GB");
    assert!((4.0..10.0).contains(&(capable / small)), "{small} and {capable} minutes");
}

#[test]
fn a_dry_run_foretells_the_calls_and_asks_for_none() {
    let bench = Workbench::new();
    bench.write_mixed_suite();
    let (words, foretell) =
        (format!("{WORDS} --noise 3"), |words: &str| format!("eval test.toml --dry-run --out run {words}"));
    let ran = bench.expect(&foretell(&words), 0, "at the pace of a very small model");
    assert!(bench.ollama.take_chats().is_empty() && !bench.path("run").exists());
    bench.eval(&words);
    let calls = bench.ollama.take_chats().len();
    assert!(
        ran.stdout.contains(&format!("Model calls left: {calls}, after 0 in the cache.")),
        "{calls}: {}",
        ran.stdout
    );
    bench.expect(&foretell(&words), 0, &format!("left: 3, after {} in the cache.", calls - 3));
    let small = bench.expect(&foretell("--suite json-lookup --limit 60 --proxy toon"), 0, "json-lookup 60 12 24.3");
    bench.write_suite(100);
    let large = bench.expect(&foretell("--suite keys.jsonl --proxy passthrough"), 0, "keys 100 100 3.7");
    assert!(small.stdout.contains("No proxy can pass on json-lookup") && !large.stdout.contains("No proxy can pass"));
}
