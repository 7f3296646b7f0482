//! Joins several of a model's replies into one, without the calls to a tool that a proxy answers itself.

mod anthropic;
mod chat;
mod responses;

use serde_json::Value;

use super::Dialect;
use super::outline::forces_tool_choice;
use crate::raw::{Node, Object};
use crate::{Edits, Error, ToolCall, events};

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

    /// What the client is to get in place of a whole reply; `None` if it needs no change.
    pub fn reply(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let original = serde_json::from_slice::<Value>(body).ok().filter(Value::is_object)?;
        let mut reply = original.clone();
        self.splicer.reply(&mut reply, &mut self.round);
        (reply != original).then(|| self.splicer.written(&reply, body))
    }

    /// What the client is to get for one event of a stream, which may be nothing.
    pub fn event(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let data = events::data(&String::from_utf8_lossy(&bytes)).pop().unwrap_or_default();
        let Some(original) = serde_json::from_str::<Value>(&data).ok().filter(Value::is_object) else {
            return if self.round.goes_on { Vec::new() } else { bytes };
        };
        let mut event = original.clone();
        match self.splicer.event(&mut event, &mut self.round) {
            false => Vec::new(),
            true if event == original => bytes,
            true if self.dialect == Dialect::Chat => events::unnamed(event).into(),
            true => events::named(&event).into(),
        }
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
                let is_ours = |tool: &Object<'_>| {
                    tool.get("function").and_then(Node::object).as_ref().unwrap_or(tool).string("name")
                        == self.round.tool
                };
                root.objects("tools")?.iter().filter(|tool| is_ours(tool)).for_each(|tool| edits.remove_element(tool));
            }
            true => edits.set(&root, "tool_choice", self.splicer.no_tools().to_owned()),
            false => {}
        }
        let (tool, earlier_usage) = (std::mem::take(&mut self.round.tool), self.round.total_usage());
        self.round = Round { tool, is_last, earlier_usage, ..Round::default() };
        edits.apply(request).ok_or_else(|| Error::shape("the model awaits no result"))
    }

    /// What must be remembered under each of some ids before the client sees them, for
    /// [`Outline::mend`](super::Outline::mend).
    pub fn take_notes(&mut self) -> Vec<(String, String)> {
        self.splicer.take_notes()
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
        self.goes_on = is_complete && self.has_only_ours() && !self.is_last;
    }

    fn has_only_ours(&self) -> bool {
        !self.calls.is_empty() && !self.has_other_calls
    }

    /// Notes this round's usage, and makes it that of all rounds.
    fn count(&mut self, holder: &mut Value) {
        if let Some(usage) = holder.get_mut("usage").filter(|usage| usage.is_object()) {
            self.usage = usage.take();
            *usage = self.total_usage();
        }
    }

    fn total_usage(&self) -> Value {
        sum(&self.earlier_usage, &self.usage)
    }
}

fn sum(earlier: &Value, later: &Value) -> Value {
    match (earlier, later) {
        (Value::Object(old), Value::Object(new)) => {
            old.keys().chain(new.keys()).map(|key| (key.clone(), sum(&earlier[key], &later[key]))).collect()
        }
        (Value::Number(old), Value::Number(new)) => match old.as_u64().zip(new.as_u64()) {
            Some((old, new)) => old.saturating_add(new).into(),
            None => old.as_f64().zip(new.as_f64()).map(|(old, new)| old + new).into(),
        },
        (_, Value::Null) => earlier.clone(),
        _ => later.clone(),
    }
}

/// Sets a field. Unlike indexing, it leaves alone a value that an upstream sent in another shape.
fn set(object: &mut Value, name: &str, value: impl Into<Value>) {
    object.as_object_mut().map(|fields| fields.insert(name.to_owned(), value.into()));
}

/// Adds a piece of streamed text to a field.
fn extend(object: &mut Value, name: &str, piece: &Value) {
    match (object.get_mut(name), piece) {
        (Some(Value::String(text)), Value::String(piece)) => text.push_str(piece),
        (_, Value::String(_)) => set(object, name, piece.clone()),
        _ => {}
    }
}
