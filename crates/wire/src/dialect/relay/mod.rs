//! Joins several of a model's replies into one, without the calls to a tool that a proxy answers itself.

mod anthropic;
mod chat;
mod progress;
mod responses;
pub(super) mod thread;
mod usage;

use serde_json::Value;

use self::progress::Progress;
use super::outline::{forces_tool_choice, tools};
use super::{Dialect, Outline};
use crate::raw::Object;
use crate::{Edits, Error, ToolCall, events};

/// The result of a hidden call that the provider holds open, because the turn went to the client.
const UNANSWERED: &str = "This was not fetched. Call the tool again if you still need it.";

/// One client's request, over all its rounds with the upstream.
///
/// Give it each reply whole, or event by event. What needs no change comes back byte for byte. If the
/// model [awaits results](Relay::awaited), send the [next request](Relay::follow_up).
pub struct Relay {
    dialect: Dialect,
    splicer: Box<dyn Splicer + Send + Sync>,
    round: Round,
}

/// What is known of the current round, in any dialect.
#[derive(Default)]
struct Round {
    tool: String,
    is_first: bool,
    is_last: bool,
    /// The calls to the proxy's tool.
    calls: Vec<ToolCall>,
    has_other_calls: bool,
    /// Whether the reply has ended, and another round is to follow.
    goes_on: bool,
    progress: Progress,
    /// Whether the client takes a count of 0 at the end of a stream for no count.
    client_ignores_zeros: bool,
    /// The sum of the earlier rounds.
    earlier_usage: Value,
    usage: Value,
}

trait Splicer {
    /// Makes a whole reply into what the client is to get, if this round is the last.
    fn reply(&mut self, reply: &mut Value, round: &mut Round);
    /// Makes an event into what the client is to get; `false` if it is to get none.
    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool;
    /// Ends a round: adds what the model said, and the results of its calls, to the request.
    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits);
    /// The bytes of a changed reply, given those that it was read from.
    fn written(&self, reply: &Value, _original: &[u8]) -> Vec<u8> {
        reply.to_string().into()
    }
    /// The `tool_choice` that forbids every call.
    fn no_tools(&self) -> &'static str {
        "\"none\""
    }
    fn take_notes(&mut self) -> Vec<(String, String)> {
        Vec::new()
    }
}

impl Relay {
    pub fn new(dialect: Dialect, tool: &str) -> Relay {
        let splicer: Box<dyn Splicer + Send + Sync> = match dialect {
            Dialect::Chat => Box::<chat::Chat>::default(),
            Dialect::Responses => Box::<responses::Responses>::default(),
            Dialect::Anthropic => Box::<anthropic::Anthropic>::default(),
        };
        Relay { dialect, splicer, round: Round { tool: tool.to_owned(), is_first: true, ..Round::default() } }
    }

    /// Tells the relay the client's `User-Agent`, since clients differ in how they read `usage`.
    pub fn for_user_agent(mut self, user_agent: &str) -> Relay {
        self.round.client_ignores_zeros = user_agent.starts_with("claude-cli/");
        self
    }

    /// What the client is to get in place of a whole reply; `None` if it needs no change.
    pub fn reply(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let original = self.read_reply(body).filter(|_| !self.has_failed())?;
        let mut reply = original.clone();
        self.splicer.reply(&mut reply, &mut self.round);
        (reply != original).then(|| self.splicer.written(&reply, body))
    }

    /// What the client is to get for one event of a stream, which may be nothing.
    pub fn event(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let was_closed = self.round.progress == Progress::Closed;
        let shown = match self.read_event(&bytes) {
            None if self.round.goes_on => Vec::new(),
            None => bytes,
            Some(original) => {
                let mut event = original.clone();
                match self.splicer.event(&mut event, &mut self.round) {
                    false => Vec::new(),
                    true if event == original => bytes,
                    true if self.dialect == Dialect::Chat => events::unnamed(event).into(),
                    true => events::named(&event).into(),
                }
            }
        };
        // Clients skip a comment, so there the total cannot be taken for the size of the context.
        match (!was_closed && self.is_over()).then(|| self.total_usage()).flatten() {
            Some(total) => [format!(": pressgauge-usage-total {total}\n\n").into_bytes(), shown].concat(),
            None => shown,
        }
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
        self.round.progress == Progress::Closed && !self.round.goes_on
    }

    /// Whether the upstream reported an error in a reply that it began with 200.
    pub fn has_failed(&self) -> bool {
        self.round.progress == Progress::Failed
    }

