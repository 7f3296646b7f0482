//! A request without a whole answer saved nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use pressgauge_compress::Level;
use pressgauge_protocol::{Dialect, Refusal, Reply, Usage};
use serde_json::json;
use tokio::net::TcpListener;

use crate::rig::{Rig, calling, client, fetch, records, request, routes, serve};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mishap {
    Refused,
    Unreachable,
    BrokenOff,
    EndsEarly,
    ErrorAfter200,
}

/// A stream fails where its first half ends.
fn failing(mishap: Mishap, dialect: Dialect, pieces: &[String]) -> (StatusCode, Body) {
    let (half, refusal) = (pieces[..pieces.len() / 2].concat(), dialect.refuse(Refusal::UpstreamFailed, "Wait.").1);
    match mishap {
        Mishap::Refused => (StatusCode::SERVICE_UNAVAILABLE, refusal.into()),
        Mishap::Unreachable | Mishap::BrokenOff => {
            let breaking = async {
                tokio::task::yield_now().await;
                Err(std::io::Error::other("broken on purpose"))
            };
            let opening = (mishap == Mishap::BrokenOff).then_some(Ok(half + " "));
            (StatusCode::OK, Body::from_stream(stream::iter(opening).chain(stream::once(breaking))))
        }
        Mishap::EndsEarly => (StatusCode::OK, half.into()),
        Mishap::ErrorAfter200 if pieces.len() == 1 => (StatusCode::OK, refusal.into()),
        Mishap::ErrorAfter200 => (StatusCode::OK, (half + &dialect.stream_error("Wait.")).into()),
    }
}

/// The model fetches in each of `good_rounds`, and the round after them fails.
async fn check(level: Level, good_rounds: usize) {
    let mishaps = [Mishap::Refused, Mishap::Unreachable, Mishap::BrokenOff, Mishap::EndsEarly, Mishap::ErrorAfter200];
    let rig = Rig::start(level).await;
    for ((dialect, stream), mishap) in routes().flat_map(|route| mishaps.map(|mishap| (route, mishap))) {
        let rounds = Arc::new(AtomicUsize::new(0));
        let answer = move |body: String| async move {
            let request = dialect.read_request(body.as_bytes()).unwrap();
            let written = |reply: Reply| dialect.write_reply(&request, &reply, "1", Usage::default());
            match rounds.fetch_add(1, Ordering::Relaxed) < good_rounds {
                true => (StatusCode::OK, written(calling(&[fetch("a", json!({"range": "1"}))])).concat().into()),
                false => failing(mishap, dialect, &written(Reply::text("One, two, three, four, five, six."))),
            }
        };
        let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = serve(&rig.reference, &format!("http://{}", upstream.local_addr().unwrap())).await;
        tokio::spawn(axum::serve(upstream, axum::Router::new().fallback(answer)).into_future());

        let case = format!("{dialect}, stream {stream}, {mishap:?}");
        let post = client().post(format!("http://{address}{}", dialect.path()));
        if let Ok(reply) = post.body(request(dialect, stream, Some(&records()))).send().await {
            // Where the headers go before the failure, they cannot know of it.
            let is_known_in_time = reply.content_length().is_some() && !stream;
            assert!(!is_known_in_time || !reply.headers().contains_key("x-pressgauge-tokens-saved"), "{case}");
            if let Ok(body) = reply.bytes().await {
                let problem = dialect.read_reply(&body).unwrap_err().to_string();
                assert!(good_rounds == 0 || !stream || problem.contains("reports an error"), "{case}: {problem}");
            }
        }
        let tally = rig.reference.saved().await;
        assert_eq!((tally.requests, tally.total().saved()), (0, 0), "{case}");
    }
    let metrics = rig.get("/metrics").await;
    assert!(metrics.contains("pressgauge_failed_requests_total 30\n"), "{metrics}");
    assert!(!metrics.contains("pressgauge_failed_tokens_total 0\n"), "{metrics}");
}

#[tokio::test]
async fn a_later_round_that_fails_books_no_saving() {
    check(Level::Strong, 1).await;
}

#[tokio::test]
async fn a_first_reply_that_fails_books_no_saving_with_retrieval_or_without() {
    check(Level::Strong, 0).await;
    check(Level::Plain, 0).await;
}
