use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::workbench::{Workbench, case};

#[test]
fn show_prints_the_difference_and_both_answers() {
    let bench = Workbench::new();
    bench.write("keys.jsonl", case(2, 3));
    bench.eval("--suite keys.jsonl --proxy truncate:keep-50");
    insta::assert_snapshot!(bench.run("show run c2 --proxy truncate:keep-50 --full").stdout);
    assert!(bench.run("show run control-0-0 --proxy truncate:keep-50").stdout.lines().count() < 80);
    let unknown = bench.run("show run c22");
    assert!(unknown.code == Some(2) && unknown.stderr.contains("Did you mean `c2`?"), "{}", unknown.stderr);
}

#[test]
fn show_takes_a_level_by_the_name_that_eval_takes() {
    let bench = Workbench::new();
    bench.write("keys.jsonl", case(2, 3));
    bench.eval("--suite keys.jsonl --proxy passthrough:default --proxy truncate");
    bench.expect("show run c2 --proxy passthrough:default", 0, "== passthrough: answered");
    bench.eval_into("bytes", "--no-model --suite keys.jsonl --proxy truncate");
    bench.expect("show bytes c2", 0, "== baseline: not put to a model");
    bench.expect("show run c2 --proxy truncate:keep-5", 2, "Did you mean `truncate:keep-50`?");
}

#[test]
fn report_rebuilds_every_derived_file_without_a_model() {
    let bench = Workbench::new();
    bench.write_suite(3);
    let report = bench.eval("--suite keys.jsonl --proxy truncate:keep-10");
    let names = [
        "summary.json",
        "summary.csv",
        "cases.parquet",
        "report.md",
        "report.html",
        "curve-keys.svg",
        "curve-keys.png",
    ];
    let files = || names.map(|name| std::fs::read(bench.path("run").join(name)).unwrap());
    let before = files();
    names.iter().for_each(|name| std::fs::remove_file(bench.path("run").join(name)).unwrap());
    bench.ollama.take_chats();
    assert_eq!(bench.run("report run").stdout, report.stdout);
    assert!(files() == before && bench.ollama.take_chats().is_empty());
    assert!(before[2].starts_with(b"PAR1") && before[6].starts_with(b"\x89PNG"));
    assert!(bench.read("run/curve-keys.svg").contains("not exercised"));
}

#[test]
fn the_stub_runs_alone_and_records_each_exchange() {
    let bench = Workbench::new();
    bench.write("script.jsonl", "{\"text\": \"scripted\"}\n");
    let mut stub = bench
        .command("stub --script script.jsonl --model reader --out seen.jsonl")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(stub.stderr.take().unwrap()).lines().next().unwrap().unwrap().replace("Listening on ", "");
    let body = serde_json::from_str::<Value>(&case(2, 3)).unwrap()["request"].to_string();
    let ask = async || -> reqwest::Result<Value> {
        let request = reqwest::Client::builder().no_proxy().build()?.post(format!("{url}/v1/chat/completions"));
        request.bearer_auth("hunter2").body(body.clone()).send().await?.json().await
    };
    let replies = tokio::runtime::Runtime::new().unwrap().block_on(async { [ask().await, ask().await] });
    stub.kill().and_then(|()| stub.wait()).unwrap();
    assert!(url.starts_with("http://127.0.0.1:"));
    assert_eq!(
        replies.map(|reply| reply.unwrap()["choices"][0]["message"]["content"].clone()),
        ["scripted", "It is val-2002."]
    );
    let seen: Value = serde_json::from_str(bench.read("seen.jsonl").lines().nth(1).unwrap()).unwrap();
    assert_eq!(
        (&seen["format"], &seen["body"], &seen["headers"][0]),
        (&json!(2), &json!(body), &json!(["authorization", "[redacted]"]))
    );
}

#[test]
fn tokens_compress_and_expand_work_on_files() {
    let bench = Workbench::new();
    let json = Value::from_iter((0..30).map(|id| json!({"id": id, "state": "open"})));
    bench.write("in.json", format!("{json:#}"));
    bench.write("words", "hello world");
    assert_eq!(bench.run("tokens words").stdout, "2\n");
    assert_eq!(bench.run("tokens").stdout, "0\n");
    let compressed = bench.run("compress in.json");
    assert!(compressed.stdout.starts_with("[30 rows") && compressed.stderr.contains("% saved"));
    bench.write("cut", &compressed.stdout[..40]);
    assert!(bench.run("expand cut").stderr.contains("cut off"));
    bench.write("small", compressed.stdout);
    assert_eq!(bench.run("expand small").stdout, json.to_string());
}

#[test]
fn doctor_says_what_is_missing_and_fails_on_what_is_broken() {
    let bench = Workbench::new();
    let ran = bench.run("doctor");
    assert_eq!(ran.code, Some(0));
    assert!(
        ran.stdout.contains(
            "missing  model            `pressgauge eval` downloads HuggingFaceTB/SmolLM2-360M-Instruct (726 MB)"
        ),
        "{}",
        ran.stdout
    );
    bench.write("data/gsm8k/test.jsonl", "tampered");
    let ran = bench.run("doctor --model reader --data-dir data");
    assert_eq!(ran.code, Some(1));
    assert!(
        ran.stdout.contains("ok       model            reader, with a window of 2048 tokens")
            && ran.stdout.contains("broken   gsm8k"),
        "{}",
        ran.stdout
    );
}

#[test]
fn rust_log_shows_each_case_and_none_of_its_text() {
    let bench = Workbench::new();
    bench.write_suite(1);
    let mut command = bench.command("eval test.toml --offline --suite keys.jsonl --proxy truncate:keep-10 --out run");
    let traced = crate::workbench::Ran::from(command.env("RUST_LOG", "pressgauge=trace")).stderr;
    assert!(traced.contains(r#"case="c0" arm="truncate:keep-10""#) && traced.contains("asked the model"), "{traced}");
    assert!(!traced.contains("val-") && !traced.contains("sk-"));
}
