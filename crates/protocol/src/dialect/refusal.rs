//! Writes errors in the form that each provider gives them.

use serde_json::{Value, json};

use crate::{Dialect, events};

/// The reason why a server does not answer a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    BadRequest,
    ContextOverflow,
    NotFound,
    TooLarge,
    UpstreamFailed,
    /// The client was too slow in sending its request.
    TimedOut,
}

impl Dialect {
    /// The status and body with which a provider would refuse a request.
    pub fn refuse(self, refusal: Refusal, message: &str) -> (u16, String) {
        let (status, openai_code, anthropic_type) = match refusal {
            Refusal::BadRequest => (400, "invalid_request", "invalid_request_error"),
            Refusal::ContextOverflow => (400, "context_length_exceeded", "invalid_request_error"),
            Refusal::NotFound => (404, "unknown_url", "not_found_error"),
            Refusal::TooLarge => (413, "request_too_large", "request_too_large"),
            Refusal::UpstreamFailed => (502, "upstream_failed", "api_error"),
            Refusal::TimedOut => (408, "request_timeout", "timeout_error"),
        };
        let openai_type = if status < 500 { "invalid_request_error" } else { "server_error" };
        let body = match self {
            Dialect::Anthropic => json!({"type": "error", "error": {"type": anthropic_type, "message": message}}),
            _ => json!({"error": {"message": message, "type": openai_type, "param": null, "code": openai_code}}),
        };
        (status, body.to_string())
    }

    /// The event with which a provider reports a failure in the middle of a stream.
    pub fn stream_error(self, message: &str) -> String {
        self.error_event(&match self {
            Dialect::Chat => json!({"message": message, "type": "server_error"}),
            Dialect::Responses => json!({"code": "server_error", "message": message}),
            Dialect::Anthropic => json!({"type": "api_error", "message": message}),
        })
    }

    /// Turns a provider's refusal into an event, keeping its type and code. Returns `None` if the body holds no error.
    pub fn stream_error_from(self, refusal: &[u8]) -> Option<String> {
        let body: Value = serde_json::from_slice(refusal).ok()?;
        body["error"].is_object().then(|| self.error_event(&body["error"]))
    }

    fn error_event(self, error: &Value) -> String {
        match self {
            Dialect::Chat => events::unnamed(json!({"error": error})),
            Dialect::Responses => events::named(
                &json!({"type": "error", "code": error["code"], "message": error["message"], "param": error["param"]}),
            ),
            Dialect::Anthropic => events::named(&json!({"type": "error", "error": error})),
        }
    }
}
