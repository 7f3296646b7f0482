//! What travels between a client and a model: API dialects, event streams, token counts and the
//! layered diff.
//!
//! Invariants:
//! - No I/O, and no knowledge of any other pressgauge crate.
//! - Bodies stay bytes. Reading one never changes it, and [`Edits`] change only the spans named.
//! - Only the `dialect` and `redact` modules know a field name of any API, but that `raw` knows where a conversation is.

mod dialect;
mod diff;
mod digest;
mod edit;
mod encoding;
mod events;
mod json;
mod observations;
mod pieces;
mod raw;
mod recorded;
mod redact;
mod reply;
mod request;
mod tokens;
mod websocket;

pub use dialect::{
    AskedService, BilledUsage, Dialect, Receipt, Refusal, Relay, RequestOutline, ServiceTier, ToolSupport,
    UnshownFields, broken_rule, invalidates_signed_thinking, without_cache_marks,
};
pub use diff::{Comparison, Layer, ParameterChange, compare};
pub use digest::Digest;
pub use edit::Edits;
pub use encoding::{Undecodable, decoded};
pub use events::EventSplitter;
pub use raw::minify;
pub use recorded::RecordedExchange;
pub use redact::{
    Headers, REDACTED, RequestKeys, holds_secret, is_secret_name, redact_target, without_added_credentials,
    without_credentials,
};
pub use reply::{Finish, Reply, Usage, without_thinking};
pub use request::{Block, CacheLifetime, Part, Request, Settings, ToolCall};
pub use tokens::Tokenizer;
pub use websocket::{NO_WEBSOCKETS, asks_for_websocket};

/// The largest body that any pressgauge server accepts.
pub const MAX_BODY_BYTES: usize = 256 << 20;

/// The reason why a body is not a request or a reply of its dialect.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("{0}")]
    Shape(String),
}

impl Error {
    fn shape(problem: impl Into<String>) -> Error {
        Error::Shape(problem.into())
    }
}
