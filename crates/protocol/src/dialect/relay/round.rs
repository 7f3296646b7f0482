//! The state of one round with the upstream, and what each dialect must implement to join rounds.

use serde_json::Value;

use super::progress::Progress;
use super::usage;
use crate::json::set;
use crate::raw::Object;
use crate::{Edits, ToolCall};

/// The result of a hidden call that the provider holds open, because the turn went to the client.
pub(super) const NOT_FETCHED_RESULT: &str = "This was not fetched. Call the tool again if you still need it.";

/// The state of the current round, in any dialect.
#[derive(Default)]
pub(super) struct Round {
    /// The name of the proxy's tool.
    pub(super) tool: String,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
    /// The calls to the proxy's tool.
    pub(super) calls: Vec<ToolCall>,
    pub(super) has_client_calls: bool,
    /// Whether the reply has ended, and another round is to follow.
    pub(super) has_next_round: bool,
    pub(super) progress: Progress,
    /// Whether the client takes a count of 0 at the end of a stream for no count.
    pub(super) client_ignores_zeros: bool,
    /// The sum of the usage of the earlier rounds.
    pub(super) earlier_usage: Value,
    pub(super) usage: Value,
    /// What the proxy must remember under each id, from this round and earlier ones, until it takes them.
    pub(super) notes: Vec<(String, String)>,
}

impl Round {
    /// Notes a call, and says whether it is to the proxy's tool.
    pub(super) fn is_proxy_call(&mut self, name: &Value) -> bool {
        let is_proxy_call = *name == self.tool;
        self.has_client_calls |= !is_proxy_call;
        is_proxy_call
    }

    /// Ends the round. Another follows if the reply is complete and calls only the proxy's tool.
    pub(super) fn end(&mut self, is_complete: bool) {
        self.has_next_round =
            is_complete && self.has_only_proxy_calls() && !self.is_last && self.progress != Progress::Failed;
    }

    pub(super) fn has_only_proxy_calls(&self) -> bool {
        !self.calls.is_empty() && !self.has_client_calls
    }

    /// Notes this round's usage, and makes it what the client is to be told.
    pub(super) fn merge_usage(&mut self, reply: &mut Value) {
        if let Some(usage) = reply.get_mut("usage").filter(|usage| usage.is_object()) {
            self.usage = usage.take();
            *usage = usage::for_client(&self.earlier_usage, &self.usage);
        }
    }

    pub(super) fn total_usage(&self) -> Value {
        usage::sum(&self.earlier_usage, &self.usage)
    }
}

/// Joins the replies of several rounds into one, in the shapes of one dialect.
pub(super) trait ReplyJoiner {
    /// Makes a whole reply into what the client is to get, if this round is the last.
    fn reply(&mut self, reply: &mut Value, round: &mut Round);
    /// Makes an event into what the client is to get. Returns `false` if the event is to be hidden.
    fn event(&mut self, event: &mut Value, round: &mut Round) -> bool;
    /// Ends a round: adds what the model said, and the results of its calls, to the request.
    fn follow_up(&mut self, request: &Object<'_>, results: &[(&ToolCall, &str)], edits: &mut Edits);
    /// Writes a changed reply, given the bytes that it was read from.
    fn write_reply(&self, reply: &Value, _original: &[u8]) -> Vec<u8> {
        reply.to_string().into()
    }
    /// The `tool_choice` that forbids every call.
    fn tool_choice_none(&self) -> &'static str {
        "\"none\""
    }
}

/// Gives an event the index under which the client knows its block or item. Returns `false` if that is hidden.
pub(super) fn renumber(event: &mut Value, index_field: &str, client_index: Option<usize>) -> bool {
    if let Some(index) = client_index {
        set(event, index_field, index);
    }
    client_index.is_some()
}
