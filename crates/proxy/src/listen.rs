//! Accepts clients, and keeps a slow or greedy one from holding on to anything.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use pressgauge_wire::{Dialect, MAX_BODY_BYTES, NO_WEBSOCKETS, Refusal, asks_for_websocket};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

pub(crate) const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);
/// Beyond the timeout, a body may take a second for this many bytes.
const SLOWEST_BYTES_A_SECOND: usize = 16_000;
/// A client that is still sending when its connection closes may never read the refusal.
const LINGER: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Why a request gets an error from us, and not from the upstream.
pub(crate) struct Refused(pub(crate) Refusal, pub(crate) String);

/// Hands each whole request to `answer`, until dropped. If the client leaves, its future is dropped.
pub(crate) async fn accept<F>(
    listener: TcpListener,
    timeout: Duration,
    answer: impl Fn(Parts, Bytes) -> F + Clone + Send + Sync + 'static,
) -> Infallible
where
    F: Future<Output = Result<Response, Refused>> + Send,
{
    let handle = move |request: hyper::Request<Incoming>| {
        let (answer, (head, body)) = (answer.clone(), request.into_parts());
        async move {
            let dialect = Dialect::at_path(head.uri.path()).unwrap_or_default();
            if asks_for_websocket(head.headers.get_all(header::UPGRADE)) {
                let refusal = Refused(Refusal::BadRequest, NO_WEBSOCKETS.to_owned()).in_words_of(dialect);
                return Ok((StatusCode::UPGRADE_REQUIRED, refusal).into_response());
            }
            let answered = async { answer(head, read(body, timeout).await?).await };
            Ok::<_, Infallible>(answered.await.unwrap_or_else(|refused| refused.in_words_of(dialect)))
        }
    };
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        // Nagle's algorithm would hold each event of a stream back by 40 ms.
        let _ = stream.set_nodelay(true);
        // This ends the connection of a client that has stopped reading.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, timeout.as_millis().try_into().unwrap_or(0));
        let service = hyper::service::service_fn(handle.clone());
        connections.spawn(async move {
            let mut server = http1::Builder::new();
            server
                .timer(TokioTimer::new())
                .header_read_timeout(timeout)
                .serve_connection(TokioIo::new(stream), service)
                .await
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn read(body: Incoming, timeout: Duration) -> Result<Bytes, Refused> {
    let (started, declared) = (Instant::now(), body.size_hint().lower());
    let (mut chunks, mut whole) = (Body::new(body).into_data_stream(), Vec::new());
    while declared <= MAX_BODY_BYTES as u64 && whole.len() <= MAX_BODY_BYTES {
        let allowed = Duration::from_secs((whole.len() / SLOWEST_BYTES_A_SECOND) as u64);
        match timeout_at((started + allowed).min(Instant::now()) + timeout, chunks.next()).await {
            Ok(None) => return Ok(whole.into()),
            Ok(Some(Ok(chunk))) => whole.extend_from_slice(&chunk),
            Ok(Some(Err(error))) => return Err(Refused(Refusal::BadRequest, format!("cannot read the body: {error}"))),
            Err(_) => return Err(Refused(Refusal::TimedOut, "the body arrived too slowly".to_owned())),
        }
    }
    tokio::spawn(tokio::time::timeout(LINGER, chunks.for_each(|_| async {})));
    Err(Refused::too_large())
}

impl Refused {
    pub(crate) fn too_large() -> Refused {
        Refused(Refusal::TooLarge, format!("the body is larger than {} MiB", MAX_BODY_BYTES >> 20))
    }

    fn in_words_of(self, dialect: Dialect) -> Response {
        let (status, body) = dialect.refuse(self.0, &self.1);
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}

impl From<anyhow::Error> for Refused {
    fn from(error: anyhow::Error) -> Refused {
        Refused(Refusal::UpstreamFailed, format!("{error:#}"))
    }
}
