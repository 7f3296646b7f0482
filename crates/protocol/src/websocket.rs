//! Recognises requests for a WebSocket, which neither the stub nor a proxy serves.

/// The message that refuses a WebSocket. Send it with status 426, the only one on which Codex turns to HTTP at once.
pub const NO_WEBSOCKETS: &str = "WebSockets are not supported; send the request over HTTP";

/// Whether the values of a request's `Upgrade` header ask for a WebSocket. A request that offers another protocol,
/// such as the `h2c` of Java's client, still expects an ordinary answer.
pub fn asks_for_websocket(protocols: impl IntoIterator<Item = impl AsRef<[u8]>>) -> bool {
    protocols.into_iter().any(|protocol| protocol.as_ref().eq_ignore_ascii_case(b"websocket"))
}
