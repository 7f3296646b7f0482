//! The address that an agent takes for its provider's during one episode.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, anyhow};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use pressgauge_forward::{
    CLIENT_TIMEOUT, Client, ErrorReply, decoded, dialect_of, serve_clients, stream_to_client,
    without_hop_by_hop_headers,
};
use pressgauge_protocol::{Dialect, Refusal};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::ClientResponse;

/// Dropping it closes its port and its connections.
pub(super) struct Gateway {
    url: String,
    requests: mpsc::UnboundedReceiver<WaitingRequest>,
    server: JoinHandle<()>,
    /// The latest request whose agent did not wait for the reply, with that reply.
    undelivered: Option<(String, Response)>,
}

/// A request that an agent has made to its model.
pub(crate) struct AgentRequest {
    pub(crate) dialect: Dialect,
    /// The path and the query.
    pub(crate) target: String,
    /// These lack the agent's key, which no proxy under test is given.
    pub(crate) headers: HeaderMap,
    pub(crate) own_keys: HeaderMap,
    pub(crate) model: String,
    pub(crate) body: String,
}

pub(super) struct WaitingRequest {
    pub(super) request: AgentRequest,
    reply: oneshot::Sender<Response>,
}

impl Gateway {
    /// Whatever asks no model, such as a request for the list of models, goes straight to the `stub`.
    pub(super) async fn open(stub: &str) -> Result<Gateway> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot open a port on 127.0.0.1")?;
        let (url, stub) = (format!("http://{}", listener.local_addr()?), Client::new(stub.parse()?)?);
        let (queue, requests) = mpsc::unbounded_channel();
        let serving =
            serve_clients(listener, CLIENT_TIMEOUT, move |head, body| take(head, body, stub.clone(), queue.clone()));
        Ok(Gateway { url, requests, server: tokio::spawn(async { match serving.await {} }), undelivered: None })
    }

    /// The base URL, without `/v1`.
    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// An agent that has waited too long for a slow model sends its request again. That is no further step, and gets the
    /// reply that was meant for it.
    pub(super) async fn next_request(&mut self) -> Option<WaitingRequest> {
        loop {
            let waiting = self.requests.recv().await?;
            if waiting.reply.is_closed() {
                continue;
            }
            match self.undelivered.take_if(|(body, _)| *body == waiting.request.body) {
                Some((_, response)) => self.deliver(waiting, response),
                None => return Some(waiting),
            }
        }
    }

    /// Whether the agent has stopped waiting for a reply, and has not asked for it again.
    pub(super) fn has_undelivered_reply(&self) -> bool {
        self.undelivered.is_some()
    }

    pub(super) fn answer(&mut self, waiting: WaitingRequest, received: &ClientResponse) {
        let headers =
            received.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        let mut headers = without_hop_by_hop_headers(headers.collect());
        headers.remove(header::CONTENT_LENGTH);
        let status = StatusCode::from_u16(received.status).unwrap_or(StatusCode::BAD_GATEWAY);
        self.deliver(waiting, (status, headers, received.body.clone()).into_response());
    }

    fn deliver(&mut self, waiting: WaitingRequest, response: Response) {
        if let Err(response) = waiting.reply.send(response) {
            self.undelivered = Some((waiting.request.body, response));
        }
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn take(
    head: Parts,
    body: Bytes,
    stub: Client,
    queue: mpsc::UnboundedSender<WaitingRequest>,
) -> Result<Response, ErrorReply> {
    let Some(dialect) = dialect_of(&head) else { return Ok(stream_to_client(stub.send(&head, body).await?)) };
    let request = match AgentRequest::read(dialect, head, &body) {
        Ok(request) => request,
        Err(error) => {
            let (_, refusal) = dialect.refuse(Refusal::BadRequest, &format!("not a {dialect} request: {error:#}"));
            return Ok((StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, "application/json")], refusal).into_response());
        }
    };
    let (reply, replied) = oneshot::channel();
    let _ = queue.send(WaitingRequest { request, reply });
    Ok(replied.await.map_err(|_| anyhow!("the episode has ended"))?)
}

impl AgentRequest {
    fn read(dialect: Dialect, head: Parts, body: &[u8]) -> Result<AgentRequest> {
        let body = String::from_utf8(decoded(&head.headers, body).ok().context("it cannot be unpacked")?.into_owned())?;
        let model = dialect.read_request(body.as_bytes())?.settings.model;
        let (mut headers, mut own_keys) = (without_hop_by_hop_headers(head.headers), HeaderMap::new());
        for name in [header::ACCEPT_ENCODING, header::CONTENT_ENCODING, header::CONTENT_LENGTH] {
            headers.remove(name);
        }
        for name in Dialect::KEY_HEADERS {
            own_keys.extend(headers.remove(name).map(|key| (header::HeaderName::from_static(name), key)));
        }
        // Clients differ in whether they add `/v1` to a base URL, and every proxy knows the usual path.
        let target = dialect.path().to_owned() + &head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok(AgentRequest { dialect, target, headers, own_keys, model, body })
    }
}
