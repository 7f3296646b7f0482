//! A simulated world, in which an agent works with tools. Nothing that a model wrote is ever run.

use pressgauge_grade::Evidence;
use pressgauge_protocol::Block;
use serde_json::{Map, Value, json};

/// A world is a function of its seed, and no tool changes it before the task ends.
pub(crate) trait World {
    /// What the user asks for.
    fn task(&self) -> String;

    fn tools(&self) -> Vec<Block>;

    /// Carries out a call, which comes after these `earlier` ones. It gives `None` for a tool that the world lacks.
    fn call(&self, call: &Call, earlier: &[Call]) -> Option<Effect>;

    /// The shortest way to a solution, for an agent that does not guess.
    fn solution(&self) -> Vec<PlannedCall>;
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Call {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
}

pub(crate) enum Effect {
    Shows(String),
    Ends { is_solved: bool },
}

pub(crate) struct PlannedCall {
    pub(crate) call: Call,
    /// What an agent must have seen in order to make the call, each with the text by which it would look for that again.
    pub(crate) needs: Vec<(Evidence, String)>,
}

impl Call {
    pub(crate) fn new(tool: &str, arguments: Value) -> Call {
        Call { tool: tool.to_owned(), arguments }
    }

    /// Gives an argument as text, since models write a number with quotes as often as without.
    pub(crate) fn text(&self, argument: &str) -> String {
        match &self.arguments[argument] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        }
    }

    pub(crate) fn has(&self, argument: &str, value: &str) -> bool {
        self.text(argument).trim().eq_ignore_ascii_case(value)
    }

    pub(crate) fn needing(self, needs: impl IntoIterator<Item = (Evidence, String)>) -> PlannedCall {
        PlannedCall { call: self, needs: needs.into_iter().collect() }
    }
}

impl Effect {
    pub(crate) fn json(value: Value) -> Effect {
        Effect::Shows(format!("{value:#}"))
    }

    pub(crate) fn error(problem: &str) -> Effect {
        Effect::Shows(format!("Error: {problem}"))
    }
}

/// Defines a tool whose arguments are all texts, and all required.
pub(crate) fn tool(name: &str, description: &str, arguments: &[&str]) -> Block {
    let properties = Map::from_iter(arguments.iter().map(|name| ((*name).to_owned(), json!({"type": "string"}))));
    Block::definition(name, description, &json!({"type": "object", "properties": properties, "required": arguments}))
}

/// Stands for the `field` of the record whose `key_field` is `key`.
pub(crate) fn field_of_record([key_field, key]: [&str; 2], [field, value]: [&str; 2]) -> Evidence {
    let [key_field, key, field, value] = [key_field, key, field, value].map(str::to_owned);
    Evidence::Field { key_field, key, field, value }
}
