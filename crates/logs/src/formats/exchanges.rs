//! What the formats share that hold whole exchanges with a provider.

use anyhow::Result;
use indexmap::IndexMap;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{BilledUsage, Dialect, Digest, Receipt};

use crate::{Call, Conversation, LogFile, Prompt};

pub(super) struct SeenExchange<'a> {
    /// Only a chat request has a dialect.
    pub(super) dialect: Option<Dialect>,
    pub(super) body: &'a [u8],
    pub(super) status: u16,
    pub(super) reply: &'a [u8],
    pub(super) time: Option<i64>,
}

/// A client gives up on a refused request long before it has sent this many others that were refused.
const MAX_WAITING: usize = 32;

/// Counts a client's retries of a refused request once.
#[derive(Default)]
pub(super) struct ExchangeReader {
    /// A refused request waits here under the digest of its body, since the try that succeeds has the reply and the usage.
    refused: IndexMap<Digest, Call>,
}

impl ExchangeReader {
    /// What a client really sent cannot be mended, so a body that cannot be read is counted and not refused.
    pub(super) fn add(&mut self, exchange: SeenExchange<'_>, log: &mut LogFile<'_>) -> Result<()> {
        let Some(dialect) = exchange.dialect else {
            log.notes.leave_out("requests to other routes than the three chat APIs", 1);
            return Ok(());
        };
        let (Ok(request), Ok(body)) = (dialect.read_request(exchange.body), str::from_utf8(exchange.body)) else {
            log.notes.leave_out("chat requests whose body is missing or cannot be read", 1);
            return Ok(());
        };
        let (digest, is_refused) = (Digest::of(body), exchange.status >= 400);
        log.notes.leave_out("retries of a refused request", usize::from(self.refused.shift_remove(&digest).is_some()));
        let mut recorded = RecordedCall::from(Receipt::of_reply(exchange.reply));
        recorded.model = recorded.model.or(Some(request.settings.model).filter(|name| !name.is_empty()));
        recorded.time = exchange.time.or(recorded.time);
        recorded.usage = recorded.usage.or(is_refused.then(BilledUsage::default));
        let reply = dialect.read_reply(exchange.reply).ok();
        let call = Call { id: None, recorded, prompt: Prompt::Whole(dialect, body.to_owned()), reply };
        if !is_refused {
            return log.emit(Conversation::of_lone_call(call));
        }
        self.refused.insert(digest, call);
        let given_up = self.refused.len().saturating_sub(MAX_WAITING);
        self.refused.drain(..given_up).try_for_each(|(_, call)| log.emit(Conversation::of_lone_call(call)))
    }

    /// Hands on the refused requests that no retry made good.
    pub(super) fn finish(self, log: &mut LogFile<'_>) -> Result<()> {
        self.refused.into_values().try_for_each(|call| log.emit(Conversation::of_lone_call(call)))
    }
}
