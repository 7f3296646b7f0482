//! What one request of the client caused.

use std::time::Duration;

use pressgauge_protocol::{Dialect, Digest, Headers, Reply, without_credentials};
use pressgauge_record::{Incident, ServedBy};
use pressgauge_stub::Exchange;

use crate::proxy::secrets::Secrets;

const EXCERPT_CHARS: usize = 200;
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(65);

/// One request from the client, with all that it caused.
pub struct StepTrace {
    pub(crate) sent: String,
    pub(crate) exchanges: Vec<Exchange>,
    pub(crate) received: Result<ClientResponse, Incident>,
    pub(crate) elapsed: Duration,
    /// If a user's agent sent the request, this has its dialect and its headers that switch on features.
    pub(crate) agent: Option<(Dialect, Headers)>,
}

/// What came back to the client.
pub struct ClientResponse {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl StepTrace {
    /// What the stub saw, in order.
    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    pub fn received(&self) -> Option<&ClientResponse> {
        self.received.as_ref().ok()
    }

    /// Gives the reply that the client got, or else says in words what the proxy did.
    pub fn reply(&self, dialect: Dialect) -> Result<Reply, String> {
        match &self.received {
            Err(Incident::Crash(cause) | Incident::Hang(cause)) => Err(cause.clone()),
            Err(_) => Err("it gave no reply".to_owned()),
            Ok(received) if !self.succeeded() => Err(received.describe_refusal()),
            Ok(received) => {
                dialect.read_reply(&received.body).map_err(|error| format!("its reply cannot be read: {error}"))
            }
        }
    }

    pub fn is_hang(&self) -> bool {
        matches!(self.received, Err(Incident::Hang(_)))
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.received().is_some_and(|received| (200..300).contains(&received.status))
    }

    /// Whether an exchange may belong to an earlier step. None does if there was only one, and the client got its reply,
    /// which is known by its id.
    pub(crate) fn may_hold_late_request(&self) -> bool {
        let came_back = |exchange: &Exchange| {
            let id = Digest::of(&exchange.body).short();
            self.received().is_some_and(|received| String::from_utf8_lossy(&received.body).contains(&id))
        };
        self.exchanges.len() > 1 || !self.exchanges.iter().all(came_back)
    }

    /// Whether the model's server would not take the prompt. An agent may then try another.
    pub(crate) fn was_turned_down(&self) -> bool {
        self.exchanges
            .last()
            .is_some_and(|exchange| matches!(exchange.served, ServedBy::Overflow | ServedBy::Refused(_)))
    }

    pub(crate) fn was_delayed(&self) -> bool {
        self.exchanges.iter().any(|exchange| exchange.was_delayed)
    }

    /// The time to wait before the request is sent again, which is none unless the proxy has applied a rate limit.
    pub(crate) fn time_to_wait(&self) -> Duration {
        let Some(received) = self.received().filter(|received| received.status == 429) else { return Duration::ZERO };
        let seconds = received.headers.get("retry-after").and_then(|seconds| seconds.trim().parse().ok());
        let asked_for = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        asked_for.unwrap_or(Duration::from_secs(1)).min(MAX_RATE_LIMIT_WAIT)
    }

    /// Takes an agent's credentials out of all that will be recorded.
    pub(crate) fn scrub(&mut self, secrets: &Secrets) {
        self.sent = secrets.scrub(&String::from_utf8_lossy(&without_credentials(self.sent.as_bytes())));
        self.exchanges.iter_mut().for_each(|exchange| secrets.scrub_exchange(exchange));
        self.received.iter_mut().for_each(|received| secrets.scrub_bytes(&mut received.body));
    }

    /// The time spent anywhere but in the stub.
    pub(crate) fn time_in_transit(&self) -> Duration {
        self.elapsed.saturating_sub(self.exchanges.iter().map(|exchange| exchange.busy).sum())
    }
}

impl ClientResponse {
    pub(crate) fn describe_refusal(&self) -> String {
        let excerpt: String = String::from_utf8_lossy(&self.body).trim().chars().take(EXCERPT_CHARS).collect();
        format!("it answered with status {}: {excerpt}", self.status)
    }
}
