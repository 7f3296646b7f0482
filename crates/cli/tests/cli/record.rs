use std::os::unix::fs::PermissionsExt;

use pressgauge_protocol::Dialect;
use serde_json::{Value, json};

use crate::workbench::Workbench;

const KEY: &str = "sk-hunter2-hunter2";

#[test]
fn a_recording_is_private_holds_no_key_and_replays_byte_for_byte() {
    let bench = Workbench::new();
    bench.write("mine.jsonl", "{\"format\":1,\"meth");
    let stub = bench.serve("stub --out seen.jsonl");
    let recorder = bench.serve(&format!("record --upstream {} --out mine.jsonl", stub.url));
    let mut bodies = Vec::new();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let post = async |path: &str, body: String| {
            let request = client.post(format!("{}{path}?key={KEY}", recorder.url)).bearer_auth(KEY).header("x-api-key", KEY);
            request.body(body).send().await.unwrap().bytes().await.unwrap()
        };
        for (dialect, stream) in Dialect::ALL.iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
            let field = if *dialect == Dialect::Responses { "input" } else { "messages" };
            bodies.push(format!("{{ \"stream\": {stream},\r\n\"{field}\": [{{\"role\": \"user\", \"content\": \"caf\\u00e9 {dialect}\"}}], \"top_p\": 1.00}}"));
            assert_eq!(dialect.read_reply(&post(dialect.path(), bodies[bodies.len() - 1].clone()).await).unwrap().text, "OK");
        }
        post("/login", "password=hunter2".into()).await;
        let remote = json!({"messages": [{"role": "user", "content": KEY}], "mcp_servers": [{"authorization_token": "hunter2", "url": "https://example.com/?token=hunter2", "headers": {"X-Mine": "hunter2!"}}]});
        post(Dialect::Anthropic.path(), remote.to_string()).await;
    });

    assert!(
        ["mine.jsonl", "seen.jsonl"]
            .iter()
            .all(|file| bench.read(file).contains("/login") && !bench.read(file).contains("hunter2"))
    );
    let report = bench.eval("--no-model --suite mine.jsonl --proxy passthrough");
    report.check("passthrough", json!({"cases": 7, "layers": {"bytes-equal": 7}}));
    assert!(report.says("cut off while being recorded (1)"));
    let seen: Vec<Value> = bench.read("seen.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    for (body, seen) in bodies.iter().zip(seen) {
        assert!(seen["body"] == *body && bench.read("run/bodies.pack").contains(body));
    }
    for file in ["mine.jsonl", "run/bodies.pack", "run/record.jsonl"] {
        assert_eq!(bench.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file}");
    }
}

#[test]
fn another_file_is_not_added_to() {
    let bench = Workbench::new();
    bench.write("notes.txt", "Mine");
    let ran = bench.run("record --upstream http://127.0.0.1:1 --out notes.txt");
    assert!(
        ran.code == Some(2)
            && ran.stderr.contains("something other than a recording")
            && bench.read("notes.txt") == "Mine"
    );
}
