//! Writes down the exchanges that pass, without their credentials.

use std::borrow::Cow;
use std::sync::Arc;
use std::task::Poll;

use axum::body::Body;
use axum::http::{HeaderMap, request::Parts};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use pressgauge_wire::{Headers, MAX_BODY_BYTES, Recorded, RequestKeys, redact_target};

use crate::encoding::decoded;

/// nginx's status for a client that left before the reply began.
const CLIENT_LEFT: u16 = 499;

/// Takes each exchange as a line of a recording.
pub(crate) type Sink = Arc<dyn Fn(String) + Send + Sync>;

/// One exchange while it lasts. It is written when dropped, however it ended.
pub(crate) struct Tap {
    sink: Sink,
    head: Parts,
    body: Bytes,
    pub(crate) status: u16,
    reply_headers: HeaderMap,
    reply: Vec<u8>,
}

impl Tap {
    pub(crate) fn new(sink: Sink, head: Parts, body: Bytes) -> Tap {
        Tap { sink, head, body, status: CLIENT_LEFT, reply_headers: HeaderMap::new(), reply: Vec::new() }
    }

    /// Passes the reply on as it comes. The line is written before the client sees the end.
    pub(crate) fn pass(mut self, reply: reqwest::Response) -> Body {
        (self.status, self.reply_headers) = (reply.status().as_u16(), reply.headers().clone());
        let (length, mut chunks) = (reply.content_length(), reply.bytes_stream().boxed());
        let mut open = Some(self);
        Body::from_stream(stream::poll_fn(move |context| {
            let chunk = std::task::ready!(chunks.poll_next_unpin(context));
            match (&chunk, &mut open) {
                (Some(Ok(chunk)), Some(tap)) if tap.reply.len() < MAX_BODY_BYTES => tap.reply.extend_from_slice(chunk),
                _ => open = None,
            }
            open.take_if(|tap| Some(tap.reply.len() as u64) == length);
            Poll::Ready(chunk)
        }))
    }

    /// The request and the reply, decoded and without credentials. What cannot be decoded cannot be
    /// searched for a key, so it is not kept.
    fn bodies(&self) -> [Vec<u8>; 2] {
        let [body, reply] = [(&self.head.headers, &self.body[..]), (&self.reply_headers, &self.reply)]
            .map(|(headers, body)| decoded(headers, body).unwrap_or_default());
        RequestKeys::of(&self.head.headers, self.head.uri.query().unwrap_or_default()).scrub(&body, &reply, self.status)
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let dialect = crate::forward::dialect_of(&self.head);
        // Other routes, such as a login, may carry credentials in any form, and are never replayed.
        let [body, reply] = dialect.map(|_| self.bodies()).unwrap_or_default();
        let recorded = Recorded {
            format: Recorded::FORMAT,
            method: self.head.method.as_str().into(),
            target: redact_target(self.head.uri.path_and_query().map_or("/", |target| target.as_str())).into(),
            dialect,
            headers: Cow::Owned(Headers::redacted(&self.head.headers)),
            body: body[..].into(),
            status: self.status,
            reply: reply[..].into(),
        };
        (self.sink)(recorded.to_json_line());
    }
}
