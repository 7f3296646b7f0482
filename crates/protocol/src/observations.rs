//! Which blocks of a request are observations: what an agent's actions gave back, as against what anyone wrote.

use crate::{Block, Part, Request};

/// Agents that use no tool calls hand a command's output back as a user's message, which opens in one of these ways.
const OPENINGS: [&str; 10] = [
    "<returncode>",
    "<exception>",
    "{\"returncode\"",
    "<output>",
    "<observation>",
    "<tool_response>",
    "<tool_result>",
    "<function_results>",
    "call id:",
    "execution result of",
];
/// A person may open a message in this way too, so it counts only after a reply with one of the signs of an action.
const PLAIN_OPENING: &str = "observation:";
const SIGNS_OF_ACTION: [&str; 5] = ["```", "Action", "Calling tools", "<code>", "<function"];
/// Agents hand over a person's answer, or their reason for refusing a call, as that call's result. It has one of these near its start.
const SIGNS_OF_PERSON: [&str; 7] = [
    "The user doesn't want",
    "the user said",
    "User has answered",
    "User has approved",
    "<feedback>",
    "<answer>",
    "<user_message>",
];
const START_BYTES: usize = 400;
/// The result of a tool with such a name is what a person has typed.
const ASKING_TOOLS: [&str; 5] = ["AskUser", "ask_user", "ask_followup", "user_input", "ask_human"];
/// SWE-agent ends an observation with the prompt of its shell.
const ENDING: &str = "bash-$";

impl Request {
    /// Says of each block whether it is an observation. A message that a person may have typed is none.
    pub fn observation_flags<'a>(&'a self) -> Vec<bool> {
        let (mut latest_reply, mut has_called_tool) = (None, false);
        let is_observation = |block: &'a Block| {
            latest_reply = Some(block).filter(|block| block.part == Part::Assistant).or(latest_reply);
            has_called_tool |= matches!(block.part, Part::Call { .. });
            match &block.part {
                Part::Result { tool, .. } => !is_from_person(tool, &block.text),
                // An agent that calls tools gets its output as their results.
                Part::User => {
                    !has_called_tool
                        && latest_reply.is_some_and(|reply| looks_like_output(block.text.trim(), &reply.text))
                }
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

fn looks_like_output(text: &str, reply: &str) -> bool {
    let opens_with =
        |opening: &&str| text.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening));
    let follows_action = || SIGNS_OF_ACTION.iter().any(|sign| reply.contains(sign));
    OPENINGS.iter().any(opens_with) || text.ends_with(ENDING) || (opens_with(&PLAIN_OPENING) && follows_action())
}

fn is_from_person(tool: &str, result: &str) -> bool {
    let start = &result[..result.floor_char_boundary(START_BYTES)];
    ASKING_TOOLS.iter().any(|name| tool.contains(name)) || SIGNS_OF_PERSON.iter().any(|sign| start.contains(sign))
}
