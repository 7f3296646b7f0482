//! Tells the requests that ask a model from all others.

use axum::http::Method;
use axum::http::request::Parts;
use pressgauge_protocol::Dialect;

/// The dialect of a request that asks a model, or `None` for any other request.
pub fn dialect_of(head: &Parts) -> Option<Dialect> {
    if head.method == Method::POST { Dialect::at_path(head.uri.path()) } else { None }
}
