use std::sync::mpsc::{Receiver, channel};

use pressgauge_protocol::{Block, Dialect, Part, Reply, Request, Tokenizer};
use pressgauge_record::{ServedBy, whole_line};
use pressgauge_stub::{Exchange, Script, Stub};
use serde_json::json;

async fn start(script: Script) -> (Stub, Receiver<Exchange>) {
    let (sender, recorded) = channel();
    let stub = Stub::start("127.0.0.1:0".parse().unwrap(), script, Tokenizer::default(), move |exchange| {
        sender.send(exchange).unwrap()
    });
    (stub.await.unwrap(), recorded)
}

async fn post(stub: &Stub, target: &str, body: impl Into<reqwest::Body>) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client
        .post(stub.url() + target)
        .bearer_auth("hunter2")
        .header("x-api-key", "hunter2")
        .body(body)
        .send()
        .await
        .unwrap()
}

async fn ask(stub: &Stub, dialect: Dialect, request: &Request) -> Reply {
    let response = post(stub, dialect.path(), dialect.write_request(request).unwrap()).await;
    assert_eq!(
        response.headers()["content-type"],
        if request.settings.stream { "text/event-stream" } else { "application/json" }
    );
    dialect.read_reply(&response.bytes().await.unwrap()).unwrap()
}

fn saying(text: &str) -> Request {
    Request { blocks: vec![Block::new(Part::User, text)], ..Request::default() }
}

#[tokio::test]
async fn it_records_raw_bytes_and_no_credential() {
    let (stub, recorded) = start(Script::saying(Reply::text("OK"))).await;
    let body =
        format!("{{ \"messages\":[{{\"role\":\"user\",\"content\":\"hi\"}}] ,\"pad\": \"{}\"}}\n", "x".repeat(3 << 20));
    assert_eq!(post(&stub, "/v1/chat/completions?key=hunter2", body.clone()).await.status(), 200);
    let exchange = recorded.try_recv().unwrap();
    assert!(exchange.body == body);
    assert_eq!(exchange.headers.get("authorization"), Some("[redacted]"));
    assert!(!whole_line(exchange.into_recorded()).contains("hunter2"));
}

#[tokio::test]
async fn it_records_what_it_cannot_read() {
    let (stub, recorded) = start(Script::saying(Reply::text("OK"))).await;
    assert_eq!(post(&stub, "/v1/messages", vec![0xff, 0]).await.status(), 400);
    assert_eq!(post(&stub, "/v1/embeddings", "{}").await.status(), 404);
    let exchanges: Vec<Exchange> = recorded.try_iter().collect();
    assert!(matches!((&exchanges[0].served, &exchanges[1].served), (ServedBy::Unreadable(_), ServedBy::Other)));
    assert!(whole_line(exchanges[0].clone().into_recorded()).contains(r#""body":[255,0]"#));
}

#[tokio::test]
async fn it_follows_its_script_in_every_dialect_plain_and_streamed() {
    let (stub, _recorded) = start(Script::saying(Reply::default())).await;
    for (&dialect, stream) in Dialect::ALL.iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
        stub.follow(Script::saying(Reply::text("ever after")).starting_with(vec![Reply::text("at first")]));
        let mut request = saying("Hi");
        request.settings.stream = stream;
        for expected in ["at first", "ever after", "ever after"] {
            assert_eq!(ask(&stub, dialect, &request).await, Reply::text(expected));
        }
    }
}

#[tokio::test]
async fn it_counts_tokens_and_turns_down_a_websocket_without_using_its_script() {
    let (stub, _recorded) = start(Script::saying(Reply::default()).starting_with(vec![Reply::text("first")])).await;
    let request = saying("How long is this?");
    for (dialect, route) in [(Dialect::Anthropic, "count_tokens?beta=true"), (Dialect::Responses, "input_tokens")] {
        let count = post(&stub, &format!("{}/{route}", dialect.path()), dialect.write_request(&request).unwrap()).await;
        let expected = json!({"input_tokens": Tokenizer::default().count_request(&request)});
        assert_eq!(count.text().await.unwrap(), expected.to_string());
    }
    let websocket = reqwest::Client::builder().no_proxy().build().unwrap().get(stub.url() + "/v1/responses");
    assert_eq!(websocket.header("upgrade", "websocket").send().await.unwrap().status(), 426);
    assert_eq!(ask(&stub, Dialect::Chat, &request).await, Reply::text("first"));
}
