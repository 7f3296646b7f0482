//! Puts a payload into a request.

use std::fmt;

use pressgauge_suites::Case;
use pressgauge_wire::{Block, Dialect, Digest, Part, Request, Settings, ToolCall};
use serde_json::json;

/// Compressors choose by the tool's name, so the names are those of common agents.
pub(super) const TOOLS: [&str; 8] =
    ["fetch_data", "Bash", "search", "Read", "mcp__db__query", "Grep", "list_items", "get_logs"];
pub(super) const QUESTION: &str = "What stands out in the result?";
const LATER_TURNS: usize = 6;

/// A dialect, plain or streamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Route {
    pub(super) dialect: Dialect,
    pub(super) stream: bool,
}

/// All of a request but its payload.
#[derive(Debug, Clone)]
pub(super) struct Frame {
    pub(super) route: Route,
    pub(super) tool: &'static str,
    pub(super) place: Place,
    pub(super) question: String,
}

/// Where the payload stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// A tool result that is the newest message.
    AfterQuestion,
    /// A tool result, followed by a reply and the question.
    BeforeQuestion,
    /// A tool result several turns back.
    History,
    UserMessage,
    SystemMessage,
    /// Each line names a tool.
    Definitions,
}

impl Frame {
    /// Successive numbers vary the tool and the order.
    pub(super) fn numbered(route: Route, number: usize) -> Frame {
        let place = if (number + number / TOOLS.len()).is_multiple_of(2) {
            Place::AfterQuestion
        } else {
            Place::BeforeQuestion
        };
        Frame { route, tool: TOOLS[number % TOOLS.len()], place, question: QUESTION.to_owned() }
    }

    /// The last two of `rounds` go where other compressors look: into history, and into a user's message.
    pub(super) fn aged(self, round: usize, rounds: usize) -> Frame {
        let place = match rounds - round {
            2 => Place::History,
            1 => Place::UserMessage,
            _ => self.place,
        };
        Frame { place, ..self }
    }

    /// A word that sets this request apart, so that a proxy does not take it for a later turn of another.
    pub(super) fn nonce(&self, payload: &str) -> String {
        let digest = Digest::of_all([payload, &format!("{self:?}")]);
        digest.as_ref()[..10].iter().map(|byte| char::from(b'a' + byte % 26)).collect()
    }

    pub(super) fn case(&self, payload: &str) -> Case {
        self.route.case(self.blocks(payload))
    }

    pub(super) fn blocks(&self, payload: &str) -> Vec<Block> {
        let nonce = self.nonce(payload);
        let turn = |number: usize, result: &str| tool_turn(self.tool, &format!("{nonce}{number}"), result);
        let (asked, said) = (|text: &str| Block::new(Part::User, text), |text: &str| Block::new(Part::Assistant, text));
        let mut blocks = opening(&[self.tool], &nonce);
        match self.place {
            Place::AfterQuestion => blocks.extend([asked(&self.question)].into_iter().chain(turn(0, payload))),
            Place::BeforeQuestion | Place::History => {
                blocks.extend([asked("Look it up.")].into_iter().chain(turn(0, payload)));
                for number in (1..=LATER_TURNS).filter(|_| self.place == Place::History) {
                    blocks.extend([said("Noted."), asked("Go on.")].into_iter().chain(turn(number, "No change.")));
                }
                blocks.extend([said("I have it."), asked(&self.question)]);
            }
            Place::UserMessage => blocks.push(asked(&format!("{payload}\n\n{}", self.question))),
            Place::SystemMessage => {
                blocks.last_mut().into_iter().for_each(|system| system.text.extend(["\n\n", payload]));
                blocks.push(asked(&self.question));
            }
            Place::Definitions => {
                blocks = opening(&payload.lines().collect::<Vec<_>>(), &nonce);
                blocks.push(asked(&self.question));
            }
        }
        blocks
    }
}

/// The tools' definitions and the system message.
pub(super) fn opening(tools: &[&str], nonce: &str) -> Vec<Block> {
    let schema = json!({"type": "object", "properties": {"subject": {"type": "string"}}});
    let definitions = tools.iter().map(|tool| Block::definition(tool, "Looks something up.", &schema));
    definitions.chain([Block::new(Part::System, format!("Task {nonce}. Answer from what you are given."))]).collect()
}

pub(super) fn call(tool: &str, id: &str) -> ToolCall {
    ToolCall { id: format!("call_{id}"), name: tool.to_owned(), arguments: r#"{"subject":"today"}"#.to_owned() }
}

pub(super) fn tool_turn(tool: &str, id: &str, result: &str) -> [Block; 2] {
    [Block::call(&call(tool, id)), Block::result(&call(tool, id), result)]
}

impl Route {
    pub(super) fn case(self, blocks: Vec<Block>) -> Case {
        let model = if self.dialect == Dialect::Anthropic { "claude-sonnet-4-5" } else { "gpt-4o-mini" }.to_owned();
        let settings = Settings { model, max_tokens: Some(2048), stream: self.stream, ..Settings::default() };
        // Only attachments cannot be written, and no probe makes one as a block.
        self.case_of(self.dialect.write_request(&Request { blocks, settings }).unwrap_or_default())
    }

    pub(super) fn case_of(self, request: String) -> Case {
        Case::of(self.dialect, request)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dialect, if self.stream { "-streamed" } else { "" })
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::AfterQuestion => write!(f, "from {}, question first", self.tool),
            Place::BeforeQuestion => write!(f, "from {}, question last", self.tool),
            Place::History => write!(f, "from {}, {LATER_TURNS} turns back", self.tool),
            Place::UserMessage => f.write_str("in a user message"),
            Place::SystemMessage => f.write_str("in the system message"),
            Place::Definitions => f.write_str("as tool definitions"),
        }
    }
}
