//! The stub's HTTP server.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bytes::Bytes;
use pressgauge_backend::{Answer, Question, RawRequest};
use pressgauge_protocol::{
    Dialect, Digest, Headers, MAX_BODY_BYTES, NO_WEBSOCKETS, Refusal, RequestKeys, Tokenizer, Usage,
    asks_for_websocket, decoded, redact_target,
};
use pressgauge_record::ServedBy;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use crate::delivery::Outgoing;
use crate::{Exchange, Script};

/// A running stub. Dropping it stops it.
pub struct Stub {
    address: SocketAddr,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
    /// Dropping this sender closes the open connections too, which a proxy would otherwise go on using.
    running: oneshot::Sender<()>,
}

struct Shared {
    script: Mutex<Script>,
    record: Box<dyn Fn(Exchange) + Send + Sync>,
    in_flight: watch::Sender<usize>,
    tokenizer: Tokenizer,
}

impl Stub {
    /// Listens on `address` and hands every exchange to `record`.
    pub async fn start(
        address: SocketAddr,
        script: Script,
        tokenizer: Tokenizer,
        record: impl Fn(Exchange) + Send + Sync + 'static,
    ) -> Result<Stub> {
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("the stub cannot listen on {address}; choose another port"))?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared {
            script: Mutex::new(script),
            record: Box::new(record),
            in_flight: watch::Sender::new(0),
            tokenizer,
        });
        let app = Router::new().fallback(handle).with_state(shared.clone());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (running, stopped) = oneshot::channel();
        let server = axum::serve(listener, app).with_graceful_shutdown(async { drop(stopped.await) });
        Ok(Stub { address, shared, server: tokio::spawn(async { drop(server.await) }), running })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL, which is `http://HOST:PORT` without a path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Stops listening, and returns when the port is free.
    pub async fn stop(self) {
        drop(self.running);
        // The port is given up first; only a connection in mid-request can take longer.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.server).await;
    }

    pub fn follow(&self, script: Script) {
        *self.shared.script() = script;
    }

    /// Whether the stub is working on a reply.
    pub fn is_busy(&self) -> bool {
        *self.shared.in_flight.borrow() > 0
    }

    /// Waits until every request that has arrived is recorded.
    pub async fn settle(&self) {
        // The sender lives in `self`, so this cannot fail.
        let _ = self.shared.in_flight.subscribe().wait_for(|&in_flight| in_flight == 0).await;
    }
}

