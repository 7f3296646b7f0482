//! Forwards each request, through whichever rewrite was chosen.

use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::http::{Method, StatusCode, request::Parts};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use pressgauge_wire::Dialect;
use tokio::net::TcpListener;

use crate::listen::{CLIENT_TIMEOUT, Refused, accept};
use crate::record::{Sink, Tap};
use crate::upstream::{Client, end_to_end};
use crate::{Reference, Rewrite, Settings, Upstream, filter, truncate};

struct Forwarder {
    rewrite: Rewrite,
    sink: Option<Sink>,
    client: Client,
}

/// Forwards every request that arrives at `listener`, until dropped.
pub async fn serve(listener: TcpListener, upstream: Upstream, rewrite: Rewrite) -> Result<()> {
    match rewrite {
        Rewrite::Reference(level) => {
            let settings = Settings { offers_retrieval: false, ..Settings::new(level) };
            Reference::start(settings, None).serve(listener, upstream).await
        }
        rewrite => forward_all(listener, upstream, rewrite, None).await,
    }
}

/// Forwards every request unchanged, and hands each exchange to `write` as a line of a recording.
pub async fn record(
    listener: TcpListener,
    upstream: Upstream,
    write: impl Fn(String) + Send + Sync + 'static,
) -> Result<()> {
    forward_all(listener, upstream, Rewrite::Passthrough, Some(Arc::new(write))).await
}

async fn forward_all(listener: TcpListener, upstream: Upstream, rewrite: Rewrite, sink: Option<Sink>) -> Result<()> {
    let forwarder = Arc::new(Forwarder { rewrite, sink, client: Client::new(upstream)? });
    match accept(listener, CLIENT_TIMEOUT, move |head, body| forwarder.clone().forward(head, body)).await {}
}

/// The dialect of a request that asks a model.
pub(crate) fn dialect_of(head: &Parts) -> Option<Dialect> {
    Dialect::at_path(head.uri.path()).filter(|_| head.method == Method::POST)
}

/// The upstream's reply, passed on as it arrives.
pub(crate) fn passed_on(reply: reqwest::Response) -> Response {
    (reply.status(), end_to_end(reply.headers().clone()), Body::from_stream(reply.bytes_stream())).into_response()
}

impl Forwarder {
    async fn forward(self: Arc<Self>, head: Parts, mut body: Bytes) -> Result<Response, Refused> {
        if let Some(dialect) = dialect_of(&head)
            && let Some(rewritten) = self.rewritten(dialect, &body).await?
        {
            body = rewritten.into();
        }
        let Some(sink) = self.sink.clone() else { return Ok(passed_on(self.client.send(&head, body).await?)) };
        let mut tap = Tap::new(sink, head.clone(), body.clone());
        let sent = self.client.send(&head, body).await;
        tap.status = StatusCode::BAD_GATEWAY.as_u16();
        let reply = sent?;
        Ok((reply.status(), end_to_end(reply.headers().clone()), tap.pass(reply)).into_response())
    }

    /// `None` to send the body as it is.
    async fn rewritten(&self, dialect: Dialect, body: &[u8]) -> Result<Option<Vec<u8>>> {
        // A body that we cannot read is the upstream's to judge.
        let request = (self.rewrite != Rewrite::Passthrough).then(|| dialect.read_request(body).ok()).flatten();
        Ok(match (&self.rewrite, request) {
            (Rewrite::Truncate(percent), Some(request)) => truncate::edits(&request, *percent).apply(body),
            (Rewrite::Filter(program), Some(request)) => filter::results(&request, program, dialect).await?.apply(body),
            (Rewrite::FilterRequest(program), Some(_)) => Some(filter::pipe(program, body, dialect).await?),
            _ => None,
        })
    }
}
