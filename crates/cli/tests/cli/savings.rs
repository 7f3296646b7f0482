//! The money that `savings` reports, against a provider's own account and against `bill`.

use pressgauge_protocol::{Block, Dialect, Part, Request, ToolCall};
use serde_json::{Value, json};

use crate::crowd::client;
use crate::ollama::KEY;
use crate::provider::{Provider, dollars};
use crate::workbench::{Workbench, wait_until};

const TURNS: usize = 30;

/// Plays a conversation that reads files and calls an API, long enough for its history to be masked.
fn converse(url: &str, is_streamed: bool) {
    let blocks = vec![
        Block::definition("read", "Reads.", &json!({"type": "object"})),
        Block::new(Part::User, "Go on. ".repeat(400)),
    ];
    let mut request = Request { blocks, ..Request::default() };
    request.settings.model = "gpt-4o".to_owned();
    (request.settings.stream, request.settings.stream_usage) = (is_streamed, is_streamed);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for turn in 0..TURNS {
        let body = Dialect::Chat.write_request(&request).unwrap();
        let sending = client().post(format!("{url}/v1/chat/completions")).bearer_auth(KEY).body(body);
        runtime.block_on(async { sending.send().await.unwrap().error_for_status().unwrap().text().await.unwrap() });
        let call = ToolCall {
            id: format!("call_{turn}"),
            name: "read".to_owned(),
            arguments: json!({"page": turn}).to_string(),
        };
        let records = Value::from_iter(
            (0..25).map(|row| json!({"name": format!("item {}", (turn * 25 + row) * 7919 % 1009), "size": row})),
        );
        request.blocks.extend([Block::call(&call), Block::result(&call, format!("{records:#}"))]);
    }
}

fn assert_near(found: &Value, expected: f64, share: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() <= share, "{found} is not {expected}");
}

#[test]
fn savings_has_the_providers_own_figure_and_agrees_with_the_bill() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    let recorder = bench.serve(&format!("record --upstream {} --out direct.jsonl", provider.url));
    converse(&recorder.url, false);
    let without_proxy = dollars(&provider.take_bill());
    let proxy = bench.serve(&format!("proxy --level agent --upstream {}", provider.url));
    converse(&proxy.url, false);
    let calls = provider.take_bill();
    assert!(calls[TURNS - 1].body.contains("because it is old") && dollars(&calls) < 0.6 * without_proxy);

    let total = || bench.run("savings --json").stdout.parse::<Value>().unwrap()["total"].take();
    wait_until(|| total()["priced_requests"] == TURNS);
    assert_near(&total()["dollars_paid"], dollars(&calls), 1e-9);
    assert_near(&total()["dollars_without_proxy"], without_proxy, 0.02);
    let bill: Value = bench.run("bill direct.jsonl --proxy reference:agent --json").stdout.parse().unwrap();
    let cost = &bill["rows"][0]["cost"];
    assert_near(&total()["dollars_saved"], cost["baseline"].as_f64().unwrap() - cost["proxy"].as_f64().unwrap(), 0.02);

    converse(&proxy.url, true);
    wait_until(|| total()["priced_requests"] == 2 * TURNS);
    assert_near(&total()["dollars_paid"], dollars(&calls) + dollars(&provider.take_bill()), 1e-9);
    assert_eq!(total()["models"][0]["model"], "gpt-4o");
}
