//! A task of several steps, of which both the requests and the replies are fixed.

use pressgauge_protocol::Dialect;

use crate::{EpisodeSoFar, NextStep, ScriptedStep, Task};

pub struct ScriptedConversation {
    pub dialect: Dialect,
    pub steps: Vec<ScriptedStep>,
}

impl Task for ScriptedConversation {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn next_step(&self, so_far: &EpisodeSoFar) -> Option<NextStep> {
        self.steps.get(so_far.replies.len()).cloned().map(NextStep::Scripted)
    }
}
