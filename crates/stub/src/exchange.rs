//! What the stub saw and said.

use std::time::Duration;

use bytes::Bytes;
use pressgauge_protocol::{Dialect, Headers, RecordedExchange, Request, RequestKeys};
use pressgauge_record::ServedBy;

/// One request that reached the stub, and its reply.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Only a chat request has a dialect. A health check, for example, has none.
    pub dialect: Option<Dialect>,
    pub headers: Headers,
    pub body: Bytes,
    pub status: u16,
    pub reply: Bytes,
    pub served: ServedBy,
    /// How long the stub took over it.
    pub busy: Duration,
    /// Whether the reply came late because a provider had failed, or had asked us to wait.
    pub was_delayed: bool,
    pub(crate) keys: RequestKeys,
}

impl Exchange {
    /// Reads the request, if it is a chat request that can be read.
    pub fn request(&self) -> Option<Request> {
        self.dialect?.read_request(&self.body).ok()
    }

    /// Takes out the credentials, so that the exchange can go into a recording.
    pub fn into_recorded(self) -> RecordedExchange {
        let Exchange { method, target, dialect, headers, status, .. } = self;
        let [body, reply] = dialect.map(|_| self.keys.scrub(&self.body, &self.reply, status)).unwrap_or_default();
        RecordedExchange {
            method,
            target,
            dialect,
            headers,
            body,
            status,
            reply,
            time: Some(jiff::Timestamp::now().as_millisecond()),
        }
    }
}