/// Counts a request as in flight for as long as it lives.
struct InFlight(Arc<Shared>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.send_modify(|count| *count -= 1);
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await;
    shared.in_flight.send_modify(|count| *count += 1);
    let in_flight = InFlight(shared);
    // In a task of its own, the exchange is recorded even if the caller hangs up.
    let exchange = tokio::spawn(async move { in_flight.0.exchange(head, body).await });
    exchange.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Shared {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn exchange(&self, head: Parts, body: Result<Bytes, axum::Error>) -> Response {
        let started = Instant::now();
        let body = body.map(|body| unpacked(&head, body));
        let dialect = Dialect::at_path(head.uri.path()).filter(|_| head.method == Method::POST);
        let outgoing = match (dialect, &body) {
            (Some(dialect), Ok(body)) => {
                self.chat(RawRequest { dialect, query: head.uri.query(), headers: &head.headers, body }).await
            }
            (Some(dialect), Err(error)) => {
                let problem = format!("cannot read the body (at most {} MiB): {error}", MAX_BODY_BYTES >> 20);
                Outgoing::refusal(dialect, Refusal::TooLarge, &problem, ServedBy::Unreadable(problem.clone()))
            }
            (None, _) if asks_for_websocket(head.headers.get_all(header::UPGRADE)) => refuse_websocket(),
            (None, body) => match counting_dialect(&head).zip(body.as_ref().ok()) {
                Some((dialect, body)) => self.count_tokens(dialect, body),
                None => answer_other_route(&head),
            },
        };

        tracing::trace!(?dialect, status = outgoing.status, "the stub answered");
        (self.record)(Exchange {
            method: head.method.to_string(),
            target: redact_target(head.uri.path_and_query().map_or("/", |target| target.as_str())),
            dialect,
            headers: Headers::redacted(&head.headers),
            body: body.unwrap_or_default(),
            status: outgoing.status,
            reply: outgoing.pieces.concat().into(),
            served: outgoing.served.clone(),
            was_delayed: outgoing.was_delayed,
            busy: started.elapsed(),
            keys: RequestKeys::of(&head.headers, head.uri.query().unwrap_or_default()),
        });
        outgoing.into_response()
    }

    fn count_tokens(&self, dialect: Dialect, body: &[u8]) -> Outgoing {
        match dialect.read_request(body) {
            Ok(request) => {
                let count = json!({"input_tokens": self.tokenizer.count_request(&request)});
                Outgoing::reply(vec![count.to_string()], false, ServedBy::Other)
            }
            Err(error) => {
                let problem = format!("not a {dialect} request: {error}");
                Outgoing::refusal(dialect, Refusal::BadRequest, &problem, ServedBy::Other)
            }
        }
    }

    async fn chat(&self, raw: RawRequest<'_>) -> Outgoing {
        let RawRequest { dialect, body, .. } = raw;
        let request = match dialect.read_request(body) {
            Ok(request) => request,
            Err(error) => {
                let problem = format!("not a {dialect} request: {error}");
                return Outgoing::refusal(
                    dialect,
                    Refusal::BadRequest,
                    &problem,
                    ServedBy::Unreadable(problem.clone()),
                );
            }
        };
        let Script { backend, wanted, freshness, delivery, counts_input } = self.script().clone();
        let (reply, served) =
            match backend.answer(Question { request: &request, wanted, freshness, raw: Some(raw) }).await {
                Ok(Answer::FromModel { reply, .. }) => (reply, ServedBy::Model),
                Ok(Answer::Scripted(reply)) => (reply, ServedBy::Script),
                Ok(Answer::Fetch(reply)) => (reply, ServedBy::Fetch),
                Ok(Answer::Relayed(reply)) => return Outgoing::relayed(reply),
                Ok(Answer::Overflow) => {
                    let problem = "the prompt does not fit the model's window";
                    return Outgoing::refusal(dialect, Refusal::ContextOverflow, problem, ServedBy::Overflow);
                }
                Err(error) => {
                    let cause = format!("{error:#}");
                    return Outgoing::refusal(
                        dialect,
                        Refusal::UpstreamFailed,
                        &cause,
                        ServedBy::ModelError(cause.clone()),
                    );
                }
            };
        let input = if counts_input { self.tokenizer.count_request(&request) } else { body.len() as u64 / 4 };
        let usage = Usage { input, output: self.tokenizer.count_reply(&reply) };
        // The same request gets the same id, so that equal replies are stored once.
        let pieces = dialect.write_reply(&request, &reply, &Digest::of(body).short(), usage);
        Outgoing::reply(pieces, request.settings.stream, served).delivered(dialect, delivery)
    }
}

/// A client may pack its request, as with zstd. What cannot be unpacked is recorded as it came.
fn unpacked(head: &Parts, body: Bytes) -> Bytes {
    match decoded(head.headers.get(header::CONTENT_ENCODING).map(|name| name.as_bytes()), &body) {
        Ok(Cow::Owned(unpacked)) => unpacked.into(),
        _ => body,
    }
}

fn refuse_websocket() -> Outgoing {
    let mut refusal = Outgoing::refusal(Dialect::Responses, Refusal::BadRequest, NO_WEBSOCKETS, ServedBy::Other);
    refusal.status = StatusCode::UPGRADE_REQUIRED.as_u16();
    refusal
}

/// The dialect of a request that asks only for the size of a prompt.
fn counting_dialect(head: &Parts) -> Option<Dialect> {
    let path = head.uri.path();
    let prompt_path = path.strip_suffix("/count_tokens").or(path.strip_suffix("/input_tokens"))?;
    Dialect::at_path(prompt_path).filter(|_| head.method == Method::POST)
}

/// Answers the health checks and the requests for a list of models with which clients and proxies start.
fn answer_other_route(head: &Parts) -> Outgoing {
    let body = match head.uri.path().trim_end_matches('/') {
        "" | "/healthz" => json!({"status": "ok"}),
        path if path.ends_with("/models") => {
            json!({"object": "list", "data": [{"id": "stub", "object": "model", "created": 0, "owned_by": "pressgauge"}]})
        }
        _ => {
            let paths: Vec<&str> = Dialect::ALL.iter().map(|dialect| dialect.path()).collect();
            let message = format!("the stub answers POST on {}", paths.join(", "));
            return Outgoing::refusal(Dialect::Chat, Refusal::NotFound, &message, ServedBy::Other);
        }
    };
    Outgoing::reply(vec![body.to_string()], false, ServedBy::Other)
}
