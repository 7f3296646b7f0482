mod dialects;
mod diff;
mod edits;
mod fuzz;
mod outline;
mod redaction;
mod relay;
mod tokens;

use pressgauge_wire::{Block, Part, Request, Settings, ToolCall};
use serde_json::json;

fn call() -> ToolCall {
    ToolCall { id: "call_1".into(), name: "look".into(), arguments: r#"{"at":"a b, c"}"#.into() }
}

/// A request with every kind of block that all dialects share.
fn conversation(result: &str) -> Request {
    let blocks = vec![
        Block::definition("look", "Looks.", &json!({"type": "object"})),
        Block::new(Part::System, "Be brief."),
        Block::new(Part::User, "Look."),
        Block::new(Part::Assistant, "Looking."),
        Block::call(&call()),
        Block::result(&call(), result),
        Block::new(Part::User, "And?"),
    ];
    Request { blocks, settings: Settings { model: "m".into(), max_tokens: Some(9), ..Settings::default() } }
}
