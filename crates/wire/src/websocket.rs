//! Requests for a WebSocket, which neither the stub nor a proxy serves.

/// The words of the refusal. Its status must be 426: on that, and on no other, Codex turns to HTTP at once.
pub const NO_WEBSOCKETS: &str = "WebSockets are not supported; send the request over HTTP";

/// `protocols` are the values of a request's `Upgrade` header. An offer of another protocol, such as the `h2c` of
/// Java's client, comes with a request that expects its answer.
pub fn asks_for_websocket(protocols: impl IntoIterator<Item = impl AsRef<[u8]>>) -> bool {
    protocols.into_iter().any(|protocol| protocol.as_ref().eq_ignore_ascii_case(b"websocket"))
}
