//! Where requests go.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::http::{HeaderMap, Uri, header, request::Parts};
use bytes::Bytes;
use futures_util::TryStreamExt;
use pressgauge_wire::MAX_BODY_BYTES;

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

/// Connects to an upstream, and nowhere else.
#[derive(Clone)]
pub(crate) struct Client {
    upstream: Upstream,
    client: reqwest::Client,
}

impl Client {
    pub(crate) fn new(upstream: Upstream) -> Result<Client> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(upstream.0.scheme() == "https")
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        Ok(Client { upstream, client })
    }

    /// Dropping the future or the response cancels the call.
    pub(crate) async fn send(&self, head: &Parts, body: Bytes) -> Result<reqwest::Response> {
        let mut headers = end_to_end(head.headers.clone());
        // The client library sets it anew, but not for an empty body.
        if !body.is_empty() {
            headers.remove(header::CONTENT_LENGTH);
        }
        tracing::debug!(method = %head.method, bytes = body.len(), "forwarding a request");
        let request = self.client.request(head.method.clone(), self.upstream.url_for(&head.uri)).headers(headers);
        request.body(body).send().await.map_err(reqwest::Error::without_url).context("cannot reach the upstream")
    }
}

pub(crate) async fn read_whole(reply: reqwest::Response) -> Result<Bytes> {
    let chunks = reply.bytes_stream().map_err(reqwest::Error::without_url);
    axum::body::to_bytes(Body::from_stream(chunks), MAX_BODY_BYTES).await.context("cannot read the upstream's reply")
}

pub(crate) fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    headers
}

impl Upstream {
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    fn url_for(&self, uri: &Uri) -> reqwest::Url {
        let base = self.0.path().trim_end_matches('/');
        // People give base URLs both with and without the version.
        let base = if uri.path().starts_with("/v1/") { base.trim_end_matches("/v1") } else { base };
        let mut url = self.0.clone();
        url.set_path(&format!("{base}{}", uri.path()));
        let given = |pair: &&str| {
            uri.query()
                .is_some_and(|query| query.split('&').any(|other| other.split('=').next() == pair.split('=').next()))
        };
        let own = self.0.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !given(pair));
        let query: Vec<&str> = uri.query().into_iter().chain(own).collect();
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
