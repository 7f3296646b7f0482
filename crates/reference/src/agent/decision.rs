//! What was decided on one turn and does not follow from the conversation. Every later turn must write it alike.

use pressgauge_protocol::Digest;
use serde::{Deserialize, Serialize};

use crate::context::ClientContext;

/// Most turns have the default, which is not stored.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Decision {
    /// The model could not fetch on this turn, so nothing was left out of its observations.
    pub(super) could_not_fetch: bool,
    /// The model got the retrieval tool before this turn's observations were shrunk.
    pub(super) adds_tool: bool,
    /// The blocks that were masked, each by its turn and its reference.
    pub(super) masked: Vec<(usize, String)>,
}

impl Decision {
    pub(super) fn recall(context: &ClientContext, turn: &Digest) -> Option<Decision> {
        serde_json::from_str(&context.for_any_key().note(&subject(turn))?).ok()
    }

    /// Says whether the decision is stored. One that is not must not be acted on, since a restart would undo it.
    pub(super) fn remember(&self, context: &ClientContext, turn: &Digest) -> bool {
        serde_json::to_string(self).is_ok_and(|note| context.for_any_key().add_notes([(subject(turn), note)]))
    }
}

fn subject(turn: &Digest) -> String {
    format!("turn {turn}")
}
