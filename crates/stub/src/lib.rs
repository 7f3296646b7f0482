//! The recording upstream. It replies from a script given as data, or live from a model.
//!
//! Invariants:
//! - It does not know which arm is calling.
//! - Every request is recorded with its bytes, unpacked if it can be, before its reply is sent,
//!   whether or not it can be read and whether or not the caller waits.
//! - No credential is recorded.

mod delivery;
mod retrieval;
mod script;
mod server;

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use pressgauge_wire::{Dialect, Headers, Recorded, RequestKeys};
use serde::{Deserialize, Serialize};

pub use delivery::{Delivery, Gate};
pub use retrieval::{Fetching, Retrieval};
pub use script::{Script, Source};
pub use server::Stub;

/// One request and reply.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// `None` for anything but a chat request, such as a health check.
    pub dialect: Option<Dialect>,
    pub headers: Headers,
    pub body: Bytes,
    pub status: u16,
    pub reply: Bytes,
    pub served: Served,
    /// How long the stub took over it.
    pub busy: Duration,
    keys: RequestKeys,
}

impl Exchange {
    /// The exchange as a line of a recording.
    pub fn to_json_line(&self) -> String {
        // Other routes, such as a login, may carry credentials in any form, and are never replayed.
        let [body, reply] =
            self.dialect.map(|_| self.keys.scrub(&self.body, &self.reply, self.status)).unwrap_or_default();
        let recorded = Recorded {
            format: Recorded::FORMAT,
            method: self.method.as_str().into(),
            target: self.target.as_str().into(),
            dialect: self.dialect,
            headers: Cow::Borrowed(&self.headers),
            body: body[..].into(),
            status: self.status,
            reply: reply[..].into(),
        };
        recorded.to_json_line()
    }
}

/// Where a reply came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Served {
    Script,
    /// The script called the proxy's retrieval tool.
    Fetch,
    Model,
    /// The prompt does not fit the model's window.
    Overflow,
    ModelError(String),
    /// The body is not a request of its path's dialect.
    Unreadable(String),
    /// Not a chat request.
    Other,
}
