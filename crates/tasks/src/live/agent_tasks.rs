//! The suite `agent-tasks`: seeded worlds of each kind in turn.

use anyhow::Result;
use pressgauge_grade::graders::task_check::TaskCheck;
use pressgauge_protocol::Digest;
use pressgauge_support::Random;

use super::LiveTask;
use super::world::World;
use super::worlds::KINDS;
use crate::tasks::tool_loop::ToolLoop;
use crate::{Case, Options};

const TASKS: usize = 200;
/// This keeps the suite's random numbers apart from those of the other generated suites.
const STREAM: u32 = 9;

pub(crate) fn cases(options: &Options) -> Result<Vec<Case>> {
    let case = |index: usize| {
        let (seed, dialect, stream) = (options.seed, options.dialect.unwrap_or_default(), options.stream);
        let (task, solution) = (ToolLoop { seed, index, dialect, stream, model: None }, world(seed, index).solution());
        let last_call = solution.last().map(|last| format!("{}({})", last.call.tool, last.call.arguments));
        // A run must not be resumed in a world that a later version has changed.
        let solved = task.conversation_of_solution();
        let fingerprint = Digest::of_all(solved.blocks.iter().map(|block| &block.text));
        let key = TaskCheck { description: last_call.unwrap_or_default(), fingerprint };
        let case = Case::new(format!("{}-{index}", KINDS[index % KINDS.len()].0), task.first_request()?, key.into());
        Ok(Case { dialect, skips_lead_in: true, live: Some(LiveTask::Simulated(task)), ..case })
    };
    (0..options.limit.unwrap_or(TASKS)).map(case).collect()
}

pub(crate) fn world(seed: u64, index: usize) -> Box<dyn World> {
    KINDS[index % KINDS.len()].1(&mut Random::stream(seed, STREAM, index))
}
