//! The key of a live task, which is graded by what the agent did and not by what it said.

use pressgauge_protocol::Digest;
use serde::{Deserialize, Serialize};

use crate::{Answer, Grader, Mark, Score};

/// The check runs when the episode ends, and the record keeps its result.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskCheck {
    pub description: String,
    /// The digest of all else that makes the task what it is, such as its files and its agent.
    pub fingerprint: Digest,
}

#[typetag::serde(name = "task-check")]
impl Grader for TaskCheck {
    fn grade(&self, _: &Answer<'_>) -> Score {
        Score::new(Mark::CannotTell, None)
    }

    fn expected(&self) -> String {
        self.description.clone()
    }

    fn accepts_calls(&self) -> bool {
        true
    }

    fn is_live(&self) -> bool {
        true
    }
}
