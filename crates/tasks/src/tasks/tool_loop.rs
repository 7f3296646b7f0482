//! Our own small agent: it carries out the model's call in a simulated world, and hands the result back.

use anyhow::Result;
use pressgauge_grade::records_in_payload;
use pressgauge_protocol::{Block, Dialect, Part, Reply, Request, Settings, ToolCall};
use pressgauge_record::Ending;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::framing::MODEL;
use crate::live::agent_tasks;
use crate::live::world::{Call, Effect, World, tool};
use crate::{EpisodeSoFar, NextStep, Task};

pub(crate) const LOOK_AGAIN: &str = "look_again";
const MAX_LINES_SHOWN_AGAIN: usize = 6;
/// An episode may take this many steps beyond the shortest solution.
const SPARE_STEPS: usize = 4;
/// A call takes far fewer tokens. A provider's model may reason first, and gets no limit from us.
const MAX_REPLY_TOKENS: u64 = 160;
const ONE_AT_A_TIME: &str = "Make one tool call at a time, and wait for its result.";
const REMINDER: &str = "The task is not done yet. Reply with the next tool call.";

/// Names one task of `agent-tasks`, and the way in which its requests are written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolLoop {
    pub(crate) seed: u64,
    pub(crate) index: usize,
    pub(crate) dialect: Dialect,
    pub(crate) stream: bool,
    /// The model that a provider is asked for.
    pub(crate) model: Option<String>,
}

/// An episode so far.
struct Conversation {
    world: Box<dyn World>,
    blocks: Vec<Block>,
    calls: Vec<Call>,
    /// The lines and records of the results so far, which the agent can look at again.
    shown: Vec<String>,
    was_just_reminded: bool,
    ending: Option<Ending>,
}

impl Task for ToolLoop {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn next_step(&self, so_far: &EpisodeSoFar) -> Option<NextStep> {
        let conversation = Some(self.after(&so_far.replies)).filter(|conversation| conversation.ending.is_none())?;
        self.dialect.write_request(&self.request(conversation)).ok().map(NextStep::Ask)
    }

    fn ending(&self, so_far: &EpisodeSoFar) -> Option<Ending> {
        Some(self.after(&so_far.replies).ending.unwrap_or(Ending::Unsolved))
    }
}

impl ToolLoop {
    pub(crate) fn world(&self) -> Box<dyn World> {
        agent_tasks::world(self.seed, self.index)
    }

    pub fn max_steps(&self) -> usize {
        self.world().solution().len() + SPARE_STEPS
    }

    pub(crate) fn first_request(&self) -> Result<String> {
        Ok(self.dialect.write_request(&self.request(self.after(&[])))?)
    }

    /// The conversation of an agent that goes straight to the solution.
    pub fn conversation_of_solution(&self) -> Request {
        let replies =
            self.world().solution().into_iter().enumerate().map(|(step, planned)| planned.call.into_reply(step));
        self.request(self.after(&Vec::from_iter(replies)))
    }

    fn after(&self, replies: &[Reply]) -> Conversation {
        let mut conversation = Conversation::new(self.world());
        replies.iter().for_each(|reply| conversation.add(reply));
        if replies.len() >= self.max_steps() {
            conversation.ending.get_or_insert(Ending::StepLimit);
        }
        conversation
    }

    fn request(&self, conversation: Conversation) -> Request {
        let is_local = self.model.is_none();
        let settings = Settings {
            model: self.model.as_deref().unwrap_or(MODEL).to_owned(),
            max_tokens: is_local.then_some(MAX_REPLY_TOKENS),
            temperature: is_local.then_some(0.0),
            stream: self.stream,
            stream_usage: self.stream,
            ..Settings::default()
        };
        Request { blocks: conversation.blocks, settings }
    }
}

impl Call {
    pub(crate) fn of(tool: &str, arguments: &str) -> Call {
        Call::new(tool, arguments.parse().unwrap_or_default())
    }

    pub(crate) fn into_reply(self, step: usize) -> Reply {
        let call = ToolCall { id: format!("call_{step}"), name: self.tool, arguments: self.arguments.to_string() };
        Reply { calls: vec![call], ..Reply::default() }
    }
}

impl Conversation {
    /// There is no system message, since a model's template may put its own words on calling tools only where there is none.
    fn new(world: Box<dyn World>) -> Conversation {
        let look_again = tool(LOOK_AGAIN, "Shows again the lines of earlier results that contain a text.", &["text"]);
        let blocks =
            [world.tools(), vec![look_again, Block::new(Part::User, format!("{} {ONE_AT_A_TIME}", world.task()))]]
                .concat();
        Conversation { world, blocks, calls: Vec::new(), shown: Vec::new(), was_just_reminded: false, ending: None }
    }

    /// Only the first call of a reply is carried out and kept, because the others cannot rest on its result.
    fn add(&mut self, reply: &Reply) {
        let text = Some(reply.text.trim()).filter(|text| !text.is_empty());
        self.blocks.extend(text.map(|text| Block::new(Part::Assistant, text)));
        let was_reminded = std::mem::replace(&mut self.was_just_reminded, reply.calls.is_empty());
        let Some(written) = reply.calls.first() else {
            self.blocks.push(Block::new(Part::User, REMINDER));
            self.ending = was_reminded.then_some(Ending::Unsolved);
            return;
        };
        let call = Call::of(&written.name, &written.arguments);
        self.blocks.push(Block::call(written));
        match self.carry_out(&call) {
            Effect::Shows(result) => self.blocks.push(Block::result(written, result)),
            Effect::Ends { is_solved } => self.ending = Some(if is_solved { Ending::Solved } else { Ending::Unsolved }),
        }
        self.calls.push(call);
    }

    fn carry_out(&mut self, call: &Call) -> Effect {
        if call.tool == LOOK_AGAIN {
            let wanted = call.text("text").trim().to_lowercase();
            let found = self.shown.iter().filter(|line| line.to_lowercase().contains(&wanted));
            let found = Vec::from_iter(found.take(MAX_LINES_SHOWN_AGAIN).map(String::as_str)).join("\n");
            return if found.is_empty() {
                Effect::error("no earlier result contains this text.")
            } else {
                Effect::Shows(found)
            };
        }
        let effect = self.world.call(call, &self.calls).unwrap_or_else(|| Effect::error("there is no such tool."));
        if let Effect::Shows(result) = &effect {
            let records =
                Vec::from_iter(records_in_payload(result).into_iter().map(|record| Value::Object(record).to_string()));
            let lines = if records.is_empty() { result.lines().map(str::to_owned).collect() } else { records };
            let new_lines = Vec::from_iter(lines.into_iter().filter(|line| !self.shown.contains(line)));
            self.shown.extend(new_lines);
        }
        effect
    }
}
