//! The seam between the harness and whatever decides which request comes next.

use pressgauge_protocol::{Dialect, Reply};
use pressgauge_record::Ending;

/// The client's side of an episode.
pub trait Task {
    fn dialect(&self) -> Dialect;

    /// Gives the next step, or `None` when the episode is over.
    fn next_step(&self, so_far: &EpisodeSoFar) -> Option<NextStep>;

    /// Says what has become of a live task. Any other is graded by its last reply.
    fn ending(&self, _so_far: &EpisodeSoFar) -> Option<Ending> {
        None
    }
}

#[derive(Debug, Default)]
pub struct EpisodeSoFar {
    /// Whether the proxy may not have seen the history that the episode starts from, as it has not after a restart.
    pub is_history_new_to_proxy: bool,
    pub has_played_lead_in: bool,
    /// The reply to each step after the lead-in.
    pub replies: Vec<Reply>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum NextStep {
    /// The run's back end answers this request.
    Ask(String),
    /// This request is a step like any other, but its reply is fixed.
    Scripted(ScriptedStep),
    /// This request repeats an earlier turn, so that the proxy meets the history as it would in use.
    LeadIn(ScriptedStep),
}

/// A request, with the reply that the stub is to give.
#[derive(Debug, Clone, PartialEq)]
pub struct ScriptedStep {
    pub request: String,
    pub reply: Reply,
}

impl EpisodeSoFar {
    /// The next step of an episode that has one request, and perhaps a lead-in before it.
    pub(crate) fn lead_in_then(
        &self,
        lead_in: impl FnOnce() -> Option<ScriptedStep>,
        request: &str,
    ) -> Option<NextStep> {
        if !self.replies.is_empty() {
            return None;
        }
        let lead_in = if self.has_played_lead_in { None } else { lead_in() };
        Some(lead_in.map_or_else(|| NextStep::Ask(request.to_owned()), NextStep::LeadIn))
    }
}
