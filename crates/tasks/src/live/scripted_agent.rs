//! Plays the model's part in `agent-tasks` as a competent agent would: it makes no mistake, and it never guesses.
//!
//! It knows the solution, and takes each step only if the request that arrived shows what that step rests on.

use pressgauge_protocol::{Part, Reply, Request};
use serde_json::json;

use super::world::{Call, PlannedCall};
use crate::tasks::tool_loop::{LOOK_AGAIN, ToolLoop};

const GIVING_UP: &str = "I cannot find what the next step needs.";

impl ToolLoop {
    /// Makes the next call of the solution. If something is missing, it looks for that once more, and then gives up.
    pub fn scripted_reply(&self, arrived: &Request) -> Reply {
        let made = calls_in(arrived);
        let call = self.next_planned(&made).and_then(|planned| match self.missing_for(&planned, arrived) {
            Some(text) => Some(Call::new(LOOK_AGAIN, json!({"text": text}))).filter(|call| !made.contains(call)),
            None => Some(planned.call),
        });
        match call.filter(|call| arrived.offers_tool(&call.tool)) {
            Some(call) => call.into_reply(made.len()),
            None => Reply::text(GIVING_UP),
        }
    }

    /// Whether the request lacks something that the next step rests on, so that a fetch could help.
    pub fn lacks_something_in(&self, arrived: &Request) -> bool {
        self.next_planned(&calls_in(arrived)).is_some_and(|planned| self.missing_for(&planned, arrived).is_some())
    }

    fn next_planned(&self, made: &[Call]) -> Option<PlannedCall> {
        let mut made = made.iter();
        self.world().solution().into_iter().find(|planned| !made.any(|call| *call == planned.call))
    }

    /// Gives the text by which to look for the first thing that is missing.
    fn missing_for(&self, planned: &PlannedCall, arrived: &Request) -> Option<String> {
        let whole = self.conversation_of_solution();
        let missing = planned.needs.iter().find(|(evidence, _)| !evidence.in_request(&whole).is_in(arrived));
        missing.map(|(_, text)| text.clone())
    }
}

fn calls_in(request: &Request) -> Vec<Call> {
    let calls = request.blocks.iter().filter_map(|block| match &block.part {
        Part::Call { tool, .. } => Some(Call::of(tool, &block.text)),
        _ => None,
    });
    calls.collect()
}
