//! What each dialect must implement to read and write requests and replies.

use serde_json::{Map, Value};

use super::reader::RequestReader;
use crate::raw::Object;
use crate::{Error, Reply, Request, Usage};

/// Translates between the JSON of one dialect and the types that belong to none.
pub(super) trait Codec {
    fn read_request(&self, root: &Object<'_>, reader: &mut RequestReader) -> Result<Request, Error>;
    /// Writes the fields of a request. The caller leaves out those that are `null` or an empty list.
    fn write_request(&self, request: &Request, tools: Vec<Value>) -> Map<String, Value>;
    fn write_reply(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Value;
    fn write_events(&self, reply: &Reply, metadata: &ReplyMetadata<'_>) -> Vec<String>;
    /// Reads a whole reply. Returns `None` if the body is no reply of this dialect.
    fn read_reply(&self, body: &Value) -> Option<Reply>;
    /// Reads a streamed reply. Returns `None` if the stream ends before the reply does.
    fn read_events(&self, events: &[Value]) -> Option<Reply>;
}

/// What a reply says about itself, beside the answer.
pub(super) struct ReplyMetadata<'a> {
    pub(super) id: &'a str,
    pub(super) model: &'a str,
    pub(super) usage: Usage,
    pub(super) stream_usage: bool,
}
