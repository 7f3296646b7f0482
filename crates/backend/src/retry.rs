//! One request to a model server, tried again where that can help.
//!
//! As in the providers' own clients, that is after a failed connection, a timeout, and the statuses
//! 408, 409, 429 and 500 upwards, unless `x-should-retry` says otherwise or a quota is used up.

use std::fmt::Display;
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

pub(crate) struct FailedAttempt {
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
    let read = |reply: Value| read(reply).map_err(FailedAttempt::fault);
    until_done(server, || async { send_once(request()).await?.map(read).transpose() }).await
}

/// Makes an attempt again and again, for as long as its failures allow.
pub(crate) async fn until_done<T, F: Future<Output = Result<T, FailedAttempt>>>(
    server: &Connection,
    attempt: impl Fn() -> F,
) -> Result<T> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let paused_until = || *server.paused_until.borrow();
        while paused_until() > Instant::now() {
            sleep_until(paused_until()).await;
        }
        let failure = match attempt().await {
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
    let status = response.status();
    match serde_json::from_slice::<Value>(&body) {
        Ok(reply) if status.is_success() && reply["error"].is_null() => Ok(Some(reply)),
        Ok(reply) if matches!(status.as_u16(), 400 | 413 | 422) && tells_of_overflow(&reply.to_string()) => Ok(None),
        _ => Err(FailedAttempt::of_reply(status, response.headers(), &body)),
    }
}

/// Finds the message in the body of an error.
pub(crate) fn problem_in(body: &[u8]) -> String {
    let Ok(reply) = serde_json::from_slice::<Value>(body) else { return "its reply is not JSON".to_owned() };
    let message = [&reply["error"], &reply["error"]["message"], &reply["message"], &reply["detail"]];
    message.into_iter().find_map(Value::as_str).unwrap_or("no reason given").to_owned()
}

/// Whether an error says, in the words of OpenAI or Anthropic, that the account has no money left.
pub(crate) fn tells_of_empty_account(error: &str) -> bool {
    let phrases = ["insufficient_quota", "credit_balance", "credit balance", "spend_limit", "usage limits"];
    phrases.iter().any(|phrase| error.contains(phrase))
}

/// Recognises an overflow by the words that Ollama, llama.cpp, vLLM, OpenAI and Anthropic have for it.
pub(crate) fn tells_of_overflow(error: &str) -> bool {
    let phrases = [
        "maximum context length",
        "maximum model length",
        "context length is only",
        "context_length_exceeded",
        "prompt is too long",
    ];
    (error.contains("exceeds") && error.contains("context")) || phrases.iter().any(|phrase| error.contains(phrase))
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

    /// Stands for a reply that makes no sense, or that broke off.
    pub(crate) fn fault(error: impl Display) -> FailedAttempt {
        FailedAttempt::new(FailureKind::Fault, format!("{error:#}"))
    }

    /// Stands for a request that must not be sent again.
    pub(crate) fn refusal(error: impl Display) -> FailedAttempt {
        FailedAttempt::new(FailureKind::Refusal, format!("{error:#}"))
    }

    /// Stands for a stream in which the server reports that it is overloaded.
    pub(crate) fn busy(error: impl Display) -> FailedAttempt {
        FailedAttempt::new(FailureKind::Busy, format!("{error:#}"))
    }

    pub(crate) fn of_reply(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> FailedAttempt {
        let cure = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => format!(" (put its key in {})", Endpoint::KEY_VARIABLE),
            _ => String::new(),
        };
        let kind = match (header(headers, "x-should-retry"), status.as_u16()) {
            (Some("false"), _) => FailureKind::Refusal,
            _ if tells_of_empty_account(&String::from_utf8_lossy(body)) => FailureKind::Refusal,
            (_, 429 | 503 | 529) => FailureKind::Busy,
            (Some("true"), _) | (_, 200..300 | 408 | 409 | 500..) => FailureKind::Fault,
            _ => FailureKind::Refusal,
        };
        FailedAttempt {
            kind,
            retry_after: retry_after(headers),
            cause: format!("answered {status}{cure}: {}", problem_in(body)),
        }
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
