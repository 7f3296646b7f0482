//! Undoes the `Content-Encoding` that a request's or a reply's headers name.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderValue, header};
use pressgauge_protocol::Undecodable;

pub fn decoded<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<Cow<'a, [u8]>, Undecodable> {
    pressgauge_protocol::decoded(headers.get(header::CONTENT_ENCODING).map(HeaderValue::as_bytes), body)
}
