use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use pressgauge_wire::{Dialect, MAX_BODY_BYTES, Refusal};
use tokio::net::TcpListener;

use crate::Rewrite;
use crate::record::{Sink, Tap};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Headers about one connection, which the next one sets for itself.
const HOP_BY_HOP: [&str; 10] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The base URL to which requests are forwarded.
#[derive(Debug, Clone)]
pub struct Upstream(reqwest::Url);

struct Forwarder {
    upstream: Upstream,
    rewrite: Rewrite,
    sink: Option<Sink>,
    client: reqwest::Client,
}

/// Forwards every request that arrives at `listener`, until dropped.
pub async fn serve(listener: TcpListener, upstream: Upstream, rewrite: Rewrite) -> Result<()> {
    forward_all(listener, upstream, rewrite, None).await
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
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_built_in_root_certs(upstream.0.scheme() == "https")
        .connect_timeout(CONNECT_TIMEOUT)
        .build()?;
    let app = Router::new().fallback(handle).with_state(Arc::new(Forwarder { upstream, rewrite, sink, client }));
    // Nagle's algorithm would hold each event of a stream back by 40 ms.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, app).await?)
}

async fn handle(State(forwarder): State<Arc<Forwarder>>, request: Request) -> Response {
    let dialect = Dialect::at_path(request.uri().path());
    forwarder.forward(request, dialect).await.unwrap_or_else(|(refusal, message)| {
        let (status, body) = dialect.unwrap_or_default().refuse(refusal, &message);
        (
            StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY),
            [(header::CONTENT_TYPE, "application/json")],
            body,
        )
            .into_response()
    })
}

impl Forwarder {
    async fn forward(&self, request: Request, dialect: Option<Dialect>) -> Result<Response, (Refusal, String)> {
        let failed = |error: anyhow::Error| (Refusal::UpstreamFailed, format!("{error:#}"));
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await;
        let mut body = body.map_err(|error| {
            (Refusal::TooLarge, format!("cannot read the body (at most {} MiB): {error}", MAX_BODY_BYTES >> 20))
        })?;
        let rewrites = head.method == Method::POST && self.rewrite != Rewrite::Passthrough;
        // A body that we cannot read is the upstream's to judge.
        if let Some(dialect) = dialect.filter(|_| rewrites)
            && let Ok(chat) = dialect.read_request(&body)
            && let Some(rewritten) = self.rewrite.apply(dialect, &body, &chat).await.map_err(failed)?
        {
            body = rewritten.into();
        }
        let mut tap = self.sink.clone().map(|sink| Tap::new(sink, head.clone(), body.clone()));
        let mut headers = end_to_end(head.headers);
        headers.remove(header::CONTENT_LENGTH);
        let sent =
            self.client.request(head.method, self.upstream.url_for(&head.uri)).headers(headers).body(body).send().await;
        tap.iter_mut().for_each(|tap| tap.status = StatusCode::BAD_GATEWAY.as_u16());
        let reply = sent.map_err(reqwest::Error::without_url).context("cannot reach the upstream").map_err(failed)?;
        let head = (reply.status(), end_to_end(reply.headers().clone()));
        let body = match tap {
            Some(tap) => tap.pass(reply),
            None => Body::from_stream(reply.bytes_stream()),
        };
        Ok((head.0, head.1, body).into_response())
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    headers
}

impl Upstream {
    fn url_for(&self, uri: &Uri) -> reqwest::Url {
        let base = self.0.path().trim_end_matches('/');
        // People give base URLs both with and without the version.
        let base = if uri.path().starts_with("/v1/") { base.trim_end_matches("/v1") } else { base };
        let mut url = self.0.clone();
        url.set_path(&format!("{base}{}", uri.path()));
        url.set_query(uri.query().or(self.0.query()));
        url
    }
}

impl FromStr for Upstream {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Upstream> {
        const EXAMPLE: &str = "give a URL such as http://127.0.0.1:11434";
        let url = reqwest::Url::parse(url).context(EXAMPLE)?;
        ensure!(matches!(url.scheme(), "http" | "https"), EXAMPLE);
        Ok(Upstream(url))
    }
}
