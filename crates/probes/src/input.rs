//! Puts a payload into a request.

use std::fmt;

use pressgauge_protocol::{Block, Dialect, Digest, Part, Request, Settings, ToolCall};
use pressgauge_tasks::Case;
use serde_json::json;

use crate::document::Document;

/// Compressors choose by the tool's name, so the names are those of common agents.
pub(super) const TOOLS: [&str; 8] =
    ["fetch_data", "Bash", "search", "Read", "mcp__db__query", "Grep", "list_items", "get_logs"];
pub(super) const QUESTION: &str = "What stands out in the result?";
const LATER_TURNS: usize = 6;

/// A route is a dialect, either plain or streamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Route {
    pub(super) dialect: Dialect,
    pub(super) stream: bool,
}

/// This is all of a request but its payload.
#[derive(Debug, Clone)]
pub(super) struct RequestFrame {
    pub(super) route: Route,
    pub(super) tool: &'static str,
    pub(super) place: Place,
    pub(super) question: &'static str,
}

/// Says where in a request the payload stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// It is a tool result, and the newest message.
    AfterQuestion,
    /// It is a tool result, and a reply and the question follow it.
    BeforeQuestion,
    /// It is a tool result several turns back.
    History,
    UserMessage,
    SystemMessage,
    /// Each of its lines becomes the name of a tool.
    Definitions,
}

impl RequestFrame {
    /// Successive numbers vary the tool and the order.
    pub(super) fn numbered(route: Route, number: usize) -> RequestFrame {
        let place = [Place::AfterQuestion, Place::BeforeQuestion][(number + number / TOOLS.len()) % 2];
        RequestFrame { route, tool: TOOLS[number % TOOLS.len()], place, question: QUESTION }
    }

    /// In the last two of `rounds`, the payload goes where other compressors look: into history, and into a user's message.
    pub(super) fn moved_in_last_rounds(self, round: usize, rounds: usize) -> RequestFrame {
        let place = match rounds - round {
            2 => Place::History,
            1 => Place::UserMessage,
            _ => self.place,
        };
        RequestFrame { place, ..self }
    }

    /// Gives a word that sets this request apart, so that a proxy does not take it for a later turn of another.
    pub(super) fn nonce(&self, payload: &str) -> String {
        let digest = Digest::of_all([payload, &format!("{self:?}")]);
        digest.as_ref()[..10].iter().map(|byte| char::from(b'a' + byte % 26)).collect()
    }

    /// Says in brackets how large a document was and how it was sent, for the summary of a fault.
    pub(super) fn describe(&self, document: &Document) -> String {
        format!("({}, {self}, on {})", document.size(), self.route)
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
            Place::AfterQuestion => blocks.extend([asked(self.question)].into_iter().chain(turn(0, payload))),
            Place::BeforeQuestion | Place::History => {
                blocks.extend([asked("Look it up.")].into_iter().chain(turn(0, payload)));
                for number in (1..=LATER_TURNS).filter(|_| self.place == Place::History) {
                    blocks.extend([said("Noted."), asked("Go on.")].into_iter().chain(turn(number, "No change.")));
                }
                blocks.extend([said("I have it."), asked(self.question)]);
            }
            Place::UserMessage => blocks.push(asked(&format!("{payload}\n\n{}", self.question))),
            Place::SystemMessage => {
                blocks.last_mut().into_iter().for_each(|system| system.text.extend(["\n\n", payload]));
                blocks.push(asked(self.question));
            }
            Place::Definitions => {
                blocks = opening(&payload.lines().collect::<Vec<_>>(), &nonce);
                blocks.push(asked(self.question));
            }
        }
        blocks
    }
}

/// A request opens with the tools' definitions and the system message.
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
        Case::of(self.dialect, self.dialect.write_request(&Request { blocks, settings }).unwrap_or_default())
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dialect, if self.stream { "-streamed" } else { "" })
    }
}

impl fmt::Display for RequestFrame {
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
