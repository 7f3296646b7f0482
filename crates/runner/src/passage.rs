use std::time::Duration;

use pressgauge_run::Incident;
use pressgauge_stub::Exchange;
use pressgauge_wire::{Dialect, Digest, Headers, Reply};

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

/// Something that took one or more requests.
pub(crate) trait Passages {
    fn passages(&self) -> impl Iterator<Item = &Passage>;

    fn succeeded(&self) -> bool {
        self.passages().last().is_some_and(Passage::succeeded)
    }
}

impl Passages for Vec<Passage> {
    fn passages(&self) -> impl Iterator<Item = &Passage> {
        self.iter()
    }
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

    /// `false` if there was no exchange, or one whose reply, known by its id, is what the client got.
    pub(crate) fn may_hold_a_stray(&self) -> bool {
        let came_back = |exchange: &Exchange| {
            let id = Digest::of(&exchange.body).short();
            self.received().is_some_and(|received| String::from_utf8_lossy(&received.body).contains(&id))
        };
        self.exchanges.len() > 1 || !self.exchanges.iter().all(came_back)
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
