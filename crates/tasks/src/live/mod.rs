//! Live tasks, in which each request follows from the model's earlier replies, and a check says whether the task was solved.

pub(crate) mod agent_tasks;
pub(crate) mod command;
mod scripted_agent;
pub(crate) mod tasks_file;
pub(crate) mod world;
mod worlds;

use serde::{Deserialize, Serialize};

use self::command::CommandTask;
use crate::tasks::tool_loop::ToolLoop;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum LiveTask {
    /// Our own tool loop works in a simulated world.
    Simulated(ToolLoop),
    /// The user's agent works in a folder.
    Command(Box<CommandTask>),
}
