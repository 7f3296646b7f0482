use axum::http::{HeaderMap, StatusCode, Uri};
use pressgauge_compress::Level;
use pressgauge_proxy::{Rewrite, serve};
use pressgauge_wire::Dialect;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Posts through a proxy to an upstream that sends the body back, with status 418.
async fn post(rewrite: Rewrite, path: &str, body: &str) -> reqwest::Response {
    let (upstream, proxy) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (upstream_url, url) = (
        format!("http://{}/base/v1", upstream.local_addr().unwrap()),
        format!("http://{}{path}", proxy.local_addr().unwrap()),
    );
    let echo = async |uri: Uri, headers: HeaderMap, body: String| {
        (
            StatusCode::IM_A_TEAPOT,
            [("x-target", uri.to_string()), ("x-seen", headers["x-sent"].to_str().unwrap().to_owned())],
            body,
        )
    };
    tokio::spawn(async move { axum::serve(upstream, axum::Router::new().fallback(echo)).await });
    tokio::spawn(serve(proxy, upstream_url.parse().unwrap(), rewrite));
    reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(url)
        .header("x-sent", "yes")
        .body(body.to_owned())
        .send()
        .await
        .unwrap()
}

async fn arrives(rewrite: Rewrite, body: &str) -> String {
    post(rewrite, Dialect::Chat.path(), body).await.text().await.unwrap()
}

/// The texts that arrive when messages with these roles and texts are sent.
async fn texts(rewrite: Rewrite, messages: &[(&str, &str)]) -> Vec<String> {
    let messages: Vec<Value> = messages.iter().map(|(role, text)| json!({"role": role, "content": text})).collect();
    let arrived = arrives(rewrite, &json!({"messages": messages}).to_string()).await;
    Dialect::Chat.read_request(arrived.as_bytes()).unwrap().blocks.into_iter().map(|block| block.text).collect()
}

fn records() -> String {
    format!("{:#}", Value::from_iter((100..160).map(|id| json!({"id": id, "state": "open"}))))
}

fn shell(script: &str) -> Vec<String> {
    ["sh", "-c", script].map(str::to_owned).into()
}

#[tokio::test]
async fn paths_headers_statuses_and_unreadable_bodies_pass_through() {
    let response = post(Rewrite::Reference(Level::Strong), "/v1/chat/completions?a=1", "{ not JSON").await;
    assert_eq!(response.status(), 418);
    assert_eq!(
        (&response.headers()["x-target"], &response.headers()["x-seen"]),
        (&"/base/v1/chat/completions?a=1".parse().unwrap(), &"yes".parse().unwrap())
    );
    assert_eq!(response.text().await.unwrap(), "{ not JSON");
}

#[tokio::test]
async fn reference_changes_the_tool_result_and_no_other_byte() {
    let body = |result: &str| {
        let (user, result) = (Value::from(records()), Value::from(result));
        format!(
            r#"{{ "x" : 1.50, "messages": [{{"role":"user","content":{user}}} ,{{"content": {result},"role":"tool"}}], "y":"\u00e9"}}"#
        )
    };
    let expected = body(&pressgauge_compress::compress(&records(), Level::Lossless));
    assert_ne!(expected, body(&records()));
    assert_eq!(arrives(Rewrite::Reference(Level::Lossless), &body(&records())).await, expected);
    assert_eq!(arrives(Rewrite::Reference(Level::Strong), &body("plain text")).await, body("plain text"));
}

#[tokio::test]
async fn reference_heeds_only_a_question_that_came_before_the_result() {
    let strong = || Rewrite::Reference(Level::Strong);
    assert!(texts(strong(), &[("user", "What of 131?"), ("tool", &records())]).await[1].contains("131"));
    assert!(!texts(strong(), &[("tool", &records()), ("user", "What of 131?")]).await[0].contains("131"));
}

#[tokio::test]
async fn truncate_cuts_the_context_and_never_the_question() {
    let half = || Rewrite::Truncate(50);
    assert_eq!(
        texts(half(), &[("user", "List."), ("tool", "1234é678"), ("user", "Why?")]).await,
        ["List.", "1234", "Why?"]
    );
    let shots = [("user", "Q1"), ("assistant", "A1"), ("user", "Q2"), ("assistant", "A2"), ("user", "Q3\n\nmore")];
    assert_eq!(texts(half(), &shots).await, ["Q1", "A1", "Q3\n\nmore"]);
    assert_eq!(texts(half(), &[("system", "Rule.\n\n12345678"), ("user", "Why?")]).await, ["Rule.\n\n1234", "Why?"]);
    for (sent, arrived) in [
        ("Only a question?", "Only a question?"),
        ("12345678\n\nAdd them.", "1234\n\nAdd them."),
        ("Why?\n\n12345678", "Why?\n\n1234"),
        ("12345678\n\nWhy?\n\nAnswer:", "1234\n\nWhy?\n\nAnswer:"),
    ] {
        assert_eq!(texts(half(), &[("user", sent)]).await, [arrived]);
    }
}

#[tokio::test]
async fn truncate_keeps_the_first_tool_definitions() {
    let tools = ["a", "b", "c", "d"].map(|name| json!({"type": "function", "function": {"name": name}}));
    let body = |tools: &[Value]| json!({"messages": [{"role": "user", "content": "Go."}], "tools": tools}).to_string();
    assert_eq!(arrives(Rewrite::Truncate(75), &body(&tools)).await, body(&tools[..3]));
    assert_eq!(arrives(Rewrite::Truncate(10), &body(&tools)).await, body(&tools[..1]));
}

#[tokio::test]
async fn a_filter_gets_each_tool_result_or_the_whole_body() {
    let messages = [("user", "a"), ("tool", "a"), ("tool", "b\n")];
    assert_eq!(texts(Rewrite::Filter(shell("tr ab AB")), &messages).await, ["a", "A", "B\n"]);
    assert_eq!(texts(Rewrite::Filter(shell("cat; echo")), &messages).await, ["a", "a", "b\n"]);
    assert_eq!(texts(Rewrite::FilterRequest(shell("sed 's/\"a\"/\"z\"/g'")), &messages).await, ["z", "z", "b\n"]);
}

#[tokio::test]
async fn a_filter_that_fails_is_not_hidden() {
    let body = json!({"messages": [{"role": "tool", "content": "a"}]}).to_string();
    let response = post(Rewrite::Filter(shell("echo bad input >&2; exit 3")), Dialect::Chat.path(), &body).await;
    assert_eq!(response.status(), 502);
    assert!(response.text().await.unwrap().contains("the filter failed (exit status: 3): bad input"));
}

#[tokio::test]
async fn prose_leaves_out_worked_examples_and_no_other_level_does() {
    let examples = (0..5).flat_map(|at| {
        [
            ("user", format!("Sum: what are {at} and {at} together?")),
            ("assistant", format!("They make {}, all told.", 2 * at)),
        ]
    });
    let turns: Vec<(&str, String)> = examples.chain([("user", "Sum: and 9 and 9?".to_owned())]).collect();
    let turns: Vec<(&str, &str)> = turns.iter().map(|(role, text)| (*role, text.as_str())).collect();
    let arrived = texts(Rewrite::Reference(Level::Prose), &turns).await;
    assert_eq!(arrived[3..], ["They make 2, all told.", "[left out: 3 more examples]\nSum: and 9 and 9?"]);
    assert_eq!(texts(Rewrite::Reference(Level::Strong), &turns).await.len(), 11);
}
