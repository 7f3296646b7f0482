//! How a reply travels: whole, or with one of the mishaps that a real upstream has.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use pressgauge_backend::{Objection, RelayedReply};
use pressgauge_protocol::{Dialect, Refusal};
use pressgauge_record::ServedBy;
use serde_json::{Map, Value};
use tokio::sync::watch;

const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// This wait lets the first half of a stream leave before its connection is broken.
const FLUSH_TIME: Duration = Duration::from_millis(30);

/// A departure from the plain delivery of a reply.
#[derive(Debug, Clone)]
pub enum Delivery {
    /// A plain reply gets one more field, of this name.
    WithField(String),
    Refused {
        status: u16,
        retry_after: Option<u32>,
        message: String,
    },
    /// A stream ends halfway, with this error.
    ErrorInStream(String),
    /// A stream's connection breaks halfway.
    CutOff,
    /// A stream waits halfway until the gate opens, which it does by itself after three seconds.
    Paused(Gate),
}

#[derive(Debug, Clone, Default)]
pub struct Gate(watch::Sender<bool>);

/// A reply before it is sent: one piece, or the events of a stream.
pub(crate) struct Outgoing {
    pub(crate) status: u16,
    pub(crate) pieces: Vec<String>,
    pub(crate) served: ServedBy,
    pub(crate) was_delayed: bool,
    is_stream: bool,
    delivery: Option<Delivery>,
    /// A provider's reply keeps the headers that it came with.
    headers: HeaderMap,
}

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub fn is_open(&self) -> bool {
        *self.0.borrow()
    }

    async fn pass(&self) {
        let _ = tokio::time::timeout(LONGEST_PAUSE, self.0.subscribe().wait_for(|&is_open| is_open)).await;
        self.open();
    }
}

impl Outgoing {
    pub(crate) fn reply(pieces: Vec<String>, is_stream: bool, served: ServedBy) -> Outgoing {
        Outgoing {
            status: 200,
            pieces,
            served,
            is_stream,
            delivery: None,
            headers: HeaderMap::new(),
            was_delayed: false,
        }
    }

    pub(crate) fn relayed(RelayedReply { status, headers, body, objection, was_delayed }: RelayedReply) -> Outgoing {
        let served = match objection {
            None => ServedBy::Model,
            Some(Objection::Overflow) => ServedBy::Overflow,
            Some(Objection::Invalid(cause)) => ServedBy::Refused(cause),
        };
        let is_stream =
            headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let pieces = if is_stream { body.split_inclusive("\n\n").map(str::to_owned).collect() } else { vec![body] };
        Outgoing { status, headers, was_delayed, ..Outgoing::reply(pieces, is_stream, served) }
    }

    pub(crate) fn refusal(dialect: Dialect, refusal: Refusal, message: &str, served: ServedBy) -> Outgoing {
        let (status, body) = dialect.refuse(refusal, message);
        Outgoing { status, ..Outgoing::reply(vec![body], false, served) }
    }

    pub(crate) fn delivered(mut self, dialect: Dialect, delivery: Option<Delivery>) -> Outgoing {
        let half = self.pieces.len() / 2;
        match &delivery {
            Some(Delivery::Refused { status, message, .. }) => {
                let refusal = if *status < 500 { Refusal::BadRequest } else { Refusal::UpstreamFailed };
                self = Outgoing { status: *status, ..Outgoing::refusal(dialect, refusal, message, self.served) };
            }
            Some(Delivery::WithField(name)) if !self.is_stream => {
                let mut fields: Map<String, Value> = serde_json::from_str(&self.pieces.concat()).unwrap_or_default();
                fields.insert(name.clone(), true.into());
                self.pieces = vec![Value::Object(fields).to_string()];
            }
            Some(Delivery::ErrorInStream(message)) if self.is_stream => {
                self.pieces.truncate(half);
                self.pieces.push(dialect.stream_error(message));
            }
            Some(Delivery::CutOff) if self.is_stream => self.pieces.truncate(half),
            _ => {}
        }
        Outgoing { delivery, ..self }
    }
}

impl IntoResponse for Outgoing {
    fn into_response(self) -> Response {
        let Outgoing { status, mut pieces, is_stream, delivery, headers, .. } = self;
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if !is_stream {
            let mut response =
                (status, [(header::CONTENT_TYPE, "application/json")], headers, pieces.concat()).into_response();
            if let Some(Delivery::Refused { retry_after: Some(seconds), .. }) = delivery {
                response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(seconds));
            }
            return response;
        }
        let later =
            if let Some(Delivery::Paused(_)) = delivery { pieces.split_off(pieces.len() / 2) } else { Vec::new() };
        let rest = async {
            match delivery {
                Some(Delivery::CutOff) => {
                    tokio::time::sleep(FLUSH_TIME).await;
                    return vec![Err(io::Error::from(io::ErrorKind::ConnectionAborted))];
                }
                Some(Delivery::Paused(gate)) => gate.pass().await,
                _ => {}
            }
            later.into_iter().map(Ok).collect()
        };
        let events = stream::iter(pieces).map(Ok).chain(stream::once(rest).flat_map(stream::iter));
        (status, [(header::CONTENT_TYPE, "text/event-stream")], headers, Body::from_stream(events)).into_response()
    }
}
