//! The proxy's routes: which requests it compresses, which it answers itself, and which it only forwards.

use std::sync::Arc;

use anyhow::Result;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use pressgauge_forward::{Client, ErrorReply, Upstream, dialect_of, serve_clients, stream_to_client};
use pressgauge_protocol::{Dialect, is_secret_name};
use tokio::net::TcpListener;

use crate::context::ClientContext;
use crate::first_round::ClientRequest;
use crate::rounds;
use crate::service::Reference;

const CREDENTIAL_HEADERS: [&str; 5] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key", "ocp-apim-subscription-key"];
const PROMETHEUS_CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

impl Reference {
    /// Compresses and forwards every request that arrives at `listener`, until the future is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, upstream: Upstream) -> Result<()> {
        let (client, timeout) = (Client::new(upstream)?, self.settings.client_timeout);
        let answer = move |head, body| route(self.clone(), client.clone(), head, body);
        match serve_clients(listener, timeout, answer).await {}
    }
}

async fn route(reference: Arc<Reference>, client: Client, head: Parts, body: Bytes) -> Result<Response, ErrorReply> {
    let mut context = ClientContext::new(reference, &credentials(&head));
    // A replay of old traffic says in this way how long the pauses between its requests were.
    let date = head.headers.get(header::DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    context.time = date.unwrap_or(context.time);
    match (dialect_of(&head), &head.method, head.uri.path()) {
        (Some(dialect), ..) => rounds::answer(ClientRequest { context, client, dialect, head, body }).await,
        // The count must be that of the prompt which the model would get, and to which its thinking is bound.
        (_, &Method::POST, path) if path.ends_with("/messages/count_tokens") => Ok(stream_to_client(
            ClientRequest { context, client, dialect: Dialect::Anthropic, head, body }.send().await?.reply,
        )),
        (_, &Method::GET | &Method::HEAD, "/healthz") => Ok("ok\n".into_response()),
        (_, &Method::GET, "/metrics") => {
            let store_bytes = context.run_blocking(|context| context.reference.store.as_ref()?.bytes().ok()).await?;
            let text = context.reference.metrics.prometheus_text(store_bytes);
            Ok(([(header::CONTENT_TYPE, PROMETHEUS_CONTENT_TYPE)], text).into_response())
        }
        _ => Ok(stream_to_client(client.send(&head, body).await?)),
    }
}

/// The keys that a request carries. A key reads the same in every dialect's header, so that it is one owner.
fn credentials(head: &Parts) -> Vec<&[u8]> {
    let values = CREDENTIAL_HEADERS.iter().flat_map(|name| head.headers.get_all(*name)).map(HeaderValue::as_bytes);
    let mut keys: Vec<&[u8]> = values.map(|value| value.strip_prefix(b"Bearer ").unwrap_or(value)).collect();
    let parameters = head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    keys.extend(parameters.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value.as_bytes()));
    keys.dedup();
    keys
}
