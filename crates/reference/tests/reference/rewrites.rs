//! What arrives upstream at each level, where the proxy has no store and offers no retrieval.

use axum::http::{HeaderMap, StatusCode, Uri};
use pressgauge_compress::Level;
use pressgauge_protocol::Dialect;
use pressgauge_reference::{Reference, Settings};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::rig::{client, serve};

/// Posts through the proxy to an upstream that sends the body back, with status 418.
async fn post(level: Level, path: &str, body: &str) -> reqwest::Response {
    let echo = async |uri: Uri, headers: HeaderMap, body: String| {
        let seen = headers["x-sent"].to_str().unwrap().to_owned();
        (StatusCode::IM_A_TEAPOT, [("x-target", uri.to_string()), ("x-seen", seen)], body)
    };
    let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let upstream_url = format!("http://{}/base/v1", upstream.local_addr().unwrap());
    tokio::spawn(axum::serve(upstream, axum::Router::new().fallback(echo)).into_future());

    let mut settings = Settings::new(level);
    settings.offers_retrieval = false;
    let address = serve(&Reference::start(settings, None), &upstream_url).await;
    client().post(format!("http://{address}{path}")).header("x-sent", "yes").body(body.to_owned()).send().await.unwrap()
}

async fn arriving_body(level: Level, body: &str) -> String {
    post(level, Dialect::Chat.path(), body).await.text().await.unwrap()
}

/// The texts that arrive when messages with these roles and texts are sent.
async fn arriving_texts(level: Level, messages: &[(&str, &str)]) -> Vec<String> {
    let messages: Vec<Value> = messages.iter().map(|(role, text)| json!({"role": role, "content": text})).collect();
    let arrived = arriving_body(level, &json!({"messages": messages}).to_string()).await;
    Dialect::Chat.read_request(arrived.as_bytes()).unwrap().blocks.into_iter().map(|block| block.text).collect()
}

fn records() -> String {
    format!("{:#}", Value::from_iter((100..160).map(|id| json!({"id": id, "state": "open"}))))
}

#[tokio::test]
async fn paths_headers_statuses_and_unreadable_bodies_pass_through() {
    let response = post(Level::Strong, "/v1/chat/completions?a=1", "{ not JSON").await;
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
    assert_eq!(arriving_body(Level::Lossless, &body(&records())).await, expected);
    assert_eq!(arriving_body(Level::Strong, &body("plain text")).await, body("plain text"));
}

#[tokio::test]
async fn reference_heeds_only_a_question_that_came_before_the_result() {
    assert!(arriving_texts(Level::Strong, &[("user", "What of 131?"), ("tool", &records())]).await[1].contains("131"));
    assert!(!arriving_texts(Level::Strong, &[("tool", &records()), ("user", "What of 131?")]).await[0].contains("131"));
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
    let arrived = arriving_texts(Level::Prose, &turns).await;
    assert_eq!(arrived[0], "[left out: 3 of 5 examples]\nSum: what are 0 and 0 together?");
    assert_eq!(arrived[3..], ["They make 2, all told.", "Sum: and 9 and 9?"]);
    assert_eq!(arriving_texts(Level::Strong, &turns).await.len(), 11);
}
