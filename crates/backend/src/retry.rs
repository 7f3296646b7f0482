//! One request to a model server, tried again where that can help.
//!
//! As in the providers' own clients, that is after a failed connection, a timeout, and the statuses
//! 408, 409, 429 and 500 upwards, unless `x-should-retry` says otherwise or a quota is used up.

use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Endpoint;
use crate::connection::Connection;

const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// A server that asks for a longer wait is treated as gone.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_MESSAGE_CHARS: usize = 300;

struct FailedAttempt {
    kind: FailureKind,
    retry_after: Option<Duration>,
    cause: String,
}

#[derive(Clone, Copy, PartialEq)]
enum FailureKind {
    /// The same request would be refused again.
    Refusal,
    Hang,
    Fault,
    /// The connection failed, perhaps because the server is starting again.
    Gone,
    Busy,
}

/// Sends a request until `read` accepts its reply. Returns `None` if the prompt does not fit the window.
pub(crate) async fn send<T>(
    server: &Connection,
    request: impl Fn() -> RequestBuilder,
    read: impl Fn(Value) -> Result<T>,
) -> Result<Option<T>> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let paused_until = || *server.paused_until.borrow();
        while paused_until() > Instant::now() {
            sleep_until(paused_until()).await;
        }
        let read =
            |reply: Value| read(reply).map_err(|error| FailedAttempt::new(FailureKind::Fault, format!("{error:#}")));
        let failure = match send_once(request()).await.and_then(|reply| reply.map(read).transpose()) {
            Ok(reply) => return Ok(reply),
            Err(failure) => failure,
        };
        if attempts >= failure.kind.attempts() || failure.retry_after > Some(LONGEST_RETRY_AFTER) {
            let wait = failure.retry_after.map(|wait| format!(", and asks to wait {} s", wait.as_secs()));
            let cause = server.key.iter().fold(failure.cause, |cause, key| cause.replace(key, "[redacted]"));
            let cause: String = cause.chars().take(MAX_MESSAGE_CHARS).collect();
            return Err(anyhow!("{} {cause}{}", server.name, wait.unwrap_or_default()));
        }
        tracing::warn!(attempts, server = server.name, "a request failed, and is tried again");
        match failure.retry_after.filter(|wait| !wait.is_zero()) {
            // The limit is the server's, so it holds for every lane.
            Some(wait) => server.paused_until.send_modify(|until| *until = (Instant::now() + wait).max(*until)),
            None => sleep((FIRST_PAUSE * (1 << (attempts - 1))).min(LONGEST_PAUSE)).await,
        }
        server.ensure_running(failure.kind == FailureKind::Hang).await?;
    }
}

/// Reads a document, and waits for a server that is busy or loading. Returns `None` if it has no such path.
pub(crate) async fn query(server: &Connection, path: &str) -> Result<Option<Value>> {
    let request = || server.query(Method::GET, path);
    if request().send().await.is_ok_and(|response| matches!(response.status().as_u16(), 404 | 405 | 501)) {
        return Ok(None);
    }
    send(server, request, Ok).await
}

async fn send_once(request: RequestBuilder) -> Result<Option<Value>, FailedAttempt> {
    let mut response = request.send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await?.filter(|_| body.len() <= MAX_REPLY_BYTES) {
        body.extend_from_slice(&chunk);
    }
    let (status, reply) = (response.status(), serde_json::from_slice::<Value>(&body).ok());
    let problem = match reply {
        Some(reply) if status.is_success() && reply["error"].is_null() => return Ok(Some(reply)),
        Some(reply) if is_overflow(status, &reply.to_string()) => return Ok(None),
        Some(reply) => {
            let message = [&reply["error"], &reply["error"]["message"], &reply["message"], &reply["detail"]];
            message.into_iter().find_map(Value::as_str).unwrap_or("no reason given").to_owned()
        }
        None => "its reply is not JSON".to_owned(),
    };
    let cure = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => format!(" (put its key in {})", Endpoint::KEY_VARIABLE),
        _ => String::new(),
    };
    let is_out_of_quota = String::from_utf8_lossy(&body).contains("insufficient_quota");
    let kind = match (header(response.headers(), "x-should-retry"), status.as_u16()) {
        (Some("false"), _) => FailureKind::Refusal,
        _ if is_out_of_quota => FailureKind::Refusal,
        (_, 429 | 503 | 529) => FailureKind::Busy,
        (Some("true"), _) | (_, 200..300 | 408 | 409 | 500..) => FailureKind::Fault,
        _ => FailureKind::Refusal,
    };
    Err(FailedAttempt {
        kind,
        retry_after: retry_after(response.headers()),
        cause: format!("answered {status}{cure}: {problem}"),
    })
}

/// Recognises an overflow by the words that Ollama, llama.cpp, vLLM and OpenAI have for it.
fn is_overflow(status: StatusCode, error: &str) -> bool {
    let phrases =
        ["maximum context length", "maximum model length", "context length is only", "context_length_exceeded"];
    let is_said =
        (error.contains("exceeds") && error.contains("context")) || phrases.iter().any(|phrase| error.contains(phrase));
    is_said && matches!(status.as_u16(), 400 | 413 | 422)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str, seconds_each: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * seconds_each).ok()
    };
    let date =
        || httpdate::parse_http_date(header(headers, "retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    number("retry-after-ms", 1e-3).or_else(|| number("retry-after", 1.0)).or_else(date)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

impl FailureKind {
    fn attempts(self) -> u32 {
        match self {
            FailureKind::Refusal => 1,
            FailureKind::Hang => 2,
            FailureKind::Fault => 3,
            FailureKind::Gone => 5,
            FailureKind::Busy => 10,
        }
    }
}

impl FailedAttempt {
    fn new(kind: FailureKind, cause: String) -> FailedAttempt {
        FailedAttempt { kind, retry_after: None, cause }
    }
}

impl From<reqwest::Error> for FailedAttempt {
    fn from(error: reqwest::Error) -> FailedAttempt {
        if error.is_timeout() && !error.is_connect() {
            return FailedAttempt::new(FailureKind::Hang, "gave no answer in time (--model-timeout)".to_owned());
        }
        FailedAttempt::new(
            FailureKind::Gone,
            format!("does not answer: {}", anyhow::Error::from(error.without_url()).root_cause()),
        )
    }
}
