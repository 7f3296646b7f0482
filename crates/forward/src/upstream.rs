//! Sends requests to the upstream, and takes its replies.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::TryStreamExt;
use pressgauge_protocol::MAX_BODY_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The headers that are about one connection, and that the next connection sets for itself.
const HOP_BY_HOP_HEADERS: [&str; 10] = [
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

/// An HTTP client that connects to one upstream, and nowhere else.
#[derive(Clone)]
pub struct Client {
    upstream: Upstream,
    client: reqwest::Client,
}

impl Client {
    pub fn new(upstream: Upstream) -> Result<Client> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(upstream.0.scheme() == "https")
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        Ok(Client { upstream, client })
    }

    /// Forwards a request. Dropping the future or the response cancels the call.
    pub async fn send(&self, head: &Parts, body: Bytes) -> Result<reqwest::Response> {
        let mut headers = without_hop_by_hop_headers(head.headers.clone());
        // The client library sets the length anew, but not for an empty body.
        if !body.is_empty() {
            headers.remove(header::CONTENT_LENGTH);
        }
        tracing::debug!(method = %head.method, bytes = body.len(), "forwarding a request");
        let request = self.client.request(head.method.clone(), self.upstream.url_for(&head.uri)).headers(headers);
        request.body(body).send().await.map_err(reqwest::Error::without_url).context("cannot reach the upstream")
    }
}

/// Turns the upstream's reply into a response that passes on each byte as it arrives.
pub fn stream_to_client(reply: reqwest::Response) -> Response {
    (reply.status(), without_hop_by_hop_headers(reply.headers().clone()), Body::from_stream(reply.bytes_stream()))
        .into_response()
}

/// Reads the body of the upstream's reply, and fails if it is larger than [`MAX_BODY_BYTES`].
pub async fn read_whole(reply: reqwest::Response) -> Result<Bytes> {
    let chunks = reply.bytes_stream().map_err(reqwest::Error::without_url);
    axum::body::to_bytes(Body::from_stream(chunks), MAX_BODY_BYTES).await.context("cannot read the upstream's reply")
}

/// Removes the hop-by-hop headers, which a proxy must not pass on.
pub fn without_hop_by_hop_headers(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_BY_HOP_HEADERS {
        headers.remove(name);
    }
    headers
}

impl Upstream {
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// Joins the base URL and a request's target. Where both have a query parameter, the request's wins.
    fn url_for(&self, uri: &Uri) -> reqwest::Url {
        let base = self.0.path().trim_end_matches('/');
        // People give base URLs both with and without the version.
        let base = if uri.path().starts_with("/v1/") { base.trim_end_matches("/v1") } else { base };
        let mut url = self.0.clone();
        url.set_path(&format!("{base}{}", uri.path()));
        let requested: Vec<&str> = uri.query().into_iter().flat_map(|query| query.split('&')).collect();
        let is_requested = |pair: &str| requested.iter().any(|other| other.split('=').next() == pair.split('=').next());
        let defaults = self.0.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !is_requested(pair));
        let query: Vec<&str> = uri.query().into_iter().chain(defaults).collect();
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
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
