//! A long conversation is stored once, and is one cluster.

use serde_json::{Value, json};

use crate::agent_requests::requests;
use crate::workbench::Workbench;

pub(crate) fn record(bench: &Workbench, file: &str, requests: impl IntoIterator<Item = String>) {
    let stub = bench.serve("stub --out /dev/null");
    let recorder = bench.serve(&format!("record --upstream {} --out {file}", stub.url));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        for request in requests {
            let sent = client.post(format!("{}/v1/chat/completions", recorder.url)).body(request).send();
            sent.await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
        }
    });
}

pub(crate) fn unpacked_bodies(bench: &Workbench, file: &str) -> Vec<String> {
    let body = |line: &str| line.parse::<Value>().unwrap()["body"].as_str().unwrap().to_owned();
    bench.run(&format!("unpack {file}")).stdout.lines().map(body).collect()
}

#[test]
fn a_recording_and_a_run_folder_grow_with_the_text_and_not_with_its_square() {
    let bench = Workbench::new();
    let sizes = [100, 200].map(|calls| {
        let (file, run) = (format!("{calls}.jsonl"), format!("run-{calls}"));
        let sent = Vec::from_iter(requests(calls, calls));
        record(&bench, &file, sent.clone());
        assert!(unpacked_bodies(&bench, &file) == sent);

        let report = bench.eval_into(&run, &format!("--no-model --suite {file} --proxy reference:plain"));
        report.check("plain", json!({"cases": calls + 1, "exercised": calls}));
        bench.expect(&format!("verify {run}"), 0, "is verified");
        let stored = [file, run].map(|name| {
            let files =
                walkdir::WalkDir::new(bench.path(&name)).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
            files.map(|file| file.len()).sum::<u64>() as f64
        });
        let multiples = stored.map(|bytes| bytes / sent[calls].len() as f64);
        assert!(multiples.iter().all(|&multiple| multiple <= 10.0), "{calls} calls: {multiples:?}");
        stored
    });
    assert!((0..2).all(|kind| sizes[1][kind] <= 2.1 * sizes[0][kind]), "{sizes:?}");
}

#[test]
fn a_client_that_keeps_only_its_last_calls_has_one_conversation() {
    let bench = Workbench::new();
    record(&bench, "trimmed.jsonl", requests(12, 2));
    bench.expect("eval --suite trimmed.jsonl --proxy passthrough --no-model --dry-run", 0, "trimmed 13 1 ");
}
