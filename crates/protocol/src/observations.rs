//! Which blocks of a request are observations: what an agent's actions gave back, as against what anyone wrote.

use crate::{Block, Part, Request};

/// Agents that use no tool calls hand a command's output back as a user's message, which opens in one of these ways.
const OPENINGS: [&str; 11] = [
    "<returncode>",
    "<exception>",
    "{\"returncode\"",
    "<output>",
    "<observation>",
    "observation:",
    "<tool_response>",
    "<tool_result>",
    "<function_results>",
    "call id:",
    "execution result of",
];
/// SWE-agent ends an observation with the prompt of its shell.
const ENDING: &str = "bash-$";

impl Request {
    /// Says of each block whether it is an observation. A message that a person may have typed is none.
    pub fn observation_flags(&self) -> Vec<bool> {
        let mut has_model_acted = false;
        let is_observation = |block: &Block| {
            has_model_acted |= block.part.is_from_model();
            match block.part {
                Part::Result { .. } => true,
                Part::User => has_model_acted && looks_like_output(block.text.trim()),
                _ => false,
            }
        };
        self.blocks.iter().map(is_observation).collect()
    }

    /// Lists the observations, oldest first.
    pub fn observations(&self) -> Vec<&Block> {
        self.blocks
            .iter()
            .zip(self.observation_flags())
            .filter_map(|(block, is_observation)| is_observation.then_some(block))
            .collect()
    }
}

fn looks_like_output(text: &str) -> bool {
    let opens_with =
        |opening: &&str| text.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening));
    OPENINGS.iter().any(opens_with) || text.ends_with(ENDING)
}
