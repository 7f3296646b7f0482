//! Writes down the exchanges that pass, without their credentials.

use std::sync::Arc;
use std::task::Poll;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use pressgauge_protocol::{Headers, MAX_BODY_BYTES, RecordedExchange, RequestKeys, redact_target};

use crate::encoding::decoded;

/// nginx's status for a client that left before the reply began.
const CLIENT_LEFT: u16 = 499;

/// The function that takes each exchange when it has ended.
pub(crate) type Sink = Arc<dyn Fn(RecordedExchange) + Send + Sync>;

/// One exchange while it lasts. It is written when dropped, however it ended.
pub(crate) struct Tap {
    sink: Sink,
    head: Parts,
    body: Bytes,
    pub(crate) status: u16,
    reply_headers: HeaderMap,
    reply: Vec<u8>,
    began: i64,
}

impl Tap {
    pub(crate) fn new(sink: Sink, head: Parts, body: Bytes) -> Tap {
        Tap {
            sink,
            head,
            body,
            status: CLIENT_LEFT,
            reply_headers: HeaderMap::new(),
            reply: Vec::new(),
            began: jiff::Timestamp::now().as_millisecond(),
        }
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
        let dialect = crate::dialect::dialect_of(&self.head);
        let [body, reply] = dialect.map(|_| self.bodies()).unwrap_or_default();
        (self.sink)(RecordedExchange {
            method: self.head.method.to_string(),
            target: redact_target(self.head.uri.path_and_query().map_or("/", |target| target.as_str())),
            dialect,
            headers: Headers::redacted(&self.head.headers),
            body,
            status: self.status,
            reply,
            time: Some(self.began),
        });
    }
}
