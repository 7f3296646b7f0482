use std::time::Duration;

use pressgauge_run::Incident;
use pressgauge_stub::Exchange;
use pressgauge_wire::{Dialect, Headers, Reply};

const EXCERPT_CHARS: usize = 200;

/// One request from the client, with all that it caused.
pub struct Passage {
    pub(crate) sent: String,
    pub(crate) exchanges: Vec<Exchange>,
    pub(crate) received: Result<Received, Incident>,
    pub(crate) elapsed: Duration,
}

/// What came back to the client.
#[non_exhaustive]
pub struct Received {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Passage {
    /// What the stub saw, in order.
    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    pub fn received(&self) -> Option<&Received> {
        self.received.as_ref().ok()
    }

    /// The reply that the client got, or else what the proxy did, in words.
    pub fn reply(&self, dialect: Dialect) -> Result<Reply, String> {
        match &self.received {
            Err(Incident::Crash(cause) | Incident::Hang(cause)) => Err(cause.clone()),
            Err(_) => Err("it gave no reply".to_owned()),
            Ok(received) if !self.succeeded() => Err(received.refusal()),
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

    /// The time spent anywhere but in the stub.
    pub(crate) fn time_in_transit(&self) -> Duration {
        self.elapsed.saturating_sub(self.exchanges.iter().map(|exchange| exchange.busy).sum())
    }
}

impl Received {
    pub(crate) fn refusal(&self) -> String {
        let excerpt: String = String::from_utf8_lossy(&self.body).trim().chars().take(EXCERPT_CHARS).collect();
        format!("it answered with status {}: {excerpt}", self.status)
    }
}