    /// What all rounds together used, as in `input_tokens=20, output_tokens=6`; `None` if there was only one.
    pub fn total_usage(&self) -> Option<String> {
        let counts = (!self.round.is_first).then(|| usage::listed(&self.round.total_usage(), ""))?;
        (!counts.is_empty()).then(|| counts.join(", "))
    }

    /// The calls whose results the model awaits. It awaits none where it also called a tool of the
    /// client, since the turn is then the client's.
    pub fn awaited(&self) -> &[ToolCall] {
        if self.round.goes_on { &self.round.calls } else { &[] }
    }

    /// The request that follows `request`, with a result for each awaited call. In the last one the
    /// model cannot call the tool again.
    pub fn follow_up(&mut self, request: &[u8], results: &[String], is_last: bool) -> Result<Vec<u8>, Error> {
        let (root, mut edits) = (Object::root(request)?, Edits::default());
        let results: Vec<(&ToolCall, &str)> = self.round.calls.iter().zip(results.iter().map(String::as_str)).collect();
        self.splicer.follow_up(&root, &results, &mut edits);
        match is_last {
            // The client must get a call, so it is our tool that goes.
            true if forces_tool_choice(&root) => {
                let ours = tools::all(&root).into_iter().filter(|tool| tools::name_of(tool) == self.round.tool);
                ours.for_each(|tool| edits.remove_element(&tool));
            }
            true => edits.set(&root, "tool_choice", self.splicer.no_tools().to_owned()),
            false => {}
        }
        let (tool, earlier_usage) = (std::mem::take(&mut self.round.tool), self.round.total_usage());
        let client_ignores_zeros = self.round.client_ignores_zeros;
        self.round = Round { tool, is_last, earlier_usage, client_ignores_zeros, ..Round::default() };
        edits.apply(request).ok_or_else(|| Error::shape("the model awaits no result"))
    }

    /// What must be remembered under each of some ids before the client sees them, for
    /// [`Outline::mend`].
    pub fn take_notes(&mut self) -> Vec<(String, String)> {
        self.splicer.take_notes()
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
        self.round.goes_on &= !self.has_failed();
        event
    }
}

impl Outline<'_> {
    /// Puts right what the client could not know of the rounds that were hidden from it. `note` gives
    /// what [`Relay::take_notes`] had for an id.
    pub fn mend(&self, edits: &mut Edits, note: impl Fn(&str) -> Option<String>) {
        let note = |id: &str| note(Some(id).filter(|id| !id.is_empty())?);
        match self.dialect {
            Dialect::Chat => {}
            Dialect::Responses => responses::mend(&self.root, edits, note),
            Dialect::Anthropic => thread::mend(&self.root, edits, note),
        }
    }
}

impl Round {
    /// Notes a call, and says whether it is to the proxy's tool.
    fn is_ours(&mut self, name: &Value) -> bool {
        let is_ours = *name == self.tool;
        self.has_other_calls |= !is_ours;
        is_ours
    }

    fn end(&mut self, is_complete: bool) {
        self.goes_on = is_complete && self.has_only_ours() && !self.is_last && self.progress != Progress::Failed;
    }

    fn has_only_ours(&self) -> bool {
        !self.calls.is_empty() && !self.has_other_calls
    }

    /// Notes this round's usage, and makes it what the client is to be told.
    fn count(&mut self, holder: &mut Value) {
        if let Some(usage) = holder.get_mut("usage").filter(|usage| usage.is_object()) {
            self.usage = usage.take();
            *usage = usage::for_client(&self.earlier_usage, &self.usage);
        }
    }

    fn total_usage(&self) -> Value {
        usage::sum(&self.earlier_usage, &self.usage)
    }
}

/// Gives `later` the fields that only `earlier` has, so that what a hidden round said is not lost.
fn carry_over(earlier: &Value, later: &mut Value, except: &[&str]) {
    for (name, value) in earlier.as_object().into_iter().flatten() {
        if !value.is_null() && later[name].is_null() && !except.contains(&name.as_str()) {
            set(later, name, value.clone());
        }
    }
}

/// Sets a field. Unlike indexing, it leaves alone a value that an upstream sent in another shape.
fn set(object: &mut Value, name: &str, value: impl Into<Value>) {
    object.as_object_mut().map(|fields| fields.insert(name.to_owned(), value.into()));
}

/// Adds a streamed piece to a field: texts and lists grow, and any other value replaces the last.
fn extend(object: &mut Value, name: &str, piece: &Value) {
    match (object.get_mut(name), piece) {
        (Some(Value::String(text)), Value::String(piece)) => text.push_str(piece),
        (Some(Value::Array(items)), Value::Array(piece)) => items.extend_from_slice(piece),
        (_, Value::Null) => {}
        _ => set(object, name, piece.clone()),
    }
}
