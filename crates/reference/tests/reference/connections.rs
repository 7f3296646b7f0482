//! How the proxy treats connections, encodings and headers, and clients that misbehave.

use std::io::Write;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use pressgauge_compress::{Embedder, Level};
use pressgauge_forward::Rewrite;
use pressgauge_protocol::{Dialect, MAX_BODY_BYTES, Usage};
use pressgauge_reference::{Reference, Settings};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::{Rig, calling, client, fetch, records, request, serve};

/// All that arrives until the other side closes, which it must.
async fn until_closed(stream: &mut TcpStream) -> String {
    let mut received = Vec::new();
    let _ = tokio::time::timeout(Duration::from_secs(30), stream.read_to_end(&mut received)).await.unwrap();
    String::from_utf8_lossy(&received).into_owned()
}

async fn opening_with(address: std::net::SocketAddr, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

#[tokio::test]
async fn an_encoded_body_is_compressed_and_one_that_needs_nothing_stays_encoded() {
    let rig = Rig::start(Level::Plain).await;
    for (result, encoding) in [(records(), None), ("short".to_owned(), Some("gzip"))] {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(request(Dialect::Chat, false, Some(&result)).as_bytes()).unwrap();
        let packed = packed.finish().unwrap();
        let trace =
            rig.send_with(Dialect::Chat, |post| post.header("content-encoding", "gzip").body(packed.clone())).await;
        assert_eq!(trace.exchanges[0].headers.get("content-encoding"), encoding);
        assert_eq!(trace.response.status(), 200);
        assert!(trace.result(0).starts_with(if encoding.is_some() { "short" } else { "[\n{\"id\":100," }));
    }
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_in_its_dialect_before_it_is_sent() {
    let rig = Rig::start(Level::Plain).await;
    for (path, shape) in [
        ("/v1/messages", r#"{"type":"error","error":{"type":"request_too_large""#),
        ("/v1/responses", r#""code":"request_too_large""#),
    ] {
        let head = format!("POST {path} HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{{", MAX_BODY_BYTES + 1);
        let mut stream = opening_with(rig.address, &head).await;
        let mut reply = [0; 1000];
        let length = stream.read(&mut reply).await.unwrap();
        let reply = String::from_utf8_lossy(&reply[..length]);
        assert!(reply.starts_with("HTTP/1.1 413") && reply.contains(shape), "{reply}");
    }
    let bomb = zstd::encode_all(&[b' '; 1 << 20][..], 1).unwrap().repeat((MAX_BODY_BYTES >> 20) + 1);
    assert_eq!(
        rig.send_with(Dialect::Chat, |post| post.header("content-encoding", "zstd").body(bomb)).await.response.status(),
        413
    );
}

#[tokio::test]
async fn idle_and_slow_clients_are_let_go() {
    let (rig, mut settings) = (Rig::start(Level::Plain).await, Settings::new(Level::Plain));
    settings.client_timeout = Duration::from_millis(200);
    let address = serve(&Reference::start(settings, None), &rig.stub.url()).await;
    for (sent, status) in [
        ("", ""),
        ("POST /v1/messages HTT", ""),
        ("GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n", "HTTP/1.1 200"),
        ("POST /v1/messages HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\n{", "HTTP/1.1 408"),
    ] {
        assert!(until_closed(&mut opening_with(address, sent).await).await.starts_with(status));
    }
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_call_before_the_reply_and_within_it() {
    let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let reference = Reference::start(Settings::new(Level::Medium), None);
    let (address, body) = (
        serve(&reference, &format!("http://{}", upstream.local_addr().unwrap())).await,
        request(Dialect::Chat, true, None),
    );
    for opening in ["", "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {}\n\n"] {
        let mut client = opening_with(
            address,
            &format!("POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{body}", body.len()),
        )
        .await;
        let (mut call, _) = upstream.accept().await.unwrap();
        assert_eq!(call.read_u8().await.unwrap(), b'P');
        call.write_all(opening.as_bytes()).await.unwrap();
        assert!(opening.is_empty() || client.read_u8().await.unwrap() == b'H');
        drop(client);
        assert!(until_closed(&mut call).await.starts_with("OST /v1/chat/completions"));
    }
}

struct Broken;

impl Embedder for Broken {
    fn embed(&self, _: &[&str]) -> Option<Vec<Vec<f32>>> {
        panic!("broken on purpose")
    }
}

#[tokio::test]
async fn what_cannot_be_compressed_goes_upstream_as_it_is_and_is_counted() {
    let (mut rig, mut settings) = (Rig::start(Level::Plain).await, Settings::new(Level::Strong));
    settings.embedder = Some(Box::new(Broken));
    rig.address = serve(&Reference::start(settings, None), &rig.stub.url()).await;
    let prose = request(Dialect::Chat, false, Some(&"The team met in the hall today. ".repeat(50)));
    for (body, reason) in [(prose.as_str(), "compressor_failed"), ("{ not JSON", "unreadable")] {
        assert_eq!(rig.send(Dialect::Chat, body, &[]).await.exchanges[0].body, body);
        assert!(rig.get("/metrics").await.contains(&format!("{{reason=\"{reason}\"}} 1\n")));
    }
}

#[tokio::test]
async fn a_later_round_has_its_own_idempotency_key_and_its_refusal_reaches_the_stream() {
    const REFUSAL: &str = r#"{"type":"error","error":{"type":"overloaded_error","message":"Wait."}}"#;
    let answer = async |headers: HeaderMap, body: String| {
        let (request, reply) =
            (Dialect::Anthropic.read_request(body.as_bytes()).unwrap(), calling(&[fetch("a", json!({}))]));
        match headers["idempotency-key"] == "one" {
            // It is not declared as a stream.
            true => (StatusCode::OK, Dialect::Anthropic.write_reply(&request, &reply, "1", Usage::default()).concat()),
            false => (StatusCode::SERVICE_UNAVAILABLE, REFUSAL.to_owned()),
        }
    };
    let (mut rig, upstream) = (Rig::start(Level::Strong).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    rig.address = serve(&rig.reference, &format!("http://{}", upstream.local_addr().unwrap())).await;
    tokio::spawn(axum::serve(upstream, axum::Router::new().fallback(answer)).into_future());
    let body = request(Dialect::Anthropic, true, Some(&records()));
    let stream = rig
        .send_with(Dialect::Anthropic, |post| post.header("idempotency-key", "one").body(body))
        .await
        .response
        .into_body();
    assert!(
        stream.starts_with("event: message_start") && stream.ends_with(&format!("event: error\ndata: {REFUSAL}\n\n")),
        "{stream}"
    );
}

#[tokio::test]
async fn an_empty_post_keeps_its_length_and_both_queries_are_kept() {
    let mut rig = Rig::start(Level::Plain).await;
    rig.address = serve(&rig.reference, &format!("{}?version=1&beta=no", rig.stub.url())).await;
    let trace = rig.send_with(Dialect::Chat, |post| post.query(&[("beta", "yes")]).header("content-length", 0)).await;
    assert_eq!(trace.exchanges[0].target, "/v1/chat/completions?beta=yes&version=1");
    assert_eq!(trace.exchanges[0].headers.get("content-length"), Some("0"));
}

#[tokio::test]
async fn every_forwarder_turns_down_a_websocket_with_426_and_ignores_an_offer_of_http2() {
    let rig = Rig::start(Level::Safe).await;
    let mut addresses = vec![rig.address];
    for rewrite in [None, Some(Rewrite::Passthrough), Some(Rewrite::Truncate(50))] {
        let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), rig.stub.url().parse().unwrap());
        addresses.push(listener.local_addr().unwrap());
        match rewrite {
            Some(rewrite) => tokio::spawn(pressgauge_forward::serve(listener, upstream, rewrite)),
            None => tokio::spawn(pressgauge_forward::record(listener, upstream, drop)),
        };
    }
    for address in addresses {
        let url = format!("http://{address}/v1/responses");
        let websocket = client().get(&url).header("connection", "Upgrade").header("upgrade", "WebSocket");
        assert_eq!(websocket.send().await.unwrap().status(), 426);
        let http2 = client().post(&url).header("upgrade", "h2c").body(request(Dialect::Responses, false, None));
        assert_eq!(http2.send().await.unwrap().status(), 200);
        assert_eq!(client().head(format!("http://{address}/v1/models")).send().await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn the_stub_answers_a_request_in_zstd() {
    let (rig, body) = (Rig::start(Level::Safe).await, request(Dialect::Responses, true, Some("short")));
    let packed = zstd::encode_all(body.as_bytes(), 1).unwrap();
    let trace = rig.send_with(Dialect::Responses, |post| post.header("content-encoding", "zstd").body(packed)).await;
    assert_eq!((trace.response.status().as_u16(), &trace.exchanges[0].body[..]), (200, body.as_bytes()));
}
