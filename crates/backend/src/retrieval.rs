//! The markers that a proxy leaves in a request, and the calls that redeem them.

use std::collections::HashSet;

use pressgauge_protocol::{Block, Digest, Part, Request, ToolCall};
use regex::Regex;
use serde_json::{Map, Value, json};

/// A model takes an argument named `id` for the id of the record that it is asked about.
const DEFAULT_ARGUMENT: &str = "hash";
const CLIENT_TOOL_DESCRIPTION: &str = "Gets the whole of a shortened text, by the id or hash in its marker.";

/// How a proxy marks what it left out, and how a model gets it back.
#[derive(Debug, Clone)]
pub struct Retrieval {
    /// The first group that matches, or else the whole match, is the marker's id.
    pub marker: Regex,
    pub tool: String,
    /// Whether the proxy must have offered the tool. If not, the client is taken to provide it.
    pub must_be_offered: bool,
    /// The name of the tool's argument for the id. By default it is the first that the tool's definition requires.
    pub argument: Option<String>,
    /// The tool's argument for the user's question, if it takes one.
    pub query_argument: Option<String>,
}

impl Retrieval {
    /// The different marker ids in a request, in order.
    pub fn markers(&self, request: &Request) -> Vec<String> {
        // A proxy may leave a marker in the arguments of an old call. One in a call to its own tool is the model's.
        let may_have_marker = |block: &&Block| match &block.part {
            Part::Definition { .. } => false,
            Part::Call { tool, .. } => *tool != self.tool,
            _ => true,
        };
        let read = request.blocks.iter().filter(may_have_marker);
        let found = read.flat_map(|block| self.marker.captures_iter(&block.text));
        let ids = found.filter_map(|groups| groups.iter().skip(1).flatten().next().or(groups.get(0)));
        let mut seen = HashSet::new();
        ids.map(|id| id.as_str()).filter(|id| seen.insert(*id)).map(str::to_owned).collect()
    }

    pub fn can_be_called_in(&self, request: &Request) -> bool {
        !self.must_be_offered || request.offers_tool(&self.tool)
    }

    /// The tool that the client is taken to provide, if the request has a marker and lacks that tool. A request without
    /// a marker gets none, so that it stays the baseline's.
    pub(crate) fn client_tool_for(&self, request: &Request) -> Option<Block> {
        let is_missing = !self.must_be_offered && !request.offers_tool(&self.tool) && !self.markers(request).is_empty();
        let argument = self.argument.as_deref().unwrap_or(DEFAULT_ARGUMENT);
        let parameters =
            json!({"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]});
        is_missing.then(|| Block::definition(&self.tool, CLIENT_TOOL_DESCRIPTION, &parameters))
    }

    /// The id that a call to the tool asks for, after the model has read `request`.
    pub fn marker_of(&self, call: &ToolCall, request: &Request) -> String {
        let arguments: Map<String, Value> = serde_json::from_str(&call.arguments).unwrap_or_default();
        // A model may write a number, or no id at all. That is no fault of the proxy, so the call still gets its answer.
        let asked = match self.argument.as_ref().map_or(arguments.values().next(), |name| arguments.get(name)) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        };
        // A model may copy more of a marker than its id. A proxy's own tool gets what the model wrote.
        let within = self.markers(request).into_iter().filter(|id| !self.must_be_offered && asked.contains(id));
        within.max_by_key(String::len).unwrap_or(asked)
    }

    /// The call with which a model that reads `request` would ask for a marker.
    pub fn call_for(&self, request: &Request, marker: &str) -> ToolCall {
        let argument = self
            .argument
            .clone()
            .or_else(|| self.first_argument(request))
            .unwrap_or_else(|| DEFAULT_ARGUMENT.to_owned());
        let mut arguments = Map::from_iter([(argument, marker.into())]);
        if let Some((argument, question)) = self.query_argument.clone().zip(request.question()) {
            arguments.insert(argument, question.text.as_str().into());
        }
        let id = format!("call_{}", Digest::of(marker).short());
        ToolCall { id, name: self.tool.clone(), arguments: Value::Object(arguments).to_string() }
    }

    /// The call that asks for all that a marker stands for. It has no query, unless the tool requires one.
    pub fn call_for_all(&self, request: &Request, marker: &str) -> ToolCall {
        let required =
            self.schema(request).and_then(|schema| schema["required"].as_array().cloned()).unwrap_or_default();
        let query_argument =
            self.query_argument.clone().filter(|argument| required.iter().any(|name| name == argument));
        Retrieval { query_argument, ..self.clone() }.call_for(request, marker)
    }

    fn first_argument(&self, request: &Request) -> Option<String> {
        let schema = self.schema(request)?;
        let required = schema["required"][0].as_str().map(str::to_owned);
        required.or_else(|| schema["properties"].as_object()?.keys().next().cloned())
    }

    fn schema(&self, request: &Request) -> Option<Value> {
        let is_its_own = |block: &&Block| matches!(&block.part, Part::Definition { tool } if *tool == self.tool);
        serde_json::from_str::<Value>(&request.blocks.iter().find(is_its_own)?.text).ok()?.get("parameters").cloned()
    }
}
