//! A task of one request that is known in advance.

use pressgauge_protocol::Dialect;

use crate::earlier_turn::turn_of_newest_result;
use crate::{EpisodeSoFar, NextStep, Task};

pub struct FixedRequest<'a> {
    pub dialect: Dialect,
    pub request: &'a str,
    /// Whether the turn in which the newest tool result first appeared is played first, if there was such a turn.
    pub has_lead_in: bool,
}

impl Task for FixedRequest<'_> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn next_step(&self, so_far: &EpisodeSoFar) -> Option<NextStep> {
        let lead_in = || if self.has_lead_in { turn_of_newest_result(self.dialect, self.request) } else { None };
        so_far.lead_in_then(lead_in, self.request)
    }
}
