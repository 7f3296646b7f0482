//! What travels between a client and a model: API dialects, event streams, token counts and the
//! layered diff.
//!
//! Invariants:
//! - No I/O, and no knowledge of any other pressgauge crate.
//! - Bodies stay bytes. Reading one never changes it, and [`Edits`] change only the spans named.
//! - Only the `dialect` and `redact` modules know a field name of any API.

mod dialect;
mod diff;
mod digest;
mod edit;
mod encoding;
mod events;
mod pieces;
mod raw;
mod recorded;
mod redact;
mod reply;
mod request;
mod tokens;
mod websocket;

pub use dialect::{Dialect, Outline, Refusal, Relay, RoomForTool, Unshown, broken_rule, unbinds_thinking};
pub use diff::{Comparison, Layer, ParameterChange, compare};
pub use digest::Digest;
pub use edit::Edits;
pub use encoding::{Undecodable, decoded};
pub use events::EventSplitter;
pub use raw::minify;
pub use recorded::{Recorded, RecordedBody};
pub use redact::{
    Headers, RequestKeys, holds_secret, is_secret_name, redact_target, without_added_credentials, without_credentials,
};
pub use reply::{Finish, Reply, ToolCall, Usage, without_thinking};
pub use request::{Block, Part, Request, Settings};
pub use tokens::Tokenizer;
pub use websocket::{NO_WEBSOCKETS, asks_for_websocket};

/// The largest body that any pressgauge server accepts.
pub const MAX_BODY_BYTES: usize = 256 << 20;

/// Why a body is not a request or a reply of its dialect.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
