//! A later turn of a recorded conversation, whose turn before is an episode of its own.

use pressgauge_protocol::Dialect;

use crate::earlier_turn::previous_turn;
use crate::{EpisodeSoFar, NextStep, Task};

pub struct ConversationTurn<'a> {
    pub dialect: Dialect,
    pub request: &'a str,
}

impl Task for ConversationTurn<'_> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn next_step(&self, so_far: &EpisodeSoFar) -> Option<NextStep> {
        let lead_in = || if so_far.is_history_new_to_proxy { previous_turn(self.dialect, self.request) } else { None };
        so_far.lead_in_then(lead_in, self.request)
    }
}
