//! Accepts clients, and keeps a slow or greedy one from holding on to anything.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use pressgauge_protocol::{Dialect, MAX_BODY_BYTES, NO_WEBSOCKETS, Refusal, asks_for_websocket};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

/// How long a client may stay silent by default, within a request or between two.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);
/// The lowest speed at which a body must arrive. It may fall behind that speed by the timeout.
const MIN_BYTES_PER_SECOND: usize = 16_000;
/// How long the rest of a refused body is read and thrown away. A client that is still sending when its connection
/// closes may never read the refusal.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// Room for a body is reserved at once up to this size, so that a client cannot claim memory by a length alone.
const MAX_RESERVED_BYTES: u64 = 4 << 20;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// An error that a request gets from the proxy, and not from the upstream: its kind and its message.
pub struct ErrorReply(Refusal, String);

/// Hands each whole request to `answer`, until this future is dropped. If a client leaves, the future that answers
/// it is dropped.
pub async fn serve_clients<F: Future<Output = Result<Response, ErrorReply>> + Send>(
    listener: TcpListener,
    timeout: Duration,
    answer: impl Fn(Parts, Bytes) -> F + Clone + Send + Sync + 'static,
) -> Infallible {
    let service = hyper::service::service_fn(move |request: hyper::Request<Incoming>| {
        let answer = answer.clone();
        async move {
            let (head, body) = request.into_parts();
            let dialect = Dialect::at_path(head.uri.path()).unwrap_or_default();
            if asks_for_websocket(head.headers.get_all(header::UPGRADE)) {
                let refusal = ErrorReply(Refusal::BadRequest, NO_WEBSOCKETS.to_owned()).in_dialect(dialect);
                return Ok((StatusCode::UPGRADE_REQUIRED, refusal).into_response());
            }
            let answered = async { answer(head, read_body(body, timeout).await?).await };
            Ok::<_, Infallible>(answered.await.unwrap_or_else(|error| error.in_dialect(dialect)))
        }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(timeout);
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
        connections.spawn(server.serve_connection(TokioIo::new(stream), service.clone()));
        // The set holds on to the result of every closed connection until it is taken.
        while connections.try_join_next().is_some() {}
    }
}

async fn read_body(body: Incoming, timeout: Duration) -> Result<Bytes, ErrorReply> {
    let started = Instant::now();
    let declared_length = body.size_hint().lower();
    let mut chunks = Body::new(body).into_data_stream();
    let mut received = Vec::with_capacity(declared_length.min(MAX_RESERVED_BYTES) as usize);
    while declared_length <= MAX_BODY_BYTES as u64 && received.len() <= MAX_BODY_BYTES {
        let due = started + Duration::from_secs((received.len() / MIN_BYTES_PER_SECOND) as u64);
        match timeout_at(due.min(Instant::now()) + timeout, chunks.next()).await {
            Ok(None) => return Ok(received.into()),
            Ok(Some(Ok(chunk))) => received.extend_from_slice(&chunk),
            Ok(Some(Err(why))) => return Err(ErrorReply(Refusal::BadRequest, format!("cannot read the body: {why}"))),
            Err(_) => return Err(ErrorReply(Refusal::TimedOut, "the body arrived too slowly".to_owned())),
        }
    }
    tokio::spawn(tokio::time::timeout(DRAIN_TIME, chunks.for_each(|_| async {})));
    Err(ErrorReply::too_large())
}

impl ErrorReply {
    pub fn too_large() -> ErrorReply {
        ErrorReply(Refusal::TooLarge, format!("the body is larger than {} MiB", MAX_BODY_BYTES >> 20))
    }

    fn in_dialect(self, dialect: Dialect) -> Response {
        let (status, body) = dialect.refuse(self.0, &self.1);
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}

impl From<anyhow::Error> for ErrorReply {
    fn from(error: anyhow::Error) -> ErrorReply {
        ErrorReply(Refusal::UpstreamFailed, format!("{error:#}"))
    }
}
