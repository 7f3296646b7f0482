//! Joins several of a model's replies into one, without the calls to a tool that a proxy answers itself.

mod anthropic;
mod chat;
mod progress;
mod responses;
mod round;
mod usage;

use serde_json::Value;

use self::progress::Progress;
use self::round::{ReplyJoiner, Round};
use super::outline::{forces_tool_choice, tools};
use crate::raw::Object;
use crate::{Dialect, Edits, Error, RequestOutline, ToolCall, events};

/// Follows one client's request through all its rounds with the upstream.
///
/// Give it each reply whole, or event by event. What needs no change comes back byte for byte. If the
/// model [awaits results](Relay::awaited), send the [next request](Relay::follow_up).
pub struct Relay {
    dialect: Dialect,
    joiner: Box<dyn ReplyJoiner + Send + Sync>,
    round: Round,
}

impl Relay {
    pub fn new(dialect: Dialect, tool: &str) -> Relay {
        let joiner: Box<dyn ReplyJoiner + Send + Sync> = match dialect {
            Dialect::Chat => Box::<chat::Chat>::default(),
            Dialect::Responses => Box::<responses::Responses>::default(),
            Dialect::Anthropic => Box::<anthropic::Anthropic>::default(),
        };
        Relay { dialect, joiner, round: Round { tool: tool.to_owned(), is_first: true, ..Round::default() } }
    }

    /// Tells the relay the client's `User-Agent`, since clients differ in how they read `usage`.
    pub fn for_user_agent(mut self, user_agent: &str) -> Relay {
        self.round.client_ignores_zeros = user_agent.starts_with("claude-cli/");
        self
    }

    /// Returns what the client is to get in place of a whole reply, or `None` if the reply needs no change.
    pub fn reply(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let original = self.read_reply(body)?;
        if self.has_failed() {
            return None;
        }
        let mut reply = original.clone();
        self.joiner.reply(&mut reply, &mut self.round);
        (reply != original).then(|| self.joiner.write_reply(&reply, body))
    }

    /// Returns what the client is to get for one event of a stream, which may be nothing.
    pub fn event(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let was_closed = self.round.progress == Progress::Closed;
        let shown = match self.read_event(&bytes) {
            None if self.round.has_next_round => Vec::new(),
            None => bytes,
            Some(original) => {
                let mut event = original.clone();
                match self.joiner.event(&mut event, &mut self.round) {
                    false => Vec::new(),
                    true if event == original => bytes,
                    true if self.dialect == Dialect::Chat => events::unnamed(event).into(),
                    true => events::named(&event).into(),
                }
            }
        };
        // The total goes into a comment, which clients skip, so that none takes it for the size of its context.
        if !was_closed
            && self.is_over()
            && let Some(total) = self.total_usage()
        {
            return [format!(": pressgauge-usage-total {total}\n\n").into_bytes(), shown].concat();
        }
        shown
    }

    /// Notes how a whole reply ended, where the client gets it unchanged.
    pub fn watch_reply(&mut self, body: &[u8]) {
        self.read_reply(body);
    }

    /// Notes how far a stream has come, where the client gets it unchanged.
    pub fn watch_event(&mut self, bytes: &[u8]) {
        self.read_event(bytes);
    }

    /// Whether the model has finished this round's reply, with no error so far.
    pub fn is_answered(&self) -> bool {
        matches!(self.round.progress, Progress::Answered | Progress::Closed)
    }

    /// Whether the last round has come to its proper end.
    pub fn is_over(&self) -> bool {
        self.round.progress == Progress::Closed && !self.round.has_next_round
    }

    /// Whether the upstream reported an error in a reply that it began with 200.
    pub fn has_failed(&self) -> bool {
        self.round.progress == Progress::Failed
    }

    /// The usage of all rounds together, as in `input_tokens=20, output_tokens=6`, or `None` if there was only one.
    pub fn total_usage(&self) -> Option<String> {
        let counts = usage::list_counts(&self.round.total_usage(), "");
        (!self.round.is_first && !counts.is_empty()).then(|| counts.join(", "))
    }

    /// The calls whose results the model awaits. It awaits none where it also called a tool of the
    /// client, since the turn is then the client's.
    pub fn awaited(&self) -> &[ToolCall] {
        if self.round.has_next_round { &self.round.calls } else { &[] }
    }

    /// The request that follows `request`, with a result for each awaited call. In the last one the
    /// model cannot call the tool again.
    pub fn follow_up(&mut self, request: &[u8], results: &[String], is_last: bool) -> Result<Vec<u8>, Error> {
        let (root, mut edits) = (Object::root(request)?, Edits::default());
        let results: Vec<(&ToolCall, &str)> = self.round.calls.iter().zip(results.iter().map(String::as_str)).collect();
        self.joiner.follow_up(&root, &results, &mut edits);
        if is_last && forces_tool_choice(&root) {
            // The client must get a call, so the proxy's tool is removed instead.
            let proxy_calls = tools::all(&root).into_iter().filter(|tool| tools::name_of(tool) == self.round.tool);
            proxy_calls.for_each(|tool| edits.remove_element(&tool));
        } else if is_last {
            edits.set(&root, "tool_choice", self.joiner.tool_choice_none());
        }
        let earlier_usage = self.round.total_usage();
        let Round { tool, notes, client_ignores_zeros, .. } = std::mem::take(&mut self.round);
        self.round = Round { tool, notes, client_ignores_zeros, is_last, earlier_usage, ..Round::default() };
        edits.apply(request).ok_or_else(|| Error::shape("the model awaits no result"))
    }

    /// Takes the notes that [`RequestOutline::mend`] needs, each with its id. Store them before the client sees those ids.
    pub fn take_notes(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.round.notes)
    }

    fn read_reply(&mut self, body: &[u8]) -> Option<Value> {
        let reply = serde_json::from_slice::<Value>(body).ok().filter(Value::is_object);
        self.round.progress = Progress::of_whole(reply.as_ref());
        reply
    }

    fn read_event(&mut self, bytes: &[u8]) -> Option<Value> {
        let data = events::data(&String::from_utf8_lossy(bytes)).pop().unwrap_or_default();
        let event = serde_json::from_str::<Value>(&data).ok().filter(Value::is_object);
        self.round.progress = self.round.progress.after(&data, event.as_ref());
        self.round.has_next_round &= !self.has_failed();
        event
    }
}

impl RequestOutline<'_> {
    /// Puts right what the client could not know of the rounds that were hidden from it. `note` gives
    /// what [`Relay::take_notes`] had for an id.
    pub fn restore_hidden_state(&self, edits: &mut Edits, note: impl Fn(&str) -> Option<String>) {
        let note = |id: &str| if id.is_empty() { None } else { note(id) };
        match self.dialect {
            Dialect::Chat => {}
            Dialect::Responses => responses::restore_hidden_state(&self.root, edits, note),
            Dialect::Anthropic => anthropic::restore_hidden_state(&self.root, edits, note),
        }
    }
}
